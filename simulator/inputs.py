"""Seeded random inputs, with the shapes that a function's types, descriptors and views ask for."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from mlir import ir

from ..dialects import Port, operations
from ..indexing import Kind, Layout
from .arrays import PIECE, row_major
from .constant_addresses import views_by_global
from .elements import Array, Fault, Shape, check_size, dtype_of, is_float
from .halves import convert
from .launch import Launch
from .ports import key_of, label
from .survey import Sighting

# The extent of a dynamic dim: ragged for every stick width, and the same for all so that they agree.
_ANY_EXTENT = 37
# The elements behind a pointer for which a lowered program records no shape.
_UNKNOWN_SIZE = 1 << 16
# Ops that take an integer as an index, a size or a shift, for which most values are out of range.
_PARTICULAR = (
    "tt.descriptor_gather",
    "tt.descriptor_scatter",
    "tt.gather",
    "tt.load",
    "tensor.extract",
    "ktdp.construct_indirect_access_tile",
    "affine.load",
    "arith.shli",
    "arith.shrsi",
    "arith.shrui",
)


def _logical_sizes(port: Port, layout: Layout, view: Sighting) -> list[int | None]:
    if not view.is_physical:
        return list(view.sizes)
    sizes = list(port.shape or [None] * layout.rank)
    for axis, size in zip(layout.dims, view.sizes, strict=False):
        if sizes[axis.source] is None and size is not None and axis.kind in (Kind.WHOLE, Kind.STICK):
            sizes[axis.source] = size * (axis.width or 1)
    return sizes


def pointer_shape(launch: Launch, port: Port, views: Sequence[Sighting]) -> Shape:
    """The shape of the first view if that covers all of them; else more rows of it, or a flat array."""
    layout, view = launch.memory_layout(port, views)
    if not views:
        return static_shape(port)
    view = view or views[0]
    sizes = _logical_sizes(port, layout, view) if layout else list(view.sizes)
    spans = [other.span for other in views if not layout]
    if None in sizes or None in spans:
        raise Fault(
            f"the size of {label(port)} depends on data, so it cannot be made up; give it as an input"
        )
    shape = tuple(size or 0 for size in sizes)
    if layout:
        block = max(math.prod(layout.physical_shape(shape) if view.is_physical else shape), 1)
        laid_out = [other for other in views if other.layout or other.is_physical]
        count = 1 + max(int(other.addresses.max()) for other in laid_out) // block
        return shape if count <= 1 else (count, *shape)
    needed = max(int(other.addresses.max()) + (other.span or 0) for other in views)
    if view.is_physical and port.shape is not None and None not in port.shape:
        shape = static_shape(port)  # sticks over host memory
        needed -= (view.span or 0) - math.prod(shape)
    elif view.strides != row_major(shape):
        return (needed,)
    if needed <= math.prod(shape):
        return shape
    row = math.prod(shape[1:])
    return (-(-needed // row), *shape[1:]) if row else (needed,)


def static_shape(port: Port) -> Shape:
    if port.shape is None:
        return (min((port.capacity or 0) // dtype_of(port.element).itemsize, _UNKNOWN_SIZE) or 1,)
    return tuple(_ANY_EXTENT if extent is None else extent for extent in port.shape)


def array_shapes(launch: Launch) -> list[tuple[Port, Shape]]:
    interface = launch.interface
    views = launch.sightings(launch.scalars({}))
    shapes = [
        (
            port,
            static_shape(port)
            if port.kind == "tensor"
            else pointer_shape(launch, port, views.get(index, [])),
        )
        for index, port in enumerate(interface.arguments)
        if port.kind != "scalar"
    ]
    held = views_by_global(interface.globals, views.get(-1, []))
    return shapes + [(port, pointer_shape(launch, port, held[port.name])) for port in interface.globals]


def _takes_indices(module: ir.Module) -> bool:
    return any(op.name in _PARTICULAR for op in operations(module))


def random_inputs(
    module: ir.Module, ports: Sequence[Port], shapes: Sequence[tuple[Port, Shape]], seed: int
) -> dict[str, Any]:
    """Normal floats, and integers that are never 0. Where they may be indices, they are in range."""
    inputs: dict[str, Any] = {key_of(port): port.value for port in ports if port.value is not None}
    check_size([sum(math.prod(shape) * dtype_of(p.element).itemsize for p, shape in shapes)], 1, "the input")
    limit = None
    if not all(is_float(dtype_of(port.element)) for port, _ in shapes) and _takes_indices(module):
        limit = min([8, *[extent for _, shape in shapes for extent in shape if extent > 1]])
    for number, (port, shape) in enumerate(shapes):
        random = np.random.default_rng([seed % (1 << 64), number])
        array: Array = np.empty(math.prod(shape), dtype_of(port.element))
        for start in range(0, len(array), PIECE):
            part = array[start : start + PIECE]
            if is_float(array.dtype):
                part[:] = convert(random.standard_normal(len(part), np.float32), array.dtype)
            elif array.dtype.kind == "b":
                part[:] = random.integers(0, 2, len(part))
            else:
                signs = 1 if limit else random.integers(0, 2, len(part)) * 2 - 1
                part[:] = random.integers(1, limit or 100, len(part)) * signs
        inputs[key_of(port)] = array.reshape(shape)
    return inputs
