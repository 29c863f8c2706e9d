"""Moves between views and tensors.

A box of logical coordinates is cut into *runs*: smaller boxes that are strided in memory, each wholly
inside or wholly outside the view. All runs of all programs then move in one NumPy call.
"""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .arrays import check_indices, extremes, reach, spread, stretch, windows
from .batch import uniform
from .elements import Array, Fault, Shape
from .memory import Memory
from .program import Frame
from .views import Form, View

# From this many elements on, cutting a ragged box in parts is quicker than moving it in short runs.
_WORTH_CUTTING = 1 << 13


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
        if length > 1 and low < size and high + length > 0:  # else all of it lies outside
            if width and extremes(anchor % width)[1] + length > width:
                length = _common_divisor(anchor, length, width)
            if not fits:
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


def read(memory: Memory, form: Form, runs: Runs, frame: Frame, fill: Array | None = None) -> Array:
    """The runs' elements, with axes for the runs first and then for the dims of one. Others are `fill`."""
    offsets, inside, shape, strides = runs
    if memory.journal is not None:
        memory.journal.note_read(form.buffer)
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
        memory.bytes_read += moved.nbytes * len(frame.programs) // len(found)
    return np.asarray(found != 0 if form.dtype.kind == "b" else found)


def write(memory: Memory, form: Form, runs: Runs, values: Array, frame: Frame) -> None:
    """The reverse of `read`. Where runs overlap, the last one stays."""
    offsets, inside, shape, strides = runs
    journal, trips = memory.journal, frame.trips
    count = max(
        len(offsets), len(values), 1 if inside is None else len(inside), 1 if trips is None else len(trips)
    )
    outer = (count, *values.shape[1 : values.ndim - len(shape)])
    offsets, values = stretch(offsets, outer), stretch(values, outer + shape)
    if inside is not None:
        inside = stretch(inside, outer)
        offsets, values = offsets[inside], values[inside]
        trips = trips if trips is None else trips[inside.nonzero()[0]]
    if not offsets.size:
        return
    for extent, stride in form.copies:
        shape, strides, values = (*shape, extent), (*strides, stride), values[..., None]
    if journal is not None and form.buffer.grows:
        raise Fault("a store that is held back needs memory that stays where it is")
    form.buffer.prepare_to_write()
    target, at = _windows(form, offsets, shape, strides)
    if journal is None:
        target[at] = values
    else:
        assert trips is not None
        journal.hold(form.buffer, target, at, values, trips)
    if not form.is_local:
        size = at.size * math.prod(shape) * form.dtype.itemsize
        memory.bytes_written += size * len(frame.programs) // count


class _Part(NamedTuple):
    """Part of a box: its place in the box's tensor, its anchors and its extents."""

    place: tuple[slice, ...]
    anchors: Sequence[Array]
    extents: Shape


def _parts(form: Form, anchors: Sequence[Array], extents: Shape) -> list[_Part]:
    """Cut the dim that is contiguous in memory where it meets the view's ends and its outermost sticks'.

    Each part then has long runs, whatever the box's alignment.
    """
    dim = next((dim for dim, pitch in form.pitches.items() if pitch == 1 and extents[dim] > 1), None)
    if dim is None or anchors[dim].ndim > 1 or max(map(len, anchors)) * math.prod(extents) < _WORTH_CUTTING:
        return []
    anchor, extent, width = anchors[dim], extents[dim], form.widths.get(dim, 1)
    if width == 1 and form.padding is None:
        return []
    first, last = 0, extent
    if form.padding is not None:
        first = uniform(np.minimum(np.maximum(-anchor, 0), extent))
        last = uniform(np.minimum(np.maximum(form.sizes[dim] - anchor, first), extent))
    aligned = min(first + uniform(-(anchor + first) % width), last)
    cuts = sorted({0, first, aligned, last - (last - aligned) % width, last, extent})
    return [
        _Part(
            (slice(None),) * (1 + dim) + (slice(start, stop),),
            [*anchors[:dim], anchor + start, *anchors[dim + 1 :]],
            (*extents[:dim], stop - start, *extents[dim + 1 :]),
        )
        for start, stop in itertools.pairwise(cuts if len(cuts) > 2 else ())
    ]


def _load_runs(memory: Memory, view: View, anchors: Sequence[Array], extents: Shape, frame: Frame) -> Array:
    form, rank, runs = view.form, len(extents), box_runs(view, anchors, extents)
    fill = None if runs.inside is None else np.array([float(form.padding or 0)]).astype(form.dtype)
    found = read(memory, form, runs, frame, fill)
    if runs.shape != extents:
        found = found.transpose([0, *[axis for dim in range(rank) for axis in (1 + dim, 1 + rank + dim)]])
    return found.reshape((len(found), *extents))


def load_box(memory: Memory, view: View, anchors: Sequence[Array], extents: Shape, frame: Frame) -> Array:
    if 0 in extents:
        return np.empty((1, *extents), view.form.dtype)
    if not (parts := _parts(view.form, anchors, extents)):
        return _load_runs(memory, view, anchors, extents, frame)
    tensor = np.empty((max(map(len, [view.offset, *anchors])), *extents), view.form.dtype)
    for part in parts:
        tensor[part.place] = _load_runs(memory, view, part.anchors, part.extents, frame)
    return tensor


def store_box(memory: Memory, view: View, anchors: Sequence[Array], tensor: Array, frame: Frame) -> None:
    extents = tensor.shape[1:]
    if 0 in extents:
        return
    for part in _parts(view.form, anchors, extents) or [_Part((), anchors, extents)]:
        runs = box_runs(view, part.anchors, part.extents)
        split = [n for whole, run in zip(part.extents, runs.shape, strict=True) for n in (whole // run, run)]
        order = [0, *range(1, len(split), 2), *range(2, len(split) + 1, 2)]
        write(
            memory, view.form, runs, tensor[part.place].reshape((len(tensor), *split)).transpose(order), frame
        )
