"""What each `arith`, `math` and `spyreop` op, and Triton's like of them, does to one element."""

from collections.abc import Callable
from typing import Any

import numpy as np
from mlir import ir

from ...dialects import enum_word
from ...dialects.libdevice import math_op_for
from ..batch import uniform
from ..elements import Array, DType, Fault, bits_of
from ..halves import F32, F64, convert, is_narrow, widen
from ..program import Decoder, Function, Pointwise, Rule
from . import floats, integers

RULES: dict[str, Rule] = {}


def _result_dtype(op: ir.Operation, decoder: Decoder) -> DType:
    return decoder.typed(op.results[0]).dtype


def _rounded(function: Function, dtype: DType) -> Pointwise:
    if not is_narrow(dtype):
        return Pointwise(function)
    return Pointwise(lambda *operands: convert(function(*[convert(x, F32) for x in operands]), dtype))


def _float_rule(function: Function) -> Rule:
    def rule(op: ir.Operation, decoder: Decoder) -> Pointwise:
        dtype, jitter = _result_dtype(op, decoder), decoder.machine.jitter
        if jitter is None or function in floats.EXACT:
            return _rounded(function, dtype)
        return _rounded(lambda *operands: jitter.nudge(function(*operands), dtype), dtype)

    return rule


def _integer_rule(function: Function) -> Rule:
    return lambda op, decoder: Pointwise(integers.of_width(function, _result_dtype(op, decoder)))


def _division_rule(function: Function) -> Rule:
    def rule(op: ir.Operation, decoder: Decoder) -> Pointwise:
        machine = decoder.machine
        lanewise = bool(decoder.loop_indices) or decoder.typed(op.results[0]).shape is not None

        def divide(a: Array, b: Array) -> Any:
            if b.all():
                return function(a, b)
            stand_in = machine.divided_by_zero(op, lanewise)
            return np.where(b == 0, np.array(stand_in, b.dtype), function(a, b))

        return Pointwise(integers.of_width(divide, _result_dtype(op, decoder)))

    return rule


def _cast_rule(cast: Callable[[Array, DType], Array]) -> Rule:
    def rule(op: ir.Operation, decoder: Decoder) -> Pointwise:
        dtype = _result_dtype(op, decoder)
        return Pointwise(lambda x: cast(x, dtype))

    return rule


def _plain_rule(function: Function) -> Rule:
    return lambda op, decoder: Pointwise(function)


def _number(op: ir.Operation, name: str, default: int) -> int:
    attributes = op.attributes
    return ir.IntegerAttr(attributes[name]).value if name in attributes else default


def _float_cast(attribute: str, modes: dict[int, str]) -> Rule:
    def rule(op: ir.Operation, decoder: Decoder) -> Pointwise:
        dtype, mode = _result_dtype(op, decoder), modes.get(_number(op, attribute, -1))
        if mode is None:
            return Pointwise(lambda x: convert(x, dtype))
        return Pointwise(lambda x: floats.round_directed(x, dtype, mode))

    return rule


def _compare_integers(op: ir.Operation, decoder: Decoder) -> Pointwise:
    relation, reading = integers.PREDICATES[_number(op, "predicate", 0)]
    return Pointwise(lambda a, b: relation(reading(a), reading(b)))


def _compare_floats(op: ir.Operation, decoder: Decoder) -> Pointwise:
    relation = floats.PREDICATES[_number(op, "predicate", 0)]
    return Pointwise(lambda a, b: relation(widen(a), widen(b)))


def _select(op: ir.Operation, decoder: Decoder) -> Function | Pointwise:
    if isinstance(op.results[0].type, ir.OpaqueType | ir.MemRefType):  # a pointer, descriptor or view
        return lambda frame, condition, a, b: a if uniform(condition) else b
    return Pointwise(np.where)


def _bitcast(op: ir.Operation, decoder: Decoder) -> Pointwise:
    dtype = _result_dtype(op, decoder)
    if dtype.itemsize != decoder.typed(op.operands[0]).dtype.itemsize:
        raise Fault("it casts between element types of different widths")
    return Pointwise(lambda x: x.view(dtype))


def _clamp(op: ir.Operation, decoder: Decoder) -> Pointwise:
    keeps_nan = _number(op, "propagateNan", 0)
    low, high = (floats.maximum, floats.minimum) if keeps_nan else (floats.maxnum, floats.minnum)
    return _rounded(lambda x, least, most: high(low(x, least), most), _result_dtype(op, decoder))


def _softplus(op: ir.Operation, decoder: Decoder) -> Pointwise:
    beta, threshold = (ir.FloatAttr(op.attributes[name]).value for name in ("beta", "threshold"))
    return _rounded(
        lambda x: np.where(x * beta > threshold, x, np.log1p(np.exp(x * beta)) / beta),
        _result_dtype(op, decoder),
    )


_SPYRE_RELATIONS = {
    "equal": np.equal,
    "notequal": np.not_equal,
    "greaterthan": np.greater,
    "greaterequal": np.greater_equal,
    "lesserthan": np.less,
    "lesserequal": np.less_equal,
}


def _spyre_compare(op: ir.Operation, decoder: Decoder) -> Pointwise:
    relation = _SPYRE_RELATIONS[enum_word(op, "predicate") or ""]
    return Pointwise(lambda a, b: relation(widen(a), widen(b)).astype(a.dtype))


def _index_to_address(op: ir.Operation, decoder: Decoder) -> Pointwise:
    literals = [
        np.array([_number(op, name, 0)]).astype(np.int32) if name in op.attributes else None
        for name in ("base", "stride")
    ]

    def function(index: Array, *operands: Array) -> Any:
        given = iter(operands)
        base, stride = (next(given) if literal is None else literal for literal in literals)
        return base + stride * index

    return Pointwise(function)


def _unpublished(op: ir.Operation, decoder: Decoder) -> Pointwise:
    raise Fault("no formula is published for this intrinsic; write it with arith and math ops")


def _intrinsic(op: ir.Operation, decoder: Decoder) -> Function | Pointwise:
    """`tts.spyre_op`: its fallback region if it has one, else the `spyreop` op of its name."""
    if len(op.regions) and len(op.regions[0].blocks):
        fallback = decoder.region(op)
        return lambda frame, *operands: frame.run(fallback, operands)
    name = ir.StringAttr(op.attributes["name"]).value
    if name in ("compare", "softplus", "idx32toaddr"):
        raise Fault(f"'{name}' needs parameters; give the op a fallback region")
    return RULES.get(f"spyreop.{name}", _unpublished)(op, decoder)


def _library_call(op: ir.Operation, decoder: Decoder) -> Function | Pointwise:
    name = math_op_for(op)
    if len(op.operands) != {"math.atan2": 2, "math.copysign": 2, "math.powf": 2, "math.fma": 3}.get(name, 1):
        raise Fault(f"it gives {name} the wrong number of operands")
    if name not in floats.FUNCTIONS and name not in ("math.absf", "math.fma"):
        raise Fault(f"{name} is no function from floats to a float")
    return RULES[name](op, decoder)


def _identity(x: Array) -> Array:
    return x


def _sign_bit(x: Array) -> Any:
    return bits_of(x).dtype.type(1 << (8 * x.itemsize - 1))


RULES |= {name: _float_rule(function) for name, function in floats.FUNCTIONS.items()}
RULES |= {name: _integer_rule(function) for name, function in integers.FUNCTIONS.items()}
RULES |= {name: _division_rule(function) for name, function in integers.DIVISIONS.items()}
RULES |= {name: _cast_rule(cast) for name, cast in integers.CASTS.items()}
RULES |= {
    "arith.negf": _plain_rule(lambda x: (bits_of(x) ^ _sign_bit(x)).view(x.dtype)),
    "math.absf": _plain_rule(lambda x: (bits_of(x) & ~_sign_bit(x)).view(x.dtype)),
    "math.fma": _plain_rule(floats.fma),
    "math.fpowi": _plain_rule(lambda x, n: np.power(x.astype(F64), n).astype(x.dtype)),
    "math.sincos": _plain_rule(lambda x: [convert(f(widen(x)), x.dtype) for f in (np.sin, np.cos)]),
    "math.isnan": _plain_rule(lambda x: np.isnan(widen(x))),
    "math.isinf": _plain_rule(lambda x: np.isinf(widen(x))),
    "math.isfinite": _plain_rule(lambda x: np.isfinite(widen(x))),
    "math.isnormal": _plain_rule(floats.is_normal),
    "arith.addui_extended": _plain_rule(integers.add_with_carry),
    "arith.mulsi_extended": _plain_rule(lambda a, b: integers.full_product(a, b, integers.signed)),
    "arith.mului_extended": _plain_rule(lambda a, b: integers.full_product(a, b, integers.unsigned)),
    "tt.mulhiui": _plain_rule(lambda a, b: integers.full_product(a, b, integers.unsigned)[1]),
    "arith.extf": _cast_rule(convert),
    "arith.truncf": _float_cast("roundingmode", {1: "down", 2: "up", 3: "zero", 4: "away"}),
    "tt.fp_to_fp": _float_cast("rounding", {0: "zero"}),
    "arith.select": _select,
    "arith.cmpi": _compare_integers,
    "arith.cmpf": _compare_floats,
    "arith.bitcast": _bitcast,
    "tensor.bitcast": _bitcast,
    "tt.extern_elementwise": _library_call,
    "tt.clampf": _clamp,
    "tts.spyre_op": _intrinsic,
    "spyreop": _unpublished,
    "spyreop.softplus": _softplus,
    "spyreop.compare": _spyre_compare,
    "spyreop.select": _plain_rule(lambda c, a, b: np.where(widen(c) != 0, a, b)),
    "spyreop.identity": _plain_rule(_identity),
    "spyreop.idx32toaddr": _index_to_address,
}
