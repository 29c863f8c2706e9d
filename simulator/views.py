"""Descriptors and memory views, and the moves between them and tensors.

A box of logical coordinates is cut into *runs*: smaller boxes that are strided in memory, each wholly
inside or wholly outside the view. All runs of all programs then move in one NumPy call.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..indexing import Kind, Layout
from .affine import Set
from .arrays import check_indices, extremes, reach, row_major, spread, stretch, windows
from .elements import Array, DType, Fault, Shape
from .machine import Machine
from .memory import Buffer, Memory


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


class Runs(NamedTuple):
    """`offsets` has an axis for the programs and, in a box, one for the runs along each dim."""

    offsets: Array
    inside: Array | None
    shape: Shape
    strides: Shape


def _common_divisor(anchor: Array, *others: int) -> int:
    return math.gcd(*anchor.tolist(), *others)


def box_runs(view: View, anchors: Sequence[Array], extents: Shape) -> Runs:
    """The runs of a box. An anchor with a second axis lists the indices of its dim one by one."""
    form, rank = view.form, len(extents)
    start, lengths = view.offset, []
    steps: list[Array] = []
    inside = None
    for dim, (anchor, extent, size) in enumerate(zip(anchors, extents, form.sizes, strict=True)):
        low, high = extremes(anchor)
        length = extent if anchor.ndim == 1 else 1
        fits = low >= 0 and high + length <= size
        if not fits and form.padding is None:
            raise Fault(
                f"it reaches index {low if low < 0 else high + length - 1} in dim {dim} of a view "
                f"of sizes {list(form.sizes)}; ktdp defines no access outside a view, so clip the tile"
            )
        if low == high and anchor.ndim == 1:
            anchor = anchor[:1]
        width = form.widths.get(dim)
        if width and length > 1 and extremes(anchor % width)[1] + length > width:
            length = _common_divisor(anchor, length, width)
        if not fits and length > 1:
            length = _common_divisor(anchor, length, size)
        lengths.append(length)
        if fits and length == extent and anchor.ndim == 1:
            if high:
                start = start + form.distance(dim, anchor)
            continue
        indices = anchor if anchor.ndim == 2 else anchor[:, None] + np.arange(0, extent, length)
        indices = indices.reshape(len(indices), *[-1 if other == dim else 1 for other in range(rank)])
        steps.append(form.distance(dim, indices))
        if not fits:
            within = (indices >= 0) & (indices < size)
            inside = within if inside is None else inside & within
    offsets = sum(steps, spread(start, rank + 1))
    return Runs(offsets, inside, tuple(lengths), tuple([form.pitches[dim] for dim in range(rank)]))


def point_runs(view: View, coordinates: Sequence[Array], inside: Array | None = None) -> Runs:
    """Single elements, at coordinates that broadcast together. Only those `inside` count."""
    offsets = spread(view.offset, max([1, *[index.ndim for index in coordinates]]))
    for dim, (index, size) in enumerate(zip(coordinates, view.form.sizes, strict=True)):
        counted = index if inside is None else np.broadcast_arrays(index, inside)[0][inside]
        check_indices(counted, size, dim, "the view")
        offsets = offsets + view.form.distance(dim, index)
    return Runs(offsets, inside, (), ())


def _windows(form: Form, offsets: Array, shape: Shape, strides: Shape) -> tuple[Array, Array]:
    """The view of a buffer that the offsets index, once all are known to lie in it."""
    (first, last), (below, above) = extremes(offsets), reach(shape, strides)
    flat = form.buffer.elements(form.dtype, first + below, last + above)
    return windows(flat, shape, strides), offsets + below if below else offsets


def read(memory: Memory, form: Form, runs: Runs, programs: int, fill: Array | None = None) -> Array:
    """The runs' elements, with axes for the runs first and then for the dims of one. Others are `fill`."""
    offsets, inside, shape, strides = runs
    if inside is None:
        source, at = _windows(form, offsets, shape, strides)
        found = moved = source[at]
    else:
        assert fill is not None
        offsets, inside = np.broadcast_arrays(offsets, inside)
        found, moved = np.empty(offsets.shape + shape, form.dtype), fill[:0]
        found[...] = spread(fill, found.ndim)
        if inside.any():
            source, at = _windows(form, offsets[inside], shape, strides)
            found[inside] = moved = source[at]
    if not form.is_local:
        memory.bytes_read += moved.nbytes * programs // len(found)
    return np.asarray(found != 0 if form.dtype.kind == "b" else found)


def write(memory: Memory, form: Form, runs: Runs, values: Array, programs: int) -> None:
    """The reverse of `read`. Where runs overlap, the last one stays."""
    offsets, inside, shape, strides = runs
    count = max(len(offsets), len(values))
    outer = (count, *values.shape[1 : values.ndim - len(shape)])
    offsets = stretch(offsets, outer)
    if inside is not None:
        inside = stretch(inside, outer)
        offsets, values = offsets[inside], stretch(values, outer + shape)[inside]
    if not offsets.size:
        return
    for extent, stride in form.copies:
        shape, strides, values = (*shape, extent), (*strides, stride), values[..., None]
    form.buffer.prepare_to_write()
    target, at = _windows(form, offsets, shape, strides)
    target[at] = values
    if not form.is_local:
        memory.bytes_written += at.size * math.prod(shape) * form.dtype.itemsize * programs // count


def load_box(memory: Memory, view: View, anchors: Sequence[Array], extents: Shape, programs: int) -> Array:
    form, rank = view.form, len(extents)
    if 0 in extents:
        return np.empty((1, *extents), form.dtype)
    runs = box_runs(view, anchors, extents)
    fill = None if runs.inside is None else np.array([float(form.padding or 0)]).astype(form.dtype)
    found = read(memory, form, runs, programs, fill)
    if runs.shape != extents:
        found = found.transpose([0, *[axis for dim in range(rank) for axis in (1 + dim, 1 + rank + dim)]])
    return found.reshape((len(found), *extents))


def store_box(memory: Memory, view: View, anchors: Sequence[Array], tensor: Array, programs: int) -> None:
    extents = tensor.shape[1:]
    if 0 in extents:
        return
    runs = box_runs(view, anchors, extents)
    split = [
        n for extent, length in zip(extents, runs.shape, strict=True) for n in (extent // length, length)
    ]
    order = [0, *range(1, len(split), 2), *range(2, len(split) + 1, 2)]
    write(memory, view.form, runs, tensor.reshape((len(tensor), *split)).transpose(order), programs)
