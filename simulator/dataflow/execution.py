"""Runs a DFIR module on arrays in device memory."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from mlir import ir

from ...dialects import Device, StickwiseError, device_of, read_interface
from ..elements import Fault
from .faults import MAX_WAITING_SIGNALS, broken_rule, check_finished, failed_check
from .hardware import Hardware, host_threads
from .native.language import WORD
from .native.state import Channel, Status
from .programs import Program, Translation, kernel_function
from .report import Call, Ledger, report, timeline
from .scalars import to_word
from .storage import Arena, DeviceMemory, Segment, scratch_segment

Progress = Callable[[int, int | None], None]

MAX_COST = 1 << 20
_PROGRESS_SECONDS = 0.1


@dataclass(frozen=True)
class Execution:
    report: dict[str, Any]
    trace: dict[str, Any] | None


def _scratch(function: ir.Operation) -> list[Segment]:
    attribute = function.attributes.get("stickwise.scratch")
    if attribute is None:
        return []
    if not isinstance(attribute, ir.DenseI64ArrayAttr) or len(attribute) != 2:
        raise Fault("stickwise.scratch must be array<i64: address, bytes>")
    return [scratch_segment(*attribute)]


class _Run:
    def __init__(self, translation: Translation, hardware: Hardware, progress: Progress | None) -> None:
        self.translation, self.hardware, self.progress = translation, hardware, progress
        self.ledger = Ledger()
        self._reported = time.monotonic()

    def host(self, scalars: Sequence[float]) -> None:
        translation, hardware = self.translation, self.hardware
        if len(scalars) != len(translation.arguments):
            raise Fault(f"the kernel takes {len(translation.arguments)} scalars, and is given {len(scalars)}")
        for slot, argument, value in zip(
            translation.argument_slots, translation.arguments, scalars, strict=True
        ):
            hardware.host_words[slot // WORD] = to_word(value, argument.kind.element)
        with ThreadPoolExecutor(host_threads()) as helpers:
            while (status := hardware.run_host()) != Status.FINISHED:
                if status == Status.FAILED_CHECK:
                    op = hardware.assemblies[translation.host].op_at(hardware.host.pc)
                    raise failed_check(op, hardware.host, "the host's code")
                if status == Status.LAUNCH:
                    self._launch(translation.programs[hardware.host.found], helpers)
                self._heartbeat()
        if self.progress:
            self.progress(hardware.time, hardware.time)

    def _launch(self, program: Program, helpers: ThreadPoolExecutor) -> None:
        hardware = self.hardware
        start, moved = hardware.time, hardware.units["moved"].sum()
        hardware.start(program)
        while unit := hardware.run(helpers, self._heartbeat):
            if unit.status != Status.SIGNALS_PILED_UP or Channel(unit.found).depth >= MAX_WAITING_SIGNALS:
                raise broken_rule(hardware, program, unit)
            hardware.deepen(unit)
        check_finished(hardware, program)
        hardware.time = hardware.now()
        self.ledger.add(Call(program.name, start, hardware.time, int(hardware.units["moved"].sum() - moved)))

    def _heartbeat(self) -> None:
        if self.progress and time.monotonic() - self._reported >= _PROGRESS_SECONDS:
            self._reported = time.monotonic()
            self.progress(self.hardware.now(), None)


def execute(
    module: ir.Module,
    segments: Sequence[Segment],
    scalars: Sequence[float] = (),
    *,
    function: str | None = None,
    trace: bool = False,
    progress: Progress | None = None,
    device: Device | None = None,
) -> Execution:
    """Run the kernel on `scalars`, its arguments, and update `segments` in place.

    `progress` is told the modelled cycles so far; their total is None until the last call. The device is
    the one that the module records, unless another is given.
    """
    kernel = kernel_function(module, function)
    device = device or device_of(module)
    try:
        if max(device.memory_latency, device.opaque_cycles) > MAX_COST:
            raise Fault(f"its device has a latency or a cost over {MAX_COST:,} cycles, the simulator's limit")
        translation = Translation(module, kernel, device)
        arena = Arena()
        memory = DeviceMemory([*segments, *_scratch(kernel)], device.memory_bytes, arena)
        run = _Run(translation, Hardware(translation, memory, arena, trace), progress)
        run.host(scalars)
    except Fault as fault:
        raise StickwiseError(str(fault), kernel) from None
    except RecursionError:
        raise StickwiseError(
            "its regions, calls or affine maps nest too deeply to simulate", kernel
        ) from None
    memory.write_back()
    interface = read_interface(kernel)
    # The record counts only what was certain at compile time, which is little if sizes came later.
    is_static = interface and all(None not in (port.shape or ()) for port in interface.arguments)
    costs = report(run.hardware, run.ledger, interface.work if interface and is_static else None)
    return Execution(costs, timeline(run.hardware, run.ledger.calls) if trace else None)
