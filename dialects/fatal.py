"""Mistakes on which MLIR's own parser or verifier fails an assertion, and so takes the process down.

The known ones are refused in the text, before MLIR sees it. A command can also report any other.
"""

from __future__ import annotations

import ctypes
import math
import os
import re
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .syntax.scanner import Malformed

MAX_ELEMENTS = 1 << 56

_LIST = r"\[\s*+(?:\d{1,9}+\s*+(?:,\s*+\d{1,9}+\s*+)*+)?\]"
_ESCAPES = re.compile(r"((?:\\[0-9A-Fa-f]{2})++)|\\.")


class _Mistake(NamedTuple):
    word: str  # where it starts; searching for a plain word is fast
    rest: str  # a pattern for what follows
    message: str
    is_wrong: Callable[[str], bool] = lambda rest: True


def _numbers(text: str) -> list[int]:
    return [int(digits[:20]) for digits in re.findall(r"\d+", text)]


def _no_distinct_dims(rest: str) -> bool:
    return not re.search(_LIST, rest) or len(set(_numbers(rest))) < len(_numbers(rest))


def _no_grouping(rest: str) -> bool:
    groups = rest[rest.index("[") + 1 : -1]
    numbers = _numbers(groups)
    return bool(re.search(r"-|\[\s*\]", groups)) or numbers != list(range(len(numbers)))


def _unpaired_operands(rest: str) -> bool:
    counts = [operands.count("%") for operands in re.findall(r"\b(?:ins|outs)\s*\(([^:)]*)", rest)]
    return len(counts) != 2 or counts[0] != counts[1] or not counts[0]


_GROUPS = r"\[(?:[^][]++|\[[^][]*+\])*+\]"
_GROUPING = "the groups must list the dims 0, 1, 2, ... in order, and none may be empty"
_PADDING = "padding must be a size, and not negative"
_DYNAMIC = -(1 << 63)  # stands for an operand in an op's static sizes
_MISTAKES = [
    *(
        _Mistake(
            word,
            rf"(?<!, {word})(?<!{{{word})\s*+=\s*+(?!array<)(?:{_LIST})?",
            f"{word} must be a list of distinct dims, as in [0, 2]",
            _no_distinct_dims,
        )
        for word in ("dimensions", "permutation")
    ),
    *(
        _Mistake(
            word, r"\s++(?:\(\s*+)*+(?:-\s*+\d|0++(?![\dx]))", f"the right side of {word} must be positive"
        )
        for word in ("mod", "floordiv", "ceildiv")
    ),
    *(
        _Mistake(word, rf"\s*+%[^\s[]++\s*+{_GROUPS}", _GROUPING, _no_grouping)
        for word in ("tensor.expand_shape", "tensor.collapse_shape")
    ),
    _Mistake("reassociation", rf"\s*+=\s*+{_GROUPS}", _GROUPING, _no_grouping),
    *(_Mistake(word, r"\s*+\[(?:[^]]*?[\s,])?(?:-\d|\d{16})", _PADDING) for word in ("low", "high")),
    *(
        _Mistake(word, rf"\s*+=\s*+array<[^<>]*?[\s,:](?!{_DYNAMIC})(?:-\d|\d{{16}})", _PADDING)
        for word in ("static_low", "static_high")
    ),
    _Mistake("tensor.concat", r"\s++dim\s*+\(\s*+-", "the dim to concatenate along must not be negative"),
    # A linalg op's verifier evaluates its maps at the last iteration, and does not expect an overflow.
    *(
        _Mistake(word, r"\s*+=\s*+dense\s*+<[^<>]*?\d{10}", f"{word} must be below the limit of 10^9")
        for word in ("strides", "dilations")
    ),
    _Mistake(
        "affine_map",
        r"\s*+<[^<>]*+>[^<>]*?\d{18}",
        "the numbers in an affine map must be below the limit of 10^17",
    ),
    _Mistake(
        "linalg.memoized_indexing_maps",
        r"\s*+=\s*+(?!\[(?:\s*+(?:#[\w$]++|affine_map\s*+<[^<>]*+>[^<>]*+>)\s*+,?)*+\])",
        "linalg.memoized_indexing_maps must be a list of affine maps",
    ),
    _Mistake(
        "linalg", r"\.\w++\s*+<(?!\s*+\{)", "expected an attribute dictionary or 'ins' after the op's name"
    ),
    _Mistake(
        "linalg.reduce",
        r"\s(?:[^%]*+(?:%[^)]*+\)(?:\s*+outs\s*+\([^)]*+\))?)?)",
        "linalg.reduce needs as many outs as ins, and one or more of each",
        _unpaired_operands,
    ),
    _Mistake(
        "array",
        r"\s*+<\s*+(?!\d|(?:i1|i8|i16|i32|i64|f32|f64)\b)",
        "an array holds i1, i8, i16, i32, i64, f32 or f64",
    ),
    *(
        _Mistake(
            word,
            r"<[\d?x]{18,}+",
            f"this type has more elements than the limit of 2^{MAX_ELEMENTS.bit_length() - 1}",
            lambda rest: math.prod(filter(None, _numbers(re.sub(r"[a-z]+\d*$", "", rest)))) > MAX_ELEMENTS,
        )
        for word in ("tensor", "memref", "vector", "tt.tensordesc", "ktdp.access_tile")
    ),
]


def check_fatal_mistakes(text: str) -> None:
    """Refuses such a mistake in text that has neither comments nor strings."""
    for word, rest, message, is_wrong in _MISTAKES:
        if word in text:
            pattern = rf"{re.escape(word)}(?<![\w.%#@$]{re.escape(word)})({rest})"
            for found in re.finditer(pattern, text, re.ASCII):
                if is_wrong(found[1]):
                    raise Malformed(message, found.start())


def check_escapes(text: str) -> None:
    """Refuses escapes that spell no UTF-8: the bindings abort when they are asked for such a name."""
    if "\\" not in text:
        return
    for found in _ESCAPES.finditer(text):
        try:
            bytes.fromhex((found[1] or "").replace("\\", "")).decode()
        except UnicodeDecodeError:
            raise Malformed("the escaped bytes in this string are not UTF-8", found.start()) from None


@contextmanager
def exit_on_native_fault(message: str) -> Iterator[None]:
    """While it lasts, a fault inside MLIR writes `message` and ends the process with status 1.

    This replaces signal handlers, so it is for a command and not for a library. Python's own handlers
    cannot serve: they run only once native code has returned.
    """

    def report(number: int) -> None:
        os.write(2, f"{message}\n".encode(errors="replace"))
        os._exit(1)

    handler = ctypes.CFUNCTYPE(None, ctypes.c_int)(report)
    install = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(("signal", ctypes.CDLL(None)))
    before = {number: install(number, handler) for number in (signal.SIGABRT, signal.SIGSEGV, signal.SIGFPE)}
    try:
        yield
    finally:
        for number, previous in before.items():
            install(number, previous)
