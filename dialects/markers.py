"""Upstream's layout marker: three arrays that say how each physical dim derives from a logical one."""

from __future__ import annotations

from typing import Any

from mlir import ir

MARKER = "tts.tensor_layout"
KEYS = ("phys_src", "phys_op", "phys_arg")

_IDENTITY, _FLOORDIV, _MOD, _SPLAT = range(4)
_NAMES = ("identity", "floordiv", "mod", "splat")


def _dim_fault(dim: int, uses: list[tuple[int, int]]) -> str | None:
    codes = sorted(code for code, _ in uses)
    if codes == [_FLOORDIV, _MOD]:
        widths = dict(uses)
        if widths[_FLOORDIV] != widths[_MOD]:
            return (
                f"logical dim {dim} is split with floordiv {widths[_FLOORDIV]} but mod {widths[_MOD]};"
                " the two must be the same stick width"
            )
    elif not codes:
        return f"logical dim {dim} appears in no physical dim"
    elif codes not in ([_IDENTITY], [_IDENTITY, _SPLAT]):
        return (
            f"logical dim {dim} appears as {' and '.join(_NAMES[code] for code in codes)}; it must be"
            " one identity, a floordiv with a mod, or an identity with a splat"
        )
    return None


def marker_fault(arrays: Any, rank: int) -> str | None:
    """What is wrong with a marker's arrays, by key, on a tensor of that logical rank."""
    sources, codes, widths = (list(arrays[key]) for key in KEYS)
    if not len(sources) == len(codes) == len(widths):
        counts = f"{len(sources)}, {len(codes)} and {len(widths)}"
        return f"phys_src, phys_op and phys_arg must have the same number of entries, got {counts}"
    if not sources:
        return "a layout must describe at least one physical dim"
    uses: list[list[tuple[int, int]]] = [[] for _ in range(rank)]
    for i, (source, code, width) in enumerate(zip(sources, codes, widths, strict=True)):
        if not 0 <= source < rank:
            return f"phys_src[{i}] must be in [0, {rank}), got {source}"
        if not 0 <= code < len(_NAMES):
            return f"phys_op[{i}] must be 0 (identity), 1 (floordiv), 2 (mod) or 3 (splat), got {code}"
        if code != _IDENTITY and width <= 0:
            return f"phys_arg[{i}] must be > 0 for a {_NAMES[code]} dim, got {width}"
        uses[source].append((code, width))
    # A dim that is used too often says more about the mistake than one that is left out.
    for dim in sorted(range(rank), key=lambda dim: -len(uses[dim])):
        if fault := _dim_fault(dim, uses[dim]):
            return fault
    return None


def marker_attribute_fault(attribute: ir.Attribute, rank: int) -> str | None:
    """The same, for the dictionary that KTIR puts on a memory view."""
    if (
        not isinstance(attribute, ir.DictAttr)
        or len(attribute) != len(KEYS)
        or any(k not in attribute for k in KEYS)
    ):
        return f"{MARKER} must be a dictionary of phys_src, phys_op and phys_arg, and nothing else"
    if not all(isinstance(attribute[key], ir.DenseI64ArrayAttr) for key in KEYS):
        return f"each entry of {MARKER} must be an array<i64: ...>"
    fault = marker_fault(attribute, rank)
    return fault and f"{MARKER}: {fault}"


def marker_text(arrays: Any) -> str:
    """A verified marker in our layout notation."""
    sources, codes, widths = (list(arrays[key]) for key in KEYS)
    spellings = ("d{0}", "d{0} floordiv {1}", "d{0} mod {1}", "splat {1}")
    results = [
        spellings[code].format(dim, width) for dim, code, width in zip(sources, codes, widths, strict=True)
    ]
    return f"({', '.join(f'd{dim}' for dim in range(max(sources) + 1))}) -> ({', '.join(results)})"
