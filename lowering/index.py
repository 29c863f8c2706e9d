"""Integer expressions for addresses, trip counts and conditions.

Unlike an indexing map, these range over run-time scalars and hold minima, products and comparisons.
An `Index` is a constant plus multiples of `Atom`s. Both are interned, so `is` compares them, and both
know an interval that holds their value. Conditions are indices whose value is 0 or 1.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache
from math import gcd
from typing import Any
from weakref import WeakValueDictionary
from zlib import crc32

_CACHED = 1 << 14
_NOTHING: frozenset[Atom] = frozenset()
_atoms: WeakValueDictionary[tuple[Any, ...], Atom] = WeakValueDictionary()
_indices: WeakValueDictionary[tuple[Any, ...], Index] = WeakValueDictionary()


class Atom:
    """A variable, or an operation that is not linear.

    The kinds are `var`, `div` and `mod` (by the positive constant `data`), `min`, `max`, `mul`, `select`,
    `ge` (whether the argument is at least 0), `lookup` (an element of the buffer `data`), and the names
    of `arith` ops that no rule looks into. `order` sorts atoms in the same way in every process.
    """

    __slots__ = ("__weakref__", "args", "data", "depth", "high", "kind", "low", "order", "variables")
    kind: str
    args: tuple[Index, ...]
    data: Any
    low: int
    high: int
    variables: frozenset[Atom]
    depth: int
    order: int

    @property
    def index(self) -> Index:
        return constant(self.low) if self.low == self.high else _intern(((self, 1),), 0)

    def __repr__(self) -> str:
        parts = [*map(repr, self.args), *([] if self.data is None else [str(self.data)])]
        return str(self.data) if self.kind == "var" else f"{self.kind}({', '.join(parts)})"


class Index:
    __slots__ = ("__weakref__", "const", "depth", "high", "low", "order", "terms", "variables")
    terms: tuple[tuple[Atom, int], ...]
    const: int
    low: int
    high: int
    variables: frozenset[Atom]
    depth: int  # 0 if it is linear in its variables
    order: int

    @property
    def value(self) -> int | None:
        return None if self.terms else self.const

    @property
    def single(self) -> Atom | None:
        """The atom that this is, if it is nothing more."""
        is_bare = len(self.terms) == 1 and self.terms[0][1] == 1 and not self.const
        return self.terms[0][0] if is_bare else None

    @property
    def divisor(self) -> int:
        """A number that divides every value; 0 for the constant 0."""
        return gcd(self.const, *(factor for _, factor in self.terms))

    def factor(self, of: Atom) -> int:
        return next((factor for atom, factor in self.terms if atom is of), 0)

    def is_linear_in(self, variable: Atom) -> bool:
        return not self.depth or all(a is variable or variable not in a.variables for a, _ in self.terms)

    def __add__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return _intern(self.terms, self.const + other) if other else self
        return total(((self, 1), (other, 1)))

    def __sub__(self, other: Index | int) -> Index:
        return self + -other if isinstance(other, int) else total(((self, 1), (other, -1)))

    def __rsub__(self, other: int) -> Index:
        return self * -1 + other

    def __neg__(self) -> Index:
        return self * -1

    def __mul__(self, other: Index | int) -> Index:
        if isinstance(other, int):
            return self if other == 1 else total(((self, other),))
        if not other.terms:
            return self * other.const
        return _product(self, other) if self.terms else other * self.const

    __radd__, __rmul__ = __add__, __mul__

    def __floordiv__(self, divisor: int) -> Index:
        return _divmod(self, divisor)[0]

    def __mod__(self, divisor: int) -> Index:
        return _divmod(self, divisor)[1]

    def __repr__(self) -> str:
        parts = [repr(atom) if factor == 1 else f"{factor}*{atom!r}" for atom, factor in self.terms]
        return " + ".join([*parts, str(self.const)] if self.const or not parts else parts)


def make_atom(kind: str, args: tuple[Index, ...], low: int, high: int, data: Any = None) -> Atom:
    key = kind, args, data, low, high
    found = _atoms.get(key)
    if found is None:
        found = _atoms[key] = Atom()
        found.kind, found.args, found.data, found.low, found.high = kind, args, data, low, high
        found.variables = _NOTHING.union(*(arg.variables for arg in args)) if args else _NOTHING
        if kind == "var":
            found.variables = frozenset((found,))
        found.depth = 0 if kind == "var" else 1 + max((arg.depth for arg in args), default=0)
        found.order = hash((crc32(f"{kind} {data}".encode()), low, high, *(arg.order for arg in args)))
    return found


def variable(name: str, low: int, high: int) -> Atom:
    return make_atom("var", (), low, max(low, high), name)


def _intern(terms: tuple[tuple[Atom, int], ...], const: int) -> Index:
    found = _indices.get((terms, const))
    if found is None:
        found = _indices[terms, const] = Index()
        low = high = order = const
        variables, depth = _NOTHING, 0
        for atom, factor in terms:
            low += factor * (atom.low if factor > 0 else atom.high)
            high += factor * (atom.high if factor > 0 else atom.low)
            variables |= atom.variables
            depth = max(depth, atom.depth)
            order = hash((order, atom.order, 2 * factor))
        found.terms, found.const, found.low, found.high = terms, const, low, high
        found.variables, found.depth, found.order = variables, depth, order
    return found


@lru_cache(maxsize=_CACHED)
def constant(value: int) -> Index:
    return _intern((), value)


ZERO, ONE = constant(0), constant(1)


def index_of(value: Index | int) -> Index:
    return constant(value) if isinstance(value, int) else value


def from_terms(terms: Iterable[tuple[Atom, int]], const: int = 0) -> Index:
    kept = [term for term in terms if term[1]]
    if len(kept) > 1:
        kept.sort(key=lambda term: term[0].order)
    return _intern(tuple(kept), const)


def total(parts: Iterable[tuple[Index, int]], const: int = 0) -> Index:
    """The sum of each part times its factor."""
    terms: dict[Atom, int] = {}
    for part, scale in parts:
        const += part.const * scale
        for atom, factor in part.terms:
            terms[atom] = terms.get(atom, 0) + factor * scale
    return from_terms(terms.items(), const)


def _product(a: Index, b: Index) -> Index:
    # Multiplying out keeps a loop variable's share of an address apart from the rest.
    parts = [(b, a.const), (a - a.const, b.const)]
    for left, left_factor in a.terms:
        for right, right_factor in b.terms:
            ends = [x * y for x in (left.low, left.high) for y in (right.low, right.high)]
            args = tuple(atom.index for atom in sorted((left, right), key=lambda atom: atom.order))
            parts.append((make_atom("mul", args, min(ends), max(ends)).index, left_factor * right_factor))
    return total(parts)


def _divide(x: Index, divisor: int) -> tuple[Index, Index]:
    """(q, r) with x = divisor * q + r, where q takes every term that the divisor divides."""
    whole = tuple((atom, factor // divisor) for atom, factor in x.terms if factor % divisor == 0)
    rest = tuple(term for term in x.terms if term[1] % divisor)
    return _intern(whole, x.const // divisor), _intern(rest, x.const % divisor)


@lru_cache(maxsize=_CACHED)
def _divmod(x: Index, divisor: int) -> tuple[Index, Index]:
    quotient, rest = _divide(x, divisor)
    if (whole := rest.low // divisor) == rest.high // divisor:
        return quotient + whole, rest - whole * divisor

    # g | c and 0 <= b < g  =>  (g a + b) div c = a div (c / g), and the remainder keeps b
    common = divisor
    for factor in sorted((abs(factor) for _, factor in rest.terms), reverse=True):
        if (common := gcd(common, factor)) == 1:
            break
        coarse, fine = _divide(rest, common)
        if (carry := fine.low // common) == fine.high // common:
            above, below = _divmod(coarse + carry, divisor // common)
            return quotient + above, below * common + fine - carry * common

    # (x div a + y) div c = (x + a y) div (a c)
    inner = next((atom for atom, factor in rest.terms if atom.kind == "div" and factor == 1), None)
    if inner is None:
        divided = make_atom("div", (rest,), rest.low // divisor, rest.high // divisor, divisor).index
    else:
        divided = (inner.args[0] + (rest - inner.index) * inner.data) // (inner.data * divisor)

    # c | k a  =>  (k (x mod a) + y) mod c = (k x + y) mod c
    opened = total(
        (
            (atom.args[0] if atom.kind == "mod" and factor * atom.data % divisor == 0 else atom.index, factor)
            for atom, factor in rest.terms
        ),
        rest.const,
    )
    remainder = (
        make_atom("mod", (rest,), 0, divisor - 1, divisor).index if opened is rest else opened % divisor
    )
    return quotient + divided, remainder


def ceil_div(x: Index, divisor: int) -> Index:
    return (x + (divisor - 1)) // divisor


@lru_cache(maxsize=_CACHED)
def recombined(x: Index) -> Index:
    """Applies c (x div c) + x mod c = x wherever that leaves fewer divisions."""
    for atom, factor in x.terms:
        if atom.kind == "mod":
            inner = atom.args[0]
            opened = total(
                ((x, 1), (atom.index, -factor), (inner, factor), (inner // atom.data, -factor * atom.data))
            )
            if _divisions(opened) < _divisions(x):
                return recombined(opened)
    return x


def _divisions(x: Index) -> int:
    return sum(atom.depth for atom, _ in x.terms)


def _extremum(kind: str, a: Index, b: Index) -> Index:
    sign = 1 if kind == "min" else -1
    gap = (b - a) * sign
    if gap.low >= 0 or gap.high <= 0:
        return a if gap.low >= 0 else b
    if (common := gcd(a.divisor, b.divisor)) > 1:
        return _extremum(kind, a // common, b // common) * common
    pick = min if kind == "min" else max
    args = (a, b) if a.order < b.order else (b, a)
    return make_atom(kind, args, pick(a.low, b.low), pick(a.high, b.high)).index


def minimum(a: Index | int, b: Index | int) -> Index:
    """Of two conditions, this is their conjunction."""
    return _extremum("min", index_of(a), index_of(b))


def maximum(a: Index | int, b: Index | int) -> Index:
    return _extremum("max", index_of(a), index_of(b))


def clamp(x: Index, low: int, high: int) -> Index:
    return minimum(maximum(x, low), high)


def at_least(x: Index, bound: Index | int = 0) -> Index:
    """The condition `x >= bound`."""
    x -= bound
    if x.low >= 0 or x.high < 0:
        return ONE if x.low >= 0 else ZERO
    x //= (x - x.const).divisor
    if len(x.terms) == 1 and (atom := x.terms[0][0]).kind == "div":
        if x.terms[0][1] > 0:
            return at_least(atom.args[0], -x.const * atom.data)
        return below(atom.args[0], (x.const + 1) * atom.data)
    return x + 1 if (x.low, x.high) == (-1, 0) else make_atom("ge", (x,), 0, 1).index


def below(x: Index, bound: Index | int) -> Index:
    return at_least(-1 - x + bound)


def equal(a: Index, b: Index | int) -> Index:
    return minimum(at_least(a, b), below(a - 1, b))


def choose(condition: Index, a: Index, b: Index) -> Index:
    if not condition.terms or a is b:
        return a if condition.const else b
    if (gap := (a - b).value) is not None and not b.terms:
        return b + condition * gap
    if (common := gcd(a.divisor, b.divisor)) > 1:
        return choose(condition, a // common, b // common) * common
    return make_atom("select", (condition, a, b), min(a.low, b.low), max(a.high, b.high)).index


_REBUILD: dict[str, Callable[..., Index]] = {
    "min": minimum,
    "max": maximum,
    "ge": at_least,
    "select": choose,
    "mul": Index.__mul__,
}


def rebuilt(atom: Atom, args: tuple[Index, ...]) -> Index:
    """The atom's operation on other arguments."""
    if atom.kind in ("div", "mod"):
        return _divmod(args[0], atom.data)[atom.kind == "mod"]
    if atom.kind in _REBUILD:
        return _REBUILD[atom.kind](*args)
    return make_atom(atom.kind, args, atom.low, atom.high, atom.data).index


class Substitution:
    """Replaces variables, all at once, and simplifies."""

    def __init__(self, values: Mapping[Atom, Index]) -> None:
        self.values = {atom: value for atom, value in values.items() if value.single is not atom}
        self.replaced = frozenset(self.values)
        self._done: dict[Index, Index] = {}

    def __call__(self, x: Index) -> Index:
        if self.replaced.isdisjoint(x.variables):
            return x
        result = self._done.get(x)
        if result is None:
            result = total([(self._atom(atom), factor) for atom, factor in x.terms], x.const)
            result = self._done[x] = recombined(result) if result.depth else result
        return result

    def _atom(self, atom: Atom) -> Index:
        if self.replaced.isdisjoint(atom.variables):
            return atom.index
        return self.values[atom] if atom.kind == "var" else rebuilt(atom, tuple(map(self, atom.args)))


def map_atoms(x: Index, change: Callable[[Atom], Index | None]) -> Index:
    """Offers each operation in `x` to `change`, innermost first; None keeps it."""
    if not x.depth:
        return x
    parts = []
    for atom, factor in x.terms:
        args = tuple(map_atoms(arg, change) for arg in atom.args)
        part = atom.index if args == atom.args else rebuilt(atom, args)
        changed = change(new) if (new := part.single) is not None and new.depth else None
        parts.append((part if changed is None else changed, factor))
    return total(parts, x.const)


def operations_in(x: Index) -> Iterator[Atom]:
    """The atoms of `x` that are not variables, innermost first."""
    seen: set[Atom] = set()

    def visit(index: Index) -> Iterator[Atom]:
        for atom, _ in index.terms:
            if atom.depth and atom not in seen:
                seen.add(atom)
                for arg in atom.args:
                    yield from visit(arg)
                yield atom

    return visit(x)


def highest(x: Index, effort: int = 6) -> int:
    """An upper bound that sees through minima and maxima, as in `min(a + 8, n) - a <= 8`."""
    for atom, factor in x.terms if effort else ():
        if atom.kind in ("min", "max"):
            cases = [highest(x + (arg - atom.index) * factor, effort - 1) for arg in atom.args]
            return min(x.high, min(cases) if (atom.kind == "min") == (factor > 0) else max(cases))
    return x.high


def split(x: Index, inner: frozenset[Atom]) -> tuple[Index, Index]:
    """`x` as a part that is free of the `inner` variables, plus a part that starts at 0 and is small."""
    outer, local = [], []
    for atom, factor in x.terms:
        parts = _split_atom(atom, inner)
        outer.append((parts[0], factor))
        local.append((parts[1], factor))
    near = total(local)
    return total(outer, x.const + near.low), near - near.low


def _split_atom(atom: Atom, inner: frozenset[Atom]) -> tuple[Index, Index]:
    if inner.isdisjoint(atom.variables):
        return atom.index, ZERO
    if atom.kind == "div" and not atom.variables <= inner:
        start, step = split(atom.args[0], inner)
        return start // atom.data, (start % atom.data + step) // atom.data
    if atom.kind in ("min", "max") and not atom.variables <= inner:
        moving, bound = sorted(atom.args, key=lambda arg: inner.isdisjoint(arg.variables))
        if inner.isdisjoint(bound.variables):
            start, step = split(moving, inner)
            room = maximum(bound - start, 0)
            if atom.kind == "min":
                return minimum(start, bound), minimum(step, room)
            return maximum(start, bound), maximum(step - room, 0)
    return ZERO, atom.index


def in_order(atoms: Iterable[Atom]) -> list[Atom]:
    return sorted(atoms, key=lambda atom: atom.order)
