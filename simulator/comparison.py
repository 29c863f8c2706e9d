"""Whether two runs computed the same: exactly for integers, and within rounding for floats."""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from mlir import ir

from ..dialects import StickwiseError, parse, to_text
from .elements import Array, float_info, is_float
from .flags import Flags
from .halves import F64
from .host import seeded, simulate
from .jitter import Jitter, epsilon, growth

_ULPS = 2
# Nudges can cancel in one element, so a difference stands only if all of these runs leave it unexplained.
_NUDGED_RUNS, _RUNS_PER_ROUND = 32, 4

# From a key, the expected values and the element type, to how far off each element may be.
Bound = Callable[[str, Array, np.dtype[Any]], Any]


@dataclass(frozen=True)
class Difference:
    """The first element that differs, and how many of its array do. `index` is None where the arrays
    cannot be compared at all; `expected` and `actual` then describe them."""

    key: str
    index: tuple[int, ...] | None
    expected: Any
    actual: Any
    count: int = 0
    bound: float = 0.0

    def __str__(self) -> str:
        if self.index is None:
            return f"{self.key} is {self.actual}, but should be {self.expected}"
        within = f" to within {self.bound:.3g}" if self.bound else ""
        others = f" ({self.count} elements differ)" if self.count > 1 else ""
        place = list(self.index) if self.index else ""
        return f"{self.key}{place} is {self.actual}, but should be {self.expected}{within}{others}"


def _differences(key: str, expected: Array, actual: Array, bound: Bound) -> Difference | None:
    if expected.dtype.kind in "iu" and actual.dtype.kind in "iu" and expected.itemsize == actual.itemsize:
        actual = actual.view(expected.dtype)  # MLIR's integers are signless
    wrong = np.asarray((expected != actual) & ((expected == expected) | (actual == actual)))
    if not wrong.any():
        return None
    want, got = expected.astype(F64), actual.astype(F64)
    allowed = np.broadcast_to(bound(key, want, actual.dtype), want.shape)
    if is_float(actual.dtype):
        # A value at the end of the range may round to infinity in one run and not in the other.
        most = float(float_info(actual.dtype).max)
        want, got = np.clip(want, -most, most), np.clip(got, -most, most)
    wrong = wrong & ~((np.abs(want - got) < allowed) | np.isinf(allowed))
    if not wrong.any():
        return None
    index = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    values = expected[index].item(), actual[index].item()
    return Difference(key, index, *values, int(wrong.sum()), float(allowed[index]))


def _first_difference(
    expected: Mapping[str, Any], actual: Mapping[str, Any], bound: Bound
) -> Difference | None:
    for key, value in expected.items():
        want = np.asarray(value)
        got = np.asarray(actual[key]) if key in actual else None
        if got is None or got.shape != want.shape:
            found = "missing" if got is None else f"of shape {list(got.shape)}"
            return Difference(key, None, f"of shape {list(want.shape)}", found)
        with np.errstate(all="ignore"):
            if difference := _differences(key, want, got, bound):
                return difference
    return None


def _finite(values: Array) -> Array:
    return np.where(np.isfinite(values), np.abs(values), 0)


def _ulps(values: Array, dtype: np.dtype[Any]) -> Any:
    if not is_float(dtype):
        return 0
    return _ULPS * (epsilon(dtype) * _finite(values) + float(float_info(dtype).smallest_subnormal))


def compare(expected: Mapping[str, Any], actual: Mapping[str, Any], *, length: int = 1) -> Difference | None:
    """The first difference between an answer, such as NumPy's in f64, and a run's outputs; None if none.

    Integers must be equal, and NaN meets only NaN. A float may be off by a number of roundings of its
    own type that grows with `length`, the longest reduction. As sums cancel, a rounding is measured on
    the element or on a quarter of its array's largest, whichever is more.
    """

    def bound(key: str, values: Array, dtype: np.dtype[Any]) -> Any:
        sizes = _finite(values)
        return _ulps(np.maximum(sizes, sizes.max(initial=0) / 4), dtype) * (1 + growth(length))

    return _first_difference(expected, actual, bound)


def _distance(exact: Array, nudged: Array) -> Any:
    if exact.shape != nudged.shape:
        return 0.0
    with np.errstate(all="ignore"):
        a, b = exact.astype(F64), nudged.astype(F64)
        same = (a == b) | (np.isnan(a) & np.isnan(b))
        return np.where(same, 0, np.nan_to_num(np.abs(a - b), nan=np.inf, posinf=np.inf))


class Reference:
    """A run of a source, for its later stages to be compared with. Takes the options of `run`."""

    def __init__(
        self, module: ir.Module, inputs: Mapping[str, Any] | None = None, *, seed: int = 0, **options: Any
    ) -> None:
        self._flags = Flags(**options)
        self.inputs = seeded(module, self._flags, seed) if inputs is None else dict(inputs)
        self.outputs = simulate(module, self.inputs, self._flags).outputs
        # The caller is likely to normalize the module in place next.
        self._text = to_text(module, generic=True, locations=True)
        self._nudged_runs = 0
        # How far each element has moved in the runs so far that had every rounding nudged.
        self._spread: dict[str, Any] = dict.fromkeys(self.outputs, 0.0)

    def _nudge(self) -> None:
        module, seeds = parse(self._text), range(self._nudged_runs, self._nudged_runs + _RUNS_PER_ROUND)
        self._nudged_runs = seeds.stop
        for seed in seeds:
            with contextlib.suppress(StickwiseError):  # a nudge may move an index out of range
                outputs = simulate(module, self.inputs, self._flags, jitter=Jitter(seed)).outputs
                for key, nudged in outputs.items():
                    self._spread[key] = np.maximum(self._spread[key], _distance(self.outputs[key], nudged))

    def _bound(self, key: str, values: Array, dtype: np.dtype[Any]) -> Any:
        spread = np.asarray(self._spread[key])
        return _ulps(values, dtype) + 2 * spread + np.mean(_finite(spread))

    def compare(self, actual: Mapping[str, Any]) -> Difference | None:
        """The first difference that reordering sums or rounding otherwise does not explain; None if none."""
        while True:
            difference = _first_difference(self.outputs, actual, self._bound)
            if difference is None or difference.index is None or self._nudged_runs >= _NUDGED_RUNS:
                return difference
            self._nudge()
