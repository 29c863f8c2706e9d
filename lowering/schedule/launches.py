"""Cuts a function into the programs that the host launches, and gives each buffer its memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap
from math import inf

from ..index import ZERO, Atom
from ..program import (
    Assign,
    Barrier,
    Fetch,
    For,
    Function,
    If,
    Launch,
    Literal,
    Nest,
    Refusal,
    Statement,
    While,
    blocks_of,
    buffers_of,
    copying,
    core_of,
    free_in,
    redirect,
    rewrite,
    variables_of,
    walk,
)
from ..values import Buffer
from . import fusion, grid
from .allocation import DoesNotFitError
from .groups import Group
from .scalars import pass_scalars
from .staging import place, stage, window_of
from .tile_plan import Limits, Plan, divided_loop, plan
from .tiles import tile

# A loop in a function on tensors runs on the host, over all cores, if a nest in it is at least this large.
_WORTH_ALL_CORES = 1 << 16
# A nest below this size takes one core less time than a launch of its own would.
_WORTH_A_LAUNCH = 1 << 14


@dataclass
class _Part:
    """A future launch: a group that all cores share, or statements that each program runs in order."""

    launch: Launch
    group: Group | None = None

    @property
    def statements(self) -> list[Statement]:
        return [*self.launch.body, *(self.group.nests if self.group else ())]


class Launcher:
    """`resident` is the size in bytes up to which a buffer of one program stays in the scratchpad."""

    def __init__(self, function: Function, limits: Limits, resident: int, fuse: bool) -> None:
        self.function, self.names, self.limits = function, function.names, limits
        self.resident, self.fuse = resident, fuse
        self.on_host: set[Atom] = set(function.symbols)
        self.assignments = Counter(each.var for each in walk(function.body) if isinstance(each, Assign))
        self.parts: list[_Part] = []
        self.core = core_of(limits.device).index
        self.readers = Counter(b for each in walk(function.body) for b in dict.fromkeys(buffers_of(each)[0]))

    def host_program(self) -> list[Statement]:
        function = self.function
        if function.grid is None:
            host = self._cut(function.body)
            sizes: list[int] = []
        else:
            sizes, before, after = grid.share_cores(function, self.limits)
            host = [*self._grouped(before), *self._cut(function.body), *self._grouped(after)]
        known = self.on_host | set(function.ids)
        needs = [free_in(part.statements) - known for part in self.parts]
        pass_scalars([part.launch.body for part in self.parts], needs, self.names)
        users = self._place_buffers()
        for part in self.parts:
            launch = part.launch
            self._bring_near(launch.body)
            rewrite(launch.body, self._staged)
            if part.group is not None:
                local = {b for b in part.group.written if users[b] == 1 and not b.external}
                local -= {out.buffer for nest in part.group.nests if nest.in_place for out in nest.outputs}
                body, launch.cores = tile(
                    self._plan(part.group, local, self.limits), local, self.core, self.names
                )
                launch.body += body
            elif function.grid is not None:
                launch.body, launch.cores = grid.distribute(
                    launch.body, function.ids, sizes, self.core, self.limits.cores, self.names
                )
        return host

    def _cut(self, statements: Sequence[Statement]) -> list[Statement]:
        host: list[Statement] = []
        serial: list[Statement] = []
        nests: list[Nest] = []

        def flush() -> None:
            if serial:
                self.parts.append(_Part(Launch(serial.copy(), 1)))
                host.append(self.parts[-1].launch)
            host.extend(self._grouped(nests))
            serial.clear()
            nests.clear()

        for statement in statements:
            uniform = isinstance(statement, Assign | For | If) and self.on_host >= variables_of(statement)
            if isinstance(statement, Assign) and uniform and self.assignments[statement.var] == 1:
                self.on_host.add(statement.var)
                host.append(statement)
            elif isinstance(statement, Barrier):
                flush()
            elif uniform and self._needs_all_cores(statement):
                flush()
                if isinstance(statement, For):
                    self.on_host.add(statement.var)
                for block in blocks_of(statement):
                    block[:] = self._cut(block)
                host.append(statement)
            elif isinstance(statement, Nest) and self._is_for_all_cores(statement, [] if nests else serial):
                nests.append(statement)
            else:
                _refuse_barriers(statement)
                if not all(map(_is_small, nests)):
                    flush()
                serial += [*nests, statement]
                nests.clear()
        flush()
        return host

    def _is_for_all_cores(self, nest: Nest, serial: Sequence[Statement]) -> bool:
        """`serial` are the statements just before it that one core will run anyway."""
        if self.function.grid is not None:
            return False
        return not serial or not (isinstance(serial[-1], Literal) or _is_small(nest))

    def _needs_all_cores(self, statement: Statement) -> bool:
        if self.function.grid is not None:
            return any(isinstance(each, Barrier) for each in walk([statement]))
        return any(isinstance(each, Nest) and each.volume >= _WORTH_ALL_CORES for each in walk([statement]))

    def _grouped(self, nests: Sequence[Nest]) -> list[Statement]:
        for nest in nests:
            fusion.spread_results(nest)
            for buffer in (each for buffers in buffers_of(nest) for each in buffers if not each.far):
                place(buffer, ZERO)
        split = [each for nest in nests for each in fusion.split_reduction(nest, self.limits, self.names)]
        groups = fusion.fuse(split, self.limits) if self.fuse else map(Group.of, split)
        parts = [_Part(Launch([], 1), each) for group in groups for each in self._fitting(group)]
        self.parts += parts
        return [part.launch for part in parts]

    def _fitting(self, group: Group) -> Iterator[Group]:
        """The group, or its halves if it cannot hold tiles that write whole sticks of what outlives it."""
        inner = Counter(buffer for nest in group.nests for buffer in dict.fromkeys(buffers_of(nest)[0]))
        local = [b for b in group.written if not b.external and inner[b] >= self.readers[b]]
        if len(group.members) == 1 or plan(group, local, self.limits).cycles < inf:
            yield group
            return
        for half in (group.nests[: len(group.members) // 2], group.nests[len(group.members) // 2 :]):
            for each in fusion.fuse(half, self.limits):
                yield from self._fitting(each)

    def _place_buffers(self) -> Counter[Buffer]:
        """Moves to device memory what several launches use or is too large. Counts each buffer's launches."""
        users: Counter[Buffer] = Counter()
        for part in self.parts:
            used = (b for each in walk(part.statements) for buffers in buffers_of(each) for b in buffers)
            users.update(dict.fromkeys(used, 1))
        literals = {
            each.buffer for part in self.parts for each in walk(part.launch.body) if isinstance(each, Literal)
        }
        kernel = self.function.grid is not None
        for buffer, count in users.items():
            if buffer.far or buffer.staging or buffer in literals:
                continue
            if count > 1 or buffer.shared:
                place(buffer, self.function.program)
            elif buffer.bytes > self.resident:
                place(buffer, self.core if kernel else ZERO)
        return users

    def _bring_near(self, body: list[Statement]) -> None:
        """Gives the small far buffers that a launch updates in a loop a near copy for as long as it runs."""
        looped = walk(each for each in body if isinstance(each, For | While))
        updated = dict.fromkeys(b for each in looped if isinstance(each, Nest) for b in buffers_of(each)[1])
        near = {
            far: self.names.buffer(far.element, far.shape)
            for far in updated
            if far.reserved and not far.shared and 4 * far.bytes <= self.resident
        }
        redirect(body, near, lambda buffer, indices: (near.get(buffer, buffer), indices))
        body[:] = [*starmap(copying, near.items()), *body, *(copying(b, a) for a, b in near.items())]

    def _staged(self, statement: Statement) -> list[Statement]:
        """One core's statement, with what it needs from device memory brought near."""
        if isinstance(statement, Fetch) and statement.buffer.far:
            window, inside = window_of(statement.indices, [])
            staged = stage(statement.buffer, window, self.names, statement.where)
            fetch = Fetch(statement.var, staged.buffer, staged.locate(inside), statement.where)
            return [staged.transfer(inward=True, clip=True), fetch]
        if isinstance(statement, Nest) and any(b.far for buffers in buffers_of(statement) for b in buffers):
            chosen = self._plan(Group.of(statement), (), self.limits._replace(cores=1))
            return tile(chosen, (), self.core, self.names)[0]
        return [statement]

    def _plan(self, group: Group, local: Sequence[Buffer] | set[Buffer], limits: Limits) -> Plan:
        for owned in (True, False):
            if (chosen := plan(group, local, limits, owned)).cycles < inf:
                return chosen
        raise DoesNotFitError


def _is_small(nest: Nest) -> bool:
    return nest.volume < _WORTH_A_LAUNCH and divided_loop(nest) is None


def _refuse_barriers(statement: Statement) -> None:
    for each in walk([statement]):
        if isinstance(each, Barrier):
            raise Refusal(
                "ktdp.inter_tile_produce: cores exchange data only between launches, so the loops and "
                "branches around it must depend on nothing but the kernel's scalar arguments",
                each.where,
            )
