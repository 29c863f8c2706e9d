"""A scalar region, evaluated for a whole box of loop points at once.

Axis 0 of a box runs over the programs, and axis `1 + d` over loop `d`. A scalar of the body is an array
that broadcasts over the box, so a value costs only as much as the loops that it depends on.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np
from mlir import ir

from ..arrays import Box, along, box_shape, element_index, spread, stretch
from ..batch import Value, take
from ..elements import Array, Fault
from ..machine import Machine
from ..program import FAULTS, Block, Decoder, Frame, Step, refusal


@dataclass
class Body:
    block: Block
    # The slots of the operands' elements, of the outputs' elements so far, and of each loop's index.
    inputs: Sequence[int]
    accumulators: Sequence[int]
    indices: dict[int, int]
    machine: Machine
    producers: dict[int, Step] = field(init=False)
    # Whether it holds an op that may vary with the program or the point, whatever its operands.
    is_opaque: bool = field(init=False)
    _slices: dict[tuple[int, ...], tuple[list[Step], set[int]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.is_opaque = any(
            step.function is None and step.name not in ("tensor.extract", "linalg.index", "tensor.dim")
            for step in self.block.steps
        )
        self.producers = {slot: step for step in self.block.steps for slot in step.results}

    @staticmethod
    def _decode(op: ir.Operation, decoder: Decoder) -> tuple[Block, dict[int, int]]:
        indices: dict[int, int] = {}
        decoder.loop_indices.append(indices)
        block = decoder.region(op, supplied=indices.values())
        decoder.loop_indices.pop()
        return block, indices

    @classmethod
    def of_linalg(cls, op: ir.Operation, decoder: Decoder, inputs: int) -> "Body":
        block, indices = cls._decode(op, decoder)
        return cls(block, block.arguments[:inputs], block.arguments[inputs:], indices, decoder.machine)

    @classmethod
    def of_combiner(cls, op: ir.Operation, decoder: Decoder) -> "Body":
        """A region that takes the values so far, then as many new ones."""
        block, indices = cls._decode(op, decoder)
        count = len(block.yields)
        return cls(block, block.arguments[count:], block.arguments[:count], indices, decoder.machine)

    @classmethod
    def of_indices(cls, op: ir.Operation, decoder: Decoder) -> "Body":
        """A region whose arguments are the loops' indices."""
        block, _ = cls._decode(op, decoder)
        return cls(block, [], [], dict(enumerate(block.arguments)), decoder.machine)

    def slice_for(self, slots: tuple[int, ...]) -> tuple[list[Step], set[int]]:
        """The steps that compute `slots`, and every slot that they depend on."""
        if slots not in self._slices:
            needed, steps = set(slots), []
            for step in reversed(self.block.steps):
                # A step without results is an assertion.
                if not step.results or not needed.isdisjoint(step.results):
                    _refuse_tensors(step)
                    needed.update(step.reads)
                    steps.append(step)
            self._slices[slots] = steps[::-1], needed
        return self._slices[slots]

    def programs(self, frame: Frame, tensors: Sequence[Array]) -> int:
        """How many programs' worth of results the body gives on these operands: 1 if all agree."""
        if len(frame.programs) == 1:
            return 1
        if self.is_opaque:
            return len(frame.programs)
        values = [*tensors, *[frame.values[slot] for slot in self.block.captured]]
        return max([len(v) if isinstance(v, np.ndarray) else len(frame.programs) for v in values], default=1)

    def needs(self, slot: int, others: Collection[int]) -> bool:
        return not self.slice_for((slot,))[1].isdisjoint(others)


def _refuse_tensors(step: Step) -> None:
    """A box holds one scalar for each point, so a body's only tensors are outer values and constants."""
    types = (result.type for result in step.op.results)
    if step.name != "arith.constant" and any(isinstance(t, ir.RankedTensorType) and t.rank for t in types):
        raise refusal(step.op, Fault("a tensor cannot be computed inside a scalar body; compute it outside"))


class Points:
    """The values of a body over one box."""

    def __init__(self, body: Body, frame: Frame, box: Box, wanted: Collection[int]) -> None:
        self.frame, self.box = frame, box
        self.values: dict[int, Array] = {}
        rank = len(box)
        for loop, slot in body.indices.items():
            if slot in wanted:
                part = box[1 + loop]
                self.values[slot] = along(np.arange(part.start, part.stop), 1 + loop, rank)
        # Tensors stay in the frame: one of rank 0 is held as a scalar is, and may be in both.
        for slot in body.block.captured:
            value = frame.values[slot]
            if slot in wanted and isinstance(value, np.ndarray) and value.ndim == 1:
                self.values[slot] = spread(value if len(value) == 1 else value[box[0]], rank)

    def _programs(self) -> Array:
        return along(np.arange(self.box[0].start, self.box[0].stop), 0, len(self.box))

    def evaluate(self, steps: Sequence[Step]) -> None:
        values, rank = self.values, len(self.box)
        for step in steps:
            try:
                if step.function is not None:
                    found = step.function(*[values[slot] for slot in step.operands])
                elif step.name == "tensor.extract" and step.operands[0] in self.frame.values:
                    tensor = self.frame.values[step.operands[0]]
                    indices = [values[slot] for slot in step.operands[1:]]
                    found = tensor[element_index(tensor, indices, self._programs())]
                elif step.name == "tensor.dim" and values[step.operands[1]].size == 1:
                    found = step.action(
                        self.frame, self.frame.values[step.operands[0]], values[step.operands[1]]
                    )
                elif step.name == "linalg.index":
                    found = values[step.reads[0]]
                elif step.name == "arith.constant":  # a tensor, which the frame holds as it does outer ones
                    self.frame.execute(step)
                    continue
                else:
                    found = self._point_by_point(step)
            except FAULTS as fault:
                raise refusal(step.op, fault) from fault
            if type(found) is list:
                values.update(zip(step.results, found, strict=True))
            else:
                values[step.results[0]] = found if found.ndim == rank else spread(found, rank)

    def _point_by_point(self, step: Step) -> list[Value]:
        """Run an op with control flow as if each point were a program of its own."""
        shape = box_shape(self.box)
        members = stretch(self._programs(), shape).ravel()
        values = {
            slot: stretch(self.values[slot], shape).ravel()
            if slot in self.values
            else take(self.frame.values[slot], members)
            for slot in step.reads
        }
        frame = self.frame.narrowed(members, ())
        frame.values = values
        frame.execute(step)
        return [stretch(values[slot], members.shape).reshape(shape) for slot in step.results]
