"""Spreads independent pieces of one large op over the host's cores. NumPy's loops release the GIL."""

import contextvars
import itertools
import os
import threading
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from .arrays import Box

_MOST_THREADS = 8


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class _SerialBlas:
    """Holds BLAS to one thread while any of ours is in it. Its own threads spin as they wait for one
    another, which makes a product many times slower whenever another process wants a core."""

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    @cached_property
    def controller(self) -> Any:
        from threadpoolctl import ThreadpoolController

        return ThreadpoolController()

    def __enter__(self) -> None:
        with self.lock:
            if not self.users:
                self.limit = self.controller.limit(limits=1, user_api="blas")
            self.users += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.users -= 1
            if not self.users:
                self.limit.restore_original_limits()


serial_blas = _SerialBlas()


def for_each(work: Callable[[Box], None], pieces: Iterable[Box], per_thread: int | None) -> None:
    """Call `work` on every piece. If any fail, the earliest one's error is raised, whatever the timing.

    It takes `per_thread` pieces to pay for a thread; with None, they are done in turn.
    """
    pieces = iter(pieces)
    first = list(itertools.islice(pieces, _MOST_THREADS * (per_thread or 0)))
    count = len(first) // (per_thread or 1)
    count = min(count, _cores()) if count > 1 else 1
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
