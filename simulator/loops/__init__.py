"""Loop nests around a scalar body: what every structured op, reduction and scan comes down to."""

from .body import Body
from .nest import generate, run_nest
from .operands import Operand
from .sequential import scan

__all__ = ["Body", "Operand", "generate", "run_nest", "scan"]
