"""A cursor over MLIR text. It finds where operands, types and attributes end; MLIR reads what they mean."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import TypeVar

T = TypeVar("T")

# One that is not closed runs to the end of its line, where MLIR will report it.
STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
SSA_NAME = r"%(?:\d++|(?:[\w$.]++|-(?!>))++)"
OPERAND = re.compile(SSA_NAME + r"(?:#\d+)?")
KEYWORD = re.compile(r"[A-Za-z_][\w$.]*")
QUOTED = re.compile(STRING)
SYMBOL = re.compile(rf"@(?:[A-Za-z_][\w$.]*|{STRING})")
INTEGER = re.compile(r"-?\d{1,19}\b")

_SPACE = re.compile(r"\s*")
_KEY = re.compile(rf"[A-Za-z_][\w$.]*|{STRING}")
_HEAD = re.compile(r"[!#]?[A-Za-z_][\w$.]*")
_FLAT_ANGLES = re.compile(r'<[^<>()"]*(?<!-)>')
_PUNCTUATION = re.compile(rf'{STRING}|->|[<>]=(?!\s*")|[][(){{}}<>,]')
_CLOSER = {"(": ")", "[": "]", "{": "}", "<": ">"}
_NEXT_WORD = re.compile(r"[%@#!^]?[\w$.]{1,40}|\S")
_ALIAS_DEFINITION = re.compile(r"([#!][A-Za-z_][\w$]*)\s*=\s*(?!loc\b)(?=\S)")


class Malformed(Exception):
    """Text that does not follow the syntax, and the offset of the fault."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.message = message
        self.offset = offset


class Scanner:
    """Reads text that has no comments. `offset` is the next token's start, and `end` the last one's end."""

    def __init__(self, text: str, aliases: Mapping[str, str] | None = None, offset: int = 0) -> None:
        self.text = text
        self.aliases = aliases or {}
        self.offset = self.end = offset
        self.move(offset)

    def move(self, end: int) -> None:
        self.end = end
        self.offset = _SPACE.match(self.text, end).end()  # type: ignore[union-attr]

    def expected(self, what: str) -> Malformed:
        found = _NEXT_WORD.match(self.text, self.offset)
        if not found:
            return Malformed(f"expected {what}, but the file ends", self.end)
        wraps = "\n" in self.text[self.end : self.offset]
        return Malformed(f"expected {what}, found '{found[0]}'", self.end if wraps else self.offset)

    def at(self, token: str) -> bool:
        if not self.text.startswith(token, self.offset):
            return False
        if not token[-1].isalnum():
            return True
        word = KEYWORD.match(self.text, self.offset)
        return word is not None and word[0] == token

    def take(self, token: str) -> bool:
        if not self.at(token):
            return False
        self.move(self.offset + len(token))
        return True

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise self.expected(f"'{token}'")

    def match(self, pattern: re.Pattern[str], what: str) -> str:
        found = pattern.match(self.text, self.offset)
        if not found:
            raise self.expected(what)
        self.move(found.end())
        return found[0]

    def separated(self, item: Callable[[], T]) -> list[T]:
        """One or more items with commas between them."""
        items = [item()]
        while self.take(","):
            items.append(item())
        return items

    def enclosed(self, opener: str, item: Callable[[], T]) -> list[T]:
        """Any number of items in brackets."""
        self.expect(opener)
        items = [] if self.at(_CLOSER[opener]) else self.separated(item)
        self.expect(_CLOSER[opener])
        return items

    def operand(self) -> str:
        return self.match(OPERAND, "an operand")

    def _balanced(self, whole_item: bool) -> int:
        """The end of the bracket that opens here, or of the list item that starts here."""
        opened: list[re.Match[str]] = []
        for found in _PUNCTUATION.finditer(self.text, self.offset):
            token = found[0]
            if token in _CLOSER:
                opened.append(found)
            elif len(token) > 1:
                continue
            elif not opened:
                return found.start()
            elif token != ",":
                opener = opened.pop()
                if _CLOSER[opener[0]] != token:
                    raise Malformed(f"this '{opener[0]}' is closed by '{token}'", opener.start())
                if not opened and not whole_item:
                    return found.end()
        if opened:
            raise Malformed(f"this '{opened[-1][0]}' is never closed", opened[-1].start())
        return len(self.text)

    def _up_to(self, end: int) -> str:
        text = self.text[self.offset : end].rstrip()
        self.move(self.offset + len(text))
        return text.replace("\n", " ")

    def bracketed(self, opener: str) -> str:
        """A bracket and all that it holds."""
        if not self.at(opener):
            raise self.expected(f"'{opener}'")
        flat = _FLAT_ANGLES.match(self.text, self.offset)
        if not flat and self.text.startswith("<=", self.offset):
            raise self.expected(f"'{opener}'")
        return self._up_to(flat.end() if flat else self._balanced(whole_item=False))

    def item(self, what: str) -> str:
        """All up to the comma or bracket that ends an item of a list."""
        text = self._up_to(self._balanced(whole_item=True))
        if not text:
            raise self.expected(what)
        return text

    def named(self, what: str) -> str:
        """A name with optional parameters in angle brackets: the shape of most types and attributes."""
        head = self.match(_HEAD, what)
        return head + self.bracketed("<") if self.text.startswith("<", self.offset) else head

    def type(self) -> str:
        """A type, with an alias replaced by what it stands for."""
        if self.text.startswith("(", self.offset):
            inputs = self.bracketed("(")
            self.expect("->")
            return f"{inputs} -> {self.bracketed('(') if self.at('(') else self.type()}"
        text = self.named("a type")
        return self.aliases.get(text, text)

    def result_types(self) -> list[str]:
        return self.enclosed("(", self.type) if self.at("(") else [self.type()]

    def _entry(self, into: dict[str, str]) -> None:
        start = self.offset
        key = self.match(_KEY, "an attribute name")
        if key in into:
            raise Malformed(f"attribute '{key}' is given twice", start)
        into[key] = self.item(f"a value for '{key}'") if self.take("=") else ""

    def dictionary(self, into: dict[str, str]) -> None:
        """Adds the entries of `{key = value, ...}`. A unit attribute has the value ""."""
        self.enclosed("{", lambda: self._entry(into))

    def location(self) -> str:
        """A trailing ` loc(...)`, or ""."""
        return " loc" + self.bracketed("(") if self.take("loc") else ""


def dictionary_text(entries: Mapping[str, str]) -> str:
    return "{" + ", ".join([f"{key} = {value}" if value else key for key, value in entries.items()]) + "}"


def read_aliases(text: str) -> dict[str, str]:
    """The type, map, set and dictionary aliases of a file. Other attributes are never looked into."""
    aliases: dict[str, str] = {}
    scanner = Scanner(text, aliases)
    for found in _ALIAS_DEFINITION.finditer(text):
        if found.start() < scanner.end:
            continue
        scanner.move(found.end())
        if scanner.at("{"):
            aliases[found[1]] = scanner.bracketed("{")
        elif found[1][0] == "!" or text.startswith(("affine_", "#"), scanner.offset):
            value = scanner.named("an attribute") if found[1][0] == "#" else scanner.type()
            aliases[found[1]] = aliases.get(value, value)
    return aliases
