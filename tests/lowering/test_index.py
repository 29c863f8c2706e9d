"""The back end's address arithmetic equals plain integer arithmetic, over the whole range of its variables."""

import operator
from itertools import product

from hypothesis import given, settings
from hypothesis import strategies as st
from stickwise.lowering import index
from stickwise.lowering.index import Substitution, constant, highest, recombined, split, variable

VARIABLES = (variable("a", 0, 6), variable("b", -3, 4), variable("c", 0, 33))
POINTS = [
    dict(zip(VARIABLES, at, strict=True)) for at in product(*(range(v.low, v.high + 1) for v in VARIABLES))
]
# Each operation on indices, and on integers.
BINARY = [
    (operator.add, operator.add),
    (operator.sub, operator.sub),
    (operator.mul, operator.mul),
    (index.minimum, min),
    (index.maximum, max),
    (index.at_least, operator.ge),
    (index.equal, operator.eq),
    (lambda x, y: index.choose(index.below(x, 2), x, y), lambda x, y: x if x < 2 else y),
]
BY_CONSTANT = [
    (operator.floordiv, operator.floordiv),
    (operator.mod, operator.mod),
    (operator.mul, operator.mul),
    (index.ceil_div, lambda x, n: -(-x // n)),
]
ATOMS = {
    "min": min,
    "max": max,
    "mul": operator.mul,
    "ge": lambda x: x >= 0,
    "select": lambda c, a, b: a if c else b,
}


def value_of(x, point):
    def atom_value(atom):
        if atom.kind == "var":
            return point[atom]
        args = [value_of(arg, point) for arg in atom.args]
        if atom.kind in ("div", "mod"):
            return divmod(args[0], atom.data)[atom.kind == "mod"]
        return ATOMS[atom.kind](*args)

    return x.const + sum(atom_value(atom) * factor for atom, factor in x.terms)


def _binary(pair, x, y):
    return pair[0](x[0], y[0]), list(map(pair[1], x[1], y[1]))


def _by_constant(pair, x, n):
    return pair[0](x[0], n), [pair[1](each, n) for each in x[1]]


# An index, and what plain arithmetic gives at each point.
expressions = st.recursive(
    st.sampled_from([(v.index, [point[v] for point in POINTS]) for v in VARIABLES])
    | st.integers(-9, 40).map(lambda n: (constant(n), [n] * len(POINTS))),
    lambda inner: (
        st.builds(_binary, st.sampled_from(BINARY), inner, inner)
        | st.builds(_by_constant, st.sampled_from(BY_CONSTANT), inner, st.sampled_from([2, 3, 4, 8, 12, 32]))
    ),
    max_leaves=8,
)


@settings(max_examples=settings.default.max_examples * 4)
@given(expressions)
def test_simplifying_keeps_values_and_bounds_hold(pair):
    x, values = pair
    for form in (x, recombined(x)):
        assert [value_of(form, point) for point in POINTS] == values
        assert form.low <= min(values) and max(values) <= highest(form) <= form.high
        assert all(each % form.divisor == 0 for each in values) if form.divisor else not any(values)


@settings(max_examples=settings.default.max_examples * 2)
@given(expressions, st.sampled_from(VARIABLES))
def test_a_split_adds_up_and_its_near_part_starts_at_zero(pair, inner):
    far, near = split(pair[0], frozenset([inner]))
    assert inner not in far.variables and near.low == 0
    for point, value in zip(POINTS, pair[1], strict=True):
        step = value_of(near, point)
        assert value_of(far, point) + step == value and 0 <= step <= near.high


@given(expressions)
def test_substituting_keeps_values(pair):
    a, b, c = VARIABLES
    changed = Substitution({c: a.index * 4 + b.index + 3})(pair[0])
    for point, value in zip(POINTS, pair[1], strict=True):
        assert point[c] != 4 * point[a] + point[b] + 3 or value_of(changed, point) == value
