"""Reduces every way of reaching memory to loads and stores of logical boxes, in loops where need be."""

from collections.abc import Callable, Sequence

from mlir import ir

from ..dialects import StickwiseError, create, ktdp, named_operands, pointee
from . import generic, inter_tile, tiles
from .access import block_shape
from .builder import Builder, Values
from .dead_code import remove_dead_code
from .index import Extent
from .ops import element_of, is_tensor, nested, producer, replace, static_shape, tensor_type
from .tensor_ops import Rule

_POINTER_TENSORS = (
    "make a descriptor with tl.make_tensor_descriptor(base, shape, strides, block_shape) and use its "
    "load and store, or its gather and scatter for rows"
)
_ATOMICS = (
    "the device has no atomics; store each program's partial result and sum them in a second kernel, "
    "or use tl.inter_tile_reduce"
)


def box_accesses(func: ir.Operation) -> None:
    build = Builder(func)
    ops = [op for op in nested(func) if op.name in _RULES]
    for op in ops:
        values = _RULES[op.name](op, build.before(op))
        if values is not None:
            replace(op, values)
    if ops:
        remove_dead_code(func)


def _load_block(build: Builder, descriptor: ir.Value, indices: Values, element: ir.Type) -> ir.Value:
    result = tensor_type(block_shape(descriptor), element)
    return create("tt.descriptor_load", [result], desc=descriptor, indices=indices, **build.place).result


def _store_block(build: Builder, descriptor: ir.Value, indices: Values, data: ir.Value) -> None:
    block = generic.reshape(build, data, block_shape(descriptor))
    create("tt.descriptor_store", desc=descriptor, src=block, indices=indices, **build.place)


def _descriptor_load(op: ir.Operation, build: Builder) -> Values | None:
    descriptor, *indices = op.operands
    if static_shape(op.result) == block_shape(descriptor):
        return None
    return [
        generic.reshape(
            build, _load_block(build, descriptor, indices, element_of(op.result)), static_shape(op.result)
        )
    ]


def _descriptor_store(op: ir.Operation, build: Builder) -> None:
    op.operands[1] = generic.reshape(build, op.operands[1], block_shape(op.operands[0]))


def _each_row(
    op: ir.Operation,
    build: Builder,
    carried: Values,
    move: Callable[[Values, list[Extent], list[int], Values], Values],
) -> Values:
    """Calls `move` with each row's indices in the descriptor, and its offsets and sizes in the tensor."""
    descriptor, rows, column = list(op.operands)[:3]
    counts, block = static_shape(rows), block_shape(descriptor)

    def nest(at: list[Extent], carried: Values) -> Values:
        if len(at) < len(counts):
            return build.loop(0, counts[len(at)], carried, lambda index, inner: nest([*at, index], inner))
        row = build.extract(rows, at)
        if row.type != column.type:
            row = build.value("arith.index_cast", [build.ssa(build.index(row))], column.type)
        indices = [row, column, *[build.constant(0, column.type)] * (len(block) - 2)]
        return move(indices, [*at, *[0] * (len(block) - 1)], [*[1] * len(counts), *block[1:]], carried)

    return nest([], carried)


def _gather(op: ir.Operation, build: Builder) -> Values:
    def move(indices: Values, offsets: Sequence[Extent], sizes: Sequence[int], into: Values) -> Values:
        row = _load_block(build, op.operands[0], indices, element_of(op.result))
        return [build.insert_slice(generic.reshape(build, row, sizes), into[0], offsets, sizes)]

    return _each_row(op, build, [build.empty_like(op.result)], move)


def _scatter(op: ir.Operation, build: Builder) -> Values:
    def move(indices: Values, offsets: Sequence[Extent], sizes: Sequence[int], _: Values) -> Values:
        _store_block(build, op.operands[0], indices, build.extract_slice(op.operands[3], offsets, sizes))
        return []

    return _each_row(op, build, [], move)


def _element_view(op: ir.Operation, build: Builder) -> ir.Value:
    pointer = op.operands[0]
    element = None if is_tensor(pointer) else pointee(pointer.type)
    if element is None or pointee(element) is not None or isinstance(element, ir.ShapedType):
        raise StickwiseError(f"{op.name} through {pointer.type} is not supported; {_POINTER_TENSORS}", op)
    address = build.value("builtin.unrealized_conversion_cast", [pointer], build.index_type)
    return ktdp.memory_view(address, [1], [1], element, **build.place)


def _scalar_load(op: ir.Operation, build: Builder) -> Values:
    operands, view = named_operands(op), _element_view(op, build)

    def read() -> Values:
        return [build.extract(build.load(view, [0], [1]), [0])]

    if operands["mask"] is None:
        return read()
    other = operands["other"] if operands["other"] is not None else build.constant(0, op.result.type)
    return build.branch(operands["mask"], read, [other])


def _scalar_store(op: ir.Operation, build: Builder) -> Values:
    operands, view = named_operands(op), _element_view(op, build)

    def write() -> Values:
        build.store(generic.uniform(build, [1], operands["value"]), view, [0], [1])
        return []

    return write() if operands["mask"] is None else build.branch(operands["mask"], write, [])


def _tile_access(op: ir.Operation, build: Builder) -> Values | None:
    maker = producer(op.operands[-1])
    if maker is None or not maker.name.startswith("ktdp.construct_"):
        raise StickwiseError(
            f"{op.name}: its tile must be constructed in place, not passed through control flow", op
        )
    if tiles.is_plain_box(maker):
        return None
    tile = tiles.read_tile(maker, build)
    if op.name == "ktdp.load":
        return [tiles.load_tile(tile, op.result, op, build)]
    tiles.store_tile(tile, op.operands[0], op, build)
    return []


def _refused(advice: str) -> Rule:
    def rule(op: ir.Operation, _: Builder) -> None:
        raise StickwiseError(f"{op.name} is not supported: {advice}", op)

    return rule


_RULES: dict[str, Rule] = {
    "tt.descriptor_load": _descriptor_load,
    "tt.descriptor_store": _descriptor_store,
    "tt.descriptor_gather": _gather,
    "tt.descriptor_scatter": _scatter,
    "tt.load": _scalar_load,
    "tt.store": _scalar_store,
    "ktdp.load": _tile_access,
    "ktdp.store": _tile_access,
    "tt.inter_tile_reduce": inter_tile.from_triton,
    "ktdp.inter_tile_reduce": inter_tile.keep_partial_types,
    "ktdp.inter_tile_consume": _refused("use ktdp.inter_tile_reduce, with one producer in each group"),
    **dict.fromkeys(("tt.atomic_rmw", "tt.atomic_cas", "tt.descriptor_reduce"), _refused(_ATOMICS)),
}
