"""Which values of a loop, a branch or an inter-tile reduce must share one type, and so one layout."""

from collections.abc import Sequence
from typing import NamedTuple

from mlir import ir

from .builder import Builder
from .ops import attributes_of, block_of, is_tensor, producer, replace, terminator


class Tie(NamedTuple):
    """The values that the op defines for one slot, and the operands that flow into it."""

    targets: list[ir.Value]
    sources: list[tuple[ir.Operation, int]]


def _for(op: ir.Operation) -> list[Tie]:
    body = block_of(op)
    end = terminator(body)
    return [
        Tie([body.arguments[i + 1], result], [(op, i + 3), (end, i)]) for i, result in enumerate(op.results)
    ]


def _branch(op: ir.Operation) -> list[Tie]:
    ends = [terminator(block) for region in op.regions for block in region.blocks]
    return [Tie([result], [(end, i) for end in ends]) for i, result in enumerate(op.results)]


def _while(op: ir.Operation) -> list[Tie]:
    test, body = block_of(op, 0), block_of(op, 1)
    before = [Tie([argument], [(op, i), (terminator(body), i)]) for i, argument in enumerate(test.arguments)]
    after = [
        Tie([body.arguments[i], result], [(terminator(test), i + 1)]) for i, result in enumerate(op.results)
    ]
    return before + after


def _inter_tile(op: ir.Operation) -> list[Tie]:
    produce = producer(op.operands[0], "ktdp.inter_tile_produce")
    assert produce is not None, "the accesses pass refuses any other future"
    body, count = block_of(op), len(op.results)
    return [
        Tie(
            [body.arguments[i], body.arguments[count + i], result],
            [(terminator(block_of(produce)), i), (op, i + 1), (terminator(body), i)],
        )
        for i, result in enumerate(op.results)
    ]


_RULES = {
    "scf.for": _for,
    "scf.if": _branch,
    "scf.index_switch": _branch,
    "scf.while": _while,
    "ktdp.inter_tile_reduce": _inter_tile,
}
CARRIERS = frozenset(_RULES)


def ties(op: ir.Operation) -> list[Tie]:
    """The slots of a carrier that hold tensors."""
    return [tie for tie in _RULES[op.name](op) if is_tensor(tie.targets[0])]


def is_carried(op: ir.Operation) -> bool:
    """Whether `op` is a terminator whose operands belong to ties."""
    parent = op.parent
    return op.name == "ktdp.yield_partial" or (
        op.name in ("scf.yield", "scf.condition", "ktdp.yield_reduced")
        and parent is not None
        and parent.name in _RULES
    )


def carry_extents(
    op: ir.Operation, dims: Sequence[Sequence[int]], build: Builder
) -> dict[tuple[ir.Value, int], ir.Value]:
    """Gives an `scf` op one more slot for each listed dim of each of its ties: that dim's logical extent.

    Returns the value that holds it, for each target and dim. The op is replaced.
    """
    slots = ties(op)
    sources: list[tuple[ir.Operation, list[ir.Value]]] = []
    arguments: dict[tuple[ir.Value, int], ir.Value] = {}
    results: list[tuple[int, int]] = []
    for tie, listed in zip(slots, dims, strict=True):
        for dim in listed:
            for source, number in tie.sources:
                extent = build.ssa(build.before(source).dim(source.operands[number], dim))
                if all(source != other for other, _ in sources):
                    sources.append((source, []))
                next(added for other, added in sources if other == source).append(extent)
            for target in tie.targets:
                if isinstance(target.owner, ir.Block):
                    arguments[target, dim] = target.owner.add_argument(build.index_type, op.location)
                else:
                    results.append((ir.OpResult(target).result_number, dim))
    own = next((added for source, added in sources if source == op), [])
    for source, added in sources:
        if source != op:
            _widened(source, added, 0, build)
    count = len(op.results)
    op = _widened(op, own, len(results), build)
    extents = {(op.results[number], dim): op.results[count + i] for i, (number, dim) in enumerate(results)}
    # The handles of the block arguments still name the old op as their parent, so they are fetched anew.
    fresh = {value: value for region in op.regions for block in region.blocks for value in block.arguments}
    return {key: fresh[value] for key, value in arguments.items()} | extents


def _widened(op: ir.Operation, operands: list[ir.Value], indices: int, build: Builder) -> ir.Operation:
    """Replaces `op` by one with more operands, and that many more `index` results."""
    types = [*op.results.types, *[build.index_type] * indices]
    new = build.before(op).op(op.name, [*op.operands, *operands], types, len(op.regions), **attributes_of(op))
    for old_region, new_region in zip(op.regions, new.regions, strict=True):
        for block in list(old_region.blocks):
            block.append_to(new_region)
    replace(op, list(new.results)[: len(op.results)])
    return new
