"""Reads one function of a normal form into statements."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from math import prod
from typing import NamedTuple

from mlir import ir

from ...dialects import Device, Interface, Port, StickwiseError, Work, element_of, ktdp, shape_of
from ...normalize.ops import DYNAMIC, LAYOUT, block_of, integers, is_used, string, structure, uses
from ..elements import FLOATS, ITEMSIZE, WIDE, limits
from ..index import ZERO, Atom, Index, clamp, constant, equal, highest, maximum, minimum, total
from ..program import Access, Function, If, Names, Output
from ..schedule.staging import stage, window_of
from ..values import Indices, Node, accesses, const, index_node, node, read, select
from . import control, inter_tile
from .arithmetic import apply, as_node, constant_of, held_as
from .arrays import UNKNOWN_SIZE, Arrays
from .constants import dense
from .generics import HEAVY, LIGHT, Generics
from .tensors import Builder, Hint, Patch, Storage, Tensor, coordinates_of, hint_of

# Scalar expressions get a variable when they nest deeper, so that nothing recurses far.
_DEEPEST = 16
# Likewise a tensor goes to memory when maps composed with maps nest its indices deeper than this.
_DEEPEST_ACCESS = 8
# The heaviest formula of one large tensor that each of its users computes again.
_WORTH_REDOING = 8
# A run-time extent that may be larger than this is taken to have no bound.
_LARGEST_BOUND = 1 << 24


class View(NamedTuple):
    storage: Storage
    sizes: tuple[int, ...]
    hint: Hint


class Box(NamedTuple):
    view: View
    anchor: Indices
    extents: Indices


# A scalar is an `Index` if it is an integer, and else a tensor of rank 0.
Value = Index | Tensor | View | Box | inter_tile.Future | None


class Reader:
    """`resident` is the size in bytes up to which a kernel's tensors may stay in the scratchpad."""

    def __init__(
        self, function: ir.Operation, interface: Interface, device: Device, resident: int, fuse: bool
    ) -> None:
        self.function, self.device, self.resident, self.fuse = function, device, resident, fuse
        self.build = Builder(Names())
        self.known: dict[ir.Value, Value] = {}
        self.generics = Generics(self.build, self.known, device.stick_bytes)
        self.arrays = Arrays(
            interface, list(map(is_used, block_of(function).arguments)), device, self.build.names
        )
        names = {op.name for op in structure(function)}
        self.grid = grid_of(function) or ((1,) if "ktdp.construct_memory_view" in names else None)
        self.loads: list[Access] = []
        self.ids = [self.build.names.counter(extent) for extent in self.grid or ()]
        self.programs = prod(self.grid or ())
        self.program = total((var.index, prod((self.grid or ())[:dim])) for dim, var in enumerate(self.ids))
        self.symbols: dict[Atom, int] = {}
        self.floats: list[int] = []
        self.has_barrier = "ktdp.inter_tile_produce" in names

    def read(self) -> Function:
        block, interface = block_of(self.function), self.arrays.interface
        self.build.times = self.programs
        scalars = [port for port in interface.arguments if port.kind == "scalar" and port.value is None]
        arguments = zip(block.arguments, interface.arguments, strict=True)
        results = self.block(block, [self._argument(value, port, scalars) for value, port in arguments])
        end = block.operations[-1].operation
        returning = self.build.block()
        with self.build.inside(returning):
            for port, result, value in zip(interface.results, results, end.operands, strict=True):
                self._result(port, result, value, end)
        # What a kernel returns is what its first program does.
        self.build.out += (
            [If(equal(self.program, 0), returning, [])] if self.program.terms and returning else returning
        )
        interface = replace(interface, work=Work(self.arrays.touched_bytes, round(self.generics.ops)))
        body, names = self.build.out, self.build.names
        return Function(
            body,
            names,
            interface,
            self.arrays.end,
            self.arrays.local_bytes,
            self.grid,
            self.ids,
            self.program,
            self.symbols,
            self.floats,
            self.loads,
        )

    def _argument(self, value: ir.Value, port: Port, scalars: list[Port]) -> Value:
        if not is_used(value):
            return None
        if port.kind == "pointer":
            return self.arrays.pointer(port, self.build.out)
        if port.kind == "tensor":
            sizes = _static(value)
            tensor = Tensor.of(port.element, sizes, None, hint_of(port.layout, sizes))
            return replace(
                tensor.within(self.arrays.tensor(port, port.element, sizes, tensor.hint)), storage=None
            )
        if port.element in FLOATS:
            self.floats.append(scalars.index(port))
            return Tensor.of(port.element, (), node("symbol", port.element, data=self.floats[-1]))
        var = self.build.names.variable(*limits(port.element))
        self.symbols[var] = scalars.index(port)
        return var.index

    def _result(self, port: Port, result: Value, value: ir.Value, end: ir.Operation) -> None:
        if isinstance(result, Index):
            result = Tensor.of(held_as(port.element), (), as_node(result, port.element, end))
        assert isinstance(result, Tensor)
        hint = hint_of(port.layout, result.sizes)
        if port.element in WIDE:
            result, hint = _as_words(result), Hint()
        maker = value.owner
        where = str((end if isinstance(maker, ir.Block) else maker).location)
        self.build.write(self.arrays.tensor(port, result.element, result.sizes, hint), result, where)

    def block(self, block: ir.Block, arguments: Sequence[Value]) -> list[Value]:
        """Reads a block, and returns the operands of its terminator."""
        for argument, value in zip(block.arguments, arguments, strict=False):
            self.known[argument] = _owned(value, argument)
        *ops, end = (each.operation for each in block.operations)
        for op in ops:
            results = RULES.get(op.name, _arithmetic)(self, op)
            for result, value in zip(op.results, results, strict=True):
                self.known[result] = _owned(self._settled(value, result, op, block), result)
        return [self.known[operand] for operand in end.operands]

    def _settled(self, value: Value, result: ir.Value, op: ir.Operation, block: ir.Block) -> Value:
        """Puts a formula in memory if its users would otherwise compute it more than once."""
        if isinstance(value, Index) and value.depth > _DEEPEST:
            return self.build.names.bind(value, self.build.out, value.low, value.high)
        if not isinstance(value, Tensor) or value.value is None:
            return value
        shallow = value.value.depth <= _DEEPEST_ACCESS
        if (self.fuse or not value.weight) and value.weight <= HEAVY and shallow:
            if value.weight <= LIGHT or not value.value.reads:
                return value
            if self._is_cheaper_again(value):
                return value
            users = [user for user, _ in uses(result)]
            if all(user == users[0] and user.block == block for user in users):
                return value
        return self.build.copy(value, str(op.location))

    def _is_cheaper_again(self, tensor: Tensor) -> bool:
        """Whether it is a short formula of one large tensor, which takes less to redo than to keep."""
        if self.grid is not None or tensor.weight > _WORTH_REDOING or tensor.value is None:
            return False
        size = prod(tensor.sizes)
        large = [buffer for buffer, _ in accesses([tensor.value]) if 8 * prod(buffer.shape) > size]
        return size * ITEMSIZE[tensor.element] > self.device.scratchpad_bytes and len(large) == 1

    def index(self, value: ir.Value | int) -> Index:
        found = constant(value) if isinstance(value, int) else self.known[value]
        assert isinstance(found, Index)
        return found

    def tensor(self, value: ir.Value) -> Tensor:
        found = self.known[value]
        assert isinstance(found, Tensor)
        return found

    def scalar(self, value: Index | Node, op: ir.Operation) -> Value:
        if isinstance(value, Index):
            return value
        return (
            Tensor.of(value.type, (), value)
            if value.type in FLOATS
            else self.build.fetch(value, str(op.location))
        )

    def sizes(self, extents: Indices, limits: Sequence[int], op: ir.Operation) -> tuple[int, ...]:
        """Bounds on extents that may be known only at run time."""
        sizes = tuple(
            max(min(highest(extent), limit), 0) for extent, limit in zip(extents, limits, strict=True)
        )
        if any(extent.terms and size > _LARGEST_BOUND for extent, size in zip(extents, sizes, strict=True)):
            raise unbound_size(op)
        return sizes

    def require_static(self, tensor: Tensor, op: ir.Operation) -> None:
        if any(extent.terms for extent in tensor.extents):
            raise unbound_size(op)


def unbound_size(op: ir.Operation) -> StickwiseError:
    return StickwiseError(
        f"{op.name}: a tensor's size is known only at run time, but buffers are laid out at compile time; "
        "give the tensor a static shape, or fix the scalars that size it with --bind",
        op,
    )


def grid_of(function: ir.Operation) -> tuple[int, ...] | None:
    if "grid" not in function.attributes:
        return None
    return tuple(ir.IntegerAttr(extent).value for extent in ir.ArrayAttr(function.attributes["grid"]))


def _owned(value: Value, owner: ir.Value) -> Value:
    is_new = isinstance(value, Tensor) and value.storage and value.owner is None and not value.patches
    return replace(value, owner=owner) if isinstance(value, Tensor) and is_new else value


def _static(value: ir.Value) -> tuple[int, ...]:
    return tuple(ir.ShapedType(value.type).shape)


def _element(value: ir.Value) -> str:
    return str(element_of(value.type))


def _as_words(tensor: Tensor) -> Tensor:
    """64-bit integers that fit 32 bits, as memory holds them: a last dim has the value, then its sign."""
    value = tensor.at(tensor.coordinates)
    sign = select(node("cmpi", "i1", (value, const(0, "i32")), "slt"), const(-1, "i32"), const(0, "i32"))
    sizes = (*tensor.sizes, 2)
    words = select(index_node(coordinates_of(sizes)[-1], "i1"), sign, value)
    return Tensor("i32", sizes, (*tensor.extents, constant(2)), words)


def _arithmetic(reader: Reader, op: ir.Operation) -> list[Value]:
    known = [reader.known[operand] for operand in op.operands]
    operands = [each.at(()) if isinstance(each, Tensor) else each for each in known]
    return [reader.scalar(apply(op, operands, frozenset()), op)]  # type: ignore[arg-type]


def _constant(reader: Reader, op: ir.Operation) -> list[Value]:
    if isinstance(op.result.type, ir.RankedTensorType):
        return [dense(op, _element(op.result), _static(op.result), reader.build)]
    return [reader.scalar(constant_of(op.attributes["value"], str(op.result.type)), op)]


def _empty(reader: Reader, op: ir.Operation) -> list[Value]:
    given = iter(op.operands)
    extents = tuple(
        reader.index(next(given) if size is None else size) for size in shape_of(op.result.type) or ()
    )
    sizes = reader.sizes(extents, [UNKNOWN_SIZE] * len(extents), op)
    return [Tensor(held_as(_element(op.result)), sizes, extents, None)]


def _fill(reader: Reader, op: ir.Operation) -> list[Value]:
    scalar, out = reader.known[op.operands[0]], reader.tensor(op.operands[1])
    assert isinstance(scalar, Index | Tensor)
    value = scalar.at(()) if isinstance(scalar, Tensor) else as_node(scalar, str(op.operands[0].type), op)
    return [Tensor(out.element, out.sizes, out.extents, value, hint_of(string(op, LAYOUT), out.sizes))]


def _generic(reader: Reader, op: ir.Operation) -> list[Value]:
    return list(reader.generics.read(op, [reader.tensor(operand) for operand in op.operands]))


def _extract(reader: Reader, op: ir.Operation) -> list[Value]:
    source, *positions = op.operands
    tensor = reader.tensor(source)
    spot = [
        clamp(reader.index(each), 0, size - 1) for each, size in zip(positions, tensor.sizes, strict=True)
    ]
    return [reader.scalar(tensor.at(spot), op)]


def _dim(reader: Reader, op: ir.Operation) -> list[Value]:
    return [reader.tensor(op.operands[0]).extents[reader.index(op.operands[1]).const]]


def _window(
    reader: Reader, op: ir.Operation, whole: Tensor, first: int
) -> tuple[Indices, Indices, tuple[int, ...]]:
    """A slice's offsets, extents and strides. `first` is the number of its first scalar operand."""
    given = iter(list(op.operands)[first:])
    offsets, extents, strides = (
        tuple(
            reader.index(next(given) if each == DYNAMIC else each) for each in integers(op, f"static_{name}")
        )
        for name in ("offsets", "sizes", "strides")
    )
    if any(not stride.value for stride in strides):
        raise StickwiseError(f"{op.name}: a slice's strides must be constants other than 0", op)
    # A valid offset is inside the tensor. Saying so keeps the room that is left for stray reads small.
    offsets = tuple(
        offset if -size <= offset.low and offset.high <= 2 * size else clamp(offset, 0, size)
        for offset, size in zip(offsets, whole.sizes, strict=True)
    )
    return offsets, extents, tuple(stride.const for stride in strides)


def _within(extents: Indices, sizes: Sequence[int]) -> Indices:
    return tuple(minimum(maximum(extent, 0), size) for extent, size in zip(extents, sizes, strict=True))


def _extract_slice(reader: Reader, op: ir.Operation) -> list[Value]:
    source = reader.tensor(op.operands[0])
    offsets, extents, strides = _window(reader, op, source, 1)
    sizes = reader.sizes(extents, source.sizes, op)
    return [source.sliced(offsets, sizes, _within(extents, sizes), strides)]


def _insert_slice(reader: Reader, op: ir.Operation) -> list[Value]:
    source, whole = reader.tensor(op.operands[0]), reader.tensor(op.operands[1])
    offsets, _, strides = _window(reader, op, whole, 2)
    return [whole.patched(Patch(source, offsets, strides), str(op.location)) if all(source.sizes) else whole]


def _tile_id(reader: Reader, op: ir.Operation) -> list[Value]:
    return [reader.ids[dim].index if dim < len(reader.ids) else ZERO for dim in range(len(op.results))]


def _memory_view(reader: Reader, op: ir.Operation) -> list[Value]:
    stated = ktdp.MemoryView.of(op)
    base, element = reader.index(stated.offset), str(stated.element)
    extents = [reader.index(size) for size in stated.sizes]
    sizes = [min(extent.high, UNKNOWN_SIZE) for extent in extents]
    strides = [reader.index(stride) for stride in stated.strides]
    layout = string(op, LAYOUT)
    hint = hint_of(layout, sizes)
    # With host strides, the spare lanes of a ragged stick have no memory of their own.
    exact = all(extent.value is not None for extent in extents) and (
        layout is None or reader.arrays.interface.data_layout == "device"
    )
    owner = None
    if stated.space == "ct_local" and not reader.arrays.is_pointer(base):
        owner = reader.program if stated.core is None else constant(stated.core)
    storage = reader.arrays.view(base, element, sizes, strides, hint, owner, reader.programs, exact)
    return [View(storage, tuple(sizes), hint)]


def _access_tile(reader: Reader, op: ir.Operation) -> list[Value]:
    tile = ktdp.AccessTile.of(op)
    view = reader.known[tile.base]
    assert isinstance(view, View)
    return [Box(view, tuple(map(reader.index, tile.indices)), tuple(map(reader.index, tile.extents)))]


def _load(reader: Reader, op: ir.Operation) -> list[Value]:
    box, where = reader.known[op.operands[0]], str(op.location)
    assert isinstance(box, Box)
    storage, hint = box.view.storage, box.view.hint
    sizes = reader.sizes(box.extents, box.view.sizes, op)
    if hint.pair and sizes[hint.pair[1]] != box.view.sizes[hint.pair[1]]:
        hint = Hint()
    tensor = Tensor(storage.buffer.element, sizes, _within(box.extents, sizes), None, hint)
    if not all(sizes):
        return [tensor]
    spot = storage.indices([start + step for start, step in zip(box.anchor, tensor.coordinates, strict=True)])
    reader.loads.append(Access(storage.buffer, spot, tensor.loops))
    window, inside = window_of(spot, tensor.loops)
    staged = stage(storage.buffer, window, reader.build.names, where)
    # A copy that is staged here could neither outlive its launch nor move to device memory.
    if staged.buffer.bytes > reader.resident or reader.has_barrier:
        return [reader.build.copy(replace(tensor, value=read(storage.buffer, spot)), where)]
    reader.build.out.append(staged.transfer(inward=True))
    return [replace(tensor, value=read(staged.buffer, staged.locate(inside)))]


def _store(reader: Reader, op: ir.Operation) -> list[Value]:
    tensor, box = reader.tensor(op.operands[0]), reader.known[op.operands[1]]
    assert isinstance(box, Box)
    anchor, storage = box.anchor, box.view.storage
    if _element(op.operands[0]) in WIDE:
        tensor, anchor = _as_words(tensor), (*anchor, ZERO)
    if tensor.value is not None:
        spot = storage.indices([start + step for start, step in zip(anchor, tensor.coordinates, strict=True)])
        reader.build.nest(tensor.loops, [Output(storage.buffer, spot, tensor.value)], str(op.location), True)
    return []


# The ops that are not lane-wise; `operations.SUPPORTED` has those.
RULES: dict[str, Callable[[Reader, ir.Operation], list[Value]]] = {
    "arith.constant": _constant,
    "linalg.fill": _fill,
    "linalg.generic": _generic,
    "tensor.empty": _empty,
    "tensor.dim": _dim,
    "tensor.extract": _extract,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "scf.for": control.read_for,
    "scf.if": control.read_if,
    "scf.while": control.read_while,
    "ktdp.get_compute_tile_id": _tile_id,
    "ktdp.construct_memory_view": _memory_view,
    "ktdp.construct_access_tile": _access_tile,
    "ktdp.load": _load,
    "ktdp.store": _store,
    "ktdp.inter_tile_produce": inter_tile.read_produce,
    "ktdp.inter_tile_reduce": inter_tile.read_collect,
    "ktdp.inter_tile_consume": inter_tile.read_collect,
}
