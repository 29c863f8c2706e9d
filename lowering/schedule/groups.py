"""Groups of nests that run tile by tile, so that what they pass to each other stays in the scratchpad."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..index import Atom
from ..program import Nest, reads_of
from ..values import Buffer, Indices


class Member(NamedTuple):
    """`axes` has, for each axis that the group is tiled along, the nest's parallel loop that follows it."""

    nest: Nest
    axes: tuple[Atom, ...]


class Group(NamedTuple):
    members: tuple[Member, ...]

    @staticmethod
    def of(nest: Nest) -> Group:
        return Group((Member(nest, tuple(loop.var for loop in nest.parallel)),))

    @property
    def nests(self) -> list[Nest]:
        return [member.nest for member in self.members]

    @property
    def sizes(self) -> list[int]:
        """Of each axis. Nests of different widths pad it differently, so it is the longest."""
        return [
            max(var.high + 1 for var in each) for each in zip(*(m.axes for m in self.members), strict=True)
        ]

    @property
    def written(self) -> list[Buffer]:
        return [out.buffer for nest in self.nests for out in nest.outputs]

    def joined(self, nest: Nest) -> Group:
        """With `nest` last, keeping the axes along which a tile of it needs only that tile of the others."""
        parallel = {loop.var for loop in nest.parallel}
        made = {out.buffer: (out.indices, m.axes) for m in self.members for out in m.nest.outputs}
        reads = [(indices, *made[buffer]) for buffer, indices in reads_of(nest) if buffer in made]
        reads = reads or list(self._shared_inputs(nest))[:1]
        kept: dict[Atom, int] = {}
        for axis in range(len(self.members[0].axes)):
            found = {_follower(ours, theirs, axes[axis]) for ours, theirs, axes in reads}
            var = found.pop() if len(found) == 1 else None
            if var is not None and var in parallel and var not in kept:
                kept[var] = axis
        members = (Member(m.nest, tuple(m.axes[axis] for axis in kept.values())) for m in self.members)
        return Group((*members, Member(nest, tuple(kept))))

    def _shared_inputs(self, nest: Nest) -> Iterator[tuple[Indices, Indices, tuple[Atom, ...]]]:
        for buffer, ours in sorted(reads_of(nest), key=lambda access: -access[0].bytes):
            for member in self.members:
                yield from (
                    (ours, theirs, member.axes) for each, theirs in reads_of(member.nest) if each is buffer
                )


def _follower(ours: Indices, theirs: Indices, var: Atom) -> Atom | None:
    """The variable that indexes, in our access, the dim that `var` indexes in theirs."""
    return next((own.single for own, other in zip(ours, theirs, strict=True) if other.single is var), None)
