"""Writes a planned group as loops over tiles: transfers in, nests on the scratchpad, transfers out."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from math import prod

from ..elements import lanes_of
from ..index import ZERO, Atom, Index, ceil_div, clamp
from ..program import Assign, Fetch, Loop, Names, Nest, Output, Statement, Transfer, dealt, repeat
from ..values import Buffer, Indices, map_accesses, read
from .staging import Staged, Window, has_stick_rows, stage, window_of
from .tile_plan import Plan


def tile(plan: Plan, local: Collection[Buffer], core: Index, names: Names) -> tuple[list[Statement], int]:
    """The statements that each core runs, and the number of cores."""
    counts = [-(-size // step) for size, step in zip(plan.group.sizes, plan.axes, strict=True)]
    numbers = [names.counter(count) for count in counts]
    writer = _Tile(local, names, plan.double)
    for (nest, axes), chunks in zip(plan.group.members, plan.chunks, strict=True):
        writer.add(_cut(nest, dict(zip(axes, zip(numbers, plan.axes, strict=True), strict=True))), chunks)
    body = writer.finish()

    shared = [
        axis
        for axis, count in enumerate(counts)
        if count > 1 and plan.cores > 1 and plan.divided in (None, axis)
    ]
    for axis in reversed(range(len(counts))):
        if axis not in shared:
            body = repeat(numbers[axis], counts[axis], body)
    if not shared:
        return body, 1
    number = names.counter(prod(counts[axis] for axis in shared))
    for position, axis in enumerate(shared):
        inner = prod(counts[each] for each in shared[position + 1 :])
        body.insert(0, Assign(numbers[axis], number.index // inner % counts[axis]))
    return dealt(number, core, plan.cores, body), min(plan.cores, number.high + 1)


def _cut(nest: Nest, tiles: dict[Atom, tuple[Atom, int]]) -> Nest:
    """One tile of the nest. `tiles` gives some of its loops a tile number and a tile size."""
    loops, old = [], {}
    for loop in nest.loops:
        number, size = tiles.get(loop.var, (None, 0))
        if number is not None and number.high > 0:
            start = number.index * size
            inner = loop.resized(min(size, loop.size), clamp(loop.extent - start, 0, size))
            old[loop.var] = start + inner.var.index
            loop = inner
        loops.append(loop)
    return nest.with_loops(loops, old) if old else nest


class _Tile:
    """Collects the statements of one tile, with every access turned to the scratchpad."""

    def __init__(self, local: Collection[Buffer], names: Names, double: bool) -> None:
        self.local, self.names, self.double = local, names, double
        self.blocks: list[list[Statement]] = [[]]
        self.chunk_numbers: frozenset[Atom] = frozenset()
        self.loaded: list[Staged] = []
        self.made: dict[Buffer, Staged | tuple[Buffer, Indices]] = {}

    def add(self, nest: Nest, chunks: dict[Atom, int]) -> None:
        numbers = {
            loop.var: (self.names.counter(-(-loop.size // size)), size)
            for loop in nest.loops
            if (size := chunks.get(loop.var, loop.size)) < loop.size
        }
        if not numbers:
            self._place(nest)
            return
        if nest.reductions:  # the running values wait in the outputs from one chunk to the next
            starts = tuple(Output(out.buffer, out.indices, out.init or out.value) for out in nest.outputs)
            self._place(replace(nest, loops=tuple(nest.parallel), outputs=starts))
            nest = replace(
                nest, outputs=tuple(o._replace(init=read(o.buffer, o.indices)) for o in nest.outputs)
            )
        self.chunk_numbers = frozenset(number for number, _ in numbers.values())
        self.blocks.append([])
        self._place(_cut(nest, numbers))
        inner = {each.near for each in self.blocks[-1] if isinstance(each, Transfer)}
        self.loaded = [each for each in self.loaded if each.buffer not in inner]
        body = self.blocks.pop() + (
            [] if nest.reductions else self._drained(out.buffer for out in nest.outputs)
        )
        for number, _ in reversed(numbers.values()):
            body = repeat(number, number.high + 1, body)
        self.blocks[0] += body

    def finish(self) -> list[Statement]:
        body = self.blocks[0] + self._drained(list(self.made))
        for statement in body:
            if isinstance(statement, Transfer):
                statement.near.staging = self.double
        return body

    def _drained(self, buffers: Iterable[Buffer]) -> list[Statement]:
        made = (self.made.pop(buffer, None) for buffer in buffers)
        return [each.transfer(inward=False) for each in made if isinstance(each, Staged)]

    def _place(self, nest: Nest) -> None:
        variables = frozenset(loop.var for loop in nest.loops)

        def settle(found: Atom) -> Index:
            if not variables.isdisjoint(found.variables):
                return found.index
            # One position serves the whole tile, so it may steer a transfer.
            var = self.names.variable(found.low, found.high)
            self.blocks[-1].append(Fetch(var, found.data, found.args, nest.where))
            self.chunk_numbers |= {var}
            return var.index

        placed = nest.with_roots(map_accesses(nest.roots, partial(self._read, nest=nest), settle))
        outputs = tuple(Output(*self._write(out, nest), out.value, out.init) for out in placed.outputs)
        self.blocks[-1].append(replace(placed, outputs=outputs))

    def _made(self, buffer: Buffer, indices: Indices) -> tuple[Buffer, Indices]:
        made = self.made[buffer]
        origin = made.window.origin if isinstance(made, Staged) else made[1]
        inside = tuple(index - start for index, start in zip(indices, origin, strict=True))
        return (made.buffer, made.locate(inside)) if isinstance(made, Staged) else (made[0], inside)

    def _read(self, buffer: Buffer, indices: Indices, nest: Nest) -> tuple[Buffer, Indices]:
        if buffer in self.made:
            return self._made(buffer, indices)
        if not buffer.far:
            return buffer, indices
        window, inside = window_of(indices, _loops_of(indices, nest.loops))
        window = _to_whole_sticks(buffer, window)
        for staged in self.loaded:
            if staged.far is buffer and (offsets := staged.window.offsets_of(window)) is not None:
                return staged.buffer, staged.locate([a + b for a, b in zip(offsets, inside, strict=True)])
        staged = stage(buffer, window, self.names, nest.where)
        changes = any(not self.chunk_numbers.isdisjoint(x.variables) for x in (*indices, window.present))
        self.blocks[-1 if changes else 0].append(staged.transfer(inward=True, clip=True))
        self.loaded.append(staged)
        return staged.buffer, staged.locate(inside)

    def _write(self, out: Output, nest: Nest) -> tuple[Buffer, Indices]:
        buffer = out.buffer
        if buffer in self.made or not buffer.far:
            return self._read(buffer, out.indices, nest)
        window, inside = window_of(out.indices, nest.parallel)
        if buffer in self.local:
            near = self.names.buffer(buffer.element, window.sizes)
            self.made[buffer] = near, window.origin
            return near, inside
        staged = self.made[buffer] = stage(buffer, window, self.names, nest.where)
        if not staged.whole and not _owns_its_padding(staged, nest):
            self.blocks[-1].append(staged.transfer(inward=True))
        return staged.buffer, staged.locate(inside)


def _loops_of(indices: Indices, loops: Sequence[Loop]) -> list[Loop]:
    """The loops that bear on an access: those in its indices, and those that may not run at all."""
    used = frozenset().union(*(index.variables for index in indices))
    return [loop for loop in loops if loop.var in used or (loop.extent.low < 1 and not loop.reduction)]


def _to_whole_sticks(buffer: Buffer, window: Window) -> Window:
    """Widens a window to the sticks that are moved anyway, so that more reads can share it."""
    lanes = lanes_of(buffer.element)
    if not has_stick_rows(buffer) or window.origin[-1].divisor % lanes:
        return window
    extent, size = ceil_div(window.extents[-1], lanes) * lanes, -(-window.sizes[-1] // lanes) * lanes
    return window._replace(extents=(*window.extents[:-1], extent), sizes=(*window.sizes[:-1], size))


def _owns_its_padding(staged: Staged, nest: Nest) -> bool:
    """Whether the only part of its sticks that a write leaves out is the padding after a row."""
    buffer, window = staged.far, staged.window
    if buffer.external or nest.in_place or not staged.starts_on_sticks or not window.dense:
        return False
    if buffer.sparse or not window.sizes:
        return True
    return window.sizes[-1] % staged.lanes == 0 or (window.origin[-1], window.sizes[-1]) == (
        ZERO,
        buffer.shape[-1],
    )
