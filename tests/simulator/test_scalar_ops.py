"""Each lane-wise op against Python's own arithmetic, on the values where implementations differ."""

import math
import operator

import ml_dtypes
import numpy as np
import pytest
from stickwise.dialects import StickwiseError, parse
from stickwise.simulator import run

ELEMENTS = {"float16": "f16", "float32": "f32", "float64": "f64", "bfloat16": "bf16", "bool": "i1"}
ELEMENTS |= {f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)}
NAN, INF = math.nan, math.inf


def apply(op, *arrays, result=None, suffix=""):
    types = [f"tensor<{len(a)}x{ELEMENTS[a.dtype.name]}>" for a in arrays]
    out = f"tensor<{len(arrays[0])}x{result}>" if result else types[0]
    names = [f"%a{i}" for i in range(len(arrays))]
    tail = f" to {out}" if result and "cmp" not in op else ""
    text = f"""func.func @f({", ".join(f"{n}: {t}" for n, t in zip(names, types, strict=True))}) -> {out} {{
      %r = {op} {", ".join(names)} {suffix} : {types[0]}{tail}
      return %r : {out}
    }}"""
    return run(parse(text), {f"arg{i}": a for i, a in enumerate(arrays)}).outputs["result0"]


def pairs(values, dtype):
    grid = np.array([(a, b) for a in values for b in values]).astype(dtype)
    return grid[:, 0], grid[:, 1]


def wrap(number, bits):
    return (number + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def towards_zero(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


SIGNED = {
    "addi": operator.add, "subi": operator.sub, "muli": operator.mul, "maxsi": max, "minsi": min,
    "andi": operator.and_, "ori": operator.or_, "xori": operator.xor, "divsi": towards_zero,
    "floordivsi": operator.floordiv, "ceildivsi": lambda a, b: -(-a // b),
    "remsi": lambda a, b: a - b * towards_zero(a, b),
}  # fmt: skip
UNSIGNED = {"maxui": max, "minui": min, "divui": operator.floordiv, "remui": operator.mod, "ceildivui": lambda a, b: -(-a // b)}  # fmt: skip


@pytest.mark.parametrize("bits", [8, 64])
@pytest.mark.parametrize("name", [*SIGNED, *UNSIGNED])
def test_integer_ops_wrap_and_keep_their_signedness(name, bits):
    top = 1 << bits - 1
    a, b = pairs([-top, -top + 1, -7, -2, -1, 1, 2, 7, top - 1], f"int{bits}")
    read = (lambda x: x) if name in SIGNED else (lambda x: x % (1 << bits))
    exact = (SIGNED | UNSIGNED)[name]
    expected = [wrap(exact(read(x), read(y)), bits) for x, y in zip(a.tolist(), b.tolist(), strict=True)]
    assert apply(f"arith.{name}", a, b).tolist() == expected


def test_i1_is_minus_one_when_signed():
    a, b = pairs([False, True], bool)
    assert apply("arith.addi", a, b).tolist() == [False, True, True, False]
    assert apply("arith.maxsi", a, b).tolist() == [False, False, False, True]
    assert apply("arith.cmpi slt,", a, b, result="i1").tolist() == [False, False, True, False]
    assert apply("arith.extsi", b, result="i32").tolist() == [0, -1, 0, -1]
    assert apply("arith.uitofp", b, result="f16").tolist() == [0, 1, 0, 1]
    assert apply("arith.trunci", np.array([2, 3], np.int32), result="i1").tolist() == [False, True]


def test_bit_counts_and_shifts():
    x = np.array([0, 1, 40, -128, -1], np.int8)
    assert apply("math.ctlz", x).tolist() == [8, 7, 2, 0, 0]
    assert apply("math.cttz", x).tolist() == [8, 0, 3, 7, 0]
    assert apply("math.ctpop", x).tolist() == [0, 1, 2, 1, 8]
    assert apply("arith.shrui", x, np.full(5, 3, np.int8)).tolist() == [0, 0, 5, 16, 31]
    assert apply("arith.shrsi", x, np.full(5, 3, np.int8)).tolist() == [0, 0, 5, -16, -1]


@pytest.mark.parametrize("dtype", [np.float16, np.float32, ml_dtypes.bfloat16])
@pytest.mark.parametrize("name", ["maximumf", "minimumf", "maxnumf", "minnumf"])
def test_extrema_follow_the_nan_rules_and_order_zeros(name, dtype):
    a, b = pairs([NAN, -INF, -1, -0.0, 0.0, 2], dtype)

    def exact(x, y):
        numbers = [v for v in (x, y) if v == v]
        if len(numbers) < (1 if "num" in name else 2):
            return NAN
        return (max if name.startswith("max") else min)(numbers, key=lambda v: (v, math.copysign(1, v)))

    found = apply(f"arith.{name}", a, b).astype(float).tolist()
    assert list(map(repr, found)) == [repr(exact(float(x), float(y))) for x, y in zip(a, b, strict=True)]


@pytest.mark.parametrize("relation", ["eq", "gt", "ge", "lt", "le", "ne"])
def test_float_predicates(relation):
    a, b = pairs([NAN, -1, 0, 1], np.float16)
    holds, unordered = getattr(operator, relation)(a, b), np.isnan(a) | np.isnan(b)
    assert (apply(f"arith.cmpf o{relation},", a, b, result="i1") == (holds & ~unordered)).all()
    assert (apply(f"arith.cmpf u{relation},", a, b, result="i1") == (holds | unordered)).all()


def test_f16_conversions_are_exact_on_every_value_at_compiled_sizes():
    every = np.tile(np.arange(1 << 16, dtype=np.uint16).view(np.float16), 70)[:-5]
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(apply("arith.mulf", every, every[::-1]), every * every[::-1])


def test_casts():
    x = np.array([NAN, -1e9, -1.9, 1.9, 200, 1e9], np.float32)
    assert apply("arith.fptosi", x, result="i8").tolist() == [0, -128, -1, 1, 127, 127]
    assert apply("arith.fptoui", x, result="i8").tolist() == [0, 0, 0, 1, -56, -1]
    assert apply("arith.uitofp", np.array([-1], np.int8), result="f32").tolist() == [255]
    between = np.array([2049, -2049, 2051], np.float32)
    for mode, expected in {
        "": [2048, -2048, 2052],
        "toward_zero": [2048, -2048, 2050],
        "upward": [2050, -2048, 2052],
        "downward": [2048, -2050, 2050],
        "to_nearest_away": [2050, -2050, 2052],
    }.items():
        assert apply("arith.truncf", between, result="f16", suffix=mode).tolist() == expected


@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_error_functions_are_good_to_an_ulp(name):
    x = np.concatenate([np.linspace(-9, 9, 4001), [1e-30, -1e-8, 20, INF, -INF, NAN]]).astype(np.float32)
    np.testing.assert_allclose(apply(f"math.{name}", x), [getattr(math, name)(v) for v in x], 1.2e-7, 1e-45)


def test_rounding_functions_break_ties_their_own_way():
    x = np.array([0.5, 1.5, -2.5, 0.49999997], np.float32)
    assert apply("math.round", x).tolist() == [1, 2, -3, 0]
    assert apply("math.roundeven", x).tolist() == [0, 2, -2, 0]


def test_fma_rounds_once():
    a = np.array([1 + 2**-10], np.float16)
    assert apply("math.fma", a, a, np.array([-(1 + 2**-9)], np.float16)).tolist() == [2**-20]


def test_a_zero_divisor_is_reported_at_its_op():
    with pytest.raises(StickwiseError, match=r":2:\d+: error: 'arith.remui': integer division by zero"):
        apply("arith.remui", np.array([1, 2], np.int32), np.array([1, 0], np.int32))


def test_constants_are_read_exactly():
    text = """func.func @f() -> (tensor<3xbf16>, tensor<2xf32>, tensor<2xi1>, tensor<2xi64>) {
      %a = arith.constant dense<[1.5, 0xFF80, -3.0]> : tensor<3xbf16>
      %b = arith.constant dense_resource<weights> : tensor<2xf32>
      %c = arith.constant dense<[true, false]> : tensor<2xi1>
      %d = arith.constant dense<-9223372036854775807> : tensor<2xi64>
      return %a, %b, %c, %d : tensor<3xbf16>, tensor<2xf32>, tensor<2xi1>, tensor<2xi64>
    }
    {-# dialect_resources: {builtin: {weights: "0x040000000000803F000000C0"}} #-}"""
    found = [array.tolist() for array in run(parse(text), {}).outputs.values()]
    assert found == [[1.5, -INF, -3], [1, -2], [True, False], [1 - 2**63] * 2]
