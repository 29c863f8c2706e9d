"""What a location says: the place in the MLIR file, the Python line, and the value's name."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from mlir import ir

Where: TypeAlias = ir.Operation | ir.OpView | ir.Value | ir.Location | None

_MLIR_SUFFIXES = (".mlir", ".ttir", ".ktir", ".dfir", ".mlirbc")
_UNNAMED_FILES = ("<input>", "<stdin>", "-")


class Position(NamedTuple):
    """A place in a text file. Both numbers start at 1, and columns count characters."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


def location_of(where: Where) -> ir.Location | None:
    """The location of an op or a value."""
    return where if where is None or isinstance(where, ir.Location) else where.location


def _parts(location: ir.Location | None, callers: bool) -> Iterator[ir.Location]:
    """A location and those inside it, depth first. A call site leads to its caller or its callee."""
    pending = [] if location is None else [location]
    while pending:
        part = pending.pop()
        yield part
        if part.is_a_fused():
            pending += reversed(part.locations)
        elif part.is_a_name():
            pending.append(part.child_loc)
        elif part.is_a_callsite():
            pending += (part.callee, part.caller) if callers else (part.callee,)


def _positions(where: Where) -> Iterator[Position]:
    for part in _parts(location_of(where), callers=True):
        if part.is_a_file():
            yield Position(part.filename, part.start_line, part.start_col)


def position(where: Where) -> Position | None:
    """Where an op or value stands in the MLIR file that it was read from."""
    return next(_positions(where), None)


def python_position(where: Where) -> Position | None:
    """The Python line that a tracer recorded: of an inlined call, the one in the kernel itself."""
    return next((found for found in _positions(where) if found.file.endswith(".py")), None)


def is_in_mlir_file(location: ir.Location) -> bool:
    """Whether a location already leads to an MLIR file, as those that we print do."""
    found = position(location)
    return found is not None and (found.file.endswith(_MLIR_SUFFIXES) or found.file in _UNNAMED_FILES)


def source_name(where: Where) -> str | None:
    """The name that the source gave a value: Triton's variable, or else its SSA name."""
    names = (part.name_str for part in _parts(location_of(where), callers=False) if part.is_a_name())
    return next(names, None)


def source_excerpt(text: str, at: Position, width: int = 160) -> str:
    """The line of `text` at a position with a caret under the column, or "" if it has no such line."""
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n", at.line)
    if not 0 < at.line <= len(lines):
        return ""
    line = lines[at.line - 1].removeprefix("\ufeff")
    column = min(max(at.column - 1, 0), len(line))
    start = column - width // 2 if column >= width else 0
    shown = "".join(c if c == "\t" or c.isprintable() else " " for c in line[start : start + width])
    indent = "".join(c if c == "\t" else " " for c in shown[: column - start])
    before, after = "..." * (start > 0), "..." * (start + width < len(line))
    return f"{before}{shown}{after}\n{' ' * len(before)}{indent}^"
