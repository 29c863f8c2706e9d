"""Physical loads and stores. `ktdp` defines nothing out of bounds, so each tile is clipped to its view."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from mlir import ir

from ..indexing import Axis, Kind
from .access import Access
from .builder import Builder, Values
from .index import Extent, maximum, minimum, range_of, within
from .views import View


class Span(NamedTuple):
    """Along one physical dim: `size` elements from `anchor` in memory, and from `offset` in the tensor."""

    anchor: Extent
    offset: Extent
    size: Extent


def clip(start: Extent, length: Extent, limit: Extent) -> Span:
    """The part of `length` elements from `start` that lies in [0, limit)."""
    if range_of(start).low >= 0 and range_of(start).high + range_of(length).high <= range_of(limit).low:
        return Span(start, 0, length)
    skipped = 0 if range_of(start).low >= 0 else minimum(maximum(0 - start, 0), length)
    count = maximum(minimum(length, limit - start) - skipped, 0)
    return Span(maximum(start, 0), skipped, count)


class Transfer:
    """The boxes that make up one access."""

    def __init__(self, access: Access, view: View, build: Builder) -> None:
        self._access, self._view, self._build = access, view, build.before(access.op)
        self._dims = access.memory.placement.dims
        self._origin = [build.index(index) for index in access.origin]
        self.block = [build.size(extent) for extent in access.block]
        self._extents = list(access.layout.physical_shape(self.block))
        self._spans: dict[Axis, Span] = {}
        self._pieces: dict[int, Span] = {}
        for axis in self._dims:
            start, length, size = self._origin[axis.source], self.block[axis.source], view.sizes[axis.source]
            if axis.kind == Kind.SPLAT or (axis.kind == Kind.LANE and axis.source not in access.piecewise):
                self._spans[axis] = Span(0, 0, axis.width)
            elif axis.source not in access.piecewise:
                self._spans[axis] = self._clip(axis.coordinate(start), axis.extent(length), axis.extent(size))
            elif axis.kind == Kind.LANE:
                self._pieces[axis.source] = self._clip(start, length, size)

    def _clip(self, start: Extent, length: Extent, limit: Extent) -> Span:
        return Span(start, 0, length) if self._access.memory.padding is None else clip(start, length, limit)

    def load(self) -> ir.Value:
        build, memory = self._build, self._access.memory
        if not self._pieces and self._is_whole(spans := [self._spans[axis] for axis in self._dims]):
            return build.load(self._view.value, [span.anchor for span in spans], self._extents)

        def move(spans: Sequence[Span], carried: Values) -> Values:
            anchors, offsets, sizes = zip(*spans, strict=True)
            return [
                build.insert_slice(build.load(self._view.value, anchors, sizes), carried[0], offsets, sizes)
            ]

        tensor = build.empty(self._extents, memory.element)
        inside = all(span.size == self.block[dim] for dim, span in self._pieces.items()) and all(
            span.size == extent
            for axis, extent in zip(self._dims, self._extents, strict=True)
            if (span := self._spans.get(axis)) is not None
        )
        if memory.padding is not None and not inside:
            tensor = build.fill(build.constant(memory.padding, memory.element), tensor)
        return self._each_box(list(self._pieces), self._spans, [tensor], move)[0]

    def store(self, tensor: ir.Value) -> None:
        build = self._build.before(self._access.op)

        def move(spans: Sequence[Span], _: Values) -> Values:
            part = tensor
            if not self._is_whole(spans):
                part = build.extract_slice(
                    tensor, [span.offset for span in spans], [span.size for span in spans]
                )
            build.store(
                part, self._view.value, [span.anchor for span in spans], [span.size for span in spans]
            )
            return []

        self._each_box(list(self._pieces), self._spans, [], move)

    def limits(self) -> dict[int, Extent]:
        """Where the memory's spare lanes start in the block, for each dim that a load brought them in on."""
        found: dict[int, Extent] = {}
        memory = self._access.memory
        for dim, width in memory.placement.widths.items():
            start, size = self._origin[dim], self._view.sizes[dim]
            reaches_end = range_of(start).high + range_of(self.block[dim]).high > range_of(size).low
            if (
                memory.padding is not None
                and dim not in self._pieces
                and range_of(size).step % width
                and reaches_end
            ):
                found[dim] = size - start
        return found

    def _is_whole(self, spans: Sequence[Span]) -> bool:
        return [span.size for span in spans] == self._extents

    def _each_box(
        self,
        dims: list[int],
        spans: dict[Axis, Span],
        carried: Values,
        move: Callable[[Sequence[Span], Values], Values],
    ) -> Values:
        """Calls `move` for each stick that the piecewise `dims` touch, in a loop unless there is only one."""
        if not dims:
            box = [spans[axis] for axis in self._dims]
            return carried if any(span.size == 0 for span in box) else move(box, carried)
        dim, width = dims[0], self._access.memory.placement.widths[dims[0]]
        start, offset, length = self._pieces[dim]
        start = within(start, 0)
        first, lane = start // width, start % width

        def piece(stick: Extent, lanes: Span, carried: Values) -> Values:
            both = {Axis(dim, Kind.STICK, width): Span(stick, 0, 1), Axis(dim, Kind.LANE, width): lanes}
            return self._each_box(dims[1:], spans | both, carried, move)

        if range_of(lane).high + range_of(length).high <= width:
            return piece(first, Span(lane, offset, length), carried)

        def step(stick: Extent, carried: list[ir.Value]) -> Values:
            edge = stick * width
            low, high = maximum(start, edge), minimum(end, edge + width)
            lanes = Span(low - edge, within(low - start, 0) + offset, within(high - low, 0, width))
            return piece(stick, lanes, carried)

        end = start + length
        return self._build.loop(first, (end + (width - 1)) // width, carried, step)
