"""The host's side of a lowered program: every array goes to the address that the program records for it."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from mlir import ir

from ..dialects import INTERFACE, Interface, Port, entry_function, functions, operations, read_interface
from ..indexing import STICK_BYTES
from .constant_addresses import blank, check_keys, map_globals
from .elements import Array, Shape, check_size, dtype_of
from .flags import Flags, with_flags
from .inputs import static_shape
from .launch import Launch, all_ports, is_packed, unbound
from .machine import Progress
from .memory import Buffer, Memory
from .placement import Placed, layout_of, place_pointer, place_tensor
from .ports import as_array, key_of, scalar_for
from .session import missing


def _uses(module: ir.Module, dialect: str) -> bool:
    return any(op.name.startswith(f"{dialect}.") for op in operations(module))


def lowered_interface(module: ir.Module, function: str | None) -> Interface | None:
    """The interface of a program whose arrays have fixed addresses; None for a source or a normal form.

    DFIR from elsewhere records none, and gets one of its views at constant addresses.
    """
    if any(INTERFACE in each.attributes for each in functions(module)):
        interface = read_interface(_host_function(module, function))
        ports = [] if interface is None else all_ports(interface)
        is_placed = any(port.capacity is not None for port in ports)
        return interface if is_placed or _uses(module, "dataflow") else None
    if not _uses(module, "dataflow"):
        return None
    from . import dataflow

    ports = [
        Port(
            name=f"global@{view.address // dtype_of(view.element).itemsize}",
            position=-1,
            kind="global",
            element=view.element,
            shape=tuple(view.shape),
            layout=None,
            value=None,
            address=view.address,
            capacity=None,
        )
        for view in dataflow.global_views(module, function)
    ]
    return Interface(arguments=(), results=(), globals=tuple(ports))


def _host_function(module: ir.Module, name: str | None) -> ir.Operation:
    recorded = [each for each in functions(module) if INTERFACE in each.attributes]
    return recorded[0] if len(recorded) == 1 else entry_function(module, name)


def lowered_shapes(interface: Interface) -> list[tuple[Port, Shape]]:
    return [(p, static_shape(p)) for p in (*interface.arguments, *interface.globals) if p.kind != "scalar"]


def _place(port: Port, array: Array, interface: Interface) -> Placed:
    layout = layout_of(port)
    if port.kind == "tensor":
        return place_tensor(port, array, layout)
    return place_pointer(port, array, layout if is_packed(layout, interface) else None)


def _run_addressed_ktir(launch: Launch, segments: Sequence[Buffer]) -> None:
    """KTIR for IBM's scheduler finds its arrays at constant addresses, as DFIR does."""
    memory, bytes_ = launch.machine.memory, np.dtype(np.uint8)
    memory.elsewhere = Buffer("device memory outside the program's arrays", np.empty(0, bytes_))
    buffers = list(segments)
    if (scratch := launch.function.attributes.get("stickwise.scratch")) is not None:
        address, size = ir.DenseI64ArrayAttr(scratch)
        check_size([size], 1, "its scratch memory")
        buffers.append(Buffer("scratch memory", np.full(size, 0xFF, bytes_), address))
    memory.globals = [(buffer.start, len(buffer.data), bytes_, buffer) for buffer in buffers]
    launch.run([])


def _reserved(placed: Placed) -> Array:
    """An array's bytes, and poison in the rest of its last stick."""
    data = placed.bytes()
    if data.flags.writeable and len(data) % STICK_BYTES == 0:
        return data
    return np.concatenate([data, np.full(-len(data) % STICK_BYTES, 0xFF, np.uint8)])


def run_lowered(
    module: ir.Module,
    interface: Interface,
    inputs: Mapping[str, Any],
    flags: Flags,
    *,
    trace: bool,
    progress: Progress | None,
) -> tuple[dict[str, Array], dict[str, Any], dict[str, Any] | None]:
    """The outputs, the report and the trace."""
    check_keys(inputs, interface.globals)
    scalars, arrays, bound = [], {}, with_flags(interface, flags).arguments
    is_open = any(port.kind == "scalar" and port.value is None for port in interface.arguments)
    parameters = iter(
        _host_function(module, flags.function).regions[0].blocks[0].arguments if is_open else ()
    )
    for port in (*interface.arguments, *interface.globals):
        if port.kind == "scalar":
            value = scalar_for(bound[interface.arguments.index(port)], inputs)
            # KTIR for IBM's scheduler, and the DFIR made from it, take no scalars.
            if port.value is None and (parameter := next(parameters, None)) is not None:
                if value is None and any(True for _ in parameter.uses):
                    raise unbound(port)
                scalars.append(0 if value is None else value.item())
        elif key_of(port) in inputs:
            arrays[key_of(port)] = _place(port, as_array(inputs[key_of(port)], port), interface)
        elif port.kind == "global":
            arrays[port.name] = _place(port, blank(port, static_shape(port)), interface)
        elif port.capacity != 0:
            raise missing(port)
    for port in interface.results:
        shape = () if port.kind == "scalar" else static_shape(port)
        arrays[f"result{port.position}"] = place_tensor(port, blank(port, shape), layout_of(port))
    contents = {key: _reserved(placed) for key, placed in arrays.items() if placed.port.kind != "global"}
    segments = [
        Buffer(port.name, data[: port.capacity], port.address)
        for key, data in contents.items()
        if (port := arrays[key].port).address is not None
    ]
    globals_ = [arrays[port.name] for port in interface.globals]
    for placed, (buffer, part) in zip(globals_, map_globals(Memory(), globals_, inputs), strict=True):
        contents[placed.port.name] = buffer.data[part]
        if buffer not in segments:
            segments.append(buffer)
    if not _uses(module, "ktdp"):  # DFIR that has nothing to do has no dataflow op either
        from . import dataflow

        memory = [dataflow.Segment(buffer.start, buffer.data, buffer.name) for buffer in segments]
        done = dataflow.execute(
            module, memory, scalars, function=flags.function, trace=trace, progress=progress
        )
        report, timeline = done.report, done.trace
    else:
        launch = Launch(module, Flags(function=flags.function), progress)
        _run_addressed_ktir(launch, segments)
        report, timeline = launch.report(), None
    return {key: placed.recover(contents[key]) for key, placed in arrays.items()}, report, timeline
