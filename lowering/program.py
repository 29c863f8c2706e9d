"""The plan of a program, as plain data: what one core does, in order, before units take their shares."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import count
from math import prod
from typing import NamedTuple

from ..dialects import Device, Interface
from .index import ONE, ZERO, Atom, Index, Substitution, constant, highest, index_of, variable
from .values import (
    AXIS,
    Buffer,
    Indices,
    Node,
    accesses,
    accumulator,
    map_accesses,
    read,
    replace_nodes,
    substitute,
)


class Unit(Enum):
    """The kinds of execution unit, in data order. The middle three exist once for each corelet."""

    FETCH = "mnilu"
    LOAD = "l1lu"
    COMPUTE = "sfu"
    STORE = "l1su"
    DRAIN = "mnisu"


CORELET_UNITS = (Unit.LOAD, Unit.COMPUTE, Unit.STORE)


class Loop(NamedTuple):
    """One loop of a nest. Its variable counts from 0; `extent` may be less than `size` at run time."""

    var: Atom
    extent: Index
    reduction: bool = False

    @property
    def size(self) -> int:
        return self.var.high + 1

    def resized(self, size: int, extent: Index) -> Loop:
        return Loop(variable(self.var.data, 0, size - 1), extent, self.reduction)


def axis(position: int, size: int) -> Atom:
    """A nest's loop variable. All nests share these, so reading through an identity map costs nothing."""
    return variable(f"{AXIS}{position}", 0, size - 1)


class Output(NamedTuple):
    """`buffer[indices] = value`. In a reduction, `value` is the next running value and `init` the first."""

    buffer: Buffer
    indices: Indices
    value: Node
    init: Node | None = None


@dataclass(frozen=True, eq=False)
class Nest:
    """Rectangular loops around some outputs. Reduction loops run in their listed order."""

    loops: tuple[Loop, ...]
    outputs: tuple[Output, ...]
    where: str
    in_place: bool = False  # whether the elements that it does not write must be kept

    @property
    def parallel(self) -> list[Loop]:
        return [loop for loop in self.loops if not loop.reduction]

    @property
    def reductions(self) -> list[Loop]:
        return [loop for loop in self.loops if loop.reduction]

    @property
    def volume(self) -> int:
        return prod(loop.size for loop in self.loops)

    @property
    def roots(self) -> list[Node]:
        return [out.value for out in self.outputs] + [out.init for out in self.outputs if out.init]

    def with_roots(self, roots: Sequence[Node]) -> Nest:
        inits = iter(roots[len(self.outputs) :])
        outputs = tuple(
            out._replace(value=value, init=out.init and next(inits))
            for out, value in zip(self.outputs, roots, strict=False)
        )
        return replace(self, outputs=outputs)

    def with_loops(self, loops: Iterable[Loop], old: dict[Atom, Index]) -> Nest:
        """The nest over other loops; `old` gives the former variables in terms of theirs."""
        change = Substitution(old)
        nest = self.with_roots(substitute(self.roots, change))
        outputs = tuple(out._replace(indices=tuple(map(change, out.indices))) for out in nest.outputs)
        nest = replace(nest, loops=tuple(loop for loop in loops if loop.extent is not ONE), outputs=outputs)
        if nest.reductions or not self.reductions:
            return nest
        # A reduction of a single step is its combiner, applied to its first value.
        firsts = {accumulator(n, out.value.type): out.init for n, out in enumerate(outputs) if out.init}
        values = replace_nodes([out.value for out in outputs], firsts)
        return replace(nest, outputs=tuple(Output(*o[:2], v) for o, v in zip(outputs, values, strict=True)))


@dataclass(eq=False)
class Transfer:
    """Moves one stick between device memory and the scratchpad for each point of `ranges`."""

    inward: bool
    far: Buffer
    far_at: Index
    near: Buffer
    near_at: Index
    ranges: list[tuple[Atom, Index, Index]]  # variable, start, stop
    where: str


@dataclass(eq=False)
class Literal:
    """Writes constants, given as bit patterns, to a scratchpad buffer."""

    buffer: Buffer
    bits: Sequence[int]
    where: str


@dataclass(eq=False)
class Assign:
    """A variable that is assigned more than once is only ever read by another `Assign`."""

    var: Atom
    value: Index


@dataclass(eq=False)
class Fetch:
    """Gives a variable the value of an integer in memory, in the units that need it."""

    var: Atom
    buffer: Buffer
    indices: Indices
    where: str
    units: tuple[Unit, ...] = tuple(Unit)


@dataclass(eq=False)
class For:
    var: Atom
    start: Index
    stop: Index
    step: Index
    body: list[Statement]
    runs: bool = False  # whether it is known to run at least once


@dataclass(eq=False)
class If:
    condition: Index
    body: list[Statement]
    otherwise: list[Statement]


@dataclass(eq=False)
class While:
    before: list[Statement]
    condition: Index
    body: list[Statement]


@dataclass(eq=False)
class Barrier:
    """Every program of the grid gets here before any goes on."""

    where: str


@dataclass(eq=False)
class Signal:
    """The receiving units wait here until the sending ones have got here too."""

    sender: Unit
    receiver: Unit
    sent: bool = True
    received: bool = True


@dataclass(eq=False)
class Launch:
    """The host runs one program on the first `cores` cores, and waits for it."""

    body: list[Statement]
    cores: int


Statement = Nest | Transfer | Literal | Assign | Fetch | For | If | While | Barrier | Signal | Launch


@dataclass
class Names:
    """Hands out variables and buffers that differ from all before."""

    numbers: Iterator[int] = field(default_factory=count)

    def variable(self, low: int, high: int) -> Atom:
        return variable(f"v{next(self.numbers)}", low, high)

    def buffer(self, element: str, shape: Iterable[int]) -> Buffer:
        return Buffer(next(self.numbers), element, tuple(shape))

    def bind(self, value: Index, out: list[Statement], low: int, high: int) -> Index:
        """`value` as a variable with bounds that the caller knows."""
        if value.value is not None:
            return value
        var = self.variable(max(low, value.low), min(high, value.high))
        out.append(Assign(var, value))
        return var.index

    def counter(self, stop: Index | int) -> Atom:
        return self.variable(0, highest(index_of(stop)) - 1)


class Access(NamedTuple):
    """Loops that reach into an array of the user's."""

    buffer: Buffer
    indices: Indices
    loops: Sequence[Loop]


@dataclass
class Function:
    """A function as statements on whole buffers. With a `grid`, they are those of one of its programs."""

    body: list[Statement]
    names: Names
    interface: Interface
    free_address: int  # where the arrays end
    local_bytes: int  # of the memory after them that stands in for views of the programs' own memories
    grid: tuple[int, ...] | None
    ids: list[Atom]  # the program's place in the grid
    program: Index  # its number
    symbols: dict[Atom, int]  # the integer arguments, with their positions among the run-time scalars
    floats: list[int]  # the positions there of the float arguments that are used
    loads: list[Access]


class Refusal(Exception):
    """What the device cannot do, found after the IR has been left behind. `where` is a printed location."""

    def __init__(self, message: str, where: str) -> None:
        super().__init__(message)
        self.where = where


def core_of(device: Device) -> Atom:
    return variable("core", 0, device.cores - 1)


def corelet_of(device: Device) -> Atom:
    return variable("corelet", 0, device.corelets - 1)


def repeat(var: Atom, stop: Index | int, body: list[Statement]) -> list[Statement]:
    """A loop from 0 by 1, or just its body if that runs once."""
    stop = index_of(stop)
    return body if stop is ONE else [For(var, ZERO, stop, ONE, body, stop.low > 0)]


def dealt(var: Atom, core: Index, cores: int, body: list[Statement]) -> list[Statement]:
    """Runs `body` for each value of `var`, which are dealt out to the cores in turn."""
    if var.high < cores:
        return [Assign(var, core), *body]
    return [For(var, core, constant(var.high + 1), constant(cores), body, True)]


def blocks_of(statement: Statement) -> tuple[list[Statement], ...]:
    if isinstance(statement, For | Launch):
        return (statement.body,)
    if isinstance(statement, If):
        return statement.body, statement.otherwise
    return (statement.before, statement.body) if isinstance(statement, While) else ()


def walk(statements: Iterable[Statement]) -> Iterator[Statement]:
    for statement in statements:
        yield statement
        for block in blocks_of(statement):
            yield from walk(block)


def rewrite(statements: list[Statement], change: Callable[[Statement], Iterable[Statement]]) -> None:
    """Replaces each statement, innermost first, by what `change` gives for it."""
    result: list[Statement] = []
    for statement in statements:
        for block in blocks_of(statement):
            rewrite(block, change)
        result += change(statement)
    statements[:] = result


def redirect(
    statements: list[Statement],
    old: Collection[Buffer],
    new: Callable[[Buffer, Indices], tuple[Buffer, Indices]],
) -> None:
    """Turns the accesses of nests and fetches from the `old` buffers to where `new` says."""

    def change(statement: Statement) -> list[Statement]:
        if isinstance(statement, Fetch) and statement.buffer in old:
            statement.buffer, statement.indices = new(statement.buffer, statement.indices)
        elif isinstance(statement, Nest) and any(b in old for each in buffers_of(statement) for b in each):
            nest = statement.with_roots(map_accesses(statement.roots, new, lambda atom: atom.index))
            outputs = (Output(*new(out.buffer, out.indices), out.value, out.init) for out in nest.outputs)
            return [replace(nest, outputs=tuple(outputs))]
        return [statement]

    rewrite(statements, change)


def copying(source: Buffer, target: Buffer, in_place: bool = False) -> Nest:
    """A nest that copies one buffer to another, as far as both reach along each dim."""
    loops = [Loop(axis(dim, n), constant(n)) for dim, n in enumerate(map(min, source.shape, target.shape))]
    spot = tuple(loop.var.index for loop in loops)
    return Nest(
        tuple(x for x in loops if x.size > 1), (Output(target, spot, read(source, spot)),), "", in_place
    )


def buffers_of(statement: Statement) -> tuple[list[Buffer], list[Buffer]]:
    """What the statement itself reads, and what it writes."""
    if isinstance(statement, Nest):
        return [buffer for buffer, _ in reads_of(statement)], [out.buffer for out in statement.outputs]
    if isinstance(statement, Transfer):
        ends = [statement.far], [statement.near]
        return ends if statement.inward else ends[::-1]
    if isinstance(statement, Fetch):
        return [statement.buffer], []
    return [], [statement.buffer] if isinstance(statement, Literal) else []


def reads_of(nest: Nest) -> list[tuple[Buffer, Indices]]:
    found: list[tuple[Buffer, Indices]] | None = nest.__dict__.get("reads")
    if found is None:
        found = nest.__dict__["reads"] = accesses(nest.roots)
    return found


def variables_of(statement: Statement) -> frozenset[Atom]:
    """The variables that the statement itself reads and does not bind."""
    used: list[Index | Node] = []
    bound: Iterable[Atom] = ()
    if isinstance(statement, Nest):
        used += [*statement.roots, *(loop.extent for loop in statement.loops)]
        used += [index for out in statement.outputs for index in out.indices]
        bound = [loop.var for loop in statement.loops]
    elif isinstance(statement, Transfer):
        used += [statement.far_at, statement.near_at, *(end for r in statement.ranges for end in r[1:])]
        bound = [var for var, _, _ in statement.ranges]
    elif isinstance(statement, Assign):
        used.append(statement.value)
    elif isinstance(statement, Fetch):
        used += statement.indices
    elif isinstance(statement, For):
        used += [statement.start, statement.stop, statement.step]
    elif isinstance(statement, If | While):
        used.append(statement.condition)
    if not isinstance(statement, Transfer):
        for buffers in buffers_of(statement):
            for placement in filter(None, (buffer.placement for buffer in buffers)):
                used += [placement.offset, *placement.strides, placement.stick_stride or ZERO]
    return frozenset().union(*(item.variables for item in used)).difference(bound)


def defined_in(statements: Iterable[Statement]) -> set[Atom]:
    return {s.var for s in walk(statements) if isinstance(s, Assign | Fetch | For)}


def free_in(statements: Sequence[Statement]) -> set[Atom]:
    """The variables whose values from before the statements matter to them."""
    free: set[Atom] = set()
    for statement in reversed(statements):
        if isinstance(statement, Assign | Fetch):
            free.discard(statement.var)
        inside = set().union(*map(free_in, blocks_of(statement))) | variables_of(statement)
        if isinstance(statement, While):
            inside = free_in([*statement.before, If(statement.condition, statement.body, [])])
        free |= inside - {statement.var} if isinstance(statement, For) else inside
    return free
