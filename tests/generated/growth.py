"""Grows a random program, one step at a time. Subclasses spell the structured ops, and add their own."""

import itertools
import math
from abc import ABC, abstractmethod

import numpy as np

from . import elements
from .builder import Builder
from .choices import MOST_ELEMENTS
from .elements import F32, I1, I32, I64, STORED

MOST_PRODUCTS = 150_000
FLOAT_BINARY = ("addf", "mulf", "subf", "maximumf", "minimumf", "maxnumf", "minnumf", "addf", "divf")
INTEGER_BINARY = ("addi", "muli", "subi", "maxsi", "minsi", "maxui", "minui", "andi", "ori", "xori")
DIVISIONS = ("divsi", "remsi", "floordivsi", "ceildivsi", "divui", "remui")


class Grower(Builder, ABC):
    def __init__(self, choose):
        super().__init__(choose)
        self.random = np.random.default_rng(choose.pick(range(1000)))
        self.has_specials = choose.one_in(3)
        self.inputs = {}  # arrays and scalars by argument name, with their element types
        self.pool = []  # the tensors in scope

    @abstractmethod
    def fresh(self, shape, element):
        """A tensor of new data."""

    @abstractmethod
    def scalar(self, element, number):
        """A scalar argument."""

    @abstractmethod
    def splat(self, scalar, shape): ...

    @abstractmethod
    def iota(self, extent): ...

    @abstractmethod
    def broadcast(self, value, shape, dims):
        """`dims` says where in `shape` the value's dims go."""

    @abstractmethod
    def transpose(self, value, order): ...

    @abstractmethod
    def reshape(self, value, shape): ...

    @abstractmethod
    def reduce(self, values, axis, combine, identities, compute, bounds):
        """`combine(left..., right...)` writes the combiner; `compute` is the whole reduction in NumPy."""

    @abstractmethod
    def matmul(self, a, b, start, bound): ...

    def moves(self):
        """Each takes a tensor and gives another, or None if it does not apply. The numbers are weights."""
        return {
            self.unary: 2,
            self.binary: 6,
            self.convert: 3,
            self.crowd: 1,
            self.choose_between: 2,
            self.fold: 5,
            self.center: 2,
            self.fold_pair: 1,
            self.contract: 3,
            self.spread: 2,
            self.permute: 3,
            self.regroup: 3,
        }

    def grow(self, steps):
        for _ in range(steps):
            operand = self.choose.pick(reversed(self.pool)) if self.choose.one_in(5) else self.pool[-1]
            result = self.choose.weighted(self.moves())(operand) or self.binary(operand)
            if result.shape is None:
                result = self.choose.pick([lambda scalar: scalar, self.binary, self.unary, self.convert])(
                    result
                )
                result = self.splat(result, self.choose.shape(1))
            self.pool.append(result)
        return self.pool[-1]

    def results(self):
        """What the program must give out: its last tensor, and a few that nothing else reads."""
        unused = [value for value in self.pool[:-1] if not value.is_used]
        extra = [self.choose.pick(self.pool)] if self.choose.one_in(5) else []
        return [self.pool[-1], *unused[:2], *extra]

    def nan_flags(self):
        """A program in which NumPy met no NaN may say so. Its spare lanes still hold some."""
        return {"assume_no_nan": True} if not self.met_nan and self.choose.one_in(4) else {}

    def data(self, shape, element):
        """Small whole numbers, so that float arithmetic is exact. Gives the array and its bound."""
        most = self.choose.pick(
            [3, 1, 9, 3] if element.is_float else [9, 100, 9, min(element.exact, 1 << 31) - 1]
        )
        # Data of one sign shows a maximum or a minimum that wrongly starts from zero.
        low, high = self.choose.pick([(-most, most), (-most, most), (-most - 1, -1), (1, most)])
        array = element.round(self.random.integers(low, high + 1, shape))
        if element.is_float and self.has_specials:
            for special in self.random.choice([np.nan, np.inf, -np.inf], self.random.integers(3)):
                array.flat[self.random.integers(array.size)] = special
        return array, max(-low, high)

    def number(self, element):
        specials = [0.5, math.inf, -math.inf, math.nan] if element.is_float and self.has_specials else []
        return self.choose.pick([1, 0, 2, -1, -3, *specials])

    def partner(self, shape, element):
        """A second operand: new data, an earlier tensor made to fit, a constant, a scalar or an index."""
        if shape is None:
            is_argument = element in STORED and self.choose.one_in(4)
            return self.scalar(element, 2) if is_argument else self.constant(self.number(element), element)
        kind = self.choose.weighted({"new": 3, "old": 5, "row": 2, "constant": 1, "scalar": 1, "index": 1})
        if kind == "old" and (fits := [x for x in reversed(self.pool) if placings(x.shape, shape)]):
            value = self.choose.pick(fits)
            dims = self.choose.pick(placings(value.shape, shape))
            if list(dims) != sorted(dims):
                value = self.transpose(value, np.argsort(dims).tolist())
            return self._widened(self.cast(value, element), shape, sorted(dims))
        if kind == "constant":
            return self.constant(self.number(element), element, shape)
        stored = element if element in STORED and not self.choose.one_in(6) else self.choose.pick(STORED)
        if kind == "scalar":
            return self.splat(self.cast(self.scalar(stored, self.choose.pick([2, -1, 3])), element), shape)
        dims = range(len(shape))
        if shape and kind == "index":
            dim = self.choose.pick(dims)
            return self._widened(self.cast(self.iota(shape[dim]), element), shape, [dim])
        dims = self.choose.some(dims) if shape and kind == "row" else dims
        return self._widened(self.cast(self.fresh([shape[d] for d in dims], stored), element), shape, dims)

    def _widened(self, value, shape, dims):
        return value if value.shape == tuple(shape) else self.broadcast(value, tuple(shape), list(dims))

    def divisor(self, shape, element):
        return self.apply("arith.maxsi", self.partner(shape, element), 1)

    # Elementwise moves. They take scalars too, and so fill the bodies of generics.

    def unary(self, x):
        if not x.element.is_float:
            return self.apply("arith.xori", x, -1) if x.element == I1 else self.apply("math.absi", x)
        op = self.choose.pick(["arith.negf", "math.absf", "math.exp", "math.sqrt", "math.floor", "math.ceil"])
        if op != "math.exp":
            return self.apply(op, x)
        # Implementations of exp differ in the last place. None of these powers is near a whole number.
        result = self.apply("math.floor", self.apply(op, self.tame(x, 3)))
        result.bound = 20
        return result

    def binary(self, x, y=None):
        if x.element.is_float:
            op = self.choose.pick(FLOAT_BINARY)
        elif x.element == I1:
            op = self.choose.pick(["andi", "ori", "xori"])
        elif y is None and self.choose.one_in(4):
            return self.apply(f"arith.{self.choose.pick(DIVISIONS)}", x, self.divisor(x.shape, x.element))
        elif y is None and self.choose.one_in(8):
            amount = self.apply("arith.andi", self.partner(x.shape, x.element), 7)
            return self.apply(f"arith.{self.choose.pick(['shli', 'shrsi', 'shrui'])}", x, amount)
        else:
            op = self.choose.pick(INTEGER_BINARY)
        y = y or self.partner(x.shape, x.element)
        if self.choose.one_in(3):
            x, y = y, x
        # The sign of a zero depends on the order of a sum, so no divisor may show it.
        result = self.apply(f"arith.{op}", x, self.apply("math.absf", y) if op == "divf" else y)
        # A product that may be rounded is kept from the next add, with which it may be fused.
        return self.apply("math.floor", result) if op == "mulf" and result.bound == math.inf else result

    def crowd(self, x):
        """Keeps more values alive at once than there are registers."""
        if x.element == I1 or not self.choose.one_in(3):
            return None
        values = [x]
        for _ in range(self.choose.pick([6, 18])):
            values.append(self.binary(values[-1], self.constant(self.number(x.element), x.element, x.shape)))
        total = values.pop()
        for value in reversed(values):
            total = self.apply("arith.subf" if x.element.is_float else "arith.subi", value, total)
        return total

    def convert(self, x):
        if not x.element.is_float and x.element.bits <= 16 and self.choose.one_in(4):
            wide = self.cast(x, I64)
            return self.cast(self.apply(f"arith.{self.choose.pick(['addi', 'maxsi', 'subi'])}", wide, 5), I32)
        return self.cast(x, self.choose.pick(element for element in (*STORED, I1) if element != x.element))

    def condition(self, x, y):
        predicates = elements.FLOAT_PREDICATES if x.element.is_float else elements.INTEGER_PREDICATES
        return self.compare(self.choose.pick(predicates), x, y)

    def choose_between(self, x):
        if x.element == I1:
            element = self.choose.pick(STORED)
            return self.select(x, self.partner(x.shape, element), self.partner(x.shape, element))
        y = self.partner(x.shape, x.element)
        kind = self.choose.pick(["same", "other", "mask"])
        mask = self.partner(x.shape, I1) if kind == "other" else self.condition(x, y)
        return mask if kind == "mask" else self.select(mask, *self.choose.shuffled([x, y]))

    # Reductions and contractions

    def foldable(self, x, count):
        """A combiner, and the operand in a form that it reduces exactly."""
        ops = list(elements.combiners(x.element))
        op = self.choose.pick([ops[0], ops[0], *ops])
        x = self.summable(x, count) if op == "arith.addf" else self.tame(x, 1) if op == "arith.mulf" else x
        bound = {"addf": x.bound * count, "addi": x.bound * count, "muli": math.inf}.get(op[6:], x.bound)
        return op, x, 2 * bound if op[6:] in ("andi", "ori", "xori") else bound

    def fold(self, x, axis=None):
        if not x.rank:
            return None
        axis = self.choose.pick(reversed(range(x.rank))) if axis is None else axis
        op, x, bound = self.foldable(x, x.shape[axis])
        return self.reduce(
            [x],
            axis,
            lambda a, b: [self.apply(op, a, b)],
            [elements.combiners(x.element)[op]],
            lambda array: [elements.fold(op, x.element, array, axis)],
            [bound],
        )[0]

    def center(self, x):
        """Combines a tensor with a statistic of itself, as softmax and the normalizations do."""
        if not x.rank:
            return None
        axis = self.choose.pick(reversed(range(x.rank)))
        statistic = self.fold(x, axis)
        if statistic.shape is None:
            spread = self.splat(statistic, x.shape)
        else:
            spread = self.broadcast(statistic, x.shape, [dim for dim in range(x.rank) if dim != axis])
        return self.binary(self.cast(x, spread.element), spread)

    def fold_pair(self, x):
        """A reduction with two results: an argmax, or two plain ones side by side."""
        if not x.rank or x.element == I1:
            return None
        axis = self.choose.pick(reversed(range(x.rank)))
        results = self._argmax(x, axis) if self.choose.one_in(2) else self._side_by_side(x, axis)
        first, second = self.choose.shuffled(results)
        if first.shape is not None and self.choose.one_in(2):
            self.pool.append(first)
        return second

    def _side_by_side(self, x, axis):
        other = self.partner(x.shape, self.choose.pick(STORED))
        ops, values, bounds = zip(*[self.foldable(v, x.shape[axis]) for v in (x, other)], strict=True)
        pairs = list(zip(ops, [value.element for value in values], strict=True))
        return self.reduce(
            values,
            axis,
            lambda a, b, c, d: [self.apply(ops[0], a, c), self.apply(ops[1], b, d)],
            [elements.combiners(element)[op] for op, element in pairs],
            lambda *arrays: [elements.fold(*pair, v, axis) for pair, v in zip(pairs, arrays, strict=True)],
            bounds,
        )

    def _argmax(self, x, axis):
        is_float = x.element.is_float
        if is_float:
            x = self.apply("arith.maxnumf", x, -math.inf)  # with NaN the combiner would not commute

        def combine(a, i, b, j):
            tie = self.apply(
                "arith.andi", self.compare("oeq" if is_float else "eq", a, b), self.compare("slt", i, j)
            )
            wins = self.apply("arith.ori", self.compare("ogt" if is_float else "sgt", a, b), tie)
            return [self.select(wins, a, b), self.select(wins, i, j)]

        return self.reduce(
            [x, self._widened(self.iota(x.shape[axis]), x.shape, [axis])],
            axis,
            combine,
            [-math.inf if is_float else -x.element.exact, I32.exact - 1],
            lambda array, _: [array.max(axis), array.argmax(axis)],
            [x.bound, x.shape[axis]],
        )

    def factors(self, a, b, count):
        """Two operands whose `count` products sum exactly, the type to sum in, and a bound on the sum."""
        element = a.element
        if not element.is_float:
            return a, b, self.choose.pick([I32, element]), math.inf
        if count * a.bound * b.bound >= element.exact // 2 or self.choose.one_in(3):
            element = F32
        most = math.isqrt((element.exact // 2 - 1) // count)
        if element != a.element or count * a.bound * b.bound >= element.exact // 2:
            a, b = self.tame(a, most), self.tame(b, most)
        return a, b, element, count * a.bound * b.bound

    def start(self, shape, element):
        """What a sum starts from."""
        if not self.choose.one_in(3):
            return self.constant(0, element, shape)
        start = self.partner(shape, element)
        return self.tame(start, 100) if element.is_float else start

    def contract(self, x):
        if x.rank not in (2, 3) or x.element == I1:
            return None
        *batch, rows, columns = x.shape
        most = min(MOST_PRODUCTS // x.size, MOST_ELEMENTS // (math.prod(batch) * max(rows, columns)))
        free = self.choose.extent(most)
        if self.choose.one_in(3):
            a, b = self.partner((*batch, free, rows), x.element), x
        else:
            a, b = x, self.partner((*batch, columns, free), x.element)
        a, b, element, bound = self.factors(a, b, a.shape[-1])
        start = self.start((*a.shape[:-1], b.shape[-1]), element)
        return self.matmul(a, b, start, bound + start.bound)

    # Moves that only rearrange

    def spread(self, x):
        if x.rank >= 4:
            return None
        at, extent = self.choose.pick(range(x.rank + 1)), self.choose.extent(MOST_ELEMENTS // x.size)
        dims = [dim for dim in range(x.rank + 1) if dim != at]
        return self.broadcast(x, (*x.shape[:at], extent, *x.shape[at:]), dims)

    def permute(self, x):
        return self.transpose(x, self.choose.shuffled(reversed(range(x.rank)))) if x.rank > 1 else None

    def regroup(self, x):
        if not x.rank:
            return None
        shape, at = list(x.shape), self.choose.pick(range(x.rank))
        kind = self.choose.pick(["merge", "split", "both"])
        if kind != "split" and x.rank > 1:
            at = min(at, x.rank - 2)
            shape[at : at + 2] = [shape[at] * shape[at + 1]]
        if (kind != "merge" or x.rank == 1) and len(shape) < 4:
            factor = self.choose.pick(n for n in range(1, 130) if shape[at] % n == 0)
            shape[at : at + 1] = self.choose.shuffled([factor, shape[at] // factor])
        return self.reshape(x, tuple(shape))


def placings(small, large):
    """The ways to give each dim of `small` a dim of `large` with its extent."""
    ways = itertools.permutations(range(len(large)), len(small))
    return [dims for dims in ways if all(large[dim] == n for dim, n in zip(dims, small, strict=True))]
