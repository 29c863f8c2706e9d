"""While layouts are applied: the physical tensor that stands for each logical one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from mlir import ir

from ..dialects import StickwiseError
from ..indexing import Axis, Layout
from .builder import Builder
from .index import Extent
from .ops import Shape, element_of, shape_of, tensor_type


@dataclass(slots=True)
class Laid:
    """A logical tensor. Without a layout it is free: empty, or filled with `scalar`."""

    shape: Shape
    extents: list[Extent]
    element: ir.Type
    layout: Layout | None
    scalar: ir.Value | None = None
    # The tensor in its own layout, and in each that it has been copied to.
    physical: dict[Layout, ir.Value] = field(default_factory=dict)


class Tensors:
    """Logical values stay in the IR until every user has been rewired, so they can serve as keys."""

    def __init__(self, build: Builder, copy: Callable[[ir.Value, Layout], ir.Value]) -> None:
        self.build = build
        self._copy = copy
        self._laid: dict[ir.Value, Laid] = {}
        # Erased only at the end: MLIR reuses the address of an erased value, and with it its key.
        self.superseded: list[ir.Operation] = []
        # The `tensor.dim`s that were made here, and so already ask for a physical dim.
        self.measured: set[ir.Value] = set()

    def __getitem__(self, logical: ir.Value) -> Laid:
        return self._laid[logical]

    def __contains__(self, logical: ir.Value) -> bool:
        return logical in self._laid

    def define_free(
        self, logical: ir.Value, extents: Sequence[Extent], scalar: ir.Value | None = None
    ) -> None:
        self._laid[logical] = Laid(shape_of(logical), list(extents), element_of(logical), None, scalar)

    def define(
        self, logical: ir.Value, physical: ir.Value, layout: Layout, extents: Sequence[Extent]
    ) -> None:
        """`physical` is cast, at the builder's position, if its type states other extents than it should."""
        shape, element = shape_of(logical), element_of(logical)
        if None in shape or None in shape_of(physical):
            physical = self.build.cast(physical, tensor_type(layout.physical_shape(shape), element))
        stated = [extent if size is None else size for extent, size in zip(extents, shape, strict=True)]
        self._laid[logical] = Laid(shape, stated, element, layout, physical={layout: physical})

    def retype(self, value: ir.Value, layout: Layout, extents: Sequence[Extent | None] = ()) -> None:
        """Makes a result or a block argument physical in place.

        A run-time extent that is not given is read from the tensor, so its dim must not be split.
        """
        shape, element = shape_of(value), element_of(value)
        key = value.type, layout
        if key not in self.build.memo:
            if value.type.encoding is not None:
                raise StickwiseError(
                    f"{value.type} has an encoding, which already says how it is stored", value
                )
            self.build.memo[key] = tensor_type(layout.physical_shape(shape), element)
        value.set_type(self.build.memo[key])
        known: list[Extent] = []
        for dim, size in enumerate(shape):
            extent = size if size is not None or not extents else extents[dim]
            if extent is None:
                with self.build.at(after(value)):
                    extent = self.build.dim(value, layout.dims.index(Axis(dim)))
                self.measured.add(self.build.ssa(extent))
            known.append(extent)
        self._laid[value] = Laid(shape, known, element, layout, physical={layout: value})

    def supersede(self, op: ir.Operation, scalar: ir.Value) -> None:
        op.result.replace_all_uses_with(scalar)
        self.superseded.append(op)

    def get(self, logical: ir.Value, layout: Layout, user: ir.Operation, contents: bool = True) -> ir.Value:
        """The tensor in `layout`. A free one is made just before `user`; any other is copied at most once.

        Without `contents`, an empty tensor of that shape will do.
        """
        laid, build = self._laid[logical], self.build
        if laid.layout is None or not contents:
            made = build.before(user).empty(layout.physical_shape(laid.extents), laid.element)
            if laid.scalar is not None and contents:
                made = build.fill(laid.scalar, made)
            if None not in laid.shape:
                return made
            return build.cast(made, tensor_type(layout.physical_shape(laid.shape), laid.element))
        if layout in laid.physical:
            return laid.physical[layout]
        build.before(user)
        if None in laid.shape:  # its extents may be computed later than the tensor itself
            return self._copy(logical, layout)
        with build.at(after(laid.physical[laid.layout])):
            laid.physical[layout] = self._copy(logical, layout)
        return laid.physical[layout]


def after(value: ir.Value) -> ir.InsertionPoint:
    """The first place that can use `value` and the function's shared constants."""
    owner = value.owner
    if not isinstance(owner, ir.Block):
        return ir.InsertionPoint.after(owner)
    ops = (view.operation for view in owner.operations)
    shared = ("arith.constant", "tensor.empty")
    return ir.InsertionPoint(next(op for op in ops if op.name not in shared or len(op.operands)))
