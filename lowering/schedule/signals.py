"""Orders the units' accesses to memory with signals.

Every unit runs the same control flow, so a `Signal` at one point of it always finds its partner, and no
set of them can deadlock. One goes in wherever a unit is about to touch bytes that another has touched
since it last signalled. Sets of bytes are bit masks over the pieces that the buffers cut memory into.

For double buffering, the two channels that point against the flow of data start with one spare signal.
Each wait on them then only proves that the sender has reached the signal before.
"""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator
from itertools import product

from ..program import (
    CORELET_UNITS,
    Assign,
    Fetch,
    For,
    If,
    Signal,
    Statement,
    Transfer,
    Unit,
    While,
    blocks_of,
    buffers_of,
    variables_of,
    walk,
)
from ..values import Buffer
from .allocation import Scratchpad

Channel = tuple[Unit, Unit]
Touched = tuple[int, int]  # the bytes read, and the bytes written
# For each channel, what the sender has touched since its last signal, and between its last two.
State = dict[Channel, tuple[Touched, Touched]]

_NONE = 0, 0
_MEMORY_UNITS = Unit.FETCH, Unit.LOAD, Unit.STORE, Unit.DRAIN
_BACKWARDS = {True: (Unit.LOAD, Unit.FETCH), False: (Unit.DRAIN, Unit.STORE)}


def _union(a: Touched, b: Touched) -> Touched:
    return a[0] | b[0], a[1] | b[1]


def _conflict(a: Touched, b: Touched) -> bool:
    return bool(a[1] & (b[0] | b[1]) or a[0] & b[1])


def synchronize(body: list[Statement], scratchpad: Scratchpad, corelets: int) -> None:
    _narrow_fetches(body)
    _Synchronizer(body, scratchpad, corelets).run()


def _narrow_fetches(body: list[Statement]) -> None:
    """A value that steers no loop or branch is read only by the units whose work depends on it."""
    fetches = {each.var: each for each in walk(body) if isinstance(each, Fetch)}
    needed: dict[Fetch, set[Unit]] = {fetch: set() for fetch in fetches.values()}
    for statement in walk(body) if fetches else ():
        if isinstance(statement, Transfer):
            units = [Unit.FETCH if statement.inward else Unit.DRAIN]
        else:
            units = list(Unit if isinstance(statement, Assign | Fetch | For | If | While) else CORELET_UNITS)
        for var in variables_of(statement) & fetches.keys():
            needed[fetches[var]].update(units)
    for fetch, wanted in needed.items():
        fetch.units = tuple(unit for unit in Unit if unit in wanted)


class _Synchronizer:
    def __init__(self, body: list[Statement], scratchpad: Scratchpad, corelets: int) -> None:
        self.body = body
        self.cuts = sorted({end for ends in scratchpad.ranges.values() for end in ends})
        self.masks = {
            buffer: (1 << bisect_left(self.cuts, end)) - (1 << bisect_left(self.cuts, start))
            for buffer, (start, end) in scratchpad.ranges.items()
        }
        far = dict.fromkeys(each.far for each in walk(body) if isinstance(each, Transfer))
        for number, buffer in enumerate(far):
            assert buffer.placement
            self.masks[buffer] = (buffer.placement.arrays << len(far) or 1 << number) << len(self.cuts)

        # For each loop, the buffers that it alternates, by the channel that hands them back.
        self.handed_back: dict[Statement, dict[Channel, int]] = {}
        for loop, buffers in scratchpad.alternating.items():
            own = self.handed_back[loop] = {}
            for each in walk([loop]):
                if isinstance(each, Transfer) and each.near in buffers:
                    own[_BACKWARDS[each.inward]] = own.get(_BACKWARDS[each.inward], 0) | self.masks[each.near]
        self.lagging = [
            each for each in _BACKWARDS.values() if any(each in own for own in self.handed_back.values())
        ]
        # The store units of different corelets may write the same bytes, one after the other.
        self.channels = [(a, b) for a, b in product(_MEMORY_UNITS, repeat=2) if a != b]
        self.channels += [(Unit.STORE, Unit.STORE)] * (corelets > 1)

    def run(self) -> None:
        self._block(self.body, dict.fromkeys(self.channels, (_NONE, _NONE)))
        self.body[:0] = [Signal(*channel, received=False) for channel in self.lagging]
        self.body += [Signal(*channel, sent=False) for channel in self.lagging]

    def _touches(self, statement: Statement) -> Iterator[tuple[Unit, Touched]]:
        reads, writes = map(self._mask, buffers_of(statement))
        if isinstance(statement, Transfer):
            yield Unit.FETCH if statement.inward else Unit.DRAIN, (reads, writes)
        elif isinstance(statement, Fetch):
            yield from ((unit, (reads, 0)) for unit in statement.units if unit in _MEMORY_UNITS)
        elif reads or writes:
            yield Unit.LOAD, (reads, 0)
            yield Unit.STORE, (0, writes)

    def _mask(self, buffers: list[Buffer]) -> int:
        mask = 0
        for buffer in buffers:
            mask |= self.masks[buffer]
        return mask

    def _signal(self, channel: Channel, state: State) -> Signal:
        state[channel] = _NONE, state[channel][0] if channel in self.lagging else _NONE
        return Signal(*channel)

    def _block(self, block: list[Statement], state: State) -> None:
        result: list[Statement] = []
        for statement in block:
            if isinstance(statement, If):
                other = dict(state)
                self._block(statement.body, state)
                self._block(statement.otherwise, other)
                _join(state, other)
            elif isinstance(statement, For | While):
                result += self._loop(statement, state)
            touches = dict(self._touches(statement))
            for channel in self.channels if touches else ():
                while _conflict(_union(*state[channel]), touches.get(channel[1], _NONE)):
                    result.append(self._signal(channel, state))
            for channel in self.channels if touches else ():
                recent, older = state[channel]
                state[channel] = _union(recent, touches.get(channel[0], _NONE)), older
            result.append(statement)
        block[:] = result

    def _loop(self, loop: For | While, state: State) -> list[Signal]:
        """Orders the loop's body. Gives the signals that go before it, as only its first trip needs them."""
        touched = dict.fromkeys(_MEMORY_UNITS, _NONE)
        safe = dict.fromkeys(self.channels, 0)
        for statement in walk([loop]):
            for unit, each in self._touches(statement):
                touched[unit] = _union(touched[unit], each)
            for channel, mask in self.handed_back.get(statement, {}).items():
                safe[channel] |= mask
        before = []
        for channel in self.channels:
            sender, receiver = (touched[unit] for unit in channel)
            while not _conflict(sender, receiver) and _conflict(_union(*state[channel]), receiver):
                before.append(self._signal(channel, state))
        # Any trip but the first may follow whatever the body does.
        for channel, (recent, older) in state.items():
            reads, writes = touched[channel[0]]
            # A nested loop's signals may shift anything into `older`, which is why it counts as recent.
            state[channel] = (
                _union(_union(recent, older), (reads & ~safe[channel], writes & ~safe[channel])),
                _NONE,
            )
        entry = dict(state)
        credits = [self._signal(channel, state) for channel in self.handed_back.get(loop, ())]
        for block in blocks_of(loop):
            self._block(block, state)
        blocks_of(loop)[0][:0] = credits
        state.update(entry)
        return before


def _join(state: State, other: State) -> None:
    for channel, (recent, older) in other.items():
        state[channel] = _union(state[channel][0], recent), _union(state[channel][1], older)
