"""Descriptors and memory views: where each of their logical coordinates lies in a buffer."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..indexing import Kind, Layout
from .affine import Set
from .arrays import row_major
from .elements import Array, DType, Fault, Shape
from .machine import Machine
from .memory import Buffer


@dataclass(frozen=True)
class Form:
    """What the programs that hold a view agree on."""

    buffer: Buffer
    dtype: DType
    sizes: Shape
    layout: Layout
    # One for each physical dim, in elements.
    strides: Shape
    is_local: bool = False
    # A descriptor reads this outside its sizes. A memory view has none, and may not be left.
    padding: str | None = None
    # The coordinates of a distributed tensor that the view holds, and the values of that set's symbols.
    held: tuple[Set, Shape] | None = None

    @cached_property
    def widths(self) -> dict[int, int]:
        return self.layout.widths

    @cached_property
    def pitches(self) -> dict[int, int]:
        """For each logical dim, the stride between neighbours in one stick."""
        axes = zip(self.layout.dims, self.strides, strict=True)
        return {axis.source: stride for axis, stride in axes if axis.kind in (Kind.WHOLE, Kind.LANE)}

    @cached_property
    def copies(self) -> list[tuple[int, int]]:
        """The extent and stride of each splat dim."""
        axes = zip(self.layout.dims, self.strides, strict=True)
        return [(axis.width, stride) for axis, stride in axes if axis.kind == Kind.SPLAT]

    def distance(self, dim: int, index: Array) -> Array:
        """How far along memory an index of one logical dim leads."""
        if dim not in self.widths:
            return index if self.pitches[dim] == 1 else index * self.pitches[dim]
        first, second = (
            axis.coordinate(index) * stride
            for axis, stride in zip(self.layout.dims, self.strides, strict=True)
            if axis.source == dim
        )
        return np.asarray(first + second)


class View(NamedTuple):
    offset: Array
    form: Form


def keeps_logical_order(layout: Layout, data_layout: str) -> bool:
    """With host strides, sticks are only a way to see plain memory. A splat has no such reading."""
    return data_layout == "host" and all(axis.kind != Kind.SPLAT for axis in layout.dims)


def place(
    machine: Machine, offset: Array, sizes: Shape, strides: Shape, layout: Layout | None
) -> tuple[Array, Layout, Shape]:
    """The physical offset, layout and strides of a view that is stated in logical terms."""
    if layout is None or keeps_logical_order(layout, machine.data_layout):
        return offset, Layout.plain(len(sizes)), strides
    physical = layout.physical_shape(sizes)
    block = math.prod(sizes)
    if block > 0 and offset.any():
        if (offset % block).any():
            raise Fault(
                f"its base is {offset[offset % block != 0][0]} elements into a laid-out array, which is "
                f"no whole number of its blocks of {list(sizes)}; pass the offset to the access instead"
            )
        offset = offset // block * math.prod(physical)
    return offset, layout, row_major(physical)
