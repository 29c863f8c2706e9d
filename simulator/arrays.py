"""Strided views and cache-sized pieces of NumPy arrays."""

import itertools
import math
from collections.abc import Collection, Iterator, Sequence

import numpy as np

from .elements import Array, Fault, Shape

Box = tuple[slice, ...]

# Temporaries of this many elements stay in the host's caches, yet dwarf the cost of a NumPy call.
PIECE = 1 << 17


def stretch(array: Array, shape: Shape) -> Array:
    """`array` broadcast to `shape`, without a copy."""
    if array.shape == shape:
        return array
    if array.ndim != len(shape) or not array.flags.c_contiguous or not array.size:
        return np.broadcast_to(array, shape)
    strides = []
    for have, want, stride in zip(array.shape, shape, array.strides, strict=True):
        if have != want and have != 1:
            raise ValueError(f"shapes {list(array.shape[1:])} and {list(shape[1:])} disagree")
        strides.append(stride if have == want else 0)
    return np.ndarray(shape, array.dtype, array, 0, strides)


def compact(array: Array) -> Array:
    """Undo `stretch`: each dim that repeats one element shrinks to 1."""
    if 0 not in array.strides or not array.size:
        return array
    return array[tuple([slice(None) if stride else slice(1) for stride in array.strides])]


def spread(array: Array, rank: int) -> Array:
    """`array` with unit dims appended, up to `rank`."""
    return array.reshape(array.shape + (1,) * (rank - array.ndim))


def along(values: Array, axis: int, rank: int) -> Array:
    """A vector laid along one axis of a space of `rank` dims."""
    return values.reshape((1,) * axis + (len(values),) + (1,) * (rank - axis - 1))


def joint_shape(arrays: Sequence[Array]) -> Shape:
    shapes = {array.shape for array in arrays}
    return shapes.pop() if len(shapes) == 1 else np.broadcast(*arrays).shape


def crop(array: Array, box: Box) -> Array:
    """The part of a broadcastable array that lies in `box`."""
    return array[tuple([slice(None) if n == 1 else part for n, part in zip(array.shape, box, strict=True)])]


def box_shape(box: Box) -> Shape:
    return tuple([part.stop - part.start for part in box])


def whole(shape: Shape) -> Box:
    return tuple([slice(0, extent) for extent in shape])


def piece_shape(shape: Shape, order: Sequence[int] | None = None) -> Shape:
    """A shape of at most PIECE elements, found by cutting dims in `order` (outermost first by default)."""
    piece = list(shape)
    for axis in range(len(shape)) if order is None else order:
        size = math.prod(piece)
        if size <= PIECE:
            break
        piece[axis] = max(1, PIECE // (size // piece[axis]))
    return tuple(piece)


def boxes(within: Box, piece: Shape, axes: Collection[int] | None = None) -> Iterator[Box]:
    """`within`, cut along `axes` (all by default) into pieces, in row-major order."""
    cuts = [
        [slice(at, min(at + step, part.stop)) for at in range(part.start, part.stop, max(step, 1))]
        if axes is None or axis in axes
        else [part]
        for axis, (part, step) in enumerate(zip(within, piece, strict=True))
    ]
    return itertools.product(*cuts)


def reach(shape: Sequence[int], strides: Sequence[int]) -> tuple[int, int]:
    """The least and greatest offset in a strided box that starts at 0."""
    low = high = 0
    for extent, stride in zip(shape, strides, strict=True):
        if stride > 0:
            high += (extent - 1) * stride
        else:
            low += (extent - 1) * stride
    return low, high


def windows(flat: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """Every strided box that fits in `flat`: entry i is the one whose lowest element is `flat[i]`.

    Indexing this with an array of offsets moves many boxes in one call. NumPy checks both the view
    and the offsets against `flat`, so no offset can reach other memory.
    """
    low, high = reach(shape, strides)
    size = flat.itemsize
    steps = [size, *[stride * size if n > 1 else 0 for n, stride in zip(shape, strides, strict=True)]]
    return np.ndarray((len(flat) - high + low, *shape), flat.dtype, flat, -low * size, steps)


def row_major(shape: Sequence[int]) -> Shape:
    """Strides, in elements."""
    strides = [1] * len(shape)
    for axis in range(len(shape) - 1, 0, -1):
        strides[axis - 1] = strides[axis] * shape[axis]
    return tuple(strides)


def extremes(array: Array) -> tuple[int, int]:
    """The least and greatest of some integers. On a few of them, Python is quicker than NumPy."""
    if array.size > 64:
        return int(array.min()), int(array.max())
    values = array.ravel().tolist()
    return min(values), max(values)


def check_indices(indices: Array, extent: int, dim: int, what: str) -> None:
    if indices.size:
        low, high = extremes(indices)
        if low < 0 or high >= extent:
            raise Fault(
                f"index {low if low < 0 else high} is outside dim {dim} of {what}, of extent {extent}"
            )


def element_index(
    tensor: Array, indices: Sequence[Array], programs: Array | None = None
) -> tuple[Array, ...]:
    """A checked NumPy index of the element that each program asks for in its own tensor."""
    for dim, index in enumerate(indices):
        check_indices(index, tensor.shape[1 + dim], dim, "the tensor")
    return (np.arange(len(tensor)) if programs is None or len(tensor) == 1 else programs, *indices)
