"""Creates upstream ops inside one function."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from mlir import ir

from ..dialects import ktdp
from .index import Extent, Index, within
from .ops import DYNAMIC, block_of, element_of, integer, shape_of, tensor_type, terminator
from .ranges import Range, Ranges

Values = Sequence[ir.Value]
_PREDICATES = {"eq": 0, "ne": 1, "slt": 2, "sle": 3, "sgt": 4, "sge": 5}


class Builder:
    """An insertion point and a location. Constants and static empties are shared, at the function's start."""

    def __init__(self, func: ir.Operation) -> None:
        self.func = func
        self.entry = block_of(func)
        self.ip = ir.InsertionPoint.at_block_begin(self.entry)
        self.loc = func.location
        self.index_type = ir.IndexType.get()
        self.bool_type = ir.IntegerType.get_signless(1)
        grid: Any = func.attributes.get("grid") or ()
        self.grid = tuple(int(extent.value) for extent in grid)
        self.ranges = Ranges(self.grid)
        # Holds MLIR attributes and what they were read as, so it must not outlive the pass.
        self.memo: dict[Any, Any] = {}
        self._shared: dict[ir.Attribute | ir.Type, ir.Value] = {}

    def before(self, op: ir.Operation) -> Builder:
        self.ip, self.loc = ir.InsertionPoint(op), op.location
        return self

    def after(self, op: ir.Operation) -> Builder:
        self.ip, self.loc = ir.InsertionPoint.after(op), op.location
        return self

    @property
    def place(self) -> dict[str, Any]:
        """The keywords with which the builders of `dialects` create an op here."""
        return {"loc": self.loc, "ip": self.ip}

    @contextmanager
    def at(self, ip: ir.InsertionPoint) -> Iterator[None]:
        outer, self.ip = self.ip, ip
        try:
            yield
        finally:
            self.ip = outer

    def op(
        self,
        name: str,
        operands: Values = (),
        results: Sequence[ir.Type] = (),
        regions: int = 0,
        **attrs: Any,
    ) -> ir.Operation:
        return ir.Operation.create(name, results, operands, attrs, None, regions, self.loc, self.ip).operation

    def value(self, name: str, operands: Values, result: ir.Type | None = None, **attrs: Any) -> ir.Value:
        """The single result of a new op; by default it has its last operand's type."""
        return self.op(name, operands, [result or operands[-1].type], **attrs).result

    def _share(self, key: ir.Attribute | ir.Type, name: str, result: ir.Type, **attrs: Any) -> ir.Value:
        if key not in self._shared:
            start = ir.InsertionPoint.at_block_begin(self.entry)
            op = ir.Operation.create(name, [result], [], attrs, loc=self.func.location, ip=start)
            self._shared[key] = op.result
        return self._shared[key]

    def constant(self, number: float | ir.Attribute, element: ir.Type) -> ir.Value:
        attr: ir.Attribute
        if isinstance(number, ir.Attribute):
            attr = number
        elif isinstance(element, ir.FloatType):
            attr = ir.FloatAttr.get(element, number)
        else:
            attr = ir.IntegerAttr.get(element, int(number))
        return self._share(attr, "arith.constant", element, value=attr)

    # Indices

    def ssa(self, extent: Extent) -> ir.Value:
        return extent.value if isinstance(extent, Index) else self.constant(extent, self.index_type)

    def mixed(self, extents: Sequence[Extent]) -> list[int | ir.Value]:
        return [extent.value if isinstance(extent, Index) else extent for extent in extents]

    def index(self, value: ir.Value | int) -> Extent:
        """Any integer scalar as an index, with what the analysis knows of it."""
        if isinstance(value, int):
            return value
        known = self.ranges(value)
        if known.low == known.high:
            return known.low
        if value.type != self.index_type:
            value = self.value("arith.index_cast", [value], self.index_type)
        return Index(self, value, known)

    def size(self, value: ir.Value | int) -> Extent:
        return within(self.index(value), 0)

    def loop_index(self, loop: int, extent: Extent | None = None) -> Index:
        """`linalg.index`, inside a generic's body."""
        value = self.value("linalg.index", [], self.index_type, dim=i64(loop))
        return Index(self, value, Range(0, max(extent - 1, 1) if isinstance(extent, int) else 1 << 62))

    def compare(self, predicate: str, a: Extent, b: Extent) -> ir.Value:
        operands = [self.ssa(a), self.ssa(b)]
        return self.value("arith.cmpi", operands, self.bool_type, predicate=i64(_PREDICATES[predicate]))

    def all_of(self, conditions: Values) -> ir.Value:
        total = conditions[0]
        for condition in conditions[1:]:
            total = self.value("arith.andi", [total, condition])
        return total

    def select(self, condition: ir.Value, then: ir.Value, otherwise: ir.Value) -> ir.Value:
        return self.value("arith.select", [condition, then, otherwise])

    # Tensors

    def extents(self, tensor: ir.Value) -> list[Extent]:
        return [self.dim(tensor, dim) if size is None else size for dim, size in enumerate(shape_of(tensor))]

    def dim(self, tensor: ir.Value, dim: int) -> Extent:
        return self.size(self.value("tensor.dim", [tensor, self.ssa(dim)], self.index_type))

    def empty(self, extents: Sequence[Extent], element: ir.Type) -> ir.Value:
        result = tensor_type(extents, element)
        dynamic = [extent.value for extent in extents if isinstance(extent, Index)]
        return (
            self.value("tensor.empty", dynamic, result)
            if dynamic
            else self._share(result, "tensor.empty", result)
        )

    def empty_like(self, tensor: ir.Value, element: ir.Type | None = None) -> ir.Value:
        return self.empty(self.extents(tensor), element or element_of(tensor))

    def fill(self, scalar: ir.Value, into: ir.Value) -> ir.Value:
        op = self.op("linalg.fill", [scalar, into], [into.type], 1, operandSegmentSizes=segments(1, 1))
        self.body(op, [scalar.type, scalar.type], "linalg.yield", lambda args: args[:1])
        return op.result

    def full(self, extents: Sequence[Extent], scalar: ir.Value) -> ir.Value:
        return self.fill(scalar, self.empty(extents, scalar.type))

    def extract(self, tensor: ir.Value, indices: Sequence[Extent]) -> ir.Value:
        return self.value("tensor.extract", [tensor, *map(self.ssa, indices)], element_of(tensor))

    def extract_slice(
        self,
        source: ir.Value,
        offsets: Sequence[Extent],
        sizes: Sequence[Extent],
        strides: Sequence[Extent] = (),
    ) -> ir.Value:
        if 0 in sizes:  # MLIR refuses even the offset 0 into a dim that is empty
            return self.empty(sizes, element_of(source))
        result = tensor_type(sizes, element_of(source))
        return self._slice("tensor.extract_slice", [source], result, offsets, sizes, strides)

    def insert_slice(
        self,
        source: ir.Value,
        into: ir.Value,
        offsets: Sequence[Extent],
        sizes: Sequence[Extent],
        strides: Sequence[Extent] = (),
    ) -> ir.Value:
        if 0 in sizes:
            return into
        source = self.cast(source, tensor_type(sizes, element_of(source)))
        return self._slice("tensor.insert_slice", [source, into], into.type, offsets, sizes, strides)

    def cast(self, tensor: ir.Value, wanted: ir.Type) -> ir.Value:
        """`tensor` with a type that states more or fewer of its extents."""
        return tensor if tensor.type == wanted else self.value("tensor.cast", [tensor], wanted)

    def _slice(
        self,
        name: str,
        tensors: Values,
        result: ir.Type,
        offsets: Sequence[Extent],
        sizes: Sequence[Extent],
        strides: Sequence[Extent],
    ) -> ir.Value:
        lists = {"offsets": offsets, "sizes": sizes, "strides": strides or [1] * len(sizes)}
        dynamic = [[item.value for item in items if isinstance(item, Index)] for items in lists.values()]
        attrs = {
            f"static_{key}": ir.DenseI64ArrayAttr.get([i if isinstance(i, int) else DYNAMIC for i in items])
            for key, items in lists.items()
        }
        counts = segments(*[1] * len(tensors), *map(len, dynamic))
        operands = [*tensors, *(value for values in dynamic for value in values)]
        return self.value(name, operands, result, operandSegmentSizes=counts, **attrs)

    # Memory

    def tile(self, view: ir.Value, anchor: Sequence[Extent], extents: Sequence[Extent]) -> ir.Value:
        return ktdp.box_tile(view, [self.ssa(index) for index in anchor], self.mixed(extents), **self.place)

    def load(self, view: ir.Value, anchor: Sequence[Extent], extents: Sequence[Extent]) -> ir.Value:
        return ktdp.load(self.tile(view, anchor, extents), **self.place)

    def store(
        self, data: ir.Value, view: ir.Value, anchor: Sequence[Extent], extents: Sequence[Extent]
    ) -> None:
        data = self.cast(data, tensor_type(extents, element_of(data)))
        ktdp.store(data, self.tile(view, anchor, extents), **self.place)

    # Regions

    def body(
        self,
        op: ir.Operation,
        arguments: Sequence[ir.Type],
        end: str,
        compute: Callable[[list[ir.Value]], Values],
        region: int = 0,
    ) -> None:
        """Gives a region of `op` a block that passes what `compute` returns to the terminator `end`."""
        block = ir.Block.create_at_start(op.regions[region], arguments, [self.loc] * len(arguments))
        with self.at(ir.InsertionPoint(block)):
            self.op(end, compute(list(block.arguments)))

    def splice(self, block: ir.Block, arguments: Values) -> list[ir.Value]:
        """Moves the ops of `block` here, on these arguments. Returns what its terminator was given."""
        for old, new in zip(block.arguments, arguments, strict=True):
            old.replace_all_uses_with(new)
        for op in list(block.operations)[:-1]:
            self.ip.insert(op.detach_from_parent())
        return list(terminator(block).operands)

    def splice_indexed(self, block: ir.Block, rank: int) -> list[ir.Value]:
        """`splice` for a block that takes the coordinates of the enclosing generic."""
        return self.splice(block, [self.loop_index(loop).value for loop in range(rank)])

    def loop(
        self, start: Extent, stop: Extent, carried: Values, step: Callable[[Extent, list[ir.Value]], Values]
    ) -> list[ir.Value]:
        """`scf.for` in steps of one; a single trip needs no loop."""
        if isinstance(start, int) and stop == start + 1:
            return list(step(start, list(carried)))
        types = [value.type for value in carried]
        op = self.op("scf.for", [self.ssa(start), self.ssa(stop), self.ssa(1), *carried], types, 1)
        low = start.range.low if isinstance(start, Index) else start
        high = stop.range.high if isinstance(stop, Index) else stop
        known = Range(low, max(high - 1, low + 1))
        self.body(op, [self.index_type, *types], "scf.yield", lambda a: step(Index(self, a[0], known), a[1:]))
        return list(op.results)

    def branch(self, condition: ir.Value, then: Callable[[], Values], otherwise: Values) -> list[ir.Value]:
        op = self.op("scf.if", [condition], [value.type for value in otherwise], 2)
        self.body(op, [], "scf.yield", lambda _: then())
        if otherwise:
            self.body(op, [], "scf.yield", lambda _: otherwise, region=1)
        return list(op.results)


def i64(number: int) -> ir.Attribute:
    return ir.IntegerAttr.get(ir.IntegerType.get_signless(64), number)


def segments(*counts: int) -> ir.Attribute:
    return ir.DenseI32ArrayAttr.get(list(counts))


def loop_of(index_op: ir.Operation) -> int:
    """The loop that a `linalg.index` reads."""
    return integer(index_op, "dim")
