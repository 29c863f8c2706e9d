"""The arrays in device memory: their addresses, and views of them as buffers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import prod

from ...dialects import Device, Interface, Port
from ..elements import ITEMSIZE, WIDE
from ..index import ONE, ZERO, Atom, Index, constant, index_of
from ..program import Assign, Names, Statement
from ..values import Placement
from .tensors import Hint, Storage, layout_of

# A pointer's array may be longer than its descriptors say, so each gets all that a core can address.
_POINTER_SPAN = 256 << 20
UNKNOWN_SIZE = 1 << 31


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def logical_bytes(port: Port) -> int:
    """0 if the shape is not known."""
    return (
        0
        if port.shape is None
        else prod(extent or 0 for extent in port.shape) * ITEMSIZE.get(port.element, 8)
    )


def physical_bytes(port: Port) -> int:
    if port.layout is None or port.shape is None:
        return logical_bytes(port)
    return logical_bytes(replace(port, shape=layout_of(port.layout).physical_shape(port.shape)))


class Arrays:
    """Gives every array of an interface its place. `end` is the first free address after them."""

    def __init__(self, interface: Interface, used: Sequence[bool], device: Device, names: Names) -> None:
        self.names, self.stick = names, device.stick_bytes
        self.end = max(((port.address or 0) + physical_bytes(port) for port in interface.globals), default=0)
        pointers = sum(port.kind == "pointer" for port in interface.arguments)
        self._span = min(_POINTER_SPAN, device.memory_bytes // (2 * pointers + 2))
        if any(not physical_bytes(port) for port in interface.globals):
            self.end += self._span
        self.interface = replace(
            interface,
            globals=tuple(
                replace(port, capacity=physical_bytes(port) or self._span) for port in interface.globals
            ),
            arguments=tuple(
                port if port.kind == "scalar" else self._place(port, is_used or port.kind == "tensor")
                for port, is_used in zip(interface.arguments, used, strict=False)
            ),
            results=tuple(map(self._place, interface.results)),
        )
        self.end = round_up(self.end, self.stick)
        self.ports = [*self.interface.arguments, *self.interface.results, *self.interface.globals]
        self._pointers: dict[Atom, Port] = {}
        self._touched = 0
        self._local_span, self.local_bytes = device.scratchpad_bytes, 0

    def _place(self, port: Port, needed: bool = True) -> Port:
        capacity = max(physical_bytes(port), self._span if port.kind == "pointer" else 1) if needed else 0
        # Aligned to a stick's count of elements, as `pointer` relies on.
        address = round_up(self.end, self.stick * ITEMSIZE.get(port.element, 8))
        self.end = address + round_up(capacity, self.stick)
        return replace(port, address=address, capacity=self.end - address)

    @property
    def touched_bytes(self) -> int:
        return sum(logical_bytes(port) for bit, port in enumerate(self.ports) if self._touched >> bit & 1)

    def pointer(self, port: Port, out: list[Statement]) -> Index:
        """A pointer argument, in elements. It is a variable so that a view can tell whose it is."""
        sticks = (port.address or 0) // (self.stick * ITEMSIZE.get(port.element, 8))
        var = self.names.variable(sticks, sticks + 1)
        self._pointers[var] = port
        out.append(Assign(var, constant(sticks)))
        return var.index * self.stick

    def tensor(self, port: Port, element: str, sizes: Sequence[int], hint: Hint) -> Storage:
        strides = [constant(prod(sizes[dim + 1 :])) for dim in range(len(sizes))]
        return self.storage(element, sizes, strides, hint, port.address or 0, ZERO, self._bits([port]))

    def view(
        self,
        base: Index,
        element: str,
        sizes: Sequence[int],
        strides: Sequence[Index],
        hint: Hint,
        owner: Index | None,
        programs: int,
        exact: bool,
    ) -> Storage:
        """Memory at `base`, in elements from address 0 of device memory or of the program `owner`'s own.

        Unless they are `exact`, the sizes are only upper bounds on what is there.
        """
        address, offset, ports = self._locate(base, ITEMSIZE[element], sizes, strides)
        if owner is not None:
            self.local_bytes = max(self.local_bytes, (max(owner.high, programs - 1) + 1) * self._local_span)
            address, offset, ports = self.end, base + owner * (self._local_span // ITEMSIZE[element]), []
        if element in WIDE:  # only ever written, each as two words
            sizes, strides = [*sizes, 2], [*(stride * 2 for stride in strides), ONE]
            element, offset, hint = "i32", offset * 2, Hint()
        storage = self.storage(element, sizes, strides, hint, address, offset, self._bits(ports))
        if not exact:
            known = max((logical_bytes(port) for port in ports if port.address == address), default=0)
            storage.buffer.backed = round_up(known, self.stick) // ITEMSIZE[element]
        return storage

    def _locate(
        self, base: Index, itemsize: int, sizes: Sequence[int], strides: Sequence[Index]
    ) -> tuple[int, Index, list[Port]]:
        """An address, the view's offset from it, and the arrays that may share a stick with the view."""
        roots = [var for var, factor in base.terms if var in self._pointers and factor == self.stick]
        if len(roots) == 1:
            port = self._pointers[roots[0]]
            return port.address or 0, base - roots[0].index * self.stick, [port]
        reach = base + sum((stride * (size - 1) for size, stride in zip(sizes, strides, strict=True)), ZERO)
        first, end = (
            base.low * itemsize // self.stick * self.stick,
            round_up((reach.high + 1) * itemsize, self.stick),
        )
        placed = [(port.address, port) for port in self.ports if port.address is not None]
        return 0, base, [port for at, port in placed if at < end and first < at + (port.capacity or 0)]

    def _bits(self, ports: Sequence[Port]) -> int:
        bits = sum(1 << bit for bit, port in enumerate(self.ports) if any(port is each for each in ports))
        self._touched |= bits
        return bits or 1 << len(self.ports)

    def is_pointer(self, base: Index) -> bool:
        return not base.variables.isdisjoint(self._pointers)

    def storage(
        self,
        element: str,
        sizes: Sequence[int],
        strides: Sequence[Index],
        hint: Hint,
        address: int,
        offset: Index,
        arrays: int,
    ) -> Storage:
        lanes, pair = self.stick // ITEMSIZE[element], hint.pair
        width, stick_stride = sizes[pair[1]] if pair else 0, None
        if pair and strides[pair[0]] is not strides[pair[1]] * width:
            others = [offset, *(stride for dim, stride in enumerate(strides) if dim != pair[1])]
            whole = (
                width == lanes and strides[pair[1]].value == 1 and all(x.divisor % lanes == 0 for x in others)
            )
            pair, stick_stride = (pair, strides[pair[0]]) if whole else (None, None)
        dims = (*((dim,) for dim in range(len(sizes)) if dim not in (pair or ())), *([pair] if pair else []))
        buffer = self.names.buffer(element, [prod(sizes[dim] for dim in each) for each in dims])
        buffer.address = address
        buffer.placement = Placement(
            tuple(index_of(strides[each[-1]]) for each in dims), offset, stick_stride, arrays
        )
        buffer.core = next((number for number, each in enumerate(dims) if hint.core in each), None)
        return Storage(buffer, dims, width)
