"""Prints what stopped a command as a compiler would: the place, the source line and a caret."""

import os
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from mlir import ir

from ..dialects import MAX_FILE_BYTES, Position, StickwiseError, position, python_position, source_excerpt
from .errors import CommandError
from .terminal import Style


@dataclass(frozen=True)
class Diagnostic:
    severity: str  # "error", "warning", "remark" or "note"
    message: str
    location: ir.Location | None = None


def diagnostics_of(error: StickwiseError) -> list[Diagnostic]:
    notes = [Diagnostic("note", *note) for note in error.notes]
    return [Diagnostic("error", error.message, error.location), *notes]


class Printer:
    """`sources` has the bytes of each file read, the program first: standard input cannot be read again."""

    def __init__(self, sources: Mapping[str, bytes]) -> None:
        self.sources = sources
        self.program = next(iter(sources), "stickwise")
        self.style = Style(sys.stderr)

    def exception(self, error: Exception) -> None:
        if isinstance(error, ir.MLIRError):
            error = StickwiseError.from_mlir(error)
        if isinstance(error, StickwiseError):
            self.show(*diagnostics_of(error))
        elif isinstance(error, CommandError):
            print(self._headline(error.subject, "error", str(error)), file=sys.stderr)
        elif isinstance(error, OSError):
            print(self._headline("stickwise", "error", str(error)), file=sys.stderr)
        elif isinstance(error, MemoryError):
            self.show(Diagnostic("error", "this needs more memory than the process can have"))
        else:
            self.show(
                Diagnostic("error", f"internal fault of Stickwise: {type(error).__name__}: {error}"),
                Diagnostic("note", "please report it, with the traceback that STICKWISE_TRACEBACK=1 prints"),
            )

    def show(self, *diagnostics: Diagnostic) -> None:
        for diagnostic in diagnostics:
            print(*self._lines(diagnostic), sep="\n", file=sys.stderr)

    def _lines(self, diagnostic: Diagnostic) -> Iterator[str]:
        at, traced = position(diagnostic.location), python_position(diagnostic.location)
        yield self._headline(at or self.program, diagnostic.severity, diagnostic.message)
        if at:
            yield from self._excerpt(at)
        if traced and traced != at and diagnostic.severity != "note":
            yield self._headline(traced, "note", "traced from this line of Python")
            yield from self._excerpt(traced)

    def _headline(self, place: Position | str, severity: str, message: str) -> str:
        style = self.style
        return f"{style('bold', f'{place}:')} {style(severity, f'{severity}:')} {style('bold', message)}"

    def _excerpt(self, at: Position) -> Iterator[str]:
        data = self.sources.get(at.file) or self._from_disk(at.file)
        if not data or b"\0" in data:  # bytecode has no lines to show
            return
        line, _, caret = source_excerpt(data.decode(errors="replace"), at).partition("\n")
        if caret:
            yield line
            yield self.style("good", caret)

    def _from_disk(self, name: str) -> bytes:
        """A file that a location names, looked for here and beside the program."""
        for path in (name, os.path.join(os.path.dirname(self.program), name)):
            if os.path.isfile(path) and os.access(path, os.R_OK):
                with open(path, "rb") as file:
                    return file.read(MAX_FILE_BYTES)
        return b""
