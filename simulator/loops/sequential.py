"""Loops that must run in their written order. The loops that need not are still done all at once."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from ..affine import projecting
from ..arrays import Box, box_shape, boxes, crop, piece_shape, stretch, whole
from ..elements import Array
from ..program import Frame
from .body import Body, Points
from .operands import Operand
from .space import Space


class _Stepper:
    """Runs a body point by point along some axes. What no accumulator feeds is computed ahead, in bulk."""

    def __init__(self, space: Space, ordered: Sequence[int]) -> None:
        self.space, self.ordered = space, ordered
        body = space.body
        steps, self.wanted = body.slice_for(tuple(body.block.yields))
        carried = set(body.accumulators)
        self.ahead, self.stepped = [], []
        for step in steps:
            if carried.isdisjoint(step.reads):
                self.ahead.append(step)
            else:
                self.stepped.append(step)
                carried.update(step.results)
        self.fed = {slot for step in self.stepped for slot in step.reads}.union(body.block.yields) - carried
        others = [axis for axis in range(len(space.shape)) if axis not in ordered]
        self.pieces = boxes(whole(space.shape), piece_shape(space.shape, [*ordered, *others]))

    def walk(self, box: Box) -> Iterator[tuple[Box, Points]]:
        """Each point's place within `box`, and the body's values there, but for the accumulators."""
        points = self.space.points(box, self.wanted)
        points.evaluate(self.ahead)
        shape = box_shape(box)
        varying = {
            slot: stretch(
                value, tuple([shape[a] if a in self.ordered else n for a, n in enumerate(value.shape)])
            )
            for slot, value in points.values.items()
            if slot in self.fed and any(value.shape[axis] > 1 for axis in self.ordered)
        }
        points.box = tuple(slice(0, 1) if a and a in self.ordered else part for a, part in enumerate(box))
        cuts = [
            [slice(at, at + 1) for at in range(extent)] if axis in self.ordered else [slice(None)]
            for axis, extent in enumerate(shape)
        ]
        for place in itertools.product(*cuts):
            for slot, value in varying.items():
                points.values[slot] = value[place]
            yield place, points

    def step(self, points: Points, accumulators: Sequence[Array]) -> list[Array]:
        body = self.space.body
        points.values.update(zip(body.accumulators, accumulators, strict=False))
        points.evaluate(self.stepped)
        return [points.values[slot] for slot in body.block.yields]


def fold_in_order(space: Space, ordered: Sequence[int], results: Sequence[Array]) -> None:
    """Update `results`, which are views over the loops that have extent 1 along the `ordered` axes."""
    stepper = _Stepper(space, ordered)
    for box in stepper.pieces:
        targets = [crop(result, box) for result in results]
        accumulators = [target.copy() for target in targets]
        for _, points in stepper.walk(box):
            accumulators = stepper.step(points, accumulators)
        for target, accumulator in zip(targets, accumulators, strict=True):
            target[...] = accumulator


def scatter_in_order(space: Space, outputs: Sequence[Operand]) -> None:
    """Update `outputs`, whose maps may be anything, each through its own."""
    everything, every_axis = whole(space.shape), range(len(space.shape))
    offsets = [out.locate(everything, sorted(out.axes()))[0] for out in outputs]
    ordered = {axis for at in offsets for axis in every_axis if at.shape[axis] < space.shape[axis]}
    for out, at in zip(outputs, offsets, strict=True):
        if np.unique(at).size < at.size:
            ordered |= out.axes() - {0}
    stepper = _Stepper(space, sorted(ordered))
    flats = [out.tensor.reshape(-1) for out in outputs]
    for box in stepper.pieces:
        within = [stretch(at, space.shape)[box] for at in offsets]
        for place, points in stepper.walk(box):
            here = [at[place] for at in within]
            found = stepper.step(points, [flat[at] for flat, at in zip(flats, here, strict=True)])
            for flat, at, value in zip(flats, here, found, strict=True):
                flat[at] = value


def scan(body: Body, frame: Frame, tensors: Sequence[Array], axis: int) -> list[Array]:
    """Running results of a combiner along one axis, starting from the first element."""
    count = body.programs(frame, tensors)
    results = [stretch(tensor, (count, *tensor.shape[1:])).copy() for tensor in tensors]
    rank = results[0].ndim
    head, rest = ((slice(None),) * axis + (part,) for part in (slice(None, -1), slice(1, None)))
    if not results[0][rest].size:
        return results
    identity = projecting(rank - 1, range(rank - 1))
    operands = {slot: Operand(x[rest], identity) for slot, x in zip(body.inputs, tensors, strict=True)}
    stepper = _Stepper(Space(body, frame, results[0][rest].shape, operands), [axis])
    for box in stepper.pieces:
        before, after = ([result[part][box] for result in results] for part in (head, rest))
        for place, points in stepper.walk(box):
            found = stepper.step(points, [result[place] for result in before])
            for result, value in zip(after, found, strict=True):
                result[place] = value
    return results
