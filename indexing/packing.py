"""Moves arrays between their logical shape and a layout's physical one."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .layout import Kind, Layout


def pack(array: NDArray[Any], layout: Layout, fill: Any = 0) -> NDArray[Any]:
    """A new C-contiguous array in the physical shape, with `fill` in the spare lanes."""
    physical = np.empty(layout.physical_shape(array.shape), array.dtype)
    if any(array.shape[dim] % width for dim, width in layout.widths.items()):
        physical[...] = fill
    for sticks, elements in _matching_parts(physical, array, layout):
        sticks[...] = elements
    return physical


def unpack(physical: NDArray[Any], layout: Layout, shape: Sequence[int]) -> NDArray[Any]:
    """A new array of the logical `shape`."""
    array = np.empty(shape, physical.dtype)
    for sticks, elements in _matching_parts(physical.reshape(layout.physical_shape(shape)), array, layout):
        elements[...] = sticks[0]
    return array


def _matching_parts(
    physical: NDArray[Any], logical: NDArray[Any], layout: Layout
) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Pairs of views on the same elements: the full sticks of each split dim, and its ragged tail.

    The physical view has one more, leading dim, which runs over the copies of a splat.
    """
    dims = layout.dims
    order = sorted(range(len(dims)), key=lambda p: (dims[p].kind != Kind.SPLAT, dims[p]))
    ordered = physical.transpose(order)
    if all(axis.kind != Kind.SPLAT for axis in dims):
        ordered = ordered[np.newaxis]
    widths = layout.widths
    choices: list[list[tuple[tuple[slice, ...], slice]]] = []
    for dim, extent in enumerate(logical.shape):
        if dim in widths:
            full, tail = divmod(extent, widths[dim])
            body = (slice(full), slice(None)), slice(extent - tail)
            rest = (slice(full, full + 1), slice(tail)), slice(extent - tail, None)
            choices.append([body, rest] if tail else [body])
        else:
            choices.append([((slice(None),), slice(None))])
    for choice in product(*choices):
        sticks = ordered[(slice(None), *(part for parts, _ in choice for part in parts))]
        # Splitting a dim in two never makes NumPy copy, so this stays a view.
        index: Any = (*(part for _, part in choice), ...)
        yield sticks, logical[index].reshape(sticks.shape[1:])
