"""The moves that add loops and branches."""

import math
from abc import abstractmethod
from contextlib import contextmanager

import numpy as np

from . import elements
from .builder import commas
from .choices import MOST_ELEMENTS
from .elements import F32, I1, I32
from .growth import MOST_PRODUCTS, Grower, placings

MOST_TRIPS = 3


class ControlFlow(Grower):
    counter: elements.Element  # the type of loop counters and offsets

    def __init__(self, choose):
        super().__init__(choose)
        self.counters = []  # the induction variables in scope
        self.depth = 0

    @abstractmethod
    def any_element(self, value):
        """A scalar that depends on the tensor's data."""

    def moves(self):
        return super().moves() | {self.loop: 2, self.tally: 1, self.accumulate: 1, self.branch: 1}

    @contextmanager
    def scope(self, values=(), counters=()):
        outer = self.pool, self.counters
        self.pool, self.counters = [*self.pool, *values], [*self.counters, *counters]
        self.depth += 1
        with self.inside() as block:
            yield block
        self.depth -= 1
        self.pool, self.counters = outer

    def _update(self, x):
        """Grows a little, and gives a tensor of the type of `x`."""
        last = self.grow(self.choose.pick([1, 0, 2]))
        for axis in range(last.rank):
            rest = last.shape[:axis] + last.shape[axis + 1 :]
            if not placings(last.shape, x.shape) and rest and placings(rest, x.shape):
                self.pool.append(last := self.fold(last, axis))
                break
        if last.shape == x.shape and last is not x and self.choose.one_in(2):
            return self.cast(last, x.element)
        return self.binary(x, self.cast(last, x.element) if last.shape == x.shape else None)

    def trips(self):
        count = self.choose.pick([2, 1, MOST_TRIPS, 0, 2, MOST_TRIPS])
        if self.counters and self.choose.one_in(4):
            return self.choose.pick(self.counters)
        if self.choose.one_in(4):
            return self.cast(self.scalar(I32, count), self.counter)
        return self.constant(count, self.counter)

    def repeat(self, starts, body):
        """An `scf.for` or `scf.while`. `body(carried...)` gives the next values."""
        first, stride = (self.constant(n + self.choose.one_in(6), self.counter) for n in (0, 1))
        count = self.trips()
        counter, is_while = self.new(None, self.counter, MOST_TRIPS), self.choose.one_in(6)
        carried, results = ([self.new(x.shape, x.element) for x in starts] for _ in range(2))
        with self.scope(counters=[counter]) as block:
            following = body(*carried)
            state = [self.apply("arith.addi", counter, stride)] if is_while else []
            block.lines.append(f"scf.yield {self.typed(*state, *following)}")

        def step(known):
            arrays = [known[start] for start in starts]
            for trip in range(known[first], known[count], known[stride]):
                known.update(zip([counter, *carried], [np.array(trip), *arrays], strict=True))
                block.run(known)
                arrays = [known[value] for value in following]
            known.update(zip(results, arrays, strict=True))

        pairs, types = commas(f"{a} = {b}" for a, b in zip(carried, starts, strict=True)), self.types(*starts)
        if not is_while:
            suffix = "" if self.counter == elements.INDEX else f" : {self.counter}"
            head = f"scf.for {counter} = {first} to {count} step {stride} iter_args({pairs}) -> ({types}){suffix}"
            return self.statement(f"{head} {{\n{block}}}", results, step)
        with self.inside() as test:
            test.lines.append(
                f"scf.condition({self.compare('slt', counter, count)}) {self.typed(counter, *carried)}"
            )
        types, header = (
            self.types(counter, *starts),
            commas(f"{x}: {self.types(x)}" for x in [counter, *carried]),
        )
        head = f"scf.while ({counter} = {first}, {pairs}) : ({types}) -> ({types})"
        text = f"{head} {{\n{test}}} do {{\n^bb0({header}):\n{block}}}"
        return self.statement(text, [self.new(None, self.counter), *results], step)[1:]

    def loop(self, x):
        if self.depth >= 2:
            return None
        starts = [x]
        if self.choose.one_in(3):
            starts.append(self.partner(x.shape[self.choose.pick([0, 0, 1]) :] or x.shape, x.element))

        def body(*carried):
            self.pool += reversed(carried)
            following = [self._update(value) for value in carried]
            if len(carried) == 2 and carried[0].shape == carried[1].shape and self.choose.one_in(2):
                return [following[1], carried[0]]  # a swap, which updating in place would get wrong
            return following

        first, *others = self.repeat(starts, body)
        self.pool += others
        return first

    def tally(self, x):
        """A loop that carries a scalar, which depends on data."""
        if self.depth >= 2:
            return None

        def body(total):
            self.pool.append(x)
            return [self.binary(total, self.cast(self.any_element(self.grow(1)), x.element))]

        (total,) = self.repeat([self.constant(1, x.element)], body)
        return self.binary(x, self.splat(total, x.shape))

    def accumulate(self, x):
        """The K loop of a matmul."""
        if self.depth >= 2 or x.rank != 2 or x.element == I1:
            return None
        element = F32 if x.element.is_float else I32
        depth = self.choose.extent(min(MOST_PRODUCTS // x.size, MOST_ELEMENTS // max(x.shape)))
        start = self.constant(0, element, x.shape)

        def body(total):
            a, b = self.fresh((x.shape[0], depth), x.element), self.fresh((depth, x.shape[1]), x.element)
            return [self.matmul(a, b, total, math.inf)]

        return self.binary(self.repeat([start], body)[0], self.cast(x, element))

    def flag(self, x):
        """A scalar condition: on a counter, an argument, or the data of a tensor."""
        kind = self.choose.pick(["counter", "argument", "data"])
        if kind == "counter" and self.counters:
            return self.condition(self.choose.pick(self.counters), 1)
        return self.cast(
            self.any_element(x) if kind == "data" else self.scalar(I32, self.choose.pick([1, 0])), I1
        )

    def branch(self, x):
        if self.depth >= 2:
            return None
        condition, arms = self.flag(x), []
        for _ in range(2):
            with self.scope([x]) as block:
                value = x if self.choose.one_in(4) else self._update(x)
                block.lines.append(f"scf.yield {self.typed(value)}")
            arms.append((block, value))
        result = self.new(x.shape, x.element, max(value.bound for _, value in arms))

        def step(known):
            block, value = arms[0 if known[condition] else 1]
            block.run(known)
            known[result] = known[value]

        text = f"scf.if {condition} -> ({self.types(x)}) {{\n{arms[0][0]}}} else {{\n{arms[1][0]}}}"
        return self.statement(text, [result], step)[0]
