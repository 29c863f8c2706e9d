"""Small questions about ops, values and types that every pass asks."""

from collections.abc import Collection, Iterable
from typing import Any

from mlir import ir

from ..dialects import LAYOUT as LAYOUT
from ..dialects import operations

Shape = tuple[int | None, ...]

DYNAMIC = ir.ShapedType.get_dynamic_size()
# The inferred layouts of an op that carries several tensors, such as a loop.
LAYOUTS = "stickwise.layouts"
ROLE = "stickwise.role"


def nested(root: ir.Operation) -> list[ir.Operation]:
    """Every op inside `root`. An op follows its regions, so it can be erased when it is reached."""
    return operations(root)[:-1]


def structure(func: ir.Operation) -> list[ir.Operation]:
    """The ops of a function in written order, without the bodies of generics."""
    return operations(func, stop_at=("linalg.generic",))[1:]


def block_of(op: ir.Operation, region: int = 0) -> ir.Block:
    return op.regions[region].blocks[0]


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[-1].operation


def producer(value: ir.Value, name: str | None = None) -> ir.Operation | None:
    """The op that defines `value`, if there is one and it has that name."""
    owner = value.owner
    if isinstance(owner, ir.Block):
        return None
    op = owner.operation
    return op if name is None or op.name == name else None


def is_used(value: ir.Value) -> bool:
    return next(iter(value.uses), None) is not None


def uses(value: ir.Value) -> list[tuple[ir.Operation, int]]:
    return [(use.owner.operation, use.operand_number) for use in value.uses]


def replace(op: ir.Operation, values: Iterable[ir.Value]) -> None:
    for result, value in zip(op.results, values, strict=True):
        result.replace_all_uses_with(value)
    op.erase()


def is_tensor(value: ir.Value) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def shape_of(value: ir.Value) -> Shape:
    shaped: Any = value.type
    return tuple([None if extent == DYNAMIC else extent for extent in shaped.shape])


def static_shape(value: ir.Value) -> tuple[int, ...]:
    """The shape of a tensor that has no dynamic dims, such as a Triton block."""
    return tuple(ir.ShapedType(value.type).shape)


def element_of(value: ir.Value) -> ir.Type:
    """The element type of a tensor; a scalar's own type."""
    own = value.type
    return own.element_type if isinstance(own, ir.ShapedType) else own


def tensor_type(shape: Iterable[object], element: ir.Type) -> ir.Type:
    """Every extent that is not an int becomes dynamic."""
    return ir.RankedTensorType.get(
        [extent if isinstance(extent, int) else DYNAMIC for extent in shape], element
    )


def bits(element: ir.Type) -> int:
    if isinstance(element, ir.ComplexType):
        return 2 * bits(element.element_type)
    return element.width if isinstance(element, ir.IntegerType | ir.FloatType) else 64


def itemsize(element: ir.Type) -> int:
    return max(1, (bits(element) + 7) // 8)


def integer(op: ir.Operation, name: str, default: int = 0) -> int:
    return ir.IntegerAttr(op.attributes[name]).value if name in op.attributes else default


def integers(op: ir.Operation, name: str) -> list[int]:
    values: Any = op.attributes[name]
    return list(values)


def string(op: ir.Operation, name: str) -> str | None:
    return ir.StringAttr(op.attributes[name]).value if name in op.attributes else None


def constant_attr(value: ir.Value) -> ir.Attribute | None:
    op = producer(value, "arith.constant")
    return None if op is None else op.attributes["value"]


def attributes_of(op: ir.Operation, without: Collection[str] = ()) -> dict[str, ir.Attribute]:
    attributes: Any = op.attributes
    return {name: attributes[name] for name in attributes if name not in without}
