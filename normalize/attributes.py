"""Reads and writes the layouts that one pass leaves for the next, as attributes."""

from collections.abc import Sequence
from typing import Any

from mlir import ir

from ..dialects import StickwiseError, function_type
from ..indexing import Layout, LayoutError
from .ops import LAYOUT, LAYOUTS, element_of, itemsize, shape_of

# The strides of laid-out memory, on a function: "host" where it keeps its logical order.
DATA_LAYOUT = "stickwise.data_layout"
# The interface, from the first pass, which still sees the source, until the last, which makes it true.
PENDING_INTERFACE = "stickwise.source_interface"


def rename(op: ir.Operation, old: str, new: str) -> None:
    op.attributes[new] = op.attributes[old]
    del op.attributes[old]


def read(
    text: str, shape: Sequence[int | None], element: ir.Type, where: Any, any_stick: bool = True
) -> Layout:
    try:
        return Layout.parse(text, shape, itemsize(element), any_stick)
    except LayoutError as error:
        raise StickwiseError(str(error), where) from None


def layout_of(op: ir.Operation, value: ir.Value, memo: dict[Any, Any]) -> Layout | None:
    """The layout stated on `op` for `value`, its first result. `memo` is a builder's."""
    attributes = op.attributes
    if LAYOUT not in attributes:
        return None
    key = attributes[LAYOUT], value.type
    if key not in memo:
        memo[key] = read(ir.StringAttr(key[0]).value, shape_of(value), element_of(value), op)
    layout: Layout = memo[key]
    return layout


def set_layout(op: ir.Operation, layout: Layout) -> None:
    op.attributes[LAYOUT] = ir.StringAttr.get(str(layout))


def layouts_of(op: ir.Operation, values: Sequence[ir.Value]) -> list[Layout]:
    """The inferred layouts of a carrier's slots. Without them, every slot is plain."""
    if LAYOUTS not in op.attributes:
        return [Layout.plain(len(shape_of(value))) for value in values]
    texts: Any = op.attributes[LAYOUTS]
    return [
        read(text.value, shape_of(value), element_of(value), op)
        for text, value in zip(texts, values, strict=True)
    ]


def set_layouts(op: ir.Operation, layouts: Sequence[Layout]) -> None:
    op.attributes[LAYOUTS] = ir.ArrayAttr.get([ir.StringAttr.get(str(layout)) for layout in layouts])


def port_attributes(func: ir.Operation, kind: str, count: int) -> list[dict[str, ir.Attribute]]:
    """The attributes of each argument (`kind` is "arg") or result ("res")."""
    if f"{kind}_attrs" not in func.attributes:
        return [{} for _ in range(count)]
    ports: Any = func.attributes[f"{kind}_attrs"]
    return [{named.name: named.attr for named in port} for port in ports]


def set_port_attributes(func: ir.Operation, kind: str, ports: Sequence[dict[str, ir.Attribute]]) -> None:
    if any(ports):
        func.attributes[f"{kind}_attrs"] = ir.ArrayAttr.get([ir.DictAttr.get(port) for port in ports])
    elif f"{kind}_attrs" in func.attributes:
        del func.attributes[f"{kind}_attrs"]


def port_layouts(func: ir.Operation, kind: str) -> list[Layout | None]:
    """For each argument or result that is a tensor, its stated layout or else the default one."""
    types = list(function_type(func).inputs if kind == "arg" else function_type(func).results)
    layouts: list[Layout | None] = []
    for port, attributes in zip(types, port_attributes(func, kind, len(types)), strict=True):
        if not isinstance(port, ir.RankedTensorType):
            layouts.append(None)
        elif LAYOUT in attributes:
            layouts.append(
                read(ir.StringAttr(attributes[LAYOUT]).value, [None] * port.rank, port.element_type, func)
            )
        else:
            layouts.append(Layout.default(port.rank, itemsize(port.element_type)))
    return layouts
