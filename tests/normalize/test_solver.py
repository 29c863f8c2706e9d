import itertools
import random

import pytest
from stickwise.normalize.solver import Problem


def total(costs, edges, labels):
    return sum(row[label] for row, label in zip(costs, labels, strict=True)) + sum(
        matrix[labels[a]][labels[b]] for a, b, matrix in edges
    )


def solved(pairs, nodes, seed):
    draw = random.Random(seed)
    costs = [[draw.randrange(9) for _ in range(draw.randint(1, 3))] for _ in range(nodes)]
    edges = [(a, b, [[draw.randrange(9) for _ in costs[b]] for _ in costs[a]]) for a, b in pairs]
    problem = Problem([list(row) for row in costs])
    for edge in edges:
        problem.connect(*edge)
    everything = [
        total(costs, edges, labels) for labels in itertools.product(*(range(len(row)) for row in costs))
    ]
    return total(costs, edges, problem.solve()), everything


@pytest.mark.parametrize("seed", range(20))
def test_diamonds_and_loops_are_solved_exactly(seed):
    found, everything = solved(
        [(0, 1), (0, 2), (1, 3), (2, 3), (0, 3), (3, 4), (4, 5), (5, 3), (5, 5), (0, 1)], 6, seed
    )
    assert found == min(everything)


@pytest.mark.parametrize("seed", range(5))
def test_a_dense_graph_gets_a_better_than_average_assignment(seed):
    found, everything = solved(list(itertools.combinations(range(6), 2)), 6, seed)
    assert found <= sum(everything) / len(everything)
