import numpy as np
import pytest

ADD = "({ ^bb0(%l: f32, %r: f32): %s = arith.addf %l, %r : f32\n tt.scan.return %s : f32 })"

# Each case makes %y from %x, which is [6, 40].
CASES = {
    "trans": ("%y = tt.trans %x {order = array<i32: 1, 0>} : !T -> !R", lambda x: x.T),
    "reshape": ("%y = tt.reshape %x : !T -> !R", lambda x: x.reshape(5, 3, 16)),
    "permute": (
        "%a = tt.reshape %x : !T -> tensor<2x3x40xf32>\n%y = tt.trans %a {order = array<i32: 2, 0, 1>} : tensor<2x3x40xf32> -> !R",
        lambda x: x.reshape(2, 3, 40).transpose(2, 0, 1),
    ),
    "join": ("%n = arith.negf %x : !T\n%y = tt.join %x, %n : !T -> !R", lambda x: np.stack([x, -x], -1)),
    "split": (
        "%p = tt.reshape %x : !T -> tensor<6x20x2xf32>\n%a, %b = tt.split %p : tensor<6x20x2xf32> -> !R\n%y = arith.subf %a, %b : !R",
        lambda x: x[:, ::2] - x[:, 1::2],
    ),
    "cat": (
        "%f = tt.reshape %x : !T -> tensor<240xf32>\n%y = tt.cat %f, %f : tensor<240xf32> -> !R",
        lambda x: np.tile(x.ravel(), 2),
    ),
    "scan": (
        f'%y = "tt.scan"(%x) <{{axis = 1 : i32, reverse = false}}> {ADD} : (!T) -> !T',
        lambda x: x.cumsum(1),
    ),
    "reverse scan": (
        f'%y = "tt.scan"(%x) <{{axis = 0 : i32, reverse = true}}> {ADD} : (!T) -> !T',
        lambda x: x[::-1].cumsum(0)[::-1],
    ),
    "dot": (
        "%t = tt.trans %x {order = array<i32: 1, 0>} : !T -> tensor<40x6xf32>\n%c = arith.constant dense<2.0> : !R\n"
        "%y = tt.dot %x, %t, %c : !T * tensor<40x6xf32> -> !R",
        lambda x: x @ x.T + 2,
    ),
    "range": (
        "%r = tt.make_range {start = 5 : i32, end = 45 : i32} : tensor<40xi32>\n"
        "%e = tt.expand_dims %r {axis = 0 : i32} : tensor<40xi32> -> tensor<1x40xi32>\n"
        "%b = tt.broadcast %e : tensor<1x40xi32> -> tensor<6x40xi32>\n"
        "%f = arith.sitofp %b : tensor<6x40xi32> to !T\n%y = arith.addf %x, %f : !T",
        lambda x: x + np.arange(5, 45),
    ),
    "gather": (
        "%a = math.absf %x : !T\n%i = arith.fptosi %a : !T to tensor<6x40xi32>\n"
        "%y = tt.gather %x[%i] {axis = 1 : i32} : (!T, tensor<6x40xi32>) -> !T",
        lambda x: np.take_along_axis(x, abs(x).astype(int), 1),
    ),
    "clamp": (
        "%lo = arith.constant dense<-2.0> : !T\n%hi = arith.constant dense<3.0> : !T\n"
        "%y = tt.clampf %x, %lo, %hi, propagateNan = none : !T",
        lambda x: x.clip(-2, 3),
    ),
    "precise": ("%a = arith.mulf %x, %x : !T\n%y = tt.precise_sqrt %a : !T", abs),
    "libdevice": (
        '%y = tt.extern_elementwise %x {libname = "", libpath = "", pure = true, symbol = "__nv_tanhf"} : (!T) -> !T',
        np.tanh,
    ),
    "intrinsic": ('%y = tts.spyre_op "sigmoid" (%x) : (!T) -> !T', lambda x: 1 / (1 + np.exp(-x))),
}


@pytest.mark.parametrize("layout", ["M, N @ stick", "M @ stick, N"])
@pytest.mark.parametrize("name", CASES)
def test_each_op_computes_what_numpy_does(normalized, data, name, layout):
    body, answer = CASES[name]
    x = data(np.float32, 6, 40)
    want = answer(x.astype(np.float64))
    source = f"tt.func @f(%x: !T) -> !R {{\n{body}\ntt.return %y : !R\n}}"
    source = source.replace("!T", "tensor<6x40xf32>").replace(
        "!R", f"tensor<{'x'.join(map(str, want.shape))}xf32>"
    )
    normalized(source, {"x": x}, {"result0": want}, layouts={"x": layout})


def test_a_cast_changes_the_lane_count_through_floordiv_and_mod(normalized, kernel, data, ir_snapshot):
    body = """
  %v = tt.descriptor_load %xd[%i0, %i0] : !X -> !T
  %q = arith.fptosi %v : !T to tensor<8x128xi8>
  tt.descriptor_store %yd[%i0, %i0], %q : !Y, tensor<8x128xi8>"""
    x, layout = data(np.float32, 8, 128), "M, N @ stick"
    flags = {"layouts": {"x": layout, "y": layout}, "bind": {"M": 8, "N": 128}, "grid": (1,)}
    source = kernel(body, element="f32", y_element="i8")
    text = normalized(source, {"x": x, "y": np.zeros(x.shape, np.int8)}, {"y": x.astype(np.int8)}, **flags)
    assert "(d0 * 4 + d2 floordiv 32, d1, d2 mod 32)" in text
    assert text == ir_snapshot


def test_a_rank_reduced_load_a_call_and_an_early_return(normalized, kernel, data):
    body = """
  %past = arith.cmpi sge, %pid, %i2 : i32
  cf.cond_br %past, ^done, ^work
^done:
  tt.return
^work:
  %v = tt.descriptor_load %xd[%pid, %i0] : !X -> tensor<64xf16>
  %w = tt.call @twice(%v) : (tensor<64xf16>) -> tensor<64xf16>
  tt.descriptor_store %yd[%pid, %i0], %w : !Y, tensor<64xf16>"""
    helper = """
tt.func private @twice(%v: tensor<64xf16>) -> tensor<64xf16> {
  %w = arith.addf %v, %v : tensor<64xf16>
  tt.return %w : tensor<64xf16>
}"""
    x = data(np.float16, 4, 50)
    flags = {"layouts": {"x": "M, N @ stick"}, "grid": (4,), "bind": {"M": 4, "N": 50}}
    text = normalized(
        kernel(body, "1x64") + helper, {"x": x, "y": x}, {"y": x * [[2], [2], [1], [1]]}, **flags
    )
    assert "@twice" not in text


@pytest.mark.parametrize(("columns", "selects"), [(256, 0), (192, 1)])
def test_a_mask_is_recomputed_where_it_is_used_and_dropped_where_it_is_all_true(
    normalized, kernel, data, columns, selects
):
    body = """
  %range = tt.make_range {start = 0 : i32, end = 128 : i32} : tensor<128xi32>
  scf.for %n = %i0 to %N step %i128 : i32 {
    %start = tt.splat %n : i32 -> tensor<128xi32>
    %end = tt.splat %N : i32 -> tensor<128xi32>
    %column = arith.addi %start, %range : tensor<128xi32>
    %inside = arith.cmpi slt, %column, %end : tensor<128xi32>
    %row = tt.expand_dims %inside {axis = 0 : i32} : tensor<128xi1> -> tensor<1x128xi1>
    %mask = tt.broadcast %row : tensor<1x128xi1> -> tensor<8x128xi1>
    %v = tt.descriptor_load %xd[%i0, %n] : !X -> !T
    %ones = arith.constant dense<1.0> : !T
    %kept = arith.select %mask, %v, %ones : tensor<8x128xi1>, !T
    %w = arith.negf %kept : !T
    tt.descriptor_store %yd[%i0, %n], %w : !Y, !T
  }"""
    x, layout = data(np.float16, 8, columns), "M, N @ stick"
    flags = {"layouts": {"x": layout, "y": layout}, "bind": {"M": 8, "N": columns}, "grid": (1,)}
    text = normalized(kernel(body), {"x": x, "y": x}, {"y": -x}, **flags)
    assert (text.count("arith.select"), text.count("linalg.generic")) == (selects, 1 + selects)
    assert "index to i32" not in text.partition("scf.for")[2]
