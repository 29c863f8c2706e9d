"""Handlers for control flow and for moves between a unit's own slots.

A handler takes its instruction and the unit, and either jumps to another instruction's handler or returns
the reason why the unit stops. Operands that name a slot are byte offsets from the unit.
"""

from __future__ import annotations

from .language import STICK, WORD, Record, below, blend, copy, goto, peek, poke, repeat
from .state import Status, Unit

WIDTH = 1  # Bytes in an element, for the handlers that are specialized on it.


class Instruction(Record):
    handler: int


class Timed(Instruction):
    cycles: int  # The cost of the ops since the last instruction of this kind.


class Jump(Timed):
    target: int
    weight: int  # Instructions that a backward jump repeats.


class Branch(Jump):
    left: int
    right: int


class Loop(Branch):
    step: int


class Copy(Instruction):
    out: int
    source: int


class Addressed(Instruction):
    """Computes `offset + base + scale * index`, where `base` and `index` are slots."""

    offset: int
    base: int
    index: int
    scale: int
    slot: int


class Sized(Addressed):
    size: int


class Listed(Addressed):
    table: int  # The slots of each lane's offset from the address.
    lanes: int


def proceed(op: Instruction, unit: Unit) -> int:
    return goto(op.address + op.SIZE, unit)


def stop(op: Instruction, unit: Unit, status: int) -> int:
    """Leave the unit at `op`, which runs again when the unit is next woken."""
    unit.pc = op.address
    return status


def refuse(op: Instruction, unit: Unit, status: int, found: int) -> int:
    unit.found = found
    return stop(op, unit, status)


def address_of(op: Addressed, unit: Unit) -> int:
    return op.offset + peek(unit.address + op.base) + op.scale * peek(unit.address + op.index)


def spend(op: Timed, unit: Unit) -> None:
    unit.time += op.cycles
    unit.busy += op.cycles


def leap(op: Jump, unit: Unit) -> int:
    core = unit.core
    core.fuel -= op.weight
    if core.fuel < 0:
        return stop(Instruction(op.target), unit, Status.RUNNABLE)
    return goto(op.target, unit)


def charge(op: Timed, unit: Unit) -> int:
    spend(op, unit)
    return proceed(op, unit)


def jump_unless_less(op: Branch, unit: Unit) -> int:
    spend(op, unit)
    if peek(unit.address + op.left) < peek(unit.address + op.right):
        return proceed(op, unit)
    return leap(op, unit)


def loop(op: Loop, unit: Unit) -> int:
    """Step the counter `left`, and repeat while it stays below `right`. The test cannot overflow."""
    spend(op, unit)
    counter = peek(unit.address + op.left)
    step = peek(unit.address + op.step)
    if below(step, peek(unit.address + op.right) - counter):
        poke(unit.address + op.left, counter + step)
        return leap(op, unit)
    return proceed(op, unit)


def launch(op: Sized, unit: Unit) -> int:
    unit.found = op.size
    return stop(Instruction(op.address + op.SIZE), unit, Status.LAUNCH)


def compute(op: Addressed, unit: Unit) -> int:
    poke(unit.address + op.slot, address_of(op, unit))
    return proceed(op, unit)


def check(op: Sized, unit: Unit) -> int:
    value = address_of(op, unit)
    if below(value, op.size):
        return proceed(op, unit)
    return refuse(op, unit, Status.FAILED_CHECK, value)


def copy_stick(op: Copy, unit: Unit) -> int:
    copy(unit.address + op.out, unit.address + op.source, STICK)
    return proceed(op, unit)


def splat(op: Copy, unit: Unit) -> int:
    repeat(unit.address + op.out, unit.address + op.source, WIDTH, STICK // WIDTH)
    return proceed(op, unit)


def read_bytes(op: Sized, unit: Unit) -> int:
    blend(unit.address + op.slot, unit.address + address_of(op, unit), op.size)
    return proceed(op, unit)


def write_bytes(op: Sized, unit: Unit) -> int:
    blend(unit.address + address_of(op, unit), unit.address + op.slot, op.size)
    return proceed(op, unit)


def read_lanes(op: Listed, unit: Unit) -> int:
    origin = unit.address + address_of(op, unit)
    table = unit.address + op.table
    vector = unit.address + op.slot
    lanes = op.lanes
    lane = 0
    while lane < lanes:
        copy(vector + lane * WIDTH, origin + peek(table + lane * WORD), WIDTH)
        lane += 1
    return proceed(op, unit)


def write_lanes(op: Listed, unit: Unit) -> int:
    origin = unit.address + address_of(op, unit)
    lane = 0
    while lane < op.lanes:
        offset = peek(unit.address + op.table + lane * WORD)
        copy(origin + offset, unit.address + op.slot + lane * WIDTH, WIDTH)
        lane += 1
    return proceed(op, unit)
