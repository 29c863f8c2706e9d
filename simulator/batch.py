"""Values of many programs that run in lockstep.

A scalar or tensor is an array whose first axis runs over the programs; that axis has length 1 where
they all hold the same. Views and tiles are named tuples of such arrays and of plain data that the
programs share. Values whose shapes differ between programs are held in a `Split`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .arrays import extremes
from .elements import Array

Value = Any


class Diverges(Exception):
    """The programs cannot run this op together; those with equal `keys` can.

    An op raises it before it has any effect, and is then run once for each group.
    """

    def __init__(self, keys: Array) -> None:
        self.keys = keys


@dataclass(frozen=True)
class Split:
    """Program p holds entry `rows[p]` of `parts[which[p]]`."""

    parts: Sequence[Value]
    which: Array
    rows: Array


def uniform(scalar: Array) -> int:
    """The integer that every program holds."""
    if len(scalar) == 1:
        return int(scalar.item())
    low, high = extremes(scalar)
    if low != high:
        raise Diverges(scalar)
    return low


def shared(value: int) -> Array:
    return np.array([value], np.int64)


def _like(record: tuple[Value, ...], fields: list[Value]) -> Value:
    return tuple(fields) if type(record) is tuple else type(record)(*fields)


def take(value: Value, members: Array) -> Value:
    """The value as some of the programs hold it."""
    if isinstance(value, np.ndarray):
        return value if len(value) == 1 else value[members]
    if isinstance(value, tuple):
        return _like(value, [take(field, members) for field in value])
    if isinstance(value, Split):
        which, rows = value.which[members], value.rows[members]
        if (which == which[0]).all():
            return take(value.parts[which[0]], rows)
        return Split(value.parts, which, rows)
    return value


def _alike(first: Value, other: Value) -> bool:
    if type(first) is not type(other) or isinstance(first, Split):
        return False
    if isinstance(first, np.ndarray):
        return bool(first.shape[1:] == other.shape[1:] and first.dtype == other.dtype)
    if isinstance(first, tuple):
        return len(first) == len(other) and all(map(_alike, first, other))
    return bool(first == other)


def _interleave(parts: Sequence[Value], groups: Sequence[Array], count: int) -> Value:
    first = parts[0]
    if isinstance(first, tuple):
        return _like(first, [_interleave(fields, groups, count) for fields in zip(*parts, strict=True)])
    if not isinstance(first, np.ndarray) or (len(first) == 1 and all(part is first for part in parts)):
        return first
    merged = np.empty((count, *first.shape[1:]), first.dtype)
    for part, members in zip(parts, groups, strict=True):
        merged[members] = part
    return merged


def merge(parts: Sequence[Value], groups: Sequence[Array], count: int) -> Value:
    """One value for `count` programs, from the value of each group of them."""
    if all(_alike(parts[0], part) for part in parts):
        return _interleave(parts, groups, count)
    pieces: list[Value] = []
    which, rows = np.empty(count, np.intp), np.empty(count, np.intp)
    for part, members in zip(parts, groups, strict=True):
        if isinstance(part, Split):
            which[members], rows[members] = part.which + len(pieces), part.rows
            pieces += part.parts
        else:
            which[members], rows[members] = len(pieces), np.arange(len(members))
            pieces.append(part)
    return Split(pieces, which, rows)
