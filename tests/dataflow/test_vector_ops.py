"""Each op of the vector unit, against NumPy."""

import math
from fractions import Fraction

import numpy as np
import pytest
from dataflow.kit import (
    IDENTITY,
    assert_same,
    binary,
    element_of,
    lanes_of,
    load,
    store,
    through_the_vector_unit,
    view,
)
from stickwise.simulator.elements import dtype_of

FLOATS, INTEGERS = ("f16", "bf16", "f32"), ("i8", "i16", "i32")

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def sample(element, seed, lanes=None, rows=8):
    """Random lanes, among which the values that tend to go wrong meet each other."""
    rng, dtype = np.random.default_rng(seed), dtype_of(element)
    shape = (rows, lanes or lanes_of(element))
    if element in FLOATS:
        special, usual = (
            [0.0, -0.0, np.inf, -np.inf, np.nan, 1, -1, 0.5, 2.5, 6e-8, 65504],
            rng.normal(0, 3, shape),
        )
    else:
        info = np.iinfo(dtype)
        special, usual = (
            [0, 1, -1, 2, 7, info.min, info.max, info.bits],
            rng.integers(info.min, info.max, shape),
        )
    return np.where(rng.random(shape) < 0.5, rng.choice(special, shape), usual).astype(dtype)


def wide(array):
    return array.astype(np.float64 if element_of(array) in FLOATS else np.int64)


def unsigned(array):
    return array.view(f"u{array.itemsize}").astype(np.int64)


def vector(array):
    return f"vector<{array.shape[1]}x{element_of(array)}>"


def maximum(a, b):
    return np.where((a == 0) & (b == 0), a + b, np.maximum(a, b))


OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "max": maximum,
    "min": lambda a, b: -maximum(-a, -b),
    "abs_max": lambda a, b: np.fmax(abs(a), abs(b)),
    "abs_min": lambda a, b: np.fmin(abs(a), abs(b)),
    "mul_div2": lambda a, b: a * b / 2 if a.dtype.kind == "f" else a * b // 2,
}
BIT_OPERATORS = {
    "and0": np.bitwise_and,
    "or0": np.bitwise_or,
    "xnor": lambda a, b: ~(a ^ b),
    "and_not": lambda a, b: a & ~b,
}


@pytest.mark.parametrize("element", FLOATS + INTEGERS)
def test_binary_operators(element):
    a, b = sample(element, 1), sample(element, 2)
    for name, expected in OPERATORS.items():
        body = binary("%r", name, "%a", "%b", a.shape[1], element)
        assert_same(through_the_vector_unit(body, [a, b], element), expected(wide(a), wide(b)))


@pytest.mark.parametrize("element", ["f16", "i32"])
def test_bit_operators(element):
    a, b = sample(element, 1), sample(element, 2)
    bits = f"u{a.itemsize}"
    for name, expected in BIT_OPERATORS.items():
        result = through_the_vector_unit(binary("%r", name, "%a", "%b", a.shape[1], element), [a, b], element)
        assert np.array_equal(result.view(bits), expected(a.view(bits), b.view(bits)))


def mac(a):
    return f"%r = vectorchain.multiply_and_accumulate %a, %b, %c {{reduction_map = {IDENTITY}}} : {', '.join([vector(a)] * 4)}\n"


@pytest.mark.parametrize("element", ["f16", "f32", "i8", "i32"])
def test_multiply_and_accumulate(element):
    a, b, c = (sample(element, seed) for seed in range(3))
    assert_same(through_the_vector_unit(mac(a), [a, b, c], element), wide(a) * wide(b) + wide(c))


@pytest.mark.parametrize(("element", "bits", "tiny"), [("f16", 11, 2.0**-24), ("bf16", 8, 2.0**-100)])
def test_multiply_and_accumulate_rounds_once(element, bits, tiny):
    """The product is a tie, and the addend too small to show in a wider sum."""
    odd = (1 << (bits - 1)) + 1
    a, b, c = (np.array([row], dtype_of(element)) for row in ([odd] * 4, [3, 3, -3, -3], [tiny, -tiny] * 2))
    expected = [3 * odd + 1, 3 * odd - 1, -3 * odd + 1, -3 * odd - 1]
    assert_same(through_the_vector_unit(mac(a), [a, b, c], element), [expected])


@pytest.mark.parametrize("element", ["f16", "bf16", "i16"])
def test_compare_and_select(element):
    a, b = sample(element, 1), sample(element, 2)
    x, y, t = wide(a), wide(b), vector(a)
    cases = {"eq": x == y, "neq": (x < y) | (x > y), "lt": x < y, "le": x <= y, "gt": x > y, "ge": x >= y}
    for name, holds in cases.items():
        body = f"%r = vectorchain.element_wise_compare %a, %b {{compare_op = #vectorchain<element_wise_compare_operator compare_{name}>}} : {t}, {t}, {t}\n"
        assert_same(through_the_vector_unit(body, [a, b], element), holds.astype(float))
    c = sample(element, 3)
    body = f"%r = vectorchain.element_wise_selection %a ? %b : %c : {t}, {t}, {t}, {t}\n"
    assert_same(through_the_vector_unit(body, [a, b, c], element), np.where(x != 0, b, c))


def converted(a, element, is_unsigned=False):
    if element in FLOATS or element_of(a) in INTEGERS:
        return wide(a)
    info = np.iinfo(f"{'u' if is_unsigned else 'i'}{dtype_of(element).itemsize}")
    return np.clip(np.nan_to_num(np.trunc(wide(a))), info.min, info.max).astype(np.int64)


@pytest.mark.parametrize("source", FLOATS + INTEGERS)
def test_casts(source):
    for target in FLOATS + INTEGERS:
        lanes = min(lanes_of(source), lanes_of(target))
        a = sample(source, 4, lanes)
        body = f"%r = vectorchain.cast %a : {vector(a)}, vector<{lanes}x{target}>\n"
        assert_same(through_the_vector_unit(body, [a], target), converted(a, target))


def shuffle(name, source, indices, repetition, types, extra=""):
    listed = ", ".join(f"{index} : i32" for index in indices)
    return f"{name} = vectorchain.shuffle input({source}){extra} {{indices = [{listed}], repetition = {repetition} : i32}} : {types}\n"


def test_a_stick_widens_into_two():
    a = sample("f16", 5)
    body = "%w = vectorchain.cast %a : vector<64xf16>, vector<64xf32>\n"
    body += shuffle("%r", "%w", range(32, 64), 1, "vector<64xf32>, vector<32xf32>")
    assert_same(through_the_vector_unit(body, [a], "f32", 32), a[:, 32:])


def test_two_sticks_narrow_into_one():
    a, b = sample("f32", 5), sample("f32", 6)
    indices = ", ".join(f"{n} : i32" for n in range(64))
    body = f"%w = vectorchain.pack %a, %b {{indices = [{indices}], repetition = 1 : index}} : vector<32xf32>, vector<32xf32>, vector<64xf32>\n"
    body += "%r = vectorchain.cast %w : vector<64xf32>, vector<64xf16>\n"
    assert_same(through_the_vector_unit(body, [a, b], "f16", 64), np.hstack([a, b]))


@pytest.mark.parametrize(
    ("lanes", "indices", "repetition", "expected"),
    [
        (4, [2], 64, [2] * 64),
        (4, [3, 0], 32, [3, 0] * 32),
        (64, [1] * 8, 8, [n // 8 * 8 + 1 for n in range(64)]),
        (64, list(range(63, -1, -1)), 1, list(range(63, -1, -1))),
        (64, [5, 6, 7, 0, 1], 1, [5, 6, 7, 0, 1]),
    ],
)
def test_shuffle(lanes, indices, repetition, expected):
    a = sample("f16", 7, lanes)
    body = shuffle("%r", "%a", indices, repetition, f"{vector(a)}, vector<{len(expected)}xf16>")
    assert_same(through_the_vector_unit(body, [a], "f16", len(expected)), a[:, expected])


@pytest.mark.parametrize("element", ["f16", "i32"])
def test_shuffle_takes_scalars(element):
    a = sample(element, 7, 2)
    body = shuffle(
        "%r",
        "%a",
        [-2, 1, -1],
        1,
        f"{vector(a)}, index, index, vector<3x{element}>",
        ", variable(%i), pad(%c3)",
    )
    expected = np.stack([np.full(8, 3), wide(a)[:, 1], np.arange(8)], axis=1)
    assert_same(through_the_vector_unit(body, [a], element, 3), expected)


@pytest.mark.parametrize(("attributes", "sign"), [("", 1), ("{right_shift = false}", -1)])
@pytest.mark.parametrize("lanes", [32, 5])
def test_rotate(attributes, sign, lanes):
    a = sample("f32", 8, lanes)
    for distance, amounts in (("%c3", [3] * 8), ("%i", range(8))):
        body = f"%r = vectorchain.rotate %a, {distance} {attributes} : {vector(a)}, index, {vector(a)}\n"
        assert_same(
            through_the_vector_unit(body, [a], "f32"),
            [np.roll(row, sign * n) for row, n in zip(a, amounts, strict=True)],
        )


@pytest.mark.parametrize(("gap", "order"), [(1, "left_to_right"), (3, "left_to_right"), (5, "right_to_left")])
def test_scan(gap, order):
    a = sample("i32", 9)
    body = f"%r = vectorchain.scan_with_gap %a {{reduction_op = #vectorchain<binary_operator add>, gap = {gap} : index, eval_order = #vectorchain<eval_order {order}>}} : {vector(a)}, {vector(a)}\n"
    direction = -gap if order == "left_to_right" else gap
    expected = np.stack([wide(a)[:, lane::direction].sum(axis=1) for lane in range(32)], axis=1)
    assert_same(through_the_vector_unit(body, [a], "i32"), expected)


@pytest.mark.parametrize("element", ["f16", "bf16", "i8"])
def test_dense_constants(element):
    values = [1.5, -2.0, 3.0] if element in FLOATS else [1, -2, 3]
    body = f"%r = arith.constant dense<{values}> : vector<3x{element}>\n"
    assert_same(through_the_vector_unit(body, [sample(element, 0, 3, 1)], element), [values])


def opaque(name, operands, result=None, **parameters):
    """The op on registers R0, R2 and R4, with its result over its first operand."""
    lanes, element = operands[0].shape[1], element_of(operands[0])
    parameters |= {"type": element, "lanes": lanes} | ({"result_type": result} if result else {})
    body = ""
    for n, (letter, operand) in enumerate(zip("abc", operands, strict=False)):
        held = element_of(operand)
        body += view(f"%file{n}", "%sfu_reg", held) + store(
            f"%{letter}", f"%file{n}", 2 * n * lanes_of(held), lanes, held
        )
    reads = ", ".join(f'{letter} = "R{2 * n}"' for n, letter in enumerate("abc"[: len(operands)]))
    stated = ", ".join(f'{key} = "{value}"' for key, value in parameters.items())
    body += f'dataflow.opaque {{func_name = "{name}", read_only_register_dictionary = {{{reads}}}, read_write_register_dictionary = {{out = "R0"}}, parameter_dictionary = {{{stated}}}}}\n'
    body += view("%results", "%sfu_reg", result or element) + load(
        "%r", "%results", 0, lanes, result or element
    )
    return through_the_vector_unit(body, operands, result or element)


EXACT = {
    "divf": np.divide,
    "remf": np.fmod,
    "copysign": np.copysign,
    "sqrt": np.sqrt,
    "ceil": np.ceil,
    "trunc": np.trunc,
    "roundeven": np.rint,
    "round": lambda x: np.copysign(np.floor(abs(x) + 0.5), x),
    "absf": np.abs,
    "isnan": np.isnan,
    "isinf": np.isinf,
    "isfinite": np.isfinite,
}
CLOSE = {
    **{
        name: getattr(np, name)
        for name in ("exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "tanh", "cbrt")
    },
    "erf": np.vectorize(math.erf),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "powf": np.power,
    "atan2": np.arctan2,
    "maxnumf": np.fmax,
}


@pytest.mark.parametrize(("element", "ulp"), [("f16", 2**-10), ("bf16", 2**-7), ("f32", 2**-23)])
def test_opaque_float_ops(element, ulp):
    operands = [sample(element, 1), sample(element, 2)]
    for name, function in (EXACT | CLOSE).items():
        used = operands[: getattr(function, "nin", 1)]
        result, expected = opaque(name, used), function(*map(wide, used)).astype(float)
        if name in EXACT:
            assert_same(result, expected)
        else:
            np.testing.assert_allclose(
                wide(result), wide(expected.astype(result.dtype)), rtol=ulp, err_msg=name
            )


def quotient(rounding):
    return lambda a, b: rounding(Fraction(a, b)) if b else 0


def power(a, b):
    return pow(a, b, 1 << 32) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0


@pytest.mark.parametrize("element", ["i8", "i32"])
def test_opaque_integer_ops_never_trap(element):
    a, b = sample(element, 1), sample(element, 2)
    bits = 8 * a.itemsize
    signed = {
        "divsi": quotient(math.trunc),
        "floordivsi": quotient(math.floor),
        "ceildivsi": quotient(math.ceil),
        "remsi": lambda x, y: x - y * math.trunc(Fraction(x, y)) if y else 0,
        "shrsi": lambda x, y: x >> (y if 0 <= y < bits else bits),
        "ipowi": power,
    }
    plain = {
        "divui": quotient(math.floor),
        "ceildivui": quotient(math.ceil),
        "remui": lambda x, y: x % y if y else 0,
        "shli": lambda x, y: x << y if y < bits else 0,
        "shrui": lambda x, y: x >> y,
        "maxui": max,
    }
    for table, read in ((signed, wide), (plain, unsigned)):
        for name, function in table.items():
            pairs = zip(read(a).ravel().tolist(), read(b).ravel().tolist(), strict=True)
            assert_same(opaque(name, [a, b]), np.reshape([function(*pair) for pair in pairs], a.shape))
    assert_same(opaque("cmpi", [a, b], predicate="ult"), unsigned(a) < unsigned(b))
    assert_same(opaque("ctpop", [a]), np.bitwise_count(unsigned(a)))


def test_opaque_conversions():
    small, floats = sample("i8", 1, 20), sample("f32", 2, 20)
    assert_same(opaque("extui", [small], "i32"), unsigned(small))
    assert_same(opaque("uitofp", [small], "f16"), unsigned(small))
    assert_same(opaque("fptoui", [floats], "i8"), converted(floats, "i8", is_unsigned=True))
    assert_same(opaque("bitcast", [floats], "i32"), floats.view(np.int32))
    exponents = (np.arange(160, dtype=np.int32) % 7 - 3).reshape(8, 20)
    assert_same(opaque("fpowi", [floats, exponents]), wide(floats) ** exponents)
