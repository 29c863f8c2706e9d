"""Splits assignments into groups: each is one generic that is either lane-wise or a plain sum."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from math import prod

from mlir import ir

from ...indexing import STICK_BYTES
from ..elements import ITEMSIZE
from ..index import ZERO, Atom, Index, Substitution, in_order, total, variable
from ..values import Buffer, Node, accesses, node, postorder, read, substitute, with_args
from .arrays import row_major
from .pieces import Pieces, extent
from .refusal import refuse
from .stores import Store

# The scheduler holds every stick of a sum in the scratchpad, for up to eight results at a time.
_LONGEST_SUM = 128
_RESULTS_IN_FLIGHT = 8


def lanes_of(element: str) -> Atom:
    """The lane loop, which all groups of one element type share."""
    return variable("lane", 0, STICK_BYTES // ITEMSIZE[element] - 1)


@dataclass(frozen=True)
class Group:
    """`buffer[address] = value`, or the sum of `value` along `summed`, for all values of the other loops."""

    op: ir.Operation
    buffer: Buffer
    address: Index
    value: Node
    summed: Atom | None = None

    @property
    def lane(self) -> Atom:
        return lanes_of(self.buffer.element)

    @property
    def loops(self) -> list[Atom]:
        """The parallel loops besides the lanes, in the result's order."""
        terms = sorted(self.address.terms, key=lambda term: -abs(term[1]))
        return [loop for loop, _ in terms if loop is not self.lane]

    @property
    def reads(self) -> list[tuple[Buffer, Index]]:
        return [(buffer, indices[0]) for buffer, indices in accesses([self.value])]

    @property
    def addresses(self) -> list[tuple[Buffer, Index]]:
        return [*self.reads, (self.buffer, self.address)]

    def where(self, values: Mapping[Atom, Index]) -> "Group":
        change = Substitution(values)
        return replace(self, address=change(self.address), value=substitute([self.value], change)[0])


class Grouper:
    def __init__(self, pieces: Pieces, scratchpad_bytes: int) -> None:
        self.groups: list[Group] = []
        self._pieces, self._numbers = pieces, count(-1, -1)
        self._longest = max(2, min(_LONGEST_SUM, scratchpad_bytes // (2 * _RESULTS_IN_FLIGHT * STICK_BYTES)))

    @property
    def scratch(self) -> list[Buffer]:
        """The buffers that carry values from one group to the next."""
        return [group.buffer for group in self.groups if group.buffer.number < 0]

    def add(self, store: Store) -> None:
        target = store.target
        whole = self._with_lanes(Group(target.op, target.buffer, target.address, store.value))
        _check_reads(whole)
        before = len(self.groups)
        staged: dict[Node, Node] = {}
        for term in postorder([whole.value]):
            rebuilt = with_args(term, tuple(staged[arg] for arg in term.args))
            staged[term] = self._sum(rebuilt, whole) if term.op == "sum" else rebuilt
        value = staged[whole.value]
        if len(self.groups) > before and value.op == "read" and value.variables == whole.address.variables:
            self.groups[-1] = replace(self.groups[-1], buffer=whole.buffer, address=whole.address)
        else:
            self._append(replace(whole, value=value))

    def _append(self, group: Group) -> None:
        if not group.value.reads:
            raise refuse(
                group.op, "some of its elements are constants, and each of the scheduler's groups must load"
            )
        self.groups.append(group)

    def _with_lanes(self, group: Group) -> Group:
        """Makes a lane loop from the loops that walk through the result one element at a time."""
        width = extent(group.lane)
        run: list[Atom] = []
        for loop in reversed(group.loops):
            length = prod(map(extent, run))
            follows = (
                all(a.factor(loop) == a.factor(run[0]) * length for _, a in group.reads) if run else True
            )
            if length % width and follows and group.address.factor(loop) == length:
                run.append(loop)
        sticks, left = divmod(prod(map(extent, run)), width)
        if not left:
            position = self._pieces.loop(sticks) * width + group.lane.index
            group = group.where(dict.fromkeys(run, ZERO) | {run[0]: position})
        if left or (group.address - group.lane.index).divisor % width:
            _check_sums(group)
            reason = "it writes part of a stick, and the scheduler's programs move whole ones"
            raise refuse(group.op, reason, "give every array a layout with its stick on the same dim")
        return group

    def _stage(self, value: Node, whole: Group, op: ir.Operation, summed: Atom | None = None) -> Node:
        """Adds a group that leaves `value` in scratch memory, and gives the read of it."""
        free = value.variables - {summed, whole.lane}
        loops = [
            *in_order(free - whole.address.variables),
            *(k for k in whole.loops if k in free),
            whole.lane,
        ]
        sizes = list(map(extent, loops))
        address = total(zip((loop.index for loop in loops), row_major(sizes), strict=True))
        buffer = Buffer(next(self._numbers), value.type, (prod(sizes),))
        self._append(Group(op, buffer, address, value, summed))
        return read(buffer, [address])

    def _sum(self, term: Node, whole: Group) -> Node:
        (loops, op), value = term.data, term.args[0]
        points = [prod(map(extent, indices[0].variables | {whole.lane})) for _, indices in accesses([value])]
        if points and prod(map(extent, value.variables | {whole.lane})) > max(points):
            raise refuse(op, "it is a contraction, and the scheduler sums only what is in memory")
        for loop in sorted(loops, key=extent, reverse=True):
            value = self._along(value, loop, whole, op)
        return value

    def _along(self, value: Node, loop: Atom, whole: Group, op: ir.Operation) -> Node:
        """The scheduler takes one reduction loop and a body of one addf. A long sum goes in stages."""
        if value.op != "read" or whole.lane not in value.variables:
            value = self._stage(value, whole, op)
        if extent(loop) <= self._longest:
            return self._stage(value, whole, op, loop)
        parts = []
        for run in self._pieces.runs(loop, self._longest):
            parts.append(substitute([value], Substitution({loop: run}))[0])
            for inner, _ in sorted(run.terms, key=lambda term: term[1]):
                parts[-1] = self._along(parts[-1], inner, whole, op)
        return parts[0] if len(parts) == 1 else node("addf", value.type, tuple(parts))


def _sums(value: Node) -> Iterable[Node]:
    return (term for term in postorder([value]) if term.op == "sum")


def _check_sums(group: Group) -> None:
    for term in _sums(group.value):
        loops, op = term.data
        if any(abs(indices[0].factor(loop)) == 1 for _, indices in accesses([term]) for loop in loops):
            reason = "it sums along the lanes of a stick, for which the scheduler emits a malformed program"
            raise refuse(op, reason, "put the stick on a dim that is not reduced")


def _check_reads(group: Group) -> None:
    _check_sums(group)
    for _, address in group.reads:
        step = address.factor(group.lane)
        if step not in (0, 1):
            reason = "an operand has its stick on another dim, and the scheduler cannot restickify"
            raise refuse(group.op, reason, "give the operands and the result the same stick dim")
        if (address - group.lane.index * step).divisor % extent(group.lane):
            if step:
                raise refuse(group.op, "an operand starts inside a stick, and the scheduler loads whole ones")
            reason = (
                "an operand is broadcast along the lanes, and the scheduler can spread only lane 0 of a stick"
            )
            raise refuse(group.op, reason, "give that operand a splat layout")
