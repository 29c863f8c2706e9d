"""Brings a window of a buffer in device memory to the scratchpad and back, in whole aligned sticks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import NamedTuple

from ..elements import lanes_of
from ..index import (
    ONE,
    ZERO,
    Atom,
    Index,
    at_least,
    ceil_div,
    constant,
    highest,
    maximum,
    minimum,
    recombined,
    split,
    total,
    variable,
)
from ..program import Loop, Names, Transfer
from ..values import Buffer, Indices, Placement


class Window(NamedTuple):
    """A box of a buffer. `sizes` bound `extents`, and `present` says whether it holds anything."""

    origin: Indices
    extents: Indices
    sizes: tuple[int, ...]
    present: Index
    dense: bool  # whether the accesses that it was made for reach all of it

    def offsets_of(self, other: Window) -> Indices | None:
        """Where the other window starts in this one, if it always lies within it."""
        offsets = tuple(theirs - ours for ours, theirs in zip(self.origin, other.origin, strict=True))
        within = all(
            offset.low >= 0 and highest(offset + theirs - ours) <= 0
            for offset, ours, theirs in zip(offsets, self.extents, other.extents, strict=True)
        )
        return offsets if within and self.present in (ONE, other.present) else None


def window_of(indices: Indices, loops: Sequence[Loop]) -> tuple[Window, Indices]:
    """The window that the loops reach through these indices, and the indices within it."""
    extents = {loop.var: loop.extent for loop in loops}
    parts = [split(index, frozenset(extents)) for index in indices]
    reach, present = [], ONE
    for _, local in parts:
        if local.depth or any(factor < 0 for _, factor in local.terms):
            reach.append(constant(local.high + 1))
        else:
            reach.append(total(((extents[var] - 1, factor) for var, factor in local.terms), 1))
    for loop in loops:
        present = minimum(present, at_least(loop.extent, 1))
    origin, inside = tuple(part[0] for part in parts), tuple(part[1] for part in parts)
    dense = all(local.single or not local.terms for local in inside)
    return Window(origin, tuple(reach), tuple(local.high + 1 for local in inside), present, dense), inside


class Rows(NamedTuple):
    """A window as rows of sticks. The `run` dims lie along a row; each point of the others has its own."""

    run: tuple[int, ...]
    span: int  # of a row, in elements
    aligned: bool  # whether all rows start equally far into a stick
    overlapping: bool  # whether two rows may still share a stick

    def sticks(self, sizes: Sequence[int], lanes: int, residue: int) -> tuple[int, int]:
        """The number of rows, and the sticks of each if it starts up to `residue` into the first."""
        count = prod(size for dim, size in enumerate(sizes) if dim not in self.run)
        return count, -(-((residue if self.aligned else lanes - 1) + self.span) // lanes)


def rows_of(placement: Placement, sizes: Sequence[int], lanes: int, residue: int) -> Rows:
    """Puts dims in one row wherever two rows could otherwise hold the same stick."""
    if placement.stick_stride is not None:
        return Rows((len(sizes) - 1,), sizes[-1], True, False)
    moving = [(stride, dim) for dim, stride in enumerate(placement.strides) if sizes[dim] > 1]
    fixed = sorted(
        (stride.const, dim) for stride, dim in moving if stride.value is not None and stride.const >= 0
    )
    joined, span, spans = 0, 1, [1]
    for number, (stride, dim) in enumerate(fixed):
        inner = [each for _, each in fixed[:number]]
        aligned = all(each.divisor % lanes == 0 for each, other in moving if other not in inner)
        if stride < span + (residue if aligned else lanes - 1) or stride == 1:
            joined = number + 1
        span += stride * (sizes[dim] - 1)
        spans.append(span)
    run = tuple(dim for _, dim in fixed[:joined])
    aligned = all(stride.divisor % lanes == 0 for stride, dim in moving if dim not in run)
    return Rows(run, spans[joined], aligned, len(fixed) < len(moving) and (residue > 0 or not aligned))


@dataclass
class Staged:
    """The copy of a window in the scratchpad."""

    far: Buffer
    window: Window
    buffer: Buffer
    rows: Rows
    start: Index  # of the window, in elements; of a buffer cut into sticks, without its last dim
    where: str

    @property
    def placement(self) -> Placement:
        assert self.far.placement
        return self.far.placement

    @property
    def lanes(self) -> int:
        return lanes_of(self.far.element)

    @property
    def length(self) -> Index:
        """Of a row, in elements."""
        return total(
            ((self.window.extents[dim] - 1, self.placement.strides[dim].const) for dim in self.rows.run), 1
        )

    @property
    def whole(self) -> bool:
        """Whether writing the window writes every stick that it touches from end to end."""
        return self.leading and self.length.divisor % self.lanes == 0

    @property
    def leading(self) -> bool:
        """Whether the window has the first lane of each stick that it touches, and so shares none."""
        strides, span = self.placement.strides, 1
        for dim in self.rows.run:
            is_last = dim == self.rows.run[-1]
            if strides[dim].const != span or not (is_last or self.window.extents[dim].value is not None):
                return False
            span *= self.window.sizes[dim]
        return self.window.dense and self.starts_on_sticks

    @property
    def starts_on_sticks(self) -> bool:
        return self.rows.aligned and self._row([ZERO] * len(self.window.sizes))[1] is ZERO

    def _row(self, inside: Sequence[Index]) -> tuple[Index, Index]:
        """Where the row's first stick lies in device memory, and how far into it the row starts."""
        placement, lanes = self.placement, self.lanes
        steps = (
            index * placement.strides[dim] for dim, index in enumerate(inside) if dim not in self.rows.run
        )
        start = sum(steps, self.start)
        if placement.stick_stride is None:
            return start // lanes * lanes, start % lanes
        along = self.window.origin[-1]
        return start + along // lanes * placement.stick_stride, along % lanes

    def locate(self, inside: Sequence[Index]) -> Indices:
        """The copy's indices for indices within the window."""
        along = total((inside[dim], self.placement.strides[dim].const) for dim in self.rows.run)
        rows = [index for dim, index in enumerate(inside) if dim not in self.rows.run]
        return (*rows, recombined(along + self._row(inside)[1]))

    def transfer(self, inward: bool, clip: bool = False) -> Transfer:
        """With `clip`, whatever part of the window lies outside the buffer is left out."""
        window, placement, lanes = self.window, self.placement, self.lanes
        ranges: list[tuple[Atom, Index, Index]] = [(variable("t", 0, 0), ZERO, window.present)]
        inside = []
        for dim, size in enumerate(window.sizes):
            var = variable(f"t{dim}", 0, size - 1)
            inside.append(ZERO if dim in self.rows.run else var.index)
            if dim not in self.rows.run:
                ends = _clipped(
                    window.origin[dim], window.extents[dim], self.far.shape[dim] if clip else None
                )
                ranges.append((var, *ends))
        first, residue = self._row(inside)
        count = ceil_div(residue + self.length, lanes)
        stick = variable("s", 0, self.buffer.shape[-1] // lanes - 1)
        ranges.append((stick, *(self._sticks_inside(first, count) if clip else (ZERO, count))))
        far_at = first + stick.index * (placement.stick_stride or lanes)
        rows = [index for dim, index in enumerate(inside) if dim not in self.rows.run]
        near_at = self.buffer.flat([*rows, stick.index * lanes])
        kept = [each for each in ranges if each[1:] != (ZERO, ONE) or each[0].high > 0]
        return Transfer(inward, self.far, far_at, self.buffer, near_at, kept, self.where)

    def _sticks_inside(self, first: Index, count: Index) -> tuple[Index, Index]:
        """Which of a row's sticks, of which the first is at `first`, belong to the buffer."""
        window, placement, shape, lanes = self.window, self.placement, self.far.shape, self.lanes
        if self.rows.run == (len(shape) - 1,) and has_stick_rows(self.far):
            return _clipped(window.origin[-1] // lanes, count, -(-shape[-1] // lanes))
        ends = [(_clipped(window.origin[d], window.extents[d], shape[d]), d) for d in self.rows.run]
        if all(pair == (ZERO, window.extents[dim]) for pair, dim in ends):
            return ZERO, count
        last = total(zip(placement.strides, (size - 1 for size in shape), strict=True)) + placement.offset
        base = placement.offset // lanes
        return _clipped(first // lanes - base, count, last // lanes + 1 - base)


def has_stick_rows(buffer: Buffer) -> bool:
    """Whether the last dim runs along the lanes, and each of its rows starts a stick."""
    assert buffer.placement
    strides, lanes = buffer.placement.strides, lanes_of(buffer.element)
    starts = (*strides[:-1], buffer.placement.offset)
    return strides[-1:] == (ONE,) and all(each.divisor % lanes == 0 for each in starts)


def _clipped(origin: Index, extent: Index, size: Index | int | None) -> tuple[Index, Index]:
    """The steps from `origin` that stay in [0, size)."""
    if size is None:
        return ZERO, extent
    fits = highest(origin + extent - size) <= 0
    return maximum(-origin, 0), extent if fits else minimum(extent, -origin + size)


def stage(far: Buffer, window: Window, names: Names, where: str) -> Staged:
    placement, lanes = far.placement, lanes_of(far.element)
    assert placement
    cut = placement.stick_stride is not None
    dims = range(len(window.sizes) - cut)
    start = recombined(sum((window.origin[dim] * placement.strides[dim] for dim in dims), placement.offset))
    residue = ((window.origin[-1] if cut else start) % lanes).high
    rows = rows_of(placement, window.sizes, lanes, residue)
    shape = [size for dim, size in enumerate(window.sizes) if dim not in rows.run]
    buffer = names.buffer(far.element, [*shape, rows.sticks(window.sizes, lanes, residue)[1] * lanes])
    buffer.staging, buffer.bounds = True, far.bounds
    return Staged(far, window, buffer, rows, start, where)


def place(buffer: Buffer, instance: Index) -> None:
    """Moves a buffer of the compiler's own to device memory, where each row owns whole sticks."""
    lanes = lanes_of(buffer.element)
    strides, step = [], lanes if buffer.sparse else 1
    for size in reversed(buffer.shape):
        strides.append(constant(step))
        step = -(-step * size // lanes) * lanes
    step = max(step, lanes)
    offset = ZERO if buffer.shared else instance * step
    buffer.placement = Placement(tuple(reversed(strides)), offset)
    buffer.reserved = (offset.high + step) * buffer.itemsize
