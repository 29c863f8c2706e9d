"""The simulated machine's state, as native routines see it."""

from __future__ import annotations

from enum import IntEnum

from .language import Record

# Defaults of the settings that every routine is compiled with.
CLOCK_LANES = 8
TRACING = 0

# A stamp says when, where and by which op memory was accessed: epoch, core, site and a flag, high to low.
# A unit's epoch grows with each message that it sends.
SITE_SHIFT = 1
CORE_SHIFT = 20
EPOCH_SHIFT = 30
EPOCH = 1 << EPOCH_SHIFT
CORE_BITS = EPOCH - (1 << CORE_SHIFT)
SITE_BITS = (1 << CORE_SHIFT) - (1 << SITE_SHIFT)
PARTIAL = 1  # Scratchpad: the access covered part of the stick.
SHARED = 1  # Device memory: several cores have read the stick.

# Instructions that a core may run before Python gets a chance to see an interrupt.
SLICE = 200_000

SPANS = 256  # Kept for each unit's timeline.
CALENDAR = 256  # Separate periods for which device memory may be booked.


class Status(IntEnum):
    """Why a unit stopped. From `LAUNCH` on, its core stops too, and Python decides."""

    FINISHED = 0
    RUNNABLE = 1
    QUEUE_FULL = 2
    QUEUE_EMPTY = 3
    NO_SIGNAL = 4
    TRANSFERRING = 5
    LAUNCH = 6
    SIGNALS_PILED_UP = 7
    FAILED_CHECK = 8
    WRONG_VECTOR = 9
    OUTSIDE_SCRATCHPAD = 10
    OUTSIDE_MEMORY = 11
    UNALIGNED = 12
    SCRATCHPAD_RACE = 13
    MEMORY_RACE = 14


class Unit(Record):
    """An execution unit. Its slots (scalars, vectors and registers) follow it in memory."""

    core: Core
    time: int
    busy: int
    stamp: int
    clock: int  # Address of its vector clock: for each lane, the last stamp known to be in its past.
    lane: int  # Byte offset of its own word in a clock.
    inbox: Channel
    outbox: Channel
    scratchpad: int  # Bytes are held inverted, so that untouched pages read as poison.
    reach: int  # Bytes of it that programs can address.
    shadow: int  # For each stick, a clock of the last access by each unit.
    writers: int  # Bits for the lanes whose accesses conflict with a read of this unit's,
    others: int  # and with a write.
    staging: int  # A stick for passing use.
    bit: int
    position: int
    pc: int
    status: int
    burst: int  # Bytes of device memory moved and not yet paid for in time.
    landed: int  # When everything that it has moved will have arrived.
    moved: int
    segment: Region  # The last one accessed.
    found: int  # What went wrong: an address or a value,
    rival: int  # the stamp of a conflicting access,
    rival_lane: int  # and who made it.
    spans: int
    span_count: int
    span_start: int
    span_busy: int
    gap: int  # A shorter wait does not end a span.


class Core(Record):
    ready: int  # A bit for each unit that may be able to go on.
    fuel: int
    units: int
    stride: int
    unit_count: int
    signals: int  # Channels, by sender and then receiver.
    history: int  # For each lane and stick, the details of partial accesses.
    history_sticks: int
    granule_shift: int
    stopped: int  # The unit that needs Python, or 0.
    machine: Machine


class Channel(Record):
    """A ring of messages from one unit to another."""

    count: int
    depth: int
    head: Message
    tail: Message
    first: int
    end: int
    stride: int
    peers: int  # The bits of both ends.


class Message(Record):
    """The head of a message. The sender's clock follows at `MESSAGE_HEAD`, and then any vector."""

    time: int  # When it was sent; once taken, when its place became free.
    kind: int


MESSAGE_HEAD = 64


class Region(Record):
    """Whole sticks of device memory. Its shadow has the last write and the last read of each."""

    start: int
    size: int
    data: int
    shadow: int


class Span(Record):
    start: int
    end: int
    busy: int


class Period(Record):
    """A time for which device memory is booked, in ticks."""

    start: int
    end: int


class Machine(Record):
    cores: int
    core_count: int
    core_stride: int
    next_core: int
    regions: int
    regions_end: int
    dawn: int  # Stamps below this are from earlier programs.
    work: int  # Instructions run in the last round.
    requests: int
    calendar: int
    calendar_end: int
    ticks_per_cycle: int
    ticks_per_byte: int
    transfer_rate: int
    latency: int
