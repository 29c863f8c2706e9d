"""Finds the arrays of DFIR that records no interface, such as the output of IBM's scheduler."""

import math
from dataclasses import dataclass

from mlir import ir

from ...dialects import device_of
from ..elements import MEMORY_LIMIT
from .code import bounds
from .native.language import STICK
from .places import MEMORY
from .programs import Translation, kernel_function
from .thread import Touch


@dataclass(frozen=True)
class GlobalView:
    address: int  # In bytes.
    element: str
    shape: tuple[int, ...]
    written: bool


def _merge(address: int, end: int, touches: list[Touch]) -> GlobalView:
    """The first view's shape stands if its rows are dense and it holds all that is accessed."""
    view = touches[0].view
    shape = tuple(extent or 0 for extent in view.kind.shape or ())
    count = (end - address) // view.kind.width
    strides = {dim: math.prod(shape[dim + 1 :]) for dim, extent in enumerate(shape) if extent > 1}
    layout = view.layout.results[0]
    dense = not layout.terms and all(layout.linear.get(dim) == stride for dim, stride in strides.items())
    if not dense or math.prod(shape) < count:
        shape = (count,)
    return GlobalView(address, view.kind.element, shape, any(touch.stores for touch in touches))


def global_views(module: ir.Module, function: str | None = None) -> list[GlobalView]:
    """The arrays in device memory, by address. Views that overlap, such as each core's part, are one."""
    translation = Translation(module, kernel_function(module, function), device_of(module))
    spans = []
    for program in translation.programs:
        for touch in program.sites:
            if touch.view.memory == MEMORY:
                start = min(bounds(touch.view.start)[0] * touch.view.kind.width, touch.low)
                if start < 0 or touch.high - start > MEMORY_LIMIT:
                    assert touch.op.node
                    raise touch.op.node.error(
                        "its addresses have no bounds before the run, and the file records no "
                        "stickwise.interface that says where its arrays lie"
                    )
                spans.append((start, max(touch.high, start + STICK), touch))
    found: list[GlobalView] = []
    group: list[Touch] = []
    address = end = 0
    for start, high, touch in sorted(spans, key=lambda span: span[:2]):
        if found and start < found[-1].address + math.prod(found[-1].shape) * group[0].view.kind.width:
            found.pop()
        else:
            address, end, group = start, high, []
        end = max(end, high)
        group.append(touch)
        found.append(_merge(address, end, group))
    return found
