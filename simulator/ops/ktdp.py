"""KTIR's memory views, access tiles, loads and stores."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from mlir import ir

from ...dialects import access_tile_shape, runtime_argument_type
from ...dialects.ktdp import MemoryView
from ..affine import Map, Set, read_map, read_set
from ..arrays import along, joint_shape, spread, stretch
from ..batch import Value, shared, uniform
from ..elements import Array, Fault, Shape, check_size, poison
from ..memory import Memory
from ..program import Decoder, Frame, Function, Pointwise, Rule
from ..transfers import Runs, load_box, point_runs, read, store_box, write
from ..views import Form, View, place
from .tensors import integers_of, reshape, resolve


class Distributed(NamedTuple):
    members: tuple[View, ...]


class BoxTile(NamedTuple):
    view: View
    anchors: tuple[Array, ...]
    extents: Shape
    shape: Shape


class PointTile(NamedTuple):
    """For each dim of the view, the coordinate of each element; they broadcast over `extents`."""

    view: View | Distributed
    coordinates: tuple[Array, ...]
    extents: Shape
    shape: Shape


def _tile_id(op: ir.Operation, decoder: Decoder) -> Function:
    machine, axes = decoder.machine, range(len(op.results))
    return lambda frame: [machine.program_ids(frame.programs, axis) for axis in axes]


def _memory_view(op: ir.Operation, decoder: Decoder) -> Function:
    machine, dtype = decoder.machine, decoder.typed(op.results[0]).dtype
    layout, stated = machine.layouts.get(op.results[0]), MemoryView.of(op)
    static_sizes, static_strides = integers_of(op, "static_sizes"), integers_of(op, "static_strides")
    held, is_local = read_set(stated.coordinate_set), stated.space == "ct_local"
    owner = None if stated.core is None else shared(stated.core)
    if owner is not None:
        machine.run_together()

    def action(frame: Frame, address: Array, *operands: Array) -> View:
        dynamic = iter(operands)
        sizes, strides = resolve(static_sizes, dynamic), resolve(static_strides, dynamic)
        symbols = tuple([size for size, static in zip(sizes, static_sizes, strict=True) if static is None])
        cores = None if not is_local else frame.programs if owner is None else owner
        buffer, offset = machine.memory.locate(address, dtype, cores)
        offset, placed, strides = place(machine, offset, sizes, strides, layout)
        return View(offset, Form(buffer, dtype, sizes, placed, strides, is_local, None, (held, symbols)))

    return action


class _PointSet:
    """A tile's set and order, and the shape that its type gives it."""

    def __init__(self, op: ir.Operation, prefix: str) -> None:
        self.set: Set = read_set(op.attributes[f"{prefix}_set"])
        self.order: Map = read_map(op.attributes[f"{prefix}_order"])
        self.static = access_tile_shape(op.results[0].type) or ()
        self.is_plain = self.set.is_box and self.order.projection == tuple(range(self.set.dims))
        self._known: dict[Shape, tuple[list[range], Shape]] = {}

    def box(self, symbols: Shape) -> tuple[list[range], Shape]:
        """The box around the points, and the shape of the tensor that pairs with them."""
        if symbols not in self._known:
            if len(symbols) < self.set.symbols:
                raise Fault(f"its set has {self.set.symbols} symbols, but it is given {len(symbols)}")
            ranges = self.set.bounds(symbols)
            extents = [len(span) for span in ranges]
            check_size(extents, 8, "the tile")
            if self.order.projection and None not in self.order.projection:
                extents = self.order(extents)
            shape = tuple(extents[d] if extent is None else extent for d, extent in enumerate(self.static))
            if self.is_plain:
                self._check(math.prod(extents), shape)
            self._known[symbols] = ranges, shape
        return self._known[symbols]

    @staticmethod
    def _check(count: int, shape: Shape) -> None:
        if count != math.prod(shape):
            raise Fault(f"its set has {count} points, but its type has the shape {list(shape)}")

    def points(self, symbols: Shape) -> tuple[list[Array], Shape, Shape]:
        """Each dim's value at the points, in order; the extents that those broadcast over; the shape."""
        ranges, shape = self.box(symbols)
        rank, extents = len(ranges) + 1, tuple(len(span) for span in ranges)
        grid = [along(np.arange(span.start, span.stop), 1 + dim, rank) for dim, span in enumerate(ranges)]
        if self.is_plain:
            return grid, extents, shape
        inside = np.broadcast_to(self.set.contains([*grid, *symbols]), (1, *extents))
        listed = [stretch(index, inside.shape)[inside] for index in grid]
        keys = [np.broadcast_to(key, listed[0].shape) for key in self.order(listed)]
        order = np.lexsort(keys[::-1])
        self._check(len(order), shape)
        return [index[order][None] for index in listed], (len(order),), shape


def _segments(op: ir.Operation) -> list[int]:
    return list(ir.DenseI32ArrayAttr(op.attributes["operandSegmentSizes"]))


def _as_array(value: Array | int, rank: int = 1) -> Array:
    return spread(shared(value) if isinstance(value, int) else value, rank)


def _access_tile(op: ir.Operation, decoder: Decoder) -> Function:
    points, count = _PointSet(op, "access_tile"), _segments(op)[1]
    base_map = read_map(op.attributes["base_map"]) if "base_map" in op.attributes else None
    if base_map and base_map.projection == tuple(range(count)):
        base_map = None

    def action(frame: Frame, view: View | Distributed, *operands: Array) -> BoxTile | PointTile:
        symbols = tuple([uniform(symbol) for symbol in operands[count:]])
        anchors = operands[:count] if base_map is None else tuple(map(_as_array, base_map(operands)))
        if points.is_plain and isinstance(view, View):
            ranges, shape = points.box(symbols)
            anchors = tuple(
                [at + span.start if span.start else at for at, span in zip(anchors, ranges, strict=True)]
            )
            return BoxTile(view, anchors, tuple(map(len, ranges)), shape)
        steps, extents, shape = points.points(symbols)
        coordinates = [spread(at, step.ndim) + step for at, step in zip(anchors, steps, strict=True)]
        return PointTile(view, tuple(coordinates), extents, shape)

    return action


def _indirect_tile(op: ir.Operation, decoder: Decoder) -> Function:
    memory, points = decoder.machine.memory, _PointSet(op, "variables_space")
    _, tables, captured, _ = _segments(op)
    is_indirect = [bool(kind) for kind in ir.ArrayAttr(op.attributes["per_dim_subscript_kinds"])]
    maps = [read_map(map_) for map_ in ir.ArrayAttr(op.attributes["per_dim_subscript_maps"])]

    def action(frame: Frame, view: View | Distributed, *operands: Value) -> PointTile:
        symbols = tuple([uniform(symbol) for symbol in operands[tables + captured :]])
        variables, extents, shape = points.points(symbols)
        rank, sources = len(extents) + 1, iter(operands[:tables])
        inputs = [
            *[spread(value, rank) for value in operands[tables : tables + captured]],
            *variables,
            *symbols,
        ]
        coordinates = []
        for indirect, map_ in zip(is_indirect, maps, strict=True):
            found = [_as_array(value, rank) for value in map_(inputs)]
            if indirect and 0 not in extents:
                found = [_load_points(memory, next(sources), found, frame)]
            coordinates.append(spread(found[0].astype(np.int64), rank))
        return PointTile(view, tuple(coordinates), extents, shape)

    return action


def _distributed_view(op: ir.Operation, decoder: Decoder) -> Function:
    def action(frame: Frame, *members: View | Distributed) -> Distributed:
        nested = [member.members if isinstance(member, Distributed) else (member,) for member in members]
        return Distributed(sum(nested, ()))

    return action


def _shares(view: Distributed, coordinates: Sequence[Array]) -> list[tuple[Form, Runs]]:
    """Each member's part of an access. A coordinate goes to the first member that holds it."""
    rank = coordinates[0].ndim
    shape = joint_shape([*coordinates, *[spread(member.offset, rank) for member in view.members]])
    left, shares = np.ones(shape, bool), []
    for member in view.members:
        if member.form.held is None:
            raise Fault("a member of its distributed view has no coordinate_set")
        held, symbols = member.form.held
        inside = left & held.contains([*coordinates, *symbols])
        left &= ~inside
        local = [index - span.start for index, span in zip(coordinates, held.bounds(symbols), strict=True)]
        shares.append((member.form, point_runs(member, local, inside)))
    if left.any():
        point = [int(stretch(index, shape)[left][0]) for index in coordinates]
        raise Fault(f"no member of the distributed view holds the coordinate {point}")
    return shares


def _load_points(
    memory: Memory, view: View | Distributed, coordinates: Sequence[Array], frame: Frame
) -> Array:
    if isinstance(view, View):
        return read(memory, view.form, point_runs(view, coordinates), frame)
    found = poison(view.members[0].form.dtype)
    for form, runs in _shares(view, coordinates):
        found = read(memory, form, runs, frame, found)
    return found


def _load(op: ir.Operation, decoder: Decoder) -> Function:
    memory, dtype = decoder.machine.memory, decoder.typed(op.results[0]).dtype

    def action(frame: Frame, tile: BoxTile | PointTile) -> Array:
        if 0 in tile.extents:
            return np.empty((1, *tile.shape), dtype)
        if isinstance(tile, BoxTile):
            found = load_box(memory, tile.view, tile.anchors, tile.extents, frame)
        else:
            found = spread(_load_points(memory, tile.view, tile.coordinates, frame), 1 + len(tile.extents))
            found = stretch(found, (len(found), *tile.extents))
        return found if tile.extents == tile.shape else reshape(found, tile.shape)

    return action


def _store(op: ir.Operation, decoder: Decoder) -> Function:
    memory = decoder.machine.memory

    def action(frame: Frame, tensor: Array, tile: BoxTile | PointTile) -> None:
        if tensor.shape[1:] != tile.shape:
            raise Fault(
                f"it stores a tensor of shape {list(tensor.shape[1:])} to a tile of {list(tile.shape)}"
            )
        if 0 in tile.extents:
            return
        tensor, view = reshape(tensor, tile.extents), tile.view
        if isinstance(tile, BoxTile):
            store_box(memory, tile.view, tile.anchors, tensor, frame)
        elif isinstance(view, View):
            write(memory, view.form, point_runs(view, tile.coordinates), tensor, frame)
        else:
            for form, runs in _shares(view, tile.coordinates):
                write(memory, form, runs, tensor, frame)

    return action


def _runtime_argument(op: ir.Operation, decoder: Decoder) -> Pointwise:
    kind = ir.IntegerAttr(op.attributes["kind"]).value if "kind" in op.attributes else 0
    if not kind:
        return Pointwise(lambda value: value)
    name = ("granularity", "upperbound")[kind - 1]
    _, stated = runtime_argument_type(op.operands[0].type) or (None, {})
    if name not in stated:
        raise Fault(f"{op.operands[0].type} states no {name}")
    constraint = np.array([stated[name]]).astype(decoder.typed(op.results[0]).dtype)
    return Pointwise(lambda value: constraint)


RULES: dict[str, Rule] = {
    "ktdp.get_compute_tile_id": _tile_id,
    "ktdp.construct_memory_view": _memory_view,
    "ktdp.construct_distributed_memory_view": _distributed_view,
    "ktdp.construct_access_tile": _access_tile,
    "ktdp.construct_indirect_access_tile": _indirect_tile,
    "ktdp.load": _load,
    "ktdp.store": _store,
    "ktdp.runtime_arg_extract": _runtime_argument,
}
