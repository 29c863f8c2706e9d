"""Puts logical arrays into sticks, with poison in the spare lanes, and takes them out again."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..dialects import Port
from ..indexing import Axis, Kind, Layout
from ..indexing.packing import pack, unpack
from .elements import Array, DType, Shape, check_size, dtype_of, float_info, is_float
from .ports import fits, label, wrong_shape


@lru_cache(maxsize=256)
def layout_of(port: Port) -> Layout | None:
    if port.layout is None:
        return None
    shape = (None,) * port.layout.partition("->")[0].count("d") if port.shape is None else port.shape
    return Layout.parse(port.layout, shape, dtype_of(port.element).itemsize, allow_any_stick=True)


def _spare_lanes(dtype: DType, shape: Shape) -> Array:
    """Values that change any sum, maximum or minimum, and trap as divisors, in turn along every dim."""
    if is_float(dtype):
        most = float(float_info(dtype).max)
        values = np.array([np.nan, most, -most]).astype(dtype)
    else:
        values = np.array(
            [0, 1, 1] if dtype.kind == "b" else [0, np.iinfo(dtype).max, np.iinfo(dtype).min], dtype
        )
    cycle = np.resize(values, sum(shape) + 1)
    return np.ndarray(shape, dtype, cycle, 0, (dtype.itemsize,) * len(shape))


def into_sticks(array: Array, layout: Layout, what: str) -> Array:
    physical = layout.physical_shape(array.shape)
    check_size(physical, array.itemsize, what)
    return pack(array, layout, _spare_lanes(array.dtype, physical))


def _in_blocks(layout: Layout) -> Layout:
    """The layout of a sequence of arrays, each laid out alone."""
    return Layout((Axis(0), *[axis._replace(source=axis.source + 1) for axis in layout.dims]))


def block_of(
    port: Port, array: Array, layout: Layout, known: Sequence[int | None], sticks: dict[int, int]
) -> Shape:
    """The logical shape of the descriptor on an array, of which the program may show only part.

    `sticks` counts the sticks of split dims; a normal form with run-time sizes shows no more of them.
    """
    sizes = list(known)
    trailing = ((1,) * len(sizes) + array.shape)[-len(sizes) :] if sizes else ()
    for dim, size in enumerate(known):
        if size is None:
            others = math.prod([n for n in sizes if n])
            guesses = [trailing[dim], array.size // others]
            if dim in sticks:
                width = layout.widths[dim]
                least, most = (sticks[dim] - 1) * width + 1, sticks[dim] * width
                guesses += [n for n in range(most, max(least - 1, 0), -1) if guesses[1] % n == 0]
                guesses = [n for n in guesses if least <= n <= most] or [most]
            sizes[dim] = guesses[0]
    block = tuple(size or 0 for size in sizes)
    count = math.prod(block)
    regrouped = array.size == count and sorted(array.shape) != sorted(block)
    stacked = count and array.size and array.size % count == 0
    if not (array.shape == block or regrouped or (stacked and _ends_like(array.shape, block))):
        raise wrong_shape(port, block, array)
    return block


def _ends_like(shape: Shape, block: Shape) -> bool:
    return len(shape) != len(block) or shape[1:] == block[1:]


@dataclass(frozen=True)
class Placed:
    """An array argument, and how it lies in memory."""

    port: Port
    logical: Array
    layout: Layout | None = None
    block: Shape = ()

    def _blocks(self) -> Shape:
        return (self.logical.size // max(math.prod(self.block), 1), *self.block)

    def bytes(self) -> Array:
        """The array as it lies in memory. Read-only if that is the caller's own."""
        array = self.logical
        if self.layout is not None:
            blocks = array.view(dtype_of(self.port.element)).reshape(self._blocks())
            array = into_sticks(blocks, _in_blocks(self.layout), label(self.port))
        return np.ascontiguousarray(array).reshape(-1).view(np.uint8)

    def recover(self, data: Array) -> Array:
        """The logical array, from bytes that start with it."""
        array = data.view(self.logical.dtype)
        if self.layout is not None:
            layout, blocks = _in_blocks(self.layout), self._blocks()
            array = unpack(array[: math.prod(layout.physical_shape(blocks))], layout, blocks)
        return array.reshape(-1)[: self.logical.size].reshape(self.logical.shape)


def place_tensor(port: Port, array: Array, layout: Layout | None) -> Placed:
    if port.shape is not None and not fits(array.shape, port.shape):
        raise wrong_shape(port, port.shape, array)
    return Placed(port, array, layout, array.shape)


def place_pointer(
    port: Port,
    array: Array,
    layout: Layout | None,
    sizes: Sequence[int | None] | None = None,
    *,
    physical: bool = False,
) -> Placed:
    """`sizes` are those of the first view with the layout; `physical` ones if it is a normal form's."""
    known = list(port.shape or (None,) * (layout.rank if layout else 0))
    if layout is None:
        # Strides decide what plain memory means, so only an array that looks transposed is refused here.
        if array.shape != tuple(known) and None not in known and array.shape == tuple(known)[::-1]:
            raise wrong_shape(port, known, array)
        return Placed(port, array)
    sticks = {}
    for axis, size in zip(
        layout.dims if physical else Layout.plain(layout.rank).dims, sizes or (), strict=False
    ):
        if size is not None and axis.kind == Kind.WHOLE and known[axis.source] is None:
            known[axis.source] = size
        elif size is not None and axis.kind == Kind.STICK:
            sticks[axis.source] = size
    return Placed(port, array, layout, block_of(port, array, layout, known, sticks))
