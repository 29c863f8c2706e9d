"""The smallest case of each kind of fault that generated programs have found."""

import numpy as np

from .checks import check
from .program import Program


def assert_gives(text, inputs, expected, device=None, last="dataflow", **flags):
    expected = {key: np.asarray(array, np.float64) for key, array in expected.items()}
    assert check(Program(text, flags, inputs, expected, device or {}))[-1] == last


def ramp(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape)) % 23 - 11).reshape(shape).astype(dtype)


def test_comparing_a_dynamic_tensor_with_itself():
    text = """
    func.func @f(%x: tensor<?xi32>) -> tensor<?xi32> {
      %never = arith.cmpi sgt, %x, %x : tensor<?xi32>
      %y = arith.extui %never : tensor<?xi1> to tensor<?xi32>
      return %y : tensor<?xi32>
    }"""
    assert_gives(text, {"x": ramp(33, dtype=np.int32)}, {"result0": np.zeros(33)}, last="lower")


def test_floor_division_of_negative_numbers():
    text = """
    func.func @f(%x: tensor<33xi32>, %y: tensor<33xi32>) -> tensor<33xi32> {
      %q = arith.floordivsi %x, %y : tensor<33xi32>
      return %q : tensor<33xi32>
    }"""
    x, y = ramp(33, dtype=np.int32), np.full(33, 3, np.int32)
    assert_gives(text, {"x": x, "y": y}, {"result0": x // y})


def test_a_kernel_whose_every_store_is_out_of_range():
    text = """
    tt.func @f(%y: !tt.ptr<f32>) {
      %n = arith.constant 32 : i32
      %unit = arith.constant 1 : i64
      %ones = arith.constant dense<1.0> : tensor<32xf32>
      %d = tt.make_tensor_descriptor %y, [%n], [%unit] : <f32>, <32xf32>
      tt.descriptor_store %d[%n], %ones : !tt.tensordesc<32xf32>, tensor<32xf32>
      tt.return
    }"""
    assert_gives(text, {"y": ramp(32)}, {"y": ramp(32)})


def test_programs_that_update_parts_of_one_stick_from_a_negative_offset():
    text = """
    tt.func @f(%y: !tt.ptr<f32>) {
      %one = arith.constant 1 : i32
      %two = arith.constant 2 : i32
      %n = arith.constant 4 : i32
      %pitch = arith.constant 4 : i64
      %unit = arith.constant 1 : i64
      %ones = arith.constant dense<1.0> : tensor<2x2xf32>
      %i = tt.get_program_id x : i32
      %j = tt.get_program_id y : i32
      %row = arith.muli %i, %two : i32
      %even = arith.muli %j, %two : i32
      %column = arith.subi %even, %one : i32
      %d = tt.make_tensor_descriptor %y, [%n, %n], [%pitch, %unit] : <f32>, <2x2xf32>
      %old = tt.descriptor_load %d[%row, %column] : !tt.tensordesc<2x2xf32> -> tensor<2x2xf32>
      %new = arith.addf %old, %ones : tensor<2x2xf32>
      tt.descriptor_store %d[%row, %column], %new : !tt.tensordesc<2x2xf32>, tensor<2x2xf32>
      tt.return
    }"""
    assert_gives(text, {"y": ramp(4, 4)}, {"y": ramp(4, 4) + np.array([1, 1, 1, 0])}, grid=(2, 2))


def test_interleaving_two_long_rows_needs_no_more_scratchpad_than_they_take():
    text = """
    tt.func @f(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
      %zero = arith.constant 0 : i32
      %two = arith.constant 2 : i32
      %rows = arith.constant 700 : i32
      %size = arith.constant 1400 : i32
      %pitch = arith.constant 2 : i64
      %unit = arith.constant 1 : i64
      %xd = tt.make_tensor_descriptor %x, [%rows, %two], [%pitch, %unit] : <f32>, <700x2xf32>
      %yd = tt.make_tensor_descriptor %y, [%size], [%unit] : <f32>, <1400xf32>
      %pairs = tt.descriptor_load %xd[%zero, %zero] : !tt.tensordesc<700x2xf32> -> tensor<700x2xf32>
      %flat = tt.reshape %pairs : tensor<700x2xf32> -> tensor<1400xf32>
      tt.descriptor_store %yd[%zero], %flat : !tt.tensordesc<1400xf32>, tensor<1400xf32>
      tt.return
    }"""
    x, layouts = ramp(700, 2), {"x": "(d0, d1) -> (d1, d0 floordiv 32, d0 mod 32)"}
    assert_gives(text, {"x": x, "y": ramp(1400)}, {"y": x.ravel()}, layouts=layouts)


def test_a_load_that_starts_a_whole_stick_before_a_short_row():
    text = """
    tt.func @f(%x: !tt.ptr<f32>, %y: !tt.ptr<f32>) {
      %zero = arith.constant 0 : i32
      %before = arith.constant -32 : i32
      %two = arith.constant 2 : i32
      %size = arith.constant 64 : i32
      %unit = arith.constant 1 : i64
      %xd = tt.make_tensor_descriptor %x, [%two], [%unit] : <f32>, <64xf32>
      %yd = tt.make_tensor_descriptor %y, [%size], [%unit] : <f32>, <64xf32>
      %row = tt.descriptor_load %xd[%before] : !tt.tensordesc<64xf32> -> tensor<64xf32>
      tt.descriptor_store %yd[%zero], %row : !tt.tensordesc<64xf32>, tensor<64xf32>
      tt.return
    }"""
    assert_gives(
        text, {"x": ramp(2), "y": ramp(64)}, {"y": np.pad(ramp(2), (32, 30))}, layouts={"x": "N @ stick"}
    )


def test_an_output_that_folding_leaves_unread():
    text = """
    #same = affine_map<(i) -> (i)>
    func.func @f(%x: !T, %y: !T, %n: i32) -> (!T, !T) {
      %e = tensor.empty() : !T
      %filled = linalg.fill ins(%n : i32) outs(%e : !T) -> !T
      %a, %b = linalg.generic {indexing_maps = [#same, #same, #same], iterator_types = ["parallel"]}
          ins(%filled : !T) outs(%x, %y : !T, !T) {
      ^bb0(%ones: i32, %p: i32, %q: i32):
        %all = arith.ori %p, %ones : i32
        %negated = arith.muli %q, %all : i32
        linalg.yield %all, %negated : i32, i32
      } -> (!T, !T)
      return %a, %b : !T, !T
    }""".replace("!T", "tensor<33xi32>")
    x = ramp(33, dtype=np.int32)
    assert_gives(text, {"x": x, "y": x}, {"result0": np.full(33, -1), "result1": -x}, bind={"n": -1})
