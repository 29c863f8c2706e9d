"""Tracing a `@triton.jit` function. Needs the `triton` extra, so a plain `make test` skips it."""

import numpy as np
import pytest
from stickwise.dialects import StickwiseError
from stickwise.dialects.triton_jit import from_triton
from stickwise.normalize import normalize
from stickwise.simulator import run

triton = pytest.importorskip("triton")
tl = pytest.importorskip("triton.language")


@triton.jit
def scale(x, N, FACTOR: tl.constexpr, BLOCK: tl.constexpr = 64):
    vector = tl.make_tensor_descriptor(x, [N], [1], [BLOCK])
    start = tl.program_id(0) * BLOCK
    vector.store([start], vector.load([start]) * FACTOR)


@triton.jit
def through_pointers(x):
    tl.store(x + tl.arange(0, 8), 0)


SIGNATURE = {"FACTOR": 3, "N": "i32", "x": "*i32"}


@pytest.mark.parametrize("kernel", [scale, triton.heuristics({})(scale)], ids=["plain", "wrapped"])
def test_a_kernel_is_traced_and_laid_out_by_name(kernel):
    module = from_triton(kernel, SIGNATURE)
    normalize(module, layouts={"x": "N @ stick"}, grid=(2,))
    x = np.arange(100, dtype=np.int32)
    assert run(module, {"x": x, "N": 100}).outputs["x"].tolist() == (3 * x).tolist()


def test_a_refusal_leads_to_the_python_line():
    with pytest.raises(StickwiseError) as refusal:
        normalize(from_triton(through_pointers, {"x": "*i32"}))
    assert refusal.value.python_position.file == __file__


@pytest.mark.parametrize(
    ("kernel", "signature", "message"),
    [
        (scale, {"x": "*i32", "N": "i32"}, "lacks a value for 'FACTOR'"),
        (scale, SIGNATURE | {"M": "i32"}, "has no argument 'M'"),
        (scale, SIGNATURE | {"x": "*f16"}, "no Triton type"),
        (print, {}, "expected a @triton.jit function"),
    ],
)
def test_a_bad_call_is_explained(kernel, signature, message):
    with pytest.raises(StickwiseError, match=message):
        from_triton(kernel, signature)
