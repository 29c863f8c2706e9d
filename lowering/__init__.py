"""The back end: the normal form to fused, multi-core, double-buffered DFIR."""

from .passes import PASSES, add_pass, add_passes, lower

__all__ = ["PASSES", "add_pass", "add_passes", "lower"]
