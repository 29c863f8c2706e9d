"""The host's side of a run of DFIR: every array goes to the address that the program records for it."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from mlir import ir

from ..dialects import Interface, Port, functions, read_interface
from ..indexing import STICK_BYTES
from . import dataflow
from .constant_addresses import blank, check_keys
from .elements import Array, Shape, dtype_of
from .inputs import static_shape
from .launch import is_packed, unbound
from .machine import Progress
from .placement import Placed, layout_of, place_pointer, place_tensor
from .ports import as_array, key_of, scalar_for
from .session import missing


def lowered_interface(module: ir.Module, function: str | None) -> Interface:
    """The recorded interface; for DFIR from elsewhere, one of the views at constant addresses."""
    for candidate in functions(module):
        interface = read_interface(candidate)
        if interface is not None and function in (
            None,
            ir.StringAttr(candidate.attributes["sym_name"]).value,
        ):
            return interface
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
        for view in dataflow.global_views(module)
    ]
    return Interface(arguments=(), results=(), globals=tuple(ports))


def lowered_shapes(interface: Interface) -> list[tuple[Port, Shape]]:
    return [
        (p, _shape(p, interface)) for p in (*interface.arguments, *interface.globals) if p.kind != "scalar"
    ]


def _shape(port: Port, interface: Interface) -> Shape:
    """A pointer's reserved memory may hold several blocks of its shape, or more rows of it."""
    shape, layout = static_shape(port), layout_of(port)
    if port.kind == "tensor" or not port.capacity or not shape:
        return shape
    itemsize = dtype_of(port.element).itemsize
    if layout is not None and is_packed(layout, interface):
        count = port.capacity // max(math.prod(layout.physical_shape(shape)) * itemsize, 1)
        return shape if count <= 1 else (count, *shape)
    if port.capacity < math.prod(shape) * itemsize + STICK_BYTES:
        return shape
    return (-(-port.capacity // max(math.prod(shape[1:]) * itemsize, 1)), *shape[1:])


def _place(port: Port, array: Array, interface: Interface) -> Placed:
    layout = layout_of(port)
    if port.kind == "tensor":
        return place_tensor(port, array, layout)
    return place_pointer(port, array, layout if is_packed(layout, interface) else None)


def run_lowered(
    module: ir.Module,
    interface: Interface,
    inputs: Mapping[str, Any],
    *,
    function: str | None,
    trace: bool,
    progress: Progress | None,
) -> tuple[dict[str, Array], dataflow.Execution]:
    check_keys(inputs, interface.globals)
    scalars, arrays = [], {}
    for port in (*interface.arguments, *interface.globals):
        if port.kind == "scalar":
            value = scalar_for(port, inputs)
            if port.value is None:
                if value is None:
                    raise unbound(port)
                scalars.append(value.item())
        elif key_of(port) in inputs:
            arrays[key_of(port)] = _place(port, as_array(inputs[key_of(port)], port), interface)
        elif port.kind == "global":
            arrays[port.name] = _place(port, blank(port, _shape(port, interface)), interface)
        elif port.capacity != 0:
            raise missing(port)
    for port in interface.results:
        shape = () if port.kind == "scalar" else static_shape(port)
        arrays[f"result{port.position}"] = place_tensor(port, blank(port, shape), layout_of(port))
    contents = {key: np.require(placed.bytes(), requirements="W") for key, placed in arrays.items()}
    segments = [
        dataflow.Segment(placed.port.address, contents[key][: placed.port.capacity], placed.port.name)
        for key, placed in arrays.items()
        if placed.port.address is not None
    ]
    execution = dataflow.execute(module, segments, scalars, function=function, trace=trace, progress=progress)
    del segments
    return {key: placed.recover(contents.pop(key)) for key, placed in arrays.items()}, execution
