"""Combiners that are associative and commutative, and so may be reordered, and how a body shows one."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..elements import Array, DType, bits_of, is_float
from ..halves import F32, F64, convert, is_narrow, widen
from .body import Body

_SHORT = 16


@dataclass(frozen=True)
class Combiner:
    """Reduces in a wider or reinterpreted form: `enter` leads there, and `leave` back."""

    ufunc: np.ufunc
    identity: Callable[[DType], Any]
    is_unsigned: bool = False
    rounds: bool = False

    def enter(self, x: Array) -> Array:
        if x.dtype.kind == "b":
            return -x.view(np.int8) if not self.is_unsigned else bits_of(x)
        return bits_of(x) if self.is_unsigned else widen(x)

    def leave(self, x: Array, dtype: DType) -> Array:
        return (x & 1).astype(dtype) if dtype.kind == "b" else convert(x, dtype)

    def neutral(self, dtype: DType) -> Array:
        return self.leave(np.array([self.identity(dtype)], self.enter(np.zeros(1, dtype)).dtype), dtype)

    def reduce(self, x: Array, axes: tuple[int, ...], dtype: DType) -> Array:
        """Reduce values that have entered. Sums and products of floats run in the next wider type."""
        if math.prod([x.shape[axis] for axis in axes]) <= _SHORT and x.size > _SHORT**3:
            # NumPy's innermost loop runs along the last axis in memory, which had better be a long one.
            order = [*axes, *[axis for axis in range(x.ndim) if axis not in axes]]
            x = np.ascontiguousarray(x.transpose(order)).transpose(np.argsort(order))
        if self.rounds:
            wide = F32 if is_narrow(dtype) and dtype.kind == "f" else F64
            return np.asarray(self.ufunc.reduce(x, axes, wide, keepdims=True, initial=self.identity(dtype)))
        result: Array = self.ufunc.reduce(x, axes, x.dtype, keepdims=True)
        if not is_float(dtype):
            return result
        if self.ufunc in (np.fmax, np.fmin) and np.isnan(x).any():
            # Some of NumPy's paths do not skip a signalling NaN.
            result = self.ufunc.reduce(np.where(np.isnan(x), np.nan, x), axes, keepdims=True)
        if not result.all():  # NumPy gives either of two zeros; MLIR orders -0 below +0
            best = x.dtype.type(0.0 if self.ufunc in (np.maximum, np.fmax) else -0.0)
            present = (bits_of(x) == bits_of(np.array(best))).any(axes, keepdims=True)
            result = np.where(result == 0, np.where(present, best, -best), result)
        return result

    def join(self, a: Array, b: Array, dtype: DType) -> Array:
        if self.rounds or not is_float(dtype):
            return np.asarray(self.ufunc(a, b))
        return np.asarray(self.reduce(np.stack(np.broadcast_arrays(a, b)), (0,), dtype)[0])


def _least(dtype: DType) -> int:
    return -1 if dtype.kind == "b" else int(np.iinfo(dtype).min)


COMBINERS = {
    "arith.addf": Combiner(np.add, lambda dtype: -0.0, rounds=True),
    "arith.mulf": Combiner(np.multiply, lambda dtype: 1.0, rounds=True),
    "arith.maximumf": Combiner(np.maximum, lambda dtype: -np.inf),
    "arith.minimumf": Combiner(np.minimum, lambda dtype: np.inf),
    "arith.maxnumf": Combiner(np.fmax, lambda dtype: np.nan),
    "arith.minnumf": Combiner(np.fmin, lambda dtype: np.nan),
    "arith.addi": Combiner(np.add, lambda dtype: 0),
    "arith.muli": Combiner(np.multiply, lambda dtype: 1),
    "arith.andi": Combiner(np.bitwise_and, lambda dtype: -1),
    "arith.ori": Combiner(np.bitwise_or, lambda dtype: 0),
    "arith.xori": Combiner(np.bitwise_xor, lambda dtype: 0),
    "arith.maxsi": Combiner(np.maximum, _least),
    "arith.minsi": Combiner(np.minimum, lambda dtype: ~_least(dtype)),
    "arith.maxui": Combiner(np.maximum, lambda dtype: 0, is_unsigned=True),
    "arith.minui": Combiner(np.minimum, lambda dtype: ~_least(dtype) * 2 + 1, is_unsigned=True),
}
_SYNONYMS = {
    "math.fma": "arith.addf",
    "spyreop.addi32toi32": "arith.addi",
    "spyreop.addi64toi64": "arith.addi",
    "spyreop.muli32toi32": "arith.muli",
}


@dataclass(frozen=True)
class Fold:
    """A result of the form `combiner(acc, term)`, or `acc + term * factor`, under some masks."""

    combiner: Combiner
    term: int
    factor: int | None
    # Each mask's slot, and the value that it has where the term counts.
    masks: tuple[tuple[int, bool], ...]


def find_fold(body: Body, result: int) -> Fold | None:
    if not body.accumulators:
        return None
    acc, slot = body.accumulators[result], body.block.yields[result]
    masks = []
    while (step := body.producers.get(slot)) and step.name == "arith.select" and acc in step.operands[1:]:
        condition, if_true, if_false = step.operands
        masks.append((condition, if_false == acc))
        slot = if_true if if_false == acc else if_false
    if step is None or (name := _SYNONYMS.get(step.name, step.name)) not in COMBINERS:
        return None
    terms = [operand for operand in step.operands if operand != acc]
    if len(terms) != len(step.operands) - 1 or (step.name == "math.fma" and step.operands[2] != acc):
        return None
    if any(body.needs(slot, body.accumulators) for slot in terms + [mask for mask, _ in masks]):
        return None
    product = body.producers.get(terms[0])
    if len(terms) == 1 and product and (name, product.name) in _SUMS_OF_PRODUCTS:
        terms = list(product.operands)
    return Fold(COMBINERS[name], terms[0], terms[1] if len(terms) == 2 else None, tuple(masks))


_SUMS_OF_PRODUCTS = {("arith.addf", "arith.mulf"), ("arith.addi", "arith.muli")}
# For each cmpf and cmpi predicate that orders its operands: the combiner of `select(a ? b, a, b)`, and
# that of `select(a ? b, b, a)`.
_EXTREMA = {
    (name, predicate): (f"arith.{first}{kind}", f"arith.{second}{kind}")
    for name, kind, greater, less in (
        ("arith.cmpf", "imumf", (2, 3, 9, 10), (4, 5, 11, 12)),
        ("arith.cmpi", "si", (4, 5), (2, 3)),
        ("arith.cmpi", "ui", (8, 9), (6, 7)),
    )
    for predicates, first, second in ((greater, "max", "min"), (less, "min", "max"))
    for predicate in predicates
}


def find_identity(body: Body, result: int, dtype: DType) -> Array | None:
    """The identity of a result's combiner, which may be a compare and a select. None if it has none."""
    if not body.accumulators:
        return None
    acc, step = body.accumulators[result], body.producers.get(body.block.yields[result])
    if fold := find_fold(body, result):
        return np.zeros(1, dtype) if fold.combiner.ufunc is np.add else fold.combiner.neutral(dtype)
    if step is None or acc not in step.operands:
        return None
    if step.name in COMBINERS:
        return COMBINERS[step.name].neutral(dtype)
    if step.name in ("arith.subf", "arith.subi") and step.operands[0] == acc:
        return np.zeros(1, dtype)
    compare = body.producers.get(step.operands[0]) if step.name == "arith.select" else None
    if compare and compare.name.startswith("arith.cmp") and set(compare.operands) == set(step.operands[1:]):
        predicate: Any = compare.op.attributes["predicate"]
        if names := _EXTREMA.get((compare.name, predicate.value)):
            return COMBINERS[names[compare.operands[0] != step.operands[1]]].neutral(dtype)
    return None
