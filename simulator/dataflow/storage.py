"""Host memory for a run: zeroed arrays that cost nothing until touched, and the device's memory."""

import mmap
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..elements import Array, Fault, check_size
from .native.language import STICK, WORD, Record
from .native.state import Region

_POISON = 0xFF


@dataclass(frozen=True)
class Segment:
    """An array in device memory. A run updates `data`, its bytes, in place."""

    address: int
    data: NDArray[np.uint8]
    name: str

    @property
    def end(self) -> int:
        return self.address + len(self.data)


class Arena:
    """Owns every buffer whose address native code is given."""

    def __init__(self) -> None:
        self._buffers: list[Array] = []

    def bytes(self, size: int) -> Array:
        try:
            pages = mmap.mmap(-1, max(size, 1), flags=mmap.MAP_PRIVATE)
        except (OSError, OverflowError):
            raise Fault(
                f"the host cannot reserve {size:,} bytes to simulate it; use a smaller device"
            ) from None
        self._buffers.append(np.frombuffer(pages, np.uint8))
        return self._buffers[-1][:size]

    def rows(self, count: int, size: int) -> Array:
        """The addresses of `count` rows of `size` bytes."""
        first: int = self.bytes(count * size).ctypes.data
        return first + size * np.arange(count)

    def records(self, record: type[Record], count: int, stride: int = 0) -> Array:
        stride = stride or record.SIZE
        return self.bytes(count * stride).view(record.dtype(stride))


def addresses(records: Array) -> Array:
    first: int = records.ctypes.data
    return first + records.itemsize * np.arange(len(records))


class DeviceMemory:
    """Regions of whole sticks. A segment that is not one by itself is run on a copy."""

    def __init__(self, segments: Sequence[Segment], capacity: int, arena: Arena) -> None:
        self.segments = sorted((s for s in segments if len(s.data)), key=lambda segment: segment.address)
        groups: list[list[Segment]] = []
        for segment in self.segments:
            if groups and segment.address < groups[-1][-1].end:
                raise Fault(f"{groups[-1][-1].name} and {segment.name} overlap in device memory")
            if groups and segment.address // STICK * STICK < groups[-1][-1].end:
                groups[-1].append(segment)
            else:
                groups.append([segment])
        self._copies: list[tuple[Segment, Array]] = []
        # The last region is empty, for units that have accessed none yet.
        self.regions = arena.records(Region, len(groups) + 1)
        for number, group in enumerate(groups):
            start, data = group[0].address // STICK * STICK, group[0].data
            size = -(-group[-1].end // STICK) * STICK - start
            if start < 0 or start + size > capacity:
                where = f"bytes {start:,} to {start + size:,} of a device memory of {capacity:,}"
                raise Fault(f"out of range: {group[0].name} lies at {where}")
            if data.shape != (size,) or data.itemsize != 1 or not data.flags.carray:
                data = arena.bytes(size)
                data[:] = _POISON
                for segment in group:
                    self._copies.append((segment, data[segment.address - start : segment.end - start]))
                    self._copies[-1][1][:] = segment.data
            shadow = arena.bytes(size // STICK * 2 * WORD)
            self.regions[number] = start, size, data.ctypes.data, shadow.ctypes.data

    def write_back(self) -> None:
        for segment, copy in self._copies:
            segment.data[:] = copy

    def describe(self, address: int) -> str:
        """An address, with the nearest array at or before it."""
        before = [segment for segment in self.segments if segment.address <= address]
        if not before:
            return f"byte {address} of device memory"
        last = before[-1]
        within = f"byte {address - last.address} of {last.name}, which has {len(last.data)}"
        return f"byte {address} of device memory ({within})"


def scratch_segment(address: int, size: int) -> Segment:
    check_size([size], 1, "its scratch memory")
    return Segment(address, np.full(size, _POISON, np.uint8), "the scratch memory")
