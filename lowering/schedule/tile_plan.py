"""States a group's tiling as a search problem: which loops may be cut, how finely, and at what cost."""

from __future__ import annotations

from collections.abc import Collection
from enum import IntEnum
from math import gcd, prod
from typing import NamedTuple

from ...dialects import Device
from ..combiners import combiners_of
from ..elements import lanes_of
from ..index import ONE, ZERO, Atom, Index
from ..program import Nest, reads_of
from ..values import Buffer, Indices, Placement, postorder
from ..widths import cycles_of_nest, lanes_of_nest
from .groups import Group
from .tile_search import NO_KNOB, Knob, Problem, Use, Work, search


class Limits(NamedTuple):
    device: Device
    cores: int
    budget: int  # bytes of scratchpad for one group


class Plan(NamedTuple):
    """`axes` has the tile size along each axis, and `chunks`, for each member, that of its other loops."""

    cycles: float
    group: Group
    cores: int
    divided: int | None
    axes: tuple[int, ...]
    chunks: tuple[dict[Atom, int], ...]
    double: bool


class _Chunks(IntEnum):
    """Which loops may be cut within a tile. Each level takes in those before it."""

    CONTRACTIONS = 0  # their reduction loops
    STREAMS = 1  # the loops of elementwise nests whose results only go to device memory
    REDUCTIONS = 2


def plan(group: Group, local: Collection[Buffer], limits: Limits, owned: bool = True) -> Plan:
    """The best tiling. `local` buffers never leave the scratchpad.

    If `owned`, each tile writes whole sticks of its own; else one core runs all tiles, of any size.
    """
    plans = []
    for level in _Chunks:
        stated = _ProblemBuilder(group, local, limits, owned, level)
        cycles, tiles, cores, double = search(problem := stated.problem())
        sizes = tuple({var: tiles[knob] for var, knob in each.items()} for each in stated.chunks)
        divided = None if problem.divided == NO_KNOB else problem.divided
        plans.append(Plan(cycles, group, cores, divided, tiles[: problem.axes], sizes, double))
        if double:
            break
    return min(plans, key=lambda each: each.cycles)


def contracts(nest: Nest) -> bool:
    """Whether the nest is a reduction that uses each element of its operands for many results."""
    reduced = {loop.var for loop in nest.reductions}
    loads = [leaf for leaf in postorder(out.value for out in nest.outputs) if leaf.op == "read"]
    streams = [leaf for leaf in loads if not reduced.isdisjoint(leaf.variables)]
    return len(streams) > 1 and all(
        any(loop.var not in leaf.variables for loop in nest.parallel) for leaf in streams
    )


def divided_loop(nest: Nest) -> Atom | None:
    """The loop over a dim that the user divided among the cores."""
    for buffer, indices in [*((out.buffer, out.indices) for out in nest.outputs), *reads_of(nest)]:
        if buffer.core is not None:
            index = indices[buffer.core]
            found = [loop for loop in nest.loops if loop.var in index.variables]
            if found:
                return max(found, key=lambda loop: abs(index.factor(loop.var))).var
    return None


class _ProblemBuilder:
    def __init__(
        self, group: Group, local: Collection[Buffer], limits: Limits, owned: bool, level: _Chunks
    ) -> None:
        self.local, self.limits, self.owned = local, limits, owned
        self.made = set(group.written)
        self.kept = {*local, *(buffer for nest in group.nests for buffer, _ in reads_of(nest))}
        self.knobs = [Knob(size, 1) for size in group.sizes]
        self.axes, self.divided = len(self.knobs), NO_KNOB
        self.works: list[Work] = []
        self.uses: dict[object, Use] = {}
        self.chunks: list[dict[Atom, int]] = []  # for each member, the knobs that cut it into chunks
        for nest, axes in group.members:
            self._add_nest(nest, axes, level)

    def problem(self) -> Problem:
        device, cores, budget = self.limits
        if any(work.contracts for work in self.works):
            budget //= 2  # leaves room for widened or rearranged operands
        knobs, works, uses = tuple(self.knobs), tuple(self.works), tuple(self.uses.values())
        return Problem(
            knobs, self.axes, self.divided, works, uses, cores if self.owned else 1, budget, device
        )

    def _add_nest(self, nest: Nest, axes: tuple[Atom, ...], level: _Chunks) -> None:
        is_contraction = contracts(nest)
        cut = nest.reductions if level >= _Chunks.REDUCTIONS or is_contraction else []
        if (
            level >= _Chunks.STREAMS
            and not nest.reductions
            and all(o.buffer not in self.kept for o in nest.outputs)
        ):
            cut = [loop for loop in nest.loops if loop.var not in axes]
        own = {loop.var: len(self.knobs) + number for number, loop in enumerate(cut)}
        inner = tuple(own.values()) if nest.reductions and combiners_of(nest) is None else ()
        self.knobs += [Knob(loop.size, 1, inner[number + 1 :]) for number, loop in enumerate(cut)]
        self.chunks.append(own)

        knobs = {loop.var: NO_KNOB for loop in nest.loops} | {var: n for n, var in enumerate(axes)} | own
        if self.divided == NO_KNOB and self.limits.cores > 1 and (var := divided_loop(nest)) in axes:
            self.divided = axes.index(var)
        loops = tuple((knobs[loop.var], loop.size, loop.reduction) for loop in nest.loops)
        self.works.append(Work(loops, cycles_of_nest(nest), lanes_of_nest(nest), is_contraction))
        for out in nest.outputs:
            self._add_use(out.buffer, out.indices, knobs, written=True)
        for buffer, indices in reads_of(nest):
            if nest.in_place or buffer not in self.made:
                self._add_use(buffer, indices, knobs, written=False)

    def _add_use(self, buffer: Buffer, indices: Indices, knobs: dict[Atom, int], written: bool) -> None:
        if not buffer.far:
            return
        uncut = {var: knob if knob < self.axes else NO_KNOB for var, knob in knobs.items()}
        if uncut != knobs and (buffer, written, tuple(_pattern(i, uncut) for i in indices)) in self.uses:
            return  # an earlier member's window holds all the chunks
        placement = None if buffer in self.local else buffer.placement
        used = tuple((var, knob) for var, knob in knobs.items() if any(var in i.variables for i in indices))
        for var, number in used if placement and self.owned else ():
            if number != NO_KNOB and not (knob := self.knobs[number]).after:
                step = _granule(buffer, indices, var, knobs, written and self.limits.cores > 1)
                self.knobs[number] = knob._replace(least=max(knob.least, step or knob.size))
        aligned = self.owned and placement is not None and _is_aligned(buffer, placement, indices, knobs)
        strides = placement and Placement(placement.strides, ZERO, placement.stick_stride)
        chunks = tuple(self.chunks[-1].values())
        use = Use(indices, used, strides, lanes_of(buffer.element), aligned, written, chunks)
        key = buffer, written, tuple(_pattern(index, knobs) for index in indices)
        self.uses[key] = max(self.uses.get(key, use), use, key=_reach)


def _reach(use: Use) -> int:
    return prod(index.high - index.low + 1 for index in use.indices)


def _pattern(index: Index, knobs: dict[Atom, int]) -> object:
    """Equal for accesses that start at the same place in every tile, and so share a window."""
    if index.depth:
        return index, tuple(knobs.items())
    return index.const, frozenset(
        (knobs.get(v, v), f) for v, f in index.terms if knobs.get(v) != NO_KNOB or f < 0
    )


def _granule(
    buffer: Buffer, indices: Indices, var: Atom, loops: Collection[Atom], exclusive: bool
) -> int | None:
    """The least tile along a loop that cuts no stick in two.

    If a tile must be the `exclusive` owner of its sticks and only the whole loop is, this is None.
    """
    placement, lanes = buffer.placement, lanes_of(buffer.element)
    assert placement
    dims = [dim for dim, index in enumerate(indices) if var in index.variables]
    if not exclusive:
        along = (indices[dim].factor(var) for dim in dims if placement.strides[dim] is ONE)
        return lanes // gcd(lanes, next(along, 0))
    stride, start = placement.strides[dims[0]], indices[dims[0]] - var.index
    step = lanes // gcd(lanes, stride.divisor)
    outer = [
        each
        for dim, each in enumerate(placement.strides)
        if dim != dims[0] and buffer.shape[dim] > 1 and (each.value is None or each.const >= stride.low)
    ]
    rows_start_sticks = all(each.divisor % lanes == 0 for each in (placement.offset, *outer))
    is_plain = len(dims) == 1 and start.variables.isdisjoint(loops) and start.divisor % step == 0
    return step if rows_start_sticks and is_plain else None


def _is_aligned(buffer: Buffer, placement: Placement, indices: Indices, knobs: dict[Atom, int]) -> bool:
    lanes = lanes_of(buffer.element)
    along = [
        index for index, stride in zip(indices, placement.strides, strict=True) if stride.divisor % lanes
    ]
    return placement.offset.divisor % lanes == 0 and all(
        index.const % lanes == 0
        and all(factor == 1 if var in knobs else factor % lanes == 0 for var, factor in index.terms)
        for index in along
    )
