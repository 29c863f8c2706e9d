"""A progress line for long simulations, shown only at a terminal."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[int, int | None], None]

QUIET_SECONDS = 0.5  # a run shorter than this shows nothing
REDRAW_SECONDS = 0.1
BAR_WIDTH = 24
ERASE_LINE = "\r\x1b[K"


@contextmanager
def progress_line(label: str, *, enabled: bool = True) -> Iterator[Progress | None]:
    """A callback for the simulator's `progress`, or None where nobody would see it."""
    if not (enabled and sys.stderr.isatty()):
        yield None
        return
    start = time.monotonic()
    drawn_at = None

    def draw(done: int, total: int | None) -> None:
        nonlocal drawn_at
        elapsed = time.monotonic() - start
        if elapsed < (QUIET_SECONDS if drawn_at is None else drawn_at + REDRAW_SECONDS):
            return
        drawn_at = elapsed
        if total:
            share = min(done / total, 1)
            amount = f"[{'#' * round(share * BAR_WIDTH):<{BAR_WIDTH}}] {share:4.0%}"
        else:
            amount = f"{done:,} steps"
        print(f"{ERASE_LINE}{label} {amount}, {elapsed:.0f} s", end="", file=sys.stderr, flush=True)

    try:
        yield draw
    finally:
        if drawn_at is not None:
            print(ERASE_LINE, end="", file=sys.stderr, flush=True)
