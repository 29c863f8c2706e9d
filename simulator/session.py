"""One run of a source or a normal form: arrays into memory, the programs, and arrays out again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..dialects import Port
from ..indexing.packing import unpack
from .batch import Value, shared
from .constant_addresses import blank, check_keys, map_globals, scratchpad_contents, views_by_global
from .elements import Array, Fault, dtype_of
from .inputs import pointer_shape
from .launch import Launch, hidden_extents
from .memory import Buffer
from .placement import Placed, into_sticks, layout_of, place_pointer, place_tensor
from .ports import as_array, as_result, key_of, label, show_shape
from .survey import Sighting


def missing(port: Port) -> Fault:
    return Fault(f"the inputs have no array for {label(port)}; give one for every array, outputs included")


def _place(launch: Launch, port: Port, array: Array, views: list[Sighting]) -> Placed:
    layout, view = launch.memory_layout(port, views)
    return place_pointer(port, array, layout, view.sizes if view else None, physical=launch.is_normal)


def _tensor_results(launch: Launch, values: list[Value]) -> dict[str, Array]:
    ports, results = launch.interface.results, {}
    extents = iter(values[len(ports) :])
    for port, value in zip(ports, values, strict=False):
        if not isinstance(value, np.ndarray) or port.kind == "pointer":
            continue
        array, layout = value[0, ...], layout_of(port) if launch.is_normal else None
        if layout is not None:
            sizes = {
                axis.source: n for axis, n in zip(layout.dims, array.shape, strict=True) if not axis.width
            }
            sizes |= {dim: int(next(extents).item()) for dim in hidden_extents(port)}
            shape = [sizes[dim] if n is None else n for dim, n in enumerate(port.shape or ())]
            if layout.physical_shape(shape) != array.shape:
                raise Fault(
                    f"{port.name} is {show_shape(array.shape)}, not {show_shape(shape)} in its layout"
                )
            array = unpack(array, layout, shape)
        results[f"result{port.position}"] = as_result(array, port)
        launch.machine.memory.bytes_written += array.nbytes
    return results


class _Session:
    def __init__(self, launch: Launch, inputs: Mapping[str, Any]) -> None:
        self.launch, self.inputs, self.memory = launch, inputs, launch.machine.memory
        self.arguments: list[Value] = launch.scalars(inputs)
        self.outputs: dict[str, Array] = {}
        # Each array in memory: its buffer, and its bytes there.
        self.homes: list[tuple[Placed, Buffer, slice]] = []
        interface = launch.interface
        needs_sizes = interface.globals or any(
            port.kind == "pointer" and port.layout and (port.shape is None or None in port.shape)
            for port in interface.arguments
        )
        self.views = launch.sightings(self.arguments) if needs_sizes else {}

    def given(self, port: Port) -> Array:
        if key_of(port) not in self.inputs:
            raise missing(port)
        array = self.outputs[key_of(port)] = as_array(self.inputs[key_of(port)], port)
        return array

    def pass_pointer(self, port: Port) -> None:
        if key_of(port) not in self.inputs and not any(
            True for _ in self.launch.arguments[port.position].uses
        ):
            return
        array = self.given(port)
        placed = _place(self.launch, port, array, self.views.get(port.position, []))
        name = f"the array for {label(port)}, of shape {show_shape(array.shape)}"
        buffer = self.memory.arguments[port.position] = Buffer(name, placed.bytes())
        self.homes.append((placed, buffer, slice(None)))

    def pass_tensor(self, port: Port) -> None:
        layout = layout_of(port) if self.launch.is_normal else None
        array = place_tensor(port, self.given(port), layout).logical.view(dtype_of(port.element))
        self.memory.bytes_read += array.nbytes
        self.arguments[port.position] = (
            array if layout is None else into_sticks(array, layout, label(port))
        )[None]
        if layout is not None:
            self.arguments += [shared(array.shape[dim]) for dim in hidden_extents(port)]

    def place_globals(self) -> None:
        ports = self.launch.interface.globals
        check_keys(self.inputs, ports)
        views, arrays = views_by_global(ports, self.views.get(-1, [])), []
        for port in ports:
            if port.name in self.inputs:
                self.given(port)
            else:
                self.outputs[port.name] = blank(port, pointer_shape(self.launch, port, views[port.name]))
            arrays.append(_place(self.launch, port, self.outputs[port.name], views[port.name]))
        homes = map_globals(self.memory, arrays, self.inputs)
        self.homes += [(placed, *home) for placed, home in zip(arrays, homes, strict=True)]
        self.memory.preloaded = scratchpad_contents(self.inputs)


def run_function(launch: Launch, inputs: Mapping[str, Any]) -> dict[str, Array]:
    session = _Session(launch, inputs)
    for port in launch.interface.arguments:
        if port.kind == "pointer":
            session.pass_pointer(port)
        elif port.kind == "tensor":
            session.pass_tensor(port)
    session.place_globals()
    results = launch.run(session.arguments)
    for placed, buffer, part in session.homes:
        if buffer.is_written:
            session.outputs[key_of(placed.port)] = placed.recover(buffer.data[part])
    return session.outputs | _tensor_results(launch, results)
