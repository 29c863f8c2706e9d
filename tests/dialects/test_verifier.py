"""Each case breaks a well-formed sample in one way."""

import pytest
from stickwise.dialects import StickwiseError, parse

TRITON = [
    ("[%M, %c128], [%pitch, %one] {", "[%M, %c128], [%one] {", "2 shape but 1 strides"),
    ("%ids, [%M], [%one]", "%ids, [%M, %M], [%one, %one]", "2 sizes and strides for a block of rank 1"),
    ("descriptor %ids, [%M], [%one] : <i32>", "descriptor %y, [%M], [%one] : <f32>", "pointer is to f32"),
    ("[%one] : <i32>", "[%one] {padding = 2 : i32} : <i32>", "NaN padding needs floats"),
    ("padding = 2", "padding = 3", "'padding' must be one of 1 (zero), 2 (nan)"),
    ("%id[%c0]", "%id[%c0, %c0]", "2 offsets for a block of rank 1"),
    ("{axis = 1 : i32} : tensor<4xf16>", "{axis = 0 : i32} : tensor<4xf16>", "must be tensor<1x4xf16>"),
    ("{axis = 1 : i32} : tensor<4xf16>", ": tensor<4xf16>", "requires attribute 'axis'"),
    ("<{axis = 1 : i32}>", "<{axis = 2 : i32}>", "axis must be in [0, 2)"),
    ("<{axis = 1 : i32}>", "<{axis = 0 : i32}>", "results must be (tensor<128xf16>)"),
    ("tt.reduce.return %m : f16", "tt.reduce.return %m, %m : f16, f16", "must yield (f16)"),
    ("tt.scan.return", "tt.reduce.return", "last op of a tt.reduce"),
    ("array<i32: 1, 0>", "array<i32: 1, 1>", "no permutation"),
    (
        "%v, %flipped, %start, inputPrecision = tf32 : tensor<4x128xf16> * tensor<128x4xf16>",
        "%v, %v, %start : tensor<4x128xf16> * tensor<4x128xf16>",
        "cannot be multiplied",
    ),
    ("end = 8", "end = 9", "must be tensor<9xi32>"),
    ("tensor<8xf32> -> tensor<8xi32>", "tensor<8xf32> -> tensor<8xi16>", "differ in width"),
    ("tensor<8xf32> -> tensor<16xf32>", "tensor<8xf32> -> tensor<8xf32>", "must be tensor<16xf32>"),
    ("tt.call @twice", "tt.call @thrice", "no function @thrice"),
    ("tt.return %0 : f32", "tt.return", "returns () from a function that gives (f32)"),
    ("tt.return %0 : f32", "", "must end in tt.return"),
    ("arith.addf %v, %v", "arith.addf %v, %0", "before its definition"),
    ('axis = "k"', 'axis = "j"', "axis 'j' is not among"),
    ("{k = 1 : i64}]", "{k = 2 : i64}]", "outside the slices"),
    ('"all_reduce"', '"reduce_scatter"', "scatter_dimension goes with"),
    ("phys_op = array<i64: 1, 0, 2>", "phys_op = array<i64: 1, 0>", "got 3, 2 and 3"),
    ("phys_op = array<i64: 1, 0, 2>", "phys_op = array<i64: 1, 0, 4>", "phys_op[2] must be"),
    ("phys_op = array<i64: 1, 0, 2>", "phys_op = array<i64: 1, 0, 3>", "appears as floordiv and splat"),
    ("phys_src = array<i64: 1, 0, 1>", "phys_src = array<i64: 2, 0, 2>", "must be in [0, 2), got 2"),
    (
        "phys_src = array<i64: 1, 0, 1>",
        "phys_src = array<i64: 1, 1, 1>",
        "appears as identity and floordiv and mod",
    ),
    ("array<i64: 64, 0, 64>", "array<i64: 32, 0, 64>", "floordiv 32 but mod 64"),
    ("array<i64: 64, 0, 64>", "array<i64: 0, 0, 0>", "phys_arg[0] must be > 0"),
    ("%y: !tt.ptr<f32>", "%y: !tt.ptr<tensor<4xf32>>", "use tl.make_tensor_descriptor"),
]
KTIR = [
    ("sizes: [2], strides: [1]", "sizes: [3], strides: [1]", "dim 0 has size 3"),
    ("sizes: [2], strides: [1]", "sizes: [2], strides: [1, 1]", "2 strides"),
    ("coordinate_set = #pair, ", "", "requires attribute 'coordinate_set'"),
    ("coordinate_set = #pair", "tts.tensor_layout = {}, coordinate_set = #pair", "dictionary of phys_src"),
    ("<ct_local, ct_id = 3>", "<global, ct_id = 3>", "only with ct_local"),
    ("%j * 4, 0]", "%j * 4]", "1 subscripts"),
    ("%j * 4, 0]", "%j * 4, d0]", "only %values and numbers"),
    (" symbols(%rows)", "", "1 symbols, but 0 are given"),
    ("0, 1 - r >= 0, c", "0, 2 - r >= 0, c", "a box of 3x64"),
    ("ind(%iv[%r])", "ind(%iv[%r, %r])", "subscript 0 has 2 expressions"),
    (": memref<4x64xf16>", ": memref<4x64xf32>", "members of the rank and element type"),
    ("value from", "upperbound from", "states no upperbound"),
    ("spyreop.exp %a : f16", '"spyreop.cosh"(%a) : (f16) -> f16', "unknown op 'spyreop.cosh'"),
    ("beta 1.0", "beta 0.0", "beta must not be zero"),
    ("consumer_tiles_per_group = #members", "consumer_tiles_per_group = #pair", "(tile)[group]"),
    ("^bb0(%group: index)", "^bb0(%group: i32)", "must take (index)"),
    ("  return\n", "", "with no terminator"),
]
DATAFLOW = [
    ("0x3C00", "0x13C00", "pattern of 16 bits"),
    ("repetition = 64", "repetition = 63", "do not make vector<64xf16>"),
    ("-1 : i32]", "-2 : i32]", "must be in [-1, 1)"),
    ("binary_operator add", "binary_operator div", "'binary_op' must be"),
    ("vector<64xf32>", "vector<32xf32>", "keeps the number of lanes"),
    ("%from[%i mod 8, 0]", "%from[%i mod 8]", "1 subscripts"),
    ("time_symbols(%n)", "time_symbols()", "time_symbols must match"),
    ("layout_map = #packed", "layout_map = #order", "to one offset"),
    ('func_name = "exp", ', "", "requires attribute 'func_name'"),
    (
        "dataflow.sync_recv %mover : index",
        '"dataflow.sync_recv"() : () -> ()',
        "0 operands do not fit (unit)",
    ),
]
CASES = (
    [("kernel.ttir", *c) for c in TRITON]
    + [("kernel.ktir", *c) for c in KTIR]
    + [("program.dfir", *c) for c in DATAFLOW]
)


@pytest.mark.parametrize(("name", "old", "new", "cause"), CASES, ids=[case[-1] for case in CASES])
def test_a_malformed_op_is_refused_with_its_cause(samples, name, old, new, cause):
    assert old in samples[name]
    with pytest.raises(StickwiseError) as caught:
        parse(samples[name].replace(old, new, 1))
    assert cause in caught.value.message


def test_a_function_sees_no_value_from_outside():
    with pytest.raises(StickwiseError, match="outside its function"):
        parse("%c = arith.constant 1 : i32\ntt.func @f() -> i32 { tt.return %c : i32 }")


def test_blocks_need_not_be_written_in_order():
    parse_order = (
        "cf.br ^first\n^second: tt.return %c : i32\n^first: %c = arith.constant 1 : i32\ncf.br ^second"
    )
    assert "cf.br" in str(parse(f"tt.func @f() -> i32 {{ {parse_order} }}"))
