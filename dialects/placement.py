"""Gives each op and block argument a location that holds its place in the user's file, and its name."""

from __future__ import annotations

import re

from mlir import ir

from .locations import is_in_mlir_file, source_name
from .syntax.columns import Columns
from .syntax.scanner import SSA_NAME, STRING
from .verifier import FUNCTIONS, operations

_INSIDE = rf'(?:[^()"]++|{STRING}|\({{}}\))*+'
_NESTED = _INSIDE.format(_INSIDE.format(_INSIDE.format(rf'(?:[^()"]++|{STRING})*+')))
_LOCATION = re.compile(rf"{STRING}|[=,\[(]\s*+loc\b|(?<![\w.%#!@^$-])(loc\s*+\()({_NESTED}\))?")
_ANY_LOCATION = re.compile(r"loc\s*+\(")
_PARENTHESIS = re.compile(rf"{STRING}|[()]")
_ARGUMENT = re.compile(SSA_NAME)
_RESULT = re.compile(rf"({SSA_NAME})(?::\d+)?(?:\s*,\s*{SSA_NAME}(?::\d+)?)*\s*=\s*\Z")
_NUMBERED = re.compile(r"%(?:arg)?\d+")


def _closer(text: str, offset: int) -> int:
    depth = 1
    for found in _PARENTHESIS.finditer(text, offset):
        depth += (found[0] == "(") - (found[0] == ")")
        if not depth:
            return found.end()
    return len(text)


def without_locations(text: str) -> str:
    """`text` with blanks for the locations that follow ops and arguments. All else stays where it is."""
    if not _ANY_LOCATION.search(text):
        return text
    pieces: list[str] = []
    done = 0
    for found in _LOCATION.finditer(text):
        if found[1] and found.start() >= done:
            start, end = found.start(), found.end() if found[2] else _closer(text, found.end())
            written = text[start:end]
            blanks = "\n".join([" " * len(line.encode()) for line in written.split("\n")])
            pieces += text[done:start], blanks
            done = end
    return "".join([*pieces, text[done:]]) if pieces else text


class Placer:
    """Turns MLIR's positions in the rewritten text into locations."""

    def __init__(self, filename: str, columns: Columns, value_names: bool) -> None:
        self.filename = filename
        self._columns = columns
        self._value_names = value_names
        self._kept: dict[ir.Attribute, bool] = {}

    def locate(self, parsed: ir.Location, recorded: ir.Location | None, wrapped: bool = False) -> ir.Location:
        """The user's position for one that MLIR's parser gave, fused with what the file recorded there."""
        context = parsed.context
        at = (
            self._columns.original(parsed.start_line, parsed.start_col, wrapped)
            if parsed.is_a_file()
            else (1, 1)
        )
        here = ir.Location.file(self.filename, *at, context=context)
        if recorded is None or recorded == parsed:
            return here
        key = recorded.attr
        if key not in self._kept:
            self._kept[key] = is_in_mlir_file(recorded)
        return recorded if self._kept[key] else ir.Location.fused([here, recorded], context=context)

    def character_at(self, parsed: ir.Location) -> str:
        """The character at a position that MLIR's parser gave, or "" at the end of a line."""
        return self._columns.around(parsed.start_line, parsed.start_col)[1][:1]

    def _is_right(self, parsed: ir.Location) -> bool:
        at = parsed.start_line, parsed.start_col
        return self._columns.original(*at) == at and parsed.filename == self.filename

    def _named(self, location: ir.Location, parsed: ir.Location, result: bool) -> ir.Location:
        if not parsed.is_a_file() or source_name(location):
            return location
        before, after = self._columns.around(parsed.start_line, parsed.start_col)
        found = _RESULT.search(before) if result else _ARGUMENT.match(after)
        if not found or _NUMBERED.fullmatch(name := found[result]):
            return location
        return ir.Location.name(name[1:], location, context=location.context)

    def _arguments(self, op: ir.Operation, twin: ir.Operation) -> None:
        named = self._value_names or op.name in FUNCTIONS
        for region, twin_region in zip(op.regions, twin.regions, strict=True):
            for block, twin_block in zip(region.blocks, twin_region.blocks, strict=True):
                for argument, twin_argument in zip(block.arguments, twin_block.arguments, strict=True):
                    parsed = twin_argument.location
                    if parsed.is_a_file():
                        location = self.locate(parsed, argument.location)
                        argument.set_location(self._named(location, parsed, False) if named else location)

    def place(self, module: ir.Module, bare: ir.Module | None, every_op: bool) -> None:
        """Relocates `module`, given the same module as read without its locations, if it had any."""
        if not every_op:
            for function in operations(module, stop_at=FUNCTIONS):
                if function.name in FUNCTIONS:
                    self._arguments(function, function)
            return
        ops = operations(module)
        for op, twin in zip(ops, operations(bare) if bare else ops, strict=True):
            parsed = twin.location
            if len(op.regions):
                self._arguments(op, twin)
            if parsed.is_a_file() and (bare or self._value_names or not self._is_right(parsed)):
                location = self.locate(parsed, op.location if bare else None)
                op.location = self._named(location, parsed, True) if self._value_names else location
