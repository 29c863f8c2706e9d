"""Which values of a loop, a branch or an inter-tile reduce must share one type, and so one layout."""

from typing import NamedTuple

from mlir import ir

from .ops import block_of, is_tensor, producer, terminator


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
