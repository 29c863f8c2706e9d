"""Recognizes the reductions that may be reordered."""

from math import inf, nan
from typing import NamedTuple

from .elements import limits
from .program import Nest
from .values import Node, const, node

# Associative and commutative. Float sums and products count, as they do for `tt.reduce`.
_IDENTITIES = {
    "addf": -0.0,
    "mulf": 1.0,
    "maximumf": -inf,
    "minimumf": inf,
    "maxnumf": nan,
    "minnumf": nan,
    "addi": 0,
    "muli": 1,
    "andi": -1,
    "ori": 0,
    "xori": 0,
    "maxui": 0,
    "minui": -1,
}
_IDEMPOTENT = frozenset(
    ("maximumf", "minimumf", "maxnumf", "minnumf", "andi", "ori", "maxsi", "minsi", "maxui", "minui")
)


class Combiner(NamedTuple):
    """An output whose next value is `op(running, term)`, perhaps only where a mask holds."""

    op: Node
    term: Node

    def combine(self, running: Node, term: Node) -> Node:
        return node(self.op.op, self.op.type, (running, term), self.op.data, self.op.where)

    def start(self, init: Node) -> tuple[Node, bool]:
        """What partial results start from, and whether `init` must still be combined with their total."""
        name, element = self.op.op, self.op.type
        if init.op == "const" and (name in _IDEMPOTENT or (name == "addf" and init.data == 0)):
            return init, False
        if name in ("maxsi", "minsi"):
            identity = const(limits(element)[name == "minsi"], element)
        else:
            identity = const(_IDENTITIES[name], element)
        return identity, identity is not init


def combiner_of(value: Node, output: int) -> Combiner | None:
    def is_running(candidate: Node) -> bool:
        return candidate.op == "acc" and candidate.data == output

    while value.op == "select" and is_running(value.args[2]) and not value.args[0].running:
        value = value.args[1]
    if value.op in _IDENTITIES or value.op in ("maxsi", "minsi"):
        for running, term in (value.args, value.args[::-1]):
            if is_running(running) and not term.running:
                return Combiner(value, term)
    return None


def combiners_of(nest: Nest) -> list[Combiner] | None:
    """One for each output, if all of the nest's reductions may be reordered."""
    found = [combiner_of(out.value, number) for number, out in enumerate(nest.outputs)]
    return [combiner for combiner in found if combiner] if nest.reductions and all(found) else None
