"""The executor of DFIR. It enforces the machine's rules and models its cycles.

Each `program_unit` is translated to a bytecode (`programs.py`), whose handlers are compiled for the host
once in a process (`native/`). So a program of any size costs little to prepare.
"""

from .execution import Execution, execute
from .foreign import GlobalView, global_views
from .storage import Segment

__all__ = ["Execution", "GlobalView", "Segment", "execute", "global_views"]
