"""Verifies the ops of Spyre's dialects, about which stock MLIR checks nothing."""

from __future__ import annotations

from collections.abc import Container

from mlir import ir

from .errors import StickwiseError
from .ops import DIALECTS, OPEN_DIALECTS, definition_of
from .ops.parts import Parts

FUNCTIONS = ("func.func", "tt.func")

_ADVANCE, _SKIP = ir.WalkResult.ADVANCE, ir.WalkResult.SKIP


def operations(
    root: ir.Module | ir.Operation | ir.OpView, stop_at: Container[str] = ()
) -> list[ir.Operation]:
    """`root` and all ops in it: each after those in its regions, or with `stop_at` before them.

    Iterating over a block would import the Python module of each op's dialect, which this does not.
    """
    found: list[ir.Operation] = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return _SKIP if stop_at and op.name in stop_at else _ADVANCE

    root.operation.walk(visit, ir.WalkOrder.PRE_ORDER if stop_at else ir.WalkOrder.POST_ORDER)
    return found


def _check_order(op: ir.Operation, value: ir.Value) -> None:
    """Stock MLIR takes the region of an op that it does not know for a graph, where order does not matter."""
    owner = value.owner
    if isinstance(owner, ir.Block) or len(owner.operation.block.region.blocks) > 1:
        return
    raise StickwiseError(f"'{op.name}' op uses a value before its definition", op, [("defined here", owner)])


def verify(root: ir.Module | ir.Operation | ir.OpView) -> None:
    """Raises at the first malformed op of our dialects. `parse` has done this for what it returns."""
    defined: set[ir.Value] = set()
    for op in operations(root):
        name = op.name
        operands = list(op.operands)
        if not defined.issuperset(operands):
            for value in operands:
                if value not in defined:
                    _check_order(op, value)
                    defined.add(value)
        results = list(op.results)
        defined.update(results)
        dialect = name.partition(".")[0]
        if dialect not in DIALECTS:
            continue
        definition = definition_of(name)
        if definition is None:
            if dialect not in OPEN_DIALECTS:
                raise StickwiseError(f"unknown op '{name}'", op)
        elif fault := Parts(op, definition, operands, results).fault():
            raise StickwiseError(f"'{name}' op: {fault}", op)
