"""What the ops of one run share."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from mlir import ir

from ..indexing import Layout
from .elements import Array, Fault
from .jitter import Jitter
from .memory import Memory

# Programs that exchange values all run at once.
MAX_COOPERATING_PROGRAMS = 4096

Progress = Callable[[int, int | None], None]


@dataclass
class Machine:
    # None for a function on tensors.
    grid: tuple[int, ...] | None
    # For each descriptor or view whose sizes are logical, how its elements lie in memory.
    layouts: dict[ir.Value, Layout] = field(default_factory=dict)
    data_layout: str = "device"
    progress: Progress | None = None
    jitter: Jitter | None = None
    memory: Memory = field(default_factory=Memory)
    communicates: bool = False
    # The first op that divided a lane by zero, and the quotient that such a lane gets.
    zero_divisor: ir.Operation | None = None
    stand_in: int = 0
    # The caller's thread, on which alone `progress` is called.
    thread: int = field(default_factory=threading.get_ident)
    done: int = 0
    ticks: int = 0

    @property
    def programs(self) -> int:
        return math.prod(self.grid or ())

    def extent(self, axis: int) -> int:
        return self.grid[axis] if self.grid and axis < len(self.grid) else 1

    def program_ids(self, programs: Array, axis: int) -> Array:
        """Each program's coordinate on one axis of the grid. x varies fastest."""
        if self.extent(axis) == 1:
            return programs[:1] * 0
        return np.asarray(programs // math.prod((self.grid or ())[:axis]) % self.extent(axis))

    def run_together(self) -> None:
        """Note an op through which programs exchange values."""
        if self.programs > MAX_COOPERATING_PROGRAMS:
            raise Fault(
                f"{self.programs} programs exchange values, past the limit of {MAX_COOPERATING_PROGRAMS}"
            )
        self.communicates = True

    def tick(self) -> None:
        """Note that a loop has gone round, or a structured op has started."""
        if self.progress is not None and threading.get_ident() == self.thread:
            self.ticks += 1
            if self.programs > 1:
                self.progress(self.done, self.programs)
            else:
                self.progress(self.ticks, None)

    def divided_by_zero(self, op: ir.Operation, lanewise: bool) -> int:
        """A kernel's block may overhang its array and so divide by padding, which is harmless if the lane
        is never stored. The host finds out by running it again with another quotient for such lanes."""
        if self.grid is None or not lanewise:
            raise Fault("integer division by zero")
        if self.zero_divisor is None:
            self.zero_divisor = op
        return self.stand_in
