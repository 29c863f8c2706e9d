"""The physical memory view of a descriptor or of a logical view."""

from collections import Counter
from collections.abc import Collection, Sequence
from math import prod
from typing import NamedTuple

from mlir import ir

from ..dialects import StickwiseError, ktdp
from ..indexing import Kind, Layout
from .access import Memory, Size
from .builder import Builder
from .index import Extent, Index
from .ops import LAYOUT, attributes_of, producer
from .ranges import CASTS


class View(NamedTuple):
    value: ir.Value
    sizes: list[Extent]  # logical


def lay_view(memory: Memory, build: Builder, host: bool, pointers: Collection[ir.Value]) -> View:
    """`pointers` are the arguments that address arrays."""
    op, layout = memory.op, memory.layout
    sizes = [build.before(op).size(size) for size in memory.sizes]
    is_view = op.name == "ktdp.construct_memory_view"
    if is_view and layout is None:
        return View(op.result, sizes)
    base, extents = memory.base, memory.placement.physical_shape(sizes)
    if layout is None or (host and all(axis.kind != Kind.SPLAT for axis in layout.dims)):
        declared = [build.index(stride) for stride in memory.strides]
        steps = [declared[a.source] * (a.width if a.kind == Kind.STICK else 1) for a in memory.placement.dims]
    else:
        steps = [1] * len(extents)
        for dim in reversed(range(len(extents) - 1)):
            steps[dim] = steps[dim + 1] * extents[dim + 1]
        base = _physical_base(memory, layout, sizes, build, pointers)
    kept = {name: attr for name, attr in attributes_of(op).items() if "." in name}
    if layout is not None:
        kept[LAYOUT] = ir.StringAttr.get(str(layout))
    described = ktdp.MemoryView.of(op) if is_view else None
    value = ktdp.memory_view(
        base,
        build.mixed(extents),
        build.mixed(steps),
        memory.element,
        space=described.space if described else "global",
        core=described.core if described else None,
        attributes=kept,
        **build.place,
    )
    return View(value, sizes)


def _physical_base(
    memory: Memory, layout: Layout, sizes: Sequence[Extent], build: Builder, pointers: Collection[ir.Value]
) -> ir.Value:
    """An offset pointer skips whole arrays of the descriptor's shape, each with its own spare lanes."""
    terms = _flatten(memory.base, "arith.addi")
    roots = [term for term in terms if term in pointers] or [
        term for term in terms if _factors([term], build)[1].total() == 0
    ]
    offsets = [term for term in terms if term not in roots and build.ranges(term)[:2] != (0, 0)]
    if not offsets:
        return memory.base
    step, symbols = _factors(memory.sizes, build)
    for offset in offsets:
        factor, present = _factors([offset], build)
        factor *= prod(build.ranges(value).step ** count for value, count in (present - symbols).items())
        if not roots or symbols - present or factor % max(step, 1):
            raise StickwiseError(
                f"{memory.op.name}: with a layout, its base may be offset only by a whole number of arrays "
                "of its own shape, and this offset is not known to be; describe the whole array, and add "
                "the offset to the indices of its loads and stores",
                memory.op,
            )
    logical: Extent = prod(sizes)
    physical: Extent = prod(layout.physical_shape(sizes))
    if logical == physical or logical == 0:
        return memory.base
    skipped: Extent = sum(build.index(offset) for offset in offsets)
    if isinstance(logical, Index):
        divisor = build.value("arith.maxsi", [logical.value, build.ssa(1)])
        blocks = build.index(build.value("arith.divsi", [build.ssa(skipped), divisor]))
    else:
        blocks = skipped // logical
    return build.ssa(sum(map(build.index, roots)) + blocks * physical)


def _flatten(value: ir.Value, name: str) -> list[ir.Value]:
    """The operands of a tree of `name` ops, seen through integer casts."""
    leaves: list[ir.Value] = []
    pending = [value]
    while pending:
        op = producer(value := pending.pop())
        if op is not None and op.name in (name, *CASTS) and len(leaves) + len(pending) < 100:
            pending += op.operands
        else:
            leaves.append(value)
    return leaves


def _factors(items: Sequence[Size], build: Builder) -> tuple[int, Counter[ir.Value]]:
    """A product, as its constant part and its run-time factors."""
    number, symbols = 1, Counter[ir.Value]()
    for item in items:
        for leaf in [item] if isinstance(item, int) else _flatten(item, "arith.muli"):
            known = build.ranges.of(leaf)
            if known.low == known.high:
                number *= known.low
            elif not isinstance(leaf, int):
                symbols[leaf] += 1
    return number, symbols
