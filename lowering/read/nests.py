"""Brings a new nest into the form that the schedule works best on."""

from collections.abc import Iterator
from itertools import pairwise

from ..combiners import combiners_of
from ..index import Atom, Index, constant
from ..program import Loop, Nest, reads_of
from ..values import Node


def simplified(nest: Nest) -> Nest:
    while pair := next(_pairs(nest), None):
        nest = _join(nest, *pair)
    return _without_masks(nest) if nest.reductions else nest


def _pairs(nest: Nest) -> Iterator[tuple[Loop, Loop]]:
    """Stick loops with their lane loops: two loops that walk through one dim of a buffer together."""
    for index in nest.outputs[0].indices:
        yield from _walking(index, nest.parallel)
    if len(reductions := nest.reductions) > 1:
        neighbours = set(pairwise(reductions))
        reorderable = combiners_of(nest) is not None
        for _, indices in reads_of(nest):
            for index in indices:
                yield from (pair for pair in _walking(index, reductions) if reorderable or pair in neighbours)


def _walking(index: Index, loops: list[Loop]) -> Iterator[tuple[Loop, Loop]]:
    if len(index.terms) > 1:
        steps = [(loop, step) for loop in loops if (step := index.factor(loop.var))]
        for inner, step in steps:
            if inner.extent.value is not None:
                yield from ((outer, inner) for outer, leap in steps if leap == step * inner.size)


def _join(nest: Nest, outer: Loop, inner: Loop) -> Nest:
    joined = inner.resized(outer.size * inner.size, outer.extent * inner.size)
    loops = [joined if loop is inner else loop for loop in nest.loops if loop is not outer]
    position = joined.var.index
    return nest.with_loops(loops, {outer.var: position // inner.size, inner.var: position % inner.size})


def _without_masks(nest: Nest) -> Nest:
    """Ends a ragged reduction where its mask would begin to skip every step."""
    ends = [dict(_ends(out.value, number)) for number, out in enumerate(nest.outputs)]
    loops, old = [], {}
    for loop in nest.loops:
        end = max(known.get(loop.var, loop.size) for known in ends)
        if loop.reduction and loop.extent.value is not None and 0 < end < loop.size:
            loops.append(loop.resized(end, constant(end)))
            old[loop.var] = loops[-1].var.index
        else:
            loops.append(loop)
    return nest.with_loops(loops, old) if old else nest


def _ends(value: Node, output: int) -> Iterator[tuple[Atom, int]]:
    if value.op == "select" and value.args[0].op == "index":
        skipped = value.args[2]
        if skipped.op == "acc" and skipped.data == output:
            yield from _upper_bounds(value.args[0].data)


def _upper_bounds(condition: Index) -> Iterator[tuple[Atom, int]]:
    """The facts `variable < end` that follow from a condition."""
    if (atom := condition.single) is None:
        return
    if atom.kind == "min":
        for part in atom.args:
            yield from _upper_bounds(part)
    elif atom.kind == "ge" and len((room := atom.args[0]).terms) == 1 and room.terms[0][1] == -1:
        yield room.terms[0][0], room.const + 1
