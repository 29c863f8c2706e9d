"""Golden-IR testing: the `ir_snapshot` fixture (see `plugin`) and `assert_same_values`.

pytest imports this package at every start, so it imports neither MLIR nor NumPy until it is used.
"""

from .values import assert_same_values

__all__ = ["assert_same_values"]
