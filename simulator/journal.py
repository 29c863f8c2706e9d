"""Lets several trips of a loop run side by side, by holding their stores back until all have ended."""

import numpy as np

from .elements import Array, Fault


class Journal:
    """Side by side, trips compute what they would in turn, unless one reads what another writes. So no
    buffer may be both read and written, and stores are then made in the order of their trips."""

    def __init__(self) -> None:
        self._read: set[object] = set()
        self._stores: dict[object, list[tuple[Array, Array, Array, Array]]] = {}

    def note_read(self, buffer: object) -> None:
        self._read.add(buffer)
        self._check(buffer)

    def hold(self, buffer: object, target: Array, offsets: Array, values: Array, trips: Array) -> None:
        """Hold back `target[offsets] = values`. `trips` says, in ascending order, whose each entry is."""
        self._stores.setdefault(buffer, []).append((target, offsets, values, trips))
        self._check(buffer)

    def _check(self, buffer: object) -> None:
        if buffer in self._read and buffer in self._stores:
            raise Fault("a trip of the loop may read what another writes")

    def commit(self, count: int) -> None:
        for stores in self._stores.values():
            turns = np.arange(count + 1) if len(stores) > 1 else np.array([0, count])
            bounds = [np.searchsorted(trips, turns).tolist() for *_, trips in stores]
            for turn in range(len(turns) - 1):
                for (target, offsets, values, _), cuts in zip(stores, bounds, strict=True):
                    rows = slice(cuts[turn], cuts[turn + 1])
                    target[offsets[rows]] = values[rows]
