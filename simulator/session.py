"""One run of a source or a normal form: arrays into memory, the programs, and arrays out again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..dialects import Port
from ..indexing import Layout
from ..indexing.packing import unpack
from .batch import Value, shared
from .constant_addresses import blank, check_keys, map_globals, scratchpad_contents, views_by_global
from .elements import Array, Fault, dtype_of
from .inputs import pointer_shape
from .launch import Launch
from .memory import Buffer
from .placement import Placed, into_sticks, layout_of, place_pointer, place_tensor
from .ports import as_array, key_of, label, show_shape
from .survey import Sighting


def missing(port: Port) -> Fault:
    return Fault(f"the inputs have no array for {label(port)}; give one for every array, outputs included")


def _hidden_extents(port: Port, layout: Layout | None) -> list[int]:
    """The dims whose logical extent a normal form passes beside the tensor: those dynamic and split."""
    return [dim for dim, n in enumerate(port.shape or ()) if n is None and layout and dim in layout.widths]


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
            sizes |= {dim: int(next(extents).item()) for dim in _hidden_extents(port, layout)}
            shape = [sizes[dim] if n is None else n for dim, n in enumerate(port.shape or ())]
            if layout.physical_shape(shape) != array.shape:
                raise Fault(
                    f"{port.name} is {show_shape(array.shape)}, not {show_shape(shape)} in its layout"
                )
            array = unpack(array, layout, shape)
        results[f"result{port.position}"] = np.require(array, requirements=["C", "W"])
    return results


def run_function(launch: Launch, inputs: Mapping[str, Any]) -> dict[str, Array]:
    interface, memory = launch.interface, launch.machine.memory
    check_keys(inputs, interface.globals)
    memory.preloaded = scratchpad_contents(inputs)
    arguments: list[Value] = launch.scalars(inputs)
    needs_views = interface.globals or any(
        port.kind == "pointer" and port.layout and (port.shape is None or None in port.shape)
        for port in interface.arguments
    )
    views = launch.sightings(arguments) if needs_views else {}
    outputs: dict[str, Array] = {}
    homes: list[tuple[Placed, Buffer, slice]] = []
    for index, port in enumerate(interface.arguments):
        if port.kind == "scalar":
            continue
        if key_of(port) not in inputs:
            if any(True for _ in launch.arguments[index].uses):
                raise missing(port)
            continue
        array = outputs[key_of(port)] = as_array(inputs[key_of(port)], port)
        if port.kind == "pointer":
            placed = _place(launch, port, array, views.get(index, []))
            name = f"the array for {label(port)}, of shape {show_shape(array.shape)}"
            memory.arguments[index] = Buffer(name, placed.bytes())
            homes.append((placed, memory.arguments[index], slice(None)))
            continue
        layout = layout_of(port) if launch.is_normal else None
        array = place_tensor(port, array, layout).logical.view(dtype_of(port.element))
        arguments[index] = (array if layout is None else into_sticks(array, layout, label(port)))[None]
        arguments += [shared(array.shape[dim]) for dim in _hidden_extents(port, layout)]
    held, arrays = views_by_global(interface.globals, views.get(-1, [])), []
    for port in interface.globals:
        given = inputs.get(port.name)
        array = (
            blank(port, pointer_shape(launch, port, held[port.name]))
            if given is None
            else as_array(given, port)
        )
        outputs[port.name] = array
        arrays.append(_place(launch, port, array, held[port.name]))
    homes += [
        (placed, *home) for placed, home in zip(arrays, map_globals(memory, arrays, inputs), strict=True)
    ]
    if len(arguments) != len(launch.arguments):
        raise Fault(f"it has {len(launch.arguments)} arguments, but its interface describes {len(arguments)}")
    results = launch.run(arguments)
    for placed, buffer, part in homes:
        if buffer.is_written:
            outputs[key_of(placed.port)] = placed.recover(buffer.data[part])
    return outputs | _tensor_results(launch, results)
