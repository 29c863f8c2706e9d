import pytest
from mlir import ir
from mlir.passmanager import PassManager
from stickwise import lowering, normalize
from stickwise.dialects import StickwiseError, parse, to_text
from stickwise.simulator import run
from stickwise.testing import assert_same_values

from .kit import lanewise, row_reduction, softmax


def test_golden_dataflow_of_a_ragged_row_maximum(ir_snapshot):
    source = row_reduction(4, 40, "maximumf", "0xFF800000")
    program = lowering.lower(parse(source))
    assert_same_values(source, program)
    assert program == ir_snapshot


def test_lower_leaves_its_module_alone():
    module = parse(softmax(4, 70))
    before = to_text(module)
    assert "dataflow.program_unit" in to_text(lowering.lower(module))
    assert to_text(module) == before


def test_the_passes_give_what_lower_does_in_a_plain_context():
    with ir.Context():
        module, manager = ir.Module.parse(softmax(4, 70)), PassManager()
        normalize.add_passes(manager)
        lowering.add_passes(manager)
        expected = to_text(lowering.lower(module))
        manager.run(module.operation)
        assert to_text(module) == expected


def test_a_lowered_program_is_not_lowered_again():
    with pytest.raises(StickwiseError, match="already lowered"):
        lowering.lower(lowering.lower(parse(lanewise("%r = arith.addf %a, %b : !R"))))


def test_assertions_are_dropped():
    body = """%r = linalg.map ins(%a : !R) outs(%e : !R) (%x: i32, %unused: i32) {
      %least = arith.constant -2147483648 : i32
      %fine = arith.cmpi ne, %x, %least : i32
      cf.assert %fine, "it has no magnitude"
      %y = math.absi %x : i32
      linalg.yield %y : i32
    }"""
    program = lowering.lower(parse(source := lanewise(body, "i32")))
    assert "compare" not in to_text(program)
    assert_same_values(source, program)


@pytest.mark.parametrize("body", ["", "%id = tt.get_program_id x : i32"])
def test_a_kernel_that_touches_no_memory_is_lowered_and_needs_no_unused_argument(body):
    program = lowering.lower(
        parse(f"tt.func @idle(%x: !tt.ptr<f32>, %n: i32, %f: f32) {{\n{body}\ntt.return\n}}")
    )
    assert run(program).report["memory_bytes"] == run(program, {}).report["memory_bytes"] == 0
