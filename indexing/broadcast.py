"""Broadcasts over named, symbolic dims: each is a map that drops the dims it adds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .maps import IndexMap


class BroadcastError(ValueError):
    """Shapes, dims or element types that no broadcast connects."""


@dataclass(frozen=True)
class Broadcast:
    """From `source` to `result`, which has the new dims at the positions `added`.

    A dim is a name, or anything that prints as one, such as a sympy symbol.
    """

    source: tuple[str, ...]
    result: tuple[str, ...]
    added: tuple[int, ...]

    @property
    def map(self) -> IndexMap:
        """Result coordinates to source coordinates."""
        return IndexMap.select(len(self.result), map(self.result.index, self.source))

    @staticmethod
    def between(
        source: Sequence[object],
        result: Sequence[object],
        added: Sequence[object] | None = None,
        *,
        elements: tuple[str, str] | None = None,
    ) -> Broadcast:
        """Derives the added dims. If `added` and the two element types are given, they are checked."""
        if elements and elements[0] != elements[1]:
            raise BroadcastError(
                f"a broadcast keeps its element type, but {elements[0]} is not {elements[1]}"
            )
        kept, full = _names(source), _names(result)
        for name in kept:
            if name not in full:
                raise BroadcastError(f"the source has dim {name}, which the result {_shown(full)} lacks")
        derived = tuple(position for position, name in enumerate(full) if name not in kept)
        if added is not None and (stated := _positions(added, full)) != derived:
            raise BroadcastError(
                f"{_shown(kept)} to {_shown(full)} adds dims {list(derived)}, not the stated {list(stated)}"
            )
        return Broadcast(kept, full, derived)

    @staticmethod
    def adding(result: Sequence[object], added: Sequence[object]) -> Broadcast:
        """Derives the source. `added` holds positions in the result, or names of its dims."""
        full = _names(result)
        new = _positions(added, full)
        return Broadcast(tuple(name for position, name in enumerate(full) if position not in new), full, new)


def _shown(names: Sequence[str]) -> str:
    return f"[{', '.join(names)}]"


def _names(dims: Sequence[object]) -> tuple[str, ...]:
    names = tuple(map(str, dims))
    if len(set(names)) != len(names):
        raise BroadcastError(f"two dims of {_shown(names)} have one name, so the map would be a guess")
    return names


def _positions(added: Sequence[object], names: tuple[str, ...]) -> tuple[int, ...]:
    positions = []
    for item in added:
        if isinstance(item, int) and 0 <= item < len(names):
            positions.append(item)
        elif not isinstance(item, int) and str(item) in names:
            positions.append(names.index(str(item)))
        else:
            raise BroadcastError(f"the result {_shown(names)} has no dim {item}")
    if len(set(positions)) != len(positions):
        raise BroadcastError("an added dim is stated twice")
    return tuple(sorted(positions))
