"""Views of the types of `tt` and `ktdp`, which stock MLIR holds as opaque text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from mlir import ir

from .syntax.scanner import Scanner
from .syntax.spellings import future_text, unpaired

_SHAPED = re.compile(r"((?:(?:\d+|\?)x)*)(.*)")


class DescriptorType(NamedTuple):
    """`element` is signless, as in the tensors that are loaded; `unsigned` is what the descriptor said."""

    block: tuple[int, ...]
    element: ir.Type
    unsigned: bool


class FutureType(NamedTuple):
    partials: tuple[ir.Type, ...]
    groups: ir.Attribute


def _parameters(type: ir.Type, dialect: str, name: str) -> str | None:
    if (
        isinstance(type, ir.OpaqueType)
        and type.data.startswith(name + "<")
        and type.dialect_namespace == dialect
    ):
        return str(type.data[len(name) + 1 : -1])
    return None


@lru_cache(maxsize=1024)
def _shaped(text: str) -> tuple[tuple[int | None, ...], str]:
    extents, element = _SHAPED.fullmatch(text).groups()  # type: ignore[union-attr]
    return tuple(None if extent == "?" else int(extent) for extent in extents.split("x")[:-1]), element


def pointee(type: ir.Type) -> ir.Type | None:
    """What a `!tt.ptr` points to, or None for any other type."""
    text = _parameters(type, "tt", "ptr")
    return None if text is None else ir.Type.parse(re.sub(r", -?\d+$", "", text), type.context)


def descriptor_type(type: ir.Type) -> DescriptorType | None:
    """The block of a `!tt.tensordesc`, or None for any other type."""
    text = _parameters(type, "tt", "tensordesc")
    if text is None:
        return None
    block, element = _shaped(text)
    signless = ir.Type.parse(element.lstrip("su"), type.context)
    return DescriptorType(tuple(extent or 0 for extent in block), signless, element[0] == "u")


def access_tile_shape(type: ir.Type) -> tuple[int | None, ...] | None:
    """The extents of a `!ktdp.access_tile`, with None for `?`; or None for any other type."""
    text = _parameters(type, "ktdp", "access_tile")
    return None if text is None else _shaped(text)[0]


def access_tile_type(shape: Sequence[int | None], context: ir.Context | None = None) -> ir.Type:
    extents = "".join("?x" if extent is None else f"{extent}x" for extent in shape)
    return ir.OpaqueType.get("ktdp", f"access_tile<{extents}index>", context)


def runtime_argument_type(type: ir.Type) -> tuple[ir.Type, dict[str, int]] | None:
    """The scalar type of a `!ktdp.runtime_arg` and its stated constraints, or None for any other type."""
    text = _parameters(type, "ktdp", "runtime_arg")
    if text is None:
        return None
    stated = {key: int(value) for key, value in re.findall(r"(granularity|upperbound)=(\d+)", text)}
    return ir.Type.parse(Scanner(text).type(), type.context), stated


def future_type(type: ir.Type) -> FutureType | None:
    """The partials and the groups of a `!ktdp.tile_future`, or None for any other type."""
    text = _parameters(type, "ktdp", "tile_future")
    if text is None:
        return None
    scanner = Scanner(text)
    partials = tuple(ir.Type.parse(partial, type.context) for partial in scanner.result_types())
    groups = unpaired(text[scanner.offset :]).removeprefix(", groups = ")
    return FutureType(partials, ir.Attribute.parse(groups, type.context))


def make_future_type(partials: Sequence[ir.Type], groups: ir.Attribute) -> ir.Type:
    return ir.Type.parse(future_text([str(partial) for partial in partials], str(groups)), groups.context)


def shape_of(type: ir.Type) -> tuple[int | None, ...] | None:
    """The extents of a ranked tensor, memref or vector, with None for `?`; or None for any other type."""
    if not isinstance(type, ir.RankedTensorType | ir.MemRefType | ir.VectorType):
        return None
    return tuple([None if extent < 0 else extent for extent in type.shape])


def element_of(type: ir.Type) -> ir.Type:
    """The element type of a shaped type, or a scalar type itself."""
    return type.element_type if isinstance(type, ir.ShapedType) else type
