"""Constants, read bit for bit."""

import re

import numpy as np
from mlir import ir

from ..arrays import spread, stretch
from ..elements import Array, DType, Fault, poison
from ..program import Decoder, Function, Pointwise, Rule

# A resource blob starts with its alignment, in 4 bytes.
_BLOB = re.compile(r'dialect_resources:.*?: "0x[0-9A-Fa-f]{8}([0-9A-Fa-f]*)"', re.DOTALL)


def _scalar(attribute: ir.Attribute, dtype: DType) -> Array:
    if isinstance(attribute, ir.FloatAttr):
        if attribute.value != attribute.value:  # a NaN prints as its bits, which a conversion would not keep
            return np.array([int(str(attribute).split()[0], 16)], f"u{dtype.itemsize}").view(dtype)
        return np.array([attribute.value]).astype(dtype)
    if isinstance(attribute, ir.IntegerAttr | ir.BoolAttr):
        return np.array([attribute.value % (1 << 64)], np.uint64).astype(dtype)
    raise Fault(f"the constant {attribute} is neither a number nor a dense tensor")


def _elements(op: ir.Operation, attribute: ir.Attribute, dtype: DType) -> Array:
    if not isinstance(attribute, ir.DenseElementsAttr):
        # The bindings cannot read a resource, but an op that stands alone prints the ones that it uses.
        alone = op.clone(False)
        blob = _BLOB.search(alone.operation.get_asm())
        alone.operation.erase()
        if blob is None:
            raise Fault("the file does not hold this constant's data; export it with its weights")
        return np.frombuffer(bytes.fromhex(blob[1]), dtype)
    if dtype.kind in "fib" and dtype.isbuiltin == 1:
        return np.array(attribute).view(dtype)
    # Floats that NumPy lacks have no buffer; they print as numbers or bits, or as one string of bytes.
    text = str(attribute).removeprefix("dense<").partition(">")[0]
    if text.startswith('"'):
        return np.frombuffer(bytes.fromhex(text[3:-1]), dtype)
    bits = np.dtype(f"u{dtype.itemsize}")
    return np.array(
        [
            int(word, 16) if word.startswith("0x") else np.array(float(word)).astype(dtype).view(bits)
            for word in re.findall(r"[^\[\], ]+", text)
        ],
        bits,
    ).view(dtype)


def _giving(value: Array, is_tensor: bool) -> Function | Pointwise:
    return (lambda frame: value) if is_tensor else Pointwise(lambda: value)


def _constant(op: ir.Operation, decoder: Decoder) -> Function | Pointwise:
    attribute = op.attributes["value"]
    shape, dtype = decoder.typed(op.results[0])
    if shape is None:
        return _giving(_scalar(attribute, dtype), is_tensor=False)
    extents = (1, *decoder.static_shape(op.results[0]))
    if isinstance(attribute, ir.DenseElementsAttr) and attribute.is_splat:
        value = stretch(spread(_scalar(attribute.get_splat_value(), dtype), len(extents)), extents)
    else:
        value = _elements(op, attribute, dtype).reshape(extents)
    return _giving(value, is_tensor=True)


def _poison(op: ir.Operation, decoder: Decoder) -> Function | Pointwise:
    shape, dtype = decoder.typed(op.results[0])
    extents = (1, *decoder.static_shape(op.results[0]))
    return _giving(stretch(spread(poison(dtype), len(extents)), extents), shape is not None)


RULES: dict[str, Rule] = {"arith.constant": _constant, "spyreop.constant": _constant, "ub.poison": _poison}
