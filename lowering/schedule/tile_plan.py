"""States a group's tiling as a search problem: which loops may be cut, how finely, and at what cost."""

from __future__ import annotations

from collections.abc import Collection
from math import gcd, inf, prod
from typing import NamedTuple

from ...dialects import Device
from ..combiners import combiners_of
from ..elements import lanes_of
from ..index import ZERO, Atom, Index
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
    """`sizes` has, for each member, the tile size of each of its loops that is cut."""

    cycles: float
    group: Group
    cores: int
    divided: int | None
    axes: tuple[int, ...]
    chunks: tuple[dict[Atom, int], ...]


def plan(group: Group, local: Collection[Buffer], limits: Limits, owned: bool = True) -> Plan:
    """The best tiling. `local` buffers never leave the scratchpad.

    If `owned`, each tile writes whole sticks of its own; else one core runs all tiles, of any size.
    """
    best = None
    for chunk_all in (False, True):
        problem, chunks = _problem(group, local, limits, owned, chunk_all)
        cycles, tiles = search(problem)
        sizes = tuple({var: tiles[knob] for var, knob in each.items()} for each in chunks)
        divided = None if problem.divided == NO_KNOB else problem.divided
        best = Plan(cycles, group, problem.cores, divided, tiles[: problem.axes], sizes)
        if cycles < inf or not any(nest.reductions for nest in group.nests):
            break
    assert best
    return best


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


def _problem(
    group: Group, local: Collection[Buffer], limits: Limits, owned: bool, chunk_all: bool
) -> tuple[Problem, list[dict[Atom, int]]]:
    sizes = group.sizes
    least = [1] * len(sizes)
    after: list[tuple[int, ...]] = [()] * len(sizes)
    axes, divided = len(sizes), NO_KNOB
    works, chunks = [], []
    uses: dict[object, Use] = {}
    made = set(group.written)
    for nest, members in group.members:
        knobs = {loop.var: NO_KNOB for loop in nest.loops} | {var: axis for axis, var in enumerate(members)}
        if divided == NO_KNOB and limits.cores > 1 and (core := divided_loop(nest)):
            divided = knobs[core]
        is_contraction = contracts(nest)
        cut = nest.reductions if chunk_all or is_contraction else []
        own = {loop.var: len(sizes) + number for number, loop in enumerate(cut)}
        ordered = combiners_of(nest) is None
        for number, loop in enumerate(cut):
            sizes.append(loop.size)
            least.append(1)
            after.append(tuple(own.values())[number + 1 :] if ordered else ())
        knobs |= own
        chunks.append(own)
        loops = tuple((knobs[loop.var], loop.size, loop.reduction) for loop in nest.loops)
        works.append(Work(loops, cycles_of_nest(nest), lanes_of_nest(nest), is_contraction))

        accesses = [(out.buffer, out.indices, True) for out in nest.outputs]
        accesses += [(b, indices, False) for b, indices in reads_of(nest) if nest.in_place or b not in made]
        for buffer, indices, written in accesses:
            if not buffer.far:
                continue
            placement = None if buffer in local else buffer.placement
            if placement and owned:
                for dim, index in enumerate(indices):
                    for var, _ in index.terms:
                        if (knob := knobs.get(var, NO_KNOB)) != NO_KNOB and not after[knob]:
                            step = _granule(buffer, placement, dim, index, written and limits.cores > 1)
                            least[knob] = max(least[knob], step or sizes[knob])
            used = tuple(
                (var, knob) for var, knob in knobs.items() if any(var in i.variables for i in indices)
            )
            aligned = owned and placement is not None and _is_aligned(buffer, placement, indices, knobs)
            shape = placement and Placement(placement.strides, ZERO, placement.stick_stride)
            use = Use(indices, used, shape, lanes_of(buffer.element), aligned, written, tuple(own.values()))
            key = buffer, written, tuple(_pattern(index, knobs) for index in indices)
            uses[key] = max(
                uses.get(key, use), use, key=lambda each: prod(i.high - i.low + 1 for i in each.indices)
            )
    cores = limits.cores if owned else 1
    knob_list = tuple(map(Knob, sizes, least, after))
    budget = limits.budget // (
        2 if any(work.contracts for work in works) else 1
    )  # room for converted operands
    problem = Problem(
        knob_list, axes, divided, tuple(works), tuple(uses.values()), cores, budget, limits.device
    )
    return problem, chunks


def _pattern(index: Index, knobs: dict[Atom, int]) -> object:
    """Equal for accesses that start at the same place in every tile, and so share a window."""
    if index.depth:
        return index, tuple(knobs.items())
    return index.const, frozenset(
        (knobs.get(v, v), f) for v, f in index.terms if knobs.get(v) != NO_KNOB or f < 0
    )


def _granule(buffer: Buffer, placement: Placement, dim: int, index: Index, exclusive: bool) -> int | None:
    """The least tile along a dim that cuts no stick in two.

    If the tile must be `exclusive` owner of its sticks and no tile is, this is None.
    """
    lanes, stride = lanes_of(buffer.element), placement.strides[dim]
    step = lanes // gcd(lanes, stride.divisor)
    if not exclusive:
        return step if stride.value == 1 else 1
    outer = [
        each
        for other, each in enumerate(placement.strides)
        if other != dim and buffer.shape[other] > 1 and (each.value is None or each.const >= stride.low)
    ]
    if any(each.divisor % lanes for each in (placement.offset, *outer)):
        return None
    moving = [(var, factor) for var, factor in index.terms if var.kind == "var" and var.data.startswith("i")]
    start = index - moving[0][0].index if len(moving) == 1 and moving[0][1] == 1 else None
    return step if start is not None and start.divisor % step == 0 else None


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
