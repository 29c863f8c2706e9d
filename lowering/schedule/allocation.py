"""Gives buffers their addresses, and a second copy to those that transfers should fill or drain ahead."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, count
from math import prod
from typing import NamedTuple

from ...indexing import STICK_BYTES
from ..index import ZERO
from ..program import (
    Assign,
    Fetch,
    For,
    Launch,
    Names,
    Nest,
    Statement,
    While,
    blocks_of,
    buffers_of,
    reads_of,
    walk,
)
from ..values import Buffer


class DoesNotFitError(Exception):
    """The scratchpad is too small for this schedule."""


class Life(NamedTuple):
    """The first and last statement at which a buffer matters, and the innermost loop around them all."""

    first: int
    last: int
    loop: For | While | None


def lives(statements: Sequence[Statement]) -> dict[Buffer, Life]:
    """In the order of their first use."""
    clock = count()
    spans: dict[Statement, tuple[int, int]] = {}
    uses: dict[Buffer, list[tuple[int, tuple[For | While, ...]]]] = {}

    def visit(block: Iterable[Statement], loops: tuple[For | While, ...]) -> None:
        for statement in block:
            start = next(clock)
            for buffers in buffers_of(statement):
                for buffer in buffers:
                    uses.setdefault(buffer, []).append((start, loops))
            if isinstance(statement, Launch):  # its cores are at different points of it at any one time
                for buffer in (
                    b for each in walk(statement.body) for buffers in buffers_of(each) for b in buffers
                ):
                    uses.setdefault(buffer, []).append((start, loops))
                continue
            for inner in blocks_of(statement):
                visit(inner, (*loops, statement) if isinstance(statement, For | While) else loops)
            spans[statement] = start, next(clock)

    visit(statements, ())
    found = {}
    for buffer, own in uses.items():
        (first, outer), (last, inner) = own[0], own[-1]
        depth = sum(a is b for a, b in zip(outer, inner, strict=False))
        # A loop that holds only some of the uses needs the buffer on every trip.
        first = spans[outer[depth]][0] if len(outer) > depth else first
        last = spans[inner[depth]][1] if len(inner) > depth else last
        found[buffer] = Life(first, last, outer[depth - 1] if depth else None)
    return found


def pack(sizes: dict[Buffer, int], spans: dict[Buffer, tuple[int, int]]) -> tuple[dict[Buffer, int], int]:
    """Offsets at which buffers that are live together do not overlap, and the bytes that all take."""
    offsets: dict[Buffer, int] = {}
    live: list[Buffer] = []
    end = 0
    for buffer in sorted(sizes, key=lambda each: spans[each][0]):
        live = sorted((each for each in live if spans[each][1] >= spans[buffer][0]), key=offsets.__getitem__)
        offset = 0
        for other in live:
            if offset + sizes[buffer] <= offsets[other]:
                break
            offset = max(offset, offsets[other] + sizes[other])
        offsets[buffer] = offset
        live.append(buffer)
        end = max(end, offset + sizes[buffer])
    return offsets, end


class Scratchpad(NamedTuple):
    """The bytes that each buffer takes, and the buffers that each loop alternates."""

    ranges: dict[Buffer, tuple[int, int]]
    alternating: dict[For | While, list[Buffer]]


def allocate(
    body: list[Statement], pinned: Sequence[Buffer], capacity: int, double: bool, names: Names
) -> Scratchpad:
    known = {buffer: life for buffer, life in lives(body).items() if not buffer.far}
    reach = {buffer: [0, prod(buffer.shape)] for buffer in [*pinned, *known]}
    for buffer, low, high in _reads(body):  # a read past a tensor's end must not meet another's write
        reach[buffer] = [min(reach[buffer][0], low), max(reach[buffer][1], high + 1)]
    lead = {buffer: _whole(-low * buffer.itemsize) for buffer, (low, _) in reach.items()}
    single = {buffer: lead[buffer] + _whole(high * buffer.itemsize) for buffer, (_, high) in reach.items()}

    alternating: dict[For | While, list[Buffer]] = {}
    for buffer, life in known.items():
        if double and buffer.staging and life.loop is not None:
            alternating.setdefault(life.loop, []).append(buffer)
    doubled = {buffer for buffers in alternating.values() for buffer in buffers}
    sizes = {buffer: size * (2 if buffer in doubled else 1) for buffer, size in single.items()}
    # Sharing memory costs waits, so buffers share only if they must. Those that alternate never do.
    forever, tight = (-1, 1 << 62), sum(sizes.values()) > capacity
    if tight:
        offsets, end = pack(
            sizes, {b: known[b][:2] if b in known and b not in doubled else forever for b in sizes}
        )
        if end > capacity:
            raise DoesNotFitError
    else:
        offsets = dict(zip(sizes, accumulate(sizes.values(), initial=0), strict=False))
    for buffer, offset in offsets.items():
        buffer.address = offset + lead[buffer]

    for loop, buffers in alternating.items():
        # Taking a remainder lets a reader of the program bound the addresses without following the loop.
        state, turn = names.variable(0, 2), names.variable(0, 1)
        body.insert(0, Assign(state, ZERO))
        blocks_of(loop)[0][:0] = [Assign(turn, state.index % 2), Assign(state, turn.index + 1)]
        for buffer in buffers:
            buffer.turn = turn.index * single[buffer]
    return Scratchpad({b: (offset, offset + sizes[b]) for b, offset in offsets.items()}, alternating)


def _whole(size: int) -> int:
    return -(-size // STICK_BYTES) * STICK_BYTES


def _reads(body: Sequence[Statement]) -> Iterator[tuple[Buffer, int, int]]:
    for statement in walk(body):
        reads = reads_of(statement) if isinstance(statement, Nest) else []
        for buffer, indices in (
            [(statement.buffer, statement.indices)] if isinstance(statement, Fetch) else reads
        ):
            yield buffer, *buffer.reach(indices)


def allocate_far(host: Sequence[Statement], start: int) -> int:
    """Lays out, from `start` on, the buffers that the compiler put in device memory. Gives their bytes."""
    spans = {buffer: life[:2] for buffer, life in lives(host).items() if buffer.reserved}
    offsets, end = pack({buffer: buffer.reserved for buffer in spans}, spans)
    for buffer, offset in offsets.items():
        buffer.address = start + offset
    return end
