"""Writes MLIR text: shared attributes, scopes, and the scalar arithmetic for an `Index`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count

from ..index import Atom, Index, constant, make_atom, operations_in

_ARITH = {"min": "minsi", "max": "maxsi", "mul": "muli"}
# An affine map's coefficients must stay clear of overflow in MLIR's own simplifier.
_LARGEST_COEFFICIENT = 1 << 48


class Aliases:
    """Names for attributes and locations, so that each is written and parsed once."""

    def __init__(self) -> None:
        self.names: dict[str, str] = {}

    def __call__(self, text: str) -> str:
        return self.names.get(text) or self.names.setdefault(text, f"#a{len(self.names)}")

    def definitions(self) -> Iterator[str]:
        return (f"{name} = {text}" for text, name in self.names.items())


@dataclass
class Scope:
    """A block being written. `known` has the values that it defines, by what they compute."""

    lines: list[str] = field(default_factory=list)
    known: dict[object, str] = field(default_factory=dict)
    shadowed: dict[Atom, tuple[str, int] | None] = field(default_factory=dict)


class Writer:
    """Writes one function. Scalar arithmetic goes to the outermost scope that has its operands."""

    def __init__(self, aliases: Aliases, where: str) -> None:
        self.alias, self.default = aliases, where
        self.where = where
        self.scopes = [Scope()]
        self.floor = 0  # the outermost scope that arithmetic may move to
        self.variables: dict[Atom, tuple[str, int]] = {}  # each one's value, and the scope that defines it
        self.look_up: Callable[[Atom], str] | None = None
        self._numbers = count()

    def fresh(self) -> str:
        return f"%v{next(self._numbers)}"

    def location(self, where: str = "") -> str:
        return f"loc({self.alias(where or self.where or self.default)})"

    def line(self, text: str, depth: int = -1, where: str = "") -> None:
        self.scopes[depth].lines.append(f"{text} {self.location(where)}")

    def define(self, text: str, depth: int = -1, where: str = "") -> str:
        name = self.fresh()
        self.line(f"{name} = {text}", depth, where)
        return name

    def once(self, text: str, depth: int) -> str:
        known = self.scopes[depth].known
        return known.get(text) or known.setdefault(text, self.define(text, depth, self.default))

    def generic(
        self, name: str, operands: Sequence[str], attributes: str, types: Sequence[str], result: str = "()"
    ) -> str:
        """An op of a dialect that MLIR does not know."""
        attributes = f" {{{attributes}}}" if attributes else ""
        return f'"{name}"({", ".join(operands)}){attributes} : ({", ".join(types)}) -> {result}'

    @contextmanager
    def scope(self) -> Iterator[list[str]]:
        """A region's block. What is bound inside is unbound again after it."""
        self.scopes.append(Scope())
        yield self.scopes[-1].lines
        for var, outer in self.scopes.pop().shadowed.items():
            if outer is None:
                del self.variables[var]
            else:
                self.variables[var] = outer

    def bind(self, var: Atom, name: str) -> None:
        self.scopes[-1].shadowed.setdefault(var, self.variables.get(var))
        self.variables[var] = name, len(self.scopes) - 1

    def constant(self, value: int) -> str:
        return self.once(f"arith.constant {(value + (1 << 63)) % (1 << 64) - (1 << 63)} : index", 0)

    def value(self, index: Index) -> str:
        return self._index(index)[0]

    def condition(self, index: Index) -> str:
        return self.define(f"arith.cmpi ne, {self.value(index)}, {self.constant(0)} : index")

    def linear(self, index: Index) -> tuple[str, list[str]]:
        """The index as an affine expression in dims, and the dims' values."""
        if (
            max((abs(factor) for _, factor in index.terms), default=0) > _LARGEST_COEFFICIENT
            or abs(index.const) > _LARGEST_COEFFICIENT
        ):
            return "d0", [self.value(index)]
        return _expression(index), [self._atom(atom)[0] for atom, _ in index.terms]

    def _index(self, index: Index) -> tuple[str, int]:
        if not index.terms:
            return self.constant(index.const), 0
        if index.single:
            return self._atom(index.single)
        atoms = [self._atom(atom) for atom, _ in index.terms]
        depth = max(self.floor, *(depth for _, depth in atoms))
        if max(abs(index.const), *(abs(factor) for _, factor in index.terms)) <= _LARGEST_COEFFICIENT:
            return self._apply(_expression(index), [name for name, _ in atoms], depth), depth
        total = self.constant(index.const)
        for (name, _), (_, factor) in zip(atoms, index.terms, strict=True):
            term = self.once(f"arith.muli {name}, {self.constant(factor)} : index", depth)
            total = self.once(f"arith.addi {total}, {term} : index", depth)
        return total, depth

    def _apply(self, expression: str, operands: Sequence[str], depth: int) -> str:
        return self.once(f"affine.apply {self.map(len(operands), expression)}({', '.join(operands)})", depth)

    def map(self, dims: int, results: str) -> str:
        return self.alias(f"affine_map<({', '.join(f'd{dim}' for dim in range(dims))}) -> ({results})>")

    def _atom(self, atom: Atom) -> tuple[str, int]:
        if atom.kind == "var":
            return self.variables[atom]
        for depth, scope in enumerate(self.scopes):
            if atom in scope.known:
                return scope.known[atom], depth
        if atom.kind == "lookup":  # memory changes, so this is neither moved nor remembered
            assert self.look_up
            return self.look_up(atom), len(self.scopes) - 1
        args = [self._index(arg) for arg in atom.args]
        names, depth = [name for name, _ in args], max(self.floor, *(depth for _, depth in args))
        if atom.kind in ("div", "mod") and atom.data <= _LARGEST_COEFFICIENT:
            name = self._apply(f"d0 {'floordiv' if atom.kind == 'div' else 'mod'} {atom.data}", names, depth)
        elif atom.kind in ("div", "mod"):
            quotient = make_atom("floordivsi", (atom.args[0], constant(atom.data)), -1 << 63, 1 << 63).index
            name = self.value(quotient if atom.kind == "div" else atom.args[0] - quotient * atom.data)
            depth = len(self.scopes) - 1
        elif atom.kind in ("ge", "select"):
            test = (
                f"arith.cmpi {'sge' if atom.kind == 'ge' else 'ne'}, {names[0]}, {self.constant(0)} : index"
            )
            cases = names[1:] or [self.constant(1), self.constant(0)]
            name = self.once(f"arith.select {self.once(test, depth)}, {cases[0]}, {cases[1]} : index", depth)
        else:
            if "div" in atom.kind or "rem" in atom.kind:  # a branch may be all that keeps its divisor from 0
                depth = len(self.scopes) - 1
            name = self.once(
                f"arith.{_ARITH.get(atom.kind, atom.kind)} {names[0]}, {names[1]} : index", depth
            )
        if not any(each.kind == "lookup" for each in operations_in(atom.index)):
            self.scopes[depth].known[atom] = name
        return name, depth


def braced(lines: Sequence[str]) -> str:
    return "\n".join(["{", *lines, "}"])


def _expression(index: Index) -> str:
    parts = [
        f"d{dim}" if factor == 1 else f"d{dim} * {factor}" for dim, (_, factor) in enumerate(index.terms)
    ]
    return " + ".join([*parts, str(index.const)] if index.const or not parts else parts)
