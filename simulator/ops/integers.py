"""Integer functions. Values wrap, and each op says whether it reads them as signed or unsigned."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..elements import Array, DType, bits_of
from ..halves import F32, F64, convert, widen

Function = Callable[..., Any]


def signed(x: Array) -> Array:
    return -x.view(np.int8) if x.dtype.kind == "b" else x


unsigned = bits_of


def truncate(x: Array, dtype: DType) -> Array:
    return (x & 1 if dtype.kind == "b" else x).astype(dtype, copy=False)


def of_width(function: Function, dtype: DType) -> Function:
    """`function`, which expects a true integer dtype, made to work on i1 as well."""
    if dtype.kind != "b" or function in (np.bitwise_and, np.bitwise_or, np.bitwise_xor):
        return function
    return lambda *operands: truncate(function(*map(signed, operands)), dtype)


def _as_unsigned(function: Function) -> Function:
    return lambda a, b: function(unsigned(a), unsigned(b)).view(a.dtype)


def _divide_towards_zero(a: Array, b: Array) -> Any:
    return (a - np.fmod(a, b)) // b


def _divide_up(a: Array, b: Array) -> Any:
    return a // b + (a % b != 0)


def _leading_zeros(x: Array) -> Any:
    bits = unsigned(x)
    for shift in (1, 2, 4, 8, 16, 32):
        bits = bits | bits >> shift
    return np.bitwise_count(~bits).astype(x.dtype)


def _power(base: Array, exponent: Array) -> Any:
    # With a negative exponent only 1 and -1 do not round to 0.
    result = np.power(base, np.where(exponent < 0, exponent & 1, exponent))
    return np.where((exponent < 0) & (np.abs(base) != 1), 0, result).astype(base.dtype)


def add_with_carry(a: Array, b: Array) -> list[Array]:
    total = truncate(signed(a) + signed(b), a.dtype)
    return [total, unsigned(total) < unsigned(a)]


def full_product(a: Array, b: Array, reading: Callable[[Array], Array]) -> list[Array]:
    """The low and the high half of a product."""
    width = 1 if a.dtype.kind == "b" else 8 * a.itemsize
    exact = object if width == 64 else np.int64
    product = reading(a).astype(exact) * reading(b).astype(exact)
    mask = (1 << width) - 1
    return [truncate((half & mask).astype(np.uint64), a.dtype) for half in (product, product >> width)]


def _saturate(x: Array, kind: str, dtype: DType) -> Array:
    """Floats to integers. MLIR leaves values out of range undefined; they saturate, and NaN gives 0."""
    x = widen(x)
    if dtype.kind == "b":
        return np.asarray(np.abs(x) >= 1)
    target = np.dtype(f"{kind}{dtype.itemsize}")
    info = np.iinfo(target)
    result = x.astype(target)
    inside = (x >= info.min) & (x < float(info.max + 1))
    if not inside.all():
        limits = np.where(
            x > 0, target.type(info.max), np.where(x < 0, target.type(info.min), target.type(0))
        )
        result = np.where(inside, result, limits)
    return result.view(dtype)


def _to_float(x: Array, dtype: DType) -> Array:
    # Through f32 only where that rounds once: f16 overflows before f32 loses a bit.
    return convert(x.astype(F64 if dtype == F64 or (dtype.kind != "f" and x.itemsize > 2) else F32), dtype)


FUNCTIONS: dict[str, Function] = {
    "arith.addi": np.add,
    "arith.subi": np.subtract,
    "arith.muli": np.multiply,
    "arith.andi": np.bitwise_and,
    "arith.ori": np.bitwise_or,
    "arith.xori": np.bitwise_xor,
    "arith.maxsi": np.maximum,
    "arith.minsi": np.minimum,
    "arith.maxui": _as_unsigned(np.maximum),
    "arith.minui": _as_unsigned(np.minimum),
    "arith.shli": np.left_shift,
    "arith.shrsi": np.right_shift,
    "arith.shrui": _as_unsigned(np.right_shift),
    "math.absi": np.abs,
    "math.ctpop": lambda x: np.bitwise_count(unsigned(x)).astype(x.dtype),
    "math.ctlz": _leading_zeros,
    "math.cttz": lambda x: np.bitwise_count(unsigned(~x & (x - 1))).astype(x.dtype),
    "math.ipowi": _power,
    "spyreop.addi32toi32": np.add,
    "spyreop.addi64toi64": np.add,
    "spyreop.muli32toi32": np.multiply,
}

DIVISIONS: dict[str, Function] = {
    "arith.divsi": _divide_towards_zero,
    "arith.floordivsi": np.floor_divide,
    "arith.ceildivsi": _divide_up,
    "arith.remsi": np.fmod,
    "arith.divui": _as_unsigned(np.floor_divide),
    "arith.ceildivui": _as_unsigned(_divide_up),
    "arith.remui": _as_unsigned(np.remainder),
}

CASTS: dict[str, Callable[[Array, DType], Array]] = {
    "arith.trunci": truncate,
    "arith.extsi": lambda x, dtype: signed(x).astype(dtype),
    "arith.extui": lambda x, dtype: unsigned(x).astype(dtype),
    "arith.index_cast": lambda x, dtype: truncate(signed(x), dtype),
    "arith.index_castui": lambda x, dtype: truncate(unsigned(x), dtype),
    "arith.sitofp": lambda x, dtype: _to_float(signed(x), dtype),
    "arith.uitofp": lambda x, dtype: _to_float(unsigned(x), dtype),
    "arith.fptosi": lambda x, dtype: _saturate(x, "i", dtype),
    "arith.fptoui": lambda x, dtype: _saturate(x, "u", dtype),
}

_ORDERINGS = (np.less, np.less_equal, np.greater, np.greater_equal)
# In the order of arith's enum: the relation, and how the operands are read.
PREDICATES: list[tuple[Function, Function]] = [
    (np.equal, signed),
    (np.not_equal, signed),
    *[(relation, reading) for reading in (signed, unsigned) for relation in _ORDERINGS],
]
