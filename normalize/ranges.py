"""What is known at compile time about a scalar integer: its interval, and a number that divides it.

This decides where an access needs clipping and whether it starts on a stick boundary.
"""

from collections.abc import Callable, Sequence
from math import gcd
from typing import NamedTuple

from mlir import ir

from .ops import bits, constant_attr, producer

# Chains of scalar ops longer than this are not followed to their start.
_MAX_DEPTH = 100
CASTS = ("arith.index_cast", "arith.extsi", "arith.trunci")


class Range(NamedTuple):
    """Multiples of `step` from `low` to `high`."""

    low: int
    high: int
    step: int = 1

    @staticmethod
    def of(low: int, high: int, step: int = 1) -> "Range":
        if step > 1 and (tight := (-(-low // step) * step, high // step * step))[0] <= tight[1]:
            low, high = tight
        return Range(low, high, abs(low) if low == high else step)

    @staticmethod
    def exactly(value: int) -> "Range":
        return Range(value, value, abs(value))


def _multiply(a: Range, b: Range) -> Range:
    ends = [x * y for x in a[:2] for y in b[:2]]
    return Range.of(min(ends), max(ends), a.step * b.step)


def _floordiv(a: Range, b: Range) -> Range | None:
    if b.low != b.high or b.low <= 0:
        return None
    return Range.of(a.low // b.low, a.high // b.low, a.step // b.low if a.step % b.low == 0 else 1)


def _mod(a: Range, b: Range) -> Range | None:
    if b.low != b.high or b.low <= 0:
        return None
    step = gcd(a.step, b.low)
    if a.low // b.low == a.high // b.low:
        return Range.of(a.low % b.low, a.high % b.low, step)
    return Range.of(0, b.low - 1, step)


def _ceildiv(a: Range, b: Range) -> Range | None:
    return _floordiv(Range(a.low + b.low - 1, a.high + b.low - 1), b)


Rule = Callable[[Range, Range], Range | None]


def _if_nonnegative(rule: Rule) -> Rule:
    return lambda a, b: rule(a, b) if a.low >= 0 else None


RULES: dict[str, Rule] = {
    "arith.addi": lambda a, b: Range.of(a.low + b.low, a.high + b.high, gcd(a.step, b.step)),
    "arith.subi": lambda a, b: Range.of(a.low - b.high, a.high - b.low, gcd(a.step, b.step)),
    "arith.muli": _multiply,
    "arith.minsi": lambda a, b: Range.of(min(a.low, b.low), min(a.high, b.high), gcd(a.step, b.step)),
    "arith.maxsi": lambda a, b: Range.of(max(a.low, b.low), max(a.high, b.high), gcd(a.step, b.step)),
    "arith.floordivsi": _floordiv,
    "arith.ceildivsi": _ceildiv,
    "arith.divsi": _if_nonnegative(_floordiv),
    "arith.divui": _if_nonnegative(_floordiv),
    "arith.remsi": _if_nonnegative(_mod),
    "arith.remui": _if_nonnegative(_mod),
    "arith.shli": lambda a, b: _multiply(a, Range.exactly(1 << b.low)) if 0 <= b.low == b.high < 63 else None,
}


class Ranges:
    """The analysis, for one function."""

    def __init__(self, grid: Sequence[int] = ()) -> None:
        self._grid = grid
        self._known: dict[ir.Value, Range] = {}

    def __call__(self, value: ir.Value, depth: int = 0) -> Range:
        known = self._known.get(value)
        if known is None:
            limit = 1 << (bits(value.type) - 1)
            known = self._derive(value, depth + 1) if depth < _MAX_DEPTH else None
            if known is None:
                known = Range(-limit, limit - 1)
            elif known.low < -limit or known.high >= limit:
                # It may wrap around, which keeps only the powers of two among its divisors.
                known = Range.of(-limit, limit - 1, gcd(known.step, limit))
            self._known[value] = known
        return known

    def assume(self, value: ir.Value, known: Range) -> None:
        self._known[value] = known

    def of(self, item: ir.Value | int) -> Range:
        return Range.exactly(item) if isinstance(item, int) else self(item)

    def _derive(self, value: ir.Value, depth: int) -> Range | None:
        op = producer(value)
        if op is None:
            return self._induction(ir.BlockArgument(value), depth)
        name = op.name
        if name == "arith.constant":
            return Range.exactly(int(ir.IntegerAttr(constant_attr(value)).value))
        if name == "ktdp.get_compute_tile_id":
            axis = ir.OpResult(value).result_number
            return Range.of(0, self._grid[axis] - 1) if axis < len(self._grid) else None
        if name in CASTS:
            return self(op.operands[0], depth)
        if name in RULES:
            return RULES[name](self(op.operands[0], depth), self(op.operands[1], depth))
        if name == "arith.select":
            a, b = self(op.operands[1], depth), self(op.operands[2], depth)
            return Range.of(min(a.low, b.low), max(a.high, b.high), gcd(a.step, b.step))
        return None

    def _induction(self, argument: ir.BlockArgument, depth: int) -> Range | None:
        loop = argument.owner.owner.operation
        if loop.name != "scf.for" or argument.arg_number or "unsignedCmp" in loop.attributes:
            return None
        start, stop, step = (self(loop.operands[i], depth) for i in range(3))
        return Range.of(start.low, max(start.low, stop.high - 1), gcd(start.step, step.step))
