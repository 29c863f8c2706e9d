"""Writes a program twice at once: as MLIR text, and as NumPy steps that give its answer."""

import math
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from . import elements
from .elements import F32, I1, I32, INDEX, Element


@dataclass(eq=False)
class Value:
    """An SSA value; a scalar has the shape None.

    A finite `bound` promises that every element is NaN, infinite, or a whole number of at most that
    magnitude. That is what lets a float sum be exact in any order.
    """

    name: str
    shape: tuple[int, ...] | None
    element: Element
    bound: float = math.inf
    is_used: bool = False

    def __str__(self):
        self.is_used = True
        return self.name

    @property
    def rank(self):
        return len(self.shape or ())

    @property
    def size(self):
        return math.prod(self.shape or ())


@dataclass
class Block:
    lines: list = field(default_factory=list)
    steps: list = field(default_factory=list)  # each updates a dict from values to arrays

    def run(self, known):
        for step in self.steps:
            step(known)

    def __str__(self):
        return "".join(f"  {line}\n" for text in self.lines for line in text.splitlines())


def commas(items):
    return ", ".join(map(str, items))


class Builder:
    """The ops that kernels and functions spell alike. Each works on scalars and on tensors."""

    def __init__(self, choose):
        self.choose = choose
        self.entry = self.block = Block()
        self.dynamic = {}  # the extents that types write as `?`, each with the value that holds it
        self.met_nan = False
        self._count = 0

    def type(self, shape, element):
        if shape is None:
            return str(element)
        return f"tensor<{''.join('?x' if n in self.dynamic else f'{n}x' for n in shape)}{element}>"

    def types(self, *values):
        return commas(self.type(value.shape, value.element) for value in values)

    def typed(self, *values):
        return f"{commas(values)} : {self.types(*values)}"

    def hint(self, shape, element):
        """The attributes of an op with such a result."""
        return ""

    def new(self, shape, element, bound=math.inf):
        self._count += 1
        shape = None if shape is None else tuple(shape)
        return Value(f"%v{self._count}", shape, element, max(bound, 1) if bound < element.exact else math.inf)

    def statement(self, text, results, step):
        names = commas(result.name for result in results)
        self.block.lines.append(f"{names} = {text}" if results else text)
        self.block.steps.append(step)
        return results

    def emit(self, text, results, compute, *operands):
        """Adds an op. `compute` takes the operands' arrays, and gives those of the result or results."""
        many = isinstance(results, list)

        def step(known):
            arrays = compute(*[known[operand] for operand in operands])
            for result, array in zip(results, arrays, strict=True) if many else [(results, arrays)]:
                known[result] = result.element.round(array)
            self.met_nan |= any(np.isnan(known[value]).any() for value in operands)

        self.statement(text, results if many else [results], step)
        return results

    @contextmanager
    def inside(self, block=None):
        outer, self.block = self.block, block or Block()
        yield self.block
        self.block = outer

    def region(self, arguments, body, terminator):
        """The text of a region that takes scalars, its results, and a function that runs it on arrays."""
        with self.inside() as block:
            results = body(*arguments)
            block.lines.append(f"{terminator} {self.typed(*results)}")

        def run(known, *arrays):
            known.update(zip(arguments, arrays, strict=True))
            block.run(known)
            return [known[result] for result in results]

        header = commas(f"{argument}: {self.types(argument)}" for argument in arguments)
        return f"{{\n^bb0({header}):\n{block}}}", results, run

    def constant(self, number, element, shape=None):
        literal = element.literal(number)
        if shape is not None:
            text = f"arith.constant dense<{literal}> : {self.type(shape, element)}"
        else:
            text = f"arith.constant {literal}" + ("" if element == I1 else f" : {element}")
        bound = 1 if not math.isfinite(number) else abs(number) if number == int(number) else math.inf
        return self.emit(text, self.new(shape, element, bound), lambda: np.full(shape or (), number))

    def _operands(self, first, others):
        like = (first.element, first.shape)
        return [first, *(x if isinstance(x, Value) else self.constant(x, *like) for x in others)]

    def spell(self, op, operands, result):
        return f"{op} {commas(operands)}{self.hint(result.shape, result.element)} : {self.types(result)}"

    def apply(self, op, first, *others):
        """An op of `elements.OPS`. Operands after the first may be numbers."""
        operands, element = self._operands(first, others), first.element
        result = self.new(first.shape, element, elements.OPS[op][1](*[x.bound for x in operands]))
        text = self.spell(op, operands, result)
        return self.emit(text, result, lambda *arrays: elements.evaluate(op, element, *arrays), *operands)

    def compare(self, predicate, a, b):
        a, b = self._operands(a, [b])
        text = f"arith.cmp{'f' if a.element.is_float else 'i'} {predicate}, {a}, {b} : {self.types(a)}"
        return self.emit(
            text, self.new(a.shape, I1, 1), lambda x, y: elements.holds(predicate, a.element, x, y), a, b
        )

    def select(self, condition, a, b):
        result = self.new(a.shape, a.element, max(a.bound, b.bound))
        types = self.types(a) if condition.shape is None else self.types(condition, a)
        return self.emit(f"arith.select {condition}, {a}, {b} : {types}", result, np.where, condition, a, b)

    def clamp(self, value, low, high, keep_nan=True):
        suffix = "si" if not value.element.is_float else "imumf" if keep_nan else "numf"
        result = self.apply(f"arith.min{suffix}", self.apply(f"arith.max{suffix}", value, low), high)
        if value.element.is_float and value.bound == math.inf:
            result = self.apply("math.floor", result)
        result.bound = max(abs(low), abs(high), 1)
        return result

    def tame(self, value, bound):
        """The value, clamped to whole numbers within `bound` if it may hold others."""
        return value if value.bound <= bound else self.clamp(value, -min(bound, 100), min(bound, 100))

    def summable(self, value, count):
        """The value, widened or clamped so that a sum of `count` elements and a small start is exact."""
        if not value.element.is_float:
            return value
        if value.bound * count >= value.element.exact // 2 and (
            count >= value.element.exact // 4 or self.choose.one_in(2)
        ):
            value = self.cast(value, F32)
        return self.tame(value, (value.element.exact // 2 - 1) // count)

    def cast(self, value, element):
        source, bound = value.element, value.bound
        if source == element:
            return value
        if element == I1:
            return self.compare("ogt" if source.is_float else "sgt", value, 0)
        if INDEX in (source, element) and I32 not in (source, element):
            return self.cast(self.cast(value, I32), element)
        if source.is_float and element.is_float:
            if source.bits == element.bits:
                return self.cast(self.cast(value, F32), element)
            op = "extf" if source.bits < element.bits else "truncf"
        elif source.is_float:
            # Converting NaN, or a number that does not fit, is undefined.
            op, bound = self.choose.pick(["fptosi", "fptosi", "fptoui"]), 100
            value = self.clamp(value, 0 if op == "fptoui" else -bound, bound, keep_nan=False)
        elif INDEX in (source, element):
            op = "index_cast"
        elif not element.is_float and element.bits < source.bits:
            op = "trunci"
        else:
            unsigned = self.choose.one_in(4) != (source == I1) and source.bits < 32
            op = [["extsi", "extui"], ["sitofp", "uitofp"]][element.is_float][unsigned]
            bound = (1 << source.bits) - 1 if unsigned else min(bound, source.exact)
            if element.is_float and source.bits >= 32:
                value = self.tame(value, F32.exact)  # NumPy would round larger ones twice
                bound = value.bound
        result = self.new(value.shape, element, bound)
        text = f"arith.{op} {value}{self.hint(value.shape, element)} : {self.types(value)} to {self.types(result)}"
        compute = source.unsigned if op in ("extui", "uitofp") else np.asarray
        return self.emit(text, result, compute, value)
