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


def remove_dead_code(func: ir.Operation) -> None:
    erase_unused(structure(func))


def erase_unused(ops: Sequence[ir.Operation]) -> None:
    """`ops` is in written order, with each op before those in its regions."""
    for op in reversed(ops):
        results = list(op.results)
        if (
            results
            and not any(map(is_used, results))
            and op.name.startswith(_PURE)
            and all(inner.name.startswith(_PURE) for inner in (nested(op) if len(op.regions) else ()))
        ):
            op.erase()
