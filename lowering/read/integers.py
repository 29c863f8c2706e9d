"""Integer ops on `Index` values, with the wrap-around of their types."""

import operator
from collections.abc import Callable, Sequence

from ..elements import limits, width
from ..index import (
    ZERO,
    Index,
    at_least,
    below,
    ceil_div,
    choose,
    constant,
    equal,
    make_atom,
    maximum,
    minimum,
)

_SIGNED: dict[str, Callable[..., Index]] = {
    "addi": operator.add,
    "subi": operator.sub,
    "muli": operator.mul,
    "minsi": minimum,
    "maxsi": maximum,
    "absi": lambda x: maximum(x, -x),
    "extsi": lambda x: x,
    "trunci": lambda x: x,
    "index_cast": lambda x: x,
}
_AS_SIGNED = {
    "minui": "minsi",
    "maxui": "maxsi",
    "divui": "divsi",
    "remui": "remsi",
    "ceildivui": "ceildivsi",
    "shrui": "shrsi",
    "extui": "extsi",
    "index_castui": "index_cast",
}
_BITWISE = {"andi": operator.and_, "ori": operator.or_, "xori": operator.xor}
_DIVISIONS = ("divsi", "remsi", "floordivsi", "ceildivsi")
_COMPARISONS: dict[str, Callable[[Index, Index], Index]] = {
    "eq": equal,
    "ne": lambda a, b: 1 - equal(a, b),
    "lt": below,
    "le": lambda a, b: at_least(b, a),
    "gt": lambda a, b: below(b, a),
    "ge": at_least,
}


def evaluate(name: str, args: Sequence[Index], source: str, result: str, predicate: str = "") -> Index | None:
    """The op's value, or None if scalar arithmetic has no form for it. `source` is the operands' type."""
    if name == "select":
        return choose(*args)
    if name in _BITWISE:
        return _bitwise(name, args[0], args[1], result)
    if name == "cmpi":
        return _compare(predicate, args[0], args[1], source)
    if name in _AS_SIGNED:
        if width(source) == 64 and min(arg.low for arg in args) < 0:
            return _wrap(args[0], result) if len(args) == 1 else opaque(name, args, *limits(result))
        name, args = _AS_SIGNED[name], [_unsigned(arg, source) for arg in args]
    elif source == "i1":
        args = [-arg for arg in args]  # read as signed, a set bit is -1
    exact = _signed(name, args)
    return None if exact is None else _wrap(exact, result)


def opaque(name: str, args: Sequence[Index], low: int, high: int) -> Index:
    """The 64-bit `arith` op of that name."""
    return make_atom(name, tuple(args), low, high).index


def _signed(name: str, args: Sequence[Index]) -> Index | None:
    if name in _SIGNED:
        return _SIGNED[name](*args)
    if name in _DIVISIONS:
        return _quotient(name, args[0], args[1])
    if name in ("shli", "shrsi"):
        x, amount = args
        if amount.value is not None and 0 <= amount.const < 64:
            return x * (1 << amount.const) if name == "shli" else x // (1 << amount.const)
        reach = 1 << (min(max(amount.high, 0), 64) if name == "shli" else 0)
        return opaque(name, args, min(x.low * reach, 0), max(x.high * reach, 0))
    return None


def _quotient(name: str, x: Index, divisor: Index) -> Index:
    by = divisor.value
    if by is not None and by > 0:
        if name in ("floordivsi", "ceildivsi"):
            return x // by if name == "floordivsi" else ceil_div(x, by)
        if x.low >= 0 or x.divisor % by == 0:
            return x // by if name == "divsi" else x % by
        if x.high <= 0:
            return -_quotient(name, -x, divisor)
    if by == 0:
        return ZERO  # undefined in the source, and perhaps never reached
    reach = max(-x.low, x.high)
    if name == "remsi":
        reach = min(reach, max(-divisor.low, divisor.high) - 1)
        return opaque(name, (x, divisor), -reach if x.low < 0 else 0, reach)
    if divisor.low > 0:
        reach = -(-reach // divisor.low)
    return opaque(name, (x, divisor), -reach if min(x.low, divisor.low) < 0 else 0, reach)


def _bitwise(name: str, a: Index, b: Index, element: str) -> Index:
    if a.value is not None:
        a, b = b, a
    if a.value is not None:
        return constant(_BITWISE[name](a.const, b.const))
    if min(a.low, b.low) >= 0 and max(a.high, b.high) <= 1:
        if name == "xori":
            return choose(b, 1 - a, a)
        return minimum(a, b) if name == "andi" else maximum(a, b)
    if name == "andi" and b.value is not None and b.const >= 0 and b.const & (b.const + 1) == 0:
        return a % (b.const + 1)
    if name == "andi" and max(a.low, b.low) >= 0:
        return opaque(name, (a, b), 0, min(x.high for x in (a, b) if x.low >= 0))
    span = 1 << max(max(x.high, -x.low - 1).bit_length() for x in (a, b))
    return opaque(name, (a, b), -span if min(a.low, b.low) < 0 else 0, span - 1)


def _compare(predicate: str, a: Index, b: Index, element: str) -> Index:
    if predicate.startswith("u"):
        if width(element) == 64 and min(a.low, b.low) < 0:
            # Flipping the sign bits turns the unsigned order into the signed one.
            sign = constant(limits(element)[0])
            a, b = (opaque("xori", (x, sign), *limits(element)) for x in (a, b))
        else:
            a, b = _unsigned(a, element), _unsigned(b, element)
    elif element == "i1":
        a, b = -a, -b
    return _COMPARISONS[predicate[-2:]](a, b)


def _unsigned(x: Index, element: str) -> Index:
    return x if x.low >= 0 else x % (1 << width(element))


def _wrap(x: Index, element: str) -> Index:
    low, high = limits(element)
    if (low <= x.low and x.high <= high) or (element == "index" and x.terms):
        return x
    if width(element) == 64 and x.terms:
        return opaque("addi", (x, ZERO), low, high)  # the machine's own wrap-around, hidden from the rules
    return (x - low) % (high - low + 1) + low
