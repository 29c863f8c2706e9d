"""Limits on a file, checked before MLIR's parser sees it: that recurses without bound, and dies of it."""

from __future__ import annotations

import re
from itertools import accumulate

from .fatal import check_fatal_mistakes
from .syntax.scanner import STRING, Malformed

MAX_FILE_BYTES = 256 << 20
MAX_NESTING = 100
MAX_RANK = 24
MAX_AFFINE_OPERATORS = 1000
MAX_ALIAS_DEPTH = 1000
MAX_ALIAS_PARTS = 10_000

_STRING = re.compile(STRING)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"([{<>}])"))
_STEPS = bytes.maketrans(b"([{<>}])", b"\x01\x01\x01\x01\xff\xff\xff\xff")
_BRACKET = re.compile(r"->|[<>]=|([(\[{<])|([)\]}>])")
_HIGH_RANK = re.compile(rf"x\s*+(?:\[?[\d?]++\]?\s*+x\s*+){{{MAX_RANK}}}")
_NOT_OPERATORS = bytes(set(range(256)) - set(b"+-*,:=\x01"))
_OPERATORS = bytes.maketrans(b"-*\x01", b"+++")
_ALIAS = re.compile(r"[#!][A-Za-z_][\w$-]*+")
_ALIAS_DEFINITION = re.compile(rf"({_ALIAS.pattern})\s*+=\s*+")
_NEXT_OP = re.compile(r"\b(?:module|func)\b|%")


def _check_nesting(text: str, code: bytes) -> None:
    brackets = (
        code.replace(b"->", b"").replace(b">=", b"").replace(b"<=", b"").translate(_STEPS, _NOT_BRACKETS)
    )
    if max(accumulate(memoryview(brackets).cast("b")), default=0) <= MAX_NESTING:
        return
    depth = 0
    for found in _BRACKET.finditer(text):
        depth += bool(found[1]) - bool(found[2])
        if depth > MAX_NESTING:
            raise Malformed(
                f"brackets and regions nest deeper than the limit of {MAX_NESTING}", found.start()
            )


def _check_expressions(text: str, code: bytes) -> None:
    operators = code.replace(b"div", b"\x01").replace(b"mod", b"\x01").translate(_OPERATORS, _NOT_OPERATORS)
    if b"+" * MAX_AFFINE_OPERATORS not in operators:
        return
    for found in re.finditer(r"[^,:=]+", text):
        if sum(map(found[0].count, ("+", "-", "*", "div", "mod"))) >= MAX_AFFINE_OPERATORS:
            raise Malformed(
                f"an expression reaches the limit of {MAX_AFFINE_OPERATORS} operators", found.start()
            )


def _openers(text: str) -> int:
    return text.count("(") + text.count("[") + text.count("{") + text.count("<")


def _check_aliases(text: str) -> None:
    """A few lines of aliases, each made of the one before, can spell an attribute larger than any file."""
    sizes: dict[str, tuple[int, int]] = {}
    pieces = _ALIAS_DEFINITION.split(text)
    for name, following in zip(pieces[1::2], pieces[2::2], strict=True):
        line = following.partition("\n")[0]
        closers = sum(map(line.count, ")]}>")) - line.count("->") - line.count(">=")
        ends_here = closers >= _openers(line) > 0 and not following[len(line) :].lstrip().startswith(
            ("->", ":")
        )
        value = line if ends_here else _NEXT_OP.split(following, 1)[0]
        inner = [sizes[used] for used in _ALIAS.findall(value) if used in sizes]
        depth = max([depth for depth, _ in inner], default=0) + min(_openers(value), MAX_NESTING)
        sizes[name] = depth, 1 + sum([parts for _, parts in inner])
        if depth > MAX_ALIAS_DEPTH or sizes[name][1] > MAX_ALIAS_PARTS:
            limits = f"{MAX_ALIAS_DEPTH} levels and {MAX_ALIAS_PARTS} parts"
            at = next(found.start() for found in _ALIAS_DEFINITION.finditer(text) if found[1] == name)
            raise Malformed(f"the alias {name} stands for more than the limit of {limits}", at)


def check_limits(text: str) -> None:
    """Refuses text, without its comments, that is past a limit."""
    if '"' in text:
        text = _STRING.sub(lambda found: " " * len(found[0]), text)
    code = text.encode()
    _check_nesting(text, code)
    _check_expressions(text, code)
    _check_aliases(text)
    if found := _HIGH_RANK.search(text):
        raise Malformed(f"this type has more dims than the limit of {MAX_RANK}", found.start())
    check_fatal_mistakes(text)
