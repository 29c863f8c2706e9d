"""Reads loops and branches. What they carry lives in variables and buffers that are overwritten."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from mlir import ir

from ...normalize.ops import LAYOUT, block_of, producer, string, terminator, uses
from ..elements import limits
from ..index import ONE, Atom, Index, ceil_div, constant, highest, maximum
from ..program import Assign, For, If, Statement, While, repeat
from .tensors import Tensor, hint_of

if TYPE_CHECKING:
    from .function import Reader, Value


class Carried:
    """A place for each of some values."""

    def __init__(self, reader: Reader, where: str) -> None:
        self.reader, self.build, self.where = reader, reader.build, where
        self.places: list[Atom | Tensor] = []

    def add(self, like: Value, element: str, reuse: bool = False) -> None:
        if isinstance(like, Index):
            self.places.append(var := self.build.names.variable(*limits(element)))
            self.build.out.append(Assign(var, constant(0)))
            return
        assert isinstance(like, Tensor)
        taken = [place.storage for place in self.places if isinstance(place, Tensor)]
        storage = like.storage if reuse and like.storage not in taken else None
        storage = storage or self.build.allocate(like)
        storage.buffer.bounds = None
        self.places.append(like.within(storage))

    def set(self, values: Sequence[Value]) -> None:
        targets = []
        for place, value in zip(self.places, values, strict=True):
            if isinstance(place, Tensor):
                assert place.storage and isinstance(value, Tensor)
                targets.append((place.storage, value))
            else:
                assert isinstance(value, Index)
                self.build.out.append(Assign(place, value))
        self.build.overwrite(targets, self.where)

    def get(self) -> list[Value]:
        """What the places hold now. Variables are copied, as formulas may be evaluated much later."""
        bind = self.build.names.bind
        return [
            place if isinstance(place, Tensor) else bind(place.index, self.build.out, place.low, place.high)
            for place in self.places
        ]


def _entering(
    reader: Reader, op: ir.Operation, inits: Sequence[ir.Value], nexts: Sequence[ir.Value]
) -> Carried:
    """The places that a loop carries, holding their first values."""
    carried = Carried(reader, str(op.location))
    firsts = []
    for init, following in zip(inits, nexts, strict=True):
        value, reuse = reader.known[init], False
        if isinstance(value, Tensor):
            reuse = _may_overwrite(value, op) and value.owner == init and len(uses(init)) == 1
            reader.require_static(value, op)
            # Writing even an empty tensor marks where its buffer's life begins.
            value = replace(value, value=value.at(value.coordinates))
            if value.hint.pair is None and (maker := producer(following)):
                value = replace(value, hint=hint_of(string(maker, LAYOUT), value.sizes))
        carried.add(value, str(init.type), reuse)
        firsts.append(value)
    carried.set(firsts)
    return carried


def _may_overwrite(value: Value, op: ir.Operation) -> bool:
    """Whether the tensor has a buffer whose old contents nothing after `op` can see."""
    if not isinstance(value, Tensor) or value.owner is None:
        return False
    maker = value.owner.owner
    home = maker if isinstance(maker, ir.Block) else maker.operation.block
    return home == op.block and all(_is_inside(user, op) for user, _ in uses(value.owner))


def _is_inside(inner: ir.Operation | None, outer: ir.Operation) -> bool:
    while inner is not None and inner != outer:
        inner = inner.parent
    return inner is not None


def read_for(reader: Reader, op: ir.Operation) -> list[Value]:
    build, block = reader.build, block_of(op)
    operands = list(op.operands)
    start, stop, step = map(reader.index, operands[:3])
    carried = _entering(reader, op, operands[3:], list(terminator(block).operands))
    body = build.block()
    if step.value is not None and step.const > 0:
        trips = maximum(ceil_div(stop - start, step.const), 0)
        counter = build.names.variable(0, -(-highest(stop - start) // step.const) - 1)
        position, loop = start + counter.index * step, repeat(counter, trips, body)
    else:
        trips, counter = ONE, build.names.variable(start.low, stop.high - 1)
        position, loop = counter.index, [For(counter, start, stop, step, body)]
    if trips.high > 0:
        with build.inside(body, trips.low):
            carried.set(reader.block(block, [position, *carried.get()]))
        build.out += loop
    return carried.get()


def read_if(reader: Reader, op: ir.Operation) -> list[Value]:
    build, condition = reader.build, reader.index(op.operands[0])
    blocks = [region.blocks[0] if len(region.blocks) else None for region in op.regions]
    if condition.value is not None:
        taken = blocks[not condition.const]
        return reader.block(taken, []) if taken else []
    bodies: list[list[Statement]] = [[], []]
    results = []
    for block, body in zip(blocks, bodies, strict=True):
        with build.inside(body, 0):
            results.append(reader.block(block, []) if block else [])
    carried = Carried(reader, str(op.location))
    for result, *cases in zip(op.results, *results, strict=True):
        reused = next((case for case in cases if _may_overwrite(case, op)), None)
        if isinstance(cases[0], Tensor):
            reader.require_static(cases[0], op)
        carried.add(reused or cases[0], str(result.type), reused is not None)
    for body, values in zip(bodies, results, strict=True):
        with build.inside(body):
            carried.set(values)
    build.out.append(If(condition, *bodies))
    return carried.get()


def read_while(reader: Reader, op: ir.Operation) -> list[Value]:
    build, first, second = reader.build, block_of(op), block_of(op, 1)
    carried = _entering(reader, op, list(op.operands), list(terminator(second).operands))
    before, body = build.block(), build.block()
    with build.inside(before):
        condition, *forwarded = reader.block(first, carried.get())
    assert isinstance(condition, Index)
    passed = Carried(reader, carried.where)
    for value, result in zip(forwarded, op.results, strict=True):
        passed.add(value, str(result.type))
    with build.inside(before):
        passed.set(forwarded)
    with build.inside(body, 0):
        carried.set(reader.block(second, passed.get()))
    build.out.append(While(before, condition, body))
    return passed.get()
