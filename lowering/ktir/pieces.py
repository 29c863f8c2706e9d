"""Cuts an iteration space into boxes, on each of which every index is linear and every condition is fixed.

The scheduler has no masks, branches or dynamic tiles. So a ragged edge becomes a box of its own.
"""

from collections.abc import Callable, Sequence
from itertools import count, pairwise
from typing import TypeVar

from mlir import ir

from ..index import ZERO, Atom, Index, Substitution, operations_in, variable
from .refusal import refuse

MAX_CUTS = 500

Point = tuple[Index, ...]
T = TypeVar("T")


def extent(loop: Atom) -> int:
    return loop.high + 1


class Undecided(Exception):
    """Asks whoever owns `loop` to cut it at `cuts`, or else to regroup it in runs of `run`."""

    def __init__(self, op: ir.Operation, loop: Atom, cuts: Sequence[int] = (), run: int = 0) -> None:
        self.op, self.loop, self.cuts, self.run = op, loop, cuts, run


def _steepest(x: Index) -> tuple[Atom, int]:
    return max(x.terms, key=lambda term: (abs(term[1]), term[0].high))


def _at_sign(x: Index, op: ir.Operation) -> Undecided:
    """Cuts off the values of one loop for which `x >= 0` is decided, whatever the other loops do."""
    loop, factor = _steepest(x)
    rest = x - loop.index * factor
    turns = {-(end // factor) if factor > 0 else end // -factor + 1 for end in (rest.low, rest.high)}
    return Undecided(op, loop, sorted(cut for cut in turns if 0 < cut <= loop.high) or [extent(loop) // 2])


def linear(x: Index, op: ir.Operation) -> Index:
    """`x`, if it is a sum of multiples of loops."""
    if not x.depth:
        return x
    atom = next(operations_in(x))
    first = atom.args[0]
    if atom.kind in ("div", "mod"):
        loop, factor = _steepest(first)
        run, odd = divmod(atom.data, abs(factor))
        if not odd and 1 < run < extent(loop):
            raise Undecided(op, loop, run=run)
        raise _at_sign(first - (first.low // atom.data + 1) * atom.data, op)
    if atom.kind in ("min", "max"):
        raise _at_sign(first - atom.args[1], op)
    if atom.kind in ("ge", "select"):
        raise _at_sign(first - (atom.kind == "select"), op)
    shortest = min((loop for arg in atom.args for loop, _ in arg.terms), key=extent, default=None)
    if shortest is None:
        raise refuse(op, "its integer result has no closed form, and the scheduler needs linear addresses")
    raise Undecided(op, shortest, [extent(shortest) // 2])


def fixed(x: Index, op: ir.Operation) -> int:
    """`x`, if it is a constant."""
    if linear(x, op).terms:
        raise _at_sign(x - (x.low + x.high + 1) // 2, op)
    return x.const


class Pieces:
    """Hands out loops, each of which counts from 0."""

    def __init__(self) -> None:
        self._numbers = count()
        self._cuts = 0

    def loop(self, size: int) -> Index:
        return variable(f"k{next(self._numbers):06}", 0, size - 1).index if size > 1 else ZERO

    def runs(self, loop: Atom, length: int) -> list[Index]:
        """The loop as whole runs of that length, and then what is left over."""
        whole, left = divmod(extent(loop), length)
        parts = [self.loop(whole) * length + self.loop(length)] if whole else []
        return [*parts, self.loop(left) + whole * length] if left else parts

    def cover(self, sizes: Sequence[int], visit: Callable[[Point], T]) -> list[T]:
        """What `visit` gives for each box of a space of these sizes. It gets the box as a point in loops."""
        results = []
        pending = [tuple(map(self.loop, sizes))] if all(size > 0 for size in sizes) else []
        while pending:
            point = pending.pop()
            try:
                results.append(visit(point))
            except Undecided as request:
                if not any(request.loop in index.variables for index in point):
                    raise
                changes = [Substitution({request.loop: part}) for part in self._parts(request)]
                pending += [tuple(map(change, point)) for change in reversed(changes)]
        return results

    def _parts(self, request: Undecided) -> list[Index]:
        self._cuts += 1
        if self._cuts > MAX_CUTS:
            reason = "the scheduler needs linear addresses and no masks"
            raise refuse(request.op, f"{reason}, and {MAX_CUTS} cuts of the loops do not get there")
        if request.run:
            return self.runs(request.loop, request.run)
        edges = [0, *request.cuts, extent(request.loop)]
        return [self.loop(stop - start) + start for start, stop in pairwise(edges)]
