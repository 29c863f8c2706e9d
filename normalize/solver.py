"""Picks one label per node so that the sum of node costs and pairwise edge costs is least.

This is partitioned Boolean quadratic programming. Nodes with at most two neighbours are eliminated exactly,
which solves chains, trees and diamonds in linear time. Where none is left, the best-connected node takes
its locally cheapest label, and elimination goes on.
"""

import heapq

Matrix = list[list[float]]


class Problem:
    def __init__(self, costs: list[list[float]]) -> None:
        """`costs[n][a]` is what label `a` costs at node `n`. On a tie, the earlier label wins."""
        self._costs = costs
        self._edges: list[dict[int, Matrix]] = [{} for _ in costs]

    def connect(self, a: int, b: int, matrix: Matrix) -> None:
        """Adds `matrix[i][j]` to the cost of label i at `a` together with label j at `b`."""
        if a == b:
            self._add(a, [row[label] for label, row in enumerate(matrix)])
        elif len(matrix) == 1:
            self._add(b, matrix[0])
        elif len(matrix[0]) == 1:
            self._add(a, [row[0] for row in matrix])
        else:
            if b in self._edges[a]:
                rows = zip(matrix, self._edges[a][b], strict=True)
                matrix = [[x + y for x, y in zip(new, old, strict=True)] for new, old in rows]
            self._edges[a][b] = matrix
            self._edges[b][a] = [list(column) for column in zip(*matrix, strict=True)]

    def _add(self, node: int, extra: list[float]) -> None:
        self._costs[node] = [x + y for x, y in zip(self._costs[node], extra, strict=True)]

    def _priority(self, node: int) -> tuple[int, int, int]:
        degree = len(self._edges[node])
        return (0, degree, node) if degree <= 2 else (1, -degree, node)

    def solve(self) -> list[int]:
        queue = [self._priority(node) for node in range(len(self._costs))]
        heapq.heapify(queue)
        removed: dict[int, dict[int, Matrix]] = {}
        labels: dict[int, int] = {}
        while queue:
            entry = heapq.heappop(queue)
            node = entry[2]
            if node in removed or entry != self._priority(node):
                continue
            edges = removed[node] = self._edges[node]
            for other in edges:
                del self._edges[other][node]
            if len(edges) > 2:
                labels[node] = self._commit(node, edges)
            elif edges:
                self._eliminate(node, edges)
            for other in edges:
                heapq.heappush(queue, self._priority(other))
        for node, edges in reversed(removed.items()):
            if node not in labels:
                totals = [
                    cost + sum(matrix[label][labels[other]] for other, matrix in edges.items())
                    for label, cost in enumerate(self._costs[node])
                ]
                labels[node] = totals.index(min(totals))
        return [labels[node] for node in range(len(self._costs))]

    def _eliminate(self, node: int, edges: dict[int, Matrix]) -> None:
        """Moves onto the neighbours the least that `node` can cost for each choice of theirs."""
        own = list(enumerate(self._costs[node]))
        (a, first), *rest = edges.items()
        if not rest:
            self._add(a, [min(cost + first[k][i] for k, cost in own) for i in range(len(first[0]))])
            return
        b, second = rest[0]
        matrix = [
            [min(cost + first[k][i] + second[k][j] for k, cost in own) for j in range(len(second[0]))]
            for i in range(len(first[0]))
        ]
        self.connect(a, b, matrix)

    def _commit(self, node: int, edges: dict[int, Matrix]) -> int:
        totals = [
            cost
            + sum(
                min(x + y for x, y in zip(matrix[label], self._costs[other], strict=True))
                for other, matrix in edges.items()
            )
            for label, cost in enumerate(self._costs[node])
        ]
        label = totals.index(min(totals))
        for other, matrix in edges.items():
            self._add(other, matrix[label])
        return label
