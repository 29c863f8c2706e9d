"""Turns a nest on the scratchpad into loops of vector instructions for one corelet."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod
from typing import NamedTuple

from ...dialects import Device
from ..elements import lanes_of, stored
from ..index import ONE, ZERO, Atom, Index, Substitution, constant, highest, variable
from ..operations import RULES, Form
from ..program import Literal, Loop, Names, Nest, Signal, Statement, Unit, corelet_of, walk
from ..values import Buffer, Node, node, postorder, select, transform
from .graphs import graphs_of
from .index_lanes import IndexLanes
from .lanes import shape_of
from .registers import LEAST_TEMPORARIES, Effect, SpillArea, Spot, Step, straighten
from .rewrites import Rewriter

_MOST_IDENTITIES = 4
_OPAQUE_OPERANDS = 3
# The registers that a reduction's running values cannot have: at least one is an identity's.
RESERVED_REGISTERS = LEAST_TEMPORARIES + _OPAQUE_OPERANDS + 1


class Repeat(NamedTuple):
    var: Atom
    start: Index
    stop: Index
    step: int
    body: list[Code]


Code = Repeat | list[Step]


class _Strip(NamedTuple):
    """A stretch of a loop. Each of its `trips` covers one vector of `width` steps at each of `starts`."""

    var: Atom
    trips: Index
    starts: list[Index]
    width: int


class Compiled(NamedTuple):
    """The vector code of one launch."""

    code: dict[Statement, tuple[int, int, list[Code]]]  # its lanes, its first register for opaque ops, itself
    prologue: list[tuple[int, list[Step]]]  # each with its lanes
    setup: list[Statement]  # to run first
    registers: int  # in the register file; the other registers hold temporaries
    pinned: list[Buffer]  # of the code's own


def compile_launch(body: list[Statement], device: Device, names: Names, assume_no_nan: bool) -> Compiled:
    statements = list(walk(body))
    shared = _Registers([each for each in statements if isinstance(each, Nest)], device, names, assume_no_nan)
    parked = [Literal(buffer, [start.data], "") for start, buffer in shared.parked.items()]
    code: dict[Statement, tuple[int, int, list[Code]]] = {
        nest: (each.shape.lanes, len(shared.identities) + each.accumulators, each.code())
        for nest, each in shared.nests.items()
    }
    for each in (*statements, *parked):
        if isinstance(each, Literal):
            code[each] = lanes_of(each.buffer.element), 0, shared.literal(each)
    # Each identity is written to its register once.
    prologue = [
        (lanes_of(x.type), shared.line([[Effect(x, n)]], shared.size)) for x, n in shared.identities.items()
    ]
    setup: list[Statement] = [*parked, Signal(Unit.STORE, Unit.LOAD)] if parked else []
    return Compiled(code, prologue, setup, shared.size, [shared.spills, *shared.parked.values()])


class _Registers:
    """The register file, which a launch's nests share: identities, accumulators, operands of opaque ops."""

    def __init__(self, nests: Sequence[Nest], device: Device, names: Names, assume_no_nan: bool) -> None:
        self.device, self.names, self.corelet = device, names, corelet_of(device).index
        room = device.registers - LEAST_TEMPORARIES
        needed = max((len(nest.outputs) for nest in nests if nest.reductions), default=0) + _OPAQUE_OPERANDS
        held = min(_MOST_IDENTITIES, room - needed)
        self.nests = {nest: _NestCode(self, nest, room - held, assume_no_nan) for nest in nests}
        starts = list(
            dict.fromkeys(x for each in self.nests.values() for x in each.graphs.starts if x.op == "const")
        )
        self.identities = {start: number for number, start in enumerate(starts[:held])}
        # Identities that no register is left for are written once to the scratchpad.
        self.parked = {start: names.buffer(start.type, [1]) for start in starts[held:]}
        # Even with no nest, it takes a register to turn a lane into a scalar.
        self.size = len(self.identities) + max([1, *(each.registers for each in self.nests.values())])
        self.spills = names.buffer("i8", [0])

    def line(
        self, batches: Sequence[Sequence[Effect]], taken: int, written: Sequence[Buffer] = ()
    ) -> list[Step]:
        area = SpillArea(range(taken, self.size), self.spills, self.corelet, self.device.corelets)
        return straighten(batches, self.device.registers - self.size, area, written)

    def literal(self, literal: Literal) -> list[Code]:
        element, batches = stored(literal.buffer.element), []
        for start in range(0, len(literal.bits), lanes_of(element)):
            bits = tuple(map(int, literal.bits[start : start + lanes_of(element)]))
            spot = Spot(literal.buffer, constant(start), 1, len(bits))
            batches.append([Effect(node("lanes", element, (), bits), spot)])
        return [self.alone([self.line(batches, self.size)])]

    def alone(self, body: list[Code]) -> Code:
        """Code that only the first corelet runs."""
        return Repeat(self.names.counter(2), self.corelet, ONE, 1, body)


def _opaque_operands(nest: Nest) -> int:
    """The most registers that one of its opaque ops needs. Rewrites and positions may bring in such ops."""
    most = 0
    for each in postorder(nest.roots):
        form = RULES[each.op].form if each.args else None
        if form is Form.OPAQUE:
            most = max(most, len(each.args))
        elif form is Form.REWRITTEN or each.op == "index":
            most = max(most, 2)
    return most


class _NestCode:
    """`room` is the number of registers that its accumulators and opaque ops may take."""

    def __init__(self, owner: _Registers, nest: Nest, room: int, assume_no_nan: bool) -> None:
        self.owner, self.nest = owner, nest
        device, scratch = owner.device, _opaque_operands(nest)
        self.shape = shape = shape_of(nest, room - scratch, device.corelets)
        self.accumulators = len(nest.outputs) * prod(shape.block.values()) if nest.reductions else 0
        self.registers = self.accumulators + scratch
        self.mask = next(t for t in ("i8", "i16", "i32") if t in device.types and lanes_of(t) <= shape.lanes)
        self.graphs = graphs_of(nest, shape, Rewriter(self.mask, assume_no_nan))

    def code(self) -> list[Code]:
        along = self.shape.along
        loops = sorted(self.nest.parallel, key=lambda loop: loop is along)
        body = self._loops(loops, [], self._results)
        return body if self.shape.shared or self.owner.device.corelets == 1 else [self.owner.alone(body)]

    def _loops(
        self,
        loops: Sequence[Loop],
        chosen: list[tuple[Loop, _Strip]],
        inner: Callable[[list[tuple[Loop, _Strip]]], list[Code]],
    ) -> list[Code]:
        if not loops:
            return inner(chosen)
        code: list[Code] = []
        corelets, before = self.owner.device.corelets, ZERO
        for strip in self._strips(loops[0]):
            body = self._loops(loops[1:], [*chosen, (loops[0], strip)], inner)
            if loops[0].var is self.shape.shared:
                code.append(
                    Repeat(strip.var, (self.owner.corelet - before) % corelets, strip.trips, corelets, body)
                )
                before += strip.trips
            else:
                code += body if strip.trips is ONE else [Repeat(strip.var, ZERO, strip.trips, 1, body)]
        return code

    def _strips(self, loop: Loop) -> Iterator[_Strip]:
        """Whole blocks, then whole vectors, then the rest."""
        width = self.shape.width if loop is self.shape.along else 1
        block, extent = self.shape.block.get(loop.var, 1), loop.extent
        vectors, rest = extent // width, extent % width
        blocks, left = vectors // block, vectors % block
        # What is left over takes one trip if its length is a constant, and else a trip for each step.
        stretches = [
            (ZERO, blocks, block, width),
            (blocks * block * width, *((left, 1) if left.terms else (ONE, left.const)), width),
            (vectors * width, rest, 1, 1) if rest.terms else (vectors * width, ONE, 1, rest.const),
        ]
        for start, trips, many, count in stretches:
            if many and count and (most := highest(trips)) > 0:
                var = self.owner.names.variable(0, most - 1)
                yield _Strip(
                    var, trips, [start + (var.index * many + each) * count for each in range(many)], count
                )

    def _results(self, chosen: list[tuple[Loop, _Strip]]) -> list[Code]:
        """The code for one block of results."""
        chosen = sorted(chosen, key=lambda each: -len(each[1].starts))  # so that fewest operands stay live
        places = [
            {loop.var: (start, strip.width) for (loop, strip), start in zip(chosen, starts, strict=True)}
            for starts in product(*(strip.starts for _, strip in chosen))
        ]
        if not self.nest.reductions:
            return [self._line([self._instance(places[0], 0).stores(self.graphs.steps)])]

        def steps(reductions: list[tuple[Loop, _Strip]]) -> list[Code]:
            here = {loop.var: (strip.starts[0], strip.width) for loop, strip in reductions}
            return [self._line([self._instance(at | here, n).update() for n, at in enumerate(places)])]

        instances = [self._instance(at, number) for number, at in enumerate(places)]
        reductions = sorted(self.nest.reductions, key=lambda loop: loop is self.shape.along)
        return [
            self._line([[effect] for each in instances for effect in each.sets(self.graphs.starts)]),
            *self._loops(reductions, [], steps),
            self._line([each.stores(self.graphs.totals) for each in instances]),
        ]

    def _line(self, batches: Sequence[Sequence[Effect]]) -> list[Step]:
        taken = len(self.owner.identities) + self.registers
        return self.owner.line(batches, taken, [out.buffer for out in self.nest.outputs])

    def _instance(self, places: dict[Atom, tuple[Index, int]], number: int) -> _Instance:
        return _Instance(self, places, len(self.owner.identities) + number * len(self.nest.outputs))


class _Instance:
    """The nest's graph at one vector of its loops, with accumulators from the register `first` on."""

    def __init__(self, code: _NestCode, places: dict[Atom, tuple[Index, int]], first: int) -> None:
        self.code, self.first = code, first
        along = code.shape.along
        self.count = places[along.var][1] if along and along.var in places else 1
        self.lane = variable("lane", 0, self.count - 1)
        self.change = Substitution(
            {var: start + (self.lane.index if count > 1 else 0) for var, (start, count) in places.items()}
        )
        self.indices = IndexLanes(self.lane)

    def _spot(self, buffer: Buffer, indices: Sequence[Index]) -> Spot:
        address = self.change(buffer.flat(indices))
        assert address.is_linear_in(self.lane)
        stride = address.factor(self.lane)
        return Spot(buffer, address - self.lane.index * stride, stride, self.count if stride else 1)

    def _leaf(self, leaf: Node) -> Node:
        if leaf.op == "read":
            return node("load", leaf.type, (), self._spot(*leaf.data))
        if leaf.op == "index":
            return self.indices.vector(self.change(leaf.data), leaf.type)
        if leaf.op == "acc":
            return node("get", leaf.type, (), self.first + leaf.data)
        return leaf

    def _start(self, value: Node) -> Node:
        owner = self.code.owner
        if value in owner.parked:
            return node("load", value.type, (), Spot(owner.parked[value], ZERO, 0, 1))
        return node("get", value.type, (), owner.identities[value]) if value in owner.identities else value

    def _graph(self, roots: Sequence[Node]) -> list[Node]:
        return [self._start(root) for root in transform(roots, self._leaf)]

    def sets(self, values: Sequence[Node]) -> list[Effect]:
        return [Effect(value, self.first + number) for number, value in enumerate(self._graph(values))]

    def update(self) -> list[Effect]:
        effects, shape = self.sets(self.code.graphs.steps), self.code.shape
        if self.count >= shape.tree:
            return effects
        used = node("lanes", self.code.mask, (), (1,) * self.count + (0,) * (shape.lanes - self.count))
        return [
            Effect(select(used, value, node("get", value.type, (), target)), target)
            for value, target in effects
        ]

    def stores(self, values: Sequence[Node]) -> list[Effect]:
        spots = (self._spot(out.buffer, out.indices) for out in self.code.nest.outputs)
        return list(map(Effect, self._graph(values), spots))
