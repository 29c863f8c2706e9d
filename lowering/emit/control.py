"""Writes loops, branches and assignments. The host and every unit share this."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..index import Atom, in_order
from ..program import Assign, For, If, Statement, While, walk
from .writer import Writer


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
                inside = list(walk([statement]))
                carried = in_order(
                    {each.var for each in inside if isinstance(each, Assign) and each.var in out.variables}
                )
                if carried or any(map(self.takes_part, leaves([statement]))):
                    self._region(statement, carried)
            elif self.takes_part(statement):
                self.leaf(statement)

    def _region(self, statement: For | If | While, carried: list[Atom]) -> None:
        out = self.out
        before, results = dict(out.variables), [out.fresh() for _ in carried]
        types = ", ".join(["index"] * len(carried))
        head = f"{', '.join(results)} = " if carried else ""
        signature = f" -> ({types})" if carried else ""

        def arguments() -> list[str]:
            for var in carried:
                out.bind(var, out.fresh())
            return [out.variables[var][0] for var in carried]

        def entering() -> str:
            return ", ".join(
                f"{name} = {before[var][0]}" for name, var in zip(arguments(), carried, strict=True)
            )

        def values() -> str:
            return f" {', '.join(out.variables[var][0] for var in carried)} : {types}" if carried else ""

        def body(statements: Sequence[Statement], lines: list[str]) -> str:
            self.block(statements)
            out.line(f"scf.yield{values()}")
            out.variables = dict(before)
            return "\n".join(lines)

        if isinstance(statement, For):
            start, stop, step = map(out.value, (statement.start, statement.stop, statement.step))
            with out.scope() as lines:
                out.bind(statement.var, counter := out.fresh())
                passed = f" iter_args({entering()})" if carried else ""
                text = f"scf.for {counter} = {start} to {stop} step {step}{passed}{signature} {{\n{body(statement.body, lines)}\n}}"
        elif isinstance(statement, If):
            text = f"scf.if {out.condition(statement.condition)}{signature}"
            for word, block in (("", statement.body), (" else", statement.otherwise)):
                with out.scope() as lines:
                    text += f"{word} {{\n{body(block, lines)}\n}}"
        else:
            with out.scope() as lines:
                text = f"scf.while ({entering()}) : ({types}) -> ({types}) {{\n"
                self.block(statement.before)
                out.line(f"scf.condition({out.condition(statement.condition)}){values()}")
                text += "\n".join(lines)
            with out.scope() as lines:
                text += f"\n}} do {{\n^bb0({', '.join(f'{name}: index' for name in arguments())}):\n"
                text += f"{body(statement.body, lines)}\n}}"
        out.line(head + text)
        for var, name in zip(carried, results, strict=True):
            out.bind(var, name)
