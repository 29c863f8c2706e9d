"""A function and its options, decoded and ready to run over its grid."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from mlir import ir

from ..dialects import (
    SPYRE,
    Interface,
    Port,
    StickwiseError,
    describe,
    entry_function,
    launch_grid,
    read_interface,
    stated_layouts,
)
from ..dialects.launch import function_type
from ..indexing import Layout, LayoutError
from .batch import Value, shared, take
from .elements import Array, Fault, dtype_of
from .flags import Flags, check_grid, with_flags
from .jitter import Jitter
from .machine import Machine, Progress
from .memory import address_of, owners
from .ops import RULES
from .ops.control import function_body
from .placement import layout_of
from .ports import label, scalar_for
from .program import Decoder, Frame
from .survey import Sighting, survey
from .views import keeps_logical_order

_LARGEST_REUSED_BLOCK = 30 << 20


def find_interface(module: ir.Module, flags: Flags) -> tuple[ir.Operation, Interface, bool]:
    """The function to run, its interface, and whether that is recorded on it."""
    function = entry_function(module, flags.function).operation
    recorded = read_interface(function)
    if recorded is not None:
        return function, with_flags(recorded, flags), True
    if flags.data_layout not in ("device", "host"):
        raise StickwiseError(f"the data layout is '{flags.data_layout}', but must be 'device' or 'host'")
    described = describe(function, flags.layouts, flags.bind)
    return function, replace(described, data_layout=flags.data_layout), False


class Launch:
    def __init__(
        self, module: ir.Module, flags: Flags, progress: Progress | None = None, jitter: Jitter | None = None
    ) -> None:
        self.function, self.interface, self.is_normal = find_interface(module, flags)
        grid = launch_grid(self.function, None if self.is_normal else flags.grid)
        if self.is_normal and grid is not None:
            check_grid(flags, grid)
        self.machine = Machine(grid, {}, self.interface.data_layout, progress, jitter)
        self.decoder = Decoder(RULES, self.machine)
        if not self.is_normal:
            self._read_layouts(flags)
        self.body = function_body(self.function, self.decoder)
        self.arguments = list(self.function.regions[0].blocks[0].arguments)
        if self.is_normal and not any(port.capacity is not None for port in all_ports(self.interface)):
            self._check_record()

    def _check_record(self) -> None:
        """A file may have been edited since its interface was recorded."""
        signature, interface = function_type(self.function), self.interface
        for ports, types in ((interface.arguments, signature.inputs), (interface.results, signature.results)):
            expected = [_physical_type(port) for port in ports]
            expected += ["index" for port in ports for _ in hidden_extents(port)]
            if [port.position for port in ports] != list(range(len(ports))) or len(expected) != len(types):
                raise Fault("its stickwise.interface does not list its arguments and results; emit it again")
            for text, type_ in zip(expected, types, strict=True):
                if text not in (None, str(type_)):
                    raise Fault(f"its stickwise.interface describes a {text}, but it has a {type_}")

    def _read_layouts(self, flags: Flags) -> None:
        """A source's tensors are run as they are, so only memory needs its layout; all are checked."""
        for statement in stated_layouts(self.function, flags.layouts, flags.bind):
            target, itemsize = statement.target, dtype_of(str(statement.element)).itemsize
            try:
                # A value inside the function, such as a mask, may take its neighbour's lane count.
                is_inner = isinstance(target, ir.OpResult) and isinstance(target.type, ir.RankedTensorType)
                any_stick = flags.allow_any_stick or is_inner
                layout = Layout.parse(statement.text, statement.shape, itemsize, any_stick)
            except LayoutError as error:
                raise StickwiseError(str(error), statement.where) from None
            if not isinstance(target, int) and not isinstance(target.type, ir.RankedTensorType):
                self.machine.layouts[target] = layout

    def scalars(self, inputs: Mapping[str, Any]) -> list[Array | None]:
        """Each source argument's value if it is a scalar or an address, and known."""
        values: list[Array | None] = []
        for port, argument in zip(self.interface.arguments, self.arguments, strict=False):
            value = shared(address_of(port.position)) if port.kind == "pointer" else None
            if port.kind == "scalar":
                value = scalar_for(port, inputs)
                if value is None and any(True for _ in argument.uses):
                    raise unbound(port)
            values.append(value)
        return values

    def sightings(self, scalars: Sequence[Array | None]) -> dict[int, list[Sighting]]:
        """The views of device memory, by the argument that they point into (-1: at constant addresses)."""
        found: dict[int, list[Sighting]] = {}
        for sighting in survey(self.machine, self.body, scalars):
            positions = owners(sighting.addresses)
            for position in dict.fromkeys(positions.tolist()):
                if 0 <= position < len(scalars) or (position == -1 and not sighting.is_local):
                    offsets = sighting.addresses[positions == position] - address_of(position)
                    found.setdefault(position, []).append(replace(sighting, addresses=offsets))
        return found

    def memory_layout(self, port: Port, views: Sequence[Sighting]) -> tuple[Layout | None, Sighting | None]:
        """How the array of a pointer is packed, and the first view that says so."""
        if self.is_normal:
            layout = layout_of(port)
            view = next((v for v in views if layout and v.is_physical), None)
        else:
            view = next((v for v in views if v.layout), None)
            layout = view.layout if view else layout_of(port)
        return (layout, view) if is_packed(layout, self.interface) else (None, None)

    def run(self, arguments: Sequence[Value]) -> list[Value]:
        """Run every program. Gives the first one's results."""
        machine, results = self.machine, None
        # glibc returns freed memory to the system at once, unless it has seen a larger block freed. This
        # one is never touched, and saves a page fault on every page of every temporary.
        np.empty(_LARGEST_REUSED_BLOCK, np.uint8)
        size = machine.programs if machine.communicates else self.decoder.batch_size
        for first in range(0, machine.programs, size):
            programs = np.arange(first, min(first + size, machine.programs))
            found = Frame(programs, {}).run(self.body, arguments)
            if results is None:
                results = [take(value, np.zeros(1, np.intp)) for value in found]
            machine.memory.scratchpads.clear()
            machine.done += len(programs)
            machine.tick()
        return results or []

    def report(self) -> dict[str, Any]:
        memory = self.machine.memory
        moved = memory.bytes_read + memory.bytes_written
        return {
            "cycles": math.ceil(moved / SPYRE.memory_bandwidth),
            "memory_bytes": moved,
            "bytes_read": memory.bytes_read,
            "bytes_written": memory.bytes_written,
            "model": "memory traffic only; lower the program for the cycle model",
        }


def all_ports(interface: Interface) -> list[Port]:
    return [*interface.arguments, *interface.results, *interface.globals]


def hidden_extents(port: Port) -> list[int]:
    """The dims whose logical extent a normal form passes beside a tensor: those dynamic and split."""
    if port.kind != "tensor" or None not in (port.shape or ()) or (layout := layout_of(port)) is None:
        return []
    return [dim for dim, extent in enumerate(port.shape or ()) if extent is None and dim in layout.widths]


def _physical_type(port: Port) -> str | None:
    if port.kind != "tensor":
        return None
    shape, layout = port.shape or (), layout_of(port)
    extents = shape if layout is None else layout.physical_shape(shape)
    return f"tensor<{''.join('?x' if n is None else f'{n}x' for n in extents)}{port.element}>"


def is_packed(layout: Layout | None, interface: Interface) -> bool:
    return layout is not None and not keeps_logical_order(layout, interface.data_layout)


def unbound(port: Port) -> Fault:
    return Fault(
        f"the scalar {label(port)} has no value; put it in the inputs, or use --bind {port.name}=VALUE"
    )
