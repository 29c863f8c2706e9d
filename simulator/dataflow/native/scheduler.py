"""Runs the cores in rounds, and shares device memory's bandwidth among them.

In a round, each core runs until all its units wait. Cores do not affect each other meanwhile, so any number
of host threads give the same result. Then the transfers that units wait for are booked, earliest first.
"""

from __future__ import annotations

from .channels import wait_until
from .language import WORD, atomic_add, lowest_bit, move, outlined, peek, poke, resume
from .state import CALENDAR, SLICE, Core, Machine, Period, Status, Unit

# What `settle` and `drive` return.
GOING = 0
IDLE = 1
STOPPED = 2

HEAVY_ROUND = 25_000  # Instructions that make it worth waking other host threads.
_NEXT_CORE = Machine.OFFSETS["next_core"]


@outlined
def run_core(core: Core) -> None:
    core.fuel = SLICE
    while core.ready and core.fuel >= 0 and not core.stopped:
        unit = Unit(core.units + lowest_bit(core.ready) * core.stride)
        unit.status = resume(unit.pc, unit)
        if unit.status >= Status.LAUNCH:
            core.stopped = unit.address
        elif unit.status != Status.RUNNABLE:
            core.ready &= ~unit.bit


@outlined
def advance(machine: Machine) -> None:
    """Run cores that no other host thread has taken in this round."""
    number = atomic_add(machine.address + _NEXT_CORE, 1)
    while number < machine.core_count:
        run_core(Core(machine.cores + number * machine.core_stride))
        number = atomic_add(machine.address + _NEXT_CORE, 1)


def book(machine: Machine, unit: Unit, horizon: int) -> None:
    """Give the unit's burst the first ticks that are free from its own time on."""
    start = unit.time * machine.ticks_per_cycle
    if machine.calendar_end - machine.calendar == 2 * CALENDAR * Period.SIZE:  # Only if time has wrapped.
        machine.calendar_end = machine.calendar
    # Periods that end before the horizon matter to no request, now or later.
    kept = Period(machine.calendar)
    while kept.address < machine.calendar_end and kept.end < horizon:
        kept = Period(kept.address + Period.SIZE)
    first = kept
    while first.address < machine.calendar_end and first.end < start:
        first = Period(first.address + Period.SIZE)
    after = first
    begin = start
    if after.address < machine.calendar_end and after.start <= start:
        start = after.start
        begin = after.end
        after = Period(after.address + Period.SIZE)
    end = begin + unit.burst * machine.ticks_per_byte
    while after.address < machine.calendar_end and after.start < end:
        end += after.end - after.start
        after = Period(after.address + Period.SIZE)
    merged = Period(machine.calendar + first.address - kept.address)
    move(machine.calendar, kept.address, first.address - kept.address)
    move(merged.address + Period.SIZE, after.address, machine.calendar_end - after.address)
    machine.calendar_end += merged.address + Period.SIZE - after.address
    merged.start = start
    merged.end = end

    cycles = (unit.burst + machine.transfer_rate - 1) // machine.transfer_rate
    wait_until(unit, begin // machine.ticks_per_cycle)
    unit.time = max(unit.time + cycles, (end + machine.ticks_per_cycle - 1) // machine.ticks_per_cycle)
    unit.busy += cycles
    unit.landed = unit.time + machine.latency
    unit.moved += unit.burst
    unit.burst = 0
    unit.core.ready |= unit.bit


@outlined
def settle(machine: Machine) -> int:
    """End a pass over the cores; if that ends the round, serve the transfers."""
    machine.next_core = 0
    machine.work = 0
    going = 0
    last = machine.requests
    number = 0
    while number < 2 * machine.core_count:
        core = Core(machine.cores + number // 2 * machine.core_stride)
        if core.stopped:
            return STOPPED
        going |= core.ready
        machine.work += SLICE - core.fuel
        core.fuel = SLICE
        unit = Unit(core.units + number % 2 * core.stride)
        if unit.status == Status.TRANSFERRING:
            place = last
            while place > machine.requests and Unit(peek(place - WORD)).time > unit.time:
                poke(place, peek(place - WORD))
                place -= WORD
            poke(place, unit.address)
            last += WORD
        number += 1
    if going:
        return GOING
    if last == machine.requests:
        return IDLE
    horizon = Unit(peek(machine.requests)).time * machine.ticks_per_cycle
    place = machine.requests
    # With a full calendar only the earliest is served, which frees the calendar's front in time.
    while place == machine.requests or (
        place < last and machine.calendar_end - machine.calendar < CALENDAR * Period.SIZE
    ):
        book(machine, Unit(peek(place)), horizon)
        place += WORD
    return GOING


def drive(machine: Machine) -> int:
    """Run rounds on this thread, until one is heavy or a while has passed."""
    budget = 20 * SLICE
    outcome = GOING
    machine.work = 0
    while outcome == GOING and budget > 0 and machine.work < HEAVY_ROUND:
        advance(machine)
        outcome = settle(machine)
        budget -= machine.work + 16 * machine.core_count
    return outcome
