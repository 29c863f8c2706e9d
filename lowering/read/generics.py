"""Reads a `linalg.generic`: into formulas if it is elementwise, else into a nest."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod

from mlir import ir

from ...dialects import StickwiseError, evaluate
from ...normalize.ops import LAYOUT, block_of, is_used, string
from ..combiners import combiner_of
from ..elements import ITEMSIZE
from ..index import ONE, ZERO, Atom, Index, Substitution, clamp, constant, in_order, index_of, recombined
from ..operations import cycles_of
from ..program import Loop, Output, axis, repeat
from ..values import Indices, Node, accumulator, lookup, postorder, replace_nodes, substitute
from .arithmetic import Scalar, apply, as_node, bounds, constant_of, fits, running_sum, too_wide
from .tensors import Builder, Hint, Patch, Tensor, hint_of

# A formula up to this weight is computed again wherever it is used.
LIGHT = 2
# A formula is put in memory before it grows past this weight, which keeps compile time linear.
HEAVY = 48

Known = Mapping[ir.Value, object]


class Generics:
    """`ops` counts the vector cycles of all that has been read, at full lanes, for the roofline."""

    def __init__(self, build: Builder, known: Known, stick_bytes: int) -> None:
        self.build, self.known, self.stick_bytes = build, known, stick_bytes
        self.ops = 0.0
        self._maps: dict[tuple[ir.Attribute, tuple[int, ...]], list[Indices]] = {}
        self._bare: dict[ir.Attribute, tuple[int, list[tuple[int, int, int]]]] = {}

    def read(self, op: ir.Operation, operands: Sequence[Tensor]) -> list[Tensor]:
        count = len(operands) - len(op.results)
        outs = list(operands[count:])
        loops = self._loops(op, operands)
        if any(loop.extent.high <= 0 for loop in loops):
            return outs
        maps = self._coordinates(op, loops)
        outs = _with_hints(outs, maps[count:], string(op, LAYOUT))
        parts = [_part_written(out, spot) for out, spot in zip(outs, maps[count:], strict=True)]
        results = self._results(
            op,
            loops,
            [*operands[:count], *(part.source for part in parts)],
            [*maps[:count], *(_within(part, spot) for part, spot in zip(parts, maps[count:], strict=True))],
        )
        return [
            new if part.source is out else out.patched(part._replace(source=new), str(op.location))
            for out, part, new in zip(outs, parts, results, strict=True)
        ]

    def _results(
        self, op: ir.Operation, loops: Sequence[Loop], operands: Sequence[Tensor], maps: Sequence[Indices]
    ) -> list[Tensor]:
        where, count = str(op.location), len(operands) - len(op.results)
        outs = operands[count:]
        written = [_written(coordinates, out) for coordinates, out in zip(maps[count:], outs, strict=True)]
        regular = written[0] is not None and all(each == written[0] for each in written)
        loops = [
            loop._replace(reduction=loop.extent is not ONE and loop.var not in (written[0] or ()))
            for loop in loops
        ]
        running = not regular or any(loop.reduction for loop in loops)

        arguments: dict[ir.Value, Scalar] = {}
        for number, argument in enumerate(block_of(op).arguments):
            operand = operands[number]
            if number >= count and running:
                arguments[argument] = accumulator(number - count, operand.element)
            elif is_used(argument):
                if running and _is_reused(operand, maps[number], loops):
                    operand = self.build.copy(operand, where)
                arguments[argument] = _scalar(operand.at(maps[number]))
        values, sums = self._body(op, loops, arguments)
        steps = prod(loop.size for loop in loops if loop.reduction) if regular else None
        reach = (
            _running_bounds(values, [out.at(out.coordinates) for out in outs], steps, sums) if running else []
        )

        if not regular:
            return self._one_by_one(loops, outs, maps[count:], values, where)
        results = zip(outs, maps[count:], values, strict=True)
        if not running:
            return [_formula(*result) for result in results]
        storages = [self.build.allocate(out) for out in outs]
        outputs = [
            Output(storage.buffer, storage.indices(coordinates), value, out.at(coordinates))
            for storage, (out, coordinates, value) in zip(storages, results, strict=True)
        ]
        self.build.nest(loops, outputs, where)
        for storage, known in zip(storages, reach, strict=True):
            storage.buffer.bounds = known
        return [out.within(storage) for out, storage in zip(outs, storages, strict=True)]

    def _loops(self, op: ir.Operation, operands: Sequence[Tensor]) -> list[Loop]:
        attribute = op.attributes["indexing_maps"]
        if attribute not in self._bare:
            maps = _maps_of(attribute)
            bare = [
                (ir.AffineDimExpr(result).position, number, dim)
                for number, each in enumerate(maps)
                for dim, result in enumerate(each.results)
                if isinstance(result, ir.AffineDimExpr)
            ]
            self._bare[attribute] = maps[0].n_dims, bare
        rank, bare = self._bare[attribute]
        found = {loop: (operands[number], dim) for loop, number, dim in bare}
        return [
            Loop(axis(loop, found[loop][0].sizes[found[loop][1]]), found[loop][0].extents[found[loop][1]])
            for loop in range(rank)
        ]

    def _coordinates(self, op: ir.Operation, loops: Sequence[Loop]) -> list[Indices]:
        key = op.attributes["indexing_maps"], tuple(loop.size for loop in loops)
        if key not in self._maps:
            positions = [loop.var.index for loop in loops]
            self._maps[key] = [affine(each, positions) for each in _maps_of(key[0])]
        return self._maps[key]

    def _body(
        self, op: ir.Operation, loops: Sequence[Loop], values: dict[ir.Value, Scalar]
    ) -> tuple[list[Node], dict[Node, ir.Operation]]:
        """What the body yields, and its 64-bit additions to a running value, which are yet to be checked."""

        def value_of(value: ir.Value) -> Scalar:
            found = values.get(value) or self.known[value]
            assert isinstance(found, Tensor | Index | Node)
            return found.at(()) if isinstance(found, Tensor) else found

        variables = frozenset(loop.var for loop in loops)
        made: list[Node] = []
        sums: dict[Node, ir.Operation] = {}
        *inner, end = (each.operation for each in block_of(op).operations)
        for each in inner:
            result: Scalar
            if each.name == "linalg.index":
                result = loops[ir.IntegerAttr(each.attributes["dim"]).value].var.index
            elif each.name == "arith.constant":
                result = constant_of(each.attributes["value"], str(each.result.type))
            elif each.name == "tensor.extract":
                source, *positions = each.operands
                tensor = self.known[source]
                assert isinstance(tensor, Tensor)
                result = self._element(
                    each, tensor, [value_of(position) for position in positions], variables
                )
            else:
                operands = [value_of(operand) for operand in each.operands]
                if total := running_sum(each, operands):
                    result, sums[total] = total, each
                else:
                    result = apply(each, operands, variables)
                if isinstance(result, Node) and result.args and result not in operands:
                    made.append(result)
            values[each.result] = result
        self._count(made, loops)
        return [as_node(value_of(operand), str(operand.type), op) for operand in end.operands], sums

    def _element(
        self, op: ir.Operation, tensor: Tensor, positions: Sequence[Scalar], loops: frozenset[Atom]
    ) -> Node:
        """An element at a computed position. One that depends on data is computed first, and looked up."""
        coordinates, formula = [], postorder([tensor.at(tensor.coordinates)])
        if any(isinstance(each, Node) for each in positions) and any(each.op == "index" for each in formula):
            tensor = self.build.copy(tensor, str(op.location))  # only the load unit sees a looked-up position
        for position, size in zip(positions, tensor.sizes, strict=True):
            if isinstance(position, Node):
                if position.running:
                    raise StickwiseError(
                        "tensor.extract: its position depends on the generic's own running value, which the "
                        "load unit cannot see; write the recurrence as an scf.for",
                        op,
                    )
                if position.op != "read":
                    used = in_order(position.variables & loops)
                    table = Tensor.of(position.type, [var.high + 1 for var in used], None)
                    table = _formula(table, tuple(var.index for var in used), position)
                    position = self.build.copy(table, str(op.location)).at([var.index for var in used])
                position = lookup(*position.data)
            # Spare lanes hold any position. A near miss reads a neighbour, which is harmless and linear.
            near = -size <= position.low and position.high < 2 * size
            coordinates.append(position if near else clamp(position, 0, size - 1))
        return tensor.at(coordinates)

    def _count(self, made: Sequence[Node], loops: Sequence[Loop]) -> None:
        added = {arg for each in made if each.op in ("addf", "addi") and each.running for arg in each.args}
        for each in made:
            is_mask = each.op == "select" and each.args[0].op == "index"
            if not is_mask and not (each.op in ("mulf", "muli") and each in added):
                times = prod(loop.size for loop in loops if each.running or loop.var in each.variables)
                size = max(ITEMSIZE[each.type], ITEMSIZE[each.args[-1].type])
                cycles = 1 if each.op in ("maxnumf", "minnumf") else cycles_of(each.op)
                self.ops += self.build.times * times * cycles * size / self.stick_bytes

    def _one_by_one(
        self,
        loops: Sequence[Loop],
        outs: Sequence[Tensor],
        maps: Sequence[Indices],
        values: list[Node],
        where: str,
    ) -> list[Tensor]:
        """Any output maps at all: each step reads its outputs from memory and writes them back."""
        build = self.build
        results = [build.copy(out, where) for out in outs]
        counters = [build.names.counter(loop.extent) for loop in loops]
        change = Substitution({loop.var: var.index for loop, var in zip(loops, counters, strict=True)})
        olds = [result.at(list(map(change, spot))) for result, spot in zip(results, maps, strict=True)]
        running = {accumulator(number, old.type): old for number, old in enumerate(olds)}
        values = replace_nodes(substitute(values, change), running)
        body = build.block()
        with build.inside(body):
            build.nest(
                [],
                [Output(x.data[0], x.data[1], new) for x, new in zip(olds, values, strict=True)],
                where,
                True,
            )
        for loop, var in reversed(list(zip(loops, counters, strict=True))):
            body = repeat(var, loop.extent, body)
        build.out += body
        for result in results:
            assert result.storage
            result.storage.buffer.bounds = None
        return results


def affine(mapping: ir.AffineMap, dims: Sequence[Index], symbols: Sequence[Index] = ()) -> Indices:
    results = (evaluate(result, dims, symbols) for result in mapping.results)  # type: ignore[arg-type]
    return tuple(recombined(index_of(result)) for result in results)


def _maps_of(attribute: ir.Attribute) -> list[ir.AffineMap]:
    return [ir.AffineMapAttr(entry).value for entry in ir.ArrayAttr(attribute)]


def _scalar(value: Node) -> Scalar:
    """Undoes `as_node`, so that positions and masks stay index arithmetic from one generic to the next."""
    if value.op == "index":
        index: Index = value.data
        return index
    return constant(value.data) if value.op == "const" and value.type == "i1" else value


def _is_reused(operand: Tensor, coordinates: Indices, loops: Sequence[Loop]) -> bool:
    """Whether a reduction would compute the operand's formula so often that it is better kept in memory.

    A light one is computed once a tile, unless windows slide over it, as in a convolution.
    """
    own = [loop.size for loop in loops if any(loop.var in index.variables for index in coordinates)]
    size, steps = prod(operand.sizes), prod(loop.size for loop in loops)
    if operand.weight > LIGHT:
        return 4 * size < steps
    return operand.weight > 0 and 2 * size < prod(own) and 4 * prod(own) <= steps


def _running_bounds(
    values: Sequence[Node], inits: Sequence[Node], steps: int | None, sums: dict[Node, ir.Operation]
) -> list[tuple[int, int] | None]:
    """Bounds on a reduction's integer results. Refuses a 64-bit sum that they do not show to fit."""
    found: list[tuple[int, int] | None] = []
    unchecked = dict(sums)
    for number, (value, init) in enumerate(zip(values, inits, strict=True)):
        reach, combiner = None, combiner_of(value, number)
        if value.type == "i32" and steps is not None and combiner and combiner.op.op == "addi":
            (low, high), (least, most) = bounds(init), bounds(combiner.term)
            reach = low + steps * min(least, 0), high + steps * max(most, 0)
            if fits(reach):
                unchecked.pop(combiner.op, None)
        elif value.type == "i32":
            ends = [
                end for each in (init, *_choices(value, accumulator(number, "i32"))) for end in bounds(each)
            ]
            reach = min(ends), max(ends)
        found.append(reach if reach and fits(reach) else None)
    for op in unchecked.values():
        raise too_wide(op, str(op.result.type))
    return found


def _choices(value: Node, running: Node) -> list[Node]:
    """The values, other than the running one, among which selects, minima and maxima choose."""
    found, pending = {value: None}, [value]
    while pending:
        if (current := pending.pop()).op in ("select", "minsi", "maxsi"):
            pending += [arg for arg in current.args[-2:] if arg not in found]
            found |= dict.fromkeys(current.args[-2:])
    return [each for each in found if each.op not in ("select", "minsi", "maxsi") and each is not running]


def _with_hints(outs: Sequence[Tensor], maps: Sequence[Indices], layout: str | None) -> list[Tensor]:
    """The layout is the first result's. A later one has its stick and lanes on the same loops."""
    first = hint_of(layout, outs[0].sizes)
    hinted = [replace(outs[0], hint=first)]
    for out, own in zip(outs[1:], maps[1:], strict=True):
        loops = [maps[0][dim] for dim in first.pair or ()]
        follows = loops and all(loop.terms and loop in own for loop in loops)
        hinted.append(
            replace(out, hint=Hint((own.index(loops[0]), own.index(loops[1])) if follows else None))
        )
    return hinted


def _part_written(out: Tensor, coordinates: Indices) -> Patch:
    """The slice of an output that its map can reach. Of a unit dim on sticks, that is the first lane."""
    fixed = [size > 1 and index.value is not None for index, size in zip(coordinates, out.sizes, strict=True)]
    offsets = tuple(index if each else ZERO for index, each in zip(coordinates, fixed, strict=True))
    strides = (1,) * len(fixed)
    if any(fixed):
        sizes = [1 if each else size for size, each in zip(out.sizes, fixed, strict=True)]
        extents = tuple(ONE if each else extent for extent, each in zip(out.extents, fixed, strict=True))
        out = out.sliced(offsets, sizes, extents, strides)
    return Patch(out, offsets, strides)


def _within(part: Patch, coordinates: Indices) -> Indices:
    return tuple(index - offset for index, offset in zip(coordinates, part.offsets, strict=True))


def _written(coordinates: Indices, out: Tensor) -> frozenset[Atom] | None:
    """The loops that index an output, if they reach each of its elements exactly once."""
    moving = [(index.single, size) for index, size in zip(coordinates, out.sizes, strict=True) if size != 1]
    loops = frozenset(var for var, size in moving if var and var.kind == "var" and var.high + 1 == size)
    return loops if len(loops) == len(moving) else None


def _formula(out: Tensor, coordinates: Indices, value: Node) -> Tensor:
    """The tensor that has `value` at `coordinates`, which are bare loops."""
    pairs = zip(coordinates, out.coordinates, strict=True)
    change = Substitution({loop.single: own for loop, own in pairs if loop.single})
    return Tensor(out.element, out.sizes, out.extents, substitute([value], change)[0], out.hint)
