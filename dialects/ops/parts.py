"""An op in memory, taken apart by its declaration and checked against it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from mlir import ir

from ..syntax.definition import SEGMENTS, Group, OpDef, divide
from ..types import (
    access_tile_shape,
    descriptor_type,
    element_of,
    future_type,
    pointee,
    runtime_argument_type,
)


def _is_static_tensor(type: ir.Type) -> bool:
    return isinstance(type, ir.RankedTensorType) and type.has_static_shape


def _scalar_or_tensor(holds: Callable[[ir.Type], bool]) -> Callable[[ir.Type], bool]:
    return lambda type: holds(element_of(type) if _is_static_tensor(type) else type)


def _is_pointer(type: ir.Type) -> bool:
    return pointee(type) is not None


_CLASSES: dict[str, tuple[str, Callable[[ir.Type], bool]]] = {
    "any": ("any type", lambda type: True),
    "tensor": ("a tensor of static shape", _is_static_tensor),
    "ranked": ("a ranked tensor", lambda type: isinstance(type, ir.RankedTensorType)),
    "memref": ("a ranked memref", lambda type: isinstance(type, ir.MemRefType)),
    "vector": ("a vector", lambda type: isinstance(type, ir.VectorType) and not type.scalable),
    "scalar": ("a number", lambda type: isinstance(type, ir.IntegerType | ir.IndexType | ir.FloatType)),
    "floats": (
        "a float or a tensor of floats",
        _scalar_or_tensor(lambda type: isinstance(type, ir.FloatType)),
    ),
    "integers": (
        "an integer or a tensor of them",
        _scalar_or_tensor(lambda type: isinstance(type, ir.IntegerType)),
    ),
    "pointer": ("a !tt.ptr", _is_pointer),
    "pointers": ("a !tt.ptr or a tensor of them", _scalar_or_tensor(_is_pointer)),
    "descriptor": ("a !tt.tensordesc", lambda type: descriptor_type(type) is not None),
    "tile": ("a !ktdp.access_tile", lambda type: access_tile_shape(type) is not None),
    "future": ("a !ktdp.tile_future", lambda type: future_type(type) is not None),
    "runtime": ("a !ktdp.runtime_arg", lambda type: runtime_argument_type(type) is not None),
}


def listed(types: Sequence[object]) -> str:
    return f"({', '.join(map(str, types))})"


def operand_groups(
    op: ir.Operation, definition: OpDef, operands: list[ir.Value]
) -> dict[str, list[ir.Value]] | None:
    """The operands by group, or None if their number does not fit the declaration."""
    if not definition.segmented:
        return divide(definition.operands, operands, None)
    sizes = op.attributes.get(SEGMENTS)
    return (
        divide(definition.operands, operands, list(sizes))
        if isinstance(sizes, ir.DenseI32ArrayAttr)
        else None
    )


class Parts:
    """What an op's `check` is given. By then every declared count, type and attribute is as declared."""

    def __init__(
        self, op: ir.Operation, definition: OpDef, operands: list[ir.Value], results: list[ir.Value]
    ) -> None:
        self.op, self.definition = op, definition
        self._operands, self._results = operands, results
        self.values: dict[str, list[ir.Value]] = {}
        self.types: dict[str, list[Any]] = {}
        self.attributes: dict[str, Any] = {}

    def type(self, group: str) -> Any:
        return self.types[group][0]

    def shape(self, group: str) -> list[int]:
        return list(self.types[group][0].shape)

    def value(self, attribute: str) -> Any:
        return self.attributes[attribute].value

    def body_fault(
        self, arguments: Sequence[ir.Type], terminator: str, yields: Sequence[ir.Type]
    ) -> str | None:
        """Checks that the region is one block with these argument types, which yields those."""
        blocks = self.op.regions[0].blocks
        if len(blocks) != 1:
            return "its region must be one block"
        if list(blocks[0].arguments.types) != list(arguments):
            return f"its region must take {listed(arguments)}, not {listed(blocks[0].arguments.types)}"
        ops = blocks[0].operations
        if not len(ops) or ops[-1].operation.name != terminator:
            return f"its region must end in {terminator}"
        found = [value.type for value in ops[-1].operands]
        return (
            None if found == list(yields) else f"its region must yield {listed(yields)}, not {listed(found)}"
        )

    def _type_fault(self, group: Group) -> str | None:
        for type in self.types[group.name]:
            if exact := group.exact_type:
                wanted, holds = exact, str(type) == exact
            elif group.constraint[0] == "=":
                other = self.type(group.constraint[1:])
                wanted, holds = other, type == other
            else:
                wanted, test = _CLASSES[group.constraint]
                holds = test(type)
            if not holds:
                return f"'{group.name}' must be {wanted}, not {type}"
        return None

    def _attribute_fault(self) -> str | None:
        attributes = self.op.attributes
        for key, kind in self.definition.attributes.items():
            name = key.rstrip("?")
            attribute = attributes.get(name)
            if attribute is None:
                if name == key:
                    return f"requires attribute '{name}'"
            elif not kind.holds(attribute):
                return f"attribute '{name}' must be {kind.description}, not {str(attribute)[:80]}"
            self.attributes[name] = attribute
        return None

    def _place_fault(self) -> str | None:
        op, parents = self.op, self.definition.parents
        if len(op.regions) != self.definition.region:
            return "it must have one region" if self.definition.region else "it must have no region"
        if parents and (op.parent is None or op.parent.name not in parents or op.block.operations[-1] != op):
            return f"it must be the last op of a {' or '.join(parents)}"
        return None

    def fault(self) -> str | None:
        """The first way in which the op departs from its declaration."""
        definition = self.definition
        operands = operand_groups(self.op, definition, self._operands)
        if operands is None:
            names = listed([group.name + group.arity for group in definition.operands])
            how = f", as {SEGMENTS} must divide them" if definition.segmented else ""
            return f"{len(self._operands)} operands do not fit {names}{how}"
        results = divide(definition.results, self._results, None)
        if results is None:
            return f"it has {len(self._results)} results, not {len(definition.results)}"
        self.values = operands | results
        self.types = {name: [value.type for value in values] for name, values in self.values.items()}
        for group in definition.groups.values():
            if group.constraint != "any" and (fault := self._type_fault(group)):
                return fault
        return self._attribute_fault() or self._place_fault() or (definition.check and definition.check(self))
