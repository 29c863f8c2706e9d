"""KTIR tiles of every kind as loops of plain boxes: zero-based, in row-major order, on one memory view."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir

from ..dialects import Bound, StickwiseError, box_bounds, ktdp
from ..indexing import IndexMap, algebra
from . import generic
from .access import memory_behind
from .builder import Builder, Values
from .index import Extent, within
from .ops import element_of, producer, shape_of
from .transfers import clip


class Subscript(NamedTuple):
    """One coordinate, from the captured values and then the variables; with a table, where to look it up."""

    map: IndexMap
    table: ir.Value | None = None


class Tile(NamedTuple):
    view: ir.Value
    captured: list[Extent]
    starts: list[Extent]  # of each variable
    sizes: list[Extent]
    order: IndexMap
    subscripts: list[Subscript]


def is_plain_box(tile: ir.Operation) -> bool:
    if (
        tile.name != "ktdp.construct_access_tile"
        or producer(tile.operands[0], "ktdp.construct_memory_view") is None
    ):
        return False
    read = ktdp.AccessTile.of(tile)
    identity = ir.AffineMap.get_identity(len(read.shape))
    bounds = box_bounds(read.points)
    return (
        read.base_map == read.order == identity
        and bounds is not None
        and not read.symbols
        and [(low.constant, high.constant + 1) for low, high in bounds] == [(0, size) for size in read.shape]
    )


def read_tile(op: ir.Operation, build: Builder) -> Tile:
    try:
        if op.name == "ktdp.construct_access_tile":
            direct = ktdp.AccessTile.of(op)
            rank = len(direct.shape)
            captured = list(IndexMap.from_affine(direct.base_map)(*map(build.index, direct.indices)))
            moved = (algebra.dim(dim) + algebra.dim(rank + dim) for dim in range(rank))
            subscripts = [Subscript(IndexMap(2 * rank, (result,))) for result in moved]
            read: ktdp.AccessTile | ktdp.IndirectTile = direct
        else:
            read = indirect = ktdp.IndirectTile.of(op)
            captured = [build.index(value) for value in indirect.captured]
            subscripts = [
                Subscript(IndexMap.from_affine(entry), table) for entry, table in indirect.subscripts
            ]
        order = IndexMap.from_affine(read.order)
    except ValueError as error:
        raise StickwiseError(f"{op.name}: {error}", op) from None
    if None in order.bare or sorted(order.bare) != list(range(order.loops)):  # type: ignore[type-var]
        raise StickwiseError(f"{op.name}: its order must be a permutation, not {order}", op)
    starts, sizes = _box(read.points, read.symbols, op, build)
    return Tile(read.base, captured, starts, sizes, order, subscripts)


def _box(
    points: ir.Attribute, symbols: Sequence[ir.Value | int], op: ir.Operation, build: Builder
) -> tuple[list[Extent], list[Extent]]:
    bounds = box_bounds(points)
    if bounds is None:
        raise StickwiseError(
            f"{op.name}: its set must be a box, with a lower and an upper bound on each dim", op
        )

    def at(bound: Bound) -> Extent:
        terms = (build.index(symbols[i]) * factor for i, factor in enumerate(bound.factors) if factor)
        return sum(terms) + bound.constant

    lengths = (Bound(high.constant - low.constant + 1, _minus(high, low)) for low, high in bounds)
    return [at(low) for low, _ in bounds], [within(at(length), 0) for length in lengths]


def _minus(a: Bound, b: Bound) -> tuple[int, ...]:
    return tuple(x - y for x, y in zip(a.factors, b.factors, strict=True))


def load_tile(tile: Tile, result: ir.Value, user: ir.Operation, build: Builder) -> ir.Value:
    def move(
        anchor: list[Extent], along: list[int | None], at: list[Extent], sizes: list[Extent], into: Values
    ) -> Values:
        box = load_box(tile.view, anchor, [1 if v is None else sizes[v] for v in along], user, build)
        part = _relabel(build, box, IndexMap.select(len(sizes), along), sizes)
        return [part if sizes == tile.sizes else build.insert_slice(part, into[0], at, sizes)]

    points = _each_box(tile, [build.empty(tile.sizes, element_of(result))], move, user, build)[0]
    ordered = _relabel(build, points, tile.order.inverse(), list(tile.order(*tile.sizes)))
    extents = [
        size if size is not None else tile.order(*tile.sizes)[dim]
        for dim, size in enumerate(shape_of(result))
    ]
    return build.cast(generic.reshape(build, ordered, extents), result.type)


def store_tile(tile: Tile, data: ir.Value, user: ir.Operation, build: Builder) -> None:
    points = _relabel(build, generic.reshape(build, data, tile.order(*tile.sizes)), tile.order, tile.sizes)

    def move(
        anchor: list[Extent], along: list[int | None], at: list[Extent], sizes: list[Extent], _: Values
    ) -> Values:
        part = points if sizes == tile.sizes else build.extract_slice(points, at, sizes)
        extents = [1 if v is None else sizes[v] for v in along]
        box = _relabel(build, part, IndexMap.select(len(sizes), along).inverse(), extents)
        store_box(box, tile.view, anchor, extents, user, build)
        return []

    _each_box(tile, [], move, user, build)


def _relabel(build: Builder, tensor: ir.Value, index_map: IndexMap, extents: Sequence[Extent]) -> ir.Value:
    same = index_map == IndexMap.identity(len(extents))
    return tensor if same else generic.view(build, tensor, index_map, extents)


def _each_box(
    tile: Tile,
    carried: Values,
    move: Callable[[list[Extent], list[int | None], list[Extent], list[Extent], Values], Values],
    user: ir.Operation,
    build: Builder,
) -> Values:
    """Loops over every variable but those that run along one dim of the view, which make a box.

    `move` gets the box's anchor, the variable along each of its dims, and its offsets and sizes by variable.
    """
    first = len(tile.captured)
    along: list[int | None] = []
    for subscript in tile.subscripts:
        terms = [] if subscript.table is not None else algebra.linear(subscript.map.results[0])[0]
        loops = (algebra.position(atom) for atom, factor in terms if factor == 1)
        free = [
            loop - first
            for loop in loops
            if loop is not None and loop >= first and _mentions(tile, loop) == 1
        ]
        along.append(free[-1] if free else None)
    sizes = [size if variable in along else 1 for variable, size in enumerate(tile.sizes)]

    def nest(at: list[Extent], carried: Values) -> Values:
        if len(at) < len(sizes):
            stop = 1 if len(at) in along else tile.sizes[len(at)]
            return build.loop(0, stop, carried, lambda index, inner: nest([*at, index], inner))
        values = [*tile.captured, *(start + index for start, index in zip(tile.starts, at, strict=True))]
        anchor = []
        for subscript in tile.subscripts:
            place = list(subscript.map(*values))
            if subscript.table is not None:
                entry = load_box(subscript.table, place, [1] * len(place), user, build)
                place = [build.size(build.extract(entry, [0] * len(place)))]
            anchor.append(place[0])
        return move(anchor, along, at, sizes, carried)

    return nest([], carried)


def _mentions(tile: Tile, loop: int) -> int:
    terms = (
        atom for s in tile.subscripts for result in s.map.results for atom, _ in algebra.linear(result)[0]
    )
    return sum(loop in algebra.loops_of(atom) for atom in terms)


def _members(
    view: ir.Value, anchor: Sequence[Extent], extents: Sequence[Extent], user: ir.Operation, build: Builder
) -> list[tuple[ir.Value, Sequence[Extent], Sequence[Extent], Sequence[Extent]]] | None:
    """For a distributed view: each member, with the anchor, offsets and sizes of its share of the box."""
    whole = producer(view, "ktdp.construct_distributed_memory_view")
    if whole is None:
        memory_behind(view, user)
        return None
    shares = []
    for member in whole.operands:
        op = memory_behind(member, user)
        described = ktdp.MemoryView.of(op)
        starts, sizes = _box(
            described.coordinate_set, [s for s in described.sizes if not isinstance(s, int)], op, build
        )
        spans = [
            clip(a - start, e, size) for a, e, start, size in zip(anchor, extents, starts, sizes, strict=True)
        ]
        if all(span.size != 0 for span in spans):
            anchors, offsets, lengths = zip(*spans, strict=True)
            shares.append((member, anchors, offsets, lengths))
    return list(shares)


def load_box(
    view: ir.Value, anchor: Sequence[Extent], extents: Sequence[Extent], user: ir.Operation, build: Builder
) -> ir.Value:
    shares = _members(view, anchor, extents, user, build)
    if shares is None:
        return build.load(view, anchor, extents)
    box = build.empty(extents, element_of(view))
    for member, start, offsets, sizes in shares:
        box = build.insert_slice(build.load(member, start, sizes), box, offsets, sizes)
    return box


def store_box(
    box: ir.Value,
    view: ir.Value,
    anchor: Sequence[Extent],
    extents: Sequence[Extent],
    user: ir.Operation,
    build: Builder,
) -> None:
    shares = _members(view, anchor, extents, user, build)
    if shares is None:
        build.store(box, view, anchor, extents)
    for member, start, offsets, sizes in shares or ():
        build.store(build.extract_slice(box, offsets, sizes), member, start, sizes)
