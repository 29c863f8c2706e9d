"""What the block arguments stand for while a region is being traced."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from mlir import ir

from ..index import Index
from ..values import Node
from .pieces import Point

# An integer, or a float formula.
Term = Index | Node
Binding = Callable[[Point], Term]


def ancestors(op: ir.Operation | None) -> list[ir.Operation]:
    """The op and those around it, innermost first."""
    found = []
    while op is not None:
        found.append(op)
        op = op.parent
    return found


@dataclass(eq=False)
class Scope:
    """One entry into the region of `op`. `loops` is the program, a loop's trip or a generic's point."""

    op: ir.Operation
    parent: Scope | None
    bindings: dict[ir.Value, Binding]
    loops: Point = ()
    known: dict[tuple[ir.Value, Point], Term] = field(default_factory=dict)

    def home(self, value: ir.Value) -> Scope:
        """The innermost scope whose op holds the definition of `value`."""
        owner, scope = value.owner, self
        around = ancestors(owner.owner.operation if isinstance(owner, ir.Block) else owner.operation.parent)
        while scope.parent is not None and scope.op not in around:
            scope = scope.parent
        return scope

    @property
    def root(self) -> Scope:
        return self if self.parent is None else self.parent.root
