"""Plain Python data as builtin attributes, and back."""

from __future__ import annotations

from numbers import Integral, Real
from typing import Any

from mlir import ir


def to_attribute(data: Any, context: ir.Context) -> ir.Attribute:
    """Dictionaries, sequences, strings and numbers. An entry that is None is left out."""
    if isinstance(data, str):
        return ir.StringAttr.get(data, context)
    if isinstance(data, Integral):
        return ir.IntegerAttr.get(ir.IntegerType.get_signless(64, context), int(data))
    if isinstance(data, Real):
        return ir.FloatAttr.get_f64(float(data), context)
    if isinstance(data, dict):
        entries = {key: to_attribute(value, context) for key, value in data.items() if value is not None}
        return ir.DictAttr.get(entries, context)
    return ir.ArrayAttr.get([to_attribute(item, context) for item in data], context)


def from_attribute(attribute: ir.Attribute) -> Any:
    """The inverse of `to_attribute`. A unit attribute gives True, and any other attribute its text."""
    if isinstance(attribute, ir.StringAttr):
        return attribute.value_bytes.decode(errors="replace")
    if isinstance(attribute, ir.IntegerAttr | ir.FloatAttr | ir.BoolAttr):
        return attribute.value
    if isinstance(attribute, ir.DictAttr):
        entries = (attribute[i] for i in range(len(attribute)))
        return {entry.name: from_attribute(entry.attr) for entry in entries}
    if isinstance(attribute, ir.ArrayAttr):
        return [from_attribute(item) for item in attribute]
    if isinstance(attribute, ir.DenseI32ArrayAttr | ir.DenseI64ArrayAttr):
        return list(attribute)
    return True if isinstance(attribute, ir.UnitAttr) else str(attribute)
