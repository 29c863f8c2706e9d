"""linalg's ops, and Triton's reductions and contraction. A named op is run from its own maps and body."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from ..affine import projecting, read_map
from ..arrays import boxes, piece_shape, whole
from ..elements import Array, Fault, is_float, poison
from ..halves import F64, convert, widen
from ..loops import Body, Operand, run_nest, scan
from ..loops.combiners import find_identity
from ..loops.contraction import contract, partial_sum_size
from ..program import Decoder, Frame, Function, Rule
from .integers import signed
from .tensors import reshape, splat, together


def _indexing_maps(op: ir.Operation) -> Any:
    if op.name == "linalg.generic":
        return op.attributes["indexing_maps"]
    # The extension itself: `mlir.dialects.linalg` takes longer to import than most runs take.
    from mlir._mlir_libs._mlirDialectsLinalg import get_indexing_maps

    return get_indexing_maps(op)


def _is_empty(value: ir.Value) -> bool:
    return isinstance(value, ir.OpResult) and value.owner.name == "tensor.empty"


def _structured(op: ir.Operation, decoder: Decoder) -> Function:
    attributes = _indexing_maps(op)
    if attributes is None:
        raise Fault("the simulator does not know what this op computes")
    if not len(op.results):
        raise Fault("it works on memrefs; the simulator runs linalg on tensors")
    maps = [read_map(attribute) for attribute in attributes]
    inputs = len(maps) - len(op.results)
    body, machine = Body.of_linalg(op, decoder, inputs), decoder.machine
    starts: dict[int, Array] = {}
    for index, result in enumerate(op.results):
        dtype, map_ = decoder.typed(result).dtype, maps[inputs + index]
        reduces = len(map_.inputs) < map_.dims
        if reduces and _is_empty(op.operands[inputs + index]):
            identity = find_identity(body, index, dtype)
            if identity is not None:
                starts[inputs + index] = identity

    def action(frame: Frame, *tensors: Array) -> list[Array]:
        operands = list(map(Operand, tensors, maps))
        for index, identity in starts.items():
            operands[index].tensor = splat(identity, tensors[index].shape[1:])
        machine.tick()
        return run_nest(body, frame, operands[:inputs], operands[inputs:])

    return action


def _fill(op: ir.Operation, decoder: Decoder) -> Function:
    if len(op.results) and decoder.typed(op.operands[0]) == (None, decoder.typed(op.results[0]).dtype):
        return lambda frame, scalar, tensor: splat(scalar, tensor.shape[1:])
    return _structured(op, decoder)


def _index(op: ir.Operation, decoder: Decoder) -> Function:
    indices = decoder.loop_indices[-1]
    slot = indices.setdefault(ir.IntegerAttr(op.attributes["dim"]).value, decoder.slot(object()))
    decoder.capture([slot])
    return lambda frame: frame.values[slot]


def _softmax(op: ir.Operation, decoder: Decoder) -> Function:
    axis = 1 + ir.IntegerAttr(op.attributes["dimension"]).value
    dtype, jitter = decoder.typed(op.results[0]).dtype, decoder.machine.jitter

    def action(frame: Frame, tensor: Array, _: Array) -> Array:
        # As upstream decomposes it, with each step rounded to the element type.
        result = np.empty(tensor.shape, dtype)
        others = [other for other in range(tensor.ndim) if other != axis]
        for box in boxes(whole(tensor.shape), piece_shape(tensor.shape, others)) if tensor.size else ():
            x = widen(tensor[box])
            centered = widen(convert(x - np.fmax.reduce(x, axis, keepdims=True), dtype))
            powers = widen(convert(np.exp(centered), dtype))
            total = powers.sum(axis, F64, keepdims=True)
            if jitter:
                total = jitter.nudge(total, dtype, tensor.shape[axis])
            result[box] = convert(powers / widen(convert(total, dtype)), dtype)
        return result

    return action


def _integers(op: ir.Operation, name: str) -> list[int]:
    return list(ir.DenseI64ArrayAttr(op.attributes[name])) if name in op.attributes else []


def _tiling(op: ir.Operation, packed: Sequence[int]) -> tuple[list[int], list[int]]:
    """For pack and unpack: the plain tensor's extents in whole tiles, and the packed dims in its order."""
    tiled = _integers(op, "inner_dims_pos")
    rank = len(packed) - len(tiled)
    outer = _integers(op, "outer_dims_perm") or list(range(rank))
    groups = [[outer.index(d)] + ([rank + tiled.index(d)] if d in tiled else []) for d in range(rank)]
    return [math.prod(packed[d] for d in group) for group in groups], [d for group in groups for d in group]


def _pack(op: ir.Operation, decoder: Decoder) -> Function:
    has_padding = ir.DenseI32ArrayAttr(op.attributes["operandSegmentSizes"])[2]

    def action(frame: Frame, tensor: Array, packed: Array, *rest: Array) -> Array:
        extents, order = _tiling(op, packed.shape[1:])
        padding = splat(rest[0] if has_padding else poison(tensor.dtype), tuple(extents))
        padded = together([padding, tensor])[0].copy()
        padded[(slice(None), *whole(tensor.shape[1:]))] = tensor
        tiles = reshape(padded, [packed.shape[1 + dim] for dim in order])
        return tiles.transpose([0, *[1 + order.index(dim) for dim in range(len(order))]])

    return action


def _unpack(op: ir.Operation, decoder: Decoder) -> Function:
    def action(frame: Frame, packed: Array, plain: Array, *_: Array) -> Array:
        extents, order = _tiling(op, packed.shape[1:])
        padded = reshape(packed.transpose([0, *[1 + dim for dim in order]]), extents)
        return reshape(padded[(slice(None), *whole(plain.shape[1:]))], plain.shape[1:])

    return action


def _reduce(op: ir.Operation, decoder: Decoder) -> Function:
    body, loop = Body.of_combiner(op, decoder), ir.IntegerAttr(op.attributes["axis"]).value
    rank = len(decoder.static_shape(op.operands[0]))
    every, others = projecting(rank, range(rank)), projecting(rank, [d for d in range(rank) if d != loop])
    first, rest = ((slice(None),) * (1 + loop) + (part,) for part in (0, slice(1, None)))

    def action(frame: Frame, *tensors: Array) -> list[Array]:
        inputs = [Operand(tensor[rest], every) for tensor in tensors]
        return run_nest(body, frame, inputs, [Operand(tensor[first], others) for tensor in tensors])

    return action


def _scan(op: ir.Operation, decoder: Decoder) -> Function:
    body, axis = Body.of_combiner(op, decoder), 1 + ir.IntegerAttr(op.attributes["axis"]).value
    backwards = "reverse" in op.attributes and bool(op.attributes["reverse"])
    order = (slice(None),) * axis + (slice(None, None, -1 if backwards else 1),)
    return lambda frame, *tensors: [x[order] for x in scan(body, frame, [x[order] for x in tensors], axis)]


def _dot(op: ir.Operation, decoder: Decoder) -> Function:
    dtype, jitter = decoder.typed(op.results[0]).dtype, decoder.machine.jitter

    def action(frame: Frame, a: Array, b: Array, c: Array) -> Array:
        a, b = (x if is_float(dtype) and dtype != F64 else signed(x).astype(dtype) for x in (a, b))
        shape = (max(len(a), len(b)), *a.shape[1:], b.shape[-1])
        a, b, reduced = a[..., None], b[..., None, :, :], [a.ndim - 1]
        total = contract(a, b, shape, reduced) + widen(c)[..., None, :]
        if jitter and is_float(dtype):
            total = jitter.nudge(total, dtype, shape[-2], partial_sum_size([a, b], shape, reduced))
        return convert(total.squeeze(-2), dtype)

    return action


RULES: dict[str, Rule] = {
    "linalg": _structured,
    "linalg.fill": _fill,
    "linalg.index": _index,
    "linalg.softmax": _softmax,
    "linalg.pack": _pack,
    "linalg.unpack": _unpack,
    "tt.reduce": _reduce,
    "tt.scan": _scan,
    "tt.dot": _dot,
}
