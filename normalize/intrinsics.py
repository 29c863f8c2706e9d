"""`spyreop` intrinsics whose meaning is public, as `arith` and `math` ops. The others are kept."""

from collections.abc import Callable
from math import sqrt

from mlir import ir

from ..dialects import StickwiseError, enum_word, named_operands
from ..indexing import IndexMap
from . import generic
from .builder import Builder, Values, i64
from .ops import block_of, element_of, integer, is_tensor, static_shape, string
from .tensor_ops import Rule
from .triton_ops import convert

_PREDICATES = {
    "notequal": 6,
    "greaterthan": 2,
    "greaterequal": 3,
    "lesserthan": 4,
    "lesserequal": 5,
    "equal": 1,
}
_GREATER, _UNEQUAL = 2, 13


def _renamed(name: str) -> Rule:
    def rule(op: ir.Operation, build: Builder) -> Values | None:
        known = isinstance(op.result.type, ir.FloatType | ir.IntegerType)
        return [build.value(name, list(op.operands))] if known else None

    return rule


def _formula(compute: Callable[[ir.Operation, Builder, ir.Value], ir.Value]) -> Rule:
    """Computed in f32, so that a 16-bit result is rounded once, as an intrinsic's is."""

    def rule(op: ir.Operation, build: Builder) -> Values | None:
        if not isinstance(op.result.type, ir.FloatType):
            return None
        return [
            convert(
                build, compute(op, build, convert(build, op.operands[0], ir.F32Type.get())), op.result.type
            )
        ]

    return rule


def _with(build: Builder, name: str, x: ir.Value, number: float) -> ir.Value:
    return build.value(name, [x, build.constant(number, x.type)])


def _one_plus_exp(build: Builder, x: ir.Value) -> ir.Value:
    return _with(build, "arith.addf", build.value("math.exp", [build.value("arith.negf", [x])]), 1)


def _reciprocal(build: Builder, x: ir.Value) -> ir.Value:
    return build.value("arith.divf", [build.constant(1, x.type), x])


def _gelu(_: ir.Operation, build: Builder, x: ir.Value) -> ir.Value:
    erf = build.value("math.erf", [_with(build, "arith.mulf", x, sqrt(0.5))])
    return build.value("arith.mulf", [_with(build, "arith.mulf", x, 0.5), _with(build, "arith.addf", erf, 1)])


def _compare(build: Builder, predicate: int, a: ir.Value, b: ir.Value) -> ir.Value:
    return build.value("arith.cmpf", [a, b], build.bool_type, predicate=i64(predicate))


def _softplus(op: ir.Operation, build: Builder, x: ir.Value) -> ir.Value:
    beta, threshold = (ir.FloatAttr(op.attributes[name]).value for name in ("beta", "threshold"))
    scaled = _with(build, "arith.mulf", x, beta)
    smooth = _with(build, "arith.divf", build.value("math.log1p", [build.value("math.exp", [scaled])]), beta)
    return build.select(_compare(build, _GREATER, scaled, build.constant(threshold, x.type)), x, smooth)


def _flag(op: ir.Operation, build: Builder) -> Values | None:
    element = op.result.type
    if not isinstance(element, ir.FloatType):
        return None
    predicate = _PREDICATES[enum_word(op, "predicate") or ""]
    return [
        build.select(
            _compare(build, predicate, *op.operands), build.constant(1, element), build.constant(0, element)
        )
    ]


def _select(op: ir.Operation, build: Builder) -> Values | None:
    flag, a, b = op.operands
    if not isinstance(flag.type, ir.FloatType):
        return None
    return [build.select(_compare(build, _UNEQUAL, flag, build.constant(0, flag.type)), a, b)]


def _address(op: ir.Operation, build: Builder) -> Values:
    operands = named_operands(op)
    index = operands["x"]
    base, stride = (
        build.constant(integer(op, name), index.type) if operands[name] is None else operands[name]
        for name in ("base", "stride")
    )
    return [build.value("arith.addi", [base, build.value("arith.muli", [stride, index])])]


def _constant(op: ir.Operation, build: Builder) -> Values | None:
    number = op.attributes["value"]
    known = isinstance(number, ir.FloatAttr) and isinstance(op.result.type, ir.FloatType)
    return [build.constant(ir.FloatAttr(number).value, op.result.type)] if known else None


def _on_tensors(op: ir.Operation, build: Builder) -> Values:
    """`tts.spyre_op`: the intrinsic on each element, or else its fallback region."""
    name, operands = f"spyreop.{string(op, 'name')}", list(op.operands)
    if len(op.regions[0].blocks):
        return build.splice(block_of(op), operands)
    types = {value.type for value in (*operands, *op.results)}
    arity = 2 if name == "spyreop.realdiv" else 1
    if name not in _LANE_WISE or (len(operands), len(op.results), len(types)) != (arity, 1, 1):
        raise StickwiseError(
            f"{op.name}: {name} on these operands has no known meaning, and no fallback region", op
        )

    def scalar(elements: list[ir.Value]) -> ir.Value:
        call = build.op(name, elements, [elements[0].type])
        values = RULES[name](call, build)
        if values is None:
            return call.result
        call.erase()
        return values[0]

    if not is_tensor(op.result):
        return [scalar(operands)]
    shape = static_shape(op.result)
    inputs = [(operand, IndexMap.identity(len(shape))) for operand in operands]
    return [generic.pointwise(build, inputs, shape, element_of(op.result), scalar)]


_LANE_WISE = [
    f"spyreop.{n}" for n in ("exp", "sqrt", "rsqrt", "realdiv", "reciprocal", "sigmoid", "silu", "gelu")
]

RULES: dict[str, Rule] = {
    "tts.spyre_op": _on_tensors,
    "tts.pin": lambda op, _: [],  # a hint about placement, which the back end decides for itself
    "spyreop.exp": _renamed("math.exp"),
    "spyreop.sqrt": _renamed("math.sqrt"),
    "spyreop.rsqrt": _renamed("math.rsqrt"),
    "spyreop.realdiv": _renamed("arith.divf"),
    "spyreop.addi32toi32": _renamed("arith.addi"),
    "spyreop.addi64toi64": _renamed("arith.addi"),
    "spyreop.muli32toi32": _renamed("arith.muli"),
    "spyreop.reciprocal": _formula(lambda _, build, x: _reciprocal(build, x)),
    "spyreop.sigmoid": _formula(lambda _, build, x: _reciprocal(build, _one_plus_exp(build, x))),
    "spyreop.silu": _formula(lambda _, build, x: build.value("arith.divf", [x, _one_plus_exp(build, x)])),
    "spyreop.gelu": _formula(_gelu),
    "spyreop.softplus": _formula(_softplus),
    "spyreop.compare": _flag,
    "spyreop.select": _select,
    "spyreop.idx32toaddr": _address,
    "spyreop.constant": _constant,
    "spyreop.identity": lambda op, _: [op.operands[0]],
}
