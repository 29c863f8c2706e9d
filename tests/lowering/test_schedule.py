"""What the schedule achieves, by the cycle model, and that it stays right when room is short."""

import re

import numpy as np
import pytest
from stickwise.dialects import parse, to_text
from stickwise.lowering import lower
from stickwise.simulator import run

from .kit import ON_M, ON_N, function, lanewise, lowered, matmul, refusal, row_reduction, softmax


def add(rows, columns):
    t = f"{rows}x{columns}xf16"
    return function({"a": t, "b": t}, t, "%r = arith.addf %a, %b : !R")


def cores(program):
    return {unit.partition("-")[0] for unit in program.busy}


@pytest.mark.parametrize("layout", [ON_N, ON_M])
def test_softmax_reads_its_input_and_writes_its_output_once(layout):
    layouts = {"x": layout, "result0": layout}
    fused, apart = (lowered(softmax(512, 512), layouts=layouts, fuse=fuse).report for fuse in (True, False))
    assert fused["memory_bytes"] == 2 * 512 * 512 * 2
    assert apart["memory_bytes"] >= 2 * fused["memory_bytes"]
    assert fused["cycles"] <= 1.25 * fused["roofline_cycles"]


def test_operands_that_disagree_on_the_stick_are_rearranged_in_the_scratchpad():
    assert lowered(add(512, 256), layouts={"a": ON_N, "b": ON_M}).report["memory_bytes"] == 3 * 512 * 256 * 2


def test_a_matmul_keeps_both_corelets_of_every_core_near_the_roofline():
    program = lowered(matmul(512, 1024, 512), device={"cores": 8})
    assert len([unit for unit in program.busy if "sfu" in unit]) == 16
    assert program.report["cycles"] <= 1.25 * program.report["roofline_cycles"]


def test_register_blocking_loads_less_than_a_vector_for_each_product():
    busy = lowered(matmul(256, 256, 256), device={"cores": 1}).report["busy"]
    assert busy["C0-l1lu-CL0"] < busy["C0-sfu-CL0"]


def test_transfers_overlap_compute():
    source = lanewise("%r = math.exp %a : !R", "f16", 1 << 18)
    report = lowered(source, device={"cores": 1, "scratchpad_bytes": 1 << 18}).report
    assert report["cycles"] < 0.85 * (report["busy"]["C0-sfu-CL0"] + report["memory_bytes"] / 136.5)


def test_the_dim_marked_core_is_the_one_divided():
    def used(layout):
        return len(cores(lowered(add(4, 2048), layouts=dict.fromkeys(("a", "b", "result0"), layout))))

    assert used("M @ core, N @ stick") == 4
    assert used("M, N @ core @ stick") == 32


def test_a_long_reduction_is_split_among_the_cores_through_memory():
    program = lowered(row_reduction(1, 1 << 18, "addi", 7, "i32"))
    assert len(cores(program)) > 1
    assert len(program.report["programs"]) == 2


def test_a_combiner_that_may_not_be_reordered_runs_in_order():
    body = """%z = arith.constant dense<1> : !R
    %r = linalg.reduce ins(%x : tensor<3x70xi32>) outs(%z : !R) dimensions = [1] (%value: i32, %running: i32) {
      %next = arith.subi %value, %running : i32
      linalg.yield %next : i32
    }"""
    x = np.arange(210, dtype=np.int32).reshape(3, 70) ** 2
    result = lowered(function({"x": "3x70xi32"}, "3xi32", body), {"x": x}).outputs["result0"]
    assert (result == 1 + x[:, 1::2].sum(1) - x[:, ::2].sum(1)).all()


@pytest.mark.parametrize("source", [softmax(3, 20000), matmul(70, 1000, 130)], ids=["softmax", "matmul"])
def test_what_is_larger_than_the_scratchpad_is_tiled(source):
    assert len(cores(lowered(source, device={"cores": 2, "scratchpad_bytes": 1 << 15}))) <= 2


def test_a_scratchpad_that_holds_no_tile_is_named():
    assert "do not fit the scratchpad of 'spyre', 128 bytes" in refusal(add(4, 64), {"scratchpad_bytes": 128})


def test_values_spill_when_the_registers_are_full():
    # All twelve steps are live when the way back begins.
    steps = [f"%p{n + 1} = arith.addi %p{n}, %y : i32" for n in range(12)]
    back = [f"%q{n - 1} = arith.muli %q{n}, %p{n - 1} : i32" for n in range(12, 0, -1)]
    lines = "\n".join([*steps, *back]).replace("%q12", "%p12")
    body = f"%r = linalg.map ins(%a, %b : !R, !R) outs(%e : !R) (%p0: i32, %y: i32, %o: i32) {{\n{lines}\nlinalg.yield %q0 : i32\n}}"
    roomy, tight = (lowered(lanewise(body, "i32"), device={"registers": count}) for count in (64, 9))
    assert tight.report["busy"]["C0-l1su-CL0"] > roomy.report["busy"]["C0-l1su-CL0"]


@pytest.mark.parametrize(("rows", "block"), [(100, 1), (33, 4), (1, 1)])
def test_a_grid_of_any_size_runs_on_the_cores(rows, block):
    t, d = f"tensor<{block}x8xi32>", f"!tt.tensordesc<{block}x8xi32>"
    source = f"""tt.func @k(%y: !tt.ptr<i32>) {{
      %zero = arith.constant 0 : i32
      %block = arith.constant {block} : i32
      %rows = arith.constant {rows} : i32
      %columns = arith.constant 8 : i32
      %pitch = arith.constant 8 : i64
      %unit = arith.constant 1 : i64
      %id = tt.get_program_id x : i32
      %row = arith.muli %id, %block : i32
      %d = tt.make_tensor_descriptor %y, [%rows, %columns], [%pitch, %unit] : <i32>, <{block}x8xi32>
      %ids = tt.splat %id : i32 -> {t}
      tt.descriptor_store %d[%row, %zero], %ids : {d}, {t}
      tt.return
    }}"""
    # Four rows share a stick, so programs that write them must share a core.
    program = lowered(source, {"y": np.zeros((rows, 8), np.int32)}, grid=(-(-rows // block),))
    assert (program.outputs["y"] == np.arange(rows)[:, None] // block).all()
    assert len(cores(program)) == -(-rows // 4)


def test_the_program_does_not_grow_with_the_extents():
    small, large = (to_text(lower(parse(softmax(rows, 4096)))).count("\n") for rows in (1 << 12, 1 << 20))
    assert large <= 1.05 * small


def test_only_dataflow_and_address_arithmetic_are_left():
    program = lowered(softmax(70, 100))
    assert not re.search(r"\b(linalg|tensor|math|ktdp)\.|arith\.\w+.*vector<", program.text)


def slow_blocks(steps, shape, pitch, block, bounded=False):
    """Each program squares a block `steps` times and stores it. If `bounded`, %n rows of those exist."""
    return f"""tt.func @k(%y: !tt.ptr<i32>{", %n: i32" * bounded}) {{
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %steps = arith.constant {steps} : i32
      %height = arith.constant {block[0]} : i32
      %width = arith.constant {block[1]} : i32
      %most = arith.constant {shape[0]} : i32
      %rows = arith.minsi {"%n" if bounded else "%most"}, %most : i32
      %columns = arith.constant {shape[1]} : i32
      %pitch = arith.constant {pitch} : i64
      %unit = arith.constant 1 : i64
      %i = tt.get_program_id x : i32
      %j = tt.get_program_id y : i32
      %row = arith.muli %i, %height : i32
      %column = arith.muli %j, %width : i32
      %id = arith.addi %i, %j : i32
      %ids = tt.splat %id : i32 -> tensor<!B>
      %sum = scf.for %step = %zero to %steps step %one iter_args(%old = %ids) -> tensor<!B> : i32 {{
        %square = arith.muli %old, %old : tensor<!B>
        %new = arith.addi %square, %ids : tensor<!B>
        scf.yield %new : tensor<!B>
      }}
      %d = tt.make_tensor_descriptor %y, [%rows, %columns], [%pitch, %unit] : <i32>, <!B>
      tt.descriptor_store %d[%row, %column], %sum : !tt.tensordesc<!B>, tensor<!B>
      tt.return
    }}""".replace("!B", f"{block[0]}x{block[1]}xi32")


@pytest.mark.parametrize(("steps", "used"), [(1, 1), (400, 24)])
def test_programs_whose_rows_share_sticks_get_a_padded_copy_if_their_work_pays_for_it(steps, used):
    source = slow_blocks(steps, (250, 90), 93, (32, 32))
    program = lowered(source, {"y": np.full((250, 93), 7, np.int32)}, grid=(8, 3))
    assert (program.outputs["y"][:, 90:] == 7).all()
    assert (len(cores(program)) >= used) and len(program.report["programs"]) == (1 if used == 1 else 3)


@pytest.mark.parametrize("bounded", [False, True])
@pytest.mark.parametrize("layout", [None, ON_N, ON_M])
def test_a_padded_copy_takes_in_only_what_the_array_really_has(bounded, layout):
    """A view overstates an array whose size has only a bound, or whose ragged sticks have host strides."""
    source = slow_blocks(4000, (16 if bounded else 6, 129), 129, (1, 129), bounded)
    inputs = {"y": np.full((6, 129), 7, np.int32)} | ({"n": 6} if bounded else {})
    program = lowered(
        source, inputs, grid=(8, 1), layouts={"y": layout} if layout else {}, data_layout="host"
    )
    assert (program.outputs["y"][0] == 0).all()
    assert program.report["roofline"]["from"] == ("executed" if bounded else "logical") + " program"
    if not bounded and layout != ON_M:
        assert len(program.report["programs"]) == 3


@pytest.mark.parametrize(("columns", "column"), [(1, 0), (40, 33)])
def test_a_sum_into_one_column_runs_on_vectors_and_keeps_the_other_columns(columns, column):
    source = f"""func.func @f(%x: tensor<256x500xf32>, %y: !Y) -> !Y {{
      %sum = linalg.generic {{
        indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i, {column})>],
        iterator_types = ["parallel", "reduction"]
      }} ins(%x : tensor<256x500xf32>) outs(%y : !Y) {{
      ^bb0(%in: f32, %out: f32):
        %next = arith.addf %in, %out : f32
        linalg.yield %next : f32
      }} -> !Y
      return %sum : !Y
    }}""".replace("!Y", f"tensor<256x{columns}xf32>")
    report = lowered(source).report
    assert report["cycles"] < 2 * report["roofline_cycles"]


def test_a_unit_with_no_work_in_a_loop_sends_no_signal_in_it():
    """It would run ahead of its partner without bound."""
    source = """tt.func @k(%x: !tt.ptr<i32>) {
      %zero = arith.constant 0 : i32
      %one = arith.constant 1 : i32
      %steps = arith.constant 70000 : i32
      %size = arith.constant 32 : i32
      %unit = arith.constant 1 : i64
      %d = tt.make_tensor_descriptor %x, [%size], [%unit] : <i32>, <32xi32>
      %term = tt.descriptor_load %d[%zero] : !tt.tensordesc<32xi32> -> !T
      %zeros = arith.constant dense<0> : !T
      %sum = scf.for %step = %zero to %steps step %one iter_args(%old = %zeros) -> !T : i32 {
        %new = arith.addi %old, %term : !T
        scf.yield %new : !T
      }
      tt.descriptor_store %d[%zero], %sum : !tt.tensordesc<32xi32>, !T
      tt.return
    }""".replace("!T", "tensor<32xi32>")
    assert (lowered(source, {"x": np.ones(32, np.int32)}).outputs["x"] == 70000).all()


def test_a_look_up_along_a_ragged_row_needs_only_that_row():
    source = """func.func @flip(%x: !T) -> !T {
      %last = arith.constant 499 : index
      %y = linalg.generic {
        indexing_maps = [affine_map<(i, j) -> (i, j)>], iterator_types = ["parallel", "parallel"]
      } outs(%x : !T) {
      ^bb0(%out: f32):
        %i = linalg.index 0 : index
        %j = linalg.index 1 : index
        %mirrored = arith.subi %last, %j : index
        %e = tensor.extract %x[%i, %mirrored] : !T
        linalg.yield %e : f32
      } -> !T
      return %y : !T
    }""".replace("!T", "tensor<256x500xf32>")
    assert lowered(source).report["memory_bytes"] == 2 * 256 * 512 * 4


def merged_batch(outer, inner):
    """A matmul over merged batch dims, between two ops on the separate ones, as PyTorch exports it."""
    rows = outer * inner
    body = f"""%exp = math.exp %x : !R
    %flat = tensor.collapse_shape %exp [[0, 1], [2]] : !R into tensor<{rows}x64xf32>
    %z = arith.constant dense<0.0> : tensor<{rows}x64xf32>
    %p = linalg.matmul ins(%flat, %w : tensor<{rows}x64xf32>, tensor<64x64xf32>)
        outs(%z : tensor<{rows}x64xf32>) -> tensor<{rows}x64xf32>
    %back = tensor.expand_shape %p [[0, 1], [2]] output_shape [{outer}, {inner}, 64] : tensor<{rows}x64xf32> into !R
    %r = arith.addf %back, %exp : !R"""
    return function({"x": f"{outer}x{inner}x64xf32", "w": "64x64xf32"}, f"{outer}x{inner}x64xf32", body)


def test_fusion_crosses_a_reshape_that_merges_batch_dims():
    program = lowered(merged_batch(16, 96))
    assert len(program.report["programs"]) == 1 and len(cores(program)) >= 16


@pytest.mark.parametrize("layout", ["B, T @ core, C @ stick", "B, T @ stick, C", "B @ stick, T, C"])
def test_a_merged_dim_is_right_under_any_layout(layout):
    assert lowered(merged_batch(3, 40), layouts={"x": layout, "result0": layout}).report["cycles"]


def test_two_matmuls_stay_apart_if_fusing_them_would_give_every_core_all_the_weights():
    body = """%zeros = arith.constant dense<0.0> : !H
    %z = arith.constant dense<0.0> : !R
    %h = linalg.matmul ins(%x, %up : !R, tensor<256x1024xf32>) outs(%zeros : !H) -> !H
    %turned = linalg.transpose ins(%down : tensor<256x1024xf32>) outs(%e : !R) permutation = [1, 0]
    %p = linalg.matmul ins(%h, %turned : !H, !R) outs(%z : !R) -> !R
    %r = arith.addf %p, %x : !R""".replace("!H", "tensor<1024x1024xf32>")
    arguments = {"x": "1024x256xf32", "up": "256x1024xf32", "down": "256x1024xf32"}
    report = run(lower(parse(function(arguments, "1024x256xf32", body)))).report
    assert report["cycles"] <= 1.6 * report["roofline_cycles"]
