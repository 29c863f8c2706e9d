"""Takes each variable that one launch leaves to another through device memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..elements import limits
from ..index import Atom, at_least, constant, in_order
from ..program import Assign, Fetch, Loop, Names, Nest, Output, Statement, axis, defined_in
from ..values import Buffer, index_node, select

# A variable is kept as two i32 words: its remainder by this, and its quotient.
_WORD = 1 << 31


def pass_scalars(bodies: Sequence[list[Statement]], needs: Sequence[set[Atom]], names: Names) -> None:
    """`needs` has, for each launch's body, the variables that it takes from earlier launches."""
    crossing: set[Atom] = set().union(*needs)
    cells = {var: names.buffer("i32", [2]) for var in in_order(crossing)}
    for body, needed in zip(bodies, needs, strict=True):
        changed = defined_in(body) & crossing
        always = {each.var for each in body if isinstance(each, Assign | Fetch)}
        wanted = in_order(needed | (changed - always))
        body[:0] = [each for var in wanted for each in _restore(var, cells[var], names)]
        body += [each for var in in_order(changed) for each in _save(var, cells[var], names)]


def _save(var: Atom, cell: Buffer, names: Names) -> Iterator[Statement]:
    now, word = names.variable(var.low, var.high), axis(0, 2)
    low, high = (index_node(each, "i32") for each in (now.index % _WORD, now.index // _WORD))
    value = select(index_node(at_least(word.index, 1), "i1"), high, low)
    yield Assign(now, var.index)
    yield Nest((Loop(word, constant(2)),), (Output(cell, (word.index,), value),), "")


def _restore(var: Atom, cell: Buffer, names: Names) -> Iterator[Statement]:
    words = [names.variable(*limits("i32")) for _ in range(2)]
    yield from (Fetch(word, cell, (constant(number),), "") for number, word in enumerate(words))
    yield Assign(var, words[0].index + words[1].index * _WORD)
