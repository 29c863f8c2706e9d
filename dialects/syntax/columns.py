"""From a position in rewritten text back to the user's own."""

from __future__ import annotations

import re
from functools import cached_property

from ..ops import OLD_NAMES

_TOKEN = re.compile(r'"?([%@#!^]?[\w$.]+)"?|(\S)')
_WRAPPED_LINES = 20
_SHORT = 400  # comparing longer prefixes would take quadratic time on a file that is one line


def _tokens(line: str) -> list[tuple[int, str]]:
    """Each token's offset, and a form of it that rewriting leaves alone."""
    words = [(found.start(), found[1] or found[2]) for found in _TOKEN.finditer(line)]
    return [
        (at, OLD_NAMES.get(word, word).replace("in.", "").removeprefix("ktdf_arch.")) for at, word in words
    ]


class Columns:
    """Rewriting keeps lines, and the order of a token's occurrences in each. That finds it again."""

    def __init__(self, original: str, rewritten: str) -> None:
        self._original, self._rewritten = original, rewritten
        self._moved: dict[int, dict[int, tuple[str, int]]] = {}
        self._places: dict[int, dict[str, list[int]]] = {}

    @cached_property
    def _old_lines(self) -> list[str]:
        return self._original.split("\n")

    @cached_property
    def _new_lines(self) -> list[str]:
        return self._old_lines if self._rewritten is self._original else self._rewritten.split("\n")

    def _offset(self, line: int, byte_column: int) -> tuple[str, int]:
        text = self._new_lines[line - 1] if 0 < line <= len(self._new_lines) else ""
        offset = max(byte_column - 1, 0)
        return text, offset if text.isascii() else len(text.encode()[:offset].decode(errors="ignore"))

    def around(self, line: int, byte_column: int, reach: int = 200) -> tuple[str, str]:
        """The rewritten text just before a position, and from it on."""
        text, offset = self._offset(line, byte_column)
        return text[max(offset - reach, 0) : offset], text[offset : offset + reach]

    def _places_in(self, line: int) -> dict[str, list[int]]:
        if line not in self._places:
            places = self._places[line] = {}
            for offset, token in _tokens(self._old_lines[line - 1]):
                places.setdefault(token, []).append(offset)
        return self._places[line]

    def original(self, line: int, byte_column: int, wrapped: bool = False) -> tuple[int, int]:
        """The line and column in the user's text, for a position as MLIR counts it.

        With `wrapped`, the token may be inside an op, and so have come from one of its later lines.
        """
        if not 0 < line <= len(self._old_lines):
            return min(max(line, 1), len(self._old_lines)), 1
        new, offset = self._offset(line, byte_column)
        old = self._old_lines[line - 1]
        if new is old or (offset < _SHORT and old[:offset] == new[:offset]):
            return line, offset + 1
        if line not in self._moved:
            seen: dict[str, int] = {}
            moved = self._moved[line] = {}
            for at, token in _tokens(new):
                seen[token] = seen.get(token, -1) + 1
                moved[at] = token, seen[token]
        if wrapped:  # MLIR blames some faults on the punctuation after them, which says little about where
            words = [at for at, (token, _) in self._moved[line].items() if at <= offset and len(token) > 1]
            offset = max(words, default=offset)
        token, occurrence = self._moved[line].get(offset, ("", 0))
        last = min(line + _WRAPPED_LINES, len(self._old_lines)) if wrapped else line
        for candidate in range(line, last + 1):
            if places := self._places_in(candidate).get(token):
                return candidate, places[min(occurrence, len(places) - 1)] + 1
        return line, len(old) - len(old.lstrip()) + 1
