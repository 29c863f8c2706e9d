"""Writes loops, branches and assignments. The host and every unit share this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..index import Atom, in_order
from ..program import Assign, For, If, Statement, While, walk
from .writer import Writer, braced


def leaves(statements: Sequence[Statement]) -> Iterator[Statement]:
    """All that is neither control flow nor an assignment."""
    return (each for each in walk(statements) if not isinstance(each, Assign | For | If | While))


class ControlWriter:
    """Subclasses write the other statements. Variables that a region assigns become its results."""

    def __init__(self, writer: Writer) -> None:
        self.out = writer

    def leaf(self, statement: Statement) -> None:
        raise AssertionError(f"{statement} has no place here")

    def takes_part(self, statement: Statement) -> bool:
        return True

    def block(self, statements: Sequence[Statement]) -> None:
        out = self.out
        for statement in statements:
            if isinstance(statement, Assign):
                out.bind(statement.var, out.value(statement.value))
            elif isinstance(statement, For | If | While):
                assigned = {each.var for each in walk([statement]) if isinstance(each, Assign)}
                carried = in_order(assigned & out.variables.keys())
                if carried or any(map(self.takes_part, leaves([statement]))):
                    self._region(statement, carried)
            elif self.takes_part(statement):
                self.leaf(statement)

    def _region(self, statement: For | If | While, carried: list[Atom]) -> None:
        out = self.out
        if isinstance(statement, While):
            # The body cannot see what the test defines, unless the test passes it on.
            defined = (each.var for each in statement.before if isinstance(each, Assign))
            passed = list(dict.fromkeys([*carried, *defined]))
            text = self._while(statement, carried, passed)
        else:
            passed = carried
            text = (
                self._for(statement, carried) if isinstance(statement, For) else self._if(statement, carried)
            )
        results = [out.fresh() for _ in passed]
        out.line(f"{', '.join(results)} = {text}" if results else text)
        for var, name in zip(carried, results, strict=False):
            out.bind(var, name)

    def _for(self, loop: For, carried: list[Atom]) -> str:
        out = self.out
        start, stop, step = map(out.value, (loop.start, loop.stop, loop.step))
        with out.scope() as lines:
            out.bind(loop.var, counter := out.fresh())
            entering = f" iter_args({self._entering(carried)}) -> {_types(carried)}" if carried else ""
            self._yielding(loop.body, carried)
        return f"scf.for {counter} = {start} to {stop} step {step}{entering} {braced(lines)}"

    def _if(self, branch: If, carried: list[Atom]) -> str:
        condition, regions = self.out.condition(branch.condition), []
        for block in (branch.body, branch.otherwise):
            with self.out.scope() as lines:
                self._yielding(block, carried)
            regions.append(braced(lines))
        return f"scf.if {condition} -> {_types(carried)} {regions[0]} else {regions[1]}"

    def _while(self, loop: While, carried: list[Atom], passed: list[Atom]) -> str:
        out = self.out
        with out.scope() as before:
            head = f"scf.while ({self._entering(carried)}) : {_types(carried)} -> {_types(passed)}"
            self.block(loop.before)
            out.line(f"scf.condition({out.condition(loop.condition)}){self._values(passed)}")
        with out.scope() as body:
            arguments = (f"{self._argument(var)}: index {out.location()}" for var in passed)
            body.append(f"^bb0({', '.join(arguments)}):")
            self._yielding(loop.body, carried)
        return f"{head} {braced(before)} do {braced(body)}"

    def _yielding(self, block: Sequence[Statement], carried: list[Atom]) -> None:
        self.block(block)
        self.out.line(f"scf.yield{self._values(carried)}")

    def _argument(self, var: Atom) -> str:
        self.out.bind(var, name := self.out.fresh())
        return name

    def _entering(self, carried: list[Atom]) -> str:
        firsts = [self.out.variables[var][0] for var in carried]
        return ", ".join(
            f"{self._argument(var)} = {first}" for var, first in zip(carried, firsts, strict=True)
        )

    def _values(self, variables: list[Atom]) -> str:
        names = ", ".join(self.out.variables[var][0] for var in variables)
        return f" {names} : {_types(variables)[1:-1]}" if variables else ""


def _types(variables: Sequence[Atom]) -> str:
    return f"({', '.join(['index'] * len(variables))})"
