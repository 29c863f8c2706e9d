"""Inputs and outputs, limits, and the comparison of two runs."""

import io
import json

import ml_dtypes
import numpy as np
import pytest
from stickwise.dialects import (
    Interface,
    Port,
    StickwiseError,
    entry_function,
    parse,
    to_text,
    write_interface,
)
from stickwise.lowering import lower
from stickwise.simulator import Reference, compare, make_inputs, run

SCALE = """func.func @scale(%x: tensor<2x3xf32>, %by: f32) -> tensor<2x3xf32> {
  %wide = tensor.splat %by : tensor<2x3xf32>
  %y = arith.mulf %x, %wide : tensor<2x3xf32>
  return %y : tensor<2x3xf32>
}"""
X = np.arange(6, dtype=np.float32).reshape(2, 3)


@pytest.mark.parametrize("x", [X, np.asfortranarray(X), X.astype(">f4")], ids=["C", "Fortran", "big-endian"])
def test_arrays_as_people_save_them(x):
    result = run(parse(SCALE), {"arg0": x, "by": np.array(2.0)})
    assert list(result.outputs) == ["arg0", "result0"]
    assert (result.outputs["x"] == X).all() and (result.outputs["result0"] == 2 * X).all()
    report = json.loads(json.dumps(result.report))
    assert (report["memory_bytes"], report["cycles"]) == (2 * X.nbytes, 1)


def test_bf16_survives_an_npz_file():
    file = io.BytesIO()
    np.savez(file, x=X.astype(ml_dtypes.bfloat16))
    file.seek(0)
    found = run(parse(SCALE.replace("f32", "bf16")), dict(np.load(file)), bind={"by": 3}).outputs["result0"]
    assert found.dtype == ml_dtypes.bfloat16 and (found == 3 * X).all()


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"x": X.astype(np.float64), "by": 2}, r"x \(arg0\) holds f32, but its array has dtype float64"),
        ({"x": X.T, "by": 2}, r"x \(arg0\) has the shape \[2, 3\], but its array has \[3, 2\]"),
        ({"by": 2}, r"no array for x"),
        ({"x": X, "by": 3}, r"bound to 2(.0)?, but is given 3"),
        ({"x": X, "by": X}, r"by \(arg1\) is a scalar"),
        ({"x": X, "arg0": X}, r"arg0 twice"),
        ({"x": X, "z": X}, r"hold 'z', but the function takes x \(arg0\), by \(arg1\)"),
        ({"x": X, "global@0": X}, r"no memory at a constant address"),
    ],
)
def test_inputs_that_do_not_fit_are_named(inputs, message):
    with pytest.raises(StickwiseError, match=message):
        run(parse(SCALE), inputs, bind={"by": 2})


def test_made_up_inputs_follow_the_seed_and_need_their_scalars():
    first, again, other = (make_inputs(parse(SCALE), seed=seed, bind={"by": 2}) for seed in (0, 0, 1))
    assert (first["arg0"] == again["arg0"]).all() and (first["arg0"] != other["arg0"]).all()
    assert (run(parse(SCALE), bind={"by": 2}).outputs["result0"] == 2 * first["arg0"]).all()
    with pytest.raises(StickwiseError, match="--bind by=VALUE"):
        run(parse(SCALE))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("%t = tensor.empty() : tensor<1000000x1000000xf32>", "limit on simulated memory"),
        ("%t = tensor.empty(%n, %n) : tensor<?x?xf32>", "limit on simulated memory"),
        ("%z = arith.subi %n, %n : index\n scf.for %i = %z to %n step %z {}", "step must be positive"),
        ("func.call @f(%n) : (index) -> ()", "calls itself"),
        ('"acme.mystery"() : () -> ()', "'acme.mystery': the simulator does not know"),
    ],
)
def test_what_cannot_run_is_refused_at_its_op(body, message):
    with pytest.raises(StickwiseError, match=rf":[23]:\d+: error: .*{message}"):
        run(parse(f"func.func @f(%n: index) {{\n{body}\nreturn }}"), {"n": 1_000_000})


def test_an_endless_loop_reports_progress_and_can_be_interrupted():
    endless = """func.func @f() {
      %true = arith.constant true
      scf.while : () -> () { scf.condition(%true) } do { scf.yield }
      return
    }"""

    def interrupt(done, total):
        if done == 100:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(parse(endless), progress=interrupt)


def test_compare_is_exact_for_integers_and_loosens_with_length_for_floats():
    difference = compare({"y": np.array([1, 2**60, 3])}, {"y": np.array([1, 2**60 + 1, 3])})
    assert (difference.key, difference.index, difference.count) == ("y", (1,), 1)
    answer, close = {"y": np.array([100, np.nan, np.inf])}, {"y": np.array([101, np.nan, np.inf], np.float16)}
    assert compare(answer, close, length=1024) is None
    assert "y[0] is 101.0, but should be 100.0" in str(compare(answer, close))
    assert compare(answer, {"y": np.array([100, 0, np.inf], np.float16)}, length=1024).index == (1,)
    assert str(compare(answer, {})) == "y is missing, but should be of shape [3]"


def test_a_reference_allows_a_reordered_sum_but_not_a_missing_term():
    reference = Reference(parse("""func.func @f(%x: tensor<40x512xf16>) -> tensor<40xf16> {
      %zeros = arith.constant dense<0.0> : tensor<40xf16>
      %y = linalg.reduce { arith.addf } ins(%x : tensor<40x512xf16>) outs(%zeros : tensor<40xf16>) dimensions = [1]
      return %y : tensor<40xf16>
    }"""))  # fmt: skip
    x = reference.inputs["arg0"]
    running = np.add.accumulate(x, 1)
    assert (running[:, -1] != reference.outputs["result0"]).any()
    assert reference.compare({"arg0": x, "result0": running[:, -1]}) is None
    assert reference.compare({"arg0": x, "result0": running[:, -2]}).key == "result0"


def recorded(text, arguments, results):
    module = parse(text)
    write_interface(entry_function(module), Interface(arguments, results))
    return module


STICKS = "(d0, d1) -> (d1 floordiv 32, d0, d1 mod 32)"


def test_a_normal_form_gets_sticks_with_poison_in_their_spare_lanes():
    module = recorded(
        "func.func @f(%x: tensor<1x2x32xf32>) -> tensor<1x2x32xf32> { return %x : tensor<1x2x32xf32> }",
        (Port("x", 0, "tensor", "f32", (2, 3), STICKS),),
        (Port("result0", 0, "tensor", "f32", (2, 32), STICKS),),
    )
    lanes = run(module, {"x": X}).outputs["result0"]
    assert (lanes[:, :3] == X).all()
    for row in lanes[:, 3:]:
        assert np.isnan(row).any() and np.nanmax(row) > 1e38 and np.nanmin(row) < -1e38


def test_an_interface_that_its_function_contradicts_is_refused():
    module = recorded(
        "func.func @f(%x: tensor<1x2x64xf32>) { return }",
        (Port("x", 0, "tensor", "f32", (2, 3), STICKS),),
        (),
    )
    with pytest.raises(
        StickwiseError, match="describes a tensor<1x2x32xf32>, but it has a tensor<1x2x64xf32>"
    ):
        run(module, {"x": X})


def test_flags_fill_in_a_record_but_may_not_contradict_it():
    module = recorded(
        "func.func @f(%x: tensor<1x2x32xf32>, %m: i32, %n: i32) -> i32 attributes {grid = [2]} { return %m : i32 }",
        (Port("x", 0, "tensor", "f32", (2, 3), STICKS), Port("m", 1, "scalar", "i32", ()), Port("n", 2, "scalar", "i32", (), value=5)),
        (Port("result0", 0, "scalar", "i32", ()),),
    )  # fmt: skip
    agreeing = {"bind": {"m": 9, "n": 5}, "grid": (2, 1), "layouts": {"x": "M, N @ stick"}}
    assert run(module, **agreeing).outputs["result0"] == 9
    for flag in ({"bind": {"m": 9, "n": 6}}, {"grid": (3,)}, {"layouts": {"x": "M @ stick, N"}}):
        with pytest.raises(StickwiseError, match=r"contradicts this file|n \(arg2\) is bound to 5"):
            run(module, **agreeing | flag)


def test_a_normal_form_passes_the_extents_that_its_sticks_hide():
    module = recorded(
        """func.func @f(%x: tensor<?x?x32xf32>, %n: index) -> (tensor<?x?x32xf32>, index) {
          %one = arith.constant 1 : index
          %fewer = arith.subi %n, %one : index
          return %x, %fewer : tensor<?x?x32xf32>, index
        }""",
        (Port("x", 0, "tensor", "f32", (None, None), STICKS),),
        (Port("result0", 0, "tensor", "f32", (None, None), STICKS),),
    )
    assert run(module, {"x": X}).outputs["result0"].tolist() == X[:, :2].tolist()


@pytest.mark.parametrize("emit", ["dfir", "ktir"])
def test_a_lowered_program_takes_and_gives_logical_arrays(emit):
    source = """func.func @f(%x: tensor<3x70xf16>, %y: tensor<3x70xf16>) -> tensor<3x70xf16> {
      %sum = arith.addf %x, %y : tensor<3x70xf16>
      return %sum : tensor<3x70xf16>
    }"""
    program = parse(to_text(lower(parse(source), emit=emit)))
    inputs = make_inputs(program)
    result = run(program, inputs)
    assert (result.outputs["result0"] == inputs["arg0"] + inputs["arg1"]).all()
    assert (result.outputs["x"] == inputs["arg0"]).all() and result.report["bytes_written"] == 3 * 2 * 128
    with pytest.raises(
        StickwiseError, match=r"y \(arg1\) has the shape \[3, 70\], but its array has \[3, 7\]"
    ):
        run(program, inputs | {"arg1": inputs["arg1"][:, :7]})


def test_a_reference_raises_no_false_alarm_where_errors_cancel():
    reference = Reference(parse("""func.func @f(%x: tensor<4000x2x96xf32>) -> tensor<4000x2xf32> {
      %empty = tensor.empty() : tensor<4000x2xf32>
      %sums = linalg.reduce { arith.addf } ins(%x : tensor<4000x2x96xf32>) outs(%empty : tensor<4000x2xf32>) dimensions = [2]
      %y = linalg.softmax dimension(1) ins(%sums : tensor<4000x2xf32>) outs(%empty : tensor<4000x2xf32>) -> tensor<4000x2xf32>
      return %y : tensor<4000x2xf32>
    }"""))  # fmt: skip
    x = reference.inputs["arg0"]
    sums = np.add.accumulate(x, 2)[..., -1]
    powers = np.exp(sums - sums.max(1, keepdims=True))
    in_order = powers / powers.sum(1, keepdims=True)
    assert reference.compare({"arg0": x, "result0": in_order}) is None
    assert reference.compare({"arg0": x, "result0": in_order * np.float32(1.001)}) is not None


def test_a_lowered_kernel_that_does_nothing():
    program = lower(parse("""tt.func @k(%x: !tt.ptr<f32>, %unused: i32) {
      %six = arith.constant 6 : i32
      %one = arith.constant 1 : i64
      %zeros = arith.constant dense<0.0> : tensor<32xf32>
      %d = tt.make_tensor_descriptor %x, [%six], [%one] : <f32>, <32xf32>
      tt.descriptor_store %d[%six], %zeros : !tt.tensordesc<32xf32>, tensor<32xf32>
      tt.return
    }"""))  # fmt: skip
    assert (run(program, {"x": X, "unused": 3}).outputs["x"] == X).all()
