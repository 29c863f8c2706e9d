"""Finds the memory that a kernel's descriptors and views cover, from its scalar arithmetic alone."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..indexing import Layout
from .elements import Array, DType, dtype_of
from .machine import Machine
from .ops.control import trip_counts
from .ops.tensors import integers_of
from .ops.triton import pointee
from .program import FAULTS, Block, Frame, Step

_MAKERS = ("tt.make_tensor_descriptor", "ktdp.construct_memory_view", "tt.load", "tt.store")
_IDS = ("tt.get_program_id", "ktdp.get_compute_tile_id")
# Enough for any kernel whose addresses are monotonic in its ids and its loops' indices.
_PROGRAMS, _TRIPS = 1 << 15, 1 << 10


@dataclass(frozen=True)
class Sighting:
    """One descriptor or view, over all programs. A size or stride that depends on data is None."""

    addresses: Array
    dtype: DType
    sizes: tuple[int | None, ...]
    strides: tuple[int | None, ...]
    # A source's view has logical sizes and may have a layout; a normal form's may be laid out already.
    layout: Layout | None
    is_physical: bool
    is_local: bool

    @property
    def span(self) -> int | None:
        """The elements from its base to its end, by its strides."""
        span, block = 1, 1
        for size, stride in zip(self.sizes, self.strides, strict=True):
            if size is None or (stride is None):
                return None
            span, block = span + (size - 1) * max(stride or 0, 0), block * size
        return span if block else 0


class _Survey:
    def __init__(self, machine: Machine) -> None:
        self.machine, self.sightings = machine, list[Sighting]()
        count = machine.programs
        ends = np.arange(min(count, _PROGRAMS)), np.arange(max(count - _PROGRAMS, _PROGRAMS), count)
        self.frame = Frame(np.concatenate(ends), {})
        self.values = self.frame.values

    def matters(self, step: Step) -> bool:
        return step.name in _MAKERS or any(block.holds(_MAKERS) for block in step.blocks)

    def bind(self, slots: Sequence[int], values: Sequence[Array | None]) -> None:
        for index, slot in enumerate(slots):
            self.values[slot] = values[index] if index < len(values) else None

    def walk(self, block: Block, arguments: Sequence[Array | None]) -> list[Array | None]:
        self.bind(block.arguments, arguments)
        for step in block.steps:
            found: list[Array | None] = []
            with contextlib.suppress(*FAULTS):
                found = self.evaluate(step, [self.values.get(slot) for slot in step.operands])
            self.bind(step.results, found)
        return [self.values.get(slot) for slot in block.yields]

    def evaluate(self, step: Step, operands: list[Array | None]) -> list[Array | None]:
        if step.name in _MAKERS:
            self.record(step, operands)
        elif step.name in _IDS or (step.function and all(value is not None for value in operands)):
            found = step.action(self.frame, *operands)
            return found if type(found) is list else [found]
        elif step.name == "scf.for":
            return self.loop(step, operands) if self.matters(step) else []
        elif step.name == "scf.if":
            branches = zip(*[self.walk(block, []) for block in step.blocks], strict=False)
            condition = operands[0]
            return [
                None if condition is None or a is None or b is None else np.where(condition, a, b)
                for a, b in branches
            ]
        elif step.name.endswith(".call"):
            return self.walk(step.blocks[0], operands)
        elif step.blocks and self.matters(step):
            for block in step.blocks:
                found = self.walk(block, operands)
                operands = found[1:] if step.name == "scf.while" else []  # all but the condition
        return []

    def loop(self, step: Step, operands: list[Array | None]) -> list[Array | None]:
        lower, upper, stride, *carried = operands
        if lower is None or upper is None or stride is None:
            self.walk(step.blocks[0], [lower, *carried])
            return []
        last = np.maximum(trip_counts(lower, upper, stride).astype(np.int64) - 1, 0)
        final = int(last.max())
        follows = final < _TRIPS and any(value is not None for value in carried)
        for trip in range(final + 1) if follows else sorted({0, final}):
            index = (lower + np.minimum(trip, last) * stride).astype(lower.dtype)
            carried = self.walk(step.blocks[0], [index, *carried])
        return carried if follows else []

    def record(self, step: Step, operands: list[Array | None]) -> None:
        (addresses, *others), op = operands, step.op
        if addresses is None:
            return
        numbers = [
            None if value is None else int(value.max()) for value in others if step.name in _MAKERS[:2]
        ]
        if step.name == "ktdp.construct_memory_view":
            dtype = dtype_of(str(op.results[0].type.element_type))
            dynamic, static = (
                iter(numbers),
                integers_of(op, "static_sizes") + integers_of(op, "static_strides"),
            )
            numbers = [next(dynamic) if value is None else value for value in static]
        else:
            dtype = pointee(op.operands[0].type)
        rank = len(numbers) // 2
        sizes = tuple(size and max(size, 0) for size in numbers[:rank])
        layout = self.machine.layouts.get(op.results[0]) if len(op.results) else None
        is_local = "memory_space" in op.attributes and "ct_local" in str(op.attributes["memory_space"])
        is_physical = layout is None and "stickwise.layout" in op.attributes
        strides = tuple(numbers[rank:])
        self.sightings.append(Sighting(addresses, dtype, sizes, strides, layout, is_physical, is_local))


def survey(machine: Machine, body: Block, arguments: Sequence[Array | None]) -> list[Sighting]:
    """The views of a function, in order, given its scalar and pointer arguments (None for a tensor)."""
    walker = _Survey(machine)
    walker.walk(body, arguments)
    return walker.sightings
