"""Takes work out of loops that it does not depend on."""

from __future__ import annotations

from collections import Counter
from math import prod

from ..emit.lanes import linear_width
from ..program import (
    For,
    Names,
    Nest,
    Output,
    Statement,
    Transfer,
    buffers_of,
    defined_in,
    rewrite,
    variables_of,
    walk,
)
from ..values import Node, postorder, read, replace_nodes
from ..widths import lanes_of_nest

# A part of a nest gets a nest of its own if that saves this many cycles, and is used this many times.
_LEAST_SAVING, _LEAST_REUSE = 64, 4


def hoist_values(nest: Nest, names: Names, room: int) -> list[Nest]:
    """Computes once, into buffers of up to `room` bytes, what the nest would compute over and over.

    That is how a contraction's operands are widened, padded or rearranged only once.
    """
    lanes = lanes_of_nest(nest)
    hoisted: list[Nest] = []
    replacements: dict[Node, Node] = {}

    def stays(value: Node) -> bool:
        loops = [loop for loop in nest.loops if loop.var in value.variables]
        volume = prod(loop.size for loop in loops)
        if value.running or volume * _LEAST_REUSE > nest.volume or volume * 4 > room:
            return True
        cycles = value.weight - 2 * (value.type == "i1")
        if value.op == "read" and nest.parallel:
            width = linear_width(value.data[0].flat(value.data[1]), nest.parallel[-1].var, lanes)
            cycles = lanes // width - 1
        if cycles * (nest.volume - volume) < _LEAST_SAVING * lanes:
            return True
        loops.sort(key=lambda loop: loop is nest.parallel[-1] if nest.parallel else False)
        buffer, indices = (
            names.buffer(value.type, (loop.size for loop in loops)),
            tuple(x.var.index for x in loops),
        )
        own = tuple(loop._replace(reduction=False) for loop in loops)
        hoisted.extend(hoist_values(Nest(own, (Output(buffer, indices, value),), nest.where), names, room))
        replacements[value] = read(buffer, indices)
        return False

    if nest.volume >= _LEAST_REUSE * lanes:
        postorder(
            (out.value for out in nest.outputs), lambda value: value not in replacements and stays(value)
        )
    return [*hoisted, nest.with_roots(replace_nodes(nest.roots, replacements)) if replacements else nest]


def hoist_loads(body: list[Statement]) -> None:
    """Loads once, before a loop, what every trip of it would load."""
    writes = [buffer for each in walk(body) for buffer in buffers_of(each)[1]]
    writers = Counter(writes)
    arrays = 0
    for buffer in writers:
        arrays |= buffer.placement.arrays if buffer.placement else 0

    def never_changes(load: Transfer) -> bool:
        assert load.far.placement
        return writers[load.near] == 1 and not writers[load.far] and not load.far.placement.arrays & arrays

    def hoist(loop: Statement) -> list[Statement]:
        if not isinstance(loop, For):
            return [loop]
        changing = defined_in([loop])
        moved: list[Statement] = [
            each
            for each in loop.body
            if isinstance(each, Transfer)
            and each.inward
            and never_changes(each)
            # Before a loop that may not run, only a constant address is sure to be one that was meant.
            and (changing.isdisjoint(variables_of(each)) if loop.runs else not variables_of(each))
        ]
        loop.body[:] = [each for each in loop.body if each not in moved]
        return [*moved, loop]

    rewrite(body, hoist)
