"""Orders a graph of vector ops as a straight line that fits the register file, spilling when it is full."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from typing import Any, NamedTuple

from ...indexing import STICK_BYTES
from ..elements import lanes_of
from ..index import Index
from ..values import Buffer, Node, node

# An op with three operands needs them all at once.
LEAST_TEMPORARIES = 4


class Spot(NamedTuple):
    """`length` elements of the scratchpad, `stride` apart. A length of 0 stands for all lanes."""

    buffer: Buffer
    start: Index
    stride: int
    length: int


class Effect(NamedTuple):
    """A value for the scratchpad, or for the register with that number."""

    value: Node
    target: Spot | int


class Step(NamedTuple):
    """One instruction. Values are numbered; `data` is the node's, or an effect's target.

    Beside the ops of `operations.RULES` there are `load` and `store` (scratchpad), `get` and `set`
    (register file), `spill` (a store that a later load waits for), `rotate`, and the constants `const`,
    `lanes`, `splat` and `symbol`.
    """

    op: str
    type: str
    result: int
    args: tuple[int, ...]
    data: Any
    where: str


class SpillArea(NamedTuple):
    """Where values wait when the temporaries are all taken: in idle registers, then in the scratchpad."""

    idle: Sequence[int]
    buffer: Buffer  # of bytes; it grows as needed
    corelet: Index
    corelets: int

    def spot(self, element: str, slot: int) -> Spot:
        self.buffer.shape = (max(self.buffer.shape[0], (slot + 1) * self.corelets * STICK_BYTES),)
        return Spot(self.buffer, (self.corelet + slot * self.corelets) * lanes_of(element), 1, 0)


def straighten(
    batches: Sequence[Sequence[Effect]], temporaries: int, spills: SpillArea, written: Collection[Buffer]
) -> list[Step]:
    """The effects of a batch happen only once all of its values are known."""
    return _Line(batches, temporaries, spills, written).steps


class _Line:
    def __init__(
        self,
        batches: Sequence[Sequence[Effect]],
        temporaries: int,
        spills: SpillArea,
        written: Collection[Buffer],
    ) -> None:
        self.temporaries, self.spills, self.written = temporaries, spills, written
        self.steps: list[Step] = []
        self.numbers = count()
        self.live: dict[Node, int] = {}
        self.spilled: dict[Node, Node] = {}  # each value that is put away, and the leaf that brings it back
        self.free = list(spills.idle)
        self.slots = count()

        order = list(_order(batches))
        self.uses: dict[Node, list[int]] = defaultdict(list)  # latest first
        for time, action in reversed(list(enumerate(order))):
            for value in dict.fromkeys(_needs(action)):
                self.uses[value].append(time)
        for action in order:
            self._perform(action)

    def _perform(self, action: Node | Effect) -> None:
        needs = _needs(action)
        for value in needs:
            if value not in self.live:
                self._make_room(needs)
                self._emit(value, self.spilled.get(value, value), ())
        args = tuple(self.live[value] for value in needs)
        for value in dict.fromkeys(needs):
            self.uses[value].pop()
            if not self.uses[value]:
                del self.live[value]
                if (back := self.spilled.get(value)) and back.op == "get":
                    self.free.append(back.data)
        if isinstance(action, Effect):
            self._write("store", action, args[0])
        else:
            self._make_room(needs)
            self._emit(action, action, args)

    def _emit(self, value: Node, by: Node, args: tuple[int, ...]) -> None:
        self.live[value] = next(self.numbers)
        self.steps.append(Step(by.op, by.type, self.live[value], args, by.data, by.where))

    def _write(self, name: str, effect: Effect, number: int) -> None:
        name = "set" if isinstance(effect.target, int) else name
        self.steps.append(Step(name, effect.value.type, -1, (number,), effect.target, ""))

    def _make_room(self, needed: Sequence[Node]) -> None:
        """Gives up the value that is needed latest."""
        if len(self.live) < self.temporaries:
            return
        victim = max(
            (value for value in self.live if value not in needed), key=lambda value: self.uses[value][-1]
        )
        number = self.live.pop(victim)
        changes = victim.op == "get" or (victim.op == "load" and victim.data.buffer in self.written)
        if (victim.args or changes) and victim not in self.spilled:
            target = self.free.pop() if self.free else self.spills.spot(victim.type, next(self.slots))
            self._write("spill", Effect(victim, target), number)
            self.spilled[victim] = node("get" if isinstance(target, int) else "load", victim.type, (), target)


def _needs(action: Node | Effect) -> tuple[Node, ...]:
    return (action.value,) if isinstance(action, Effect) else action.args


def _order(batches: Sequence[Sequence[Effect]]) -> Iterator[Node | Effect]:
    """Heavier operands first, which keeps fewest values waiting. A leaf is made when something needs it."""
    seen: set[Node] = set()
    for batch in batches:
        pending = [(effect.value, False) for effect in reversed(batch)]
        while pending:
            value, ready = pending.pop()
            if ready:
                yield value
            elif value not in seen and (
                value.args or (len(batch) > 1 and any(value is e.value for e in batch))
            ):
                seen.add(value)
                pending.append((value, True))
                pending += [
                    (arg, False) for arg in sorted(value.args, key=lambda arg: arg.weight) if arg.args
                ]
        yield from batch
