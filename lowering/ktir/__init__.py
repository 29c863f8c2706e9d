"""Writes a normal form as KTIR that IBM's public scheduler compiles correctly, or says why there is none.

Each stored element is traced back to a formula (`stores`, `tracing`), over boxes on which all addresses are
linear (`pieces`). The formulas are cut into one generic each (`groups`), divided (`division`) and written.
"""

from collections.abc import Sequence

from mlir import ir

from ...dialects import (
    Device,
    StickwiseError,
    entry_function,
    launch_grid,
    parse,
    read_interface,
    write_interface,
)
from ..values import Buffer
from .arrays import Arrays
from .dependences import shared_buffers
from .device import declaration
from .division import Nest, among_cores, between_corelets, core_of
from .groups import Grouper
from .refusal import refuse
from .stores import Store, Stores
from .tracing import Tracer
from .writing import Writer

__all__ = ["emit_ktir"]

_ELEMENTS = ("f16", "f32")


def emit_ktir(module: ir.Module, device: Device) -> ir.Module:
    """A new module for the entry function of `module`, which must be a normal form."""
    function = entry_function(module).operation
    interface = read_interface(function)
    if interface is None:
        raise StickwiseError(
            "this is no kernel or function on tensors in normal form, so it has no KTIR", function
        )
    with module.context, function.location:
        tracer = Tracer(Arrays(interface))
        grouper, shared = Grouper(tracer.pieces, device.scratchpad_bytes), set[Buffer]()
        for stores in _stores(function, tracer):
            shared |= shared_buffers(function, stores)
            for store in stores:
                _check_element(store, device)
                grouper.add(store)
        cores, groups = among_cores(
            grouper.groups, shared.union(grouper.scratch), device.cores, tracer.pieces
        )
        nests = [
            n for g in groups for n in between_corelets(g, core_of(cores), device.corelets, tracer.pieces)
        ]
        placed, start, end = tracer.arrays.place(grouper.scratch, function)
        if end > device.memory_bytes:
            raise StickwiseError(
                f"the arrays need {end} bytes, and the device has {device.memory_bytes}", function
            )
        emitted, kernel = _kernel(function, device, cores, nests)
        write_interface(kernel, placed)
        if end > start:
            kernel.attributes["stickwise.scratch"] = ir.DenseI64ArrayAttr.get([start, end - start])
    return emitted


def _stores(function: ir.Operation, tracer: Tracer) -> list[list[Store]]:
    try:
        return tracer.pieces.cover(launch_grid(function, None) or (), Stores(function, tracer).of_programs)
    except RecursionError:
        raise refuse(function, "a result depends on too long a chain of ops", "split the function") from None


def _check_element(store: Store, device: Device) -> None:
    element = store.target.buffer.element
    if element not in _ELEMENTS or element not in device.types:
        known = " and ".join(name for name in _ELEMENTS if name in device.types) or "nothing"
        raise refuse(
            store.target.op, f"it writes {element}, and on this device the scheduler computes in {known}"
        )


def _kernel(
    source: ir.Operation, device: Device, cores: int, nests: Sequence[Nest]
) -> tuple[ir.Module, ir.Operation]:
    text = f"{declaration(device)}func.func @kernel() attributes {{grid = [{cores}]}} {{\n  return\n}}"
    module = parse(text, filename="<device>", context=source.context)
    kernel = entry_function(module).operation
    kernel.attributes["sym_name"], kernel.location = source.attributes["sym_name"], source.location
    writer = Writer(kernel, core_of(cores))
    for nest in nests:
        writer.write(nest)
    return module, kernel
