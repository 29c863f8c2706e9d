"""A sum of products over some axes of a box, as one matrix multiplication."""

import math
from collections.abc import Collection, Sequence
from contextlib import nullcontext

import numpy as np

from ..arrays import extremes, stretch
from ..elements import Array, Shape
from ..halves import F64, widen
from ..threads import serial_blas

# BLAS starts no threads for a product of fewer steps.
_SMALL = 1 << 13


def _product(a: Array, b: Array) -> Array:
    with serial_blas if math.prod(a.shape[1:]) * b.shape[-1] >= _SMALL else nullcontext():
        return np.asarray(a @ b)


def _multiply(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return _product(a, b)
    # BLAS has no integers, but doubles hold them exactly while every sum stays below 2^53.
    bound = math.prod(max(map(abs, extremes(x))) for x in (a, b)) * a.shape[-1]
    exact = F64 if bound < 1 << 53 else np.dtype(np.int64)
    return _product(a.astype(exact), b.astype(exact)).astype(np.int64).astype(a.dtype)


def contract(a: Array, b: Array, shape: Shape, reduced: Collection[int]) -> Array:
    """Sum `a * b`, both broadcastable to `shape`, over the `reduced` axes, which are kept with extent 1.

    Products of floats are not rounded to the operands' type, as on a multiply-accumulate unit.
    """
    a, b = (
        stretch(x, tuple([shape[axis] if axis in reduced else n for axis, n in enumerate(x.shape)]))
        for x in (a, b)
    )
    both, rows, columns, inner = (list[int]() for _ in range(4))
    for axis, (in_a, in_b) in enumerate(zip(a.shape, b.shape, strict=True)):
        (inner if axis in reduced else both if in_a == in_b else rows if in_a > 1 else columns).append(axis)
    # The operands' own order in memory, as far as they agree on one, saves a transposing copy.
    larger = a if a.size >= b.size else b
    inner.sort(key=lambda axis: -abs(larger.strides[axis]))
    rows.sort(key=lambda axis: -abs(a.strides[axis]))
    columns.sort(key=lambda axis: -abs(b.strides[axis]))

    def matrices(x: Array, free: list[int], absent: list[int]) -> Array:
        """`x` as a stack of [free, inner] matrices."""
        count, size, depth = (math.prod([x.shape[axis] for axis in axes]) for axes in (both, free, inner))
        fastest = min(
            (axis for axis in free + inner if x.shape[axis] > 1),
            key=lambda axis: abs(x.strides[axis]) or math.inf,
            default=None,
        )
        if fastest in free:
            return widen(x.transpose(both + absent + inner + free).reshape(count, depth, size)).swapaxes(1, 2)
        return widen(x.transpose(both + absent + free + inner).reshape(count, size, depth))

    product = _multiply(matrices(a, rows, columns), matrices(b, columns, rows).swapaxes(1, 2))
    order = both + rows + columns + inner
    extents = [1 if axis in reduced else max(a.shape[axis], b.shape[axis]) for axis in order]
    return product.reshape(extents).transpose([order.index(axis) for axis in range(len(shape))])


def partial_sum_size(factors: Sequence[Array], shape: Shape, reduced: Collection[int]) -> Array:
    """How large the partial sums of one or two factors' products get if their signs are random."""
    squares = [np.square(x.astype(F64)) for x in factors] + [np.ones((1,) * len(shape))]
    return np.asarray(np.sqrt(contract(squares[0], squares[1], shape, reduced)))
