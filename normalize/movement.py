"""How a layout crosses a generic, and how much data moves where two layouts disagree. Plain data only."""

from functools import lru_cache
from math import prod
from typing import NamedTuple

from ..indexing import Axis, IndexMap, Kind, Layout, algebra, lanes_of
from .ops import Shape

# A run-time extent is costed as if it had this size.
_ASSUMED_EXTENT = 1000


class Tensor(NamedTuple):
    shape: Shape
    itemsize: int
    # An i1 tensor is never stored on its own account, so it takes its neighbours' lane count.
    is_mask: bool

    def bytes(self, layout: Layout) -> int:
        extents = [_ASSUMED_EXTENT if extent is None else extent for extent in self.shape]
        return int(prod(layout.physical_shape(extents))) * self.itemsize


class Use(NamedTuple):
    """A tensor as one operand of a generic."""

    tensor: Tensor
    map: IndexMap
    reductions: tuple[bool, ...]

    def drivers(self) -> tuple[int | None, ...]:
        """For each dim, the loop that walks along it, preferring a parallel one."""
        found = (algebra.unit_stride_loops(result) for result in self.map.results)
        return tuple(min(loops, key=self.reductions.__getitem__, default=None) for loops in found)


@lru_cache(maxsize=1 << 14)
def carry(layout: Layout, source: Use, target: Use) -> Layout | None:
    """The layout under which `target` has the same loops in the same places as `source` has.

    None if `source` says nothing about the target's stick: the target has a dim that `source` lacks.
    """
    walks, wanted = source.drivers(), target.drivers()
    dims: list[Axis] = []
    for axis in layout.dims:
        loop = None if axis.kind == Kind.SPLAT else walks[axis.source]
        if loop is None or loop not in wanted or _last(walks, loop) != axis.source:
            continue
        same_stick = target.tensor.is_mask or source.tensor[1:] == target.tensor[1:]
        width = axis.width and (axis.width if same_stick else lanes_of(target.tensor.itemsize))
        dims.append(Axis(_last(wanted, loop), axis.kind, width))
    new = [dim for dim in range(len(wanted)) if all(axis.source != dim for axis in dims)]
    if Layout(tuple(dims)).lane is None and any(target.tensor.shape[dim] != 1 for dim in new):
        return None
    for dim in new:
        later = (p for p, axis in enumerate(dims) if axis.kind == Kind.WHOLE and axis.source > dim)
        dims.insert(next(later, len(dims) - (bool(dims) and dims[-1].kind == Kind.LANE)), Axis(dim))
    return Layout(tuple(dims))


def _last(loops: tuple[int | None, ...], loop: int) -> int:
    return len(loops) - 1 - loops[::-1].index(loop)


@lru_cache(maxsize=1 << 14)
def read_cost(read: Use, layout: Layout, written: Use, result: Layout) -> float:
    """The bytes that must cross lanes when a generic reads in `layout` and writes its result in `result`.

    Fractions of the operand's size rank the cases that are cheap but not free.
    """
    size, walks = read.tensor.bytes(layout), read.drivers()
    if not any(read.reductions):  # a slice reads no more elements than it writes
        size = min(size, written.tensor.bytes(result) // written.tensor.itemsize * read.tensor.itemsize)
    lane = None if result.lane is None else written.drivers()[result.lane.source]
    own = None if layout.lane is None else walks[layout.lane.source]
    if own == lane:
        return 0 if carry(layout, read, written) in (result, None) else size / 256
    if any(lane in algebra.loops_of(expr) for expr in read.map.results):
        contiguous = layout.lane is None and walks[layout.dims[-1].source] == lane
        return size / 16 if contiguous else size
    if own is None or read.reductions[own]:
        return 0
    # Either the result gives up the operand's lanes, or single elements are picked and broadcast.
    return size if lane is None else size / 8


def copy_cost(tensor: Tensor, source: Layout, target: Layout) -> float:
    return 0 if source == target else tensor.bytes(source) + tensor.bytes(target)


@lru_cache(maxsize=1 << 14)
def spare_cost(tensor: Tensor, layout: Layout) -> float:
    """Spare lanes are carried along, but never have to cross lanes."""
    return (tensor.bytes(layout) - tensor.bytes(Layout.plain(layout.rank))) / 4
