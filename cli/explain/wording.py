"""Phrases that the terminal report and the page share."""

from collections.abc import Sequence

from ...indexing import Kind, Layout
from ...normalize.explanation import CostReport, FunctionReport, GenericReport, ValueReport


class Quoter:
    """Looks up the line of the user's file that a `file:line:col` names."""

    def __init__(self, filename: str, source: bytes) -> None:
        self.filename = filename
        self._lines = source.decode("utf-8-sig", errors="replace").split("\n")

    def __call__(self, location: str) -> str:
        line = location.removeprefix(f"{self.filename}:").partition(":")[0]
        if not (line.isdecimal() and 0 < int(line) <= len(self._lines)):
            return ""
        return self._lines[int(line) - 1].strip().partition(" loc(#")[0]


def labels(function: FunctionReport) -> dict[int | None, str]:
    """A label for each value id, unique in the function. An operand without an id is a constant."""
    bodies = {result: generic.body for generic in function.generics for result in generic.results}
    # Where one source op makes several values, the last is the one that the source means.
    meant = {(value.name, value.location): value.id for value in function.values}
    seen: dict[str, int] = {}
    found: dict[int | None, str] = {None: "constant"}
    for value in function.values:
        name = value.name
        computes = "+".join(op.rpartition(".")[2] for op in (bodies.get(value.id) or (value.op,))[-2:])
        if name == value.op:  # the source gave it none
            name = computes
        elif meant[name, value.location] != value.id:
            name = f"{name}.{computes}"
        seen[name] = seen.get(name, 0) + 1
        found[value.id] = name if seen[name] == 1 else f"{name}~{seen[name]}"
    return found


def layout_of(value: ValueReport) -> Layout:
    return Layout.parse(value.layout, value.shape, 1, allow_any_stick=True)


def type_text(shape: Sequence[int | None], element: str) -> str:
    return "x".join([*map(extent_text, shape), element])


def extent_text(extent: int | None) -> str:
    return "?" if extent is None else str(extent)


def shapes_text(value: ValueReport) -> str:
    return f"{type_text(value.shape, value.element)} -> {type_text(value.physical_shape, value.element)}"


def sticks_text(value: ValueReport) -> str:
    """The layout in words: where the stick is, and what it wastes."""
    layout = layout_of(value)
    parts = []
    for axis in layout.dims:
        if axis.kind == Kind.SPLAT:
            parts.append(f"each element fills {axis.width} lanes")
        elif axis.kind == Kind.LANE:
            extent = value.shape[axis.source]
            parts.append(f"{axis.width}-lane sticks along dim {axis.source}")
            if extent is None:
                parts.append("the last may have spare lanes")
            elif spare := -extent % axis.width:
                parts.append(f"{spare} spare in the last")
    parts = parts or ["no sticks"]
    if layout.core is not None:
        parts.append(f"dim {layout.core} divided among the cores")
    return ", ".join(parts)


def generic_title(generic: GenericReport, names: dict[int | None, str]) -> str:
    results = ", ".join(names[result] for result in generic.results) or "generic"
    return f"{results} = {', '.join(generic.body) or 'copy'}"


def cost_text(cost: CostReport) -> str:
    amount = "a run-time number of" if cost.bytes is None else f"{cost.bytes:,}"
    return f"passes over {amount} bytes"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def totals(function: FunctionReport) -> str:
    kinds = [cost.kind for cost in function.costs]
    return ", ".join(
        [
            count(len(function.values), "value"),
            count(len(function.generics), "generic"),
            count(kinds.count("mask"), "mask"),
            count(kinds.count("restickify"), "restickify", "restickifies"),
            count(kinds.count("pad"), "pad"),
        ]
    )
