"""The one rule that restates a generic over stick and lane loops. It works on plain data, not on IR.

Three spaces meet here: the generic's logical loops, its physical loops, and each operand's physical
coordinates. An operand's new map is its layout, after its logical map, after the split of each loop into
`width * stick + lane`.
"""

from collections.abc import Sequence
from functools import lru_cache
from math import inf
from typing import NamedTuple

from ..indexing import Axis, IndexMap, Kind, Layout, algebra
from .generic import Maps, hide_short_loops, missing_loops
from .ops import Shape


class Fit(NamedTuple):
    """How one physical dim of an input is made to hold all that the padded loops read."""

    dim: int
    # How many spare elements go in front.
    before: int
    # The new extent, or None if it follows at run time from `reads`, which counts from the new start.
    extent: int | None
    reads: algebra.Expr
    # False where the dim is only cropped, to the run-time extent of the loop that has it bare.
    grows: bool


class Plan(NamedTuple):
    loops: tuple[Axis, ...]  # the physical loops; `source` is a logical loop
    reductions: tuple[bool, ...]
    indices: IndexMap  # physical loops to logical loops
    layouts: tuple[Layout, ...]  # of all operands
    maps: Maps  # physical loops to physical coordinates
    fits: tuple[tuple[Fit, ...], ...]  # for each input
    ragged: tuple[int, ...]  # logical loops whose last stick has, or may have, spare lanes
    missing: tuple[int, ...]  # physical loops that need an operand to state their extent


class _UnboundedError(Exception):
    """The padded loops would read an operand arbitrarily far before its start."""


@lru_cache(maxsize=4096)
def is_regular(outputs: Maps, reductions: tuple[bool, ...]) -> bool:
    """Whether every result is indexed by the same parallel loops, so that one split suits them all."""
    loops = {frozenset(index_map.bare) - {None} for index_map in outputs}
    return (
        len(loops) == 1
        and all(index_map.is_relabelling() for index_map in outputs)
        and not any(loop is not None and reductions[loop] for loop in outputs[0].bare)
    )


@lru_cache(maxsize=4096)
def restate(
    maps: Maps,
    reductions: tuple[bool, ...],
    extents: Shape,
    shapes: tuple[Shape, ...],
    inputs: tuple[Layout, ...],
    first: Layout,
) -> Plan:
    """Plans a generic whose inputs have the layouts `inputs` and whose first result should have `first`."""
    count = len(inputs)
    if None not in extents:
        # This also drops each `mod` that only hid a short loop, which would wrap the spare lanes around.
        same = IndexMap.identity(len(extents))
        maps = tuple(
            m if None in shape else m.compose(same, extents) for m, shape in zip(maps, shapes, strict=True)
        )
    if is_regular(maps[count:], reductions):
        loops = _choose_loops(maps, reductions, extents, inputs, first)
        outputs = (first, *(_follow(first, maps[count], other) for other in maps[count + 1 :]))
        try:
            return _derive(maps, reductions, extents, shapes, (*inputs, *outputs), count, loops)
        except _UnboundedError:
            pass
    # Loops that are not split read nothing that the source does not.
    plain = tuple(Layout.plain(len(shape)) for shape in shapes[count:])
    return _derive(
        maps, reductions, extents, shapes, (*inputs, *plain), count, Layout.plain(len(extents)).dims
    )


def _as_loops(layout: Layout, index_map: IndexMap) -> list[Axis]:
    """The layout's dims as loops, for the dims that the map indexes with a bare loop."""
    bare = index_map.bare
    found = []
    for axis in layout.dims:
        loop = 0 if axis.kind == Kind.SPLAT else bare[axis.source]
        if loop is not None:
            found.append(axis._replace(source=loop))
    return found


def _follow(first: Layout, first_map: IndexMap, other_map: IndexMap) -> Layout:
    """The layout of a later result: the first result's loops, in the same order."""
    if other_map == first_map:
        return first
    bare = other_map.bare
    fixed = [Axis(dim) for dim, loop in enumerate(bare) if loop is None]
    loops = _as_loops(first, first_map)
    moving = [
        axis if axis.kind == Kind.SPLAT else axis._replace(source=bare.index(axis.source)) for axis in loops
    ]
    return Layout((*fixed, *moving))


def _choose_loops(
    maps: Maps, reductions: tuple[bool, ...], extents: Shape, inputs: tuple[Layout, ...], first: Layout
) -> tuple[Axis, ...]:
    """The result's physical dims, and among them the other loops, where the inputs have them."""
    loops = _as_loops(first, maps[len(inputs)])
    written = set(maps[len(inputs)].bare)
    has_lanes = any(axis.kind == Kind.LANE for axis in loops)
    orders = [_as_loops(layout, index_map) for layout, index_map in zip(inputs, maps, strict=False)]

    folded: list[Axis] = []
    for loop, extent in enumerate(extents):
        if loop in written:
            continue
        readers = [
            min((axis.width for axis in order if axis.source == loop and axis.kind == Kind.LANE), default=0)
            for order, index_map in zip(orders, maps, strict=False)
            if any(loop in algebra.loops_of(result) for result in index_map.results)
        ]
        width = min(filter(None, readers), default=0) if reductions[loop] else 0
        # A contraction already has lanes. Splitting a ragged dim of it would pad and mask for nothing.
        if width and has_lanes and 0 in readers and (extent is None or extent % width):
            width = 0
        folded += [Axis(loop, Kind.STICK, width), Axis(loop, Kind.LANE, width)] if width else [Axis(loop)]

    def place(axis: Axis) -> tuple[int, bool] | None:
        return None if axis.kind == Kind.SPLAT else (axis.source, axis.kind == Kind.LANE)

    pending = {place(axis): axis for axis in folded}
    for order in orders:
        cursor = 0
        for key in filter(None, map(place, order)):
            if key in pending:
                loops.insert(cursor, pending.pop(key))
                cursor += 1
            elif key in (listed := [place(axis) for axis in loops]):
                cursor = max(cursor, listed.index(key) + 1)
    loops += pending.values()
    # Among themselves the folded loops keep the source's order, so no combiner is ever reordered.
    in_order = iter(folded)
    return tuple(next(in_order) if axis in folded else axis for axis in loops)


def _derive(
    maps: Maps,
    reductions: tuple[bool, ...],
    extents: Shape,
    shapes: tuple[Shape, ...],
    layouts: tuple[Layout, ...],
    count: int,
    loops: Sequence[Axis],
) -> Plan:
    sizes: Shape = tuple(
        axis.width if axis.kind == Kind.SPLAT else axis.extent(extents[axis.source]) for axis in loops
    )
    terms: list[list[tuple[algebra.Expr, int]]] = [[] for _ in extents]
    for number, axis in enumerate(loops):
        if axis.kind != Kind.SPLAT:
            terms[axis.source].append((algebra.dim(number), axis.width if axis.kind == Kind.STICK else 1))
    indices = IndexMap(len(loops), tuple(map(algebra.total, terms)))
    widths = Layout(tuple(loops)).widths
    ragged = {
        loop: width
        for loop, width in sorted(widths.items())
        if (size := extents[loop]) is None or size % width
    }

    new_maps, fits = [], []
    for number, (index_map, shape, layout) in enumerate(zip(maps, shapes, layouts, strict=True)):
        physical = IndexMap.of_layout(layout).compose(index_map.compose(indices, sizes), sizes)
        if number < count:
            physical, fit = _fit(physical, index_map, shape, layout, loops, sizes, ragged)
            fits.append(fit)
        else:
            results = (
                algebra.dim(loops.index(axis._replace(source=0))) if axis.kind == Kind.SPLAT else result
                for axis, result in zip(layout.dims, physical.results, strict=True)
            )
            physical = IndexMap(len(loops), tuple(results))
        new_maps.append(physical)

    kinds = tuple(axis.kind != Kind.SPLAT and reductions[axis.source] for axis in loops)
    missing = missing_loops(new_maps)
    return Plan(tuple(loops), kinds, indices, layouts, tuple(new_maps), tuple(fits), tuple(ragged), missing)


def _fit(
    physical: IndexMap,
    logical: IndexMap,
    shape: Shape,
    layout: Layout,
    loops: Sequence[Axis],
    sizes: Shape,
    ragged: dict[int, int],
) -> tuple[IndexMap, tuple[Fit, ...]]:
    """Keeps an input's reads in bounds, in the spare lanes too."""
    results, fits = list(physical.results), []
    fitted = list(layout.physical_shape(shape))
    for dim, (axis, result) in enumerate(zip(layout.dims, physical.results, strict=True)):
        if axis.kind in (Kind.LANE, Kind.SPLAT):
            continue
        source, extent, loop = logical.results[axis.source], fitted[dim], algebra.position(result)
        own = algebra.position(source)
        is_loop = own is not None and loop is not None and loops[loop] == axis._replace(source=own)
        if is_loop and loop is not None and None in (extent, sizes[loop]):
            fitted[dim] = sizes[loop]  # they agree at run time, as the source's loop and dim do
            continue
        # Outside the ragged loops' spare lanes, every read is one that the source makes too.
        overruns = not algebra.loops_of(source).isdisjoint(ragged)
        if own in ragged and axis.kind == Kind.STICK and axis.width % ragged[own] == 0:
            overruns = False
        low, high = algebra.bounds(result, sizes)
        if overruns and low == -inf:
            raise _UnboundedError
        before = int(max(0, -low)) if overruns else 0
        if extent is None or (overruns and high == inf):
            if not overruns and loop is None:
                continue
            fitted[dim] = None
        elif overruns and (before or high >= extent):
            fitted[dim] = max(extent, int(high) + 1) + before
        else:
            continue
        results[dim] = algebra.total([(result, 1)], before)
        fits.append(Fit(dim, before, fitted[dim], results[dim], overruns))
    return hide_short_loops(IndexMap(len(loops), tuple(results)), tuple(fitted), sizes), tuple(fits)
