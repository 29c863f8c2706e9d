"""One execution of a loop nest: its extents, and its body's values over any box of it."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..arrays import Box
from ..elements import Array, Shape
from ..program import Frame
from .body import Body, Points
from .operands import Operand


@dataclass
class Space:
    body: Body
    frame: Frame
    # The number of programs that differ, then each loop's extent.
    shape: Shape
    # By the slot that takes their elements.
    operands: dict[int, Operand]

    @property
    def is_serial(self) -> bool:
        """Whether its pieces share state: memory that the body may touch, or the order of random nudges."""
        return self.body.is_opaque or self.body.machine.jitter is not None

    def points(self, box: Box, wanted: set[int]) -> Points:
        points = Points(self.body, self.frame, box, wanted)
        for slot, operand in self.operands.items():
            if slot in wanted:
                points.values[slot] = operand.read(box)
        return points

    def evaluate(self, box: Box, slots: tuple[int, ...]) -> list[Array]:
        steps, wanted = self.body.slice_for(slots)
        points = self.points(box, wanted)
        points.evaluate(steps)
        return [points.values[slot] for slot in slots]

    def axes(self, slots: Sequence[int]) -> set[int]:
        """The axes along which any of these values may vary."""
        if self.body.is_opaque:
            return set(range(len(self.shape)))
        _, wanted = self.body.slice_for(tuple(slots))
        axes = {1 + loop for loop, slot in self.body.indices.items() if slot in wanted}
        if not wanted.isdisjoint(self.body.block.captured):
            axes.add(0)
        return axes.union(*[operand.axes() for slot, operand in self.operands.items() if slot in wanted])
