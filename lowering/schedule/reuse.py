"""Keeps in the scratchpad what a program would otherwise load again.

Only loads from memory that the launch never writes are moved or merged.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace
from math import prod

from ..index import ONE, ZERO, Atom, Substitution, variable
from ..program import (
    For,
    Names,
    Statement,
    Transfer,
    blocks_of,
    buffers_of,
    defined_in,
    redirect,
    variables_of,
    walk,
)
from ..values import Buffer, Indices


def reuse_loads(body: list[Statement], names: Names, room: int) -> None:
    """`room` is the size in bytes up to which a load is kept for longer than one trip of its loop."""
    reuse = _Reuse(body, names, room)
    reuse.visit(body, None)
    if reuse.moved:
        redirect(body, reuse.moved.keys(), reuse.new_place)


class _Reuse:
    def __init__(self, body: list[Statement], names: Names, room: int) -> None:
        self.names, self.room = names, room
        self.writers = Counter(buffer for each in walk(body) for buffer in buffers_of(each)[1])
        self.written_arrays = 0
        for buffer in self.writers:
            self.written_arrays |= buffer.placement.arrays if buffer.placement else 0
        # The buffer that took each one's place, and the indices that go in front of the old ones.
        self.moved: dict[Buffer, tuple[Buffer, Indices]] = {}

    def new_place(self, buffer: Buffer, indices: Indices) -> tuple[Buffer, Indices]:
        while buffer in self.moved:
            buffer, front = self.moved[buffer]
            indices = (*front, *indices)
        return buffer, indices

    def _steady_loads(self, block: list[Statement]) -> list[Transfer]:
        loads = (each for each in block if isinstance(each, Transfer) and each.inward)
        return [
            load
            for load in loads
            if self.writers[load.near] <= 1
            and not self.writers[load.far]
            and not (load.far.placement and load.far.placement.arrays & self.written_arrays)
        ]

    def visit(self, block: list[Statement], around: For | None) -> None:
        """`around` is the loop whose body the block is."""
        for statement in block:
            for inner in blocks_of(statement):
                self.visit(inner, statement if isinstance(statement, For) else None)
        loops = {each: defined_in([each]) for each in block if isinstance(each, For)}
        lifted = {loop: self._lifted(loop, changing) for loop, changing in loops.items()}
        # All trips' loads at once pay if another loop makes the same ones, or the loop around does.
        repeats = Counter(_what(whole) for pairs in lifted.values() for _, whole in pairs)
        outside = defined_in([around]) if around and repeats else set()
        result: list[Statement] = []
        for statement in block:
            for load, whole in lifted[statement] if isinstance(statement, For) else ():
                if (
                    whole is load
                    or repeats[_what(whole)] > 1
                    or (around and _is_steady(whole, around, outside))
                ):
                    assert isinstance(statement, For)
                    statement.body.remove(load)
                    result.append(whole)
                    if whole is not load:
                        self.moved[load.near] = whole.near, (statement.var.index,)
            result.append(statement)
        block[:] = self._without_repeats(result)

    def _lifted(self, loop: For, changing: set[Atom]) -> list[tuple[Transfer, Transfer]]:
        """Loads in a loop's body, each with one that could do all its trips' work before the loop."""
        found = []
        for load in self._steady_loads(loop.body):
            if _is_steady(load, loop, changing):
                found.append((load, load))
            elif (
                (loop.start, loop.step) == (ZERO, ONE)
                and variables_of(load) & changing == {loop.var}
                and load.near.bytes * (loop.var.high + 1) <= self.room
            ):
                found.append((load, self._all_trips(load, loop)))
        return found

    def _all_trips(self, load: Transfer, loop: For) -> Transfer:
        trip = variable(f"u{len(load.near.shape)}", 0, loop.var.high)
        change = Substitution({loop.var: trip.index})
        near = self.names.buffer(load.near.element, (trip.high + 1, *load.near.shape))
        near.staging = True
        return replace(
            load,
            far_at=change(load.far_at),
            near=near,
            near_at=trip.index * prod(load.near.shape) + load.near_at,
            ranges=[(trip, ZERO, loop.stop), *((v, change(a), change(b)) for v, a, b in load.ranges)],
        )

    def _without_repeats(self, block: list[Statement]) -> list[Statement]:
        first: dict[object, Transfer] = {}
        for load in self._steady_loads(block):
            if load.near.bytes <= self.room and (kept := first.setdefault(_what(load), load)) is not load:
                self.moved[load.near] = kept.near, ()
        return [each for each in block if not (isinstance(each, Transfer) and each.near in self.moved)]


def _is_steady(load: Transfer, loop: For, changing: set[Atom]) -> bool:
    # Before a loop that may not run, only a constant address is sure to be one that was meant.
    return changing.isdisjoint(variables_of(load)) if loop.runs else not variables_of(load)


def _what(load: Transfer) -> object:
    """Equal for loads that bring the same data into the same shape."""
    source = load.far.address if load.far.external else load.far
    return source, load.near.element, load.near.shape, load.far_at, load.near_at, tuple(load.ranges)
