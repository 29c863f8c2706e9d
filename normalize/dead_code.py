"""Erases ops whose results nobody uses. MLIR's own passes must keep every unregistered op."""

from collections.abc import Sequence

from mlir import ir

from .ops import is_used, nested, structure

_PURE = (
    "arith.",
    "math.",
    "tensor.",
    "linalg.",
    "builtin.unrealized_conversion_cast",
    "ktdp.construct_",
    "ktdp.get_compute_tile_id",
    "ktdp.load",
    "ktdp.region_terminator",
    "tt.addptr",
    "tt.descriptor_load",
    "tt.make_tensor_descriptor",
)


def remove_dead_code(func: ir.Operation) -> list[ir.Operation]:
    """Returns the function's remaining structure."""
    return erase_unused(structure(func))


def erase_unused(ops: Sequence[ir.Operation]) -> list[ir.Operation]:
    """`ops` is in written order, with each op before those in its regions. Returns those that remain."""
    kept = []
    for op in reversed(ops):
        results = op.results
        count = len(results)
        if not count or is_used(results[0]) or (count > 1 and any(map(is_used, results))) or not _is_pure(op):
            kept.append(op)
        else:
            op.erase()
    return kept[::-1]


def _is_pure(op: ir.Operation) -> bool:
    inside = nested(op) if len(op.regions) else ()
    return all(each.name.startswith(_PURE) for each in (op, *inside))
