"""Functions of several blocks, as Triton writes a kernel with an early return."""

from typing import NamedTuple

import numpy as np
from mlir import ir

from ..batch import Value, merge, take
from ..elements import Fault
from ..program import Block, Decoder, Frame, Step, refusal


class _Edge(NamedTuple):
    target: int
    # Which of the terminator's operands are the target's arguments.
    passed: slice


def _edges(terminator: ir.Operation, blocks: list[ir.Block]) -> list[_Edge]:
    """None for a return, one for a jump, and for a conditional branch the true one and then the false."""
    targets = [blocks.index(successor) for successor in terminator.successors]
    if terminator.name == "cf.cond_br":
        middle = 1 + len(blocks[targets[0]].arguments)
        return [_Edge(targets[0], slice(1, middle)), _Edge(targets[1], slice(middle, None))]
    if terminator.name not in ("cf.br", "func.return", "tt.return"):
        raise refusal(terminator, Fault("a block must end in cf.br, cf.cond_br or a return"))
    return [_Edge(target, slice(None)) for target in targets]


def branching_body(function: ir.Operation, decoder: Decoder) -> Block:
    """The function as a block of one step. Programs that part at a branch stay apart until they return."""
    sources = list(function.regions[0].blocks)
    blocks = [decoder.block(source) for source in sources]
    edges = [_edges(decoder.terminator(source), sources) for source in sources]
    crossing = {slot for block in blocks for slot in block.captured}
    for step in (step for block in blocks for step in block.steps):
        step.frees = [slot for slot in step.frees if slot not in crossing]

    def action(frame: Frame, *arguments: Value) -> list[Value]:
        count = len(frame.programs)
        pending = [(0, list(arguments), np.arange(count), Frame(frame.programs, {}, frame.trips))]
        groups, results = [], []
        while pending:
            at, passed, members, inner = pending.pop()
            found = inner.run(blocks[at], passed)
            decoder.machine.tick()
            if not edges[at]:
                groups.append(members)
                results.append(found)
            for edge, wanted in zip(edges[at], (True, False), strict=False):
                taken = np.broadcast_to(len(edges[at]) == 1 or found[0] == wanted, members.shape)
                if taken.all():
                    pending.append((edge.target, found[edge.passed], members, inner))
                elif taken.any():
                    rows = np.flatnonzero(taken)
                    narrowed = inner.narrowed(rows, crossing.intersection(inner.values))
                    values = [take(value, rows) for value in found[edge.passed]]
                    pending.append((edge.target, values, members[rows], narrowed))
        return [merge(parts, groups, count) for parts in zip(*results, strict=True)]

    returned = next((block.yields for block, out in zip(blocks, edges, strict=True) if not out), [])
    slots, arguments = [decoder.slot(object()) for _ in returned], blocks[0].arguments
    step = Step(function, function.name, action, None, arguments, slots, arguments, blocks)
    return Block(arguments, [step], slots, [])
