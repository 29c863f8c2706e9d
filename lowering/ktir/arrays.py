"""Gives every array a constant address.

The scheduler reads an address that comes from an argument in bytes, where KTIR's other readers count
elements. About a constant address they all agree.
"""

from collections.abc import Iterable
from dataclasses import replace
from math import prod
from typing import NamedTuple

from mlir import ir

from ...dialects import Interface, Port
from ...indexing import STICK_BYTES, Layout
from ..elements import ITEMSIZE
from ..index import Index, total
from ..values import Buffer
from .pieces import Point
from .refusal import refuse

# While tracing, array n starts at element (n + 1) * _SPAN, so that an address tells which array it is in.
_SPAN = 1 << 48


class Access(NamedTuple):
    """One element of a view, as the load or store `op` reaches it."""

    op: ir.Operation
    buffer: Buffer
    offset: Index
    sizes: tuple[int, ...]
    strides: tuple[int, ...]
    anchor: Point
    indices: Point
    layout: Layout | None = None

    @property
    def address(self) -> Index:
        return self.offset + total(zip(self.indices, self.strides, strict=True))


def row_major(sizes: Iterable[int]) -> tuple[int, ...]:
    sizes = tuple(sizes)
    return tuple(prod(sizes[dim + 1 :]) for dim in range(len(sizes)))


def _whole_sticks(size: int) -> int:
    return -(-size // STICK_BYTES) * STICK_BYTES


class Arrays:
    """A flat buffer for each array in the interface, which grows to hold the views that are made of it."""

    def __init__(self, interface: Interface) -> None:
        self.interface = interface
        self.ports = [*interface.arguments, *interface.results, *interface.globals]
        self.buffers = [
            Buffer(number, port.element, (0,), address=port.address or 0)
            for number, port in enumerate(self.ports)
        ]

    @staticmethod
    def base(number: int) -> int:
        return (number + 1) * _SPAN

    def result(self, position: int) -> Buffer:
        return self.buffers[len(self.interface.arguments) + position]

    def locate(self, offset: Index, element: str, view: ir.Operation) -> tuple[Buffer, Index]:
        """The array that a view starts in, and the elements from the array's start."""
        number = (offset.low + _SPAN // 2) // _SPAN - 1
        if number < 0:
            starts = [
                (start, buffer.number)
                for port, buffer in zip(self.ports, self.buffers, strict=True)
                if port.kind == "global" and port.element == element
                if (start := buffer.address // buffer.itemsize) <= offset.low
            ]
            start, number = max(starts, default=(0, -1))
        else:
            start = self.base(number)
        if not 0 <= number < len(self.ports) or self.ports[number].element != element or offset.low < start:
            raise refuse(view, f"it does not start inside one array of {element}")
        return self.buffers[number], offset - start

    @staticmethod
    def reach(access: Access) -> Access:
        last = access.offset.high + sum(
            (n - 1) * s for n, s in zip(access.sizes, access.strides, strict=True)
        )
        access.buffer.shape = (max(access.buffer.shape[0], last + 1),)
        return access

    def place(self, scratch: Iterable[Buffer], function: ir.Operation) -> tuple[Interface, int, int]:
        """Sets the addresses. Returns the interface that records them, and the scratch area's two ends."""
        pairs = list(zip(self.ports, self.buffers, strict=True))
        end = 0
        for port, buffer in sorted((p for p in pairs if p[0].kind == "global"), key=lambda p: p[1].address):
            if buffer.bytes and (buffer.address < end or buffer.address % STICK_BYTES):
                raise refuse(
                    function, f"{port.name} must start on a stick boundary, and overlap no other array"
                )
            end = max(end, buffer.address + _whole_sticks(buffer.bytes))
        placed: list[Port] = []
        for port, buffer in pairs:
            if port.kind != "scalar":
                capacity = _whole_sticks(buffer.bytes) if port.element in ITEMSIZE else 0
                if port.kind != "global":
                    buffer.address, end = end, end + capacity
                port = replace(port, address=buffer.address, capacity=capacity)
            placed.append(port)
        start = end
        for buffer in scratch:
            buffer.address, end = end, end + buffer.bytes
        first, second = len(self.interface.arguments), len(placed) - len(self.interface.globals)
        arguments, results, constant = map(tuple, (placed[:first], placed[first:second], placed[second:]))
        return replace(self.interface, arguments=arguments, results=results, globals=constant), start, end
