"""From a normal form to DFIR: check, read, schedule, emit."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from mlir import ir

from ..dialects import DEVICE, Device, Interface, StickwiseError, functions, read_interface, write_interface
from .emit.module import ModuleWriter
from .emit.vector_code import Compiled, compile_launch
from .program import Function, Launch, Nest, Refusal, Statement, rewrite, walk
from .read.expansion import expand
from .read.function import Reader
from .read.legality import check
from .schedule.allocation import DoesNotFitError, allocate, allocate_far
from .schedule.hoisting import hoist_values
from .schedule.launches import Launcher
from .schedule.reshapes import split_merged_dims
from .schedule.reuse import reuse_loads
from .schedule.signals import synchronize
from .schedule.tile_plan import Limits

SCRATCH = "stickwise.scratch"


class Settings(NamedTuple):
    device: Device
    assume_no_nan: bool = False
    fuse: bool = True


class _Room(NamedTuple):
    """How freely one attempt spends the scratchpad, in bytes."""

    resident: int  # the largest tensor that stays there whole
    group: int  # for the tiles of one group
    hoisted: int  # the largest value that is kept to save computing it again
    double: bool  # whether transfers get a second buffer


class _Scheduled(NamedTuple):
    function: Function
    host: list[Statement]
    compiled: dict[Launch, Compiled]
    scratch_bytes: int


def _checked(module: ir.Operation, device: Device) -> list[tuple[ir.Operation, Interface]]:
    """The module's functions, once each is known to be legal."""
    found = [(each, interface) for each in functions(module) if (interface := read_interface(each))]
    if not found:
        raise StickwiseError("the module has no function in the normal form to lower", module)
    for function, interface in found:
        if interface.work is not None:
            raise StickwiseError("this program is already lowered", function)
        expand(function)
        check(function, interface, device)
    return found


def check_module(module: ir.Operation, device: Device) -> None:
    for function, interface in _checked(module, device):
        Reader(function, interface, device, device.scratchpad_bytes, True).read()


def to_dataflow(module: ir.Operation, settings: Settings) -> ir.Module:
    device, context = settings.device, module.context
    writer, scheduled = ModuleWriter(device, str(module.location)), []
    for function, interface in _checked(module, device):
        scheduled.append(each := _schedule(function, interface, settings))
        writer.add_function(str(function.attributes["sym_name"]), str(function.location), *each[:3])
    name, path = (str(ir.StringAttr.get(text, context)) for text in (device.name, f"{device.name}.mlir"))
    lowered = ir.Module.parse(writer.text(name, path), context)

    hosts = lowered.body.operations[0].regions[0].blocks[0].operations
    for host, each in zip((op for op in hosts if len(op.regions[0].blocks)), scheduled, strict=True):
        write_interface(host, each.function.interface)
        host.attributes[DEVICE] = device.to_attr(context)
        host.attributes[SCRATCH] = ir.DenseI64ArrayAttr.get(
            [each.function.free_address, each.scratch_bytes], context
        )
        cores = max((launch.cores for launch in each.compiled), default=1)
        host.attributes["grid"] = ir.Attribute.parse(str(list(each.function.grid or [cores])), context)
    return lowered


def _rooms(capacity: int, fuse: bool) -> Iterator[_Room]:
    """From the fastest schedule to the most frugal, which keeps every tensor in device memory."""
    resident = capacity // 2 if fuse else 0
    yield _Room(resident, capacity * 3 // 4, capacity // 8, True)
    yield _Room(resident, capacity * 3 // 8, capacity // 32, True)
    yield _Room(resident, capacity // 4, capacity // 32, False)
    for share in (8, 32, 256):
        yield _Room(resident // share * 2, capacity // 4, 0, True)
    for share in (4, 64):
        yield _Room(0, capacity // share, 0, False)


def _schedule(op: ir.Operation, interface: Interface, settings: Settings) -> _Scheduled:
    device = settings.device
    for room in _rooms(device.scratchpad_bytes, settings.fuse):
        function = Reader(op, interface, device, room.resident, settings.fuse).read()
        if function.grid is None and settings.fuse:
            split_merged_dims(function.body, function.names)
        try:
            limits = Limits(device, device.cores, room.group)
            host = Launcher(function, limits, room.resident, settings.fuse).host_program()
            launches = [each for each in walk(host) if isinstance(each, Launch)]
            compiled = {launch: _finish(launch, function, room, settings) for launch in launches}
        except DoesNotFitError:
            continue
        except Refusal as refusal:
            where = ir.Location.from_attr(ir.Attribute.parse(refusal.where, op.context), op.context)
            raise StickwiseError(str(refusal), where) from None
        scratch = function.local_bytes + allocate_far(host, function.free_address + function.local_bytes)
        if (needed := function.free_address + scratch) > device.memory_bytes:
            raise StickwiseError(
                f"the arrays and intermediates take {needed} bytes, but the device '{device.name}' has "
                f"{device.memory_bytes}",
                op,
            )
        return _Scheduled(function, host, compiled, scratch)
    raise StickwiseError(
        f"even the smallest tiles do not fit the scratchpad of '{device.name}', "
        f"{device.scratchpad_bytes} bytes",
        op,
    )


def _finish(launch: Launch, function: Function, room: _Room, settings: Settings) -> Compiled:
    device, names, body = settings.device, function.names, launch.body
    reuse_loads(body, names, 2 * room.hoisted)
    rewrite(body, lambda each: hoist_values(each, names, room.hoisted) if isinstance(each, Nest) else [each])
    compiled = compile_launch(body, device, names, settings.assume_no_nan)
    scratchpad = allocate(body, compiled.pinned, device.scratchpad_bytes, room.double, names)
    synchronize(body, scratchpad, device.corelets)
    body[:0] = compiled.setup
    return compiled
