"""Runs a program at any stage: a source, its normal form, or DFIR. It uses none of the compiler's passes."""

from .comparison import Difference, Reference, compare
from .elements import MEMORY_LIMIT
from .host import Result, make_inputs, run

__all__ = ["MEMORY_LIMIT", "Difference", "Reference", "Result", "compare", "make_inputs", "run"]
