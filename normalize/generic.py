"""Reads and creates `linalg.generic`, with its maps as `IndexMap`s."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

from mlir import ir

from ..dialects import StickwiseError
from ..indexing import IndexMap, algebra
from .builder import Builder, Values, segments
from .index import Extent
from .ops import LAYOUT, Shape, attributes_of, block_of, element_of, is_used, producer, shape_of, terminator

GENERIC = "linalg.generic"
_OWN_ATTRIBUTES = ("indexing_maps", "iterator_types", "operandSegmentSizes")

Maps = tuple[IndexMap, ...]


class Generic:
    """A view of one op. `maps` has an entry per operand, `reductions` a flag per loop."""

    __slots__ = ("body", "count", "maps", "op", "operands", "reductions")

    def __init__(self, op: ir.Operation, build: Builder) -> None:
        self.op = op
        self.operands = list(op.operands)
        self.count = len(self.operands) - len(op.results)
        self.body = block_of(op)
        attributes = op.attributes
        key = attributes["indexing_maps"], attributes["iterator_types"]
        read = build.memo.get(key)
        if read is None:
            try:
                read = build.memo[key] = _read(_Printed(key[0])), tuple("reduction" in str(k) for k in key[1])
            except ValueError as error:
                raise StickwiseError(f"linalg.generic: in an indexing map, {error}", op) from None
        self.maps: Maps = read[0]
        self.reductions: tuple[bool, ...] = read[1]

    @staticmethod
    def of(value: ir.Value, build: Builder) -> Generic | None:
        op = producer(value, GENERIC)
        return None if op is None else Generic(op, build)

    @property
    def inputs(self) -> list[ir.Value]:
        return self.operands[: self.count]

    @property
    def outputs(self) -> list[ir.Value]:
        return self.operands[self.count :]

    @property
    def yielded(self) -> list[ir.Value]:
        return list(terminator(self.body).operands)

    def extents(self) -> Shape:
        return loop_extents(self.maps, tuple(map(shape_of, self.operands)))

    def overwrites(self, operand: int) -> bool:
        """Whether the result for this output operand owes nothing to the operand's contents."""
        return (
            not is_used(self.body.arguments[operand])
            and not any(self.reductions)
            # The operand may already be physical; the result changes only together with the maps.
            and covers(self.maps[operand], shape_of(self.op.results[operand - self.count]))
        )

    def passes_through(self) -> ir.Value | None:
        """What the body yields, if the op computes nothing and only spreads or rearranges that value."""
        if (
            len(self.body.operations) == 1
            and len(self.operands) == self.count + 1
            and self.overwrites(self.count)
        ):
            return self.yielded[0]
        return None

    def viewed(self) -> int | None:
        """The input that the op only reads through a map, if it is a broadcast, transpose or the like."""
        passed = self.passes_through()
        arguments = [] if passed is None else list(self.body.arguments)
        return arguments.index(passed) if passed in arguments else None

    def is_pinned(self) -> bool:
        return LAYOUT in self.op.attributes

    def set_maps(self, build: Builder, maps: Maps) -> None:
        self.maps = maps
        self.op.attributes["indexing_maps"] = _maps_attr(build, maps)

    def set_reductions(self, build: Builder, reductions: tuple[bool, ...]) -> None:
        self.reductions = reductions
        self.op.attributes["iterator_types"] = _iterators_attr(build, reductions)

    def rebuild(
        self,
        build: Builder,
        operands: Sequence[tuple[ir.Value, IndexMap]],
        results: Sequence[int],
        arguments: Callable[[list[ir.Value]], Values],
    ) -> Generic:
        """Replaces the op by one with other operands, which keeps the listed results.

        `arguments` gives the old block's arguments in terms of the new block's.
        """
        build.before(self.op)
        tensors, maps = [value for value, _ in operands], tuple(index_map for _, index_map in operands)
        count = len(operands) - len(results)

        def compute(new: list[ir.Value]) -> Values:
            yielded = build.splice(self.body, arguments(new))
            return [yielded[result] for result in results]

        op = create(build, tensors[:count], tensors[count:], maps, self.reductions, compute)
        for name, attr in attributes_of(self.op, without=_OWN_ATTRIBUTES).items():
            op.attributes[name] = attr
        for result, new in zip(results, op.results, strict=True):
            new.set_type(self.op.results[result].type)
            self.op.results[result].replace_all_uses_with(new)
        self.op.erase()
        return Generic(op, build)

    def with_inputs(
        self, build: Builder, dropped: dict[int, ir.Value], added: Sequence[tuple[ir.Value, IndexMap]] = ()
    ) -> Generic:
        """Replaces the op by one that captures scalars for the `dropped` inputs, and ends with `added`."""
        pairs = list(zip(self.operands, self.maps, strict=True))
        kept = [pair for number, pair in enumerate(pairs[: self.count]) if number not in dropped]

        def arguments(new: list[ir.Value]) -> Values:
            rest = iter(new[: len(kept)] + new[len(kept) + len(added) :])
            return [dropped[number] if number in dropped else next(rest) for number in range(len(pairs))]

        return self.rebuild(
            build, [*kept, *added, *pairs[self.count :]], range(len(self.op.results)), arguments
        )


class _Printed:
    """An attribute that is compared by its text, so that what was read from it outlives its context."""

    def __init__(self, attr: ir.Attribute) -> None:
        self.attr: Any = attr
        self.text = str(attr)

    def __hash__(self) -> int:
        return hash(self.text)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Printed) and self.text == other.text


@lru_cache(maxsize=4096)
def _read(printed: _Printed) -> Maps:
    maps, printed.attr = printed.attr, None
    return tuple(IndexMap.from_affine(entry.value) for entry in maps)


def _maps_attr(build: Builder, maps: Maps) -> ir.Attribute:
    if maps not in build.memo:
        build.memo[maps] = ir.Attribute.parse(f"[{', '.join(f'affine_map<{entry}>' for entry in maps)}]")
    attr: ir.Attribute = build.memo[maps]
    return attr


def _iterators_attr(build: Builder, reductions: tuple[bool, ...]) -> ir.Attribute:
    key = "iterators", reductions
    if key not in build.memo:
        kinds = (f"#linalg.iterator_type<{'reduction' if flag else 'parallel'}>" for flag in reductions)
        build.memo[key] = ir.Attribute.parse(f"[{', '.join(kinds)}]")
    attr: ir.Attribute = build.memo[key]
    return attr


@lru_cache(maxsize=4096)
def loop_extents(maps: Maps, shapes: tuple[Shape, ...]) -> Shape:
    """Each loop's extent, where an operand has it bare on a static dim."""
    extents: list[int | None] = [None] * maps[0].loops
    for index_map, shape in zip(maps, shapes, strict=True):
        for loop, extent in zip(index_map.bare, shape, strict=True):
            if loop is not None and extent is not None:
                extents[loop] = extent
    return tuple(extents)


@lru_cache(maxsize=4096)
def covers(index_map: IndexMap, shape: Shape) -> bool:
    """Whether an output with this map has every element written exactly once."""
    bare = index_map.bare
    return (
        index_map.is_relabelling()
        and set(range(index_map.loops)) <= set(bare)
        and all(loop is not None or extent == 1 for loop, extent in zip(bare, shape, strict=True))
    )


def missing_loops(maps: Sequence[IndexMap]) -> tuple[int, ...]:
    """The loops that no map has bare. MLIR takes extents from bare loops only, so it refuses these."""
    bare = {loop for index_map in maps for loop in index_map.bare}
    return tuple(loop for loop in range(maps[0].loops) if loop not in bare)


def hide_short_loops(index_map: IndexMap, shape: Shape, extents: Shape) -> IndexMap:
    """Writes `d mod extent` for a bare loop that is shorter than its dim, which MLIR would refuse."""
    results = tuple(
        algebra.Rem(result, size) if loop is not None and size and size != extents[loop] else result
        for result, loop, size in zip(index_map.results, index_map.bare, shape, strict=True)
    )
    return IndexMap(index_map.loops, results)


def create(
    build: Builder,
    inputs: Values,
    outputs: Values,
    maps: Sequence[IndexMap],
    reductions: Sequence[bool],
    compute: Callable[[list[ir.Value]], Values],
) -> ir.Operation:
    operands = [*inputs, *outputs]
    op = build.op(
        GENERIC,
        operands,
        [output.type for output in outputs],
        regions=1,
        indexing_maps=_maps_attr(build, tuple(maps)),
        iterator_types=_iterators_attr(build, tuple(reductions)),
        operandSegmentSizes=segments(len(inputs), len(outputs)),
    )
    build.body(op, [element_of(operand) for operand in operands], "linalg.yield", compute)
    return op


def pointwise(
    build: Builder,
    inputs: Sequence[tuple[ir.Value, IndexMap]],
    extents: Sequence[Extent],
    element: ir.Type,
    compute: Callable[[list[ir.Value]], ir.Value],
) -> ir.Value:
    """A new tensor, each element of which `compute` makes from the inputs' elements."""
    maps = [*(index_map for _, index_map in inputs), IndexMap.identity(len(extents))]
    tensors, output = [tensor for tensor, _ in inputs], build.empty(extents, element)
    return create(build, tensors, [output], maps, [False] * len(extents), lambda a: [compute(a[:-1])]).result


def uniform(build: Builder, extents: Sequence[Extent], scalar: ir.Value) -> ir.Value:
    return pointwise(build, [], extents, scalar.type, lambda _: scalar)


def view(build: Builder, source: ir.Value, index_map: IndexMap, extents: Sequence[Extent]) -> ir.Value:
    """The tensor of these extents whose element at x is that of `source` at `index_map(x)`."""
    shape = tuple(extent if isinstance(extent, int) else None for extent in extents)
    index_map = hide_short_loops(index_map, shape_of(source), shape)
    return pointwise(build, [(source, index_map)], extents, element_of(source), lambda a: a[0])


def reshape(build: Builder, source: ir.Value, extents: Sequence[Extent]) -> ir.Value:
    """`source` in another shape, in row-major order."""
    shape, wanted = shape_of(source), tuple(extent if isinstance(extent, int) else None for extent in extents)
    if shape == wanted and shape.count(None) <= 1:
        return source
    index_map = IndexMap.of_reshape(shape, wanted)
    if index_map is not None:
        return view(build, source, index_map, extents)
    sizes = build.extents(source)

    def element(_: list[ir.Value]) -> ir.Value:
        flat: Extent = 0
        for loop, extent in enumerate(extents):
            flat = flat * extent + build.loop_index(loop, extent)
        position, indices = build.ssa(flat), []
        for size in map(build.ssa, reversed(sizes)):
            indices.append(build.size(build.value("arith.remsi", [position, size])))
            position = build.value("arith.divsi", [position, size])
        return build.extract(source, indices[::-1])

    # Dividing by an extent that is known only at run time is not affine.
    return pointwise(build, [], extents, element_of(source), element)


def splat_of(value: ir.Value, build: Builder) -> ir.Value | None:
    """The scalar that fills the whole tensor, if one does."""
    op = producer(value)
    if op is None:
        return None
    if op.name == "arith.constant":
        dense = op.attributes["value"]
        if isinstance(dense, ir.DenseElementsAttr) and dense.is_splat:
            scalar = dense.get_splat_value()
            if isinstance(scalar, ir.IntegerAttr | ir.FloatAttr | ir.BoolAttr):
                return build.constant(scalar, element_of(value))
    elif op.name == GENERIC and len(block_of(op).operations) == 1:
        generic = Generic(op, build)
        scalar = generic.passes_through()
        if scalar is not None and scalar not in list(generic.body.arguments):
            return scalar
    return None
