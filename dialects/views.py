"""Any declared op by the names of its parts, for reading and for building."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from mlir import ir

from .ops import announce_to_bindings, definition_of
from .ops.parts import operand_groups
from .syntax.definition import SEGMENTS, OpDef

Op: TypeAlias = ir.Operation | ir.OpView


def _definition(name: str) -> OpDef:
    definition = definition_of(name)
    assert definition is not None, f"{name} is not declared"
    return definition


def named_operands(op: Op) -> dict[str, Any]:
    """A verified op's operands by name: a list for a `*` group, else a value or, if it is absent, None."""
    operation = op.operation
    definition = _definition(operation.name)
    groups = operand_groups(operation, definition, list(operation.operands))
    assert groups is not None, f"{operation.name} is malformed"
    return {
        group.name: groups[group.name] if group.arity == "*" else next(iter(groups[group.name]), None)
        for group in definition.operands
    }


def enum_word(op: Op, attribute: str) -> str | None:
    """The word for an enumerated attribute, such as "x" for an axis. None if it is absent."""
    found = op.attributes.get(attribute)
    if found is None:
        return None
    names = _definition(op.operation.name).kinds[attribute].names
    return names[ir.IntegerAttr(found).value] if names else str(re.findall(r"\w+", str(found))[-1])


def create(
    name: str,
    results: Sequence[ir.Type] = (),
    attributes: Mapping[str, ir.Attribute] | None = None,
    *,
    loc: ir.Location | None = None,
    ip: ir.InsertionPoint | None = None,
    **operands: ir.Value | Sequence[ir.Value] | None,
) -> ir.Operation:
    """Builds a declared op from its operands by name, with segment sizes and an empty region as needed."""
    announce_to_bindings()
    definition = _definition(name)
    given = [operands.pop(group.name, None) for group in definition.operands]
    assert not operands, f"{name} has no operands {list(operands)}"
    groups = [
        [] if values is None else [values] if isinstance(values, ir.Value) else values for values in given
    ]
    attributes = dict(attributes or {})
    if definition.segmented:
        context = (loc or ir.Location.current).context
        attributes[SEGMENTS] = ir.DenseI32ArrayAttr.get([len(values) for values in groups], context)
    flat = [value for values in groups for value in values]
    return ir.Operation.create(
        name, list(results), flat, attributes, regions=int(definition.region), loc=loc, ip=ip
    ).operation
