"""Turns a stopped machine into an error at the op that broke its rules."""

import numpy as np

from ...dialects import StickwiseError
from .code import Op
from .hardware import Hardware
from .native.language import STICK
from .native.state import CORE_BITS, CORE_SHIFT, SHARED, SITE_BITS, SITE_SHIFT, Status, Unit
from .nodes import Node
from .places import RECEIVES_FROM, SENDS_TO, Place
from .programs import Program
from .thread import Thread

MAX_WAITING_SIGNALS = 1 << 16


def _thread(program: Program, place: Place) -> Thread:
    return next(thread for thread in program.threads if place in thread.units)


def _current(hardware: Hardware, program: Program, unit: Unit) -> Op:
    return hardware.assemblies[_thread(program, hardware.place_of(unit))].op_at(unit.pc)


def _node(op: Op) -> Node:
    assert op.node, "only a label has no op"
    return op.node


def failed_check(op: Op, unit: Unit, who: str) -> StickwiseError:
    return _node(op).error(f"{op.complaint.format(unit.found)} (in {who})")


def _race(hardware: Hardware, program: Program, unit: Unit, op: Op) -> StickwiseError:
    place, stamp = hardware.place_of(unit), unit.rival
    rival = hardware.lane_places[unit.rival_lane]._replace(core=(stamp & CORE_BITS) >> CORE_SHIFT)
    mine, theirs = (program.sites[(site & SITE_BITS) >> SITE_SHIFT] for site in (op.fields["site"], stamp))
    who, advice = str(rival), "order them with dataflow.sync_send and dataflow.sync_recv"
    if unit.status == Status.SCRATCHPAD_RACE:
        what = f"byte {unit.found} of its scratchpad"
    else:
        what = f"the stick at {hardware.memory.describe(unit.found)}"
        who = "another core" if stamp & SHARED and rival.core == place.core else who
        if stamp & SHARED or rival.core != place.core:
            advice = "cores exchange data only from one program to the next"
    does, did = ("writes" if touch.stores else "reads" for touch in (mine, theirs))
    message = f"unsynchronized access (a race): {place} {does} {what}, which {who} {did}; {advice}"
    return _node(op).error(message, (f"{who} {did} it here", _node(theirs.op).op))


def broken_rule(hardware: Hardware, program: Program, unit: Unit) -> StickwiseError:
    place, op, found = hardware.place_of(unit), _current(hardware, program, unit), unit.found
    match unit.status:
        case Status.FAILED_CHECK:
            return failed_check(op, unit, str(place))
        case Status.SCRATCHPAD_RACE | Status.MEMORY_RACE:
            return _race(hardware, program, unit, op)
        case Status.WRONG_VECTOR:
            kinds = list(_thread(program, place).shared.vector_kinds)
            wanted, sent = kinds[op.fields["kind"]], kinds[found]
            what = "lane counts" if wanted.lanes != sent.lanes else "element types"
            message = f"mismatched {what}: {place} receives {wanted}, but {sent} was sent"
        case Status.OUTSIDE_SCRATCHPAD:
            what, size = (
                "out of range" if found < 0 else "scratchpad overflow",
                hardware.device.scratchpad_bytes,
            )
            end = found + op.fields["size"]
            message = f"{what}: {place} accesses bytes {found} to {end} of a scratchpad of {size}"
        case Status.OUTSIDE_MEMORY:
            message = f"out of range: {place} accesses {hardware.memory.describe(found)}, where no array lies"
        case Status.UNALIGNED:
            where = hardware.memory.describe(found)
            message = f"part of a stick: {place} accesses {where}, and sticks start at multiples of {STICK}"
        case _:
            message = (
                f"{place} has sent {MAX_WAITING_SIGNALS:,} signals that still wait, the simulator's limit"
            )
    return _node(op).error(message)


def _wait(hardware: Hardware, unit: Unit) -> str:
    place = hardware.place_of(unit)
    if unit.status == Status.NO_SIGNAL:
        return (
            f"{place} waits for a signal from {hardware.places[place.core * hardware.per_core + unit.found]}"
        )
    if unit.status == Status.QUEUE_EMPTY:
        return f"{place} waits for a vector from {place._replace(kind=RECEIVES_FROM[place.kind])}"
    receiver, depth = place._replace(kind=SENDS_TO[place.kind]), hardware.device.queue_depth
    return f"{place} waits for room in its full queue to {receiver}, which holds {depth}"


def check_finished(hardware: Hardware, program: Program) -> None:
    """Nothing moves any more: all units must have ended, and all queues must be empty."""
    waiting = np.flatnonzero(hardware.units["status"] != Status.FINISHED).tolist()
    if waiting:
        cores = [number // hardware.per_core for number in waiting]
        units = [hardware.unit(number) for number in waiting[: cores.count(cores[0])]]
        ops = [_current(hardware, program, unit) for unit in units]
        waits = [(_wait(hardware, unit), op.sender or _node(op)) for unit, op in zip(units, ops, strict=True)]
        others = f"; units of {len(set(cores)) - 1} more cores wait too" if cores[-1] != cores[0] else ""
        message = f"deadlock in @{program.name}: {'; '.join(text for text, _ in waits)}{others}"
        raise waits[0][1].error(message, *((text, node.op) for text, node in waits[1:]))
    for number in np.flatnonzero(hardware.queues["count"]):
        sender = hardware.places[hardware.senders[number]]
        sends = [op.sender or _node(op) for op in _thread(program, sender).code.ops if op.handler]
        count, receiver = hardware.queues["count"][number], sender._replace(kind=SENDS_TO[sender.kind])
        last = [node for node in sends if node.name == "dataflow.send"][-1]
        raise last.error(
            f"{receiver} ends without receiving the last {count} of the vectors that {sender} sends"
        )
