"""Triton's pointers, descriptors, program ids and shape ops."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from mlir import ir

from ... import dialects
from ...indexing import Layout
from ..arrays import check_indices, stretch
from ..batch import uniform
from ..elements import Array, DType, Fault, dtype_of, is_float
from ..memory import address_of, owners
from ..program import Decoder, Frame, Function, Pointwise, Rule
from ..transfers import load_box, store_box
from ..views import Form, View, place
from . import scalars
from .control import no_effect
from .integers import signed
from .tensors import reshape, together


def pointee(type_: ir.Type) -> DType:
    element = dialects.pointee(type_)
    if element is None:
        raise Fault("a tensor of pointers cannot be simulated; use a tensor descriptor")
    return dtype_of(str(element))


def block_shape(type_: ir.Type) -> tuple[int, ...]:
    descriptor = dialects.descriptor_type(type_)
    assert descriptor is not None
    return descriptor.block


def _axis(op: ir.Operation) -> int:
    return int(op.attributes["axis"].value)


def _wide(offsets: Sequence[Array]) -> list[Array]:
    return [offset.astype(np.int64) for offset in offsets]


def _program_id(op: ir.Operation, decoder: Decoder) -> Function:
    axis, machine = _axis(op), decoder.machine
    return lambda frame: machine.program_ids(frame.programs, axis).astype(np.int32)


def _program_count(op: ir.Operation, decoder: Decoder) -> Pointwise:
    count = np.array([decoder.machine.extent(_axis(op))], np.int32)
    return Pointwise(lambda: count)


def _add_pointer(op: ir.Operation, decoder: Decoder) -> Pointwise:
    pointee(op.results[0].type)
    return Pointwise(lambda pointer, offset: pointer + signed(offset))


def _bitcast(op: ir.Operation, decoder: Decoder) -> Function | Pointwise:
    if "!tt.ptr" not in str(op.results[0].type):
        return scalars.RULES["arith.bitcast"](op, decoder)
    old, new = (pointee(value.type).itemsize for value in (op.operands[0], op.results[0]))

    def function(pointer: Array) -> Array:
        base = (owners(pointer) + 1) * address_of(0)
        if ((pointer - base) * old % new).any():
            raise Fault(f"the pointer is not aligned to {new} bytes")
        return np.asarray(base + (pointer - base) * old // new)

    return Pointwise(function)


def _descriptor(op: ir.Operation, decoder: Decoder) -> Function:
    machine, dtype = decoder.machine, pointee(op.operands[0].type)
    layout, rank = machine.layouts.get(op.results[0]), len(op.operands) // 2
    is_nan = dialects.enum_word(op, "padding") == "nan"
    padding = "nan" if is_nan and is_float(dtype) else "0"

    def action(frame: Frame, pointer: Array, *numbers: Array) -> View:
        values = tuple(map(uniform, numbers))
        sizes = tuple(max(size, 0) for size in values[:rank])
        buffer, offset = machine.memory.locate(pointer, dtype)
        offset, placed, strides = place(machine, offset, sizes, values[rank:], layout)
        return View(offset, Form(buffer, dtype, sizes, placed, strides, padding=padding))

    return action


def _load(op: ir.Operation, decoder: Decoder) -> Function:
    memory, block = decoder.machine.memory, block_shape(op.operands[0].type)
    shape = decoder.static_shape(op.results[0])
    return lambda frame, view, *offsets: reshape(load_box(memory, view, _wide(offsets), block, frame), shape)


def _store(op: ir.Operation, decoder: Decoder) -> Function:
    memory, block = decoder.machine.memory, block_shape(op.operands[0].type)
    return lambda frame, view, tensor, *offsets: store_box(
        memory, view, _wide(offsets), reshape(tensor, block), frame
    )


def _row_anchors(rows: Array, column: Array, rank: int) -> list[Array]:
    return _wide([rows.reshape(len(rows), -1), column, *[np.zeros(1)] * (rank - 2)])


def _gather(op: ir.Operation, decoder: Decoder) -> Function:
    memory, block = decoder.machine.memory, block_shape(op.operands[0].type)
    shape = decoder.static_shape(op.results[0])
    extents = (math.prod(decoder.static_shape(op.operands[1])), *block[1:])
    return lambda frame, view, rows, column: reshape(
        load_box(memory, view, _row_anchors(rows, column, len(block)), extents, frame), shape
    )


def _scatter(op: ir.Operation, decoder: Decoder) -> Function:
    memory, block = decoder.machine.memory, block_shape(op.operands[0].type)
    extents = (math.prod(decoder.static_shape(op.operands[1])), *block[1:])
    return lambda frame, view, rows, column, tensor: store_box(
        memory, view, _row_anchors(rows, column, len(block)), reshape(tensor, extents), frame
    )


def _element(decoder: Decoder, pointer: Array, dtype: DType) -> View:
    buffer, offset = decoder.machine.memory.locate(pointer, dtype)
    return View(offset, Form(buffer, dtype, (), Layout(()), ()))


def _scalar_load(op: ir.Operation, decoder: Decoder) -> Function:
    memory, dtype = decoder.machine.memory, pointee(op.operands[0].type)

    def action(frame: Frame, pointer: Array, mask: Array | None = None, other: Array | None = None) -> Array:
        if mask is not None and not uniform(mask):
            return np.zeros(1, dtype) if other is None else other
        return load_box(memory, _element(decoder, pointer, dtype), [], (), frame)

    return action


def _scalar_store(op: ir.Operation, decoder: Decoder) -> Function:
    memory, dtype = decoder.machine.memory, pointee(op.operands[0].type)

    def action(frame: Frame, pointer: Array, value: Array, mask: Array | None = None) -> None:
        if mask is None or uniform(mask):
            store_box(memory, _element(decoder, pointer, dtype), [], value, frame)

    return action


def _atomic(op: ir.Operation, decoder: Decoder) -> Function:
    raise Fault("Spyre has no atomics; store each program's part, and reduce the parts in a second kernel")


def _range(op: ir.Operation, decoder: Decoder) -> Function:
    (count,) = decoder.static_shape(op.results[0])
    values = (np.arange(count) + ir.IntegerAttr(op.attributes["start"]).value).astype(np.int32)[None]
    return lambda frame: values


def _reshape(op: ir.Operation, decoder: Decoder) -> Function:
    shape = decoder.static_shape(op.results[0])
    return lambda frame, tensor: reshape(tensor, shape)


def _broadcast(op: ir.Operation, decoder: Decoder) -> Function:
    shape = decoder.static_shape(op.results[0])
    return lambda frame, tensor: stretch(tensor, (len(tensor), *shape))


def _transpose(op: ir.Operation, decoder: Decoder) -> Function:
    order = [0, *[1 + dim for dim in ir.DenseI32ArrayAttr(op.attributes["order"])]]
    return lambda frame, tensor: tensor.transpose(order)


def _take_along(op: ir.Operation, decoder: Decoder) -> Function:
    dim = _axis(op)

    def action(frame: Frame, tensor: Array, indices: Array) -> Array:
        check_indices(indices, tensor.shape[1 + dim], dim, "the tensor")
        return np.take_along_axis(tensor, indices, 1 + dim)

    return action


def _conversion(op: ir.Operation, decoder: Decoder) -> Function | Pointwise:
    """Pointers, addresses, descriptors and views are held alike on both sides of such a cast."""
    if len(op.operands) != 1 or len(op.results) != 1:
        raise Fault("only a cast of one value to one value can be simulated")
    types = [value.type for value in (op.operands[0], op.results[0])]
    kinds = {_kind(type_) for type_ in types}
    if len(kinds) > 1:
        raise Fault(f"the simulator cannot convert {types[0]} to {types[1]}")
    if str(types[1]).startswith("!tt.tensordesc"):
        return lambda frame, view: view._replace(form=replace(view.form, padding=view.form.padding or "0"))
    return Pointwise(lambda address: address) if kinds == {"address"} else lambda frame, value: value


def _kind(type_: ir.Type) -> str:
    text = str(type_)
    if text.startswith(("!tt.ptr", "index", "i64")):
        return "address"
    return "view" if text.startswith(("!tt.tensordesc", "memref")) else text


RULES: dict[str, Rule] = {
    "tt.get_program_id": _program_id,
    "tt.get_num_programs": _program_count,
    "tt.addptr": _add_pointer,
    "tt.bitcast": _bitcast,
    "tt.make_tensor_descriptor": _descriptor,
    "tt.descriptor_load": _load,
    "tt.descriptor_store": _store,
    "tt.descriptor_gather": _gather,
    "tt.descriptor_scatter": _scatter,
    "tt.load": _scalar_load,
    "tt.store": _scalar_store,
    "tt.atomic_rmw": _atomic,
    "tt.atomic_cas": _atomic,
    "tt.descriptor_reduce": _atomic,
    "tt.make_range": _range,
    "tt.expand_dims": _reshape,
    "tt.reshape": _reshape,
    "tt.unsplat": _reshape,
    "tt.broadcast": _broadcast,
    "tt.trans": _transpose,
    "tt.join": lambda op, decoder: lambda frame, *halves: np.stack(together(halves), -1),
    "tt.split": lambda op, decoder: lambda frame, tensor: [tensor[..., 0], tensor[..., 1]],
    "tt.cat": lambda op, decoder: lambda frame, *parts: np.concatenate(together(parts), 1),
    "tt.gather": _take_along,
    "tt.print": no_effect,
    "tts.tensor_layout": no_effect,
    "tts.pin": no_effect,
    "builtin.unrealized_conversion_cast": _conversion,
}
