"""Rewrites a graph, exactly, into what the vector unit has.

The unit has no i1: a condition becomes a mask, which is 1 or 0 in the type of whatever was compared.
bf16 is only stored. Only ordered, signed comparisons exist, and min and max pass a NaN on.
"""

from __future__ import annotations

from math import copysign, inf, isnan

from ..elements import FLOATS, limits, stored, value_of
from ..operations import ORDERED, SIGNED
from ..values import Node, const, node, postorder, select
from ..widths import fused_product

_OPPOSITE = {"ueq": "one", "une": "oeq", "ugt": "ole", "uge": "olt", "ult": "oge", "ule": "ogt"}
_LEAST_NORMAL = {"f16": 2.0**-14, "bf16": 2.0**-126, "f32": 2.0**-126}


class Rewriter:
    """`mask` is the integer type for conditions that compare nothing. `numbers` are known to be no NaN."""

    def __init__(self, mask: str, assume_no_nan: bool) -> None:
        self.mask, self.assume_no_nan = mask, assume_no_nan
        self.numbers: set[Node] = set()
        self.where = ""
        self._done: dict[Node, Node] = {}

    def __call__(self, root: Node) -> Node:
        for old in postorder([root], lambda each: each not in self._done):
            self.where = old.where
            self._done[old] = self._rewrite(old, [self._done[arg] for arg in old.args])
        return self._done[root]

    def stored(self, root: Node) -> Node:
        """The value in the type that memory or an accumulator holds it in."""
        value, element = self(root), stored(root.type)
        return node("const", element, (), value.data) if root.op == "const" else self._cast(value, element)

    def _op(self, name: str, *args: Node, data: object = None, element: str | None = None) -> Node:
        return node(name, element or args[0].type, args, data, self.where)

    def _cast(self, value: Node, element: str) -> Node:
        return value if value.type == element else self._op("extsi", value, element=element)

    def _rewrite(self, old: Node, args: list[Node]) -> Node:
        if not args:
            held = self.mask if old.op in ("const", "index") else "i8"
            return node(old.op, held, (), old.data) if old.type == "i1" else old
        if old.op == "select":
            return self._select(old, *args)
        if old.op == "rotate":
            return self._op("rotate", *args, data=old.data)
        if old.args[0].type == "i1":
            return self._on_conditions(old, args)
        if old.type == "i1" and old.op in ("trunci", "fptosi", "fptoui"):
            return self._nonzero(
                self._op("andi", args[0], const(1, args[0].type)) if old.op == "trunci" else args[0]
            )
        if old.op in ("extf", "truncf", "bitcast", "sitofp", "uitofp"):
            return self._op(old.op, *args, element=old.type)
        args = [self._op("extf", arg, element="f32") if arg.type == "bf16" else arg for arg in args]
        if old.type == "bf16":
            return self._op("truncf", self._compute(old, args, "f32"), element="bf16")
        return self._compute(old, args, old.type)

    def _compute(self, old: Node, args: list[Node], element: str) -> Node:
        name, x = old.op, args[0]
        if name == "cmpf":
            return self._compare_floats(old.data[0], x, args[1])
        if name == "cmpi":
            return self._compare_integers(old.data, x, args[1])
        if name in ("maxnumf", "minnumf"):
            return self._number_extremum(old, x, args[1])
        if name == "fpowi":
            return self._op(name, x, self._cast(args[1], "i32"))
        if name == "clampf":
            return self._op("minimumf", self._op("maximumf", x, args[1]), args[2])
        if name == "isnan":
            return self._compare_floats("une", x, x)
        if name in ("isinf", "isfinite", "isnormal"):
            size = self._op("absf", x)
            bounded = self._compare_floats("oeq" if name == "isinf" else "olt", size, const(inf, x.type))
            normal = self._compare_floats("oge", size, const(_LEAST_NORMAL[x.type], x.type))
            return self._and(bounded, normal) if name == "isnormal" else bounded
        if (side := fused_product(old)) is not None:
            return self._op("fma", *args[side].args, args[1 - side])
        return self._op(name, *args, element=element)

    def _compare(self, operator: str, a: Node, b: Node) -> Node:
        return self._op("cmpf" if a.type in FLOATS else "cmpi", a, b, data=operator)

    def _compare_floats(self, predicate: str, a: Node, b: Node) -> Node:
        if predicate in ORDERED:
            return self._compare(ORDERED[predicate], a, b)
        if predicate in _OPPOSITE:
            return self._not(self._compare_floats(_OPPOSITE[predicate], a, b))
        if predicate in ("ord", "uno"):
            ordered = self._and(self._compare("eq", a, a), self._compare("eq", b, b))
            return ordered if predicate == "ord" else self._not(ordered)
        return const(predicate == "true", self.mask)

    def _compare_integers(self, predicate: str, a: Node, b: Node) -> Node:
        if predicate not in SIGNED:  # adding the sign bit to both turns the unsigned order into the signed
            a, b = (self._op("addi", x, const(limits(x.type)[0], x.type)) for x in (a, b))
        return self._compare(SIGNED[predicate.replace("u", "s")], a, b)

    def _nonzero(self, x: Node) -> Node:
        if x.type == "bf16":
            x = self._op("extf", x, element="f32")
        return self._compare("neq", x, const(0, x.type))

    def _not(self, mask: Node) -> Node:
        return self._compare("eq", mask, const(0, mask.type))

    def _and(self, a: Node, b: Node) -> Node:
        return a if a is b else select(a, b, const(0, b.type), self.where)

    def _on_conditions(self, old: Node, args: list[Node]) -> Node:
        name, a, b = old.op, args[0], args[-1]
        if name == "andi":
            return self._and(a, b)
        if name == "ori":
            return select(a, const(1, b.type), b, self.where)
        if name == "xori":
            a, b = (b, a) if b.op == "const" else (a, b)
            return select(a, self._not(b), b, self.where)
        if name == "cmpi":
            one = const(-1 if old.data.startswith("s") else 1, self.mask)
            a, b = (select(x, one, const(0, self.mask), self.where) for x in (a, b))
            return self._compare_integers(old.data.replace("u", "s"), a, b)
        one = const(-1 if name in ("extsi", "sitofp") else 1, old.type)
        return select(a, one, const(0, old.type), self.where)

    def _is_number(self, value: Node) -> bool:
        if value.op == "extf":
            return self._is_number(value.args[0])
        return is_number(value) or value in self.numbers

    def _number_extremum(self, old: Node, a: Node, b: Node) -> Node:
        """maxnumf and minnumf, which skip a NaN."""
        greater = old.op == "maxnumf"
        if greater and a.op == b.op == "absf":
            return self._op("abs_max", a.args[0], b.args[0])
        if self.assume_no_nan or old.data[1]:
            return self._op("maximumf" if greater else "minimumf", a, b)
        if self._is_number(a):
            a, b = b, a
        # An ordered compare fails on any NaN, so this is right unless b alone is one.
        better = select(self._compare("gt" if greater else "lt", a, b), a, b, self.where)
        return better if self._is_number(b) else select(self._compare("eq", b, b), better, a, self.where)

    def _select(self, old: Node, condition: Node, a: Node, b: Node) -> Node:
        if name := self._as_extremum(old):
            return self._op(name, a, b)
        if a.op == "const" and old.type == "i1":
            a = const(a.data != 0, b.type)
        elif b.op == "const" and old.type == "i1":
            b = const(b.data != 0, a.type)
        return select(condition, a, self._cast(b, a.type), self.where)

    def _as_extremum(self, old: Node) -> str | None:
        """The min or max that a select between the two compared values equals, if there is one."""
        test, a, b = old.args
        if test.op not in ("cmpf", "cmpi") or set(test.args) != {a, b} or a.type in ("i1", "bf16"):
            return None
        predicate = test.data if test.op == "cmpi" else test.data[0]
        if predicate[1:] not in ("gt", "ge", "lt", "le"):
            return None
        greater = (predicate[1] == "g") == (test.args[0] is a)
        if test.op == "cmpi":
            return ("maxsi" if greater else "minsi") if predicate[0] == "s" else None
        # The unit gives NaN if either operand is one, and takes -0 to be less than +0.
        other = b if predicate[0] == "u" else a  # the one that a NaN does not choose
        on_tie = a if predicate[2] == "e" else b
        tie = _known(on_tie)
        same_nans = self.assume_no_nan or test.data[1] or self._is_number(other)
        same_zeros = (
            test.data[2]
            or any(map(_known, (a, b)))
            or (tie is not None and (copysign(1, tie) > 0) == greater)
        )
        return ("maximumf" if greater else "minimumf") if same_nans and same_zeros else None


def _known(value: Node) -> float | None:
    return value_of(value.data, value.type) if value.op == "const" else None


def is_number(value: Node) -> bool:
    """Whether it is a constant other than NaN."""
    return value.op == "const" and not isnan(value_of(value.data, value.type))
