"""Tensors as a loop nest sees them, through their indexing maps."""

import math
from collections.abc import Sequence

import numpy as np

from ..affine import Map
from ..arrays import Box, along, box_shape, compact, crop, extremes, reach, row_major, windows
from ..elements import Array, Fault, Shape

# Below this many elements, gathering them one by one is quicker than looking for strides.
_WORTH_INSPECTING = 1 << 13


def over_loops(tensor: Array, projection: Sequence[int | None], loops: int) -> Array:
    """A view of `tensor` with one axis for each loop, given the loop of each dim (None: index 0)."""
    if None in projection:
        tensor = tensor[(slice(None), *[0 if loop is None else slice(None) for loop in projection])]
    held = [loop for loop in projection if loop is not None]
    order = sorted(range(len(held)), key=held.__getitem__)
    tensor = tensor.transpose([0, *[1 + dim for dim in order]])
    return tensor[(slice(None), *[slice(None) if loop in held else None for loop in range(loops)])]


class Operand:
    """A tensor (or a scalar, with an empty map) and the map from loops to its indices."""

    def __init__(self, tensor: Array, map_: Map) -> None:
        self.tensor, self.map = tensor, map_
        self._view: Array | None = None

    def axes(self) -> set[int]:
        """The axes of a box along which the operand varies."""
        return {1 + loop for loop in self.map.inputs} | ({0} if len(self.tensor) > 1 else set())

    def read(self, box: Box) -> Array:
        """The operand's elements at each point of `box`, broadcastable over it."""
        projection = self.map.projection
        if projection is None:
            return self._gather(box)
        if self._view is None:
            self._view = compact(over_loops(self.tensor, projection, self.map.dims))
        return crop(self._view, box)

    def locate(self, box: Box, listed: Sequence[int]) -> tuple[Array, list[int], list[int]]:
        """Row-major offsets of the points along the `listed` axes, and the strided box at each of them."""
        axes, rank = self.axes(), len(box)
        shape = tuple(
            n if axis in axes and axis not in listed else 1 for axis, n in enumerate(box_shape(box))
        )
        origin = [
            along(np.arange(part.start, part.stop), axis, rank) if axis in listed else part.start
            for axis, part in enumerate(box)
        ]
        pitch, *pitches = row_major(self.tensor.shape)
        offsets = np.zeros((1,) * rank, np.int64) + (origin[0] * pitch if 0 in axes else 0)
        strides = [pitch] + [0] * (rank - 1)
        for dim, expr in enumerate(self.map.results):
            factors = [0] + [expr.linear.get(loop, 0) for loop in range(rank - 1)]
            index = np.asarray(expr(origin[1:]))
            (low, high), (below, above) = extremes(index), reach(shape, factors)
            extent = self.tensor.shape[1 + dim]
            if low + below < 0 or high + above >= extent:
                outside = low + below if low + below < 0 else high + above
                raise Fault(f"a map reaches index {outside} in dim {dim} of an operand, of extent {extent}")
            offsets = offsets + index * pitches[dim]
            strides = [
                stride + factor * pitches[dim] for stride, factor in zip(strides, factors, strict=True)
            ]
        return offsets, list(shape), strides

    def _gather(self, box: Box) -> Array:
        if self._view is None:
            self._view = np.ascontiguousarray(self.tensor).reshape(-1)
        # Only loops under a floordiv or mod need an offset for each index; the others are strides.
        listed = sorted(1 + loop for loop in self.map.tangled)
        offsets, shape, strides = self.locate(box, listed)
        if offsets.size * math.prod(shape) >= _WORTH_INSPECTING:
            for axis in listed.copy():  # within its loop's bounds, a mod may turn out to be linear
                steps = np.diff(offsets, axis=axis)
                if steps.size and (steps == steps.flat[0]).all():
                    shape[axis], strides[axis] = offsets.shape[axis], int(steps.flat[0])
                    offsets = offsets.take([0], axis)
                    listed.remove(axis)
        offsets = offsets + reach(shape, strides)[0]
        if not listed:
            return np.asarray(windows(self._view, shape, strides)[offsets.item()])
        others = [axis for axis in range(len(box)) if axis not in listed]
        window = windows(self._view, [shape[axis] for axis in others], [strides[axis] for axis in others])
        order = listed + others
        found: Array = window[offsets.squeeze(tuple(others))]
        return found.transpose([order.index(axis) for axis in range(len(box))])


def loop_extents(operands: Sequence[Operand]) -> Shape:
    extents: dict[int, int] = {}
    for operand in operands:
        for expr, extent in zip(operand.map.results, operand.tensor.shape[1:], strict=True):
            if expr.bare is not None and extents.setdefault(expr.bare, extent) != extent:
                raise Fault(
                    f"its operands give loop {expr.bare} the extents {extents[expr.bare]} and {extent}"
                )
    return tuple([extents[loop] for loop in range(len(extents))])
