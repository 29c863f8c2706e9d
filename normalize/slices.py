"""Slices of laid-out tensors."""

from mlir import ir

from ..indexing import Kind, Layout
from .index import Extent
from .ops import shape_of
from .ranges import Range, Ranges
from .tensor_ops import Slice
from .tensors import Tensors

SLICES = ("tensor.extract_slice", "tensor.insert_slice")


def keeps_sticks(op: ir.Operation, layout: Layout, ranges: Ranges) -> bool:
    """Whether the slice is a slice of whole sticks in this layout."""
    window = Slice.of(op)
    for dim, width in layout.widths.items():
        offset, size, stride = (ranges.of(items[dim]) for items in window)
        if stride != Range.exactly(1) or offset.step % width:
            return False
        # An insertion writes its spare lanes too, so they must land on spare lanes.
        if op.name == "tensor.insert_slice" and size.step % width:
            extent = shape_of(op.result)[dim]
            if extent is None or offset.low + size.low < extent:
                return False
    return True


def lay_slice(op: ir.Operation, layout: Layout, tensors: Tensors) -> None:
    build = tensors.build
    if not keeps_sticks(op, layout, build.ranges):
        layout = Layout.plain(layout.rank)
    inserts = op.name == "tensor.insert_slice"
    operands = [tensors.get(op.operands[number], layout, op) for number in range(1 + inserts)]
    offsets, sizes, strides = Slice.of(op).indices(build.before(op))
    steps: list[Extent] = [strides[axis.source] if axis.kind == Kind.WHOLE else 1 for axis in layout.dims]
    window = layout.coordinates(offsets), layout.physical_shape(sizes), steps
    if inserts:
        value = build.insert_slice(operands[0], operands[1], *window)
        sizes = tensors[op.operands[1]].extents
    else:
        value = build.extract_slice(operands[0], *window)
    tensors.define(op.result, value, layout, sizes)
