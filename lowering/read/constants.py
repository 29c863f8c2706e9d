"""Dense constants, as bit patterns that the units write to memory."""

from __future__ import annotations

import re
from math import prod

from mlir import ir

from ...dialects import StickwiseError
from ..elements import FLOATS, ITEMSIZE, WIDE, bits_of, limits, value_of
from ..index import constant, total
from ..program import Literal, Loop, Output, axis
from ..values import read
from .arithmetic import as_node, constant_of, held_as, too_wide
from .tensors import Builder, Tensor, coordinates_of

# No program brings data with it, so every element is spelled out in the code that writes it.
MAX_CONSTANT_ELEMENTS = 1 << 22
_PIECE = 1 << 12
# A resource's blob starts with its alignment, in 4 bytes.
_BYTES = re.compile(r'dense<"0x(\w*)"|dialect_resources:.*?: "0x\w{8}(\w*)"', re.DOTALL)


def dense(op: ir.Operation, element: str, sizes: tuple[int, ...], build: Builder) -> Tensor:
    attribute, where = op.attributes["value"], str(op.location)
    if isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat:
        return Tensor.of(
            held_as(element), sizes, as_node(constant_of(attribute.get_splat_value(), element), element, op)
        )
    count = prod(sizes)
    if count > MAX_CONSTANT_ELEMENTS:
        raise StickwiseError(
            f"arith.constant: {count} elements are more than the limit of {MAX_CONSTANT_ELEMENTS} that a "
            "program can spell out; pass the tensor as an argument",
            op,
        )
    bits = _bits(op, element, count)
    buffer = build.names.buffer(held_as(element), [count])
    if element not in FLOATS and bits:
        values = [int(value_of(each, element)) for each in bits]
        buffer.bounds = min(values), max(values)
        if element in WIDE:
            if buffer.bounds[0] < limits("i32")[0] or buffer.bounds[1] > limits("i32")[1]:
                raise too_wide(op, element)
            bits = [bits_of(value, "i32") for value in values]
    # In pieces, since the whole may be too large for the scratchpad or be needed by other cores.
    for start in range(0, count, _PIECE):
        piece = build.names.buffer(buffer.element, [min(_PIECE, count - start)])
        build.out.append(Literal(piece, bits[start : start + _PIECE], where))
        var = axis(0, piece.shape[0])
        loop = Loop(var, constant(piece.shape[0]))
        build.nest([loop], [Output(buffer, (var.index + start,), read(piece, [var.index]))], where, True)
    position = total((index, prod(sizes[dim + 1 :])) for dim, index in enumerate(coordinates_of(sizes)))
    return Tensor.of(buffer.element, sizes, read(buffer, [position]))


def _bits(op: ir.Operation, element: str, count: int) -> list[int]:
    # The bindings can read neither a resource nor bf16, but an op that stands alone prints all its data.
    alone = op.clone(False).operation
    text = str(alone.get_asm())
    alone.erase()
    if found := _BYTES.search(text):
        data, size = bytes.fromhex(found[1] or found[2]), ITEMSIZE[element]
        if len(data) < count * size:  # i1 may be packed
            return [data[number // 8] >> number % 8 & 1 for number in range(count)]
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, count * size, size)]
    if "dense<" not in text:
        raise StickwiseError(
            "arith.constant: the file lacks this constant's data; export it with its weights", op
        )
    words = re.findall(r"[^\[\], ]+", text.partition("dense<")[2].partition(">")[0])
    if element not in FLOATS:
        return [word == "true" if element == "i1" else bits_of(int(word), element) for word in words]
    return [int(word, 16) if word.startswith("0x") else bits_of(float(word), element) for word in words]
