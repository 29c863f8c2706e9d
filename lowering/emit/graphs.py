"""A nest's values as the vector unit computes them: each step, and how a reduction starts and ends."""

from __future__ import annotations

from typing import NamedTuple

from ..combiners import Combiner, combiners_of
from ..program import Nest
from ..values import Node, accumulator, node
from .lanes import Shape
from .rewrites import Rewriter, is_number


class Graphs(NamedTuple):
    """One of each for every output. A nest with no reduction has only `steps`."""

    steps: list[Node]
    starts: list[Node]
    totals: list[Node]


def graphs_of(nest: Nest, shape: Shape, rewriter: Rewriter) -> Graphs:
    graphs = Graphs([], [], [])
    across = combiners_of(nest) if shape.tree > 0 else None
    for number, out in enumerate(nest.outputs):
        if out.init is None:
            continue
        running, start, is_pending = accumulator(number, out.value.type), out.init, False
        if across:
            start, is_pending = across[number].start(out.init)
        if _stays_a_number(out.value, start, running):
            rewriter.numbers.add(running)
        total = _across_lanes(across[number], running, shape.tree, rewriter) if across else running
        if across and is_pending:
            total = across[number].combine(total, out.init)
        graphs.starts.append(rewriter.stored(start))
        graphs.totals.append(rewriter.stored(total))
    graphs.steps.extend(rewriter.stored(out.value) for out in nest.outputs)
    return graphs


def _across_lanes(combiner: Combiner, running: Node, lanes: int, rewriter: Rewriter) -> Node:
    """Halves the lanes that hold partial results until lane 0 has their total."""
    total = running
    while lanes := lanes // 2:
        total = combiner.combine(total, node("rotate", total.type, (total,), lanes, combiner.op.where))
        if running in rewriter.numbers:
            rewriter.numbers.add(rewriter(total))
    return total


def _stays_a_number(value: Node, start: Node, running: Node) -> bool:
    """Whether a running maxnumf or minnumf can never be NaN, since it does not start as one."""
    while value.op == "select" and value.args[2] is running:
        value = value.args[1]
    return value.op in ("maxnumf", "minnumf") and running in value.args and is_number(start)
