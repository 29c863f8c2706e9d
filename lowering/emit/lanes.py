"""Chooses how a nest uses the vector unit: which loop is the lanes, the block of registers, the corelets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import permutations
from math import prod
from typing import NamedTuple

from ..combiners import combiners_of
from ..index import Atom, Index, Substitution, variable
from ..program import Loop, Nest
from ..values import Node, postorder
from ..widths import cycles_of_nest, lanes_of_nest

_BLOCKS = ((4, 2), (2, 2), (4, 1), (2, 1))
# The model charges a strided load like any other. This only breaks ties towards contiguous ones.
_STRIDED = 0.05


class Shape(NamedTuple):
    """`width` steps of the loop `along` fill the first lanes of vectors that have `lanes` lanes."""

    lanes: int
    along: Loop | None
    width: int
    block: dict[Atom, int]  # how many steps of a parallel loop have their accumulators in registers at once
    shared: Atom | None  # the parallel loop whose steps the corelets take in turn

    @property
    def tree(self) -> int:
        """How many lanes, as a power of 2, hold parts of one result. 0 if the lanes are not reduced."""
        if self.along is None or not self.along.reduction:
            return 0
        return min(self.width, 1 << (self.along.size - 1).bit_length())

    def steps(self, loop: Loop) -> int:
        return -(-loop.size // (self.width if loop is self.along else 1))


def linear_width(address: Index, var: Atom, lanes: int) -> int:
    """The most lanes, as a power of 2, over which the address always moves in equal steps."""
    width = lanes
    while width > 1 and not address.is_linear_in(var):
        lane = variable("lane", 0, min(width - 1, var.high))
        start = variable("start", 0, var.high // width).index * width
        if Substitution({var: start + lane.index})(address).is_linear_in(lane):
            break
        width //= 2
    return width


def shape_of(nest: Nest, registers: int, corelets: int) -> Shape:
    """`registers` are those that accumulators may take."""
    lanes, cycles = lanes_of_nest(nest), cycles_of_nest(nest)
    loads = [leaf for leaf in postorder(out.value for out in nest.outputs) if leaf.op == "read"]
    addresses = [leaf.data[0].flat(leaf.data[1]) for leaf in postorder(nest.roots) if leaf.op == "read"]
    addresses += [out.buffer.flat(out.indices) for out in nest.outputs]
    best, least = Shape(lanes, None, 1, {}, None), float("inf")
    for along in reversed(nest.loops if combiners_of(nest) else nest.parallel):
        width = min(linear_width(address, along.var, lanes) for address in addresses)
        strided = sum(abs(address.factor(along.var)) > 1 for address in addresses)
        plain = Shape(lanes, along, width, {}, None)
        vectors = prod(map(plain.steps, nest.loops))
        if along.extent.divisor % width and along.extent.terms:  # what is left over takes single steps
            vectors += vectors // plain.steps(along) * min(width, along.size) // 2
        results = prod(map(plain.steps, nest.parallel))
        across = results * (plain.tree // 2).bit_length() * 3
        for block in _blocks(nest, plain, registers // len(nest.outputs), len(loads) > cycles):
            shared, share = _sharing(nest, plain._replace(block=block), corelets)
            each = max(cycles, _loads_per_step(loads, block)) + strided * _STRIDED
            if (cost := (vectors * each + across) * share) < least:
                best, least = plain._replace(block=block, shared=shared), cost
    return best


def _blocks(nest: Nest, shape: Shape, most: int, starved: bool) -> Iterator[dict[Atom, int]]:
    yield {}
    if not nest.reductions or not starved:
        return
    loops = nest.parallel
    for first, second in [*permutations(loops, 2), *((loop, None) for loop in loops)]:
        for long, short in _BLOCKS:
            fits = long * short <= most and long <= shape.steps(first)
            if fits and (short == 1 if second is None else 1 < short <= shape.steps(second)):
                yield {first.var: long} | ({second.var: short} if second else {})


def _loads_per_step(loads: Sequence[Node], block: dict[Atom, int]) -> float:
    """A load serves all the steps of a block that differ only in loops that it does not depend on."""
    return sum(1 / prod(count for var, count in block.items() if var not in load.variables) for load in loads)


def _sharing(nest: Nest, shape: Shape, corelets: int) -> tuple[Atom | None, float]:
    """The loop that divides most evenly among the corelets, and the busiest one's share of the work."""
    best: tuple[Atom | None, float] = None, 1.0
    for loop in nest.parallel:
        steps, count = shape.steps(loop), shape.block.get(loop.var, 1)
        share = -(-steps // (count * corelets)) * count / steps
        if share < best[1]:
            best = loop.var, share
    return best
