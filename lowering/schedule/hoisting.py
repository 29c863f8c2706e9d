"""Takes work out of loops that it does not depend on."""

from __future__ import annotations

from math import prod

from ..emit.lanes import linear_width
from ..program import (
    Names,
    Nest,
    Output,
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
