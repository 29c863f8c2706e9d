"""Quasi-affine index expressions in sympy, simplified by the bounds of their loops.

`sympy.floor` and sympy's own modulo are never built: the latter rewrites nested remainders wrongly, and
both are slow. `FloorDiv` and `Rem` are inert nodes, and every rule for them is in this module.
"""

from collections.abc import Iterable, Sequence
from functools import cache, cmp_to_key, lru_cache
from math import gcd, inf
from typing import Any, TypeAlias

import sympy

Expr: TypeAlias = Any  # sympy.Expr, which has no type information
# Loop `i` runs over range(extents[i]); None is an extent known only at run time.
Extents: TypeAlias = tuple[int | None, ...]
Terms: TypeAlias = tuple[tuple[Expr, int], ...]

_CACHED = 1 << 14


class FloorDiv(sympy.Function):  # type: ignore[misc]
    """`x floordiv c`, for a constant c > 0."""


class Rem(sympy.Function):  # type: ignore[misc]
    """`x mod c`, in [0, c), for a constant c > 0."""


@cache
def dim(position: int) -> Expr:
    return sympy.Symbol(f"d{position}")


def constant(value: int) -> Expr:
    return sympy.Integer(value)


def position(expr: Expr) -> int | None:
    """The number of the loop that `expr` is, if it is a bare loop."""
    return int(expr.name[1:]) if expr.is_Symbol else None


@lru_cache(maxsize=_CACHED)
def loops_of(expr: Expr) -> frozenset[int]:
    return frozenset(int(symbol.name[1:]) for symbol in expr.free_symbols)


@lru_cache(maxsize=_CACHED)
def linear(expr: Expr) -> tuple[Terms, int]:
    """`expr` as a constant plus multiples of loops, `FloorDiv`s and `Rem`s, in a fixed order."""
    terms = {atom: int(factor) for atom, factor in expr.as_coefficients_dict().items()}
    offset = terms.pop(sympy.S.One, 0)
    return tuple(sorted(terms.items(), key=lambda term: _sort_key(term[0]))), offset


@lru_cache(maxsize=_CACHED)
def _sort_key(atom: Expr) -> tuple[list[int], str]:
    return sorted(loops_of(atom)), _atom_text(atom)


def total(parts: Iterable[tuple[Expr, int]], offset: int = 0) -> Expr:
    """`offset` plus each expression times its factor."""
    factors: dict[Expr, int] = {}
    for expr, scale in parts:
        terms, own = linear(expr)
        offset += own * scale
        for atom, factor in terms:
            factors[atom] = factors.get(atom, 0) + factor * scale
    return _sum(frozenset(term for term in factors.items() if term[1]), offset)


@lru_cache(maxsize=_CACHED)
def _sum(terms: frozenset[tuple[Expr, int]], offset: int) -> Expr:
    """What `sympy.Add` would build. Its own flattening is slow, and imports sympy's tensor package."""
    products = sorted((atom * factor for atom, factor in terms), key=cmp_to_key(sympy.Basic.compare))
    return sympy.Add(*([offset] if offset else []), *products, evaluate=False)


@lru_cache(maxsize=_CACHED)
def bounds(expr: Expr, extents: Extents) -> tuple[float, float]:
    """An interval that holds every value of `expr`. Its ends are ints or infinite."""
    terms, offset = linear(expr)
    low: float = offset
    high: float = offset
    for atom, factor in terms:
        ends = [factor * end for end in _atom_bounds(atom, extents)]
        low, high = low + min(ends), high + max(ends)
    return low, high


def _atom_bounds(atom: Expr, extents: Extents) -> tuple[float, float]:
    loop = position(atom)
    if loop is not None:
        extent = extents[loop]
        return 0, inf if extent is None else max(extent - 1, 0)
    low, high = bounds(atom.args[0], extents)
    divisor = int(atom.args[1])
    if isinstance(atom, FloorDiv):
        return (low if low == -inf else low // divisor), (high if high == inf else high // divisor)
    if high - low < divisor and low // divisor == high // divisor:
        return low % divisor, high % divisor
    return 0, divisor - 1


def _divide(expr: Expr, divisor: int) -> tuple[Expr, Expr]:
    """(q, r) with expr = divisor * q + r, where q takes every term that the divisor divides."""
    terms, offset = linear(expr)
    quotient = [(atom, factor // divisor) for atom, factor in terms if factor % divisor == 0]
    rest = [(atom, factor) for atom, factor in terms if factor % divisor]
    return total(quotient, offset // divisor), total(rest, offset % divisor)


@lru_cache(maxsize=_CACHED)
def floor_divmod(expr: Expr, divisor: int, extents: Extents) -> tuple[Expr, Expr]:
    """Simplified `expr floordiv divisor` and `expr mod divisor`, for a simplified `expr`."""
    quotient, rest = _divide(expr, divisor)

    # c k <= r < c (k + 1)  =>  r floordiv c = k
    low, high = bounds(rest, extents)
    if high - low < divisor and low // divisor == high // divisor:
        whole = int(low // divisor)
        return total([(quotient, 1)], whole), total([(rest, 1)], -whole * divisor)

    # g | c and 0 <= b < g  =>  (g a + b) floordiv c = a floordiv (c / g), and the remainder keeps b
    terms, offset = linear(rest)
    for common in sorted({gcd(factor, divisor) for _, factor in terms} - {1}, reverse=True):
        coarse, fine = _divide(rest, common)
        low, high = bounds(fine, extents)
        if low >= 0 and high < common:
            coarse_quotient, coarse_rest = floor_divmod(coarse, divisor // common, extents)
            return total([(quotient, 1), (coarse_quotient, 1)]), total([(coarse_rest, common), (fine, 1)])

    return total([(quotient, 1), (_floordiv(rest, divisor, extents), 1)]), _rem(
        terms, offset, divisor, extents
    )


def _floordiv(expr: Expr, divisor: int, extents: Extents) -> Expr:
    # (x floordiv a + y) floordiv c = (x + a y) floordiv (a c)
    for atom, factor in linear(expr)[0]:
        if factor == 1 and isinstance(atom, FloorDiv):
            inner, by = atom.args[0], int(atom.args[1])
            return floor_divmod(total([(inner, 1), (expr, by), (atom, -by)]), by * divisor, extents)[0]
    return FloorDiv(expr, divisor)


def _rem(terms: Terms, offset: int, divisor: int, extents: Extents) -> Expr:
    # c | k a  =>  (k (x mod a) + y) mod c = (k x + y) mod c
    opened = tuple(
        (
            atom.args[0] if isinstance(atom, Rem) and factor * int(atom.args[1]) % divisor == 0 else atom,
            factor,
        )
        for atom, factor in terms
    )
    if opened != terms:
        return floor_divmod(total(opened, offset), divisor, extents)[1]
    return Rem(total(terms, offset), divisor)


def _recombine(expr: Expr, extents: Extents) -> Expr:
    # c (x floordiv c) + x mod c = x
    terms = dict(linear(expr)[0])
    for atom, factor in terms.items():
        if isinstance(atom, Rem):
            inner, divisor = atom.args[0], int(atom.args[1])
            partner = floor_divmod(inner, divisor, extents)[0]
            if terms.get(partner) == factor * divisor:
                return _recombine(
                    total([(expr, 1), (inner, factor), (atom, -factor), (partner, -factor * divisor)]),
                    extents,
                )
    return expr


@lru_cache(maxsize=_CACHED)
def substitute(expr: Expr, values: tuple[Expr, ...], extents: Extents) -> Expr:
    """`expr` with `values[i]` for loop i, simplified. `extents` bound the loops of `values`."""
    terms, offset = linear(expr)
    parts = []
    for atom, factor in terms:
        loop = position(atom)
        if loop is not None:
            parts.append((values[loop], factor))
        else:
            both = floor_divmod(substitute(atom.args[0], values, extents), int(atom.args[1]), extents)
            parts.append((both[isinstance(atom, Rem)], factor))
    return _recombine(total(parts, offset), extents)


def simplify(expr: Expr, extents: Extents) -> Expr:
    return substitute(expr, tuple(map(dim, range(len(extents)))), extents)


def evaluate(expr: Expr, values: Sequence[Any]) -> Any:
    """`expr` at `values`: ints, arrays, or anything else with `+`, `*`, `//` and `%`."""
    terms, offset = linear(expr)
    result: Any = 0
    for atom, factor in terms:
        loop = position(atom)
        if loop is not None:
            value = values[loop]
        else:
            inner, divisor = evaluate(atom.args[0], values), int(atom.args[1])
            value = inner % divisor if isinstance(atom, Rem) else inner // divisor
        result = result + value * factor
    return result + offset


def extreme(expr: Expr, extents: Sequence[Any], upper: bool) -> Any:
    """An upper or a lower bound of `expr`, for extents that may be run-time values with arithmetic."""
    terms, result = linear(expr)
    for atom, factor in terms:
        highest = upper == (factor > 0)
        if isinstance(atom, FloorDiv):
            end = extreme(atom.args[0], extents, highest) // int(atom.args[1])
        elif not highest:
            end = 0
        else:
            loop = position(atom)
            end = (int(atom.args[1]) if loop is None else extents[loop]) - 1
        result = result + end * factor
    return result


@lru_cache(maxsize=_CACHED)
def size(expr: Expr) -> int:
    """How many loops, `FloorDiv`s and `Rem`s are written in `expr`."""
    return sum(1 if atom.is_Symbol else 1 + size(atom.args[0]) for atom, _ in linear(expr)[0])


@lru_cache(maxsize=_CACHED)
def unit_stride_loops(expr: Expr) -> tuple[int, ...]:
    """The loops whose next step mostly moves `expr` to a neighbouring element."""
    found: list[int] = []
    for atom, factor in linear(expr)[0]:
        if abs(factor) == 1 and not isinstance(atom, FloorDiv):
            found += loops_of(atom) if atom.is_Symbol else unit_stride_loops(atom.args[0])
    return tuple(found)


@lru_cache(maxsize=_CACHED)
def text(expr: Expr) -> str:
    """`expr` in MLIR's affine syntax."""
    terms, offset = linear(expr)
    parts = []
    for atom, factor in terms:
        written = _atom_text(atom)
        if factor != 1:
            written = f"{written} * {factor}" if atom.is_Symbol else f"({written}) * {factor}"
        parts.append(written)
    if offset or not parts:
        parts.append(str(offset))
    return " + ".join(parts).replace("+ -", "- ")


def _atom_text(atom: Expr) -> str:
    if atom.is_Symbol:
        return str(atom.name)
    inner = text(atom.args[0])
    operator = "mod" if isinstance(atom, Rem) else "floordiv"
    return f"{inner if atom.args[0].is_Symbol else f'({inner})'} {operator} {int(atom.args[1])}"
