"""Nudges to a run's roundings, which show how far another order of evaluation could move its outputs."""

import math
from typing import Any

import numpy as np

from .elements import Array, DType, float_info


def epsilon(dtype: DType) -> float:
    """The device has no f64, and narrows it on request, so f64 is held to f32's precision."""
    return max(float(float_info(dtype).eps), 2.0**-23)


def growth(length: int) -> float:
    """How many roundings' worth a sum of that many terms may be off by. Errors mostly add as a random
    walk; the linear part is for a running total that has outgrown its terms."""
    return math.sqrt(length) / 2 + length / 256


class Jitter:
    """Seeds 2k and 2k + 1 nudge in opposite directions, so that a nearby threshold is crossed by one."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed // 2)
        self.direction = 1 if seed % 2 else -1

    def nudge(self, x: Array, dtype: DType, length: int = 4, magnitude: Any = 0) -> Array:
        """`x`, not yet rounded to `dtype`, off by the error of a sum whose partial sums reach `magnitude`."""
        signs = self.random.integers(0, 2, x.shape, np.int8) * 2 - 1
        error = np.maximum(np.abs(x), magnitude) * (self.direction * epsilon(dtype) * growth(length))
        return np.where(np.isfinite(error) & (error != 0), x + error * signs, x).astype(x.dtype)
