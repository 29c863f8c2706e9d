"""Limits on a file, checked before MLIR's parser sees it: that recurses without bound, and dies of it."""

from __future__ import annotations

import re
from itertools import accumulate

from .syntax.scanner import STRING, Malformed

MAX_FILE_BYTES = 256 << 20
MAX_NESTING = 100
MAX_RANK = 24
MAX_AFFINE_OPERATORS = 1000

_STRING = re.compile(STRING)
_NOT_BRACKETS = bytes(set(range(256)) - set(b"([{<>}])"))
_STEPS = bytes.maketrans(b"([{<>}])", b"\x01\x01\x01\x01\xff\xff\xff\xff")
_BRACKET = re.compile(r"->|[<>]=|([(\[{<])|([)\]}>])")
_HIGH_RANK = re.compile(rf"x\s*+(?:\[?[\d?]++\]?\s*+x\s*+){{{MAX_RANK}}}")
_NOT_OPERATORS = bytes(set(range(256)) - set(b"+-*,:=\x01"))
_OPERATORS = bytes.maketrans(b"-*\x01", b"+++")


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


def check_limits(text: str) -> None:
    """Refuses text, without its comments, that is past a limit."""
    if '"' in text:
        text = _STRING.sub(lambda found: " " * len(found[0]), text)
    code = text.encode()
    _check_nesting(text, code)
    _check_expressions(text, code)
    if found := _HIGH_RANK.search(text):
        raise Malformed(f"this type has more dims than the limit of {MAX_RANK}", found.start())
