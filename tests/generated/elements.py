"""What each scalar op means, in plain NumPy. Nothing here comes from the simulator that it judges.

Floats are held as float64 and integers as signed int64, so a true `i1` is -1.
"""

import math
import operator
from typing import NamedTuple

import ml_dtypes
import numpy as np


class Element(NamedTuple):
    name: str
    dtype: type
    bits: int
    is_float: bool
    exact: int  # every whole number below this magnitude is representable

    def __str__(self):
        return self.name

    def round(self, values):
        """Rounds or wraps to this type."""
        if self.is_float:
            return np.asarray(values, np.float64).astype(self.dtype).astype(np.float64)
        values, spare = np.asarray(values).astype(np.int64), 64 - self.bits
        return np.asarray(values << spare >> spare)

    def unsigned(self, values):
        return np.asarray(values).astype(np.uint64) & np.uint64((1 << self.bits) - 1)

    def literal(self, number):
        if self.bits == 1:
            return "true" if number % 2 else "false"
        if not self.is_float:
            return str(int(number))
        if math.isfinite(number):
            return str(float(number))
        return hex(np.array(number, self.dtype).view(f"u{self.bits // 8}").item())


F16 = Element("f16", np.float16, 16, True, 1 << 11)
BF16 = Element("bf16", ml_dtypes.bfloat16, 16, True, 1 << 8)
F32 = Element("f32", np.float32, 32, True, 1 << 24)
I1 = Element("i1", np.bool_, 1, False, 2)
I8 = Element("i8", np.int8, 8, False, 1 << 7)
I16 = Element("i16", np.int16, 16, False, 1 << 15)
I32 = Element("i32", np.int32, 32, False, 1 << 31)
I64 = Element("i64", np.int64, 64, False, 1 << 63)
INDEX = I64._replace(name="index")

# The types that arrays have, each as often as it should be drawn.
STORED = (F32, F32, F32, F16, F16, F16, BF16, I32, I32, I16, I8)


def _quotient(a, b):
    return np.sign(a) * np.sign(b) * (abs(a) // abs(b))


def _anything(*bounds):
    return math.inf


def _same(bound, *others):
    return bound


def _bits(a, b):
    return 2 * max(a, b)


# Each op's function, and a bound on its result's magnitude, given bounds on its operands'.
OPS = {
    "arith.addf": (np.add, operator.add),
    "arith.subf": (np.subtract, operator.add),
    "arith.mulf": (np.multiply, operator.mul),
    "arith.divf": (np.divide, _anything),
    "arith.maximumf": (np.maximum, max),
    "arith.minimumf": (np.minimum, max),
    "arith.maxnumf": (np.fmax, max),
    "arith.minnumf": (np.fmin, max),
    "arith.negf": (np.negative, _same),
    "math.absf": (np.abs, _same),
    "math.floor": (np.floor, _same),
    "math.ceil": (np.ceil, _same),
    "math.sqrt": (np.sqrt, _anything),
    "math.exp": (np.exp, _anything),
    "arith.addi": (np.add, operator.add),
    "arith.subi": (np.subtract, operator.add),
    "arith.muli": (np.multiply, operator.mul),
    "arith.maxsi": (np.maximum, max),
    "arith.minsi": (np.minimum, max),
    "arith.maxui": (np.maximum, max),
    "arith.minui": (np.minimum, max),
    "arith.andi": (np.bitwise_and, _bits),
    "arith.ori": (np.bitwise_or, _bits),
    "arith.xori": (np.bitwise_xor, _bits),
    "arith.divsi": (_quotient, _same),
    "arith.remsi": (np.fmod, _same),
    "arith.floordivsi": (np.floor_divide, _same),
    "arith.ceildivsi": (lambda a, b: -(-a // b), _same),
    "arith.divui": (np.floor_divide, _anything),
    "arith.remui": (np.remainder, max),
    "arith.shli": (np.left_shift, _anything),
    "arith.shrsi": (np.right_shift, _same),
    "arith.shrui": (np.right_shift, _anything),
    "math.absi": (np.abs, _same),
}

ORDERS = {"gt": np.greater, "lt": np.less, "ge": np.greater_equal, "le": np.less_equal}
RELATIONS = ORDERS | {"eq": np.equal, "ne": np.not_equal}
FLOAT_PREDICATES = (*(kind + relation for kind in "ou" for relation in RELATIONS), "ord", "uno")
INTEGER_PREDICATES = (*(kind + order for kind in "su" for order in ORDERS), "eq", "ne")


def evaluate(op, element, *operands):
    if op.endswith("ui"):
        operands = map(element.unsigned, operands)
    return element.round(OPS[op][0](*operands))


def fold(op, element, values, axes):
    """Reduces with an associative op. Callers keep float sums exact, so their order does not matter."""
    return element.round(OPS[op][0].reduce(element.unsigned(values) if op.endswith("ui") else values, axes))


def holds(predicate, element, a, b):
    if not element.is_float:
        if predicate[0] == "u":
            a, b = element.unsigned(a), element.unsigned(b)
        return RELATIONS[predicate[-2:]](a, b)
    unordered = np.isnan(a) | np.isnan(b)
    if predicate in ("ord", "uno"):
        return unordered == (predicate == "uno")
    return np.where(unordered, predicate[0] == "u", RELATIONS[predicate[1:]](a, b))


def combiners(element):
    """The associative and commutative ops on a type, each with its identity."""
    if element.is_float:
        extremes = {"maximumf": -math.inf, "minimumf": math.inf, "maxnumf": math.nan, "minnumf": math.nan}
        table = {"addf": 0, **extremes, "mulf": 1}
    else:
        table = {"ori": 0, "andi": -1, "xori": 0}
        if element != I1:
            extremes = {"maxsi": -element.exact, "minsi": element.exact - 1, "maxui": 0, "minui": -1}
            table = {"addi": 0, **extremes, "muli": 1, **table}
    return {f"arith.{name}": identity for name, identity in table.items()}
