"""How many lanes a nest's vectors have, and about how long one of them takes."""

from __future__ import annotations

from ..indexing import STICK_BYTES
from .elements import ITEMSIZE
from .index import Atom, Index
from .operations import cycles_of
from .program import Nest
from .values import Node, postorder


def lanes_of_nest(nest: Nest) -> int:
    """One stick of its widest type."""
    loops = frozenset(loop.var for loop in nest.loops)
    return STICK_BYTES // max(_itemsize(each, loops) for each in postorder(nest.roots))


def _itemsize(value: Node, loops: frozenset[Atom]) -> int:
    if value.op == "index" and value.type == "i1":
        return 1 if _is_thresholds(value.data, loops) else ITEMSIZE["i32"]
    if value.op == "fpowi" or (value.args and "bf16" in (value.type, value.args[0].type)):
        return ITEMSIZE["f32"]
    return ITEMSIZE[value.type]


def _is_thresholds(condition: Index, loops: frozenset[Atom]) -> bool:
    """Whether the condition only compares lane numbers with scalars, which lanes of any width can do."""
    if loops.isdisjoint(condition.variables):
        return True
    atom = condition.single or (1 - condition).single
    if atom is not None and atom.kind in ("min", "max"):
        return all(_is_thresholds(arg, loops) for arg in atom.args)
    if atom is not None and atom.kind == "ge":
        return all(not part.depth or loops.isdisjoint(part.variables) for part, _ in atom.args[0].terms)
    return False


def fused_product(value: Node) -> int | None:
    """If `value` adds a product to a running sum: which of its arguments the product is."""
    if value.op in ("addf", "addi") and value.type != "bf16":
        for side, arg in enumerate(value.args):
            if arg.op in ("mulf", "muli") and not arg.running and value.args[1 - side].op == "acc":
                return side
    return None


def cycles_of_nest(nest: Nest) -> int:
    """For one vector of its innermost step, leaving out what it will compute once for many steps."""
    parallel = {loop.var for loop in nest.parallel}

    def repeats(value: Node) -> bool:
        return value.running or not nest.reductions or parallel <= value.variables

    ops = [each for each in postorder((out.value for out in nest.outputs), repeats) if each.args]
    return max(1, sum(cycles_of(each.op) - (fused_product(each) is not None) for each in ops))
