"""Run-time index arithmetic that folds whatever the ranges already decide."""

from __future__ import annotations

from typing import TYPE_CHECKING

from mlir import ir

from .ranges import RULES, Range

if TYPE_CHECKING:
    from .builder import Builder


class Index:
    """An `index` value that is not a constant. Arithmetic on it is emitted at its builder's position."""

    __slots__ = ("builder", "range", "value")

    def __init__(self, builder: Builder, value: ir.Value, known: Range) -> None:
        self.builder, self.value, self.range = builder, value, known

    def apply(self, name: str, left: Extent, right: Extent) -> Extent:
        known = RULES[name](range_of(left), range_of(right))
        assert known is not None, "only non-negative values meet divsi and remsi, and divisors are positive"
        if known.low == known.high:
            return known.low
        build = self.builder
        return Index(build, build.value(name, [build.ssa(left), build.ssa(right)], build.index_type), known)

    def __add__(self, other: Extent) -> Extent:
        return self if other == 0 else self.apply("arith.addi", self, other)

    def __mul__(self, other: Extent) -> Extent:
        return self if other == 1 else self.apply("arith.muli", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Extent) -> Extent:
        return self if other == 0 else self.apply("arith.subi", self, other)

    def __rsub__(self, other: int) -> Extent:
        return self.apply("arith.subi", other, self)

    def __floordiv__(self, divisor: int) -> Extent:
        if divisor == 1:
            return self
        return self.apply("arith.divsi" if self.range.low >= 0 else "arith.floordivsi", self, divisor)

    def __mod__(self, divisor: int) -> Extent:
        if self.range.step % divisor == 0:
            return 0
        if self.range.low < 0:
            return within(self - self // divisor * divisor, 0, divisor - 1)
        return self if self.range.high < divisor else self.apply("arith.remsi", self, divisor)


Extent = int | Index


def range_of(extent: Extent) -> Range:
    return extent.range if isinstance(extent, Index) else Range.exactly(extent)


def within(extent: Extent, low: int, high: int | None = None) -> Extent:
    """`extent`, with bounds that the caller knows to hold."""
    if isinstance(extent, int):
        return extent
    known = extent.range
    low = min(max(known.low, low), known.high)
    high = known.high if high is None else max(min(known.high, high), low)
    return Index(extent.builder, extent.value, Range(low, high, known.step))


def minimum(a: Extent, b: Extent) -> Extent:
    if range_of(a).high <= range_of(b).low:
        return a
    return b if range_of(b).high <= range_of(a).low else _emit("arith.minsi", a, b)


def maximum(a: Extent, b: Extent) -> Extent:
    if range_of(a).high <= range_of(b).low:
        return b
    return a if range_of(b).high <= range_of(a).low else _emit("arith.maxsi", a, b)


def _emit(name: str, a: Extent, b: Extent) -> Extent:
    either = a if isinstance(a, Index) else b
    assert isinstance(either, Index), "two constants are always ordered"
    return either.apply(name, a, b)


def static(extent: Extent) -> int | None:
    return extent if isinstance(extent, int) else None
