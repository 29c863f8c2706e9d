"""Puts the nests of a function on tensors into groups, and splits reductions that would leave cores idle."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from math import inf, prod

from ..combiners import Combiner, combiners_of
from ..index import ZERO, below, constant
from ..program import Loop, Names, Nest, Output, axis, reads_of
from ..values import Buffer, accumulator, index_node, read, select
from ..widths import lanes_of_nest
from .groups import Group
from .staging import place
from .tile_plan import Limits, divided_loop, plan

# Bounds the search for each further member, which keeps compile time linear.
_MOST_MEMBERS = 12
# A reduction's results get a stick each if they are this few, and each comes from this many elements.
_FEW_RESULTS, _LONG_REDUCTION = 1024, 2048


def fuse(nests: Sequence[Nest], limits: Limits) -> list[Group]:
    """Each nest joins the latest group that it shares a buffer with, if the model says that this pays."""
    groups: list[Group] = []
    cycles: list[float] = []
    latest: dict[Buffer, int] = {}  # the last group that writes the buffer or, if none does, reads it
    fence = 0
    for nest in nests:
        alone = Group.of(nest)
        own = _cycles(alone, limits)
        inputs = [buffer for buffer, _ in reads_of(nest)]
        number = max((latest[buffer] for buffer in inputs if buffer in latest), default=-1)
        joins = not nest.in_place and number >= fence and len(groups[number].members) < _MOST_MEMBERS
        if joins:
            joined = groups[number].joined(nest)
            together = _cycles(joined, limits)
            joins = together < inf and together <= cycles[number] + own
        if joins:
            groups[number], cycles[number] = joined, together
        else:
            number = len(groups)
            groups.append(alone)
            cycles.append(own)
        latest.update(dict.fromkeys([*inputs, *(out.buffer for out in nest.outputs)], number))
        if nest.in_place:
            fence = len(groups)
    return groups


def _cycles(group: Group, limits: Limits) -> float:
    """Hopes that later members will use up what the group makes, so that only results are written out."""
    local = [
        b
        for nest in group.nests
        if not nest.in_place
        for out in nest.outputs
        if not (b := out.buffer).external
    ]
    consumed = {buffer for nest in group.nests for buffer, _ in reads_of(nest)}
    # What nothing here reads yet is paid for, though it does not restrict the tiles.
    pending = sum(buffer.bytes for buffer in local if buffer not in consumed)
    return plan(group, local, limits).cycles + pending / limits.device.memory_bandwidth


def spread_results(nest: Nest) -> None:
    """Lets any core write any one result of a long reduction. In a dense row, one core would own many."""
    results = prod(loop.size for loop in nest.parallel)
    if not nest.in_place and results <= _FEW_RESULTS and nest.volume >= results * _LONG_REDUCTION:
        for out in nest.outputs:
            out.buffer.sparse = True


def split_reduction(nest: Nest, limits: Limits, names: Names) -> list[Nest]:
    """The nest, or partial reductions on many cores and a nest that combines them through device memory."""
    combiners, asked = combiners_of(nest), divided_loop(nest)
    if combiners is None or nest.in_place or limits.cores == 1:
        return [nest]
    chosen = [loop for loop in nest.reductions if loop.var is asked]
    results = prod(loop.size for loop in nest.parallel)
    if not chosen and (asked or nest.volume < 16 * _LONG_REDUCTION or nest.volume < results * 256):
        return [nest]
    loop = (chosen or [max(nest.reductions, key=lambda each: each.size)])[0]
    step = lanes_of_nest(nest) * 4 if not chosen else lanes_of_nest(nest)
    length = -(-loop.size // (limits.cores * step)) * step
    if loop.extent.value is None or length >= loop.size:
        return [nest]
    pair = list(_partials(nest, loop, length, combiners, names))
    cost: Callable[[Nest], float] = lambda each: _cycles(Group.of(each), limits)  # noqa: E731
    return pair if chosen or 2 * sum(map(cost, pair)) < cost(nest) else [nest]


def _partials(
    nest: Nest, loop: Loop, length: int, combiners: Sequence[Combiner], names: Names
) -> Iterator[Nest]:
    count = -(-loop.size // length)
    part = Loop(axis(-1, count), constant(count))
    inner = loop.resized(length, constant(length))
    position = part.var.index * length + inner.var.index
    loops = [part, *(inner if each is loop else each for each in nest.loops)]
    cut = nest.with_loops(loops, {loop.var: position})
    inside = index_node(below(position, loop.size), "i1")

    partials, totals = [], []
    for number, (out, combiner) in enumerate(zip(cut.outputs, combiners, strict=True)):
        assert out.init
        buffer = names.buffer(out.buffer.element, (count, *out.buffer.shape))
        buffer.core, buffer.sparse = 0, not out.buffer.shape
        place(buffer, ZERO)
        running, indices = accumulator(number, out.value.type), (part.var.index, *out.indices)
        partials.append(
            Output(buffer, indices, select(inside, out.value, running), combiner.start(out.init)[0])
        )
        totals.append(out._replace(value=combiner.combine(running, read(buffer, indices))))
    yield replace(cut, outputs=tuple(partials))
    yield replace(nest, loops=(*nest.parallel, part._replace(reduction=True)), outputs=tuple(totals))
