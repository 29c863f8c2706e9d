"""A progress line for long simulations, shown only at a terminal."""

import sys
import threading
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
    start, finished, amount = time.monotonic(), threading.Event(), ""

    def record(done: int, total: int | None) -> None:
        nonlocal amount
        if total:
            share = min(done / total, 1)
            amount = f"[{'#' * round(share * BAR_WIDTH):<{BAR_WIDTH}}] {share:4.0%}, "
        else:
            amount = f"{done:,} steps, "

    # A thread draws, so the clock also moves while the simulator is packing arrays and reports nothing.
    def draw() -> None:
        if finished.wait(QUIET_SECONDS):
            return
        while not finished.is_set():
            _redraw(f"{label}: {amount}{time.monotonic() - start:.0f} s")
            finished.wait(REDRAW_SECONDS)
        _redraw("")

    drawer = threading.Thread(target=draw, daemon=True)
    drawer.start()
    try:
        yield record
    finally:
        finished.set()
        drawer.join()


def _redraw(text: str) -> None:
    print(ERASE_LINE + text, end="", file=sys.stderr, flush=True)
