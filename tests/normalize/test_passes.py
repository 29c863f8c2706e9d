import os
import subprocess
import sys

import numpy as np
import pytest
from mlir import ir
from mlir.passmanager import PassManager
from stickwise.dialects import (
    StickwiseError,
    entry_function,
    operations,
    parse,
    position,
    read_interface,
    to_text,
)
from stickwise.normalize import PASSES, Options, add_pass, add_passes, explain, normalize
from stickwise.simulator import Reference, run

ON_M, ON_N = "M @ stick, N", "M, N @ stick"
COPY = """
  %v = tt.descriptor_load %xd[%i0, %i0] : !X -> !T
  %w = math.exp %v : !T
  tt.descriptor_store %yd[%i0, %i0], %w : !Y, !T"""
MARKER = "tts.tensor_layout %xd {phys_src = array<i64: 1, 0, 1>, phys_op = array<i64: 1, 0, 2>, phys_arg = array<i64: W, 0, W>} : <8x128xf16>"

SUM = """func.func @sum(%x: tensor<5x70xf32>, %b: tensor<5x70xf32>) -> tensor<5xf32> {
  %y = linalg.add {mine.tag = 7, plain} ins(%x, %b : tensor<5x70xf32>, tensor<5x70xf32>) outs(%x : tensor<5x70xf32>) -> tensor<5x70xf32>
  %empty = tensor.empty() : tensor<5xf32>
  %r = linalg.reduce { arith.addf } ins(%y : tensor<5x70xf32>) outs(%empty : tensor<5xf32>) dimensions = [1]
  return %r : tensor<5xf32>
}"""


def test_the_ir_after_every_pass_verifies_and_computes_the_same(kernel):
    module = parse(kernel(COPY))
    flags = {"bind": {"M": 7, "N": 100}, "grid": (1,)}
    options = Options(layouts={"x": ON_N, "y": ON_M}, **flags)
    reference = Reference(module, layouts=options.layouts, **flags)
    for entry in PASSES.values():
        entry.run(module.operation, options)
        assert module.operation.verify()
        assert reference.compare(run(module, reference.inputs, **flags).outputs) is None, entry.name


def test_the_passes_run_between_upstream_ones_in_the_callers_context():
    with ir.Context():
        module, manager = ir.Module.parse(SUM), PassManager()
        manager.add("canonicalize")
        add_passes(manager, layouts={"arg1": ON_M})
        manager.add("cse")
        manager.run(module.operation)
    assert "(%arg0: tensor<3x5x32xf32>, %arg1: tensor<1x70x32xf32>) -> tensor<1x32xf32>" in str(module)


def test_in_a_pass_manager_a_refusal_is_a_diagnostic_at_the_users_location():
    module = parse(SUM, filename="in.mlir")
    manager = PassManager(context=module.context)
    add_pass(manager, "stickwise-prepare", layouts={"b": "M"})
    with pytest.raises(ir.MLIRError, match="it names 1 dims") as caught:
        manager.run(module.operation)
    assert str(position(caught.value.error_diagnostics[0].location)) == "in.mlir:1:38"


def test_a_pass_says_what_it_needs():
    with pytest.raises(StickwiseError, match="needs stickwise-prepare"):
        PASSES["stickwise-apply-layouts"].run(parse(SUM).operation, Options())
    with pytest.raises(StickwiseError, match="the passes are stickwise-prepare, "):
        add_pass(PassManager(context=ir.Context()), "stickify")


def test_foreign_ops_attributes_functions_and_locations_survive():
    foreign = '%x2 = "mine.op"(%x) {size = 3} : (tensor<5x70xf32>) -> tensor<5x70xf32>\n  %y = linalg.add'
    other = "func.func @scalar(%a: i32) -> i32 { return %a : i32 }"
    module = parse(
        SUM.replace("%y = linalg.add", foreign).replace("ins(%x, %b", "ins(%x2, %b") + other,
        filename="in.mlir",
    )
    normalize(module)
    text = to_text(module)
    assert "{size = 3 : i64} : (tensor<5x70xf32>) -> tensor<5x70xf32>" in text
    assert "mine.tag = 7 : i64, plain" in text
    assert "func.func @scalar(%arg0: i32) -> i32 {" in text
    assert {position(op).line for op in operations(module) if op.name == "linalg.generic"} == {2, 3, 5, 6}


def test_each_function_is_normalized_and_calls_are_inlined(normalized):
    caller = """
    func.func @main(%p: tensor<5x70xf32>) -> tensor<5xf32> {
      %r = call @sum(%p, %p) : (tensor<5x70xf32>, tensor<5x70xf32>) -> tensor<5xf32>
      return %r : tensor<5xf32>
    }"""
    text = normalized(SUM + caller, layouts={"p": ON_M})
    assert text.count("stickwise.interface") == 2
    assert "call" not in text


def test_recursion_is_refused(refusal):
    source = "func.func @f(%x: tensor<f32>) -> tensor<f32> {\n%y = call @f(%x) : (tensor<f32>) -> tensor<f32>\nreturn %y : tensor<f32>\n}"
    assert "in.mlir:2:6: error: func.call: @f is recursive" in refusal(source)


def test_the_file_records_its_interface(kernel):
    module = parse(kernel(COPY))
    normalize(module, layouts={"x": "M @ core, N @ stick"}, bind={"N": 100}, grid=(3,))
    x, y, m, n = read_interface(entry_function(parse(to_text(module)))).arguments
    assert (x.name, x.shape, x.layout) == (
        "x",
        (None, 100),
        "(d0 @ core, d1) -> (d1 floordiv 64, d0, d1 mod 64)",
    )
    assert (y.layout, m.value, n.value, n.position) == (None, None, 100, 3)
    assert "grid = [3]" in to_text(module)


def test_a_normal_form_takes_the_flags_that_made_it_and_no_others(kernel, refusal):
    module, flags = parse(kernel(COPY)), {"layouts": {"x": ON_N}, "bind": {"N": 100}, "grid": (3,)}
    normalize(module, **flags)
    text = to_text(module)
    normalize(module, **flags)
    assert to_text(module) == text
    assert "the layout of x cannot change" in refusal(text, layouts={"x": ON_M})
    assert "the value of M cannot change" in refusal(text, bind={"M": 4})
    assert "the grid cannot change" in refusal(text, grid=(4,))


def test_a_wrong_lane_count_is_refused_at_its_marker_unless_allowed(kernel, refusal, normalized):
    source = kernel(MARKER.replace("W", "16") + COPY)
    assert "in.mlir:8:1: error: layout" in refusal(source)
    assert "64 lanes of 2-byte elements, not 16" in refusal(source)
    assert "memref<7x7x16xf16>" in normalized(
        source, allow_any_stick=True, bind={"M": 7, "N": 100}, grid=(1,)
    )


def test_a_layout_stated_twice_names_both_places(kernel, refusal):
    first, second = refusal(kernel(MARKER.replace("W", "64") + COPY), layouts={"x": ON_N}).splitlines()
    assert first.startswith("in.mlir:8:1: error: the layout is stated twice")
    assert second.startswith("in.mlir:1:17: note:")


def test_a_malformed_layout_on_an_op_is_reported_there(refusal):
    message = refusal(SUM.replace("plain", 'stickwise.layout = "5, 64 @ stick"'))
    assert (
        message == "in.mlir:2:8: error: layout '5, 64 @ stick': dim 1 is written as 64, but its extent is 70"
    )


WIDE = """
#all = affine_map<(i, j) -> (i, j)>
#row = affine_map<(i, j) -> (i)>
func.func @f(%x: tensor<2x40xf32>) -> tensor<2xf32> {
  %tenth = arith.constant 0.1 : f64
  %low = arith.constant dense<-99.0> : tensor<2xf32>
  %zero = arith.constant dense<0> : tensor<2xi64>
  %r:2 = linalg.generic {indexing_maps = [#all, #row, #row], iterator_types = ["parallel", "reduction"]}
      ins(%x : tensor<2x40xf32>) outs(%low, %zero : tensor<2xf32>, tensor<2xi64>) {
  ^bb0(%in: f32, %top: f32, %at: i64):
    SHIFT
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %higher = arith.cmpf ogt, %shifted, %top : f32
    %new = arith.maximumf %shifted, %top : f32
    %where = arith.select %higher, %here, %at : i64
    linalg.yield %new, %where : f32, i64
  } -> (tensor<2xf32>, tensor<2xi64>)
  return %r#0 : tensor<2xf32>
}"""


def test_casts_of_constants_fold_and_dead_results_go(normalized, data):
    shift = "%eps = arith.truncf %tenth : f64 to f32\n%shifted = arith.addf %in, %eps : f32"
    x = data(np.float32, 2, 40)
    text = normalized(WIDE.replace("SHIFT", shift), {"x": x}, {"result0": x.max(1) + 0.1})
    assert "f64" not in text
    assert "xi64" not in text


def test_f64_is_narrowed_only_on_request_and_never_in_a_signature(normalized, refusal):
    shift = "%a = arith.extf %in : f32 to f64\n%b = arith.addf %a, %tenth : f64\n%shifted = arith.truncf %b : f64 to f32"
    assert "f64" in normalized(WIDE.replace("SHIFT", shift))
    assert "f64" not in normalized(WIDE.replace("SHIFT", shift), narrow_f64=True)
    assert "narrows intermediate values only" in refusal(SUM.replace("f32", "f64"), narrow_f64=True)


def test_the_text_does_not_depend_on_the_hash_seed():
    code = f"""
from stickwise.dialects import parse, to_text
from stickwise.normalize import normalize
module = parse({SUM!r}); normalize(module, layouts={{"b": "M @ stick, N"}}); print(to_text(module))"""
    texts = {
        subprocess.check_output([sys.executable, "-c", code], env={**os.environ, "PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(texts) == 1


def test_explain_gives_each_layout_and_cost_its_cause():
    module = parse(SUM, filename="in.mlir", value_names=True)
    before = to_text(module)
    (report,) = explain(module).functions
    assert to_text(module) == before
    x, _, y, total = report.values
    assert (x.name, x.physical_shape, x.reason) == ("x", (3, 5, 32), "fixed: it is an argument")
    assert (y.name, y.operands) == ("y", (0, 1))
    assert y.reason.startswith("inferred forward from an argument, x, at in.mlir:1:16")
    assert total.physical_shape == (5,)
    assert [loop.iterator for loop in report.generics[1].loops] == ["reduction", "parallel", "reduction"]
    assert [(cost.kind, cost.location, cost.bytes) for cost in report.costs] == [
        ("mask", "in.mlir:4:8", 1920),
        ("restickify", "in.mlir:5:3", 20),
    ]


def test_ops_outside_any_function_are_kept():
    module = parse('%p = "mine.a"(%q) : (i32) -> i32\n%q = "mine.b"(%p) : (i32) -> i32\n' + SUM)
    normalize(module)
    assert '"mine.b"(%0)' in to_text(module)


def test_a_tensor_with_an_encoding_is_refused(refusal):
    assert "has an encoding" in refusal(SUM.replace("5x70xf32", '5x70xf32, "sparse"'))


def test_a_tensor_whose_sticks_pass_the_rank_limit_is_refused(refusal):
    t = f"tensor<{'1x' * 23}70xf32>"
    message = refusal(f"func.func @f(%x: {t}) -> {t} {{\n%y = math.exp %x : {t}\nreturn %y : {t}\n}}")
    assert message.startswith("in.mlir:1:") and "25 dims, which is more than the limit of 24" in message


def test_layouts_that_are_no_dict_are_named(refusal):
    assert "layouts is a dict keyed by argument, not 'M @ stick'" in refusal("module {}", layouts="M @ stick")


@pytest.mark.parametrize(("layout", "count"), [("M @ stick, N", 1), ("M, N @ stick", 0)])
def test_explain_lists_a_restickify_that_a_map_absorbs(layout, count):
    t = "tensor<64x64xf32>"
    source = f"func.func @f(%x: {t}) -> {t} {{\n%y = math.exp %x : {t}\nreturn %y : {t}\n}}"
    (function,) = explain(parse(source), layouts={"x": layout}).functions
    assert [(cost.kind, cost.bytes) for cost in function.costs] == [("restickify", 64 * 64 * 4)] * count


def test_text_must_be_parsed_first():
    with pytest.raises(StickwiseError, match=r"give it to stickwise\.dialects\.parse"):
        normalize("module {}")


@pytest.mark.parametrize("dim", [-1, 1])
def test_the_extent_of_a_dim_that_a_tensor_lacks_is_refused(refusal, dim):
    source = f"""func.func @f(%x: tensor<?xf32>) -> index {{
      %dim = arith.constant {dim} : index
      %n = tensor.dim %x, %dim : tensor<?xf32>
      return %n : index
    }}"""
    assert f"in.mlir:3:12: error: tensor.dim: its tensor has 1 dims, and no dim {dim}" in refusal(source)
