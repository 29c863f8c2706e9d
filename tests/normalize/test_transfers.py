import numpy as np
import pytest

ON_M, ON_N = "M @ stick, N", "M, N @ stick"
LAYOUTS = [
    ON_N,
    ON_M,
    "(m, n) -> (m, n floordiv 64, n mod 64)",
    "(m, n) -> (m floordiv 64, n floordiv 64, m mod 64, n mod 64)",
    None,
]

# Block `pid` of y is one more than the block of x that starts (ROW, COLUMN) further on.
WINDOW = """
  %row = arith.constant ROW : i32
  %shift = arith.constant COLUMN : i32
  %n = arith.muli %pid, %iWIDTH : i32
  %from = arith.addi %n, %shift : i32
  %v = tt.descriptor_load %xd[%row, %from] : !X -> !T
  %ones = arith.constant dense<1.0> : !T
  %w = arith.addf %v, %ones : !T
  tt.descriptor_store %yd[%i0, %n], %w : !Y, !T"""


def window(kernel, row, column, width, **more):
    body = WINDOW.replace("ROW", str(row)).replace("COLUMN", str(column)).replace("WIDTH", str(width))
    return kernel(body, f"8x{width}", **more)


def shifted(x, y, row, column, columns, padding=0):
    want, padded = y.copy(), np.pad(x, 400, constant_values=padding)
    part = want[:8, :columns]
    part[...] = padded[400 + row :, 400 + column :][: part.shape[0], : part.shape[1]] + 1
    return want


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("row", "column", "width"), [(0, 0, 128), (-3, -64, 64), (5, 24, 16), (2, -7, 100), (20, 0, 64)]
)
@pytest.mark.parametrize("how", ["bound", "dynamic", "host"])
def test_loads_pad_and_stores_drop_whatever_is_out_of_range(
    normalized, kernel, data, layout, row, column, width, how
):
    x, y, sizes = data(np.float16, 10, 150), data(np.float16, 10, 150), {"M": 10, "N": 150}
    normalized(
        window(kernel, row, column, width),
        {"x": x, "y": y, **sizes},
        {"y": shifted(x, y, row, column, 2 * width)},
        layouts=layout and {"x": layout, "y": layout},
        bind={} if how == "dynamic" else sizes,
        grid=(2,),
        data_layout="host" if how == "host" else "device",
    )


def test_nan_padding_replaces_the_spare_lanes(normalized, kernel, data, ir_snapshot):
    x, y = data(np.float16, 6, 100), data(np.float16, 6, 100)
    source = window(kernel, 0, 64, 64, padding="{padding = 2 : i32}")
    flags = {"layouts": {"x": ON_N, "y": ON_N}, "grid": (1,)}
    text = normalized(
        source, {"x": x, "y": y, "M": 6, "N": 100}, {"y": shifted(x, y, 0, 64, 64, np.nan)}, **flags
    )
    assert text == ir_snapshot


def test_a_block_that_crosses_sticks_moves_a_piece_at_a_time(normalized, kernel, ir_snapshot):
    flags = {"layouts": {"x": ON_N, "y": ON_N}, "bind": {"M": 8, "N": 256}, "grid": (4,)}
    text = normalized(window(kernel, 0, 24, 16), **flags)
    assert text.count("scf.for") == 1
    assert text == ir_snapshot


def test_blocks_that_are_known_to_be_in_range_are_neither_clipped_nor_masked(normalized, kernel):
    flags = {"layouts": {"x": ON_N, "y": ON_N}, "bind": {"M": 8, "N": 256}, "grid": (2,)}
    text = normalized(window(kernel, 0, 0, 128), **flags)
    assert "?" not in text
    assert "select" not in text


@pytest.mark.parametrize("layout", [ON_N, ON_M, None])
def test_gather_and_scatter_with_computed_rows_some_out_of_range(normalized, kernel, data, layout):
    body = """
  %range = tt.make_range {start = 0 : i32, end = 8 : i32} : tensor<8xi32>
  %step = arith.constant dense<3> : tensor<8xi32>
  %spread = arith.muli %range, %step : tensor<8xi32>
  %from = arith.subi %spread, %step : tensor<8xi32>
  %v = tt.descriptor_gather %xd[%from, %i32] : (!X, tensor<8xi32>, i32) -> tensor<8x64xf16>
  tt.descriptor_scatter %yd[%spread, %i0], %v : !Y, tensor<8xi32>, i32, tensor<8x64xf16>"""
    x, y = data(np.float16, 16, 80), data(np.float16, 16, 80)
    want = y.copy()
    want[::3, :64] = np.pad(x, ((3, 0), (0, 16)))[:16:3, 32:]
    flags = {"layouts": layout and {"x": layout, "y": layout}, "grid": (1,)}
    normalized(kernel(body, "1x64"), {"x": x, "y": y, "M": 16, "N": 80}, {"y": want}, **flags)


BATCHED = """
tt.func @batched(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>, %N: i32) {
  %zero = arith.constant 0 : i32
  %one = arith.constant 1 : i64
  %pid = tt.get_program_id x : i32
  %skip = arith.muli %pid, STEP : i32
  %row = tt.addptr %x, %skip : !tt.ptr<f32>, i32
  %xd = tt.make_tensor_descriptor %row, [%N], [%one] : <f32>, <64xf32>
  tts.tensor_layout %xd {phys_src = array<i64: 0, 0>, phys_op = array<i64: 1, 2>, phys_arg = array<i64: 32, 32>} : <64xf32>
  %v = tt.descriptor_load %xd[%zero] : !tt.tensordesc<64xf32> -> tensor<64xf32>
  %sum = "tt.reduce"(%v) <{axis = 0 : i32}> ({
  ^bb0(%a: f32, %b: f32):
    %s = arith.addf %a, %b : f32
    tt.reduce.return %s : f32
  }) : (tensor<64xf32>) -> f32
  %slot = tt.addptr %y, %pid : !tt.ptr<f32>, i32
  %later = arith.cmpi sgt, %pid, %zero : i32
  %old = tt.load %slot, %later : !tt.ptr<f32>
  %new = arith.addf %old, %sum : f32
  tt.store %slot, %new : !tt.ptr<f32>
  tt.return
}"""


@pytest.mark.parametrize("bind", [{}, {"N": 40}])
def test_offset_pointers_and_scalar_accesses(normalized, data, bind):
    x, y = data(np.float32, 3, 40), data(np.float32, 3)
    want = x.sum(1) + y * [0, 1, 1]
    normalized(BATCHED.replace("STEP", "%N"), {"x": x, "y": y, "N": 40}, {"y": want}, grid=(3,), bind=bind)


def test_an_offset_into_the_middle_of_a_laid_out_array_is_refused(refusal):
    assert "add the offset to the indices" in refusal(BATCHED.replace("STEP", "%pid"), grid=(3,))


def test_a_splat_is_written_to_every_lane_and_read_through_another_descriptor(normalized, data, ir_snapshot):
    source = """
    tt.func @splat(%x: !tt.ptr<f32>, %stat: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
      %c0 = arith.constant 0 : i32
      %c4 = arith.constant 4 : i32
      %c32 = arith.constant 32 : i32
      %one = arith.constant 1 : i64
      %pitch = arith.constant 32 : i64
      %xd = tt.make_tensor_descriptor %x, [%c4], [%one] : <f32>, <4xf32>
      %written = tt.make_tensor_descriptor %stat, [%c4], [%one] : <f32>, <4xf32>
      tts.tensor_layout %written {phys_src = array<i64: 0, 0>, phys_op = array<i64: 0, 3>, phys_arg = array<i64: 0, 32>} : <4xf32>
      %read = tt.make_tensor_descriptor %stat, [%c4, %c32], [%pitch, %one] : <f32>, <4x32xf32>
      %yd = tt.make_tensor_descriptor %y, [%c4, %c32], [%pitch, %one] : <f32>, <4x32xf32>
      %v = tt.descriptor_load %xd[%c0] : !tt.tensordesc<4xf32> -> tensor<4xf32>
      %w = arith.negf %v : tensor<4xf32>
      tt.descriptor_store %written[%c0], %w : !tt.tensordesc<4xf32>, tensor<4xf32>
      %lanes = tt.descriptor_load %read[%c0, %c0] : !tt.tensordesc<4x32xf32> -> tensor<4x32xf32>
      tt.descriptor_store %yd[%c0, %c0], %lanes : !tt.tensordesc<4x32xf32>, tensor<4x32xf32>
      tt.return
    }"""
    x = data(np.float32, 4)
    inputs = {"x": x, "stat": x, "y": data(np.float32, 4, 32)}
    assert normalized(source, inputs, {"stat": -x, "y": np.repeat(-x[:, None], 32, 1)}) == ir_snapshot


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "%p = tt.splat %x : !tt.ptr<f16> -> tensor<8x!tt.ptr<f16>>\n%v = tt.load %p : tensor<8x!tt.ptr<f16>>",
            "in.mlir:8:6: error: tt.load through tensor<8x!tt.ptr<f16>> is not supported; make a descriptor",
        ),
        (
            "%h = arith.constant 1.0 : f16\n%v = tt.atomic_rmw fadd, relaxed, gpu, %x, %h : (!tt.ptr<f16>, f16) -> f16",
            "in.mlir:8:6: error: tt.atomic_rmw is not supported: the device has no atomics; store",
        ),
        ('tt.print "hello"', "in.mlir:7:1: error: tt.print is not supported"),
        (
            "%c = arith.cmpi eq, %M, %N : i32\n%d = arith.select %c, %xd, %yd : !X\n%v = tt.descriptor_load %d[%M, %M] : !X -> !T\n"
            "tt.descriptor_store %yd[%M, %M], %v : !Y, !T",
            "in.mlir:9:6: error: tt.descriptor_load: its descriptor or view must be made in this function",
        ),
    ],
)
def test_refusals_name_the_op_and_a_way_out(refusal, kernel, body, message):
    assert message in refusal(kernel(body))
