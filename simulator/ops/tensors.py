"""Ops that make, cut and rearrange tensors. No array is changed once made, so most give views."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from mlir import ir

from ..arrays import element_index, spread, stretch
from ..batch import shared, uniform
from ..elements import Array, Fault, Shape, check_size, poison
from ..loops import Body, generate
from ..program import Decoder, Frame, Function, Rule

_DYNAMIC = -(1 << 63)


def integers_of(op: ir.Operation, name: str) -> list[int | None]:
    """An array of integers, with None for each one that an operand gives."""
    return [None if value == _DYNAMIC else value for value in ir.DenseI64ArrayAttr(op.attributes[name])]


def resolve(static: Sequence[int | None], operands: Iterator[Array]) -> Shape:
    """Fill in the run-time entries, on which the programs must agree."""
    return tuple([uniform(next(operands)) if value is None else value for value in static])


def splat(scalar: Array, shape: Shape) -> Array:
    check_size(shape, scalar.itemsize)
    return stretch(spread(scalar, len(shape) + 1), (len(scalar), *shape))


def together(tensors: Sequence[Array]) -> list[Array]:
    """The tensors, each with one entry for every program if any has."""
    count = max(map(len, tensors))
    return [stretch(tensor, (count, *tensor.shape[1:])) for tensor in tensors]


def reshape(tensor: Array, shape: Sequence[int]) -> Array:
    if math.prod(shape) != math.prod(tensor.shape[1:]) or min(shape, default=0) < 0:
        raise Fault(f"a tensor of shape {list(tensor.shape[1:])} cannot take the shape {list(shape)}")
    return tensor.reshape((len(tensor), *shape))


def _empty(op: ir.Operation, decoder: Decoder) -> Function:
    shape, dtype = decoder.typed(op.results[0])
    junk, static = poison(dtype), shape or ()
    if None not in static:
        tensor = splat(junk, resolve(static, iter(())))
        return lambda frame: tensor
    return lambda frame, *sizes: splat(junk, resolve(static, iter(sizes)))


def _splat(op: ir.Operation, decoder: Decoder) -> Function:
    static = decoder.typed(op.results[0]).shape or ()
    return lambda frame, scalar, *sizes: splat(scalar, resolve(static, iter(sizes)))


def _dim(op: ir.Operation, decoder: Decoder) -> Function:
    def action(frame: Frame, tensor: Array, index: Array) -> Array:
        if not 0 <= (dim := uniform(index)) < tensor.ndim - 1:
            raise Fault(f"a tensor of rank {tensor.ndim - 1} has no dim {dim}")
        return shared(tensor.shape[1 + dim])

    return action


def _cast(op: ir.Operation, decoder: Decoder) -> Function:
    result = op.results[0]
    static = None if isinstance(result.type, ir.UnrankedTensorType) else decoder.typed(result).shape

    def action(frame: Frame, tensor: Array) -> Array:
        if static is not None and (
            len(static) != tensor.ndim - 1
            or any(want not in (None, have) for want, have in zip(static, tensor.shape[1:], strict=True))
        ):
            raise Fault(f"a tensor of shape {list(tensor.shape[1:])} is no {result.type}")
        return tensor

    return action


def _insert(op: ir.Operation, decoder: Decoder) -> Function:
    def action(frame: Frame, scalar: Array, tensor: Array, *indices: Array) -> Array:
        result = together([tensor, scalar, *indices])[0].copy()
        result[element_index(result, indices)] = scalar
        return result

    return action


def _from_elements(op: ir.Operation, decoder: Decoder) -> Function:
    shape, dtype = decoder.static_shape(op.results[0]), decoder.typed(op.results[0]).dtype
    if 0 in shape:
        return lambda frame: np.empty((1, *shape), dtype)
    return lambda frame, *scalars: reshape(np.stack(together(scalars), 1), shape)


class _Slice:
    """The offsets, sizes and strides of a slice op."""

    def __init__(self, op: ir.Operation) -> None:
        self.static = [integers_of(op, f"static_{name}") for name in ("offsets", "sizes", "strides")]

    def __call__(self, tensor: Array, operands: Sequence[Array]) -> tuple[tuple[slice, ...], Shape]:
        dynamic = iter(operands)
        offsets, sizes, strides = [resolve(static, dynamic) for static in self.static]
        check_size(sizes, 1, "the slice")
        if 0 in sizes:
            return (slice(None), *[slice(0)] * len(sizes)), sizes
        parts = [slice(None)]
        for dim, (first, size, step) in enumerate(zip(offsets, sizes, strides, strict=True)):
            last, extent = first + (size - 1) * step, tensor.shape[1 + dim]
            if not (0 <= first < extent and 0 <= last < extent):
                raise Fault(f"the slice spans {first} to {last} in dim {dim}, whose extent is {extent}")
            if not step and size > 1:
                raise Fault(f"the slice has a stride of 0 in dim {dim}")
            stop = last + 1 if step >= 0 else last - 1 if last else None
            parts.append(slice(first, stop, step or 1))
        return tuple(parts), sizes


def _dropped_dims(sizes: Sequence[int | None], shape: Sequence[int | None]) -> set[int]:
    dropped, kept = set(), 0
    for dim, size in enumerate(sizes):
        if kept < len(shape) and size == shape[kept]:
            kept += 1
        else:
            dropped.add(dim)
    return dropped


def _extract_slice(op: ir.Operation, decoder: Decoder) -> Function:
    locate = _Slice(op)
    dropped = _dropped_dims(locate.static[1], decoder.typed(op.results[0]).shape or ())

    def action(frame: Frame, tensor: Array, *operands: Array) -> Array:
        box, sizes = locate(tensor, operands)
        shape = (len(tensor), *sizes)
        part = np.empty(shape, tensor.dtype) if 0 in sizes else stretch(tensor[box], shape)
        return part.squeeze(tuple(1 + dim for dim in dropped)) if dropped else part

    return action


def _insert_slice(op: ir.Operation, decoder: Decoder) -> Function:
    locate = _Slice(op)
    dropped = _dropped_dims(locate.static[1], decoder.typed(op.operands[0]).shape or ())

    def action(frame: Frame, part: Array, tensor: Array, *operands: Array) -> Array:
        box, sizes = locate(tensor, operands)
        if part.shape[1:] != tuple(size for dim, size in enumerate(sizes) if dim not in dropped):
            raise Fault(f"it inserts a tensor of shape {list(part.shape[1:])} as a slice of {list(sizes)}")
        if 0 in sizes:
            return tensor
        part = reshape(part, sizes)
        if sizes == tensor.shape[1:] and all(cut.step == 1 for cut in box[1:]):
            return part
        result = together([tensor, part])[0].copy()
        result[box] = part
        return result

    return action


def _collapse_shape(op: ir.Operation, decoder: Decoder) -> Function:
    groups = [[1 + dim.value for dim in group] for group in ir.ArrayAttr(op.attributes["reassociation"])]
    return lambda frame, tensor: reshape(tensor, [math.prod([tensor.shape[d] for d in g]) for g in groups])


def _expand_shape(op: ir.Operation, decoder: Decoder) -> Function:
    static = integers_of(op, "static_output_shape")
    return lambda frame, tensor, *sizes: reshape(tensor, resolve(static, iter(sizes)))


def _reshape(op: ir.Operation, decoder: Decoder) -> Function:
    cast = _cast(op, decoder)
    return lambda frame, tensor, shape: cast(frame, reshape(tensor, [uniform(size) for size in shape.T]))


def _concat(op: ir.Operation, decoder: Decoder) -> Function:
    axis = 1 + ir.IntegerAttr(op.attributes["dim"]).value
    decoder.typed(op.results[0])
    return lambda frame, *tensors: np.concatenate(together(tensors), axis)


def _generate(op: ir.Operation, decoder: Decoder) -> Function:
    body = Body.of_indices(op, decoder)
    static, dtype = decoder.typed(op.results[0])
    return lambda frame, *sizes: generate(body, frame, resolve(static or (), iter(sizes)), dtype)


def _pad(op: ir.Operation, decoder: Decoder) -> Function:
    body = Body.of_indices(op, decoder)
    static = [integers_of(op, name) for name in ("static_low", "static_high")]

    def action(frame: Frame, tensor: Array, *operands: Array) -> Array:
        dynamic = iter(operands)
        low, high = [resolve(side, dynamic) for side in static]
        shape = tuple(sum(parts) for parts in zip(low, tensor.shape[1:], high, strict=True))
        result = together([generate(body, frame, shape, tensor.dtype), tensor])[0].copy()
        target, source = [slice(None)], [slice(None)]
        for before, size, extent in zip(low, tensor.shape[1:], shape, strict=True):
            first = max(before, 0)  # negative padding crops
            stop = max(first, min(before + size, extent))
            target.append(slice(first, stop))
            source.append(slice(first - before, stop - before))
        result[tuple(target)] = tensor[tuple(source)]
        return result

    return action


RULES: dict[str, Rule] = {
    "tensor.empty": _empty,
    "tensor.splat": _splat,
    "tt.splat": _splat,
    "tensor.dim": _dim,
    "tensor.rank": lambda op, decoder: lambda frame, tensor: shared(tensor.ndim - 1),
    "tensor.cast": _cast,
    "tensor.extract": lambda op, decoder: lambda frame, tensor, *at: tensor[element_index(tensor, at)],
    "tensor.insert": _insert,
    "tensor.from_elements": _from_elements,
    "tensor.extract_slice": _extract_slice,
    "tensor.insert_slice": _insert_slice,
    "tensor.collapse_shape": _collapse_shape,
    "tensor.expand_shape": _expand_shape,
    "tensor.reshape": _reshape,
    "tensor.concat": _concat,
    "tensor.generate": _generate,
    "tensor.pad": _pad,
}
