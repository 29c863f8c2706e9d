"""The six rules that the device's code generator sets, in the order of docs/back-end.md."""

import ml_dtypes
import numpy as np
import pytest
from stickwise.lowering.operations import PREDICATES, RULES, Form

from .kit import all_pairs, function, lanewise, loop_depth, lowered, matmul, refusal, row_reduction

MINUS_INFINITY = "0xFF800000"


def maker(value):
    return value.owner.operation


def register(access):
    return str(access.attributes["affine_map"])


def register_stores(program):
    stores = program.ops("agen.vector_store")
    return [op for op in stores if "sfu_reg" in str(maker(maker(op.operands[1]).operands[0]))]


@pytest.mark.parametrize("layout", ["M, N @ stick", "M @ stick, N"])
def test_an_identity_is_written_once_and_copied_for_each_result(layout):
    x = -1 - np.random.default_rng(0).random((200, 70), np.float32)
    program = lowered(row_reduction(200, 70, "maximumf", MINUS_INFINITY), {"x": x}, layouts={"x": layout})
    assert (program.outputs["result0"] == x.max(1)).all()

    (bits,) = [op for op in program.ops("vectorchain.constant_bitstream") if "4286578688" in str(op)]
    (splat,) = [use.owner.operation for use in bits.result.uses]
    (written,) = [use.owner.operation for use in splat.result.uses]
    stores = register_stores(program)
    assert written in stores
    assert loop_depth(written) == 0
    assert [op for op in stores if register(op) == register(written)] == [written]
    copies = [op for op in stores if maker(op.operands[0]).name == "agen.vector_load"]
    assert copies
    assert all(register(maker(op.operands[0])) == register(written) for op in copies)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    "combiner",
    [
        "addf",
        "mulf",
        "maximumf",
        "minimumf",
        "maxnumf",
        "minnumf",
        "addi",
        "muli",
        "andi",
        "ori",
        "xori",
        "maxsi",
        "minsi",
        "maxui",
        "minui",
    ],
)
def test_lanes_start_from_the_identity_when_the_initial_value_is_data(combiner, sign):
    element, dtype = ("f32", np.float32) if combiner.endswith("f") else ("i32", np.int32)
    body = f"%r = linalg.reduce {{ arith.{combiner} }} ins(%x : tensor<1x100x{element}>) outs(%first : !R) dimensions = [1]"
    source = function({"x": f"1x100x{element}", "first": f"1x{element}"}, f"1x{element}", body)
    inputs = {
        "x": sign * np.array([[6, 7, 14, 22] + [1 if "mul" in combiner else 6] * 96], dtype),
        "first": sign * np.array([7], dtype),
    }
    assert lowered(source, inputs).ops("vectorchain.rotate")


def test_a_copy_from_a_buffer_loads_and_a_copy_from_a_queue_does_not():
    body = "%r = linalg.reduce { arith.addf } ins(%x : tensor<5x64xf16>) outs(%first : !R) dimensions = [0]"
    from_queue = lowered(function({"x": "5x64xf16", "first": "64xf16"}, "64xf16", body))
    from_buffer = lowered(row_reduction(64, 5, "addf", 0.0, "f16"), layouts={"x": "M @ stick, N"})

    def sources(program):
        return {maker(op.operands[0]).name for op in register_stores(program)}

    assert "dataflow.receive" in sources(from_queue) and "agen.vector_load" not in sources(from_queue)
    assert "agen.vector_load" in sources(from_buffer) and "dataflow.receive" not in sources(from_buffer)


def test_precision_is_that_of_the_accumulator():
    # An f16 sum of ones stops at 2,048.
    ones = {"a": np.ones((1, 3000), np.float16), "b": np.ones((3000, 64), np.float16)}
    program = lowered(matmul(1, 3000, 64, into="f32"), ones)
    assert (program.outputs["result0"] == 3000).all()
    assert {str(op.result.type) for op in program.ops("vectorchain.multiply_and_accumulate")} == {
        "vector<32xf32>"
    }


def test_each_bf16_op_is_rounded_back():
    a, b = (np.full(64, value, ml_dtypes.bfloat16) for value in (256, 1))
    program = lowered(
        lanewise("%s = arith.addf %a, %b : !R\n%r = arith.addf %s, %b : !R", "bf16"), {"a": a, "b": b}
    )
    assert (program.outputs["result0"] == 256).all()


IN_F64 = lanewise("""%w = arith.extf %a : !R to tensor<64xf64>
    %s = math.exp %w : tensor<64xf64>
    %r = arith.truncf %s : tensor<64xf64> to !R""")


@pytest.mark.parametrize(
    ("source", "device", "words"),
    [
        (IN_F64, {}, "has no f64; pass --narrow-f64"),
        (
            lanewise("%r = arith.addf %a, %b : !R", "f16"),
            {"types": ("f32", "i32")},
            "has no f16; it has f32, i32",
        ),
        (
            lanewise("%r = arith.addf %a, %b : !R", "bf16"),
            {"types": ("bf16", "i32")},
            "no f32, in which bf16",
        ),
        (lanewise("%r = arith.addi %a, %b : !R", "i64"), {}, "no i64 lanes"),
    ],
    ids=["f64", "f16", "bf16", "i64"],
)
def test_a_type_that_the_device_lacks_is_refused_by_name(source, device, words):
    message = refusal(source, device)
    assert message.startswith("in.mlir:") and words in message


def test_f64_is_narrowed_when_that_is_asked_for():
    assert "f64>" not in lowered(IN_F64, narrow_f64=True).text


def test_an_f64_epsilon_and_an_unused_i64_argmax_are_no_cause_for_refusal():
    body = f"""%low = arith.constant dense<{MINUS_INFINITY}> : !R
    %none = arith.constant dense<0> : tensor<5xi64>
    %epsilon = arith.constant 1.0e-5 : f64
    %r, %unused = linalg.generic {{indexing_maps = [affine_map<(m, n) -> (m, n)>, affine_map<(m, n) -> (m)>, affine_map<(m, n) -> (m)>], iterator_types = ["parallel", "reduction"]}}
        ins(%x : tensor<5x70xf32>) outs(%low, %none : !R, tensor<5xi64>) {{
      ^bb0(%value: f32, %best: f32, %at: i64):
        %small = arith.truncf %epsilon : f64 to f32
        %v = arith.addf %value, %small : f32
        %n = linalg.index 1 : index
        %here = arith.index_cast %n : index to i64
        %better = arith.cmpf ogt, %v, %best : f32
        %top = arith.maximumf %v, %best : f32
        %where = arith.select %better, %here, %at : i64
        linalg.yield %top, %where : f32, i64
    }} -> (!R, tensor<5xi64>)"""
    assert lowered(function({"x": "5x70xf32"}, "5xf32", body)).operators.keys() == {"add", "max"}


@pytest.mark.parametrize(("name", "operator"), [("maximumf", "max"), ("minimumf", "min")])
def test_maximumf_and_minimumf_are_the_units_own(name, operator):
    assert lowered(lanewise(f"%r = arith.{name} %a, %b : !R"), all_pairs()).operators == {operator: 1}


@pytest.mark.parametrize(("name", "answer"), [("maxnumf", np.fmax), ("minnumf", np.fmin)])
def test_maxnumf_and_minnumf_become_compares_and_selects(name, answer):
    inputs = all_pairs()
    program = lowered(lanewise(f"%r = arith.{name} %a, %b : !R"), inputs)
    assert all(each.startswith("compare_") for each in program.operators)
    np.testing.assert_array_equal(program.outputs["result0"], answer(inputs["a"], inputs["b"]))


def test_a_maxnumf_reduction_skips_nans():
    x = np.random.default_rng(0).standard_normal((3, 70)).astype(np.float32)
    x[0, ::2] = x[1] = np.nan
    program = lowered(row_reduction(3, 70, "maxnumf", "0x7FC00000"), {"x": x})
    assert "max" not in program.operators
    np.testing.assert_array_equal(program.outputs["result0"], np.fmax.reduce(x, 1))


@pytest.mark.parametrize(("flag", "options"), [("fastmath<nnan>", {}), ("", {"assume_no_nan": True})])
def test_maxnumf_is_cheap_only_where_nans_are_ruled_out(flag, options):
    assert lowered(lanewise(f"%r = arith.maxnumf %a, %b {flag} : !R"), **options).operators == {"max": 1}


def test_maxnumf_of_two_magnitudes_is_abs_max_and_there_is_no_abs_min():
    body = "%p = math.absf %a : !R\n%q = math.absf %b : !R\n%r = arith.{} %p, %q : !R"
    assert lowered(lanewise(body.format("maxnumf")), all_pairs()).operators == {"abs_max": 1}
    assert "abs_min" not in lowered(lanewise(body.format("minnumf")), all_pairs()).operators


@pytest.mark.parametrize("predicate", PREDICATES["cmpf"].split())
def test_every_predicate_is_exact_with_ordered_compares_of_the_operands_type(predicate):
    body = f"%c = arith.cmpf {predicate}, %a, %b : !R\n%r = arith.uitofp %c : tensor<64xi1> to !R"
    inputs = all_pairs(np.float16)
    a, b = inputs.values()
    unordered = np.isnan(a) | np.isnan(b)
    ordered = {"eq": a == b, "ne": (a < b) | (a > b), "lt": a < b, "le": a <= b, "gt": a > b, "ge": a >= b}
    answers = {f"o{name}": each for name, each in ordered.items()}
    answers |= {f"u{name}": each | unordered for name, each in ordered.items()}
    answers |= {"ord": ~unordered, "uno": unordered, "true": True, "false": False}
    program = lowered(lanewise(body, "f16"), inputs)
    assert (program.outputs["result0"] == answers[predicate]).all()
    assert all(
        op.result.type == op.operands[0].type for op in program.ops("vectorchain.element_wise_compare")
    )


@pytest.mark.parametrize(
    ("element", "compare", "other", "operators"),
    [
        ("i32", "cmpi sgt, %a, %b", "%b", {"max"}),
        ("i32", "cmpi slt, %a, %b", "%b", {"min"}),
        ("f32", "cmpf ogt, %a, %b fastmath<nnan,nsz>", "%b", {"max"}),
        ("f32", "cmpf ugt, %a, %zero", "%zero", {"max"}),  # PyTorch's relu
        ("f32", "cmpf ogt, %a, %zero", "%zero", {"compare_gt"}),  # it gives 0 for NaN
        ("f32", "cmpf ogt, %a, %b fastmath<nnan>", "%b", {"compare_gt"}),  # it gives -0 for 0 and -0
    ],
)
def test_a_select_of_the_compared_values_is_one_op_where_that_gives_the_same(
    element, compare, other, operators
):
    body = f"""%zero = arith.constant dense<0.0> : tensor<64xf32>
    %c = arith.{compare} : !R
    %r = arith.select %c, %a, {other} : tensor<64xi1>, !R"""
    inputs = all_pairs() if "%zero" in compare else None
    assert lowered(lanewise(body, element), inputs).operators.keys() == operators


ON_INTEGERS = "addi subi muli maxsi minsi andi ori divsi divui remsi remui ceildivsi ceildivui floordivsi maxui minui xori shli shrsi shrui ipowi absi ctlz ctpop cttz"
BINARY = "divf remf atan2 copysign powf"
OTHER_TYPES = "extui sitofp uitofp fptosi fptoui bitcast fpowi"
SAME_TYPE = [
    name
    for name, rule in RULES.items()
    if rule.dialect and rule.form in (Form.BINARY, Form.OPAQUE) and name not in OTHER_TYPES.split()
]


@pytest.mark.parametrize("name", SAME_TYPE)
def test_an_op_that_the_table_accepts_is_emitted_and_runs(name):
    rule, whole = RULES[name], name in ON_INTEGERS.split()
    binary = rule.dialect == "arith" or name in (*BINARY.split(), "ipowi")
    source = lanewise(f"%r = {rule.dialect}.{name} %a{', %b' * binary} : !R", "i32" if whole else "f32")
    a, b = (np.arange(64) - 16) * (5 if whole else 0.125), np.arange(64) % 7 + 1
    dtype = np.int32 if whole else np.float32
    assert lowered(source, {"a": a.astype(dtype), "b": b.astype(dtype)}).operators.keys() == {
        rule.operator or name
    }


@pytest.mark.parametrize(
    ("source", "words"),
    [
        (
            lanewise("%r, %other = math.sincos %a : !R"),
            "math.sincos: the device has no way",
        ),
        (
            function({"a": "64xf32"}, "64xf16", "%r = arith.truncf %a downward : tensor<64xf32> to !R"),
            "only rounds to the nearest",
        ),
        (
            "func.func @f(%a: tensor<?xf32>) -> tensor<?xf32> {\n%r = math.exp %a : tensor<?xf32>\nreturn %r : tensor<?xf32>\n}",
            "known only at run time",
        ),
    ],
    ids=["op", "rounding", "size"],
)
def test_each_refusal_says_where_and_why(source, words):
    message = refusal(source)
    assert message.startswith("in.mlir:") and words in message


def test_a_stick_of_another_width_is_refused():
    layouts = {"a": "(d0) -> (d0 floordiv 64, d0 mod 64)"}
    assert "32 f32 lanes" in refusal(lanewise("%r = math.exp %a : !R"), layouts=layouts, allow_any_stick=True)


@pytest.mark.parametrize("bits", [8, 32])
@pytest.mark.parametrize("name", ["mului", "mulsi", "addui"])
def test_a_high_word_or_a_carry_needs_no_wider_lanes(name, bits):
    body = f"%low, %r = arith.{name}_extended %a, %b : !R"
    if name == "addui":
        body = f"{body.replace('%r', '%c')}, tensor<64xi1>\n%r = arith.extui %c : tensor<64xi1> to !R"
    a, b = np.random.default_rng(0).integers(-(1 << bits - 1), 1 << bits - 1, (2, 64), f"int{bits}")
    x, y = (each.astype(object) if name == "mulsi" else each.astype(object) % (1 << bits) for each in (a, b))
    result = lowered(lanewise(body, f"i{bits}"), {"a": a, "b": b}).outputs["result0"]
    assert not ((result.astype(object) - ((x + y if name == "addui" else x * y) >> bits)) % (1 << bits)).any()


def test_a_position_that_goes_through_floats_is_known_to_fit_i32_but_data_is_not():
    body = """%r = linalg.map ins(%a : !R) outs(%e : !R) (%x: f32, %unused: f32) {{
      %half = arith.constant 0.5 : f32
      %n = linalg.index 0 : index
      %wide = arith.index_cast %n : index to i64
      %position = arith.sitofp %wide : i64 to f32
      %scaled = arith.mulf {}, %half : f32
      %whole = arith.fptosi %scaled : f32 to i64
      %y = arith.sitofp %whole : i64 to f32
      linalg.yield %y : f32
    }}"""
    assert (lowered(lanewise(body.format("%position"))).outputs["result0"] == np.arange(64) // 2).all()
    assert "not known to fit i32" in refusal(lanewise(body.format("%x")))
