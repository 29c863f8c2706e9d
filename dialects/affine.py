"""Affine sets, which the bindings cannot look into, and the boxes that most of them are."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from mlir import ir

_SET = re.compile(r"affine_set<(\(([^)]*)\)(?:\[([^\]]*)\])?) : \((.*)\)>")
_TERM = re.compile(r"(-?)([ds])(\d+)(?: \* (-?\d+))?|(-?\d+)")


class Bound(NamedTuple):
    """`constant + sum(factor * symbol)`, with one factor for each symbol of the set."""

    constant: int
    factors: tuple[int, ...]

    @property
    def is_constant(self) -> bool:
        return not any(self.factors)

    def at(self, symbols: Sequence[int] = ()) -> int:
        return self.constant + sum(factor * symbols[i] for i, factor in enumerate(self.factors) if factor)


def _pieces(attribute: ir.Attribute | str) -> re.Match[str]:
    found = _SET.fullmatch(str(attribute))
    assert found, "not an affine set"
    return found


def set_arity(attribute: ir.Attribute) -> tuple[int, int]:
    """A set's number of dims and of symbols."""
    found = _pieces(attribute)
    return found[2].count("d"), (found[3] or "").count("s")


def set_constraints(attribute: ir.Attribute) -> tuple[ir.AffineMap, list[bool]]:
    """A map to a set's constraints, and for each whether it says `== 0` rather than `>= 0`."""
    found = _pieces(attribute)
    results = re.sub(" [>=]= 0", "", found[4])
    parsed = ir.Attribute.parse(f"affine_map<{found[1]} -> ({results})>", attribute.context)
    return ir.AffineMapAttr(parsed).value, [sign == "=" for sign in re.findall(" ([>=])= 0", found[4])]


def evaluate(expression: ir.AffineExpr, dims: Sequence[int], symbols: Sequence[int] = ()) -> int:
    """An affine expression's value. NumPy arrays may stand in for the integers."""
    if isinstance(expression, ir.AffineConstantExpr):
        return int(expression.value)
    if isinstance(expression, ir.AffineDimExpr):
        return dims[int(expression.position)]
    if isinstance(expression, ir.AffineSymbolExpr):
        return symbols[int(expression.position)]
    assert isinstance(expression, ir.AffineBinaryExpr)
    left, right = evaluate(expression.lhs, dims, symbols), evaluate(expression.rhs, dims, symbols)
    if isinstance(expression, ir.AffineAddExpr):
        return left + right
    if isinstance(expression, ir.AffineMulExpr):
        return left * right
    if isinstance(expression, ir.AffineModExpr):
        return left % right
    return left // right if isinstance(expression, ir.AffineFloorDivExpr) else -(-left // right)


def _linear(expression: str, symbol_count: int) -> tuple[dict[int, int], Bound] | None:
    """The factors of the dims in a sum, and the rest of it. None unless it is a plain sum."""
    dims: dict[int, int] = {}
    symbols, constant = [0] * symbol_count, 0
    for term in expression.replace(" - ", " + -").split(" + "):
        found = _TERM.fullmatch(term)
        if not found:
            return None
        factor = int(found[4] or 1) * (-1 if found[1] else 1)
        if found[5]:
            constant += int(found[5])
        elif found[2] == "d":
            dims[int(found[3])] = dims.get(int(found[3]), 0) + factor
        else:
            symbols[int(found[3])] += factor
    return {dim: factor for dim, factor in dims.items() if factor}, Bound(constant, tuple(symbols))


@lru_cache(maxsize=4096)
def _box(text: str) -> tuple[tuple[Bound, Bound], ...] | None:
    found = _pieces(text)
    rank, symbol_count = found[2].count("d"), (found[3] or "").count("s")
    sides: dict[tuple[int, int], Bound] = {}  # by dim and sign: sign * dim + bound >= 0
    for constraint in found[4].split(", "):
        linear = _linear(constraint[:-5], symbol_count)
        if linear is None or len(linear[0]) > 1:
            return None
        dims, rest = linear
        for flip in (1, -1) if constraint.endswith("== 0") else (1,):
            if not dims:
                if not rest.is_constant or flip * rest.constant < 0:
                    return None
                continue
            ((dim, factor),) = dims.items()
            if any(f % factor for f in rest.factors):
                return None
            size, side = abs(factor), (dim, 1 if flip * factor > 0 else -1)
            bound = Bound(flip * rest.constant // size, tuple(flip * f // size for f in rest.factors))
            if sides.setdefault(side, bound).factors != bound.factors:
                return None
            sides[side] = min(sides[side], bound)
    if len(sides) != 2 * rank:
        return None
    lows = [Bound(-sides[dim, 1].constant, tuple(-f for f in sides[dim, 1].factors)) for dim in range(rank)]
    return tuple((low, sides[dim, -1]) for dim, low in enumerate(lows))


def box_bounds(attribute: ir.Attribute) -> tuple[tuple[Bound, Bound], ...] | None:
    """Each dim's least and greatest value, or None if the set is no box."""
    return _box(str(attribute))


def box_set(extents: Sequence[int | None], context: ir.Context | None = None) -> ir.Attribute:
    """The box from 0 with these extents. Each None is the next symbol."""
    constraints: list[str] = []
    symbols: list[str] = []
    for dim, extent in enumerate(extents):
        last = f"s{len(symbols)} - 1" if extent is None else extent - 1
        symbols += [f"s{len(symbols)}"] * (extent is None)
        constraints += f"d{dim} >= 0", f"-d{dim} + {last} >= 0"
    dims = ", ".join(f"d{dim}" for dim in range(len(extents)))
    body = ", ".join(constraints) or "0 == 0"
    return ir.Attribute.parse(f"affine_set<({dims})[{', '.join(symbols)}] : ({body})>", context)
