"""A load or store of a logical box, and how that box lies in sticks."""

from __future__ import annotations

from math import nan
from typing import NamedTuple, TypeAlias

from mlir import ir

from ..dialects import StickwiseError, descriptor_type, enum_word, ktdp, named_operands
from ..indexing import Layout
from . import attributes
from .ops import LAYOUT, producer, string
from .ranges import Range, Ranges

LOADS = ("tt.descriptor_load", "ktdp.load")
STORES = ("tt.descriptor_store", "ktdp.store")
MEMORIES = ("tt.make_tensor_descriptor", "ktdp.construct_memory_view")

Size: TypeAlias = int | ir.Value


class Memory(NamedTuple):
    """A descriptor or a memory view, in logical terms."""

    op: ir.Operation
    base: ir.Value
    sizes: list[Size]
    strides: list[Size]
    element: ir.Type
    layout: Layout | None
    # What a load past the shape gives. None for KTIR, where there is no such access, and so no clipping.
    padding: float | None

    @staticmethod
    def of(op: ir.Operation) -> Memory:
        if op.name == "ktdp.construct_memory_view":
            base, sizes, strides, element, *_ = ktdp.MemoryView.of(op)
            padding = None
        else:
            described = descriptor_type(op.result.type)
            assert described is not None
            base, *numbers = op.operands
            rank, element = len(described.block), described.element
            sizes, strides = list[Size](numbers[:rank]), list[Size](numbers[rank:])
            padding = nan if enum_word(op, "padding") == "nan" else 0
        text = string(op, LAYOUT)
        layout = None if text is None else attributes.read(text, [None] * len(sizes), element, op)
        return Memory(op, base, sizes, strides, element, layout, padding)

    @property
    def placement(self) -> Layout:
        return Layout(self.layout.dims) if self.layout else Layout.plain(len(self.sizes))


def block_shape(descriptor: ir.Value) -> tuple[int, ...]:
    described = descriptor_type(descriptor.type)
    assert described is not None
    return described.block


def memory_behind(handle: ir.Value, user: ir.Operation) -> ir.Operation:
    op = producer(handle)
    if op is None or op.name not in MEMORIES:
        raise StickwiseError(
            f"{user.name}: its descriptor or view must be made in this function by {' or '.join(MEMORIES)}, "
            "and not passed in or through a loop or a branch; pass the pointer and the sizes instead",
            user,
        )
    return op


class Access(NamedTuple):
    op: ir.Operation
    memory: Memory
    origin: list[ir.Value]
    block: list[Size]
    tensor: ir.Value  # what is loaded or stored
    # The split dims that move a piece of a stick at a time, because whole sticks would be wrong.
    piecewise: tuple[int, ...]
    # The tensor's layout: the memory's, but with each piecewise dim gathered into one wide stick.
    layout: Layout

    @staticmethod
    def of(op: ir.Operation, ranges: Ranges, host: bool) -> Access:
        operands = named_operands(op)
        stores = op.name in STORES
        tensor = operands["src" if op.name.startswith("tt.") else "data"] if stores else op.result
        if op.name.startswith("tt."):
            handle, origin, block = (
                operands["desc"],
                operands["indices"],
                list[Size](block_shape(operands["desc"])),
            )
        else:
            maker = producer(operands["tile"])
            assert maker is not None, "the accesses pass leaves only boxes"
            tile = ktdp.AccessTile.of(maker)
            handle, origin, block = tile.base, tile.indices, tile.extents
        memory = Memory.of(memory_behind(handle, op))
        wide = {}
        for dim, width in memory.placement.widths.items():
            start, length, size = ranges(origin[dim]), ranges.of(block[dim]), ranges.of(memory.sizes[dim])
            if not _moves_whole_sticks(start, length, size, width, stores, host):
                if length.high > 1 << 24:
                    raise StickwiseError(
                        f"{op.name}: dim {dim} of the tile may start or end inside a stick, so its extent "
                        "needs a bound at compile time; bind it, or clamp it with arith.minsi",
                        op,
                    )
                wide[dim] = max(1, -(-length.high // width)) * width
        return Access(op, memory, origin, block, tensor, tuple(wide), memory.placement.with_widths(wide))


def _moves_whole_sticks(
    start: Range, length: Range, size: Range, width: int, stores: bool, host: bool
) -> bool:
    if start.step % width:
        return False
    fills_sticks = length.step % width == 0
    if host and size.step % width:
        # In host order a row's spare lanes are the next row's elements.
        return fills_sticks and start.high + length.high <= size.low
    return not stores or fills_sticks or start.low + length.low >= size.high
