"""Handlers for the scratchpad and for device memory, with the detection of races.

Each stick of a scratchpad has the stamp of every unit's last access. An access races if a conflicting stamp
is later than the unit's vector clock. Where sticks are written in parts, that test is only a filter, and the
core's history tells which bytes were touched when.
"""

from __future__ import annotations

from .channels import enqueue, payload
from .control import WIDTH, Sized, address_of, proceed, refuse, stop
from .language import (
    STICK,
    WORD,
    atomic_peek,
    atomic_swap,
    below,
    blend,
    copy,
    copy_inverted,
    later,
    lowest_bit,
    outlined,
    peek,
    peek32,
    poke,
    poke32,
    prefetch,
    repeat,
)
from .state import CLOCK_LANES, CORE_BITS, EPOCH_SHIFT, PARTIAL, SHARED, Region, Status, Unit

STORES = 0  # Whether a handler is specialized to write.
SPLATS = 0
LOOKAHEAD = 2  # Iterations of the innermost loop.
MARK = 4  # Bytes of an epoch in the history.


class Access(Sized):
    site: int
    exact: int  # Whether its bytes are recorded, and not just its sticks.


class ListedAccess(Access):
    table: int
    lanes: int


class Feed(Access):
    """A load whose only use is to be sent."""

    cycles: int
    kind: int


def history_of(unit: Unit, lane: int, stick: int) -> int:
    """The stamp of the last whole access, then a mark for the last read and write of each granule."""
    core = unit.core
    size = WORD + 2 * MARK * (STICK >> core.granule_shift)
    return core.history + (lane * core.history_sticks + stick) * size


def mark_of(unit: Unit, history: int, byte: int, stores: int) -> int:
    return history + WORD + MARK * (2 * (byte >> unit.core.granule_shift) + stores)


def conflict(unit: Unit, lane: int, address: int, end: int, stores: int) -> int:
    """The stamp of an access by `lane` to these bytes of one stick that the unit is not ordered after."""
    stick = address // STICK
    last = peek(unit.shadow + (stick * CLOCK_LANES + lane) * WORD)
    if not last & PARTIAL:
        return last
    known = peek(unit.clock + lane * WORD)
    history = history_of(unit, lane, stick)
    if peek(history) > known:
        return peek(history)
    epoch = last >> EPOCH_SHIFT
    mark = mark_of(unit, history, address % STICK, 1 - stores)
    while mark < mark_of(unit, history, end - stick * STICK, 0):
        # Marks hold the low bits of an epoch, so they are compared by age.
        if (epoch - peek32(mark)) & 0xFFFFFFFF < epoch - (known >> EPOCH_SHIFT):
            return last
        mark += MARK * (2 - stores)
    return 0


@outlined
def touch_in_detail(op: Access, unit: Unit, address: int, stores: int) -> int:
    rivals = unit.writers
    if stores:
        rivals = unit.others
    end = address + op.size
    while address < end:
        stick = address // STICK
        border = min(end, (stick + 1) * STICK)
        cell = unit.shadow + stick * CLOCK_LANES * WORD
        suspects = later(cell, unit.clock, CLOCK_LANES) & rivals
        while suspects:
            unit.rival_lane = lowest_bit(suspects)
            unit.rival = conflict(unit, unit.rival_lane, address, border, stores)
            if unit.rival:
                return refuse(op, unit, Status.SCRATCHPAD_RACE, address)
            suspects &= suspects - 1
        stamp = unit.stamp + op.site
        if op.exact and border - address < STICK:
            history = history_of(unit, unit.lane // WORD, stick)
            if not peek(cell + unit.lane) & PARTIAL:
                poke(history, peek(cell + unit.lane))
            mark = mark_of(unit, history, address % STICK, stores)
            last = mark_of(unit, history, border - stick * STICK, 0)
            while mark < last:
                poke32(mark, stamp >> EPOCH_SHIFT)
                mark += 2 * MARK
            stamp |= PARTIAL
        poke(cell + unit.lane, stamp)
        address = border
    return 0


def touch(op: Access, unit: Unit, address: int) -> int:
    """Check and record an access to the scratchpad. Returns 0, or the status to stop with."""
    if address < 0 or address > unit.reach - op.size:
        return refuse(op, unit, Status.OUTSIDE_SCRATCHPAD, address)
    rivals = unit.writers
    if STORES:
        rivals = unit.others
    cell = unit.shadow + address // STICK * CLOCK_LANES * WORD
    if op.exact or address % STICK + op.size > STICK or later(cell, unit.clock, CLOCK_LANES) & rivals:
        return touch_in_detail(op, unit, address, STORES)
    poke(cell + unit.lane, unit.stamp + op.site)
    return 0


def access_scratchpad(op: Access, unit: Unit) -> int:
    address = address_of(op, unit)
    fault = touch(op, unit, address)
    if fault:
        return fault
    if STORES:
        copy_inverted(unit.staging, unit.address + op.slot, STICK)
        blend(unit.scratchpad + address, unit.staging, op.size)
    else:
        copy_inverted(unit.address + op.slot, unit.scratchpad + address, STICK)
    return proceed(op, unit)


def access_scratchpad_lanes(op: ListedAccess, unit: Unit) -> int:
    origin = address_of(op, unit)
    lane = 0
    while lane < op.lanes:
        address = origin + peek(unit.address + op.table + lane * WORD)
        fault = touch(op, unit, address)
        if fault:
            return fault
        if STORES:
            copy_inverted(unit.scratchpad + address, unit.address + op.slot + lane * WIDTH, WIDTH)
        else:
            copy_inverted(unit.address + op.slot + lane * WIDTH, unit.scratchpad + address, WIDTH)
        lane += 1
    return proceed(op, unit)


def feed(op: Feed, unit: Unit) -> int:
    """Load and send in one step. If it `SPLATS`, the first `WIDTH` bytes fill the stick."""
    queue = unit.outbox
    if queue.count == queue.depth:
        return stop(op, unit, Status.QUEUE_FULL)
    address = address_of(op, unit)
    fault = touch(op, unit, address)
    if fault:
        return fault
    vector = payload(queue.tail)
    copy_inverted(vector, unit.scratchpad + address, WIDTH)
    if SPLATS:
        repeat(vector, vector, WIDTH, STICK // WIDTH)
    else:
        # The host's own prefetcher cannot follow one stride among all that pass through this handler.
        ahead = address + LOOKAHEAD * op.scale
        prefetch(unit.scratchpad + ahead)
        prefetch(unit.scratchpad + ahead + STICK // 2)
        prefetch(unit.shadow + ahead // STICK * CLOCK_LANES * WORD)
    unit.time += op.cycles
    unit.busy += op.cycles
    enqueue(unit, queue, op.kind)
    return proceed(op, unit)


def unordered(unit: Unit, stamp: int, lane: int) -> int:
    """Whether an access to device memory by the transfer unit in `lane` may be concurrent with this one."""
    if stamp < unit.core.machine.dawn:
        return 0
    if stamp & SHARED or (stamp ^ unit.stamp) & CORE_BITS:
        return 1
    if lane * WORD == unit.lane or stamp <= peek(unit.clock + lane * WORD):
        return 0
    return 1


def access_memory(op: Access, unit: Unit) -> int:
    """Move one stick. Lane 0 of a clock is the unit that reads device memory, and lane 1 writes it.

    Each side publishes its stamp before it looks at the other's, so that of two host threads one must see
    the conflict.
    """
    address = address_of(op, unit)
    machine = unit.core.machine
    region = unit.segment
    if not below(address - region.start, region.size):
        region = Region(machine.regions)
        while not below(address - region.start, region.size):
            region = Region(region.address + Region.SIZE)
            if region.address >= machine.regions_end:
                return refuse(op, unit, Status.OUTSIDE_MEMORY, address)
        unit.segment = region
    if address % STICK:
        return refuse(op, unit, Status.UNALIGNED, address)
    offset = address - region.start
    written = region.shadow + offset // STICK * 2 * WORD
    read = written + WORD
    stamp = unit.stamp + op.site
    if STORES:
        rival = atomic_swap(written, stamp)
        lane = 1
        if not unordered(unit, rival, lane):
            rival = atomic_peek(read)
            lane = 0
    else:
        before = atomic_peek(read)
        if before < machine.dawn or not before & SHARED:
            before = atomic_swap(read, stamp)
            if unordered(unit, before, 0):
                atomic_swap(read, before | SHARED)
        rival = atomic_peek(written)
        lane = 1
    if unordered(unit, rival, lane):
        unit.rival = rival
        unit.rival_lane = lane
        return refuse(op, unit, Status.MEMORY_RACE, address)
    if STORES:
        copy(region.data + offset, unit.address + op.slot, STICK)
    else:
        copy(unit.address + op.slot, region.data + offset, STICK)
    unit.burst += STICK
    return proceed(op, unit)
