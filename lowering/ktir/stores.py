"""Finds everything that a function writes, as assignments over boxes of programs, trips and elements."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from mlir import ir

from ...dialects import Port, ktdp, operations
from ...indexing import Kind
from ..elements import FLOATS, ITEMSIZE
from ..index import ZERO, Index, Substitution, constant
from ..read.tensors import layout_of
from ..values import Buffer, Node, postorder, substitute
from .arrays import Access, Arrays, row_major
from .pieces import Point
from .refusal import refuse
from .scope import Scope, Term
from .tracing import UNDEFINED, Tracer, rounded

_PURE = ("arith", "math", "tensor", "linalg", "scf", "ktdp", "spyreop")


class Store(NamedTuple):
    """`target = value` for all values of the loops in them. `scope` is that of the store's block."""

    target: Access
    value: Node
    loads: tuple[Access, ...]
    scope: Scope


def _whole(op: ir.Operation, port: Port, buffer: Buffer, value: ir.Value, point: Point) -> Access:
    """An element of a tensor argument or result."""
    sizes = _static(op, port, value)
    layout = None if port.layout is None else layout_of(port.layout)
    return Arrays.reach(
        Access(op, buffer, ZERO, sizes, row_major(sizes), (ZERO,) * len(sizes), point, layout)
    )


def _static(op: ir.Operation, port: Port, value: ir.Value) -> tuple[int, ...]:
    if port.kind != "tensor":
        raise refuse(op, f"{port.name} is no tensor, and the scheduler's programs write only whole sticks")
    if not ir.ShapedType(value.type).has_static_shape:
        raise refuse(
            op, f"{port.name} has a size known only at run time, and the scheduler needs static ones"
        )
    return tuple(ir.ShapedType(value.type).shape)


class Stores:
    def __init__(self, function: ir.Operation, tracer: Tracer) -> None:
        self.function, self.tracer, self.arrays = function, tracer, tracer.arrays

    def of_programs(self, point: Point) -> list[Store]:
        """What a box of the grid's programs writes, in order."""
        body = self.function.regions[0].blocks[0]
        scope = Scope(self.function, None, {}, point)
        for number, argument in enumerate(body.arguments):
            scope.bindings[argument] = partial(self._argument, number, argument)
        return list(self._block(body, scope))

    def _argument(self, number: int, argument: ir.Value, point: Point) -> Term:
        if number >= len(self.arrays.interface.arguments):
            raise refuse(
                self.function, "a size is known only at run time, and the scheduler needs static ones"
            )
        port = self.arrays.ports[number]
        if port.kind == "pointer":
            return constant(Arrays.base(number))
        if port.kind == "tensor":
            return self.tracer.fetch(
                _whole(self.function, port, self.arrays.buffers[number], argument, point)
            )
        if port.value is None:
            reason = f"{port.name} is known only at run time, and the scheduler needs constants"
            raise refuse(self.function, reason, f"pass --bind {port.name}=VALUE")
        if port.element not in ITEMSIZE:
            raise refuse(self.function, f"the device has no {port.element}, the type of {port.name}")
        return rounded(port.value, port.element) if port.element in FLOATS else constant(int(port.value))

    def _block(self, block: ir.Block, scope: Scope) -> Iterator[Store]:
        tracer = self.tracer
        for op in (child.operation for child in block.operations):
            if op.name == "ktdp.store":
                tile = ktdp.AccessTile.of(ir.OpResult(op.operands[1]).owner)
                sizes = [tracer.number(size, scope, op) for size in tile.extents]
                yield from self._assign(
                    op, op.operands[0], sizes, partial(tracer.access, op, scope=scope), scope
                )
            elif op.name == "func.return":
                for number, port in enumerate(self.arrays.interface.results):
                    value = op.operands[number]
                    target = partial(_whole, op, port, self.arrays.result(number), value)
                    yield from self._assign(op, value, _static(op, port, value), target, scope)
            elif not _has_effects(op):
                continue
            elif op.name == "scf.for":
                for stores in tracer.pieces.cover([tracer.trips(op, scope)], partial(self._trips, op, scope)):
                    yield from stores
            elif op.name == "scf.if":
                for taken in op.regions[0 if tracer.number(op.operands[0], scope, op) else 1].blocks:
                    yield from self._block(taken, scope)
            else:
                raise refuse(op, "the scheduler has no lowering for it")

    def _trips(self, loop: ir.Operation, scope: Scope, point: Point) -> list[Store]:
        return list(self._block(loop.regions[0].blocks[0], self.tracer.enter(loop, point[0], scope)))

    def _assign(
        self,
        op: ir.Operation,
        data: ir.Value,
        sizes: Sequence[int],
        element: Callable[[Point], Access],
        scope: Scope,
    ) -> list[Store]:
        def piece(point: Point) -> Store | None:
            target = element(point)
            lanes = self._real_lanes(target)
            if lanes is not None and lanes[0].low >= lanes[1]:
                return None
            value = self.tracer.formula(data, point, scope, op)
            if value is UNDEFINED:
                return None
            loads = tuple(load for leaf in postorder([value]) for load in self.tracer.loads.get(leaf, ()))
            store = Store(target, value, loads, scope)
            return self._widened(store, *lanes) if lanes else store

        return [store for store in self.tracer.pieces.cover(sizes, piece) if store]

    def _real_lanes(self, target: Access) -> tuple[Index, int, int] | None:
        """For an access to the last stick of a laid-out array: its lane, the lanes in use, and all lanes."""
        port, layout = self.arrays.ports[target.buffer.number], target.layout
        if layout is None or port.shape is None or (lane := layout.dims[-1:]) != (layout.lane,):
            return None
        if port.layout != str(layout) or layout.physical_shape(port.shape) != target.sizes:
            return None
        last, used = divmod(port.shape[lane[0].source] or 0, lane[0].width)
        stick = target.indices[layout.dims.index(lane[0]._replace(kind=Kind.STICK))]
        return (target.indices[-1], used, lane[0].width) if stick.value == last else None

    def _widened(self, store: Store, lane: Index, used: int, width: int) -> Store:
        """Goes on to the end of the stick if only spare lanes lie between: they may hold anything."""
        loop = lane.single
        if loop is None or not used <= lane.high + 1 < width:
            return store
        change = Substitution({loop: self.tracer.pieces.loop(width)})
        target, *loads = (
            a._replace(indices=tuple(map(change, a.indices))) for a in (store.target, *store.loads)
        )
        return Store(target, substitute([store.value], change)[0], tuple(loads), store.scope)


def _has_effects(op: ir.Operation) -> bool:
    """Whether the op, or one inside it, does more than give its results."""
    return any(
        inner.name == "ktdp.store" or inner.name.partition(".")[0] not in _PURE for inner in operations(op)
    )
