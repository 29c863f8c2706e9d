"""Layout inference on plain data: tensors as nodes, their uses as edges.

Layouts spread from the nodes that have a fixed one, forward and backward along the edges, which gives each
node a few candidates. The solver then picks the assignment that moves least data.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from ..indexing import Layout
from .movement import Tensor, Use, carry, copy_cost, read_cost, spare_cost
from .solver import Matrix, Problem

_MAX_CANDIDATES = 8


@dataclass(eq=False, slots=True)
class Node:
    number: int
    tensor: Tensor
    # How often the tensor is made.
    weight: float
    # Each candidate, with the node whose fixed layout it stems from.
    candidates: dict[Layout, Node | None] = field(default_factory=dict)
    # For a fixed node: why it is fixed, and the op that says so.
    fixed: tuple[str, Any] | None = None
    # Whether the op that makes it can work in a layout. It can always work in the plain one.
    allows: Callable[[Layout], bool] | None = None
    # The neighbours, with how this node and the neighbour are used; None where they should be equal.
    routes: list[tuple[Node, tuple[Use, Use] | None]] = field(default_factory=list)


class Network:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._edges: list[tuple[Node, Node, tuple[Use, Use] | None, float]] = []
        self._pending: deque[tuple[Node, Layout, Node]] = deque()
        self._reached: set[tuple[int, Layout]] = set()

    def add(self, tensor: Tensor, weight: float) -> Node:
        self.nodes.append(Node(len(self.nodes), tensor, weight))
        return self.nodes[-1]

    def fix(self, node: Node, layout: Layout, why: str, where: Any, spreads: Layout | None = None) -> None:
        """`spreads` stands in for a layout that suits this one node only, such as a splat."""
        node.fixed, node.candidates = (why, where), {layout: node}
        self._pending.append((node, spreads or layout, node))

    def equal(self, source: Node, target: Node) -> None:
        """Where the two differ, `source` is copied, once each time that it is made."""
        self._edges.append((source, target, None, source.weight))
        self.suggest(source, target, None)

    def read(self, operand: Node, result: Node, uses: tuple[Use, Use]) -> None:
        self._edges.append((operand, result, uses, result.weight))
        self.suggest(operand, result, uses)

    def suggest(self, a: Node, b: Node, uses: tuple[Use, Use] | None) -> None:
        a.routes.append((b, uses))
        b.routes.append((a, uses and (uses[1], uses[0])))

    def _offer(self, node: Node, layout: Layout, origin: Node, spreads: bool = True) -> None:
        if node.fixed or (node.number, layout) in self._reached or len(node.candidates) >= _MAX_CANDIDATES:
            return
        if node.allows and not node.allows(layout):
            layout = Layout.plain(layout.rank)
        node.candidates.setdefault(layout, origin)
        if spreads and (node.number, layout) not in self._reached:
            self._reached.add((node.number, layout))
            self._pending.append((node, layout, origin))

    def _spread(self) -> None:
        while self._pending:
            node, layout, origin = self._pending.popleft()
            for other, uses in node.routes:
                if other.fixed:
                    continue
                if uses is not None:
                    if (carried := carry(layout, *uses)) is not None:
                        self._offer(other, carried, origin)
                    continue
                self._offer(other, layout, origin)
                if node.fixed:
                    self._offer(other, next(iter(node.candidates)), origin, spreads=False)

    def solve(self) -> list[Layout]:
        self._spread()
        for node in self.nodes:
            if not node.candidates:
                node.candidates[Layout.plain(len(node.tensor.shape))] = None
        labels = [tuple(node.candidates) for node in self.nodes]
        if all(len(choices) == 1 for choices in labels):
            return [choices[0] for choices in labels]
        problem = Problem(
            [
                [spare_cost(node.tensor, layout) * node.weight for layout in node.candidates]
                for node in self.nodes
            ]
        )
        for a, b, uses, weight in self._edges:
            left, right = labels[a.number], labels[b.number]
            if len(left) == len(right) == 1:
                continue
            problem.connect(a.number, b.number, _costs(a.tensor, left, right, uses, weight))
        return [choices[label] for choices, label in zip(labels, problem.solve(), strict=True)]


@lru_cache(maxsize=4096)
def _costs(
    tensor: Tensor,
    left: tuple[Layout, ...],
    right: tuple[Layout, ...],
    uses: tuple[Use, Use] | None,
    weight: float,
) -> Matrix:
    """What an edge costs for each pair of its ends' candidates."""
    if uses is None:
        return [[copy_cost(tensor, x, y) * weight for y in right] for x in left]
    return [[read_cost(uses[0], x, uses[1], y) * weight for y in right] for x in left]
