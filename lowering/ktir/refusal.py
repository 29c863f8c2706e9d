"""The error for whatever IBM's scheduler would reject or miscompile."""

from mlir import ir

from ...dialects import StickwiseError


def refuse(op: ir.Operation, reason: str, way_out: str = "") -> StickwiseError:
    other = f"{way_out}, or lower with" if way_out else "lower with"
    return StickwiseError(f"{op.name}: {reason}; {other} --emit dfir", op)
