"""Positions and masks as vectors. Scalar arithmetic does all that is the same in every lane."""

from __future__ import annotations

from ..elements import bits_of
from ..index import Atom, Index, Substitution, clamp, constant, from_terms
from ..values import Node, const, node, select


class IndexLanes:
    def __init__(self, lane: Atom) -> None:
        self.lane = lane

    def vector(self, index: Index, element: str) -> Node:
        if index.value is not None:
            return const(index.const, element)
        if self.lane not in index.variables:
            return node("splat", element, (), index)
        if len(index.variables) == 1:
            values = (Substitution({self.lane: constant(n)})(index) for n in range(self.lane.high + 1))
            return node("lanes", element, (), tuple(bits_of(value.const, element) for value in values))
        moving, rest = self._parts(index)
        parts = [] if rest.value == 0 else [self.vector(rest, element)]
        fixed = from_terms(term for term in moving.terms if len(term[0].variables) == 1)
        parts += [self.vector(fixed, element)] if fixed.terms else []
        for atom, factor in (moving - fixed).terms:
            part = self._atom(atom, element)
            parts.append(part if factor == 1 else node("muli", element, (part, const(factor, element))))
        total = parts[0]
        for part in parts[1:]:
            total = node("addi", element, (total, part))
        return total

    def _parts(self, index: Index) -> tuple[Index, Index]:
        """The terms that differ between lanes, and the rest."""
        moving = from_terms(term for term in index.terms if self.lane in term[0].variables)
        return moving, index - moving

    def _atom(self, atom: Atom, element: str) -> Node:
        if atom.kind == "ge":
            return self._at_least_zero(atom.args[0], element)
        args = tuple(self.vector(arg, element) for arg in atom.args)
        if atom.kind == "select":
            return select(*args)  # type: ignore[arg-type]
        if atom.kind in ("div", "mod"):
            divisor = const(atom.data, element)
            quotient = node("floordivsi", element, (args[0], divisor))
            product = node("muli", element, (quotient, divisor))
            return quotient if atom.kind == "div" else node("subi", element, (args[0], product))
        return node({"min": "minsi", "max": "maxsi", "mul": "muli"}[atom.kind], element, args)

    def _at_least_zero(self, index: Index, element: str) -> Node:
        """One compare against a scalar threshold, which is clamped so that it fits the lanes."""
        moving, rest = self._parts(index)
        step = moving.divisor
        moving, rest = moving // step, rest // step
        if moving.high <= 0:
            moving, threshold, operator = -moving, rest, "le"
        else:
            threshold, operator = -1 - rest, "gt"
        threshold = clamp(threshold, moving.low - 1, moving.high)
        return node(
            "cmpi", element, (self.vector(moving, element), self.vector(threshold, element)), operator
        )
