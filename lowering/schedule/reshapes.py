"""Undoes reshapes that merge dims, so that the nests on both sides have the same loops and can be fused.

PyTorch, for one, merges its batch dims around every matmul. A merged dim, and all loops that index it, are
split again: `x[8 a + b]` becomes `x[a, b]`, and `y[i div 8, i mod 8]` becomes `y[a, b]`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..elements import lanes_of
from ..index import Atom, Index, constant, variable
from ..program import Loop, Names, Nest, Statement, buffers_of, reads_of, redirect, rewrite, walk
from ..values import Buffer, Indices

# A dim of a buffer, or a loop of a nest.
Side = tuple[Buffer, int] | tuple[Nest, Atom]


def split_merged_dims(body: list[Statement], names: Names) -> None:
    # A round splits each dim in two, so a dim merged from more takes several.
    while inner := _Sides(body).splits():
        rewrite(body, lambda each: [_split_loops(each, inner) if isinstance(each, Nest) else each])
        _split_buffers(body, inner, names)


class _Sides:
    """Which dims and loops run together, and what stands for and against splitting each."""

    def __init__(self, body: list[Statement]) -> None:
        self.links: defaultdict[Side, list[Side]] = defaultdict(list)
        self.wanted: defaultdict[Side, set[int]] = defaultdict(set)  # sizes of the inner part
        self.sizes: dict[Side, int] = {}  # of those that can be split
        self.pinned: set[Side] = set()
        statements = list(walk(body))
        self.made = {buffer for each in statements for buffer in buffers_of(each)[1]}
        for statement in statements:
            if isinstance(statement, Nest) and not statement.in_place:
                self._add(statement)
            else:
                used = (buffer for buffers in buffers_of(statement) for buffer in buffers)
                self.pinned.update((buffer, dim) for buffer in used for dim in range(len(buffer.shape)))

    def _add(self, nest: Nest) -> None:
        loops = {loop.var for loop in nest.loops}
        self.sizes |= {(nest, x.var): x.size for x in nest.parallel if x.extent.value == x.size}
        for buffer, indices in [*reads_of(nest), *((out.buffer, out.indices) for out in nest.outputs)]:
            for dim, index in enumerate(indices):
                side, atom = (buffer, dim), index.single
                self.sizes[side] = buffer.shape[dim]
                if atom in loops:
                    assert atom
                    self.links[side].append((nest, atom))
                    self.links[nest, atom].append(side)
                elif buffer in self.made and (size := _inner_size(index, loops)):
                    self.wanted[side].add(size)
                elif index.terms:
                    self.pinned.add(side)
                    if buffer in self.made and atom and atom.kind == "mod" and (var := atom.args[0].single):
                        self.wanted[nest, var].add(atom.data)

    def splits(self) -> dict[Side, int]:
        """The size of the inner part, for each dim and loop that is to be split."""
        found: dict[Side, int] = {}
        seen: set[Side] = set()
        for start in list(self.wanted):
            if start not in seen:
                sides = list(self._connected(start, seen))
                size, *others = set().union(*(self.wanted[side] for side in sides))
                if not others and all(self._can_split(side, size) for side in sides):
                    found |= dict.fromkeys(sides, size)
        return found

    def _connected(self, start: Side, seen: set[Side]) -> Iterator[Side]:
        pending = [start]
        while pending:
            if (side := pending.pop()) not in seen:
                seen.add(side)
                pending += self.links[side]
                yield side

    def _can_split(self, side: Side, inner: int) -> bool:
        size, (owner, dim) = self.sizes.get(side, 0), side
        if side in self.pinned or size % inner or size <= inner:
            return False
        if isinstance(owner, Nest):
            return True
        cuts_sticks = dim == len(owner.shape) - 1 and (owner.far or inner % lanes_of(owner.element) != 0)
        return dim != owner.core and not cuts_sticks


def _inner_size(index: Index, loops: set[Atom]) -> int | None:
    """The `n` of an index `n a + b`, where the loop `b` has `n` steps."""
    if index.const or len(index.terms) != 2 or not all(atom in loops for atom, _ in index.terms):
        return None
    (inner, step), (_, size) = sorted(index.terms, key=lambda term: term[1])
    return size if (step, inner.high + 1) == (1, size) else None


def _split_loops(nest: Nest, inner: dict[Side, int]) -> Nest:
    loops, old = [], {}
    for loop in nest.loops:
        if size := inner.get((nest, loop.var)):
            parts = [
                Loop(variable(f"{loop.var.data}{name}", 0, count - 1), constant(count))
                for name, count in (("o", loop.size // size), ("i", size))
            ]
            old[loop.var] = parts[0].var.index * size + parts[1].var.index
            loops += parts
        else:
            loops.append(loop)
    return nest.with_loops(loops, old) if old else nest


def _split_buffers(body: list[Statement], inner: dict[Side, int], names: Names) -> None:
    new: dict[Buffer, Buffer] = {}
    for buffer in dict.fromkeys(owner for owner, _ in inner if isinstance(owner, Buffer)):
        # Each new dim: the old one that it is part of, its size, and its step along that one.
        dims = []
        for dim, size in enumerate(buffer.shape):
            part = inner.get((buffer, dim))
            dims += [(dim, size // part, part), (dim, part, 1)] if part else [(dim, size, 1)]
        placement = buffer.placement and replace(
            buffer.placement, strides=tuple(buffer.placement.strides[dim] * step for dim, _, step in dims)
        )
        new[buffer] = replace(
            buffer,
            number=next(names.numbers),
            shape=tuple(size for _, size, _ in dims),
            placement=placement,
            core=next((number for number, (dim, _, _) in enumerate(dims) if dim == buffer.core), None),
        )

    def access(buffer: Buffer, indices: Indices) -> tuple[Buffer, Indices]:
        split: list[Index] = []
        for dim, index in enumerate(indices):
            part = inner.get((buffer, dim))
            split += [index // part, index % part] if part else [index]
        return new.get(buffer, buffer), tuple(split)

    redirect(body, new, access)
