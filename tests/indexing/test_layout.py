import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from stickwise.indexing import Layout, LayoutError
from stickwise.indexing.packing import pack, unpack


@pytest.mark.parametrize(
    ("text", "itemsize", "canonical", "physical"),
    [
        ("M, N @ stick", 2, "(d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)", (3, 70, 64)),
        ("M@stick,N", 4, "(d0, d1) -> (d0 floordiv 32, d1, d0 mod 32)", (3, 130, 32)),
        ("70, _", 1, "(d0, d1) -> (d1 floordiv 128, d0, d1 mod 128)", (2, 70, 128)),
        ("M @ core, 130 @ stick", 2, "(d0 @ core, d1) -> (d1 floordiv 64, d0, d1 mod 64)", (3, 70, 64)),
        ("M, N @ core @ stick", 2, "(d0, d1 @ core) -> (d1 floordiv 64, d0, d1 mod 64)", (3, 70, 64)),
        (
            "affine_map<(i, j) -> (i floordiv 64, i mod 64, j)>",
            2,
            "(d0, d1) -> (d0 floordiv 64, d0 mod 64, d1)",
            (2, 64, 130),
        ),
        ("(i, j) -> (j, i)", 2, "(d0, d1) -> (d1, d0)", (130, 70)),
        ("(i, j) -> (i, j, splat 64)", 2, "(d0, d1) -> (d0, d1, splat 64)", (70, 130, 64)),
    ],
)
def test_notation(text, itemsize, canonical, physical):
    layout = Layout.parse(text, (70, 130), itemsize)
    assert (str(layout), layout.physical_shape((70, 130))) == (canonical, physical)
    assert Layout.parse(canonical, (70, 130), itemsize) == layout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("M", "names 1 dims, but the tensor has 2"),
        ("M @ stick, N @ stick", "written twice"),
        ("M, N @ lane", "not 'lane'"),
        ("8, N", "written as 8, but its extent is 70"),
        ("M, __import__('os')", "expected a name"),
        ("(i, j) -> (j floordiv 64, i, j mod 64)", "32 lanes of 4-byte elements, not 64"),
        ("(i, j) -> (j floordiv 16, i, j mod 32)", "floordiv 16 but mod 32"),
        ("(i, j) -> (i, j mod 32)", "once with floordiv and once with mod"),
        ("(i, j) -> (i)", "j has no place"),
        ("(i, j) -> (i, k)", "k is not one of its dims"),
        ("(i, i) -> (i, i)", "one name"),
        ("(i, j) -> (i + j)", "expected 'DIM'"),
        ("(i, j) -> (i, j floordiv 0, j mod 0)", "between 1 and"),
        ("M, " * 1000, "past the limit"),
    ],
)
def test_malformed_layouts_are_refused_with_their_cause(text, cause):
    with pytest.raises(LayoutError, match=cause):
        Layout.parse(text, (70, 130), 4)


def test_any_stick_is_allowed_on_request():
    layout = Layout.parse("(i) -> (i floordiv 64, i mod 64)", (100,), 4, allow_any_stick=True)
    assert layout.physical_shape((100,)) == (2, 64)


words = [
    "d0",
    "d1",
    "(",
    ")",
    "->",
    ",",
    "@",
    "stick",
    "core",
    "floordiv",
    "mod",
    "splat",
    "64",
    "0",
    "_",
    "٣",
    "²",
]


@settings(max_examples=settings.default.max_examples * 10)
@given(st.lists(st.sampled_from(words) | st.text(max_size=3), max_size=20).map(" ".join))
def test_any_text_is_a_layout_or_a_layout_error(text):
    try:
        layout = Layout.parse(text, (64, None), 2)
    except LayoutError as error:
        assert str(error)
    else:
        assert Layout.parse(str(layout), (64, None), 2) == layout


@given(
    st.permutations(["i", "j floordiv 4", "j mod 4", "k floordiv 3", "k mod 3", "splat 2"]),
    st.tuples(*[st.integers(1, 9)] * 3),
)
def test_packing_puts_each_element_at_its_coordinates(order, shape):
    layout = Layout.parse(f"(i, j, k) -> ({', '.join(order)})", shape, 4, allow_any_stick=True)
    array = np.arange(np.prod(shape)).reshape(shape)
    physical = pack(np.asfortranarray(array), layout, fill=-1)
    assert (physical[layout.coordinates(np.indices(shape))] == array).all()
    assert (physical >= 0).sum() == 2 * array.size
    assert (unpack(physical, layout, shape) == array).all()


def test_layouts_need_neither_sympy_nor_mlir():
    code = "import sys, stickwise.indexing as i; i.Layout.parse('N', [9], 2); print({'sympy', 'mlir'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
