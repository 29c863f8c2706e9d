import numpy as np
import pytest

ON_M, ON_N = "M @ stick, N", "M, N @ stick"

SUBTRACT_MAX = """
func.func @center(%x: tensor<8x128xf16>) -> tensor<8x128xf16> {
  %lowest = arith.constant dense<0xFC00> : tensor<8xf16>
  %top = linalg.reduce { arith.maximumf } ins(%x : tensor<8x128xf16>) outs(%lowest : tensor<8xf16>) dimensions = [1]
  %empty = tensor.empty() : tensor<8x128xf16>
  %wide = linalg.broadcast ins(%top : tensor<8xf16>) outs(%empty : tensor<8x128xf16>) dimensions = [1]
  %y = arith.subf %x, %wide : tensor<8x128xf16>
  return %y : tensor<8x128xf16>
}"""


def test_a_row_maximum_reduces_stick_and_lane_and_its_broadcast_is_a_map(normalized, data, ir_snapshot):
    x = data(np.float16, 8, 128)
    text = normalized(SUBTRACT_MAX, {"x": x}, {"result0": x - x.max(1, keepdims=True)})
    assert 'iterator_types = ["reduction", "parallel", "reduction"]' in text
    assert text.count("linalg.generic") == 2
    assert text == ir_snapshot


@pytest.mark.parametrize("layout", ["A @ stick, B, C", "A, B @ stick, C", "A, B, C @ stick"])
@pytest.mark.parametrize("dims", [(0,), (2,), (0, 2), (1, 2), (0, 1, 2)])
def test_any_set_of_dims_from_a_start_that_is_no_identity(normalized, data, layout, dims):
    x = data(np.float32, 33, 5, 40)
    want = x.sum(dims) + 7
    result = "x".join([*map(str, want.shape), "f32"])
    source = f"""
    func.func @sum(%x: tensor<33x5x40xf32>) -> tensor<{result}> {{
      %seven = arith.constant dense<7.0> : tensor<{result}>
      %r = linalg.reduce {{ arith.addf }} ins(%x : tensor<33x5x40xf32>) outs(%seven : tensor<{result}>) dimensions = {list(dims)}
      return %r : tensor<{result}>
    }}"""
    normalized(source, {"x": x}, {"result0": want}, layouts={"x": layout})


@pytest.mark.parametrize("layout", [ON_M, ON_N, "(m, n) -> (n mod 32, m, n floordiv 32)"])
def test_a_combiner_that_does_not_commute_keeps_its_order(normalized, data, layout, ir_snapshot):
    source = """
    func.func @hash(%x: tensor<3x35xi32>) -> tensor<i32> {
      %three = arith.constant 3 : i32
      %zero = arith.constant dense<0> : tensor<i32>
      %r = linalg.reduce ins(%x : tensor<3x35xi32>) outs(%zero : tensor<i32>) dimensions = [0, 1]
        (%in: i32, %acc: i32) {
          %scaled = arith.muli %acc, %three : i32
          %next = arith.addi %scaled, %in : i32
          linalg.yield %next : i32
        }
      return %r : tensor<i32>
    }"""
    x, want = data(np.int32, 3, 35), 0
    for element in x.flat:
        want = (want * 3 + int(element)) % 2**32
    text = normalized(source, {"x": x}, {"result0": np.uint32(want).astype(np.int32)}, layouts={"x": layout})
    if layout == ON_N:
        assert text == ir_snapshot


@pytest.mark.parametrize("layout", [ON_M, ON_N])
def test_argmax_takes_the_first_of_equal_values(normalized, kernel, data, layout, ir_snapshot):
    body = """
  %v = tt.descriptor_load %xd[%i0, %i0] : !X -> !T
  %range = tt.make_range {start = 0 : i32, end = 100 : i32} : tensor<100xi32>
  %row = tt.expand_dims %range {axis = 0 : i32} : tensor<100xi32> -> tensor<1x100xi32>
  %at = tt.broadcast %row : tensor<1x100xi32> -> tensor<8x100xi32>
  %best:2 = "tt.reduce"(%v, %at) <{axis = 1 : i32}> ({
  ^bb0(%a: f16, %i: i32, %b: f16, %j: i32):
    %equal = arith.cmpf oeq, %a, %b : f16
    %earlier = arith.cmpi slt, %i, %j : i32
    %tie = arith.andi %equal, %earlier : i1
    %greater = arith.cmpf ogt, %a, %b : f16
    %left = arith.ori %greater, %tie : i1
    %value = arith.select %left, %a, %b : f16
    %index = arith.select %left, %i, %j : i32
    tt.reduce.return %value, %index : f16, i32
  }) : (!T, tensor<8x100xi32>) -> (tensor<8xf16>, tensor<8xi32>)
  %column = tt.expand_dims %best#1 {axis = 1 : i32} : tensor<8xi32> -> tensor<8x1xi32>
  tt.descriptor_store %yd[%i0, %i0], %column : !Y, tensor<8x1xi32>"""
    x, y = data(np.float16, 8, 100) - 20, np.zeros((8, 100), np.int32)
    want = y.copy()
    want[:, 0] = x.argmax(1)
    source = kernel(body, "8x100", y_block="8x1", y_element="i32")
    flags = {"layouts": {"x": layout}, "bind": {"M": 8, "N": 100}, "grid": (1,)}
    text = normalized(source, {"x": x, "y": y}, {"y": want}, **flags)
    if layout == ON_N:
        assert text == ir_snapshot


def test_welford_never_merges_with_an_empty_state(normalized, data):
    source = """
    tt.func @variance(%x: tensor<4x50xf32>) -> tensor<4xf32> {
      %zeros = arith.constant dense<0.0> : tensor<4x50xf32>
      %ones = arith.constant dense<1.0> : tensor<4x50xf32>
      %r:3 = "tt.reduce"(%x, %zeros, %ones) <{axis = 1 : i32}> ({
      ^bb0(%ma: f32, %sa: f32, %na: f32, %mb: f32, %sb: f32, %nb: f32):
        %n = arith.addf %na, %nb : f32
        %d = arith.subf %mb, %ma : f32
        %w = arith.divf %nb, %n : f32
        %step = arith.mulf %d, %w : f32
        %m = arith.addf %ma, %step : f32
        %dd = arith.mulf %d, %step : f32
        %extra = arith.mulf %dd, %na : f32
        %both = arith.addf %sa, %sb : f32
        %s = arith.addf %both, %extra : f32
        tt.reduce.return %m, %s, %n : f32, f32, f32
      }) : (tensor<4x50xf32>, tensor<4x50xf32>, tensor<4x50xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>)
      %v = arith.divf %r#1, %r#2 : tensor<4xf32>
      tt.return %v : tensor<4xf32>
    }"""
    x = data(np.float32, 4, 50)
    normalized(source, {"x": x}, {"result0": x.astype(np.float64).var(1)})


ROW_MAX = """
tt.func @top(%x: tensor<3x40xf32>) -> tensor<3xf32> {
  %r = "tt.reduce"(%x) <{axis = 1 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %m = arith.maxnumf %a, %b : f32
    tt.reduce.return %m : f32
  }) : (tensor<3x40xf32>) -> tensor<3xf32>
  tt.return %r : tensor<3xf32>
}"""


def test_maxnumf_skips_nan_unless_the_whole_row_is(normalized, data):
    x = data(np.float32, 3, 40) - 20
    x[0, 0] = x[1] = np.nan
    normalized(ROW_MAX, {"x": x}, {"result0": np.fmax.reduce(x, 1)})


def test_assume_no_nan_also_mends_the_start(normalized, data):
    x = data(np.float32, 3, 40) - 20
    text = normalized(ROW_MAX, {"x": x}, {"result0": x.max(1)}, assume_no_nan=True)
    assert "maxnumf" not in text


INTO_EMPTY = """
func.func @f(%x: tensor<2x40xi32>) -> tensor<2xi32> {
  %empty = tensor.empty() : tensor<2xi32>
  %r = linalg.reduce { COMBINER } ins(%x : tensor<2x40xi32>) outs(%empty : tensor<2xi32>) dimensions = [1]
  return %r : tensor<2xi32>
}"""


@pytest.mark.parametrize(
    ("combiner", "ufunc"), [("maxsi", np.maximum), ("addi", np.add), ("andi", np.bitwise_and)]
)
def test_a_reduction_into_empty_starts_from_the_identity(normalized, data, combiner, ufunc):
    x = data(np.int32, 2, 40) - 20
    normalized(INTO_EMPTY.replace("COMBINER", f"arith.{combiner}"), {"x": x}, {"result0": ufunc.reduce(x, 1)})


def test_a_reduction_into_empty_without_an_identity_is_refused(refusal):
    assert "in.mlir:4:8: error: linalg.generic: this reduction starts from tensor.empty" in refusal(
        INTO_EMPTY.replace("COMBINER", "arith.shli")
    )


def test_a_reduction_over_nothing_gives_its_start(normalized):
    source = INTO_EMPTY.replace("COMBINER", "arith.muli").replace("2x40", "2x0")
    normalized(source, {"x": np.zeros((2, 0), np.int32)}, {"result0": np.ones(2, np.int32)})
