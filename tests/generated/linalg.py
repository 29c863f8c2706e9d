"""Spells the moves of `growth` in linalg and the other upstream dialects."""

import numpy as np

from .builder import Value, commas
from .control import MOST_TRIPS, ControlFlow
from .elements import I32, INDEX, STORED

NAMED = {
    **{f"arith.{op}{kind}": op for op in ("add", "sub", "mul") for kind in "fi"},
    **{f"arith.{op}{kind}": op for op in ("max", "min") for kind in ("imumf", "si")},
    **{"arith.divf": "div", "arith.divsi": "div", "arith.divui": "div_unsigned", "arith.negf": "negf"},
    **{"math.absf": "abs", "math.exp": "exp", "math.sqrt": "sqrt", "math.floor": "floor"},
}


def affine_map(loops, results):
    """Results are loop numbers, or the text of expressions."""
    results = [result if isinstance(result, str) else f"d{result}" for result in results]
    return f"affine_map<({commas(f'd{loop}' for loop in range(loops))}) -> ({commas(results)})>"


def over_loops(array, dims, loops):
    """An operand whose dims are those loops, as an array that broadcasts over all loops."""
    return np.expand_dims(array.transpose(np.argsort(dims)), [d for d in range(loops) if d not in dims])


class Linalg(ControlFlow):
    counter = INDEX

    def __init__(self, choose):
        super().__init__(choose)
        self.layouts, self.bind, self.arguments = {}, {}, {}
        self.scalars = {}  # the values of scalar arguments, which the bodies of generics may read
        self.has_hints = choose.one_in(3)

    def hint(self, shape, element):
        if not (shape and self.has_hints and element in STORED and self.choose.one_in(4)):
            return ""
        return f' {{stickwise.layout = "{self.choose.layout(len(shape), element, cores=True)}"}}'

    # Arguments and results

    def port(self, key, value):
        """The type of an argument or result. Its layout, if it gets one, is an attribute or a flag."""
        if not value.shape or self.choose.one_in(4):
            return self.types(value)
        layout = self.choose.layout(value.rank, value.element, cores=True)
        if self.choose.one_in(3):
            return f'{self.types(value)} {{stickwise.layout = "{layout}"}}'
        self.layouts[key] = layout
        return self.types(value)

    def argument(self, shape, element, array, bound):
        name = f"arg{len(self.arguments)}"
        value = Value(f"%{name}", shape, element, bound)
        self.arguments[value] = f"%{name}: {self.port(name, value)}"
        self.inputs[name] = (element.round(array), element)
        return value

    def fresh(self, shape, element):
        shape = tuple(shape)
        if shape and self.counters and self.is_static(shape) and self.choose.one_in(2):
            dim = self.choose.pick(range(len(shape)))
            whole = (*shape[:dim], shape[dim] * MOST_TRIPS, *shape[dim + 1 :])
            offsets = [0] * len(shape)
            offsets[dim] = self.apply("arith.muli", self.choose.pick(self.counters), shape[dim])
            source = self.argument(whole, element, *self.data(whole, element))
            return self.extract(source, offsets, shape, [1] * len(shape))
        array, bound = self.data(shape, element)
        if self.arguments and array.size <= 200 and self.is_static(shape) and self.choose.one_in(6):
            literal = np.vectorize(element.literal, otypes=[object])(array).tolist()
            text = f"arith.constant dense<{str(literal).replace(chr(39), '')}> : {self.type(shape, element)}"
            return self.emit(text, self.new(shape, element, bound), lambda: array)
        return self.argument(shape, element, array, bound)

    def scalar(self, element, number):
        value = self.argument(None, element, number, max(abs(number), 1))
        self.scalars[value] = element.round(number)
        if self.choose.one_in(2):
            self.bind[value.name[1:]] = number
        return value

    def divisor(self, shape, element):
        """Data that is never zero, although the spare lanes beside it are."""
        if shape is None:
            return super().divisor(shape, element)
        return self.argument(shape, element, self.random.integers(1, 8, shape), 7)

    # Spelling

    def is_static(self, shape):
        return not any(n in self.dynamic for n in shape)

    def _sizes(self, shape):
        return commas(self.dynamic.get(n, n) for n in shape)

    def empty(self, shape, element):
        sizes = commas(self.dynamic[n] for n in shape if n in self.dynamic)
        return self.emit(
            f"tensor.empty({sizes}) : {self.type(shape, element)}", self.new(shape, element), lambda: 0
        )

    def _operands_of(self, inputs, outputs):
        return f"{f'ins({self.typed(*inputs)}) ' if inputs else ''}outs({self.typed(*outputs)})"

    def named(self, op, inputs, output, attributes=""):
        attributes = attributes or self.hint(output.shape, output.element)
        return f"linalg.{op}{attributes} {self._operands_of(inputs, [output])} -> {self.types(output)}"

    def generic(self, inputs, outputs, maps, iterators, body):
        """Gives the op's text, the scalars that it yields, and a function that runs its body."""
        scalars = [self.new(None, value.element, value.bound) for value in [*inputs, *outputs]]
        region, yielded, run = self.region(scalars, body, "linalg.yield")
        kinds = commas('"reduction"' if kind == "r" else '"parallel"' for kind in iterators)
        hint = self.hint(outputs[0].shape, outputs[0].element) if len(outputs) == 1 else ""
        text = (
            f"linalg.generic {{indexing_maps = [{commas(affine_map(len(iterators), dims) for dims in maps)}], "
            f"iterator_types = [{kinds}]}} {self._operands_of(inputs, outputs)}{hint and ' attrs =' + hint} "
            f"{region} -> ({self.types(*outputs)})"
        )
        return text, yielded, run

    def spell(self, op, operands, result):
        if result.shape is None or op not in NAMED or not self.choose.one_in(3):
            return super().spell(op, operands, result)
        return self.named(NAMED[op], operands, self.empty(result.shape, result.element))

    def constant(self, number, element, shape=None):
        if shape is not None and (not self.is_static(shape) or self.choose.one_in(2)):
            return self.splat(self.constant(number, element), shape)
        return super().constant(number, element, shape)

    # The structured ops that kernels have too

    def splat(self, scalar, shape):
        text = self.named("fill", [scalar], self.empty(shape, scalar.element))
        result = self.new(shape, scalar.element, scalar.bound)
        return self.emit(text, result, lambda array: np.broadcast_to(array, shape), scalar)

    def loop_index(self, dim, shape):
        index = over_loops(np.arange(shape[dim]), [dim], len(shape))
        return self.emit(f"linalg.index {dim} : index", self.new(None, INDEX, shape[dim]), lambda: index)

    def iota(self, extent):
        output = self.empty([extent], I32)
        text, _, _ = self.generic(
            [], [output], [[0]], "p", lambda _: [self.cast(self.loop_index(0, [extent]), I32)]
        )
        return self.emit(text, self.new([extent], I32, extent), lambda: np.arange(extent))

    def copied(self, x, shape, op, attribute, dims, compute):
        """A rearrangement, as the named op or as a generic that reads `x` at `dims`."""
        output = self.empty(shape, x.element)
        if op and not self.choose.one_in(3):
            text = f"linalg.{op} {self._operands_of([x], [output])} {attribute}{self.hint(shape, x.element)}"
        else:
            text, _, _ = self.generic(
                [x], [output], [dims, range(len(shape))], "p" * len(shape), lambda a, _: [a]
            )
        return self.emit(text, self.new(shape, x.element, x.bound), compute, x)

    def broadcast(self, value, shape, dims):
        added = [dim for dim in range(len(shape)) if dim not in dims]
        return self.copied(
            value,
            shape,
            "broadcast",
            f"dimensions = {added}",
            dims,
            lambda a: np.broadcast_to(np.expand_dims(a, added), shape),
        )

    def transpose(self, value, order):
        shape, dims = [value.shape[dim] for dim in order], np.argsort(order)
        return self.copied(
            value, shape, "transpose", f"permutation = {order}", dims, lambda a: a.transpose(order)
        )

    def reshape(self, value, shape):
        if shape == value.shape:
            return value
        small, large = sorted([value.shape, shape], key=len)
        if len(small) == len(large):
            at = next(dim for dim in range(len(shape)) if shape[dim] != value.shape[dim])
            merged = self.reshape(value, (*shape[:at], shape[at] * shape[at + 1], *shape[at + 2 :]))
            return merged and self.reshape(merged, shape)
        at = next(
            d for d in range(len(small)) if small == (*large[:d], large[d] * large[d + 1], *large[d + 2 :])
        )
        if (small[at] in self.dynamic) == self.is_static(large[at : at + 2]):
            return None
        groups = [[d] if d < at else [d, d + 1] if d == at else [d + 1] for d in range(len(small))]
        result = self.new(shape, value.element, value.bound)
        if shape == small:
            text = f"tensor.collapse_shape {value} {groups}"
        else:
            text = f"tensor.expand_shape {value} {groups} output_shape [{self._sizes(shape)}]"
        text += f"{self.hint(shape, value.element)} : {self.types(value)} into {self.types(result)}"
        return self.emit(text, result, lambda array: array.reshape(shape), value)

    def reduction(self, values, starts, axes, combine):
        """The text of a `linalg.reduce`, or of the generic that it stands for."""
        loops = range(values[0].rank)
        if self.choose.one_in(2):
            kept, kinds = [d for d in loops if d not in axes], ["r" if d in axes else "p" for d in loops]
            return self.generic(values, starts, [loops] * len(values) + [kept] * len(starts), kinds, combine)[
                0
            ]
        region, _, _ = self.region(
            [self.new(None, x.element) for x in [*values, *starts]], combine, "linalg.yield"
        )
        region = region.replace("{\n^bb0", "", 1).replace("):\n", ") {\n", 1)
        return f"linalg.reduce {self._operands_of(values, starts)} dimensions = {list(axes)} {region}"

    def reduce(self, values, axis, combine, identities, compute, bounds):
        shape = values[0].shape[:axis] + values[0].shape[axis + 1 :]
        starts = [self.constant(n, x.element, shape) for n, x in zip(identities, values, strict=True)]
        results = [self.new(shape, x.element, bound) for x, bound in zip(values, bounds, strict=True)]
        return self.emit(self.reduction(values, starts, [axis], combine), results, compute, *values)

    def matmul(self, a, b, start, bound):
        text = self.named("matmul" if a.rank == 2 else "batch_matmul", [a, b], start)
        result = self.new(start.shape, start.element, bound)
        return self.emit(text, result, lambda x, y, z: np.einsum("...mk,...kn", x, y) + z, a, b, start)

    def any_element(self, value):
        at = [self.constant(self.choose.pick([0, n - 1, n // 2]), INDEX) for n in value.shape]
        return self.element_at(value, at)

    def element_at(self, table, at):
        text = f"tensor.extract {table}[{commas(at)}] : {self.types(table)}"
        return self.emit(
            text, self.new(None, table.element, table.bound), lambda a, *index: a[index], table, *at
        )

    def sliced(self, offsets, sizes, strides):
        """The text of a box, and a function that gives its NumPy slices."""

        def slices(known):
            starts = [int(known[at]) if isinstance(at, Value) else at for at in offsets]
            return tuple(
                slice(at, at + (n - 1) * s + 1, s) for at, n, s in zip(starts, sizes, strides, strict=True)
            )

        return f"[{commas(offsets)}] [{self._sizes(sizes)}] {strides}", slices

    def extract(self, x, offsets, sizes, strides, shape=None):
        box, slices = self.sliced(offsets, sizes, strides)
        result = self.new(sizes if shape is None else shape, x.element, x.bound)
        text = f"tensor.extract_slice {x}{box}{self.hint(result.shape, x.element)} : {self.types(x)} to {self.types(result)}"

        def step(known):
            known[result] = known[x][slices(known)].reshape(result.shape)

        return self.statement(text, [result], step)[0]
