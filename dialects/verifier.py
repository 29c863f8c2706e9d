"""Verifies the ops of Spyre's dialects, about which stock MLIR checks nothing."""

from __future__ import annotations

from collections.abc import Container

from mlir import ir

from .errors import StickwiseError
from .ops import DIALECTS, OPEN_DIALECTS, definition_of
from .ops.parts import Parts

FUNCTIONS = ("func.func", "tt.func")

_CLOSED_DIALECTS = tuple(f"{dialect}." for dialect in DIALECTS if dialect not in OPEN_DIALECTS)
_TERMINATED = ("func.", "scf.", "linalg.", "tensor.", "affine.")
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


def _attributes(op: ir.Operation) -> list[tuple[str, ir.Attribute]]:
    try:
        return list(op.attributes.items())
    except (TypeError, UnicodeDecodeError):  # dense elements that are no numbers, or a name that is no text
        raise StickwiseError(
            f"'{op.name}' op has an attribute that the bindings cannot represent", op
        ) from None


def _check_isolation(root: ir.Module | ir.Operation | ir.OpView) -> None:
    for op in operations(root, stop_at=FUNCTIONS):
        for user in [use.owner.operation for result in op.results for use in result.uses]:
            around = user.parent
            while around is not None and around.name != "tt.func":
                around = around.parent
            if around is not None:
                raise StickwiseError(f"'{user.name}' op uses a value from outside its function", user)


def verify(root: ir.Module | ir.Operation | ir.OpView) -> None:
    """Raises at the first malformed op of our dialects. `parse` has done this for what it returns."""
    defined: set[ir.Value] = set()
    sound: set[tuple[object, ...]] = set()
    ours_before = None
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
        definition = definition_of(name)
        if definition is None:
            if name.startswith(_CLOSED_DIALECTS):
                raise StickwiseError(f"unknown op '{name}'", op)
            # Stock MLIR takes any op that it does not know for a terminator.
            if ours_before and name.startswith(_TERMINATED) and ours_before.parent == op:
                raise StickwiseError(
                    f"'{name}' op: its body ends in '{ours_before.name}', with no terminator", op
                )
            ours_before = None
            continue
        ours_before = op
        if definition.stands_alone:
            types = [value.type for value in operands + results]
            key = (name, len(results), len(op.regions), *types, *_attributes(op))
            if key in sound:
                continue
            sound.add(key)
        if fault := Parts(op, definition, operands, results).fault():
            raise StickwiseError(f"'{name}' op: {fault}", op)
    if root.operation.name == "builtin.module":
        _check_isolation(root)
