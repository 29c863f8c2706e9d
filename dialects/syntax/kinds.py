"""Kinds of attribute: how each is checked in memory, and how it is written outside the dictionary."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass

from mlir import ir

from .scanner import INTEGER, KEYWORD, QUOTED, SYMBOL, Malformed, Scanner

_FLOAT = re.compile(r"0x[0-9A-Fa-f]+|-?\d+(?:\.\d*(?:[eE][-+]?\d+)?)?")


@dataclass(frozen=True)
class Kind:
    """`read` turns custom syntax into an attribute's text; `write` is its inverse, or None if it has none."""

    description: str
    holds: Callable[[ir.Attribute], bool]
    read: Callable[[Scanner], str] = lambda scanner: scanner.named("an attribute")
    write: Callable[[str], str | None] = lambda text: text
    names: dict[int, str] | None = None


def _instance(description: str, *classes: type) -> Kind:
    return Kind(description, lambda attribute: isinstance(attribute, classes))


def _is_integer(attribute: ir.Attribute) -> bool:
    if not isinstance(attribute, ir.IntegerAttr):
        return False
    return not isinstance(attribute.type, ir.IntegerType) or attribute.type.width <= 64


def array_of(kind: Kind) -> Kind:
    return Kind(
        f"a list, each entry {kind.description}",
        lambda attribute: isinstance(attribute, ir.ArrayAttr) and all(map(kind.holds, attribute)),
        lambda scanner: scanner.bracketed("["),
    )


def _one_of(scanner: Scanner, words: list[str]) -> str:
    start = scanner.offset
    word = scanner.match(KEYWORD, f"one of {', '.join(words)}")
    if word not in words:
        raise Malformed(f"expected one of {', '.join(words)}, found '{word}'", start)
    return word


def enum(words: str, first: int = 0, **others: int) -> Kind:
    """An i32 whose values, from `first` on, are written as `words`."""
    numbers = {word: first + i for i, word in enumerate(words.split())} | others
    names = {number: word for word, number in numbers.items()}
    return Kind(
        "one of " + ", ".join(f"{number} ({word})" for number, word in names.items()),
        lambda attribute: _is_integer(attribute) and ir.IntegerAttr(attribute).value in names,
        lambda scanner: f"{numbers[_one_of(scanner, list(numbers))]} : i32",
        {f"{number} : i32": word for number, word in names.items()}.get,
        names,
    )


def keyword(spelling: str, words: str) -> Kind:
    """An opaque attribute, `spelling` with one of `words` in place of its `{}`."""
    written = {spelling.format(word): word for word in words.split()}
    return Kind(
        f"{spelling.format('NAME')}, with NAME one of {', '.join(words.split())}",
        lambda attribute: str(attribute) in written,
        lambda scanner: spelling.format(_one_of(scanner, words.split())),
        written.get,
    )


def _read_float(scanner: Scanner) -> str:
    text = scanner.match(_FLOAT, "a number")
    return text if "." in text or "x" in text else text + ".0"


def _without_type(text: str) -> str:
    return text.partition(" : ")[0]


ANY = Kind("an attribute", lambda attribute: True)
BOOL = _instance("true or false", ir.BoolAttr)
FLAG = _instance("a unit attribute", ir.UnitAttr, ir.BoolAttr)
MAP = _instance("an affine map", ir.AffineMapAttr)
SET = _instance("an affine set", ir.IntegerSetAttr)
DICTIONARY = _instance("a dictionary", ir.DictAttr)
I32_ARRAY = _instance("an array<i32: ...>", ir.DenseI32ArrayAttr)
I64_ARRAY = _instance("an array<i64: ...>", ir.DenseI64ArrayAttr)
INT = Kind("an integer", _is_integer, lambda scanner: scanner.match(INTEGER, "an integer"), _without_type)
FLOAT = Kind("a float", lambda attribute: isinstance(attribute, ir.FloatAttr), _read_float, _without_type)
F32 = Kind("a float", FLOAT.holds, lambda scanner: _read_float(scanner) + " : f32", _without_type)
TEXT = Kind(
    "a string",
    lambda attribute: isinstance(attribute, ir.StringAttr),
    lambda scanner: scanner.match(QUOTED, "a string"),
)
NAME = Kind(
    "a string",
    TEXT.holds,
    lambda scanner: name if (name := scanner.match(SYMBOL, "a @name")[1:])[0] == '"' else f'"{name}"',
    lambda text: "@" + (text[1:-1] if text.isascii() and KEYWORD.fullmatch(text[1:-1]) else text),
)
REFERENCE = Kind(
    "a @name",
    lambda attribute: isinstance(attribute, ir.FlatSymbolRefAttr),
    lambda scanner: scanner.match(SYMBOL, "a @name"),
)
FUNCTION_TYPE = Kind(
    "a function type",
    lambda attribute: isinstance(attribute, ir.TypeAttr) and isinstance(attribute.value, ir.FunctionType),
)
