"""Simulated memory: separate buffers, so that no address of one can reach another."""

import numpy as np

from .batch import uniform
from .elements import Array, DType, Fault, check_size
from .journal import Journal

# Addresses count elements. The array of pointer argument k starts at (k + 1) << SPACING_BITS, whatever
# its element type; what lies nearer to 0 is a constant address.
SPACING_BITS = 44


def address_of(position: int) -> int:
    return (position + 1) << SPACING_BITS


def owners(addresses: Array) -> Array:
    """The position of the argument that each address points into, or -1."""
    return np.asarray((addresses - (1 << (SPACING_BITS - 1))) >> SPACING_BITS)


class Buffer:
    """Bytes that start at byte address `start`. One that `grows` is fresh memory, and reads as poison."""

    def __init__(self, name: str, data: Array | None = None, start: int = 0) -> None:
        self.name, self.start, self.grows = name, start, data is None
        self.data: Array = np.empty(0, np.uint8) if data is None else data
        self.is_written = False
        self._typed: dict[DType, Array] = {}

    def prepare_to_write(self) -> None:
        """The caller's own array is read where it is, and copied only when it is first written."""
        self.is_written = True
        if not self.data.flags.writeable:
            self.data = self.data.copy()
            self._typed.clear()

    def elements(self, dtype: DType, low: int, high: int) -> Array:
        """The whole buffer as `dtype`, once it is known to hold elements `low` to `high`."""
        flat = self._typed.get(dtype)
        if flat is not None and low >= 0 and high < len(flat):
            return flat
        size = dtype.itemsize
        if self.grows and (needed := (high + 1) * size) > len(self.data):
            check_size([high + 1], size, self.name)
            grown = np.full(max(needed, len(self.data) * 3 // 2), 0xFF, np.uint8)
            grown[: len(self.data)] = self.data
            self.data = grown
            self._typed.clear()
        count = len(self.data) // size
        if low < 0 or high >= count:
            raise Fault(
                f"it reaches element {low if low < 0 else high} of {self.name}, which holds {count}; "
                "the array is too small for the sizes and strides that the kernel gives it"
            )
        flat = self._typed[dtype] = self.data[: count * size].view(dtype)
        return flat


class Memory:
    def __init__(self) -> None:
        self.arguments: dict[int, Buffer] = {}
        # Each global's first byte, its size in bytes, its element type, and the buffer that holds it.
        self.globals: list[tuple[int, int, DType, Buffer]] = []
        self.scratchpads: dict[int, Buffer] = {}
        # What every scratchpad holds at first: a byte address and the bytes there.
        self.preloaded: list[tuple[int, Array]] = []
        # Constant addresses outside every global.
        self.elsewhere = Buffer("device memory")
        self.journal: Journal | None = None
        self.bytes_read = self.bytes_written = 0

    def locate(self, address: Array, dtype: DType, cores: Array | None = None) -> tuple[Buffer, Array]:
        """The buffer at an address, and the offset into it. With `cores`, it is in their scratchpads."""
        position = uniform(owners(address))
        if position != -1:
            nothing = Buffer("no array", np.empty(0, np.uint8))
            return self.arguments.get(position, nothing), address - address_of(position)
        if cores is not None:
            return self._scratchpad(uniform(cores)), address
        buffer = self._global(address * dtype.itemsize, dtype)
        return buffer, address - buffer.start // dtype.itemsize

    def _scratchpad(self, core: int) -> Buffer:
        if core not in self.scratchpads:
            buffer = self.scratchpads[core] = Buffer(f"the scratchpad of core {core}")
            for start, data in self.preloaded:
                buffer.elements(data.dtype, start, start + len(data) - 1)[start : start + len(data)] = data
        return self.scratchpads[core]

    def _global(self, at: Array, dtype: DType) -> Buffer:
        # Later matches win: the nearest start, and above all the view's own element type.
        ranked = sorted(self.globals, key=lambda entry: (entry[2] == dtype, entry[0]))
        choice = np.full(len(at), -1)
        for index, (start, size, _, _) in enumerate(ranked):
            choice[(start <= at) & (at < start + max(size, 1))] = index
        if (index := uniform(choice)) >= 0:
            return ranked[index][3]
        return self.elsewhere
