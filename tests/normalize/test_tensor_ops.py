import ml_dtypes
import numpy as np
import pytest

PAD = "{ ^bb0(%i: index, %j: index): tensor.yield %seven : f32 }"
DIMS = "%m = tensor.dim %x, %c0 : !T\n%n = tensor.dim %x, %c1 : !T\n"


def softmax(x):
    return np.exp(x) / np.exp(x).sum(0)


# Each case makes %y from %x, which is [6, 70]. Those with a type of their own also run with run-time sizes.
CASES = {
    "slice": ("%y = tensor.extract_slice %x[1, 3] [4, 33] [1, 2] : !T to !R", lambda x: x[1:5, 3:69:2], None),
    "crop": ("%y = tensor.extract_slice %x[0, 0] [5, 33] [1, 1] : !T to !R", lambda x: x[:5, :33], "5x33"),
    "row": ("%y = tensor.extract_slice %x[%k, 0] [1, 70] [1, 1] : !T to !R", lambda x: x[3], "70"),
    "window": ("%y = tensor.extract_slice %x[0, %k] [6, 40] [1, 1] : !T to !R", lambda x: x[:, 3:43], "6x40"),
    "insert": (
        "%v = tensor.splat %seven : tensor<5xf32>\n%y = tensor.insert_slice %v into %x[%k, 32] [1, 5] [1, 1] : tensor<5xf32> into !T",
        lambda x: np.where((np.arange(6)[:, None] == 3) & (abs(np.arange(70) - 34) < 3), 7, x),
        "?x?",
    ),
    "element": (
        "%e = tensor.extract %x[%k, %c1] : !T\n%y = tensor.insert %e into %x[%c0, %k] : !T",
        lambda x: np.where((np.arange(6)[:, None] == 0) & (np.arange(70) == 3), x[3, 1], x),
        "?x?",
    ),
    "pad": (
        f"%y = tensor.pad %x low[1, 2] high[0, 31] {PAD} : !T to !R",
        lambda x: np.pad(x, ((1, 0), (2, 31)), constant_values=7),
        "?x?",
    ),
    "concat": ("%y = tensor.concat dim(1) %x, %x : (!T, !T) -> !R", lambda x: np.hstack([x, x]), "?x?"),
    "collapse": ("%y = tensor.collapse_shape %x [[0, 1]] : !T into !R", np.ravel, "?"),
    "expand": (
        "%y = tensor.expand_shape %x [[0], [1, 2]] output_shape [6, 10, 7] : !T into !R",
        lambda x: x.reshape(6, 10, 7),
        None,
    ),
    "reshape": (
        DIMS
        + "%s = tensor.from_elements %n, %m : tensor<2xindex>\n%y = tensor.reshape %x(%s) : (!T, tensor<2xindex>) -> !R",
        lambda x: x.reshape(70, 6),
        "?x?",
    ),
    "softmax": ("%y = linalg.softmax dimension(0) ins(%x : !T) outs(%x : !T) -> !T", softmax, "?x?"),
    "same operand": (
        "%i = arith.fptosi %x : !T to !I\n%z = arith.xori %i, %i : !I\n%c = arith.cmpi eq, %i, %i : !I\n"
        "%f = arith.sitofp %z : !I to !T\n%y = arith.select %c, %x, %f : !B, !T",
        lambda x: x,
        "?x?",
    ),
    "map": ("%y = linalg.map { arith.mulf } ins(%x, %x : !T, !T) outs(%x : !T)", np.square, "?x?"),
    "generate": (
        "%y = tensor.generate { ^bb0(%j: index):\n%e = tensor.extract %x[%c1, %j] : !T\ntensor.yield %e : f32 } : !R",
        lambda x: x[1, :35],
        "35",
    ),
    "matmul": (
        "%z = tensor.empty() : !R\n%t = tensor.extract_slice %x[0, 0] [6, 6] [1, 1] : !T to tensor<6x6xf32>\n"
        "%y = linalg.matmul ins(%t, %x : tensor<6x6xf32>, !T) outs(%z : !R) -> !R",
        lambda x: x[:, :6] @ x,
        "6x70",
    ),
    "convolution": (
        "%z = tensor.empty() : !R\n%w = arith.constant dense<[[1.0, 2.0, 3.0], [0.0, -1.0, 0.0]]> : tensor<2x3xf32>\n"
        "%y = linalg.conv_2d ins(%x, %w : !T, tensor<2x3xf32>) outs(%z : !R) -> !R",
        lambda x: x[:-1, :-2] + 2 * x[:-1, 1:-1] + 3 * x[:-1, 2:] - x[1:, 1:-1],
        "5x68",
    ),
    "reverse": (
        "%z = tensor.empty() : !R\n%y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (5 - i, 69 - j)>, affine_map<(i, j) -> (i, j)>],"
        ' iterator_types = ["parallel", "parallel"]} ins(%x : !T) outs(%z : !R) { ^bb0(%a: f32, %o: f32): linalg.yield %a : f32 } -> !R',
        lambda x: x[::-1, ::-1],
        "6x70",
    ),
    "diagonal sums": (
        "%z = arith.constant dense<0.0> : !R\n%y = linalg.generic {indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i + j)>],"
        ' iterator_types = ["reduction", "reduction"]} ins(%x : !T) outs(%z : !R) {\n^bb0(%a: f32, %o: f32):\n'
        "%s = arith.addf %a, %o : f32\nlinalg.yield %s : f32 } -> !R",
        lambda x: np.bincount(np.indices(x.shape).sum(0).ravel(), x.ravel()),
        "75",
    ),
}


@pytest.mark.parametrize("layout", ["M, N @ stick", "M @ stick, N"])
@pytest.mark.parametrize(
    ("name", "dynamic"), [(n, d) for n, case in CASES.items() for d in (False, True) if case[2] or not d]
)
def test_each_op_computes_what_numpy_does(normalized, data, name, dynamic, layout):
    body, answer, stated = CASES[name]
    x = data(np.float32, 6, 70)
    want = answer(x.astype(np.float64))
    source = f"""func.func @f(%x: !T, %k: index) -> !R {{
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %seven = arith.constant 7.0 : f32
      {body}
      return %y : !R
    }}"""
    for alias, element in (("!T", "f32"), ("!I", "i32"), ("!B", "i1")):
        source = source.replace(alias, f"tensor<{'?x?' if dynamic else '6x70'}x{element}>")
    source = source.replace("!R", f"tensor<{stated if dynamic else 'x'.join(map(str, want.shape))}xf32>")
    normalized(source, {"x": x, "k": 3}, {"result0": want}, layouts={"x": layout})


@pytest.mark.parametrize(
    ("element", "dtype", "op", "lanes"),
    [
        ("bf16", ml_dtypes.bfloat16, "addf", 64),
        ("i8", np.int8, "addi", 128),
        ("i64", np.int64, "addi", 16),
        ("i1", np.bool_, "ori", 128),
    ],
)
@pytest.mark.parametrize("shape", [(), (1,), (1, 1), (3, 130)])
def test_every_element_type_at_rank_zero_and_with_unit_dims(
    normalized, data, element, dtype, op, lanes, shape
):
    tensor = f"tensor<{'x'.join([*map(str, shape), element])}>"
    source = f"func.func @f(%a: {tensor}, %b: {tensor}) -> {tensor} {{\n%y = arith.{op} %a, %b : {tensor}\nreturn %y : {tensor}\n}}"
    a, b = data(dtype, *shape), data(dtype, *shape)
    text = normalized(source, {"a": a, "b": b}, {"result0": a + b})
    assert (f"x{lanes}x{element}>" in text) == bool(shape)


def test_spare_lanes_neither_divide_by_zero_nor_index_out_of_range(normalized, ir_snapshot):
    source = """
    #same = affine_map<(i) -> (i)>
    func.func @lookup(%table: tensor<10xi32>, %a: tensor<33xi32>, %b: tensor<33xi32>) -> tensor<33xi32> {
      %y = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel"]}
          ins(%a, %b : tensor<33xi32>, tensor<33xi32>) outs(%a : tensor<33xi32>) {
      ^bb0(%p: i32, %q: i32, %o: i32):
        %r = arith.remsi %p, %q : i32
        %i = arith.index_cast %r : i32 to index
        ASSERTION
        %e = tensor.extract %table[%i] : tensor<10xi32>
        linalg.yield %e : i32
      } -> tensor<33xi32>
      return %y : tensor<33xi32>
    }"""
    table, a = np.arange(10, dtype=np.int32) ** 2, np.arange(33, dtype=np.int32)
    inputs, want = {"table": table, "a": a, "b": a % 9 + 1}, {"result0": table[a % (a % 9 + 1)]}
    assert normalized(source.replace("ASSERTION", ""), inputs, want) == ir_snapshot
    assertion = '%small = arith.cmpi slt, %r, %q : i32\ncf.assert %small, "a remainder is below its divisor"'
    assert "scf.if" in normalized(source.replace("ASSERTION", assertion), inputs, want)


def test_extents_that_a_cast_hides_are_recovered(normalized, data):
    source = """
    func.func @twice(%x: tensor<7x5xf32>) -> tensor<7x10xf32> {
      %hidden = tensor.cast %x : tensor<7x5xf32> to tensor<7x?xf32>
      %negated = arith.negf %hidden : tensor<7x?xf32>
      %y = tensor.concat dim(1) %hidden, %negated : (tensor<7x?xf32>, tensor<7x?xf32>) -> tensor<7x10xf32>
      return %y : tensor<7x10xf32>
    }"""
    x = data(np.float32, 7, 5)
    assert "?" not in normalized(source, {"x": x}, {"result0": np.hstack([x, -x])})
