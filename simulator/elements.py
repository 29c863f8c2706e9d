"""Element types as NumPy holds them, and the limit on simulated memory.

MLIR's integers are signless; they are held as signed, with `bool` for i1.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
DType = np.dtype[Any]
Shape = tuple[int, ...]

MEMORY_LIMIT = 8 << 30

_NUMPY_NAMES = {
    "f16": "float16",
    "f32": "float32",
    "f64": "float64",
    "i1": "bool",
    "index": "int64",
    **{f"{sign}i{bits}": f"int{bits}" for sign in ("", "s", "u") for bits in (8, 16, 32, 64)},
}
_ML_NAMES = {
    "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E4M3FNUZ": "float8_e4m3fnuz",
    "f8E5M2": "float8_e5m2",
    "f8E5M2FNUZ": "float8_e5m2fnuz",
}


class Fault(Exception):
    """Something that the running op may not do. Whoever runs the op adds its name and location."""


@cache
def dtype_of(element: str) -> DType:
    """The dtype that holds the MLIR element type of this name."""
    if element in _NUMPY_NAMES:
        return np.dtype(_NUMPY_NAMES[element])
    if element in _ML_NAMES:
        import ml_dtypes

        held: DType = np.dtype(getattr(ml_dtypes, _ML_NAMES[element]))
        return held
    raise Fault(f"the simulator has no element type {element}; use f16, bf16, f32, f64, or i1 to i64")


def is_float(dtype: DType) -> bool:
    return dtype.kind not in "iub"


def float_info(dtype: DType) -> "np.finfo[Any]":
    if dtype.name in _NUMPY_NAMES.values():
        return np.finfo(dtype)
    import ml_dtypes

    info: np.finfo[Any] = ml_dtypes.finfo(dtype)  # type: ignore[no-untyped-call]
    return info


def bits_of(array: Array) -> Array:
    """The same memory as unsigned integers."""
    return array.view(f"u{array.itemsize}")


def poison(dtype: DType) -> Array:
    """What memory holds before it is written: all bits set, which is NaN or -1."""
    if dtype.kind == "b":
        return np.ones(1, dtype)
    return np.full(dtype.itemsize, 0xFF, np.uint8).view(dtype)


def check_size(shape: Sequence[int], itemsize: int, what: str = "a tensor") -> None:
    if min(shape, default=0) < 0:
        raise Fault(f"{what} has a negative extent: {list(shape)}")
    size = math.prod(shape) * itemsize
    if size > MEMORY_LIMIT:
        raise Fault(
            f"{what} takes {size:,} bytes, past the limit on simulated memory of "
            f"{MEMORY_LIMIT >> 30} GiB; simulate a smaller size"
        )
