"""What a source function and the user's flags say about its arguments, results and layouts."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from numbers import Integral, Real
from typing import Any, NamedTuple

from mlir import ir

from .errors import StickwiseError
from .interface import Interface, Port
from .ktdp import MemoryView
from .launch import function_name, function_type, reachable_operations
from .locations import Where, source_name
from .markers import MARKER, marker_text
from .origins import Origins
from .records import from_attribute
from .types import descriptor_type, element_of, pointee, runtime_argument_type, shape_of
from .views import Op, named_operands

LAYOUT = "stickwise.layout"

Shape = tuple[int | None, ...]

_POSITIONAL = re.compile(r"(?:arg|result)\d+")
_DESCRIPTOR, _VIEW = "tt.make_tensor_descriptor", "ktdp.construct_memory_view"


class Statement(NamedTuple):
    """A layout that the user stated, with the logical shape and the element type of what it lays out."""

    target: ir.Value | int  # a descriptor, a memory view or a tensor; or the number of a result
    text: str
    where: Where
    op: ir.Operation | None  # a marker, which has done its job once it is read
    shape: Shape
    element: ir.Type


class _Memory(NamedTuple):
    """A descriptor or a memory view."""

    shape: Shape
    element: ir.Type
    roots: list[int]
    address: int | None  # a constant one in device memory, in elements


def argument_names(function: Op) -> list[str]:
    """Each argument's source name, or `argN` if it has none that is its own."""
    names = [source_name(argument) for argument in function.regions[0].blocks[0].arguments]
    return [
        name if name and names.count(name) == 1 and not _POSITIONAL.fullmatch(name) else f"arg{i}"
        for i, name in enumerate(names)
    ]


def _scalar_type(type: ir.Type) -> ir.Type:
    described = runtime_argument_type(type)
    return described[0] if described else type


def _bound_value(value: Any, name: str, argument: ir.Value) -> int | float:
    type = _scalar_type(argument.type)
    if getattr(value, "ndim", None) == 0:
        value = value.item()
    if not isinstance(type, ir.IntegerType | ir.IndexType | ir.FloatType):
        raise StickwiseError(f"only a scalar can be bound, and '{name}' is a {type}", argument)
    if isinstance(type, ir.FloatType):
        if isinstance(value, Real) and not (isinstance(value, Integral) and int(value).bit_length() > 1023):
            return float(value)
    elif isinstance(value, Integral) or (isinstance(value, float) and value.is_integer()):
        number, width = int(value), getattr(type, "width", 64)
        if -(1 << width) <= 2 * number and number < 1 << width:
            return number if width == 1 or number < 1 << (width - 1) else number - (1 << width)
    raise StickwiseError(f"'{name}' is of type {type}, and cannot be bound to {value!r}", argument)


def _layout_text(attribute: ir.Attribute, where: Where) -> str:
    if not isinstance(attribute, ir.StringAttr):
        raise StickwiseError(f'{LAYOUT} must be a string, such as "M, N @ stick"', where)
    return str(from_attribute(attribute))


class _Source:
    """One reading of a function, with the flags that go with it."""

    def __init__(
        self, function: Op, layouts: Mapping[str, str] | None, bind: Mapping[str, Any] | None
    ) -> None:
        self.function = function.operation
        self.arguments = list(self.function.regions[0].blocks[0].arguments)
        self.results = list(function_type(function).results)
        self.names = argument_names(function)
        self.bound: dict[int, int | float] = {}
        for key, value in (bind or {}).items():
            position = self._position(key, "--bind", [])
            if position in self.bound:
                raise StickwiseError(f"'{self.names[position]}' is bound twice", self.arguments[position])
            self.bound[position] = _bound_value(value, key, self.arguments[position])
        ops = reachable_operations(function)
        self.origins = Origins(self.function, ops, self.bound)
        self.memories = {op.result: self._memory(op) for op in ops if op.name in (_DESCRIPTOR, _VIEW)}
        self.statements: dict[ir.Value | int, tuple[Statement, str]] = {}
        for key, text in (layouts or {}).items():
            self._read_flag(key, text)
        self._read_ports()
        for op in ops:
            if op.name == MARKER:
                for maker in self.origins.makers(op.operands[0]):
                    self._state(maker, marker_text(op.attributes), op, "this marker", marker=op)
            elif LAYOUT in op.attributes or MARKER in op.attributes:
                self._read_attributes(op)

    def _position(self, key: str, flag: str, others: list[str]) -> int:
        key = str(key).removeprefix("%")
        for position, name in enumerate(self.names):
            if key in (name, f"arg{position}"):
                return position
        import difflib

        known = [*self.names, *others]
        close = difflib.get_close_matches(key, known, 1)
        raise StickwiseError(
            f"{flag} names '{key}', which @{function_name(self.function)} does not have"
            + (f" (did you mean '{close[0]}'?)" if close else "")
            + f"; it has {', '.join(known) or 'no arguments'}",
            self.function,
        )

    def _memory(self, op: ir.Operation) -> _Memory:
        number = self.origins.number
        if op.name == _DESCRIPTOR:
            operands, block = named_operands(op), descriptor_type(op.result.type)
            assert block is not None
            shape = tuple([number(size) for size in operands["shape"]])
            return _Memory(shape, block.element, self.origins.roots(operands["base"]), None)
        view = MemoryView.of(op)
        sizes = [number(size) if isinstance(size, ir.Value) else size for size in view.sizes]
        typed = shape_of(op.result.type) or ()
        shape = tuple([size if extent is None else extent for size, extent in zip(sizes, typed, strict=True)])
        address = number(view.offset) if view.space == "global" else None
        return _Memory(shape, view.element, self.origins.roots(view.offset), address)

    def _laid_out(self, target: ir.Value | int, where: Where) -> tuple[Shape, ir.Type]:
        if not isinstance(target, int) and target in self.memories:
            return self.memories[target].shape, self.memories[target].element
        type = self.results[target] if isinstance(target, int) else target.type
        if isinstance(type, ir.RankedTensorType):
            return shape_of(type) or (), type.element_type
        if (block := descriptor_type(type)) and not isinstance(target, int) and target in self.arguments:
            return (None,) * len(block.block), block.element
        raise StickwiseError(
            f"a layout is for a tensor, a descriptor or a memory view, not for a {type}", where
        )

    def _state(
        self, target: Any, text: str, where: Where, how: str, marker: ir.Operation | None = None
    ) -> None:
        if target in self.statements:
            first, first_how = self.statements[target]
            raise StickwiseError(
                f"the layout is stated twice, by {first_how.replace('this', 'a')} and by {how}; keep one",
                where,
                [(f"first stated here, by {first_how}", first.where)],
            )
        self.statements[target] = Statement(target, text, where, marker, *self._laid_out(target, where)), how

    def _state_argument(self, position: int, text: str, how: str) -> None:
        argument = self.arguments[position]
        rooted = [value for value, memory in self.memories.items() if position in memory.roots]
        if not rooted and not isinstance(argument.type, ir.RankedTensorType):
            name = self.names[position]
            raise StickwiseError(
                f"{how} lays out nothing: '{name}' is no tensor, nor the base of a descriptor or view",
                argument,
            )
        for target in rooted or [argument]:
            # Where a branch chooses between two pointers, both may state the same layout.
            shared = target in self.memories and len(self.memories[target].roots) > 1
            if not (shared and target in self.statements and self.statements[target][0].text == text):
                self._state(target, text, argument, how)

    def _read_flag(self, key: str, layout: Any) -> None:
        text, results = str(layout), [f"result{i}" for i in range(len(self.results))]
        how = f"--layout {key}='{text}'"
        placed = [
            (f"global@{m.address}", value) for value, m in self.memories.items() if m.address is not None
        ]
        if key in results:
            self._state(results.index(key), text, self.function, how)
        elif key in dict(placed):
            for view in [value for name, value in placed if name == key]:
                self._state(view, text, view, how)
        else:
            self._state_argument(self._position(key, "--layout", results + list(dict(placed))), text, how)

    def _port_layouts(self, key: str) -> Iterator[tuple[int, str]]:
        ports: Any = self.function.attributes.get(key)
        for position, attributes in enumerate(ports or ()):
            if LAYOUT in attributes:
                yield position, _layout_text(attributes[LAYOUT], self.function)

    def _read_ports(self) -> None:
        for position, text in self._port_layouts("arg_attrs"):
            self._state_argument(position, text, f"the {LAYOUT} of '{self.names[position]}'")
        for position, text in self._port_layouts("res_attrs"):
            self._state(position, text, self.function, f"the {LAYOUT} of result{position}")

    def _read_attributes(self, op: ir.Operation) -> None:
        if MARKER in op.attributes:
            if op.name != _VIEW:
                raise StickwiseError(f"the attribute {MARKER} belongs on {_VIEW}, not on '{op.name}'", op)
            self._state(op.result, marker_text(op.attributes[MARKER]), op, f"this {MARKER}")
        if LAYOUT in op.attributes:
            results = list(op.results)
            if not results:
                raise StickwiseError(f"{LAYOUT} is on '{op.name}', which yields no tensor", op)
            target = next(
                (value for value in results if isinstance(value.type, ir.RankedTensorType)), results[0]
            )
            self._state(target, _layout_text(op.attributes[LAYOUT], op), op, f"this {LAYOUT}")

    def _text(self, target: ir.Value | int) -> str | None:
        return self.statements[target][0].text if target in self.statements else None

    def _array(self, values: list[ir.Value]) -> tuple[_Memory, str | None]:
        """The array behind several descriptors or views is that of the first which has a layout."""
        first = next((value for value in values if value in self.statements), values[0])
        return self.memories[first], self._text(first)

    def argument(self, position: int) -> Port:
        argument, name = self.arguments[position], self.names[position]
        type, target = _scalar_type(argument.type), pointee(argument.type)
        if rooted := [value for value, memory in self.memories.items() if position in memory.roots]:
            memory, text = self._array(rooted)
            return Port(name, position, "pointer", str(target or memory.element), memory.shape, text)
        if block := descriptor_type(type):
            if any(use.owner.operation.name != MARKER for use in argument.uses):
                advice = "pass a pointer, and call tl.make_tensor_descriptor in the kernel"
                raise StickwiseError(
                    f"'{name}' is a descriptor, whose shape the kernel cannot know; {advice}", argument
                )
            target = block.element
        if target is not None:
            return Port(name, position, "pointer", str(target))
        return self.value(name, position, type, self._text(argument), self.bound.get(position))

    def value(
        self, name: str, position: int, type: ir.Type, text: str | None, bound: float | None = None
    ) -> Port:
        if isinstance(type, ir.RankedTensorType):
            return Port(name, position, "tensor", str(element_of(type)), shape_of(type), text)
        return Port(name, position, "scalar", str(type), (), value=bound)

    def interface(self) -> Interface:
        at: dict[int, list[ir.Value]] = {}
        for value, memory in self.memories.items():
            if memory.address is not None:
                at.setdefault(memory.address, []).append(value)
        globals = []
        for address, values in sorted(at.items()):
            memory, text = self._array(values)
            start = address * -(-getattr(memory.element, "width", 64) // 8)
            globals.append(
                Port(
                    f"global@{address}", -1, "global", str(memory.element), memory.shape, text, address=start
                )
            )
        return Interface(
            tuple(map(self.argument, range(len(self.arguments)))),
            tuple(self.value(f"result{i}", i, type, self._text(i)) for i, type in enumerate(self.results)),
            tuple(globals),
        )


def stated_layouts(
    function: Op, layouts: Mapping[str, str] | None = None, bind: Mapping[str, Any] | None = None
) -> list[Statement]:
    """Every layout that a flag, attribute or marker states. A pointer's reaches each descriptor on it."""
    return [statement for statement, _ in _Source(function, layouts, bind).statements.values()]


def describe(
    function: Op, layouts: Mapping[str, str] | None = None, bind: Mapping[str, Any] | None = None
) -> Interface:
    """The interface of a source function. Layouts are as stated, and None where none is."""
    return _Source(function, layouts, bind).interface()
