"""`assert_same_values`."""

import numpy as np
import pytest
from stickwise.dialects import parse, to_text
from stickwise.normalize import normalize
from stickwise.testing import assert_same_values

SOURCE = """
func.func @top(%x: tensor<3x70xf32>) -> tensor<3xf32> {
  %lowest = arith.constant dense<0xFF800000> : tensor<3xf32>
  %top = linalg.reduce { arith.maximumf } ins(%x : tensor<3x70xf32>) outs(%lowest : tensor<3xf32>) dimensions = [1]
  return %top : tensor<3xf32>
}
"""
LAYOUTS = {"x": "M, N @ stick"}


@pytest.fixture
def normal_form():
    module = parse(SOURCE)
    normalize(module, layouts=LAYOUTS)
    return module


def test_a_wrong_golden_file_is_caught(normal_form):
    inputs = {"x": np.full((3, 70), -2, np.float32)}
    assert_same_values(SOURCE, normal_form, layouts=LAYOUTS, inputs=inputs)
    starts_from_zero = to_text(normal_form).replace("0xFF800000", "0.0")
    with pytest.raises(AssertionError, match=r"result0\[0\] is 0.0, but should be -2.0"):
        assert_same_values(SOURCE, starts_from_zero, layouts=LAYOUTS, inputs=inputs)


def test_a_module_is_not_compared_with_itself(normal_form):
    with pytest.raises(ValueError, match="in place"):
        assert_same_values(normal_form, normal_form)
