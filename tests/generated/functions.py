"""Random functions on tensors, in linalg and the other upstream dialects."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from . import elements
from .builder import commas
from .choices import MOST_ELEMENTS
from .control import MOST_TRIPS
from .elements import I1, I8, I32, INDEX, STORED
from .growth import MOST_PRODUCTS
from .linalg import Linalg, affine_map, over_loops
from .program import Program, any_device


class Function(Linalg):
    def moves(self):
        slices = {self.slice: 3, self.insert: 2, self.pad: 2, self.concatenate: 1, self.flip: 1}
        generics = {self.fused: 3, self.fold_many: 2, self.fold_in_order: 1, self.einsum: 2, self.look_up: 1}
        return super().moves() | slices | generics | {self.slide: 2, self.update_two: 1}

    # Generics of other kinds

    def _parallel(self, inputs, maps, shape, body):
        """An elementwise generic. `body(scalars...)` gives a scalar, which is cast to the result's type."""
        output, loops = self.empty(shape, self.choose.pick(STORED)), len(shape)
        text, (yielded,), run = self.generic(
            inputs,
            [output],
            [*maps, range(loops)],
            "p" * loops,
            lambda *s: [self.cast(body(*s[:-1]), output.element)],
        )
        result = self.new(shape, output.element, yielded.bound)

        def step(known):
            arrays = [over_loops(known[x], dims, loops) for x, dims in zip(inputs, maps, strict=True)]
            known[result] = np.broadcast_to(run(known, *arrays, None)[0], shape)

        return self.statement(text, [result], step)[0]

    def flip(self, x):
        if not x.rank or not self.is_static(x.shape):
            return None
        axis = self.choose.pick(range(x.rank))
        dims = [f"{n - 1} - d{dim}" if dim == axis else dim for dim, n in enumerate(x.shape)]
        return self.copied(x, x.shape, None, None, dims, lambda array: np.flip(array, axis))

    def update_two(self, x):
        """A generic with two results, which reads what its outputs held."""
        if not x.rank or x.element == I1:
            return None
        dims, loops = self.choose.shuffled(range(x.rank)), range(x.rank)
        y = self.partner(tuple(x.shape[dim] for dim in dims), self.choose.pick(STORED))
        z = self.partner(x.shape, x.element)

        def body(c, a, b):
            a = self.binary(a, c)
            return [a, self.binary(b, self.cast(a, b.element))]

        text, yielded, run = self.generic([z], [x, y], [loops, loops, dims], "p" * x.rank, body)
        results = [
            self.new(v.shape, v.element, scalar.bound) for v, scalar in zip((x, y), yielded, strict=True)
        ]

        def compute(c, a, b):
            a, b = run(dict(self.scalars), c, a, over_loops(b, dims, x.rank))
            return a, b.transpose(dims)

        first, second = self.choose.shuffled(self.emit(text, results, compute, z, x, y))
        self.pool.append(first)
        return second

    def fused(self, x):
        """Several ops in one body, on operands that its maps transpose and broadcast."""
        if not x.rank:
            return None
        dims = self.choose.shuffled(range(x.rank))
        shape = [x.shape[dim] for dim in np.argsort(dims)]
        others = self.choose.shuffled(self.choose.some(range(x.rank)))
        y = self.partner(tuple(shape[dim] for dim in others), self.choose.pick([x.element, *STORED]))

        def body(a, b):
            a = self.binary(a, self.cast(b, a.element))
            for _ in range(self.choose.pick(range(3))):
                a = self.choose.pick([self.unary, self.binary, self.convert, self.choose_between])(a)
            if self.choose.one_in(3):
                a = self.binary(a, self.cast(self.loop_index(self.choose.pick(dims), shape), a.element))
            return a

        return self._parallel([x, y], [dims, others], shape, body)

    def look_up(self, x):
        """An embedding: `tensor.extract` in a body, at an index that is data."""
        if not x.rank:
            return None
        axis = self.choose.pick(range(x.rank))
        count = self.choose.extent(MOST_ELEMENTS * x.shape[axis] // x.size)
        rows = self.argument((count,), I32, self.random.integers(0, x.shape[axis], count), x.shape[axis])
        shape = (*x.shape[:axis], count, *x.shape[axis + 1 :])

        def body(row):
            at = [
                self.cast(row, INDEX) if dim == axis else self.loop_index(dim, shape) for dim in range(x.rank)
            ]
            return self.element_at(x, at)

        return self._parallel([rows], [[axis]], shape, body)

    def fold_many(self, x):
        """A reduction over several dims, from a start that is no identity or from a bare `tensor.empty`."""
        if not x.rank:
            return None
        axes = tuple(self.choose.some(range(x.rank)))
        shape = tuple(n for dim, n in enumerate(x.shape) if dim not in axes)
        op, x, bound = self.foldable(x, x.size // math.prod(shape))
        is_bare = op in ("arith.addf", "arith.addi", "arith.maximumf", "arith.minsi") and self.choose.one_in(
            4
        )
        start = self.empty(shape, x.element) if is_bare else self.tame(self.partner(shape, x.element), 9)
        text = self.reduction(
            [x], [start], axes, lambda a, b: [self.apply(op, *self.choose.shuffled([a, b]))]
        )

        def compute(array, first):
            folded = elements.fold(op, x.element, array, axes)
            return folded if is_bare else elements.evaluate(op, x.element, folded, first)

        result = self.new(shape, x.element, bound if is_bare else elements.OPS[op][1](bound, start.bound))
        return self.emit(text, result, compute, x, start)

    def fold_in_order(self, x):
        """A reduction whose combiner does not commute, so that any other order gives another answer."""
        axes = self.choose.some(range(x.rank)) if x.rank else []
        if not axes or x.element == I1 or math.prod(x.shape[axis] for axis in axes) > 200:
            return None
        kept = [dim for dim in range(x.rank) if dim not in axes]
        start = self.partner(tuple(x.shape[dim] for dim in kept), x.element)

        def combine(a, total):
            total.bound = math.inf
            if self.choose.one_in(2):
                return [self.select(self.cast(a, I1), a, total)]  # the last positive element
            if x.element.is_float:
                return [self.apply("arith.subf", a, total)]
            return [self.apply("arith.addi", self.apply("arith.muli", total, 3), a)]

        kinds = ["r" if dim in axes else "p" for dim in range(x.rank)]
        text, _, run = self.generic([x], [start], [range(x.rank), kept], kinds, combine)

        def compute(array, total):
            for slab in array.transpose([*axes, *kept]).reshape(-1, *start.shape):
                (total,) = run(dict(self.scalars), slab, total)
            return total

        return self.emit(text, self.new(start.shape, x.element), compute, x, start)

    def einsum(self, x):
        """Any contraction of two operands: matvec, dot, outer and transposed products among them."""
        if not x.rank or x.element == I1:
            return None
        summed = self.choose.some(range(x.rank))
        kept = [dim for dim in range(x.rank) if dim not in summed]
        extents, others = list(x.shape), summed + [dim for dim in kept if self.choose.one_in(4)]
        if self.choose.one_in(2) and len(others) < 4:
            largest = max(math.prod(extents[dim] for dim in dims) for dims in (kept, others))
            extents.append(self.choose.extent(min(MOST_PRODUCTS // x.size, MOST_ELEMENTS // largest)))
            kept, others = [*kept, x.rank], [*others, x.rank]
        maps = [list(range(x.rank)), self.choose.shuffled(others), self.choose.shuffled(kept)]
        _, second, shape = (tuple(extents[dim] for dim in dims) for dims in maps)
        count = math.prod(extents[dim] for dim in summed)
        a, b, element, bound = self.factors(x, self.partner(second, x.element), count)
        start = self.start(shape, element)
        written = commas(affine_map(len(extents), dims) for dims in maps)
        text = self.named("contract", [a, b], start, f" indexing_maps = [{written}]")
        result = self.new(shape, element, bound + start.bound)
        return self.emit(
            text, result, lambda p, q, r: np.einsum(p, maps[0], q, maps[1], maps[2]) + r, a, b, start
        )

    def slide(self, x):
        """A convolution or a pooling over one or two dims, with strides and dilations, channels first or last."""
        if x.rank == 2 or (x.rank == 3 and self.choose.one_in(2)):
            x = self.reshape(x, (1, *x.shape))
        if x is None or x.rank < 3 or x.element == I1:
            return None
        count, is_last = x.rank - 2, self.choose.one_in(2)
        axes, channel = (range(1, count + 1), x.rank - 1) if is_last else (range(2, x.rank), 1)
        taps, strides, dilations = (
            [self.choose.pick(n) for _ in axes] for n in ([2, 3, 1], [1, 2], [1, 1, 2])
        )
        spans, shape = [(n - 1) * gap + 1 for n, gap in zip(taps, dilations, strict=True)], list(x.shape)
        for axis, span, stride in zip(axes, spans, strides, strict=True):
            shape[axis] = (shape[axis] - span) // stride + 1
        if min(shape) < 1:
            return None
        attributes = f" {{strides = dense<{strides}> : tensor<{count}xi64>, dilations = dense<{dilations}> : tensor<{count}xi64>}}"
        space, window = "hw"[-count:], "pq"[-count:]
        image = f"n{space}c" if is_last else f"nc{space}"

        def windows(array):
            steps = [1] * axes[0] + strides + [1] * is_last + dilations
            return sliding_window_view(array, spans, axes)[tuple(slice(None, None, step) for step in steps)]

        if self.choose.one_in(2):
            start = self.partner(tuple(shape), x.element)
            text = self.named(f"pooling_{image}_max", [x, self.empty(taps, x.element)], start, attributes)
            result, inner = self.new(shape, x.element, max(x.bound, start.bound)), tuple(range(-count, 0))
            return self.emit(
                text, result, lambda a, first: np.maximum(windows(a).max(inner), first), x, start
            )
        channels, products = shape[channel], math.prod(taps) * math.prod(shape)
        filters = shape[channel] = self.choose.extent(
            min(MOST_PRODUCTS // products, MOST_ELEMENTS * channels // x.size)
        )
        kernel, extents = (
            (f"{space}cf", (*taps, channels, filters))
            if is_last
            else (f"fc{space}", (filters, channels, *taps))
        )
        a, b, element, bound = self.factors(x, self.fresh(extents, x.element), math.prod(taps) * channels)
        start = self.start(tuple(shape), element)
        text = self.named(f"conv_{count}d_{image}_{kernel}", [a, b], start, attributes)
        subscripts = f"{image}{window},{kernel.replace(space, window)}->{image.replace('c', 'f')}"
        result = self.new(shape, element, bound + start.bound)
        return self.emit(text, result, lambda p, q, r: np.einsum(subscripts, windows(p), q) + r, a, b, start)

    # Slices

    def _box(self, shape):
        """Offsets, sizes and strides of a part of a tensor. An offset may be a run-time value."""
        offsets, sizes, strides = [0] * len(shape), list(shape), [1] * len(shape)
        for dim in self.choose.some(range(len(shape))):
            strides[dim] = self.choose.pick([1, 1, 1, 1, 2, 3])
            sizes[dim] = self.choose.extent((shape[dim] - 1) // strides[dim] + 1)
            room = shape[dim] - 1 - (sizes[dim] - 1) * strides[dim]
            offsets[dim] = self.choose.pick([0, room, *(n for n in (1, 32, 64) if n <= room)])
            if self.counters and self.choose.one_in(2):
                offsets[dim] = self.apply(
                    "arith.muli", self.choose.pick(self.counters), room // (MOST_TRIPS - 1)
                )
            elif self.choose.one_in(8):
                offsets[dim] = self.cast(self.scalar(I32, offsets[dim]), INDEX)
        return offsets, tuple(sizes), strides

    def _reduced(self, sizes):
        return tuple(n for n in sizes if n != 1) if 1 in sizes and self.choose.one_in(2) else sizes

    def slice(self, x):
        if not x.rank:
            return None
        offsets, sizes, strides = self._box(x.shape)
        return self.extract(x, offsets, sizes, strides, self._reduced(sizes))

    def insert(self, x):
        if not x.rank:
            return None
        offsets, sizes, strides = self._box(x.shape)
        part = self.partner(self._reduced(sizes), x.element)
        box, slices = self.sliced(offsets, sizes, strides)
        result = self.new(x.shape, x.element, max(x.bound, part.bound))

        def step(known):
            known[result] = known[x].copy()
            known[result][slices(known)] = known[part].reshape(sizes)

        text = f"tensor.insert_slice {part} into {x}{box} : {self.types(part)} into {self.types(x)}"
        return self.statement(text, [result], step)[0]

    def _stays_static(self, before, after):
        return all(a == b or self.is_static((a, b)) for a, b in zip(before, after, strict=True))

    def pad(self, x):
        if not x.rank:
            return None
        widths = [(0, 0)] * x.rank
        for dim in self.choose.some(range(x.rank)):
            widths[dim] = (self.choose.pick([0, 1, 2, 32]), self.choose.pick([1, 0, 3, 31]))
        shape, (low, high) = (
            [n + a + b for n, (a, b) in zip(x.shape, widths, strict=True)],
            zip(*widths, strict=True),
        )
        if math.prod(shape) > 2 * MOST_ELEMENTS or not self._stays_static(x.shape, shape):
            return None
        filler = self.constant(self.number(x.element), x.element)
        region, _, _ = self.region(
            [self.new(None, INDEX) for _ in shape], lambda *_: [filler], "tensor.yield"
        )
        result = self.new(shape, x.element, max(x.bound, filler.bound))
        text = f"tensor.pad {x} low{list(low)} high{list(high)} {region} : {self.types(x)} to {self.types(result)}"
        return self.emit(text, result, lambda array, n: np.pad(array, widths, constant_values=n), x, filler)

    def concatenate(self, x):
        if not x.rank:
            return None
        axis = self.choose.pick(range(x.rank))
        extent = self.choose.extent(MOST_ELEMENTS * x.shape[axis] // x.size)
        other, shape = ((*x.shape[:axis], n, *x.shape[axis + 1 :]) for n in (extent, extent + x.shape[axis]))
        parts = self.choose.shuffled([x, self.partner(other, x.element)])
        result = self.new(shape, x.element, max(part.bound for part in parts))
        text = f"tensor.concat dim({axis}) {commas(parts)} : ({self.types(*parts)}) -> {self.types(result)}"
        return self.emit(text, result, lambda *arrays: np.concatenate(arrays, axis), *parts)


def function(choose):
    builder = Function(choose)
    shape, element = choose.shape(choose.pick([2, 2, 2, 1, 3, 3, 4])), choose.pick(STORED)
    if choose.one_in(10):
        # Every extent of that size is then dynamic, so that types which must agree still do.
        dims = {shape[dim]: dim for dim in choose.some(range(len(shape))) if shape[dim] > 1}
        builder.dynamic = {extent: builder.new(None, INDEX) for extent in dims}
        for extent, dim in dims.items():
            text = f"tensor.dim %arg0, {builder.constant(dim, INDEX)} : {builder.type(shape, element)}"
            builder.emit(text, builder.dynamic[extent], lambda extent=extent: extent)
    builder.pool.append(builder.fresh(shape, element))
    builder.grow(choose.pick([1, 1, 2, 2, 3, 3, 4, 5]))
    results = [builder.cast(x, I8) if x.element == I1 else x for x in builder.results()]
    ports = [builder.port(f"result{position}", x) for position, x in enumerate(results)]

    known = {
        value: array for value, (array, _) in zip(builder.arguments, builder.inputs.values(), strict=True)
    }
    with np.errstate(all="ignore"):
        builder.entry.run(known)
    expected = {value.name[1:]: known[value] for value in builder.arguments if value.shape is not None}
    expected |= {f"result{position}": known[x] for position, x in enumerate(results)}
    inputs = {name: array.astype(element.dtype) for name, (array, element) in builder.inputs.items()}
    text = (
        f"func.func @function({commas(builder.arguments.values())}) -> ({commas(ports)}) {{\n"
        f"{builder.entry}  return {builder.typed(*results)}\n}}\n"
    )
    return Program(
        text,
        {"layouts": builder.layouts, "bind": builder.bind, **builder.nan_flags()},
        inputs,
        expected,
        any_device(choose),
    )
