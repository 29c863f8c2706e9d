"""Views of `ktdp` ops, and builders for those of the normal form.

Builders use the current insertion point and location unless they are given others.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from mlir import ir

from .affine import box_set
from .syntax.definition import DYNAMIC
from .types import access_tile_shape, access_tile_type, future_type, make_future_type
from .views import Op, create, named_operands

Size: TypeAlias = int | ir.Value


class MemoryView(NamedTuple):
    """`ktdp.construct_memory_view`. `space` is "global" or "ct_local", and `core` a stated `ct_id`."""

    offset: ir.Value
    sizes: list[Size]
    strides: list[Size]
    element: ir.Type
    space: str
    core: int | None
    coordinate_set: ir.Attribute

    @classmethod
    def of(cls, op: Op) -> MemoryView:
        operands, attributes = named_operands(op), op.attributes
        sizes, strides = (
            _mixed(attributes[f"static_{name}"], operands[name]) for name in ("sizes", "strides")
        )
        space, *core = re.findall(r"global|ct_local|\d+", str(attributes["memory_space"]))
        element = ir.MemRefType(op.result.type).element_type
        number = int(core[0]) if core else None
        return cls(operands["offset"], sizes, strides, element, space, number, attributes["coordinate_set"])


class AccessTile(NamedTuple):
    """`ktdp.construct_access_tile`: `points`, in `order`, from the anchor `base_map(indices)`."""

    base: ir.Value
    indices: list[ir.Value]
    base_map: ir.AffineMap
    symbols: list[ir.Value]
    points: ir.Attribute
    order: ir.AffineMap
    shape: tuple[int | None, ...]

    @classmethod
    def of(cls, op: Op) -> AccessTile:
        operands = named_operands(op)
        attributes: Any = op.attributes
        return cls(
            operands["base"],
            operands["indices"],
            attributes["base_map"].value,
            operands["symbols"],
            attributes["access_tile_set"],
            attributes["access_tile_order"].value,
            access_tile_shape(op.result.type) or (),
        )

    @property
    def extents(self) -> list[Size]:
        """Of a tile as `box_tile` builds it: each extent, as a number or as its symbol."""
        symbols = iter(self.symbols)
        return [next(symbols) if extent is None else extent for extent in self.shape]


class Subscript(NamedTuple):
    """One dim of an indirect tile: `map` takes the captured values, then the variables.

    Its result is the index itself, or with a `table` the place in that memref where the index is read.
    """

    map: ir.AffineMap
    table: ir.Value | None


class IndirectTile(NamedTuple):
    """`ktdp.construct_indirect_access_tile`. Its variables range over `points`."""

    base: ir.Value
    subscripts: list[Subscript]
    captured: list[ir.Value]
    symbols: list[ir.Value]
    points: ir.Attribute
    order: ir.AffineMap
    shape: tuple[int | None, ...]

    @classmethod
    def of(cls, op: Op) -> IndirectTile:
        operands = named_operands(op)
        attributes: Any = op.attributes
        tables = iter(operands["tables"])
        pairs = zip(attributes["per_dim_subscript_kinds"], attributes["per_dim_subscript_maps"], strict=True)
        return cls(
            operands["base"],
            [Subscript(entry.value, next(tables) if kind.value else None) for kind, entry in pairs],
            operands["captured"],
            operands["symbols"],
            attributes["variables_space_set"],
            attributes["variables_space_order"].value,
            access_tile_shape(op.result.type) or (),
        )


def _mixed(numbers: Any, values: Sequence[ir.Value]) -> list[Size]:
    remaining = iter(values)
    return [next(remaining) if number == DYNAMIC else number for number in numbers]


def _numbers(sizes: Sequence[Size]) -> list[int]:
    return [DYNAMIC if isinstance(size, ir.Value) else size for size in sizes]


def _shape(sizes: Sequence[Size]) -> list[int | None]:
    return [None if isinstance(size, ir.Value) else size for size in sizes]


def _values(sizes: Sequence[Size]) -> list[ir.Value]:
    return [size for size in sizes if isinstance(size, ir.Value)]


def tile_id(rank: int = 1, **place: Any) -> list[ir.Value]:
    """The running program's coordinates in a grid of that rank."""
    index = ir.IndexType.get((place.get("loc") or ir.Location.current).context)
    return list(create("ktdp.get_compute_tile_id", [index] * rank, **place).results)


def memory_view(
    offset: ir.Value,
    sizes: Sequence[Size],
    strides: Sequence[Size],
    element: ir.Type,
    *,
    space: str = "global",
    core: int | None = None,
    attributes: Mapping[str, ir.Attribute] | None = None,
    **place: Any,
) -> ir.Value:
    """A strided view that holds its whole box of coordinates."""
    context = offset.context
    where = space if core is None else f"{space}, ct_id = {core}"
    stated = {
        "static_sizes": ir.DenseI64ArrayAttr.get(_numbers(sizes), context),
        "static_strides": ir.DenseI64ArrayAttr.get(_numbers(strides), context),
        "memory_space": ir.Attribute.parse(f"#ktdp.memory_space<{where}>", context),
        "coordinate_set": box_set(_shape(sizes), context),
        **(attributes or {}),
    }
    type = ir.MemRefType.get(_numbers(sizes), element, loc=offset.location)
    operands: dict[str, Any] = {"offset": offset, "sizes": _values(sizes), "strides": _values(strides)}
    return create("ktdp.construct_memory_view", [type], stated, **operands, **place).result


def box_tile(
    view: ir.Value, anchor: Sequence[ir.Value], extents: Sequence[Size], distinct: bool = False, **place: Any
) -> ir.Value:
    """The box with these extents that starts at `anchor`, in row-major order.

    If `distinct`, a value that the anchor repeats is an operand only once, and the map repeats it.
    """
    context, shape = view.context, _shape(extents)
    identity = ir.AffineMapAttr.get(ir.AffineMap.get_identity(len(shape), context))
    stated = {"base_map": identity, "access_tile_set": box_set(shape, context), "access_tile_order": identity}
    indices = list(dict.fromkeys(anchor) if distinct else anchor)
    if len(indices) < len(anchor):
        picks = [ir.AffineDimExpr.get(indices.index(value), context) for value in anchor]
        stated["base_map"] = ir.AffineMapAttr.get(ir.AffineMap.get(len(indices), 0, picks, context))
    operands: dict[str, Any] = {"base": view, "indices": indices, "symbols": _values(extents)}
    return create(
        "ktdp.construct_access_tile", [access_tile_type(shape, context)], stated, **operands, **place
    ).result


def load(tile: ir.Value, element: ir.Type | None = None, **place: Any) -> ir.Value:
    """The tile's elements, which are by default of its view's type."""
    maker: Any = tile.owner
    shape = [DYNAMIC if extent is None else extent for extent in access_tile_shape(tile.type) or ()]
    type = ir.RankedTensorType.get(shape, element or maker.operands[0].type.element_type, loc=tile.location)
    return create("ktdp.load", [type], tile=tile, **place).result


def store(data: ir.Value, tile: ir.Value, **place: Any) -> ir.Operation:
    return create("ktdp.store", data=data, tile=tile, **place)


def inter_tile_produce(
    partials: Sequence[ir.Value], producers: ir.Attribute, groups: ir.Attribute, **place: Any
) -> ir.Value:
    """The future of `partials`. `producers` is a set `(tile)[group]`, and `groups` a set `(group)`."""
    type = make_future_type([partial.type for partial in partials], groups)
    op = create("ktdp.inter_tile_produce", [type], {"producer_tiles_per_group": producers}, **place)
    block = ir.Block.create_at_start(op.regions[0], [ir.IndexType.get(op.context)], [op.location])
    create("ktdp.yield_partial", values=partials, loc=op.location, ip=ir.InsertionPoint(block))
    return op.result


def inter_tile_reduce(
    future: ir.Value,
    identities: Sequence[ir.Value],
    consumers: ir.Attribute,
    dependencies: ir.Attribute | None = None,
    **place: Any,
) -> ir.Operation:
    """A reduction whose block has its arguments. The caller fills it, and ends it with `yield_reduced`."""
    described = future_type(future.type)
    assert described is not None
    types, sets = list(described.partials), {"consumer_tiles_per_group": consumers}
    if dependencies is not None:
        sets["producer_dependency_per_consumer"] = dependencies
    op = create("ktdp.inter_tile_reduce", types, sets, future=future, identities=identities, **place)
    ir.Block.create_at_start(op.regions[0], types * 2, [op.location] * 2 * len(types))
    return op


def yield_reduced(values: Sequence[ir.Value], **place: Any) -> ir.Operation:
    return create("ktdp.yield_reduced", values=values, **place)
