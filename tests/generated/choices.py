"""Every random decision of the generators. The first option is always the simplest, so shrinking works."""

import math

EDGES = (2, 1, 3, 4, 8, 16, 31, 32, 33, 63, 64, 65, 100, 128, 129, 256, 700)
MOST_ELEMENTS = 9000


class Choices:
    """`below(n)` gives an integer in `range(n)`: from Hypothesis, from a seed, or from a record."""

    def __init__(self, below):
        self._below = below

    def pick(self, options):
        options = list(options)
        return options[self._below(len(options)) if len(options) > 1 else 0]

    def weighted(self, weights):
        return self.pick(option for option, weight in weights.items() for _ in range(weight))

    def one_in(self, n):
        return self._below(n) == n - 1

    def shuffled(self, items):
        left = list(items)
        return [left.pop(self.pick(range(len(left)))) for _ in range(len(left))]

    def some(self, items):
        """At least one of the items, in their order."""
        first = self.pick(items)
        return [item for item in items if item == first or self.one_in(4)]

    def extent(self, most):
        return self.pick([n for n in EDGES if n <= most] or [1])

    def shape(self, rank):
        extents = []
        for _ in range(rank):
            extents.append(self.extent(MOST_ELEMENTS // math.prod(extents)))
        return tuple(self.shuffled(extents))

    def axes(self, rank, lanes):
        """A physical order, as (logical dim, "" | "floordiv" | "mod" | "splat", width) for each dim."""
        kind = self.weighted({"usual": 8, "lane last": 4, "any": 1, "plain": 1, "two": 1, "splat": 1})
        whole = [(dim, "", 0) for dim in range(rank)]
        if kind == "splat" and rank == 1:
            return [*whole, (0, "splat", lanes)]
        if kind == "plain":
            return self.shuffled(whole)
        split = self.shuffled(reversed(range(rank)))[: 2 if kind == "two" and lanes <= 64 else 1]
        outer = [(dim, "floordiv", lanes) for dim in split] + [axis for axis in whole if axis[0] not in split]
        inner = [(dim, "mod", lanes) for dim in split]
        if kind == "any":
            return self.shuffled(outer + inner)
        return (outer if kind == "usual" else self.shuffled(outer)) + inner

    def layout(self, rank, element, cores=False):
        """A layout in the notation, as a list of dims or as a map."""
        dims = [f"d{dim}" for dim in range(rank)]
        if cores and self.one_in(4):
            dims[self.pick(range(rank))] += " @ core"
        if not self.one_in(2):
            dims[self.pick(reversed(range(rank)))] += " @ stick"
            return ", ".join(dims)
        results = [
            {"": f"d{dim}", "splat": f"splat {width}"}.get(kind, f"d{dim} {kind} {width}")
            for dim, kind, width in self.axes(rank, lanes_of(element))
        ]
        return f"({', '.join(dims)}) -> ({', '.join(results)})"


def lanes_of(element):
    return 1024 // max(element.bits, 8)
