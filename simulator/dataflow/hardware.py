"""Builds the machine's state for the native routines, and runs programs on it."""

import ctypes
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import numpy as np

from ...dialects import Device
from .assembly import Assembly
from .code import FIRST_SLOT
from .native import channels, scheduler
from .native.jit import Routine, link
from .native.language import STICK, WORD
from .native.memories import MARK
from .native.state import (
    CALENDAR,
    CORE_SHIFT,
    EPOCH,
    MESSAGE_HEAD,
    SPANS,
    Channel,
    Core,
    Machine,
    Message,
    Period,
    Span,
    Status,
    Unit,
)
from .nodes import WIDEST
from .places import CORELET_UNITS, SCRATCHPAD, WRITES, Place, units_of, units_per_core
from .programs import Program, Translation
from .storage import Arena, DeviceMemory, addresses
from .thread import Thread

_ENTRIES = [Routine(f) for f in (scheduler.drive, scheduler.advance, scheduler.settle, scheduler.run_core)]
_FINISH = Routine(channels.finish)
_Entry = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)
_SIGNAL_DEPTH = 16  # To begin with; a channel grows when more signals wait.
_SHORTEST_GAP = 8  # Cycles of waiting that a timeline shows at first.
_CACHE_LINE = 64


def _lines(size: int) -> int:
    """An odd number of cache lines, so that rows of this size do not compete for the same cache sets."""
    return (-(-size // _CACHE_LINE) | 1) * _CACHE_LINE


def host_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Hardware:
    """The cores that a module uses, and one more that runs the host's code."""

    def __init__(self, translation: Translation, memory: DeviceMemory, arena: Arena, trace: bool) -> None:
        self.device: Device = translation.shared.device
        self.memory, self.arena = memory, arena
        threads = [thread for program in translation.programs for thread in program.threads]
        self.core_count = 1 + max((unit.core for thread in threads for unit in thread.units), default=0)
        self.places = [unit for core in range(self.core_count) for unit in units_of(core, self.device)]
        self.per_core = units_per_core(self.device)
        # A lane of the vector clock for each unit on the scratchpad, and one that the vector units share.
        self.lane_places = [unit for unit in units_of(0, self.device) if unit.kind != "sfu"]
        self.clock_lanes = -(-(len(self.lane_places) + 1) // 8) * 8
        self.time = 0

        everyone = [translation.host, *threads]
        needed = dict.fromkeys(op.handler for thread in everyone for op in thread.code.ops if op.handler)
        settings = (("CLOCK_LANES", self.clock_lanes), ("TRACING", int(trace)))
        handlers = link([*_ENTRIES, _FINISH, *needed], settings)
        self._drive, self._advance, self._settle, self._run_core = (_Entry(handlers[e]) for e in _ENTRIES)
        self.assemblies = {thread: Assembly(thread.code, handlers) for thread in everyone}
        self._idle = np.array([handlers[_FINISH], 0], np.int64)

        self._build_units(max((thread.code.size for thread in threads), default=FIRST_SLOT))
        self._build_scratchpads(translation.programs)
        self._build_channels()
        self._build_machine()
        self._build_host(translation.host)

    def _build_units(self, frame_size: int) -> None:
        arena, count, clock_bytes = self.arena, len(self.places), self.clock_lanes * WORD
        stride = _lines(frame_size + WIDEST)  # Whole sticks are accessed even in the last slot.
        self.units = units = arena.records(Unit, count, stride)
        self._frames = units.view(np.uint8).reshape(count, stride)
        self.cores = cores = arena.records(Core, self.core_count, 2 * _lines(Core.SIZE))
        cores["units"], cores["stride"] = addresses(units)[:: self.per_core], stride
        cores["unit_count"] = self.per_core
        units["core"] = np.repeat(addresses(cores), self.per_core)
        units["position"] = np.arange(count) % self.per_core
        units["bit"] = 1 << units["position"]

        own = units_of(0, self.device)
        spare = len(self.lane_places)
        lanes = np.tile(
            [self.lane_places.index(u) if u.kind != "sfu" else spare for u in own], self.core_count
        )
        writers = sum(
            1 << n for n, unit in enumerate(self.lane_places) if WRITES.get(unit.kind) == SCRATCHPAD
        )
        units["lane"] = lanes * WORD
        units["writers"] = writers & ~(1 << lanes)
        units["others"] = ((1 << spare) - 1) & ~(1 << lanes)
        self._clocks = arena.bytes(count * clock_bytes).view(np.int64)
        units["clock"] = self._clocks.ctypes.data + clock_bytes * np.arange(count)
        units["staging"] = arena.rows(count, STICK)
        units["segment"] = addresses(self.memory.regions)[-1]
        self.spans = arena.records(Span, count * SPANS)
        units["spans"], units["gap"] = (
            addresses(self.spans[:1])[0] + SPANS * Span.SIZE * np.arange(count),
            _SHORTEST_GAP,
        )

    def _build_scratchpads(self, programs: Sequence[Program]) -> None:
        """Only as much as the programs' addresses can reach."""
        touches = [
            touch for program in programs for touch in program.sites if touch.view.memory == SCRATCHPAD
        ]
        exact = [touch for touch in touches if touch.op.fields["exact"]]
        reach, detailed = (
            min(self.device.scratchpad_bytes, max([0, *(touch.high for touch in some)]))
            for some in (touches, exact)
        )
        sticks, units, cores = reach // STICK + 2, self.units, self.cores
        units["reach"] = reach
        units["scratchpad"] = np.repeat(self.arena.rows(len(cores), sticks * STICK), self.per_core)
        units["shadow"] = np.repeat(
            self.arena.rows(len(cores), sticks * self.clock_lanes * WORD), self.per_core
        )
        granule = min((touch.view.kind.width for touch in exact), default=STICK)
        cores["granule_shift"], cores["history_sticks"] = granule.bit_length() - 1, detailed // STICK + 1
        size = len(self.lane_places) * (detailed // STICK + 1) * (WORD + 2 * MARK * STICK // granule)
        cores["history"] = [self.arena.bytes(size).ctypes.data for _ in cores] if exact else 0

    def _channels(self, peers: np.typing.ArrayLike, depth: int, payload: int) -> np.typing.NDArray[np.void]:
        bits = np.tile(peers, self.core_count)
        stride = MESSAGE_HEAD + self.clock_lanes * WORD + payload
        made = self.arena.records(Channel, len(bits))
        made["first"] = made["head"] = made["tail"] = self.arena.rows(len(bits), depth * stride)
        made["end"], made["depth"], made["stride"] = made["first"] + depth * stride, depth, stride
        made["peers"] = bits
        return made

    def _build_channels(self) -> None:
        bits = 1 << np.arange(self.per_core)
        self.signals = self._channels((bits[:, None] | bits).ravel(), _SIGNAL_DEPTH, 0)
        self.cores["signals"] = addresses(self.signals)[:: self.per_core**2]
        # Each queue joins a unit to the next one of its corelet.
        self.senders = np.array([n for n, unit in enumerate(self.places) if unit.kind in CORELET_UNITS[:-1]])
        self.queues = self._channels(
            3 << self.senders[self.senders < self.per_core], self.device.queue_depth, STICK
        )
        self.units["outbox"][self.senders] = self.units["inbox"][self.senders + 1] = addresses(self.queues)

    def _build_machine(self) -> None:
        arena, device, regions = self.arena, self.device, addresses(self.memory.regions)
        self.machine = machine = Machine(int(arena.rows(1, Machine.SIZE)[0]))
        self.cores["machine"] = machine.address
        machine.cores, machine.core_stride = self.cores.ctypes.data, self.cores.itemsize
        machine.core_count = self.core_count
        machine.regions, machine.regions_end = int(regions[0]), int(regions[-1])
        machine.requests = int(arena.rows(1, 2 * self.core_count * WORD)[0])
        machine.calendar = int(arena.rows(1, 2 * CALENDAR * Period.SIZE)[0])
        bandwidth = Fraction(min(device.memory_bandwidth, 1 << 20)).limit_denominator(100)
        machine.ticks_per_cycle, machine.ticks_per_byte = bandwidth.as_integer_ratio()
        machine.transfer_rate, machine.latency = device.transfer_bandwidth, device.memory_latency

    def _build_host(self, thread: Thread) -> None:
        frame = self.arena.bytes(thread.code.size + WIDEST)
        frame[FIRST_SLOT : thread.code.size] = self.assemblies[thread].image
        self.host_words = frame.view(np.int64)
        self.host, core = Unit(frame.ctypes.data), Core(int(self.arena.rows(1, Core.SIZE)[0]))
        self.host.core, self.host.bit, self.host.pc = core, 1, self.assemblies[thread].address
        core.units = self.host.address
        self._host_symbols = thread.symbols

    def run_host(self) -> Status:
        """Run the host's code for a while."""
        core = self.host.core
        core.ready, core.stopped = 1, 0
        self._run_core(core.address)
        return Status(self.host.status)

    def start(self, program: Program) -> None:
        """Load a program. All that earlier ones did lies in its past."""
        units, words = self.units, self._frames.view(np.int64)
        self.machine.dawn = dawn = (int(units["stamp"].max()) // EPOCH + 1) * EPOCH
        self.machine.calendar_end = self.machine.calendar
        self._clocks[:] = dawn - 1
        units["stamp"] = dawn | (np.arange(len(units)) // self.per_core) << CORE_SHIFT
        units["time"] = units["landed"] = units["span_start"] = self.time
        units["pc"], units["status"] = self._idle.ctypes.data, Status.FINISHED
        self.signals["count"], self.signals["head"] = 0, self.signals["tail"]
        self.cores["ready"] = (1 << self.per_core) - 1
        for thread in program.threads:
            assembly, rows = self.assemblies[thread], thread.rows
            self._frames[rows, FIRST_SLOT : thread.code.size] = assembly.image
            units["pc"][rows] = assembly.address
            if assembly.table_words:
                words[np.ix_(rows, assembly.table_words)] = assembly.tables
            for key, (slot, _) in thread.symbols.items():
                words[rows, slot // WORD] = self.host_words[self._host_symbols[key][0] // WORD]

    def run(self, helpers: ThreadPoolExecutor, heartbeat: Callable[[], None]) -> Unit | None:
        """Run until nothing moves. Returns the unit that needs attention, if there is one."""
        machine, outcome, was_heavy = self.machine, scheduler.GOING, False
        extra = min(host_threads(), self.core_count) - 1
        while outcome == scheduler.GOING:
            # Light rounds of transfers alternate with heavy ones, so one light round is no reason to stop.
            is_heavy = machine.work >= scheduler.HEAVY_ROUND
            if extra and (is_heavy or was_heavy):
                others = [helpers.submit(self._help) for _ in range(extra)]
                self._advance(machine.address)
                for other in others:
                    if not other.cancel():
                        other.result()
                outcome = self._settle(machine.address)
            else:
                outcome = self._drive(machine.address)
            was_heavy = is_heavy
            heartbeat()
        stopped = self.cores["stopped"]
        return Unit(int(stopped[stopped != 0][0])) if outcome == scheduler.STOPPED else None

    def _help(self) -> None:
        """A method, so that a helper thread keeps all buffers alive even if the run is interrupted."""
        self._advance(self.machine.address)

    def now(self) -> int:
        return int(max(self.units["time"].max(), self.units["landed"].max()))

    def deepen(self, unit: Unit) -> None:
        """Give the unit's full channel of signals more room, and let it go on."""
        channel = Channel(unit.found)
        size, taken = channel.end - channel.first, channel.head.address - channel.first
        first = int(self.arena.rows(1, 2 * size)[0])
        ctypes.memmove(first, channel.head.address, size - taken)
        ctypes.memmove(first + size - taken, channel.first, taken)
        channel.first, channel.end, channel.depth = first, first + 2 * size, 2 * channel.depth
        channel.head, channel.tail = Message(first), Message(first + size)
        unit.core.stopped = 0

    def unit(self, number: int) -> Unit:
        return Unit(self.units.ctypes.data + number * self.units.itemsize)

    def place_of(self, unit: Unit) -> Place:
        return self.places[(unit.address - self.units.ctypes.data) // self.units.itemsize]
