"""What is known about scalar ops: the identity of a combiner, and which ops can trap."""

from collections.abc import Callable
from math import inf, nan

from mlir import ir

from .builder import Builder
from .ops import bits, constant_attr, producer

DIVISIONS = frozenset(
    f"arith.{name}" for name in ("divsi", "divui", "remsi", "remui", "ceildivsi", "ceildivui", "floordivsi")
)
# Each op that skips NaN, with the op that propagates it and that op's identity.
SKIPS_NAN = {"arith.maxnumf": ("arith.maximumf", -inf), "arith.minnumf": ("arith.minimumf", inf)}

_IDENTITIES: dict[str, float] = {
    **dict.fromkeys(("arith.addf", "arith.addi", "arith.ori", "arith.xori", "arith.maxui"), 0),
    **dict.fromkeys(("arith.mulf", "arith.muli"), 1),
    **dict.fromkeys(("arith.andi", "arith.minui"), -1),
    **dict(SKIPS_NAN.values()),
}
_SIGNED: dict[str, Callable[[int], int]] = {
    "arith.maxsi": lambda limit: -limit,
    "arith.minsi": lambda limit: limit - 1,
}
# Ops that leave one particular operand unchanged when the others contribute nothing.
_ACCUMULATES = {"arith.subf": 0, "arith.subi": 0, "math.fma": 2}


def identity(op: ir.Operation, build: Builder) -> ir.Value | None:
    """The identity of `op`, if it is associative and commutative."""
    if op.name in SKIPS_NAN:
        flags = str(op.attributes["fastmath"])
        return build.constant(
            SKIPS_NAN[op.name][1] if "nnan" in flags or "<fast>" in flags else nan, op.result.type
        )
    return identity_of(op.name, op.result.type, build) if op.name in (*_IDENTITIES, *_SIGNED) else None


def identity_of(name: str, element: ir.Type, build: Builder) -> ir.Value:
    limit = 1 << (bits(element) - 1)
    return build.constant(_SIGNED[name](limit) if name in _SIGNED else _IDENTITIES[name], element)


def start_of(yielded: ir.Value, accumulator: ir.Value, build: Builder) -> ir.Value | None:
    """What a reduction that yields this value starts from when it is given no initial value."""
    op = producer(yielded)
    if op is None or accumulator not in list(op.operands):
        return None
    if op.name in _ACCUMULATES:
        return build.constant(0, yielded.type) if op.operands[_ACCUMULATES[op.name]] == accumulator else None
    return identity(op, build) if len(op.results) == 1 else None


def may_trap(op: ir.Operation) -> bool:
    """Whether some operand values make `op` divide by zero or overflow a division."""
    if op.name not in DIVISIONS:
        return False
    divisor = constant_attr(op.operands[1])
    return not isinstance(divisor, ir.IntegerAttr) or divisor.value in (0, -1)
