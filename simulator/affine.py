"""Affine maps and sets as plain data, evaluated on integers or arrays of them."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from mlir import ir

from ..dialects import set_constraints
from .elements import Fault


def _divisor(value: Any) -> Any:
    if (value <= 0) if isinstance(value, int) else np.any(value <= 0):
        raise Fault("an affine expression divides by a number that is not positive")
    return value


_NONLINEAR: dict[type, Callable[[Any, Any], Any]] = {
    ir.AffineMulExpr: operator.mul,
    ir.AffineModExpr: lambda a, b: a % _divisor(b),
    ir.AffineFloorDivExpr: lambda a, b: a // _divisor(b),
    ir.AffineCeilDivExpr: lambda a, b: -(-a // _divisor(b)),
}


@dataclass(frozen=True)
class Term:
    """`factor * apply(left, right)`, for an operator that is not linear."""

    factor: int
    apply: Callable[[Any, Any], Any]
    left: "Expr"
    right: "Expr"


@dataclass(frozen=True)
class Expr:
    """A constant, plus multiples of inputs (dims, then symbols), plus terms that are not linear."""

    constant: int
    linear: dict[int, int]
    terms: tuple[Term, ...] = ()

    def __call__(self, inputs: Sequence[Any]) -> Any:
        parts = [inputs[at] if factor == 1 else inputs[at] * factor for at, factor in self.linear.items()]
        parts += [term.apply(term.left(inputs), term.right(inputs)) * term.factor for term in self.terms]
        if self.constant or not parts:
            parts.append(self.constant)
        return sum(parts[1:], parts[0])

    @cached_property
    def tangled(self) -> frozenset[int]:
        """The inputs in which the expression is not linear."""
        return frozenset(at for term in self.terms for side in (term.left, term.right) for at in side.inputs)

    @cached_property
    def inputs(self) -> frozenset[int]:
        return self.tangled.union(self.linear)

    @cached_property
    def bare(self) -> int | None:
        """The input that the expression is, if it is nothing more."""
        if self.constant or self.terms or list(self.linear.values()) != [1]:
            return None
        return next(iter(self.linear))


@dataclass(frozen=True)
class Map:
    dims: int
    results: tuple[Expr, ...]

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        return [result(inputs) for result in self.results]

    @cached_property
    def projection(self) -> tuple[int | None, ...] | None:
        """Each result's dim, or None for a constant 0; None if the map is no projected permutation."""
        if any(r.bare is None and (r.inputs or r.constant) for r in self.results):
            return None
        dims = [r.bare for r in self.results if r.bare is not None]
        return tuple(r.bare for r in self.results) if len(set(dims)) == len(dims) else None

    @cached_property
    def inputs(self) -> frozenset[int]:
        return frozenset(at for result in self.results for at in result.inputs)

    @cached_property
    def tangled(self) -> frozenset[int]:
        return frozenset(at for result in self.results for at in result.tangled)


@dataclass(frozen=True)
class Set:
    """The points at which each expression is 0 (an equality) or at least 0."""

    dims: int
    symbols: int
    constraints: tuple[tuple[Expr, bool], ...]

    def contains(self, inputs: Sequence[Any]) -> Any:
        inside: Any = True
        for expr, is_equality in self.constraints:
            value = expr(inputs)
            inside = inside & ((value == 0) if is_equality else (value >= 0))
        return inside

    @cached_property
    def is_box(self) -> bool:
        return all(
            len(held := [at for at in expr.inputs if at < self.dims]) <= 1 and expr.tangled.isdisjoint(held)
            for expr, _ in self.constraints
        )

    def bounds(self, symbols: Sequence[int]) -> list[range]:
        """A box around the set: each constraint bounds a dim by the bounds known for the others."""
        inf = float("inf")
        low: list[Any] = [-inf] * self.dims
        high: list[Any] = [inf] * self.dims
        origin = [0] * self.dims + list(symbols)
        rows = [
            (sign * expr(origin), {at: sign * n for at, n in expr.linear.items() if at < self.dims})
            for expr, is_equality in self.constraints
            if min(expr.tangled, default=self.dims) >= self.dims
            for sign in ((1, -1) if is_equality else (1,))
        ]
        if any(constant < 0 and not factors for constant, factors in rows):
            return [range(0)] * self.dims
        for _ in range(1 if self.is_box else self.dims + 1):
            for constant, factors in rows:
                for at, factor in factors.items():
                    others = [n * (high[d] if n > 0 else low[d]) for d, n in factors.items() if d != at]
                    if (slack := constant + sum(others)) == inf:
                        continue
                    if factor > 0:
                        low[at] = max(low[at], -(slack // factor))
                    else:
                        high[at] = min(high[at], slack // -factor)
        if -inf in low or inf in high:
            raise Fault("its affine set is unbounded; give every dim a lower and an upper bound")
        return [range(first, last + 1) for first, last in zip(low, high, strict=True)]


def _read(expr: Any, dims: int) -> Expr:
    kind = type(expr)
    if kind is ir.AffineConstantExpr:
        return Expr(expr.value, {})
    if kind is ir.AffineDimExpr:
        return Expr(0, {expr.position: 1})
    if kind is ir.AffineSymbolExpr:
        return Expr(0, {dims + expr.position: 1})
    left, right = _read(expr.lhs, dims), _read(expr.rhs, dims)
    if kind is ir.AffineAddExpr:
        sums = {at: left.linear.get(at, 0) + right.linear.get(at, 0) for at in left.linear | right.linear}
        linear = {at: factor for at, factor in sums.items() if factor}
        return Expr(left.constant + right.constant, linear, left.terms + right.terms)
    if kind is ir.AffineMulExpr and not right.inputs:
        scale = right([])
        terms = tuple(Term(t.factor * scale, t.apply, t.left, t.right) for t in left.terms)
        return Expr(left.constant * scale, {at: n * scale for at, n in left.linear.items() if scale}, terms)
    return Expr(0, {}, (Term(1, _NONLINEAR[kind], left, right),))


# Keyed on an attribute's text, as attributes themselves die with their context.
_MAPS: dict[str, Map] = {}
_SETS: dict[str, Set] = {}
_CACHE_SIZE = 4096


def read_map(attribute: ir.Attribute) -> Map:
    text = str(attribute)
    if text not in _MAPS:
        if len(_MAPS) >= _CACHE_SIZE:
            _MAPS.clear()
        value = ir.AffineMapAttr(attribute).value
        _MAPS[text] = Map(value.n_dims, tuple(_read(expr, value.n_dims) for expr in value.results))
    return _MAPS[text]


def read_set(attribute: ir.Attribute) -> Set:
    text = str(attribute)
    if text not in _SETS:
        if len(_SETS) >= _CACHE_SIZE:
            _SETS.clear()
        try:
            value, equalities = set_constraints(attribute)
        except ir.MLIRError:
            raise Fault("a number in its affine set overflows 64 bits") from None
        exprs = [_read(expr, value.n_dims) for expr in value.results]
        _SETS[text] = Set(value.n_dims, value.n_symbols, tuple(zip(exprs, equalities, strict=True)))
    return _SETS[text]


def projecting(dims: int, kept: Sequence[int]) -> Map:
    return Map(dims, tuple(Expr(0, {at: 1}) for at in kept))
