"""A kernel's arguments, descriptors, loads and stores."""

import math
from dataclasses import dataclass

import numpy as np

from .builder import Value, commas
from .choices import lanes_of
from .control import ControlFlow
from .elements import I1, I8, I32, I64

GRIDS = ((1,), (2,), (3,), (2,), (4,), (1,), (2, 2), (3, 2), (5,), (3,), (2, 1, 2), (35,))
MOST_STORED = 60_000
PHYS_OPS = {"": 0, "floordiv": 1, "mod": 2, "splat": 3}


@dataclass
class Descriptor:
    value: Value  # its NumPy side is a view of the array
    block: tuple[int, ...]
    padding: float

    @property
    def type(self):
        return f"!tt.tensordesc<{'x'.join(map(str, self.block))}x{self.value.element}>"


def window(array, offsets, block):
    """The part of a block that is inside an array: as slices of the array, and as slices of the block."""
    spans = [
        (int(at), min(max(int(at), 0), n), max(min(int(at) + size, n), 0))
        for at, size, n in zip(offsets, block, array.shape, strict=True)
    ]
    if any(low >= high for _, low, high in spans):
        return (slice(0),) * len(block), (slice(0),) * len(block)
    return tuple(slice(low, high) for _, low, high in spans), tuple(
        slice(low - at, high - at) for at, low, high in spans
    )


def read(descriptor, array, offsets):
    block = np.full(descriptor.block, descriptor.padding, array.dtype)
    outer, inner = window(array, offsets, descriptor.block)
    block[inner] = array[outer]
    return block


def write(descriptor, array, offsets, block):
    outer, inner = window(array, offsets, descriptor.block)
    array[outer] = block.reshape(descriptor.block)[inner]


class Accesses(ControlFlow):
    counter = I32

    def __init__(self, choose):
        super().__init__(choose)
        self.grid = choose.pick(GRIDS)
        self.layouts, self.bind, self.signature = {}, {}, []
        self.laid_out = choose.pick([4, 4, 3, 0])  # of four descriptors, so many have a layout
        self.sizes = choose.weighted({"constant": 4, "bound": 3, "run-time": 1})
        self.is_host = choose.one_in(12)
        self.ids = [self.new(None, I32, n) for n in self.grid]
        for axis, value in zip("xyz", self.ids, strict=False):
            self.block.lines.append(f"{value.name} = tt.get_program_id {axis} : i32")

    # Arguments and descriptors

    def argument(self, type_text, array, element):
        name = f"arg{len(self.signature)}"
        self.signature.append(f"%{name}: {type_text}")
        self.inputs[name] = (array, element)
        return name

    def scalar(self, element, number, bind=None):
        if bind is None and self.choose.one_in(3):
            return self._load_scalar(element, number)
        name = self.argument(element, element.round(number), element)
        if self.choose.one_in(2) if bind is None else bind:
            self.bind[name] = number
        value = Value(f"%{name}", None, element, max(abs(number), 1))
        self.entry.steps.insert(0, lambda known: known.update({value: element.round(number)}))
        return value

    def _load_scalar(self, element, number):
        array, at = element.round([0, 0, 0]), self.choose.pick(range(3))
        array[at] = number
        name = self.argument(f"!tt.ptr<{element}>", array, element)
        pointer = self._advanced(f"%{name}", self.constant(at, I32), element)
        text = f"tt.load {pointer} : !tt.ptr<{element}>"
        return self.emit(text, self.new(None, element, abs(number)), lambda: number)

    def _advanced(self, pointer, offset, element):
        text = f"tt.addptr {pointer}, {offset} : !tt.ptr<{element}>, i32"
        return self.emit(text, self.new(None, I64), lambda: 0)

    def describe(self, shape, block, element, batch=None):
        """A descriptor on a new array. With `batch`, each of that program id's values has its own array."""
        laid_out = self.choose.pick(range(4)) < self.laid_out
        pitch = shape[-1] + (0 if laid_out else self.choose.pick([0, 0, 0, 3]))
        count = int(batch.bound) if batch else 1
        array, bound = self.data((count, *shape[:-1], pitch), element)
        name = self.argument(f"!tt.ptr<{element}>", array if batch else array[0], element)
        has_nan = element.is_float and self.has_specials and self.choose.one_in(3)
        descriptor = Descriptor(self.new(None, element, bound), tuple(block), math.nan if has_nan else 0)

        with self.inside(self.block if self.choose.one_in(4) else self.entry):
            if self.sizes == "constant":
                sizes = [self.constant(n, I32) for n in shape]
            else:
                sizes = [self.scalar(I32, n, self.sizes == "bound" or self.choose.one_in(2)) for n in shape]
            strides = [self.constant(1, I32)]
            for size in [sizes[-1] if pitch == shape[-1] else pitch, *sizes[-2::-1]][
                : len(shape) - (not batch)
            ]:
                strides.insert(0, self.apply("arith.muli", strides[0], size))
            pointer = f"%{name}"
            if batch:
                pointer = self._advanced(pointer, self.apply("arith.muli", batch, strides.pop(0)), element)
            strides = [
                self.emit(f"arith.extsi {x} : i32 to i64", self.new(None, I64), int, x) for x in strides
            ]
            text = f"tt.make_tensor_descriptor {pointer}, [{commas(sizes)}], [{commas(strides)}]"
            text += f"{' {padding = 2 : i32}' * has_nan} : !tt.ptr<{element}>, {descriptor.type}"

            def step(known):
                held = known[name][int(known[batch])] if batch else known[name]
                known[descriptor.value] = held[..., : shape[-1]]

            self.statement(text, [descriptor.value], step)
            if laid_out:
                self._lay_out(name, descriptor)
        return descriptor

    def _lay_out(self, name, descriptor):
        rank, element = len(descriptor.block), descriptor.value.element
        if not self.choose.one_in(3):
            self.layouts[name] = self.choose.layout(rank, element)
            return
        axes = self.choose.axes(rank, lanes_of(element))
        columns = zip(*[(dim, PHYS_OPS[kind], width) for dim, kind, width in axes], strict=True)
        arrays = [
            f"phys_{key} = array<i64: {commas(column)}>"
            for key, column in zip(("src", "op", "arg"), columns, strict=True)
        ]
        self.block.lines.append(
            f"tts.tensor_layout {descriptor.value} {{{commas(arrays)}}} : {descriptor.type}"
        )

    def placement(self, block, movers, overlap):
        """Offsets for a block, and an array shape that it mostly falls in.

        `movers` pairs counters with the dims that they advance; unless `overlap`, by whole blocks.
        """
        offsets, shape = [], []
        for dim, size in enumerate(block):
            shift = self.choose.pick([0] * 12 + [1, 5, -1] + ([32, 64, -33] if size >= 16 else []))
            offset = self.scalar(I32, shift) if self.choose.one_in(12) else self.constant(shift, I32)
            reach = size
            for counter in [counter for counter, moved in movers if moved == dim]:
                stride = self.choose.pick([reach, reach, reach, 1, min(32, 2 * size)]) if overlap else reach
                offset = self.apply("arith.addi", self.apply("arith.muli", counter, stride), offset)
                reach += stride * (int(counter.bound) - 1)
            end = reach + max(shift, 0)
            ends = [end, end, end, end - 1, end + 3, end - size // 2, end - size, -(-end // 64) * 64]
            offsets.append(offset)
            shape.append(max(self.choose.pick(ends if size >= 16 else ends[:-1]), 1))
        return offsets, shape

    def _movers(self, block, counters):
        movers, size = [], math.prod(block)
        for counter in counters:
            if size * counter.bound <= MOST_STORED and not self.choose.one_in(4):
                movers.append((counter, self.choose.pick(range(len(block)))))
                size *= counter.bound
        return movers

    # Loads and stores

    def fresh(self, shape, element):
        shape = tuple(shape)
        if len(shape) >= 2 and shape[0] <= 33 and self.choose.one_in(10):
            return self._gather(shape, element)
        block = (1, *shape) if len(shape) < 4 and self.choose.one_in(10) else shape
        batch = (
            self.ids[-1] if self.ids[-1].bound <= 3 and not self.depth and self.choose.one_in(10) else None
        )
        offsets, extents = self.placement(block, self._movers(block, self.ids + self.counters), overlap=True)
        return self.load(self.describe(extents, block, element, batch), offsets, shape)

    def load(self, descriptor, offsets, shape):
        result = self.new(shape, descriptor.value.element, descriptor.value.bound)
        text = f"tt.descriptor_load {descriptor.value}[{commas(offsets)}] : {descriptor.type} -> {self.types(result)}"
        return self.emit(
            text,
            result,
            lambda array, *at: read(descriptor, array, at).reshape(shape),
            descriptor.value,
            *offsets,
        )

    def _rows_and_column(self, shape, height, element):
        (column,), (width,) = self.placement(shape[1:2], [], overlap=True)
        return self.describe((height, width, *shape[2:]), (1, *shape[1:]), element), column

    def _gather(self, shape, element):
        rows = self.tame(self.fresh(shape[:1], I32), 100)
        descriptor, column = self._rows_and_column(shape, self.choose.pick([8, 3, 33]), element)
        result, zeros = self.new(shape, element, descriptor.value.bound), [0] * (len(shape) - 2)
        text = f"tt.descriptor_gather {descriptor.value}[{rows}, {column}] : ({descriptor.type}, {self.types(rows, column)}) -> {self.types(result)}"
        return self.emit(
            text,
            result,
            lambda array, at, left: np.concatenate(
                [read(descriptor, array, [row, left, *zeros]) for row in at]
            ),
            descriptor.value,
            rows,
            column,
        )

    def _linear_id(self):
        """A number that no other program has, and how many such numbers there are."""
        linear = self.ids[-1]
        for value in self.ids[-2::-1]:
            linear = self.apply("arith.addi", self.apply("arith.muli", linear, value.bound), value)
        return linear, math.prod(value.bound for value in self.ids)

    def _scatter(self, x):
        count, (linear, programs) = x.shape[0], self._linear_id()
        last = self.apply("arith.addi", self.apply("arith.muli", linear, count), count - 2)
        rows = self.apply("arith.subi", self.splat(last, (count,)), self.iota(count))  # backwards, down to -1
        descriptor, column = self._rows_and_column(x.shape, max(count * programs - 2, 1), x.element)
        text = f"tt.descriptor_scatter {descriptor.value}[{rows}, {column}], {x} : {descriptor.type}, {self.types(rows, column, x)}"

        def step(known):
            for row, data in zip(known[rows], known[x], strict=True):
                write(descriptor, known[descriptor.value], [row, known[column], *[0] * (x.rank - 2)], data)

        self.statement(text, [], step)

    def _store_scalar(self, x):
        at, programs = self._linear_id()
        name = self.argument(f"!tt.ptr<{x.element}>", x.element.round([7] * programs), x.element)
        text = f"tt.store {self._advanced(f'%{name}', at, x.element)}, {x} : !tt.ptr<{x.element}>"
        self.statement(text, [], lambda known: known[name].put(known[at], known[x]))

    def store(self, x):
        """Stores to a new array, in which no two programs meet. May give a function that loads the block back."""
        x = self.cast(x, I8) if x.element == I1 else x
        if x.rank >= 2 and x.shape[0] <= 33 and self.choose.one_in(10):
            return self._scatter(x)
        if x.rank == 1 and self.choose.one_in(10):
            return self._store_scalar(self.any_element(x))
        if x.rank < 4 and self.choose.one_in(6):
            x = self.reshape(x, (1, *x.shape))
        batch = (
            self.ids[-1] if self.ids[-1].bound <= 3 and not self.depth and self.choose.one_in(10) else None
        )
        movers = [(value, self.choose.pick(range(x.rank))) for value in self.ids if value is not batch]
        offsets, extents = self.placement(
            x.shape, movers + self._movers(x.shape, self.counters), overlap=False
        )
        descriptor = self.describe(extents, x.shape, x.element, batch)
        if self.choose.one_in(6):
            x = self.binary(x, self.load(descriptor, offsets, x.shape))
        descriptor.value.bound = math.inf if self.depth else max(descriptor.value.bound, x.bound)

        def step(known):
            write(descriptor, known[descriptor.value], [known[at] for at in offsets], known[x])

        text = f"tt.descriptor_store {descriptor.value}[{commas(offsets)}], {x} : {descriptor.type}, {self.types(x)}"
        self.statement(text, [], step)
        return lambda: self.load(descriptor, offsets, x.shape)

    def save(self, x):
        """Goes through memory, as authors do with scratch buffers, or stores under a condition."""
        if not self.choose.one_in(3):
            reload = self.store(x)
            return reload() if reload else None
        condition = self.flag(x)
        with self.scope() as block:
            self.store(x)
        self.statement(
            f"scf.if {condition} {{\n{block}}}", [], lambda known: known[condition] and block.run(known)
        )
        return None
