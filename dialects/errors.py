"""The exception that every refusal of the user's input raises."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

from mlir import ir

from .context import shared_context
from .locations import Position, Where, location_of, position, python_position


class Note(NamedTuple):
    """A second place that bears on an error."""

    message: str
    location: ir.Location | None


class StickwiseError(Exception):
    """A refusal. It keeps locations and no ops, so it outlives the module that it is about."""

    def __init__(self, message: str, where: Where = None, notes: Iterable[tuple[str, Where]] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.location = location_of(where)
        self.notes = tuple(Note(text, location_of(place)) for text, place in notes)

    @classmethod
    def from_mlir(cls, error: ir.MLIRError) -> StickwiseError:
        """The first diagnostic of a failure in MLIR's own parser, verifier or passes."""
        if not error.error_diagnostics:
            return cls(error.message)
        first = error.error_diagnostics[0]
        bulky = ("see current operation", "Available dialects")
        notes = [(note.message, note.location) for note in first.notes if not note.message.startswith(bulky)]
        return cls(first.message, first.location, notes)

    @property
    def position(self) -> Position | None:
        """The place in the MLIR file."""
        return position(self.location)

    @property
    def python_position(self) -> Position | None:
        """The Python line behind that place, if the file records one."""
        return python_position(self.location)

    def __reduce__(self) -> tuple[Any, ...]:
        """Locations belong to a context, so what goes to another process is the positions in them."""
        places = [(self.message, self.location), *self.notes]
        return _restored, (type(self), [(text, position(at), python_position(at)) for text, at in places])

    def __str__(self) -> str:
        lines = [_line("error", self.message, self.location)]
        return "\n".join(lines + [_line("note", *note) for note in self.notes])


def _restored(
    kind: type[StickwiseError], places: list[tuple[str, Position | None, Position | None]]
) -> StickwiseError:
    context = shared_context()
    located = []
    for text, *positions in places:
        files = [ir.Location.file(*at, context=context) for at in positions if at]
        located.append((text, ir.Location.fused(files, context=context) if files else None))
    error = kind.__new__(kind)
    StickwiseError.__init__(error, *located[0], located[1:])
    return error


def _line(severity: str, message: str, location: ir.Location | None) -> str:
    at = position(location)
    return f"{at}: {severity}: {message}" if at else f"{severity}: {message}"
