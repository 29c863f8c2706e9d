"""Spreads independent pieces of one large op over the host's cores. NumPy's loops release the GIL."""

import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Iterable

from .arrays import Box

_MOST_THREADS = 8
# Starting a thread costs about as much as one piece.
_PIECES_PER_THREAD = 8


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def for_each(work: Callable[[Box], None], pieces: Iterable[Box], *, in_turn: bool = False) -> None:
    """Call `work` on every piece. If any fail, the earliest one's error is raised, whatever the timing."""
    pieces = iter(pieces)
    first = list(itertools.islice(pieces, _MOST_THREADS * _PIECES_PER_THREAD))
    count = (
        1
        if in_turn or len(first) < 2 * _PIECES_PER_THREAD
        else min(_cores(), len(first) // _PIECES_PER_THREAD)
    )
    queue, lock = enumerate(itertools.chain(first, pieces)), threading.Lock()
    errors: dict[int, BaseException] = {}

    def drain() -> None:
        index = -1
        try:
            while not errors:
                with lock:
                    index, piece = next(queue, (-1, ()))
                if index < 0:
                    return
                work(piece)
        except BaseException as error:  # Ctrl-C too: it must stop the other threads
            errors[index] = error

    # NumPy keeps its handling of float errors in a context variable.
    helpers = [
        threading.Thread(target=contextvars.copy_context().run, args=(drain,)) for _ in range(count - 1)
    ]
    for helper in helpers:
        helper.start()
    drain()
    for helper in helpers:
        helper.join()
    if errors:
        raise errors[min(errors, key=lambda index: (isinstance(errors[index], Exception), index))]
