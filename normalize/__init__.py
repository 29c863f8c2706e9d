"""Any kernel or function on tensors, to generics over stick and lane loops."""

from .explain import explain
from .explanation import Explanation
from .options import Options
from .passes import PASSES, Pass, add_pass, add_passes, normalize, transact, wrap

__all__ = [
    "PASSES",
    "Explanation",
    "Options",
    "Pass",
    "add_pass",
    "add_passes",
    "explain",
    "normalize",
    "transact",
    "wrap",
]
