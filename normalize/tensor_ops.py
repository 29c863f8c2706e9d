"""Upstream ops that upstream's own passes do not turn into generics.

Of the `tensor` dialect there remain `empty`, `dim`, `cast`, `extract`, and slices that keep their rank.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from mlir import ir

from ..indexing import IndexMap, algebra
from . import generic
from .builder import Builder, Values
from .index import Extent
from .ops import DYNAMIC, block_of, element_of, integer, integers, shape_of, terminator

# A rule gives the values that replace an op's results, or None to keep the op.
Rule = Callable[[ir.Operation, Builder], Values | None]
Mixed = list[int | ir.Value]


def mixed(op: ir.Operation, names: list[str], skip: int) -> list[Mixed]:
    """Lists of static numbers, with the operands after the first `skip` in place of the dynamic ones."""
    dynamic = iter(list(op.operands)[skip:])
    return [[next(dynamic) if item == DYNAMIC else item for item in integers(op, name)] for name in names]


class Slice(NamedTuple):
    offsets: Mixed
    sizes: Mixed
    strides: Mixed

    @staticmethod
    def of(op: ir.Operation) -> "Slice":
        tensors = 2 if op.name == "tensor.insert_slice" else 1
        return Slice(*mixed(op, ["static_offsets", "static_sizes", "static_strides"], tensors))

    def indices(self, build: Builder) -> tuple[list[Extent], list[Extent], list[Extent]]:
        offsets, sizes = ([build.size(item) for item in items] for items in self[:2])
        return offsets, sizes, [build.index(stride) for stride in self.strides]


def _result_extents(op: ir.Operation, build: Builder, skip: int) -> list[Extent]:
    """The result's extents, where the operands after the first `skip` are the dynamic ones."""
    dynamic = iter(list(op.operands)[skip:])
    return [build.size(next(dynamic)) if extent is None else extent for extent in shape_of(op.result)]


def _typed(op: ir.Operation, build: Builder, value: ir.Value) -> Values:
    return [build.cast(value, op.result.type)]


def splat(op: ir.Operation, build: Builder) -> Values:
    return _typed(op, build, generic.uniform(build, _result_extents(op, build, 1), op.operands[0]))


def _generate(op: ir.Operation, build: Builder) -> Values:
    return _typed(op, build, _generated(op, build, _result_extents(op, build, 0)))


def _generated(op: ir.Operation, build: Builder, extents: list[Extent]) -> ir.Value:
    """The tensor whose elements the region of `op` makes from their coordinates."""
    block = block_of(op)
    scalar = terminator(block).operands[0]
    if len(block.operations) == 1 and scalar not in list(block.arguments):
        return generic.uniform(build, extents, scalar)
    return generic.pointwise(
        build, [], extents, scalar.type, lambda _: build.splice_indexed(block, len(extents))[0]
    )


def _from_elements(op: ir.Operation, build: Builder) -> Values | None:
    shape: Any = shape_of(op.result)
    elements = list(op.operands)

    def pick(_: list[ir.Value]) -> ir.Value:
        flat: Extent = 0
        for loop, extent in enumerate(shape if len(elements) > 1 else ()):
            flat = flat * extent + build.loop_index(loop)
        chosen = elements[0]
        for number, element in enumerate(elements[1:], 1):
            chosen = build.select(build.compare("eq", flat, number), element, chosen)
        return chosen

    return [generic.pointwise(build, [], shape, element_of(op.result), pick)] if elements else None


def reshape(op: ir.Operation, build: Builder) -> Values:
    return _typed(op, build, generic.reshape(build, op.operands[0], _result_extents(op, build, 1)))


def _reshape_to(op: ir.Operation, build: Builder) -> Values | None:
    source, sizes = op.operands
    if not isinstance(op.result.type, ir.RankedTensorType) or not isinstance(
        source.type, ir.RankedTensorType
    ):
        return None
    shape = shape_of(op.result)
    extents = [
        build.size(build.extract(sizes, [dim])) if size is None else size for dim, size in enumerate(shape)
    ]
    return _typed(op, build, generic.reshape(build, source, extents))


def _expand(op: ir.Operation, build: Builder) -> Values:
    extents = [build.size(extent) for extent in mixed(op, ["static_output_shape"], 1)[0]]
    return _regroup(op, build, extents)


def _collapse(op: ir.Operation, build: Builder) -> Values:
    sizes = build.extents(op.operands[0])
    extents: list[Extent] = []
    for group in _groups(op):
        extents.append(1)
        for dim in group:
            extents[-1] = extents[-1] * sizes[dim]
    return _regroup(op, build, extents)


def _groups(op: ir.Operation) -> list[list[int]]:
    groups: Any = op.attributes["reassociation"]
    return [[dim.value for dim in group] for group in groups]


def _regroup(op: ir.Operation, build: Builder, extents: list[Extent]) -> Values:
    """Group by group, a reshape stays affine as long as only each group's outermost extent is dynamic."""
    source, groups = op.operands[0], _groups(op)
    have, want = shape_of(source), tuple(extent if isinstance(extent, int) else None for extent in extents)
    expands = op.name == "tensor.expand_shape"
    results: list[algebra.Expr] = []
    for single, group in enumerate(groups):
        old, new = ([single], group) if expands else (group, [single])
        part = IndexMap.of_reshape([have[dim] for dim in old], [want[dim] for dim in new])
        if part is None:
            break
        results += part.compose(IndexMap.select(len(want), new), want).results
    if not groups or len(results) < len(have):
        return _typed(op, build, generic.reshape(build, source, extents))
    return _typed(op, build, generic.view(build, source, IndexMap(len(want), tuple(results)), extents))


def _extract_slice(op: ir.Operation, build: Builder) -> Values | None:
    source, shape = op.operands[0], shape_of(op.result)
    offsets, sizes, strides = Slice.of(op).indices(build)
    if all(isinstance(item, int) for item in (*offsets, *sizes, *strides, *shape_of(source))):
        results = (
            algebra.dim(dim) * stride + start
            for dim, (start, stride) in enumerate(zip(offsets, strides, strict=True))
        )
        whole = generic.view(build, source, IndexMap(len(sizes), tuple(results)), sizes)
    elif len(sizes) == len(shape):
        return None
    else:
        whole = build.extract_slice(source, offsets, sizes, strides)
    stated = Slice.of(op).sizes
    kept: list[Extent] = []
    for size, written in zip(sizes, stated, strict=True):
        if len(kept) < len(shape) and shape[len(kept)] == (written if isinstance(written, int) else None):
            kept.append(size)
    return _typed(op, build, generic.reshape(build, whole, kept))


def _insert_slice(op: ir.Operation, build: Builder) -> Values | None:
    source, into = op.operands[0], op.operands[1]
    if len(shape_of(source)) == len(shape_of(into)):
        return None
    offsets, sizes, strides = Slice.of(op).indices(build)
    return [build.insert_slice(generic.reshape(build, source, sizes), into, offsets, sizes, strides)]


def _insert(op: ir.Operation, build: Builder) -> Values:
    scalar, into, *indices = op.operands
    ones = [1] * len(indices)
    return [
        build.insert_slice(generic.uniform(build, ones, scalar), into, [build.size(i) for i in indices], ones)
    ]


def _pad(op: ir.Operation, build: Builder) -> Values:
    source, sizes = op.operands[0], build.extents(op.operands[0])
    low, high = (
        [build.size(item) for item in items] for items in mixed(op, ["static_low", "static_high"], 1)
    )
    padding = _generated(op, build, [a + size + b for a, size, b in zip(low, sizes, high, strict=True)])
    return _typed(op, build, build.insert_slice(source, padding, low, sizes))


def concatenate(op: ir.Operation, build: Builder) -> Values:
    dim = integer(op, "dim")
    parts = [(part, build.extents(part)) for part in op.operands]
    extents = list(parts[0][1])
    extents[dim] = sum(sizes[dim] for _, sizes in parts)
    whole = build.empty(extents, element_of(op.result))
    offsets: list[Extent] = [0] * len(extents)
    for part, sizes in parts:
        whole = build.insert_slice(part, whole, offsets, sizes)
        offsets[dim] = offsets[dim] + sizes[dim]
    return _typed(op, build, whole)


def _softmax(op: ir.Operation, build: Builder) -> Values | None:
    if not len(op.results):
        return None
    x, axis, element = op.operands[0], integer(op, "dimension"), element_of(op.operands[0])
    extents = build.extents(x)
    kept = [dim for dim in range(len(extents)) if dim != axis]
    whole, rows = IndexMap.identity(len(extents)), IndexMap.select(len(extents), kept)

    def reduce(name: str, tensor: ir.Value, start: float) -> ir.Value:
        first = generic.uniform(build, [extents[dim] for dim in kept], build.constant(start, element))
        reductions = [dim == axis for dim in range(len(extents))]
        return generic.create(
            build, [tensor], [first], [whole, rows], reductions, lambda a: [build.value(name, a)]
        ).result

    def spread(
        tensor: ir.Value, statistic: ir.Value, compute: Callable[[list[ir.Value]], ir.Value]
    ) -> ir.Value:
        return generic.pointwise(build, [(tensor, whole), (statistic, rows)], extents, element, compute)

    # One NaN makes the whole row NaN either way, so the maximum need not skip it.
    top = reduce("arith.maximumf", x, float("-inf"))
    powers = spread(x, top, lambda a: build.value("math.exp", [build.value("arith.subf", a)]))
    return _typed(
        op, build, spread(powers, reduce("arith.addf", powers, 0), lambda a: build.value("arith.divf", a))
    )


RULES: dict[str, Rule] = {
    "tensor.splat": splat,
    "tensor.generate": _generate,
    "tensor.from_elements": _from_elements,
    "tensor.reshape": _reshape_to,
    "tensor.expand_shape": _expand,
    "tensor.collapse_shape": _collapse,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.insert": _insert,
    "tensor.pad": _pad,
    "tensor.concat": concatenate,
    "linalg.softmax": _softmax,
}
