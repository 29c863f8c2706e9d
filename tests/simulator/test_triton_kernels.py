"""TTIR: descriptors at physical addresses, and programs that do not all do the same."""

import numpy as np
import pytest
from stickwise.dialects import StickwiseError, parse
from stickwise.simulator import make_inputs, run

LAYOUTS = [None, "M, N @ stick", "M @ stick, N", "(d0, d1) -> (d0, d1 floordiv 32, d1 mod 32)"]


def kernel(body, extra="", block="8x40", element="i32", attributes=""):
    """%dx and %dy describe the [M, N] arrays x and y; D and T are their type and that of a block."""
    text = f"""tt.func @k(%x: !tt.ptr<{element}>, %y: !tt.ptr<{element}>, %M: i32, %N: i32{extra}) {{
      %c0 = arith.constant 0 : i32
      %c1 = arith.constant 1 : i32
      %one = arith.constant 1 : i64
      %pitch = arith.extsi %N : i32 to i64
      %id = tt.get_program_id x : i32
      %dx = tt.make_tensor_descriptor %x, [%M, %N], [%pitch, %one] {attributes} : <{element}>, <{block}x{element}>
      %dy = tt.make_tensor_descriptor %y, [%M, %N], [%pitch, %one] : <{element}>, <{block}x{element}>
      {body}
      tt.return
    }}"""
    return parse(
        text.replace("$D", f"!tt.tensordesc<{block}x{element}>").replace("$T", f"tensor<{block}x{element}>")
    )


def launch(module, x, layout=None, grid=(1,), options=None, **more):
    inputs = {"x": x, "y": np.full_like(x, 77), "M": x.shape[0], "N": x.shape[1], **more}
    layouts = {"x": layout, "y": layout} if layout else {}
    return run(module, inputs, layouts=layouts, grid=grid, **(options or {})).outputs["y"]


def numbered(*shape):
    return np.arange(1, 1 + np.prod(shape), dtype=np.int32).reshape(shape)


MOVE = """%v = tt.descriptor_load %dx[%i, %j] : $D -> $T
  tt.descriptor_store %dy[%k, %l], %v : $D, $T"""
CORNERS = ", %i: i32, %j: i32, %k: i32, %l: i32"


@pytest.mark.parametrize("data_layout", ["device", "host"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("corners", [(0, 0, 0, 32), (30, 24, 3, 7), (-3, -5, 33, 45), (31, 60, -2, -8), (99, 0, 0, 0), (0, 0, 0, 99)])  # fmt: skip
def test_a_load_pads_and_a_store_drops(corners, layout, data_layout):
    x, (i, j, k, l) = numbered(37, 70), corners  # noqa: E741
    expected = np.full((237, 270), 77)
    expected[100 + k : 108 + k, 100 + l : 140 + l] = np.pad(x, 100)[100 + i : 108 + i, 100 + j : 140 + j]
    found = launch(kernel(MOVE, CORNERS), x, layout, options={"data_layout": data_layout}, i=i, j=j, k=k, l=l)
    assert (found == expected[100:137, 100:170]).all()


def test_nan_padding():
    module = kernel(MOVE, CORNERS, "1x4", "f32", "{padding = 2 : i32}")
    assert (
        str(launch(module, np.ones((1, 4), np.float32), i=0, j=2, k=0, l=0).tolist())
        == "[[1.0, 1.0, nan, nan]]"
    )


def test_programs_that_loop_and_branch_differently():
    body = """%zero = arith.constant dense<0> : $T
      %sum = scf.for %row = %c0 to %id step %c1 iter_args(%acc = %zero) -> ($T) : i32 {
        %v = tt.descriptor_load %dx[%row, %c0] : $D -> $T
        %odd = arith.trunci %id : i32 to i1
        %next = scf.if %odd -> ($T) {
          %a = arith.addi %acc, %v : $T
          scf.yield %a : $T
        } else {
          %s = arith.subi %v, %acc : $T
          scf.yield %s : $T
        }
        scf.yield %next : $T
      }
      %halved:2 = scf.while (%n = %id, %count = %c0) : (i32, i32) -> (i32, i32) {
        %more = arith.cmpi sgt, %n, %c0 : i32
        scf.condition(%more) %n, %count : i32, i32
      } do {
      ^bb0(%n: i32, %count: i32):
        %half = arith.shrsi %n, %c1 : i32
        %up = arith.addi %count, %c1 : i32
        scf.yield %half, %up : i32, i32
      }
      %bits = tt.splat %halved#1 : i32 -> $T
      %out = arith.addi %sum, %bits : $T
      tt.descriptor_store %dy[%id, %c0], %out : $D, $T"""
    x, expected = numbered(9, 5), []
    for program in range(9):
        total = 0 * x[0]
        for row in x[:program]:
            total = total + row if program % 2 else row - total
        expected.append(total + program.bit_length())
    assert (launch(kernel(body, block="1x8"), x, LAYOUTS[1], (9,)) == expected).all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_gather_and_scatter_skip_rows_outside_the_array(layout):
    body = """%from = arith.constant dense<[3, 9, 0, -1]> : tensor<4xi32>
      %to = arith.constant dense<[0, 1, 7, 4]> : tensor<4xi32>
      %v = tt.descriptor_gather %dx[%from, %c1] : ($D, tensor<4xi32>, i32) -> tensor<4x40xi32>
      tt.descriptor_scatter %dy[%to, %c0], %v : $D, tensor<4xi32>, i32, tensor<4x40xi32>"""
    x, expected = numbered(5, 36), np.full((5, 36), 77)
    expected[[0, 1, 4]] = 0
    expected[0, :35] = x[3, 1:]
    assert (launch(kernel(body, block="1x40"), x, layout) == expected).all()


def test_reduce_and_scan_keep_their_order():
    body = """%v = tt.descriptor_load %dx[%c0, %c0] : $D -> $T
      %running = "tt.scan"(%v) <{axis = 1 : i32, reverse = true}> ({
      ^bb0(%a: i32, %b: i32):
        %r = arith.subi %a, %b : i32
        tt.scan.return %r : i32
      }) : ($T) -> $T
      %first = "tt.reduce"(%v) <{axis = 0 : i32}> ({
      ^bb0(%a: i32, %b: i32):
        %keep = arith.cmpi ne, %a, %c0 : i32
        %r = arith.select %keep, %a, %b : i32
        tt.reduce.return %r : i32
      }) : ($T) -> tensor<3xi32>
      %row = tt.expand_dims %first {axis = 0 : i32} : tensor<3xi32> -> tensor<1x3xi32>
      %wide = tt.broadcast %row : tensor<1x3xi32> -> $T
      %out = arith.muli %running, %wide : $T
      tt.descriptor_store %dy[%c0, %c0], %out : $D, $T"""
    x = np.array([[0, 2, 7], [3, 5, 1]], np.int32)
    assert (launch(kernel(body, block="2x3"), x) == np.array([[5, 5, 7], [-7, -4, 1]]) * [3, 2, 7]).all()


DIVIDE = """%v = tt.descriptor_load %dx[%c0, %c0] : $D -> $T
  %sixty = arith.constant dense<60> : $T
  %q = arith.divsi %sixty, %v : $T
  tt.descriptor_store %dy[%c0, %c0], %q : $D, $T"""


def test_dividing_by_padding_is_harmless_but_a_real_zero_is_reported():
    x = numbered(2, 3)
    assert (launch(kernel(DIVIDE), x) == 60 // x).all()
    with pytest.raises(StickwiseError, match="division by zero, which reaches arg1"):
        launch(kernel(DIVIDE), x - 4)


def test_a_splat_layout_is_seen_through_a_plain_descriptor_on_the_same_pointer():
    text = """tt.func @k(%stat: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
      %c0 = arith.constant 0 : i32
      %c3 = arith.constant 3 : i32
      %c32 = arith.constant 32 : i32
      %one = arith.constant 1 : i64
      %pitch = arith.constant 32 : i64
      %splat = tt.make_tensor_descriptor %stat, [%c3], [%one] : <f32>, <3xf32>
      tts.tensor_layout %splat {phys_src = array<i64: 0, 0>, phys_op = array<i64: 0, 3>, phys_arg = array<i64: 0, 32>} : <3xf32>
      %plain = tt.make_tensor_descriptor %stat, [%c3, %c32], [%pitch, %one] : <f32>, <3x32xf32>
      %dy = tt.make_tensor_descriptor %y, [%c3, %c32], [%pitch, %one] : <f32>, <3x32xf32>
      %values = arith.constant dense<[4.0, 5.0, 6.0]> : tensor<3xf32>
      tt.descriptor_store %splat[%c0], %values : !tt.tensordesc<3xf32>, tensor<3xf32>
      %lanes = tt.descriptor_load %plain[%c0, %c0] : !tt.tensordesc<3x32xf32> -> tensor<3x32xf32>
      tt.descriptor_store %dy[%c0, %c0], %lanes : !tt.tensordesc<3x32xf32>, tensor<3x32xf32>
      tt.return
    }"""
    outputs = run(parse(text)).outputs
    assert outputs["stat"].tolist() == [4, 5, 6]
    assert outputs["y"].tolist() == [[4] * 32, [5] * 32, [6] * 32]


OFFSET = """tt.func @k(%x: !tt.ptr<i32>, %scale: !tt.ptr<i32>, %step: i32) {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %c5 = arith.constant 5 : i32
  %one = arith.constant 1 : i64
  %pitch = arith.constant 5 : i64
  %id = tt.get_program_id x : i32
  %offset = arith.muli %id, %step : i32
  %base = tt.addptr %x, %offset : !tt.ptr<i32>, i32
  %d = tt.make_tensor_descriptor %base, [%c2, %c5], [%pitch, %one] : <i32>, <2x8xi32>
  %own = tt.addptr %scale, %id : !tt.ptr<i32>, i32
  %s = tt.load %own : !tt.ptr<i32>
  %factor = tt.splat %s : i32 -> tensor<2x8xi32>
  %v = tt.descriptor_load %d[%c0, %c0] : !tt.tensordesc<2x8xi32> -> tensor<2x8xi32>
  %r = arith.muli %v, %factor : tensor<2x8xi32>
  tt.descriptor_store %d[%c0, %c0], %r : !tt.tensordesc<2x8xi32>, tensor<2x8xi32>
  tt.return
}"""


@pytest.mark.parametrize("layouts", [{}, {"x": "M, N @ stick"}])
def test_offset_pointers_get_arrays_that_cover_every_program(layouts):
    options = {"layouts": layouts, "grid": (3,), "bind": {"step": 10}}
    inputs = make_inputs(parse(OFFSET), **options)
    found = run(parse(OFFSET), inputs, **options).outputs["x"]
    assert (found.reshape(3, 10) == inputs["arg0"].reshape(3, 10) * inputs["arg1"][:, None]).all()


def test_a_pointer_may_not_leave_its_array_or_enter_a_block():
    inputs = {"x": numbered(6, 5), "scale": numbered(4)}
    with pytest.raises(StickwiseError, match=r"element 39 of the array for x \(arg0\), of shape \[6, 5\]"):
        run(parse(OFFSET), inputs, grid=(4,), bind={"step": 10})
    with pytest.raises(StickwiseError, match="no whole number of its blocks"):
        run(parse(OFFSET), inputs, grid=(2,), bind={"step": 5}, layouts={"x": "M, N @ stick"})


def test_inter_tile_reduce_combines_within_groups():
    cores = ", ".join(f"{{g = {core // 2} : i64, k = {core % 2} : i64}}" for core in range(4))
    body = f"""%v = tt.descriptor_load %dx[%id, %c0] : $D -> $T
      %zero = arith.constant dense<0> : $T
      %sum = tt.inter_tile_reduce partials(%v : $T) identities(%zero : $T) axis = "k" mode = "all_reduce" combiner = "add"
          {{numWkSlicesPerDim = {{g = 2 : i64, k = 2 : i64}}, coreIdToWkSlice = [{cores}]}} -> ($T)
      tt.descriptor_store %dy[%id, %c0], %sum : $D, $T"""
    x = numbered(4, 3)
    assert (launch(kernel(body, block="1x4"), x, grid=(4,)) == x.reshape(2, 2, 3).sum(1).repeat(2, 0)).all()


@pytest.mark.parametrize("layout", LAYOUTS)
def test_large_blocks_at_another_alignment_in_each_program(layout):
    body = """%c90 = arith.constant 90 : i32
      %c7 = arith.constant 7 : i32
      %to = arith.muli %id, %c90 : i32
      %from = arith.subi %to, %c7 : i32
      %v = tt.descriptor_load %dx[%from, %from] : $D -> $T
      tt.descriptor_store %dy[%to, %to], %v : $D, $T"""
    x, expected = numbered(201, 205), np.full((201, 205), 77)
    shifted = np.pad(x, (7, 0))[:201, :205]
    for at in (0, 90, 180):
        expected[at : at + 90, at : at + 90] = shifted[at : at + 90, at : at + 90]
    assert (launch(kernel(body, block="90x90"), x, layout, (3,)) == expected).all()


def row_loop(body):
    loop = f"scf.for %row = %c0 to %M step %c1 : i32 {{\n %next = arith.addi %row, %c1 : i32\n {body} }}"
    return kernel(loop, block="1x4")


def test_a_trip_of_a_loop_sees_what_the_last_one_stored():
    body = """%v = tt.descriptor_load %dy[%row, %c0] : $D -> $T
      %w = tt.descriptor_load %dx[%row, %c0] : $D -> $T
      %sum = arith.addi %v, %w : $T
      tt.descriptor_store %dy[%next, %c0], %sum : $D, $T"""
    x = numbered(6, 3)
    assert (launch(row_loop(body), x) == 77 + x.cumsum(0) - x).all()


def test_stores_of_different_trips_land_in_their_order():
    body = """%v = tt.descriptor_load %dx[%row, %c0] : $D -> $T
      %junk = arith.muli %v, %v : $T
      tt.descriptor_store %dy[%row, %c0], %v : $D, $T
      tt.descriptor_store %dy[%next, %c0], %junk : $D, $T"""
    x = numbered(6, 3)
    assert (launch(row_loop(body), x) == x).all()


def test_an_early_return_and_a_library_call():
    body = """%v = tt.descriptor_load %dx[%id, %c0] : $D -> $T
      %first = arith.cmpi eq, %id, %c0 : i32
      cf.cond_br %first, ^done, ^more
    ^done:
      tt.return
    ^more:
      %odd = arith.trunci %id : i32 to i1
      cf.cond_br %odd, ^store(%v : $T), ^root
    ^root:
      %r = tt.extern_elementwise %v {libname = "", libpath = "", pure = true, symbol = "__nv_sqrtf"} : ($T) -> $T
      cf.br ^store(%r : $T)
    ^store(%w: $T):
      tt.descriptor_store %dy[%id, %c0], %w : $D, $T"""
    x = np.array([[1], [4], [9], [16], [25]], np.float32)
    assert launch(kernel(body, block="1x2", element="f32"), x, grid=(5,)).ravel().tolist() == [
        77,
        4,
        3,
        16,
        5,
    ]
