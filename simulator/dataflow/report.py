"""What a run cost: the report, and the timeline in Chrome's trace format, which Perfetto opens."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ...dialects import Device, Work
from .hardware import Hardware
from .native.state import SPANS

MODEL = "cycles are an estimate by Stickwise's machine model, not a measurement of Spyre"
MAX_TRACED_CORES = 32
MAX_TRACED_CALLS = 4096


@dataclass(frozen=True)
class Call:
    """One run of a program."""

    name: str
    start: int
    end: int
    memory_bytes: int


class Ledger:
    """Totals for each program, and the first calls one by one."""

    def __init__(self) -> None:
        self.programs: dict[str, dict[str, Any]] = {}
        self.calls: list[Call] = []

    def add(self, call: Call) -> None:
        total = self.programs.setdefault(
            call.name, {"name": call.name, "calls": 0, "cycles": 0, "memory_bytes": 0}
        )
        total["calls"] += 1
        total["cycles"] += call.end - call.start
        total["memory_bytes"] += call.memory_bytes
        if len(self.calls) < MAX_TRACED_CALLS:
            self.calls.append(call)


def _total(hardware: Hardware, field: str, kind: str) -> int:
    values = hardware.units[field].tolist()
    return sum(value for value, place in zip(values, hardware.places, strict=True) if place.kind == kind)


def _roofline(work: Work, device: Device) -> dict[str, int]:
    return {
        "memory": math.ceil(work.bytes / device.memory_bandwidth),
        "compute": math.ceil(work.operations / (device.cores * device.corelets)),
    }


def report(hardware: Hardware, ledger: Ledger, work: Work | None) -> dict[str, Any]:
    """Without a record of the logical program's work, the roofline is that of the work done."""
    read, written = (_total(hardware, "moved", kind) for kind in ("mnilu", "mnisu"))
    bounds = _roofline(work or Work(read + written, _total(hardware, "busy", "sfu")), hardware.device)
    busy = zip(hardware.places, hardware.units["busy"].tolist(), strict=True)
    return {
        "model": MODEL,
        "device": hardware.device.name,
        "cycles": hardware.time,
        "memory_bytes": read + written,
        "bytes_read": read,
        "bytes_written": written,
        "roofline_cycles": max(bounds.values()),
        "roofline": bounds | {"from": "logical program" if work else "executed program"},
        "busy": {str(place): cycles for place, cycles in busy if cycles},
        "programs": list(ledger.programs.values()),
    }


def _name(what: str, name: str, process: int, thread: int) -> dict[str, Any]:
    return {"ph": "M", "name": f"{what}_name", "pid": process, "tid": thread, "args": {"name": name}}


def _slice(name: str, process: int, thread: int, start: int, end: int, **details: int) -> dict[str, Any]:
    return {
        "ph": "X",
        "name": name,
        "pid": process,
        "tid": thread,
        "ts": start,
        "dur": end - start,
        "args": details,
    }


def timeline(hardware: Hardware, calls: Sequence[Call]) -> dict[str, Any]:
    """A process for each core and a track for each unit. A cycle is shown as a microsecond."""
    events = [_name("process", "host", 1, 0), _name("thread", "programs", 1, 1)]
    events += [
        _slice(call.name, 1, 1, call.start, call.end, memory_bytes=call.memory_bytes) for call in calls
    ]
    counts = hardware.units["span_count"].tolist()
    for number, place in enumerate(hardware.places[: MAX_TRACED_CORES * hardware.per_core]):
        process, thread = place.core + 2, number + 2
        if not place.position:
            events.append(_name("process", f"core {place.core:02}", process, 0))
        if spans := hardware.spans[number * SPANS :][: counts[number]].tolist():
            events.append(_name("thread", str(place), process, thread))
            events += [
                _slice(place.kind, process, thread, start, end, busy=busy) for start, end, busy in spans
            ]
    return {"traceEvents": events, "otherData": {"model": MODEL, "time unit": "1 us stands for 1 cycle"}}
