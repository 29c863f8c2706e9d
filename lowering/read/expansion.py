"""Rewrites, before the legality check, the ops that the device has no use for or can do in other terms."""

from mlir import ir

from ...normalize.builder import Builder, i64
from ...normalize.dead_code import erase_unused, remove_dead_code
from ...normalize.ops import block_of, nested, replace, terminator

# The device cannot trap, and one program's steps are already in order.
_DROPPED = ("cf.assert", "llvm.intr.assume", "gpu.barrier")
_EXTENDED = ("arith.mului_extended", "arith.mulsi_extended", "arith.addui_extended")
_UNSIGNED_LESS = 6


def expand(function: ir.Operation) -> None:
    """Drops assertions and what only fed them, flattens branches in generics, and spells out carries."""
    changed = False
    for op in nested(function):
        name = op.name
        if name in _DROPPED:
            op.erase()
        elif name == "scf.if" and _is_in_generic(op):
            _flatten(op)
        elif name in _EXTENDED and str(op.results[0].type) in ("i8", "i16", "i32"):
            replace(op, _extended(op, Builder(function).before(op)))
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


def _extended(op: ir.Operation, build: Builder) -> list[ir.Value]:
    """A sum and its carry, or the two words of a product. The high word comes from the factors' halves."""
    a, b = op.operands
    bits = ir.IntegerType(a.type).width

    def do(name: str, x: ir.Value, y: ir.Value | int) -> ir.Value:
        return build.value(f"arith.{name}", [x, build.constant(y, a.type) if isinstance(y, int) else y])

    def halves(x: ir.Value) -> tuple[ir.Value, ir.Value]:
        return do("andi", x, (1 << bits // 2) - 1), do("shrui", x, bits // 2)

    if op.name == "arith.addui_extended":
        total = do("addi", a, b)
        return [total, build.value("arith.cmpi", [total, a], build.bool_type, predicate=i64(_UNSIGNED_LESS))]
    (a_low, a_high), (b_low, b_high) = halves(a), halves(b)
    first = halves(do("addi", do("muli", a_high, b_low), halves(do("muli", a_low, b_low))[1]))
    second = halves(do("addi", do("muli", a_low, b_high), first[0]))
    high = do("addi", do("addi", do("muli", a_high, b_high), first[1]), second[1])
    if op.name == "arith.mulsi_extended":  # a negative factor, read as unsigned, is 2^bits too large
        for x, other in ((a, b), (b, a)):
            high = do("subi", high, do("andi", do("shrsi", x, bits - 1), other))
    return [do("muli", a, b), high]
