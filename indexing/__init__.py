"""Layouts and index algebra.

`Layout` needs nothing else. `IndexMap` and `Broadcast` bring in sympy, so they load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .layout import STICK_BYTES, Axis, Kind, Layout, LayoutError, lanes_of

if TYPE_CHECKING:
    from .broadcast import Broadcast, BroadcastError
    from .maps import IndexMap

__all__ = [
    "STICK_BYTES",
    "Axis",
    "Broadcast",
    "BroadcastError",
    "IndexMap",
    "Kind",
    "Layout",
    "LayoutError",
    "lanes_of",
]

_LAZY = {"Broadcast": ".broadcast", "BroadcastError": ".broadcast", "IndexMap": ".maps"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_LAZY[name], __name__), name)
