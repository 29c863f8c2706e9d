"""`spyreop` intrinsics whose meaning is public, as `arith` and `math` ops. The others are kept."""

from collections.abc import Callable
from math import sqrt

from mlir import ir

from .builder import Builder, Values, i64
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
    element, written = op.result.type, str(op.attributes["predicate"])
    if not isinstance(element, ir.FloatType):
        return None
    predicate = next(code for name, code in _PREDICATES.items() if name in written)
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
    index, base, stride = op.operands
    return [build.value("arith.addi", [base, build.value("arith.muli", [stride, index])])]


def _constant(op: ir.Operation, build: Builder) -> Values | None:
    number = op.attributes["value"]
    known = isinstance(number, ir.FloatAttr) and isinstance(op.result.type, ir.FloatType)
    return [build.constant(ir.FloatAttr(number).value, op.result.type)] if known else None


RULES: dict[str, Rule] = {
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
