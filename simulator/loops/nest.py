"""Runs a loop nest by the quickest way that keeps its meaning: all at once, as a fold, or in order."""

import math
from collections.abc import Sequence

import numpy as np

from ..arrays import PIECE, Box, box_shape, boxes, compact, crop, piece_shape, stretch, whole
from ..elements import Array, DType, Fault, Shape, check_size
from ..program import Frame
from ..threads import for_each
from .body import Body
from .combiners import Fold, find_fold
from .contraction import contract, partial_sum_size
from .operands import Operand, loop_extents, over_loops
from .sequential import fold_in_order, scatter_in_order
from .space import Space

# A matrix product does much work on each element, so it gains more from size than from the caches.
_MATRIX_PIECE = 8 * PIECE
_PIECES_PER_THREAD = 8


def _map(space: Space, slots: tuple[int, ...], dtypes: Sequence[DType]) -> list[Array]:
    """Values of the body at every point, broadcastable over the loops."""
    shape = space.shape
    if math.prod(shape) > PIECE and any(slot in space.body.producers for slot in slots):
        axes = space.axes(slots)
        shape = tuple(extent if axis in axes else 1 for axis, extent in enumerate(shape))
        if math.prod(shape) > PIECE:
            results = [np.empty(shape, dtype) for dtype in dtypes]

            def fill(box: Box) -> None:
                for result, part in zip(results, space.evaluate(box, slots), strict=True):
                    result[box] = part

            for_each(
                fill, boxes(whole(shape), piece_shape(shape)), None if space.is_serial else _PIECES_PER_THREAD
            )
            return results
    return space.evaluate(whole(shape), slots)


def _matrix_piece(shape: Shape, footprints: Sequence[set[int]]) -> Shape:
    """Halve the longest axis of the largest array until all are small enough."""
    piece = list(shape)
    while True:
        largest = max(footprints, key=lambda axes: math.prod([piece[axis] for axis in axes]))
        if math.prod([piece[axis] for axis in largest]) <= _MATRIX_PIECE:
            return tuple(piece)
        # An axis that all the arrays have gives no reuse, so it goes first.
        axis = max(
            sorted(largest), key=lambda a: (piece[a] > 1 and all(a in f for f in footprints), piece[a])
        )
        piece[axis] = -(-piece[axis] // 2)


def _fold_box(space: Space, fold: Fold, box: Box, reduced: tuple[int, ...], dtype: DType) -> Array:
    slots = (fold.term,) if fold.factor is None else (fold.term, fold.factor)
    found = space.evaluate(box, slots + tuple(slot for slot, _ in fold.masks))
    terms, combiner = found[: len(slots)], fold.combiner
    for mask, (_, counts) in zip(found[len(slots) :], fold.masks, strict=True):
        if np.count_nonzero(mask) != (mask.size if counts else 0):
            neutral = combiner.neutral(dtype)
            terms = [np.where(mask, x, neutral) if counts else np.where(mask, neutral, x) for x in terms]
    shape = box_shape(box)
    jitter = space.body.machine.jitter if combiner.rounds else None
    if fold.factor is not None:
        a, b = (combiner.enter(x) if dtype.kind == "b" else x for x in terms)
        total = contract(a, b, shape, reduced)
    else:
        term = combiner.enter(terms[0])
        extents = tuple([shape[axis] if axis in reduced else n for axis, n in enumerate(term.shape)])
        total = combiner.reduce(stretch(term, extents), reduced, dtype)
    if jitter is None:
        return total
    length = math.prod([space.shape[axis] for axis in reduced])
    if combiner.ufunc is not np.add:
        return jitter.nudge(total, dtype, length)
    return jitter.nudge(total, dtype, length, partial_sum_size(terms, shape, reduced))


def _fold(space: Space, fold: Fold, initial: Array, reduced: tuple[int, ...]) -> Array:
    shape, dtype, combiner = space.shape, initial.dtype, fold.combiner
    kept = [axis for axis in range(len(shape)) if axis not in reduced]
    piece = shape
    if math.prod(shape) > PIECE and fold.factor is None:
        piece = piece_shape(shape)
    elif math.prod(shape) > _MATRIX_PIECE and fold.factor is not None:
        masks = [slot for slot, _ in fold.masks]
        factors = [space.axes([slot, *masks]).union(reduced) for slot in (fold.term, fold.factor)]
        piece = _matrix_piece(shape, [*factors, set(kept)])
    result = np.empty([1 if axis in reduced else extent for axis, extent in enumerate(shape)], dtype)
    initial = compact(initial)

    def fill(outer: Box) -> None:
        total = combiner.enter(crop(initial, outer))
        for box in boxes(outer, piece, reduced):
            total = combiner.join(total, _fold_box(space, fold, box, reduced, dtype), dtype)
        crop(result, outer)[...] = combiner.leave(total, dtype)
        space.body.machine.tick()

    per_thread = _PIECES_PER_THREAD if fold.factor is None else 1
    for_each(fill, boxes(whole(shape), piece, kept), None if space.is_serial else per_thread)
    return result


def _is_covered(output: Operand) -> bool:
    """Whether the loops reach each of the output's elements, through a projected permutation."""
    projection = output.map.projection
    return projection is not None and all(
        loop is not None or extent == 1
        for loop, extent in zip(projection, output.tensor.shape[1:], strict=True)
    )


def _from_loops(values: Array, output: Operand) -> Array:
    """The tensor whose elements are `values`, which are broadcastable over the output's loops."""
    projection = output.map.projection or ()
    held = [0, *[1 + loop for loop in projection if loop is not None]]
    absent = [axis for axis in range(values.ndim) if axis not in held]
    extents = [1 if loop is None else values.shape[1 + loop] for loop in projection]
    tensor = values.transpose(held + absent).reshape(len(values), *extents)
    return stretch(tensor, (len(values), *output.tensor.shape[1:]))


def run_nest(body: Body, frame: Frame, inputs: Sequence[Operand], outputs: Sequence[Operand]) -> list[Array]:
    """The outputs' tensors after the body has run at every point of the loops."""
    operands = [*inputs, *outputs]
    shape = (body.programs(frame, [operand.tensor for operand in operands]), *loop_extents(operands))
    if 0 in shape:
        return [output.tensor for output in outputs]
    if any(not operand.tensor.size for operand in operands):
        raise Fault("a map reaches into an operand that has no elements")
    space = Space(body, frame, shape, dict(zip(body.inputs, inputs, strict=True)))
    reduced = [
        tuple(
            [1 + loop for loop, extent in enumerate(shape[1:]) if extent > 1 and loop not in out.map.inputs]
        )
        for out in outputs
    ]
    if all(map(_is_covered, outputs)):
        if not any(reduced):
            space.operands.update(zip(body.accumulators, outputs, strict=False))
            found = _map(space, tuple(body.block.yields), [out.tensor.dtype for out in outputs])
            return list(map(_from_loops, found, outputs))
        folds = [fold for result in range(len(outputs)) if (fold := find_fold(body, result))]
        if len(folds) == len(outputs):
            return [
                _from_loops(_fold(space, fold, out.read(whole(shape)), axes), out)
                for fold, out, axes in zip(folds, outputs, reduced, strict=True)
            ]
    results = [stretch(out.tensor, (shape[0], *out.tensor.shape[1:])).copy() for out in outputs]
    if all(map(_is_covered, outputs)) and len(set(reduced)) == 1:
        views = [
            over_loops(result, out.map.projection or (), len(shape) - 1)
            for result, out in zip(results, outputs, strict=True)
        ]
        fold_in_order(space, reduced[0], views)
    else:
        scatter_in_order(
            space, [Operand(result, out.map) for result, out in zip(results, outputs, strict=True)]
        )
    return results


def generate(body: Body, frame: Frame, extents: Shape, dtype: DType) -> Array:
    """The tensor whose elements a body computes from their indices."""
    check_size(extents, dtype.itemsize)
    shape = (body.programs(frame, []), *extents)
    if 0 in shape:
        return np.empty(shape, dtype)
    return stretch(_map(Space(body, frame, shape, {}), tuple(body.block.yields), [dtype])[0], shape)
