import numpy as np
import pytest

ON_M, ON_N = "M @ stick, N", "M, N @ stick"
T = "tensor<64x96xf32>"
BOTH_ON_M = {"x": ON_M, "result0": ON_M}


def function(body, arguments="%x: !T"):
    indices = "".join(f"  %c{n} = arith.constant {n} : index\n" for n in (0, 1, 3))
    return f"func.func @f({arguments}) -> !T {{\n{indices}{body}\n  return %y : !T\n}}".replace("!T", T)


def test_a_zero_seeded_accumulator_takes_the_layout_of_what_is_added(normalized, data, ir_snapshot):
    body = """
  %zeros = arith.constant dense<0.0> : !T
  %y = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %zeros) -> !T {
    %next = arith.addf %acc, %x : !T
    scf.yield %next : !T
  }"""
    x = data(np.float32, 64, 96)
    text = normalized(function(body), {"x": x}, {"result0": 3 * x}, layouts=BOTH_ON_M)
    assert "-> (tensor<2x96x32xf32>)" in text
    assert "restickify" not in text
    assert text == ir_snapshot


@pytest.mark.parametrize("flag", [0, 1])
def test_layouts_cross_branches_and_while_loops(normalized, data, flag, ir_snapshot):
    body = """
  %ones = arith.constant dense<1.0> : !T
  %start = scf.if %flag -> !T { scf.yield %x : !T } else { scf.yield %ones : !T }
  %y, %n = scf.while (%v = %start, %i = %c0) : (!T, index) -> (!T, index) {
    %more = arith.cmpi slt, %i, %c3 : index
    scf.condition(%more) %v, %i : !T, index
  } do {
  ^bb0(%v: !T, %i: index):
    %twice = arith.addf %v, %v : !T
    %next = arith.addi %i, %c1 : index
    scf.yield %twice, %next : !T, index
  }"""
    x = data(np.float32, 64, 96)
    inputs, want = {"x": x, "flag": np.bool_(flag)}, 8 * (x if flag else np.ones_like(x))
    text = normalized(function(body, "%x: !T, %flag: i1"), inputs, {"result0": want}, layouts=BOTH_ON_M)
    assert T not in text
    assert "restickify" not in text
    if flag:
        assert text == ir_snapshot


@pytest.mark.parametrize(("layout", "physical"), [(ON_M, "2x96x32"), (ON_N, "3x64x32")])
def test_a_broadcast_takes_its_new_dims_from_its_users(normalized, data, layout, physical):
    body = """
  %empty = tensor.empty() : !T
  %wide = linalg.broadcast ins(%v : tensor<64xf32>) outs(%empty : !T) dimensions = [1]
  %squared = arith.mulf %wide, %wide : !T
  %y = arith.negf %squared : !T"""
    v = data(np.float32, 64)
    want = np.broadcast_to(-(v * v)[:, None], (64, 96))
    text = normalized(
        function(body, "%v: tensor<64xf32>"), {"v": v}, {"result0": want}, layouts={"result0": layout}
    )
    assert text.count(f"-> tensor<{physical}xf32>") == 3
    assert text.count("linalg.generic") == 2


def test_the_one_operand_that_disagrees_is_the_one_that_crosses_lanes(normalized):
    body = """
  %a = arith.addf %odd, %x : !T
  %b = arith.mulf %a, %x : !T
  %y = arith.subf %b, %x : !T"""
    text = normalized(function(body, "%odd: !T, %x: !T"), layouts={"odd": ON_M})
    assert text.count("(d1 floordiv 32, d0 * 32 + d2, d1 mod 32)") == 1
    assert "restickify" not in text


def test_a_restickify_is_placed_outside_the_loop(normalized, ir_snapshot):
    body = """
  %y = scf.for %i = %c0 to %c3 step %c1 iter_args(%acc = %odd) -> !T {
    %next = arith.mulf %acc, %x : !T
    scf.yield %next : !T
  }"""
    text = normalized(function(body, "%odd: !T, %x: !T"), layouts={"odd": ON_M})
    assert text.count("restickify") == 1
    assert text.index("restickify") < text.index("scf.for")
    assert text == ir_snapshot


def test_a_transpose_that_the_layouts_undo_moves_nothing(normalized, data):
    body = """
  %empty = tensor.empty() : !T
  %y = linalg.transpose ins(%x : tensor<96x64xf32>) outs(%empty : !T) permutation = [1, 0]"""
    x = data(np.float32, 96, 64)
    text = normalized(
        function(body, "%x: tensor<96x64xf32>"), {"x": x}, {"result0": x.T}, layouts={"x": ON_M}
    )
    assert "linalg" not in text


@pytest.mark.parametrize(
    "stated",
    [
        "%a = math.absf %x {ATTR} : !T",
        "%a = linalg.abs {ATTR} ins(%x : !T) outs(%x : !T) -> !T",
        "%a = arith.constant {ATTR} dense<2.0> : !T",
        "%a = scf.for %i = %c0 to %c1 step %c1 iter_args(%v = %x) -> !T { scf.yield %v : !T } {ATTR}",
    ],
)
def test_a_layout_may_be_stated_on_any_op(normalized, stated):
    body = (
        stated.replace("ATTR", 'stickwise.layout = "M @ stick, 96 @ core"') + "\n%y = arith.addf %a, %x : !T"
    )
    text = normalized(function(body))
    assert "tensor<2x96x32xf32>" in text
    assert '"(d0, d1 @ core) -> (d0 floordiv 32, d1, d0 mod 32)"' in text


def test_the_identity_of_an_inter_tile_reduce_follows_its_partial(normalized, kernel, data, ir_snapshot):
    body = """
  %m = arith.muli %pid, %i8 : i32
  %v = tt.descriptor_load %xd[%m, %i0] : !X -> !T
  %zeros = arith.constant dense<0.0> : !T
  %sum = tt.inter_tile_reduce partials(%v : !T) identities(%zeros : !T) axis = "k" mode = "all_reduce" combiner = "add"
    {numWkSlicesPerDim = {k = 2 : i64, m = 2 : i64},
     coreIdToWkSlice = [{k = 0 : i64, m = 0 : i64}, {k = 0 : i64, m = 1 : i64}, {k = 1 : i64, m = 0 : i64}, {k = 1 : i64, m = 1 : i64}]} -> (!T)
  tt.descriptor_store %yd[%m, %i0], %sum : !Y, !T"""
    x = data(np.float16, 32, 128)
    flags = {"layouts": {"x": ON_N, "y": ON_N}, "bind": {"M": 32, "N": 128}}
    text = normalized(kernel(body), {"x": x, "y": x}, {"y": np.tile(x[:16] + x[16:], (2, 1))}, **flags)
    assert "tensor<8x128xf16>" not in text
    assert text == ir_snapshot


@pytest.mark.parametrize("width", [31, 64, 70])
def test_a_loop_carries_a_run_time_extent_that_grows(normalized, data, width):
    source = """
    func.func @f(%x: tensor<3x?xf32>) -> (tensor<3x?xf32>, tensor<3xf32>) {
      %c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      %y = scf.for %i = %c0 to %c2 step %c1 iter_args(%v = %x) -> tensor<3x?xf32> {
        %both = tensor.concat dim(1) %v, %x : (tensor<3x?xf32>, tensor<3x?xf32>) -> tensor<3x?xf32>
        %next = arith.negf %both {stickwise.layout = "M, N @ stick"} : tensor<3x?xf32>
        scf.yield %next : tensor<3x?xf32>
      }
      %empty = tensor.empty() : tensor<3xf32>
      %sum = linalg.reduce { arith.addf } ins(%y : tensor<3x?xf32>) outs(%empty : tensor<3xf32>) dimensions = [1]
      return %y, %sum : tensor<3x?xf32>, tensor<3xf32>
    }"""
    x = data(np.float32, 3, width)
    text = normalized(source, {"x": x}, {"result0": np.hstack([x, x, -x]), "result1": x.sum(1)})
    assert "-> (tensor<?x3x32xf32>, index)" in text
