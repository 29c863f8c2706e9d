"""Drops what the device has no use for: it cannot trap, and one program's steps are already in order."""

from mlir import ir

from ...normalize.dead_code import erase_unused, remove_dead_code
from ...normalize.ops import block_of, nested, replace, terminator

_DROPPED = ("cf.assert", "llvm.intr.assume", "gpu.barrier")


def drop_assertions(function: ir.Operation) -> None:
    """Also drops whatever only fed them, and turns the branches in generics' bodies into selects."""
    changed = False
    for op in nested(function):
        name = op.name
        if name in _DROPPED:
            op.erase()
        elif name == "scf.if" and _is_in_generic(op):
            _flatten(op)
        else:
            if changed and name == "linalg.generic":
                erase_unused([each.operation for each in block_of(op).operations])
            continue
        changed = True
    if changed:
        remove_dead_code(function)


def _is_in_generic(op: ir.Operation) -> bool:
    while op.name == "scf.if":
        op = op.parent
    return bool(op.name == "linalg.generic")


def _flatten(branch: ir.Operation) -> None:
    """Lanes compute both sides. That is safe, since no lane-wise op traps and positions are clamped."""
    sides = []
    for block in (block for region in branch.regions for block in region.blocks):
        sides.append(list(terminator(block).operands))
        for op in list(block.operations)[:-1]:
            op.move_before(branch)
    with ir.InsertionPoint(branch), branch.location:
        condition = branch.operands[0]
        pairs = zip(*sides, strict=True)
        replace(
            branch,
            [ir.Operation.create("arith.select", [a.type], [condition, a, b]).result for a, b in pairs],
        )
