import itertools

import numpy as np
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from mlir import ir
from stickwise.indexing import IndexMap, Layout, algebra
from stickwise.indexing.algebra import FloorDiv, Rem, dim

LOOPS = 3
divisors = st.sampled_from([1, 2, 3, 4, 6, 8, 16, 32, 48, 64, 128])
factors = st.sampled_from([-64, -3, -1, 2, 3, 4, 16, 32, 48, 64])
extents = st.tuples(*[st.sampled_from([1, 2, 3, 7, 16, 31, 32, 33])] * LOOPS)

# Each tree is a pair: the sympy expression, and the same arithmetic on plain integers.
leaves = st.integers(0, LOOPS - 1).map(lambda i: (dim(i), lambda at: at[i])) | st.integers(-130, 130).map(
    lambda c: (algebra.constant(c), lambda at: c + 0 * at[0])
)


def grow(trees):
    return st.one_of(
        st.builds(lambda a, b: (a[0] + b[0], lambda at: a[1](at) + b[1](at)), trees, trees),
        st.builds(lambda a, c: (a[0] * c, lambda at: a[1](at) * c), trees, factors),
        st.builds(lambda a, c: (FloorDiv(a[0], c), lambda at: a[1](at) // c), trees, divisors),
        st.builds(lambda a, c: (Rem(a[0], c), lambda at: a[1](at) % c), trees, divisors),
        st.builds(lambda a, c: (FloorDiv(a[0], c) * c + Rem(a[0], c), a[1]), trees, divisors),
    )


trees = st.recursive(leaves, grow, max_leaves=8)


@settings(max_examples=settings.default.max_examples * 10)
@given(trees, extents)
def test_simplified_expressions_and_their_affine_maps_equal_integer_evaluation(tree, sizes):
    expr, plain = tree
    points = np.indices(sizes)
    simple = algebra.simplify(expr, sizes)
    assert simple == sympy.Add(*sympy.Add.make_args(simple))
    expected = plain(points)
    assert (algebra.evaluate(simple, points) == expected).all()
    low, high = algebra.bounds(simple, sizes)
    assert low <= expected.min() and expected.max() <= high
    assert algebra.extreme(simple, sizes, upper=False) <= expected.min()
    assert algebra.extreme(simple, sizes, upper=True) >= expected.max()
    back = IndexMap.from_affine(IndexMap(LOOPS, (simple,)).to_affine(ir.Context()))
    assert (back(*points)[0] == expected).all()


@given(trees, extents)
def test_unknown_extents_are_never_assumed_small(tree, sizes):
    expr, plain = tree
    points = np.indices(sizes) * 37
    assert (algebra.evaluate(algebra.simplify(expr, (None,) * LOOPS), points) == plain(points)).all()


@pytest.mark.parametrize("inner", [32, 64])
def test_nested_remainders_that_sympy_gets_wrong(inner):
    expr = algebra.simplify(Rem(2 * Rem(dim(0), inner), 64), (500,))
    assert [algebra.evaluate(expr, [i]) for i in range(500)] == [2 * (i % inner) % 64 for i in range(500)]


@pytest.mark.parametrize(
    ("layout", "lanes", "expected"),
    [
        (Layout.on(1, 2, 64), 64, "(d0, d1, d2)"),
        (Layout.on(1, 2, 64), 32, "(d0 floordiv 2, d1, (d0 mod 2) * 32 + d2)"),
        (Layout.on(1, 2, 32), 64, "(d0 * 2 + d2 floordiv 32, d1, d2 mod 32)"),
        (Layout.on(0, 2, 64), 64, "(d1 floordiv 64, d0 * 64 + d2, d1 mod 64)"),
    ],
)
def test_floordiv_and_mod_remain_only_where_layouts_disagree(layout, lanes, expected):
    split = IndexMap(3, (dim(1), dim(0) * lanes + dim(2)))
    assert str(IndexMap.of_layout(layout).compose(split, (8, 100, lanes))) == f"(d0, d1, d2) -> {expected}"


@pytest.mark.parametrize(
    ("a", "b"), list(itertools.permutations([(24,), (2, 12), (4, 1, 6), (2, 3, 4), (8, 3)], 2))
)
def test_a_reshape_map_is_numpys_reshape(a, b):
    source = np.arange(24).reshape(a)
    assert (source[IndexMap.of_reshape(a, b)(*np.indices(b))] == source.reshape(b)).all()


def test_a_reshape_and_its_inverse_cancel():
    there, back = IndexMap.of_reshape((6, 20), (2, 3, 4, 5)), IndexMap.of_reshape((2, 3, 4, 5), (6, 20))
    assert there.compose(back, (6, 20)) == IndexMap.identity(2)


def test_a_reshape_that_divides_by_a_run_time_extent_has_no_map():
    assert IndexMap.of_reshape((None, 4), (None,)) is not None
    assert IndexMap.of_reshape((4, None), (None,)) is None


def test_ceildiv_is_read_and_a_product_of_symbols_refused():
    def read(text):
        return IndexMap.from_affine(ir.Attribute.parse(f"affine_map<{text}>", ir.Context()).value)

    assert [read("(i) -> (i ceildiv 4)")(i)[0] for i in (0, 1, 4, 5)] == [0, 1, 1, 2]
    with pytest.raises(ValueError, match="multiply by a constant"):
        read("(i)[n] -> (i * n)")
