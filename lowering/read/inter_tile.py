"""Reductions across the grid: partials go through device memory, with a barrier in between."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from mlir import ir

from ...dialects import StickwiseError, box_bounds, future_type, set_constraints, shape_of
from ...normalize.ops import block_of, is_used
from ..index import ONE, ZERO, Atom, Index, at_least, constant, equal, minimum
from ..program import Assign, Barrier, For, If, Output, Statement, repeat
from .control import Carried
from .generics import affine
from .tensors import Tensor, coordinates_of

if TYPE_CHECKING:
    from .function import Reader, Value


class Future(NamedTuple):
    """`partials` have one more dim in front, for the producer and, if `by_group`, its group."""

    partials: list[Tensor]
    producers: ir.Attribute
    by_group: bool


def _contains(points: ir.Attribute, point: Index, *symbols: Index) -> Index:
    constraints, equalities = set_constraints(points)
    inside = ONE
    for value, is_equality in zip(affine(constraints, [point], symbols), equalities, strict=True):
        inside = minimum(inside, equal(value, 0) if is_equality else at_least(value))
    return inside


def _groups(reader: Reader, future: ir.Value) -> tuple[Atom, Index]:
    """A variable for the group's number, and the condition that there is such a group."""
    described = future_type(future.type)
    assert described is not None
    box = box_bounds(described.groups)
    low, high = (end.constant for end in box[0]) if box else (0, reader.programs - 1)
    group = reader.build.names.variable(low, high)
    return group, _contains(described.groups, group.index)


def _for_each(var: Atom, condition: Index, body: list[Statement]) -> For:
    return For(var, constant(var.low), constant(var.high + 1), ONE, [If(condition, body, [])])


def read_produce(reader: Reader, op: ir.Operation) -> list[Value]:
    build, block, where = reader.build, block_of(op), str(op.location)
    producers = op.attributes["producer_tiles_per_group"]
    group, exists = _groups(reader, op.result)
    by_group = is_used(block.arguments[0])
    slots = reader.programs * (group.high - group.low + 1 if by_group else 1)
    body, partials = build.block(), []
    with build.inside(body):
        for partial in reader.block(block, [group.index]):
            if not isinstance(partial, Tensor):
                raise StickwiseError("ktdp.inter_tile_produce: a partial must be a tensor", op)
            storage = build.allocate(partial).stacked(slots)
            slot = reader.program + ((group.index - group.low) * reader.programs if by_group else 0)
            if partial.value is not None:
                spot = storage.indices([slot, *partial.coordinates])
                build.nest(partial.loops, [Output(storage.buffer, spot, partial.value)], where)
            partials.append(Tensor.of(partial.element, (slots, *partial.sizes), None).within(storage))
    build.out += [_for_each(group, minimum(exists, _contains(producers, reader.program, group.index)), body)]
    build.out.append(Barrier(where))
    return [Future(partials, producers, by_group)]


def read_collect(reader: Reader, op: ir.Operation) -> list[Value]:
    """`inter_tile_reduce`, and `inter_tile_consume`, which takes its one producer's partial."""
    build, where, me = reader.build, str(op.location), reader.program
    future, *identities = (reader.known[operand] for operand in op.operands)
    assert isinstance(future, Future)
    group, exists = _groups(reader, op.operands[0])
    tile = build.names.counter(reader.programs)
    slot = tile.index + ((group.index - group.low) * reader.programs if future.by_group else 0)
    theirs: list[Value] = [
        Tensor.of(each.element, each.sizes[1:], each.at([slot, *coordinates_of(each.sizes[1:])]))
        for each in future.partials
    ]
    total = Carried(reader, where)
    for partial in theirs:
        total.add(partial, "")
    if identities:
        total.set(identities)
    started = build.names.variable(0, 1)
    build.out.append(Assign(started, ZERO))

    step, first, later = build.block(), build.block(), build.block()
    with build.inside(first):
        total.set(theirs)
    if len(op.regions):
        with build.inside(later):
            total.set(reader.block(block_of(op), [*total.get(), *theirs]))
    step += [If(build.names.bind(started.index, step, 0, 1), later, first), Assign(started, ONE)]
    wanted = _contains(future.producers, tile.index, group.index)
    if "producer_dependency_per_consumer" in op.attributes:
        awaited = _contains(op.attributes["producer_dependency_per_consumer"], tile.index, me, group.index)
        wanted = minimum(wanted, awaited)
    mine = minimum(exists, _contains(op.attributes["consumer_tiles_per_group"], me, group.index))
    build.out.append(_for_each(group, mine, repeat(tile, reader.programs, [If(wanted, step, [])])))
    return [_squeezed(value, result) for value, result in zip(total.get(), op.results, strict=True)]


def _squeezed(value: Value, result: ir.Value) -> Tensor:
    """A result may lack unit dims of its partial."""
    assert isinstance(value, Tensor)
    sizes = tuple(size or 1 for size in shape_of(result.type) or ())
    if sizes == value.sizes:
        return value
    moving = iter(index for index in coordinates_of(sizes) if index.terms)
    squeezed = value.at([ZERO if size == 1 else next(moving) for size in value.sizes])
    return Tensor.of(value.element, sizes, squeezed)
