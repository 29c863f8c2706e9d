"""Random Triton kernels, as TTIR."""

import math

import numpy as np

from . import elements
from .accesses import Accesses
from .builder import commas
from .choices import MOST_ELEMENTS
from .control import MOST_TRIPS
from .elements import I1, I32, STORED
from .program import Program, any_device


class Kernel(Accesses):
    is_shared = False  # whether its programs exchange values, and so need a core each

    def moves(self):
        own = {self.scan: 1, self.join_or_split: 1, self.save: 2, self.take: 1, self.share: 1}
        return super().moves() | own

    def _rearranged(self, op, x, shape, compute, attributes=""):
        result = self.new(shape, x.element, x.bound)
        return self.emit(
            f"{op} {x}{attributes} : {self.types(x)} -> {self.types(result)}", result, compute, x
        )

    def splat(self, scalar, shape):
        return self._rearranged("tt.splat", scalar, shape, lambda array: np.broadcast_to(array, shape))

    def iota(self, extent):
        text = f"tt.make_range {{end = {extent} : i32, start = 0 : i32}} : tensor<{extent}xi32>"
        return self.emit(text, self.new([extent], I32, extent), lambda: np.arange(extent))

    def _expand(self, x, axis):
        shape = (*x.shape[:axis], 1, *x.shape[axis:])
        return self._rearranged(
            "tt.expand_dims", x, shape, lambda a: a.reshape(shape), f" {{axis = {axis} : i32}}"
        )

    def broadcast(self, value, shape, dims):
        for axis in range(len(shape)):
            if axis not in dims:
                value = self._expand(value, axis)
        if value.shape == shape:
            return value
        return self._rearranged("tt.broadcast", value, shape, lambda array: np.broadcast_to(array, shape))

    def transpose(self, value, order):
        shape, attributes = [value.shape[dim] for dim in order], f" {{order = array<i32: {commas(order)}>}}"
        return self._rearranged("tt.trans", value, shape, lambda array: array.transpose(order), attributes)

    def reshape(self, value, shape):
        return self._rearranged("tt.reshape", value, shape, lambda array: array.reshape(shape))

    def _combined(self, op, attributes, values, combine, results, compute):
        scalars = [self.new(None, value.element) for value in [*values, *values]]
        region, _, _ = self.region(scalars, combine, f"{op}.return")
        text = f'"{op}"({commas(values)}) <{{{attributes}}}> ({region}) : ({self.types(*values)}) -> ({self.types(*results)})'
        return self.emit(text, results, compute, *values)

    def reduce(self, values, axis, combine, identities, compute, bounds):
        shape = values[0].shape[:axis] + values[0].shape[axis + 1 :] or None
        results = [self.new(shape, value.element, bound) for value, bound in zip(values, bounds, strict=True)]
        return self._combined("tt.reduce", f"axis = {axis} : i32", values, combine, results, compute)

    def scan(self, x):
        axis, reverse = self.choose.pick(reversed(range(x.rank))), self.choose.one_in(3)
        if x.shape[axis] > 200:
            return None
        op, x, bound = self.foldable(x, x.shape[axis])

        def compute(array):
            slabs = list(np.moveaxis(array, axis, 0))[:: -1 if reverse else 1]
            for at in range(1, len(slabs)):
                slabs[at] = elements.evaluate(op, x.element, slabs[at - 1], slabs[at])
            return [np.stack(slabs[:: -1 if reverse else 1], axis)]

        attributes, result = (
            f"axis = {axis} : i32, reverse = {I1.literal(reverse)}",
            self.new(x.shape, x.element, bound),
        )
        return self._combined(
            "tt.scan", attributes, [x], lambda a, b: [self.apply(op, a, b)], [result], compute
        )[0]

    def matmul(self, a, b, start, bound):
        result = self.new(start.shape, start.element, bound)
        text = f"tt.dot {a}, {b}, {start} : {self.types(a)} * {self.types(b)} -> {self.types(result)}"
        return self.emit(text, result, lambda x, y, z: np.einsum("...mk,...kn", x, y) + z, a, b, start)

    def any_element(self, value):
        while value.shape is not None:
            value = self.fold(value)
        return value

    def join_or_split(self, x):
        if x.rank > 1 and x.shape[-1] == 2:
            halves = [self.new(x.shape[:-1], x.element, x.bound) for _ in range(2)]
            self.emit(
                f"tt.split {self.typed(x)} -> {self.types(halves[0])}",
                halves,
                lambda a: np.moveaxis(a, -1, 0),
                x,
            )
            return self.binary(*halves)
        if x.rank >= 4 or 2 * x.size > MOST_ELEMENTS:
            return None
        y = self.partner(x.shape, x.element)
        result = self.new((*x.shape, 2), x.element, max(x.bound, y.bound))
        text = f"tt.join {x}, {y} : {self.types(x)} -> {self.types(result)}"
        return self.emit(text, result, lambda a, b: np.stack([a, b], -1), x, y)

    def take(self, x):
        axis = self.choose.pick(reversed(range(x.rank)))
        at = self.clamp(self.partner(x.shape, I32), 0, x.shape[axis] - 1)
        result = self.new(x.shape, x.element, x.bound)
        text = f"tt.gather {x}[{at}] {{axis = {axis} : i32}} : ({self.types(x, at)}) -> {self.types(result)}"
        return self.emit(text, result, lambda array, index: np.take_along_axis(array, index, axis), x, at)

    def share(self, x):
        """An inter-tile sum over groups of consecutive programs."""
        if self.depth or len(self.grid) > 1 or not 1 < self.grid[0] <= 5 or x.element == I1:
            return None
        size = 2 if self.grid[0] == 4 else self.grid[0]
        x = self.summable(x, size)
        zeros, result = self.constant(0, x.element, x.shape), self.new(x.shape, x.element, x.bound * size)
        slices = commas(
            f"{{g = {core // size} : i64, k = {core % size} : i64}}" for core in range(self.grid[0])
        )
        text = (
            f"tt.inter_tile_reduce partials({self.typed(x)}) identities({self.typed(zeros)}) "
            f'axis = "k" mode = "all_reduce" combiner = "add" {{coreIdToWkSlice = [{slices}], '
            f"numWkSlicesPerDim = {{g = {self.grid[0] // size} : i64, k = {size} : i64}}}} -> ({self.types(x)})"
        )

        def step(known):
            first = int(known[self.ids[0]]) // size * size
            known[result] = x.element.round(
                sum(other[x] for other in known["programs"][first : first + size])
            )

        self.is_shared = True
        return self.statement(text, [result], step)[0]

    def trips(self):
        if self.choose.one_in(4):
            return self.apply("arith.remsi", self.choose.pick(self.ids), MOST_TRIPS + 1)
        return super().trips()

    def flag(self, x):
        return self.condition(self.choose.pick(self.ids), 1) if self.choose.one_in(3) else super().flag(x)

    def body(self):
        shape = self.choose.shape(self.choose.pick([2, 2, 2, 1, 3]))
        if math.prod(value.bound for value in self.ids) > 8:
            shape = tuple(min(n, most) for n, most in zip(shape[::-1], (65, 3, 2), strict=False))[::-1]
        self.pool.append(self.fresh(shape, self.choose.pick(STORED)))
        self.grow(self.choose.pick([0, 1, 1, 2, 2, 3, 3, 4, 5]))
        for value in self.results():
            self.store(value)

    def persistent_body(self):
        """Each program loops over its share of the tiles: every so many, or a run of them."""
        (program,), count = self.ids, self.choose.pick([3, 2, 5, 7])
        total = self.scalar(I32, count, self.sizes != "run-time")
        programs = self.emit("tt.get_num_programs x : i32", self.new(None, I32), lambda: self.grid[0])
        first, last, stride = program, total, programs
        if self.choose.one_in(2):
            share = self.apply("arith.ceildivsi", total, programs)
            first, stride = self.apply("arith.muli", program, share), self.constant(1, I32)
            last = self.apply("arith.minsi", self.apply("arith.addi", first, share), total)
        tile = self.new(None, I32, count)
        self.ids = [tile]
        with self.scope() as block:
            self.body()
        self.ids = [program]

        def step(known):
            for at in range(known[first], known[last], known[stride]):
                known[tile] = np.array(at)
                block.run(known)

        self.statement(f"scf.for {tile} = {first} to {last} step {stride} : i32 {{\n{block}}}", [], step)

    def answer(self):
        """Runs all programs, each top-level op in turn, so that an inter-tile sum finds its partials."""
        memory = {name: array.copy() for name, (array, _) in self.inputs.items() if array.shape}
        programs = []
        for ids in np.ndindex(self.grid[::-1]):
            programs.append(
                {**memory, **dict(zip(self.ids, map(np.array, ids[::-1]), strict=True)), "programs": programs}
            )
        for step in self.entry.steps:
            for known in programs:
                step(known)
        return memory


def kernel(choose):
    builder = Kernel(choose)
    if len(builder.grid) == 1 and choose.one_in(4):
        builder.persistent_body()
    else:
        builder.body()
    with np.errstate(all="ignore"):
        expected = builder.answer()
    flags = {"layouts": builder.layouts, "grid": builder.grid, "bind": builder.bind, **builder.nan_flags()}
    if builder.is_host:
        flags["data_layout"] = "host"
    inputs = {name: array.astype(element.dtype) for name, (array, element) in builder.inputs.items()}
    text = f"tt.func public @kernel({commas(builder.signature)}) {{\n{builder.entry}  tt.return\n}}\n"
    return Program(text, flags, inputs, expected, {} if builder.is_shared else any_device(choose))
