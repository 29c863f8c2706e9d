"""Float functions on f32 and f64 arrays, with MLIR's rules for NaN and signed zero."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..elements import Array, DType, bits_of, float_info
from ..halves import F32, F64, convert, widen

Function = Callable[..., Any]


def _extremum(choose: np.ufunc, merge_signs: np.ufunc) -> Function:
    def function(a: Array, b: Array) -> Array:
        result: Array = choose(a, b)
        if result.all():
            return result
        # NumPy gives either of two zeros; MLIR orders -0 below +0.
        tied = a == b
        if tied.any():
            result = np.where(tied, merge_signs(bits_of(a), bits_of(b)).view(a.dtype), result)
        return result

    return function


def _skipping_nan(choose: np.ufunc) -> Any:
    # Not np.fmax, which on some paths does not skip a signalling NaN.
    def function(a: Array, b: Array) -> Any:
        result = choose(a, b)
        if np.isnan(result).any():
            result = np.where(np.isnan(a), b, np.where(np.isnan(b), a, result))
        return result

    return function


maximum = _extremum(np.maximum, np.bitwise_and)
minimum = _extremum(np.minimum, np.bitwise_or)
maxnum = _extremum(_skipping_nan(np.maximum), np.bitwise_and)
minnum = _extremum(_skipping_nan(np.minimum), np.bitwise_or)

_ERF_STEPS, _ERF_END = 256, 11


@cache
def _erfc_table() -> tuple[Array, Array]:
    points = np.arange(_ERF_STEPS * _ERF_END + 1) / _ERF_STEPS
    return np.array([math.erfc(x) for x in points.tolist()]), np.exp(-(points**2)) * 2 / math.sqrt(math.pi)


def _erfc_terms(x: Array) -> tuple[Array, Array]:
    """erfc at the nearest tabulated point to |x|, and its fall from there by Taylor's series."""
    size = np.minimum(np.abs(x), _ERF_END, dtype=F64)
    nearest = np.rint(size * _ERF_STEPS)
    at, point = nearest.astype(np.intp), nearest / _ERF_STEPS
    step = size - point
    values, slopes = _erfc_table()
    square = point * point
    series = 1 + step * (step * ((2 * square - 1) / 3 - step * point * (square / 3 - 0.5)) - point)
    return values.take(at, mode="clip"), slopes.take(at, mode="clip") * step * series


def erf(x: Array) -> Any:
    if x.dtype == F64:
        return np.vectorize(math.erf, otypes=[F64])(x)
    value, fall = _erfc_terms(x)
    return np.copysign(((1 - value) + fall).astype(x.dtype), x)


def erfc(x: Array) -> Any:
    if x.dtype == F64:
        return np.vectorize(math.erfc, otypes=[F64])(x)
    value, fall = _erfc_terms(x)
    return np.where(x < 0, 2 - value + fall, value - fall).astype(x.dtype)


def _round_half_away(x: Array) -> Any:
    whole = np.trunc(x)
    return np.where(np.abs(x - whole) >= 0.5, whole + np.sign(x), whole)


def fma(a: Array, b: Array, c: Array) -> Any:
    wide = np.longdouble if a.dtype == F64 else F64
    return (widen(a).astype(wide) * widen(b) + widen(c)).astype(a.dtype)


def is_normal(x: Array) -> Any:
    size = np.abs(widen(x))
    return (size >= float(float_info(x.dtype).smallest_normal)) & np.isfinite(size)


def round_directed(x: Array, dtype: DType, mode: str) -> Array:
    """Narrow `x`, rounding "down", "up", towards "zero", or to nearest with ties "away" from zero."""
    nearest = convert(x, dtype)
    exact, rounded = np.abs(x.astype(F64)), np.abs(nearest.astype(F64))
    # Floats of one sign are ordered as their bits are.
    inner = bits_of(nearest) - (rounded > exact)
    outer = bits_of(nearest) + (rounded < exact)
    if mode == "away":
        low, high = (np.abs(bits.view(dtype).astype(F64)) for bits in (inner, outer))
        return np.where(exact - low == high - exact, outer, bits_of(nearest)).view(dtype)
    outward = mode != "zero" and np.signbit(convert(x, F32)) == (mode == "down")
    return np.where(outward, outer, inner).view(dtype)


def _sigmoid(x: Array) -> Any:
    return 1 / (1 + np.exp(-x))


def _rsqrt(x: Array) -> Any:
    return 1 / np.sqrt(x)


_SAME_NAME = "acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh exp exp2 expm1 floor"
_SAME_NAME += " log log10 log1p log2 sin sinh sqrt tan tanh trunc"

FUNCTIONS: dict[str, Function] = {
    **{f"math.{name}": getattr(np, name) for name in _SAME_NAME.split()},
    "arith.addf": np.add,
    "arith.subf": np.subtract,
    "arith.mulf": np.multiply,
    "arith.divf": np.divide,
    "arith.remf": np.fmod,
    "arith.maximumf": maximum,
    "arith.minimumf": minimum,
    "arith.maxnumf": maxnum,
    "arith.minnumf": minnum,
    "math.clampf": lambda x, least, most: maximum(minimum(x, most), least),
    "math.erf": erf,
    "math.erfc": erfc,
    # float_power has no shortcut for an exponent of 0.5, which would be wrong for -0 and -inf.
    "math.powf": lambda x, y: np.float_power(x, y).astype(x.dtype),
    "math.round": _round_half_away,
    "math.roundeven": np.rint,
    "math.rsqrt": _rsqrt,
    "tt.precise_sqrt": np.sqrt,
    "tt.precise_divf": np.divide,
    "spyreop.exp": np.exp,
    "spyreop.sqrt": np.sqrt,
    "spyreop.rsqrt": _rsqrt,
    "spyreop.reciprocal": np.reciprocal,
    "spyreop.realdiv": np.divide,
    "spyreop.sigmoid": _sigmoid,
    "spyreop.silu": lambda x: x * _sigmoid(x),
    "spyreop.gelu": lambda x: x * erfc(x * -math.sqrt(0.5)) / 2,
}
# Those that never round.
EXACT = (
    maximum,
    minimum,
    maxnum,
    minnum,
    np.ceil,
    np.floor,
    np.trunc,
    np.rint,
    np.copysign,
    _round_half_away,
)


def _unordered(a: Array, b: Array) -> Any:
    return np.isnan(a) | np.isnan(b)


def _negated(relation: Function) -> Function:
    return lambda a, b: ~relation(a, b)


_ORDERED: list[Function] = [
    lambda a, b: (a < b) & False,
    np.equal,
    np.greater,
    np.greater_equal,
    np.less,
    np.less_equal,
    lambda a, b: (a < b) | (a > b),
    _negated(_unordered),
]
# In the order of arith's enum. ueq, ugt, uge, ult, ule, une, uno and true are each an ordered one's opposite.
PREDICATES = _ORDERED + [_negated(_ORDERED[opposite]) for opposite in (6, 5, 4, 3, 2, 1, 7, 0)]
