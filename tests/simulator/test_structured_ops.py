"""linalg, tensor and scf ops on tensors, against NumPy."""

import numpy as np
import pytest
from stickwise.dialects import StickwiseError, parse
from stickwise.simulator import run

RANDOM = np.random.default_rng(1)


def call(text, *arrays):
    outputs = run(parse(text), {f"arg{i}": array for i, array in enumerate(arrays)}).outputs
    results = [outputs[key] for key in outputs if key.startswith("result")]
    return results[0] if len(results) == 1 else results


def whole_numbers(*shape, dtype=np.float32):
    return RANDOM.integers(-4, 5, shape).astype(dtype)


def row_reduction(body, x, element, start=None):
    """The body sees %in, %acc and the column %k, and yields %r."""
    source, result = f"tensor<{x.shape[0]}x{x.shape[1]}x{element}>", f"tensor<{len(x)}x{element}>"
    initial = "tensor.empty()" if start is None else f"arith.constant dense<{start}>"
    return call(f"""func.func @f(%x: {source}) -> {result} {{
      %start = {initial} : {result}
      %y = linalg.generic {{indexing_maps = [affine_map<(m, k) -> (m, k)>, affine_map<(m, k) -> (m)>], iterator_types = ["parallel", "reduction"]}}
          ins(%x : {source}) outs(%start : {result}) {{
      ^bb0(%in: {element}, %acc: {element}):
        %k = linalg.index 1 : index
        {body}
        linalg.yield %r : {element}
      }} -> {result}
      return %y : {result}
    }}""", x)  # fmt: skip


def test_a_long_f16_sum_does_not_stall():
    assert row_reduction("%r = arith.addf %in, %acc : f16", np.full((2, 300_000), 0.125, np.float16), "f16", 4.0).tolist() == [37504] * 2  # fmt: skip


def test_a_combiner_that_does_not_commute_runs_in_order_and_rounds_each_step():
    x = RANDOM.standard_normal((3, 70)).astype(np.float16)
    expected = np.full(3, 100, np.float16)
    for column in x.T:
        expected = column - expected
    assert (row_reduction("%r = arith.subf %in, %acc : f16", x, "f16", 100.0) == expected).all()


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("%r = arith.addi %in, %acc : i8", -9),
        ("%r = arith.muli %acc, %in : i8", -24),
        ("%r = arith.maxsi %in, %acc : i8", -2),
        ("%r = arith.minui %in, %acc : i8", -4),
        ("%r = arith.andi %in, %acc : i8", -4),
        ("%c = arith.cmpi slt, %in, %acc : i8\n %r = arith.select %c, %acc, %in : i8", -2),
    ],
)
def test_a_reduction_into_a_bare_empty_starts_from_the_identity(body, expected):
    assert row_reduction(body, np.array([[-2, -4, -3]], np.int8), "i8").tolist() == [expected]


def test_reduced_extrema_follow_the_nan_rules_and_order_zeros():
    x = np.array([[np.nan, -1, -2], [np.nan] * 3, [-0.0, 0.0, -0.0], [-0.0, -0.0, -1]], np.float32)
    assert (
        str(row_reduction("%r = arith.maxnumf %in, %acc : f32", x, "f32").tolist())
        == "[-1.0, nan, 0.0, -0.0]"
    )
    assert (
        str(row_reduction("%r = arith.maximumf %in, %acc : f32", x, "f32").tolist())
        == "[nan, nan, 0.0, -0.0]"
    )


@pytest.mark.parametrize("term", ["%t = arith.negf %in : f32", "%t = arith.mulf %in, %in : f32"])
def test_masked_lanes_never_reach_a_sum(term):
    x = np.array([[1, 2, np.nan, np.inf]], np.float32)
    body = f"""%two = arith.constant 2 : index
      %valid = arith.cmpi ult, %k, %two : index
      {term}
      %sum = arith.addf %acc, %t : f32
      %r = arith.select %valid, %sum, %acc : f32"""
    assert row_reduction(body, x, "f32", 10.0).tolist() == [7 if "negf" in term else 15]


def test_control_flow_in_a_body():
    body = """%zero = arith.constant 0 : i32
      %none = arith.cmpi eq, %in, %zero : i32
      %r = scf.if %none -> i32 {
        %n = arith.index_cast %k : index to i32
        scf.yield %n : i32
      } else {
        %q = arith.divsi %acc, %in : i32
        scf.yield %q : i32
      }"""
    assert row_reduction(body, np.array([[2, 5, 2], [3, 0, 1], [1, 1, 0]], np.int32), "i32", 100).tolist() == [5, 1, 2]  # fmt: skip


def test_a_table_that_is_a_constant_of_the_body():
    body = """%weights = arith.constant dense<[100, 10, 1]> : tensor<3xi32>
      %w = tensor.extract %weights[%k] : tensor<3xi32>
      %p = arith.muli %in, %w : i32
      %r = arith.addi %acc, %p : i32"""
    assert row_reduction(body, np.array([[2, 5, 7]], np.int32), "i32", 0).tolist() == [257]


def test_a_tensor_that_the_body_computes_is_refused():
    body = """%weights = arith.constant dense<[100, 10, 1]> : tensor<3xi32>
      %doubled = arith.addi %weights, %weights : tensor<3xi32>
      %r = tensor.extract %doubled[%k] : tensor<3xi32>"""
    with pytest.raises(StickwiseError, match=r":\d+:\d+: error: 'arith.addi': a tensor cannot be computed"):
        row_reduction(body, np.array([[2, 5, 7]], np.int32), "i32", 0)


def mapped(source_map, result_map, x, size):
    return call(f"""func.func @f(%x: tensor<?xi32>, %loops: tensor<6x4xi32>) -> tensor<{size}xi32> {{
      %zeros = arith.constant dense<0> : tensor<{size}xi32>
      %y = linalg.generic {{indexing_maps = [affine_map<(i, j) -> ({source_map})>, affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> ({result_map})>], iterator_types = ["parallel", "reduction"]}}
          ins(%x, %loops : tensor<?xi32>, tensor<6x4xi32>) outs(%zeros : tensor<{size}xi32>) {{
      ^bb0(%in: i32, %unused: i32, %acc: i32):
        %r = arith.subi %in, %acc : i32
        linalg.yield %r : i32
      }} -> tensor<{size}xi32>
      return %y : tensor<{size}xi32>
    }}""", x, np.zeros((6, 4), np.int32))  # fmt: skip


@pytest.mark.parametrize(
    "source", ["i * 4 + j", "23 - i - 2 * j", "(i mod 2) * 8 + j", "(i + j) floordiv 3", "5"]
)
@pytest.mark.parametrize(
    ("result", "size"), [("i", 6), ("i + j", 9), ("23 - i * 4 - j", 24), ("i mod 2", 2), ("1", 3)]
)
def test_maps_that_are_no_permutation(source, result, size):
    def at(expression, i, j):
        return eval(expression.replace("mod", "%").replace("floordiv", "//"), {"i": i, "j": j})

    x, expected = np.arange(24, dtype=np.int32) ** 2, [0] * size
    for i, j in np.ndindex(6, 4):
        expected[at(result, i, j)] = x[at(source, i, j)] - expected[at(result, i, j)]
    assert mapped(source, result, x, size).tolist() == expected


def test_a_map_that_leaves_its_operand_is_refused():
    with pytest.raises(StickwiseError, match="index 11 in dim 0 of an operand, of extent 10"):
        mapped("(i mod 2) * 8 + j", "i", np.zeros(10, np.int32), 6)


@pytest.mark.parametrize(("element", "dtype"), [("f32", np.float32), ("i32", np.int32)])
def test_a_matmul_in_several_pieces(element, dtype):
    a, b, c = (whole_numbers(*shape, dtype=dtype) for shape in ((5, 1100), (1100, 1001), (5, 1001)))
    text = """func.func @f(%a: tensor<?x?xT>, %b: tensor<?x?xT>, %c: tensor<?x?xT>) -> tensor<?x?xT> {
      %y = linalg.matmul ins(%a, %b : tensor<?x?xT>, tensor<?x?xT>) outs(%c : tensor<?x?xT>) -> tensor<?x?xT>
      return %y : tensor<?x?xT>
    }""".replace("T", element)
    assert (call(text, a, b, c) == a @ b + c).all()
    with pytest.raises(StickwiseError, match="extents 1100 and 1099"):
        call(text, a, b[1:], c)
    assert (call(text, a[:, :0], b[:0], c) == c).all()


def test_a_strided_convolution_of_a_padded_image():
    x, w = whole_numbers(2, 3, 7, 9), whole_numbers(4, 3, 3, 2)
    found = call("""func.func @f(%x: tensor<2x3x7x9xf32>, %w: tensor<4x3x3x2xf32>) -> tensor<2x4x4x8xf32> {
      %one = arith.constant 1.0 : f32
      %padded = tensor.pad %x low[0, 0, 2, 0] high[0, 0, 0, 1] {
      ^bb0(%n: index, %c: index, %h: index, %v: index):
        tensor.yield %one : f32
      } : tensor<2x3x7x9xf32> to tensor<2x3x9x10xf32>
      %empty = tensor.empty() : tensor<2x4x4x8xf32>
      %y = linalg.conv_2d_nchw_fchw {strides = dense<[2, 1]> : vector<2xi64>, dilations = dense<[1, 2]> : vector<2xi64>}
          ins(%padded, %w : tensor<2x3x9x10xf32>, tensor<4x3x3x2xf32>) outs(%empty : tensor<2x4x4x8xf32>) -> tensor<2x4x4x8xf32>
      return %y : tensor<2x4x4x8xf32>
    }""", x, w)  # fmt: skip
    padded = np.pad(x, [(0, 0), (0, 0), (2, 0), (0, 1)], constant_values=1)
    patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))[:, :, ::2, :, :, ::2]
    assert (found == np.einsum("nchwij,fcij->nfhw", patches, w)).all()


def test_slices_reshapes_and_calls():
    x = whole_numbers(4, 6)
    row, patched, joined, total = call("""
    func.func private @sum(%x: tensor<24xf32>) -> tensor<f32> {
      %empty = tensor.empty() : tensor<f32>
      %y = linalg.reduce { arith.addf } ins(%x : tensor<24xf32>) outs(%empty : tensor<f32>) dimensions = [0]
      return %y : tensor<f32>
    }
    func.func @f(%x: tensor<4x6xf32>, %at: index) -> (tensor<3xf32>, tensor<4x6xf32>, tensor<8x6xf32>, tensor<f32>) {
      %row = tensor.extract_slice %x[%at, 1] [1, 3] [1, 2] : tensor<4x6xf32> to tensor<3xf32>
      %patched = tensor.insert_slice %row into %x[1, %at] [3, 1] [1, 1] : tensor<3xf32> into tensor<4x6xf32>
      %joined = tensor.concat dim(0) %x, %patched : (tensor<4x6xf32>, tensor<4x6xf32>) -> tensor<8x6xf32>
      %flat = tensor.collapse_shape %x [[0, 1]] : tensor<4x6xf32> into tensor<24xf32>
      %total = func.call @sum(%flat) : (tensor<24xf32>) -> tensor<f32>
      return %row, %patched, %joined, %total : tensor<3xf32>, tensor<4x6xf32>, tensor<8x6xf32>, tensor<f32>
    }""", x, 2)  # fmt: skip
    expected = x.copy()
    expected[1:, 2] = x[2, 1::2]
    assert (row == x[2, 1::2]).all() and (patched == expected).all()
    assert (joined == np.vstack([x, expected])).all() and total.shape == () and total == x.sum()


LOOKUP = """func.func @f(%table: tensor<5xf32>, %ids: tensor<3xi32>) -> tensor<3xf32> {
  %y = tensor.generate {
  ^bb0(%i: index):
    %id = tensor.extract %ids[%i] : tensor<3xi32>
    %at = arith.index_cast %id : i32 to index
    %v = tensor.extract %table[%at] : tensor<5xf32>
    tensor.yield %v : f32
  } : tensor<3xf32>
  return %y : tensor<3xf32>
}"""


def test_a_body_reads_other_tensors_within_their_bounds():
    table = whole_numbers(5)
    assert (call(LOOKUP, table, np.array([4, 0, 4], np.int32)) == table[[4, 0, 4]]).all()
    with pytest.raises(StickwiseError, match=r":6:.*index -1 is outside dim 0"):
        call(LOOKUP, table, np.array([4, -1, 4], np.int32))


def test_pack_and_unpack():
    x = whole_numbers(3, 10)
    packed, back = call("""func.func @f(%x: tensor<3x10xf32>) -> (tensor<3x3x4xf32>, tensor<3x10xf32>) {
      %nine = arith.constant 9.0 : f32
      %empty = tensor.empty() : tensor<3x3x4xf32>
      %p = linalg.pack %x padding_value(%nine : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [4] into %empty : tensor<3x10xf32> -> tensor<3x3x4xf32>
      %u = linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [1] inner_tiles = [4] into %x : tensor<3x3x4xf32> -> tensor<3x10xf32>
      return %p, %u : tensor<3x3x4xf32>, tensor<3x10xf32>
    }""", x)  # fmt: skip
    assert (packed == np.pad(x, [(0, 0), (0, 2)], constant_values=9).reshape(3, 3, 4).swapaxes(0, 1)).all()
    assert (back == x).all()


def test_softmax_on_an_outer_dim():
    x = RANDOM.standard_normal((5, 3)).astype(np.float32) - 300
    found = call("""func.func @f(%x: tensor<5x3xf32>) -> tensor<5x3xf32> {
      %y = linalg.softmax dimension(0) ins(%x : tensor<5x3xf32>) outs(%x : tensor<5x3xf32>) -> tensor<5x3xf32>
      return %y : tensor<5x3xf32>
    }""", x)  # fmt: skip
    powers = np.exp(x.astype(np.float64))
    np.testing.assert_allclose(found, powers / powers.sum(0), 1e-6)
