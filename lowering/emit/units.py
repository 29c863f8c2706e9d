"""Writes one launch as a `dataflow.program_unit` for each kind of unit, which all cores run."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import product

from ...dialects import Device
from ..elements import ITEMSIZE, lanes_of, stored
from ..index import ONE, ZERO, Atom, Index, from_terms, variable
from ..program import (
    CORELET_UNITS,
    Fetch,
    For,
    Launch,
    Signal,
    Statement,
    Transfer,
    Unit,
    core_of,
    corelet_of,
)
from ..values import Buffer
from .control import ControlWriter, leaves
from .writer import Writer

_SEGMENTS = "operandSegmentSizes = array<i32: {}>"


class UnitWriter(ControlWriter):
    """What all units have in common: their peers, views of memory, signals and scalar reads."""

    def __init__(self, writer: Writer, unit: Unit, launch: Launch, device: Device) -> None:
        super().__init__(writer)
        self.unit, self.launch, self.device = unit, launch, device
        self.members = list(product(range(launch.cores), self._corelets(unit)))
        self.me = writer.fresh()

    def _corelets(self, unit: Unit) -> range:
        return range(self.device.corelets if unit in CORELET_UNITS else 1)

    def write(self) -> None:
        out = self.out
        if not any(self.takes_part(each) for each in leaves(self.launch.body)):
            return
        handles = [self._handle(self.unit, *member) for member in self.members]
        out.floor, out.look_up = 1, self._look_up
        with out.scope() as lines:
            for var, which in ((core_of(self.device), 0), (corelet_of(self.device), 1)):
                out.bind(var, self._own([out.constant(member[which]) for member in self.members]))
            self.prologue()
            self.block(self.launch.body)
            out.where = ""
            out.line(out.generic("dataflow.return", [], "", []))
        out.floor = 0
        region = f"({{\n^bb0({self.me}: index loc({out.alias(out.default)})):\n" + "\n".join(lines) + "\n})"
        types = ", ".join(["index"] * len(handles))
        out.line(f'"dataflow.program_unit"({", ".join(handles)}) {region} : ({types}) -> ()')

    def prologue(self) -> None:
        """What the unit does before the first statement."""

    def _get_unit(self, attributes: str) -> str:
        return self.out.once(self.out.generic("dataflow.get_unit", [], attributes, [], "index"), 0)

    def _handle(self, unit: Unit, core: int, corelet: int) -> str:
        name = f"C{core}-{unit.value}" + (f"-CL{corelet}" if unit in CORELET_UNITS else "")
        return self._get_unit(
            f'core = {core} : i32, corelet = {corelet} : i32, name = "{name}", type = "{unit.value}"'
        )

    def _own(self, values: Sequence[str]) -> str:
        """The running unit's entry in a table that has one for each member."""
        if len(set(values)) == 1:
            return values[0]
        out, count = self.out, len(values)
        keys = [self._handle(self.unit, *member) for member in self.members]
        sizes = _SEGMENTS.format(f"{count}, {count}")
        table = out.once(
            out.generic(
                "uniform.def_immutable_mapping", [*keys, *values], sizes, ["index"] * 2 * count, "index"
            ),
            1,
        )
        return out.once(out.generic("uniform.query_map", [table, self.me], "", ["index"] * 2, "index"), 1)

    def peer(self, unit: Unit, shift: int = 0) -> str:
        """The unit of that kind in the same core, `shift` corelets further on."""
        known, count = self.out.scopes[1].known, len(self._corelets(unit))
        if (unit, shift) not in known:
            known[unit, shift] = self._own(
                [self._handle(unit, core, (own + shift) % count) for core, own in self.members]
            )
        return known[unit, shift]

    def scratchpad(self) -> str:
        known = self.out.scopes[1].known
        if "l1" not in known:
            names = (f'core = {core} : i32, name = "C{core}-l1", type = "l1"' for core, _ in self.members)
            known["l1"] = self._own(list(map(self._get_unit, names)))
        return known["l1"]

    def memory(self, name: str) -> str:
        return self._get_unit(f'name = "{name}", type = "{name}"')

    def view(self, memory: str, memref: str, layout: str, start: Index = ZERO, depth: int = 1) -> str:
        out = self.out
        mapping = f"layout_map = {out.map(memref.count('x'), layout)}"
        operands = [memory, out.value(start)]
        return out.once(
            out.generic("dataflow.get_logical_memory_view", operands, mapping, ["index"] * 2, memref), depth
        )

    def lanes(self, side: str, count: int, rank: int) -> str:
        """The attributes that make `count` steps of a view's last dim the lanes of a vector."""
        dims, last = ", ".join(f"d{dim}" for dim in range(rank)), f"d{rank - 1}"
        fixed = "".join(f"d{dim} == 0, " for dim in range(rank - 1))
        points = self.out.alias(f"affine_set<({dims}) : ({fixed}{last} >= 0, {count - 1} - {last} >= 0)>")
        return f"{side}_order = {self.out.map(rank, dims)}, {side}_set = {points}"

    def _look_up(self, atom: Atom) -> str:
        return self.scalar(atom.data, atom.data.flat(atom.args))

    def scalar(self, buffer: Buffer, position: Index) -> str:
        # An `scf.for`'s variable may not be a subscript of `affine.load`, so the view starts at the element.
        element = stored(buffer.element)
        memref = f"memref<1x{element}>"
        view = self.view(self.scratchpad(), memref, "d0", address_of(buffer, position, element), -1)
        return self.out.define(
            f"arith.index_cast {self.out.define(f'affine.load {view}[0] : {memref}')} : {element} to index"
        )

    def takes_part(self, statement: Statement) -> bool:
        if isinstance(statement, Signal):
            return self.unit in (statement.sender, statement.receiver)
        if isinstance(statement, Transfer):
            return self.unit is (Unit.FETCH if statement.inward else Unit.DRAIN)
        return self.unit in (statement.units if isinstance(statement, Fetch) else CORELET_UNITS)

    def leaf(self, statement: Statement) -> None:
        if isinstance(statement, Signal):
            self._signal(statement)
        elif isinstance(statement, Fetch):
            self.out.where = statement.where
            self.out.bind(
                statement.var, self.scalar(statement.buffer, statement.buffer.flat(statement.indices))
            )
        else:
            assert isinstance(statement, Transfer)
            self.out.where = statement.where
            self._transfer(statement)

    def _signal(self, signal: Signal) -> None:
        first = int(signal.sender is signal.receiver)
        if self.unit is signal.sender and signal.sent:
            for shift in self._corelets(signal.receiver)[first:]:
                self.send_signal(self.peer(signal.receiver, shift))
        if self.unit is signal.receiver and signal.received:
            for shift in self._corelets(signal.sender)[first:]:
                self.await_signal(self.peer(signal.sender, shift))

    def send_signal(self, peer: str) -> None:
        self.out.line(
            self.out.generic(
                "dataflow.sync_send", [peer], "wait_immediately_for_async_transfers = true", ["index"]
            )
        )

    def await_signal(self, peer: str) -> None:
        self.out.line(self.out.generic("dataflow.sync_recv", [peer], "", ["index"]))

    def _transfer(self, transfer: Transfer) -> None:
        """Ranges that both addresses follow in equal steps become the time dims of one composite op."""
        out, element = self.out, stored(transfer.far.element)
        ends = [
            address_of(transfer.far, transfer.far_at, element),
            address_of(transfer.near, transfer.near_at, element),
        ]
        bounds = [end for _, start, stop in transfer.ranges for end in (start, stop)]
        for number, (var, start, stop) in enumerate(transfer.ranges):
            if not all(end.is_linear_in(var) for end in ends) or any(
                var in bound.variables for bound in bounds
            ):
                rest = [*transfer.ranges[:number], *transfer.ranges[number + 1 :]]
                self.block([For(var, start, stop, ONE, [replace(transfer, ranges=rest)])])
                return
        ranges = transfer.ranges or [(variable("t", 0, 0), ZERO, ONE)]
        symbols: list[str] = []

        def bound(end: Index) -> str:
            if end.terms:
                symbols.append(out.value(end))
            return f"s{len(symbols) - 1}" if end.terms else str(end.const)

        box = ", ".join(
            f"d{dim} - {bound(start)} >= 0, {bound(stop)} - d{dim} - 1 >= 0"
            for dim, (_, start, stop) in enumerate(ranges)
        )
        dims, names = (
            ", ".join(f"d{dim}" for dim in range(len(ranges))),
            ", ".join(f"s{n}" for n in range(len(symbols))),
        )
        memref, lanes = f"memref<?x{element}>", lanes_of(element)
        views = [self.view(memory, memref, "d0") for memory in (self.memory("ddr"), self.scratchpad())]
        if not transfer.inward:
            views.reverse()
            ends.reverse()
        attributes = [
            f"time_order = {out.map(len(ranges), dims)}",
            f"time_set = {out.alias(f'affine_set<({dims})[{names}] : ({box})>')}",
        ]
        subscripts = []
        for end, side, name in zip(ends, ("load", "store"), ("src", "dst"), strict=True):
            steps = [(var, end.factor(var)) for var, _, _ in ranges]
            expression, operands = out.linear(end - from_terms(steps))
            subscripts.append(operands)
            moves = " + ".join(f"d{dim} * {step}" for dim, (_, step) in enumerate(steps))
            attributes += [
                f"{name}_map = {out.map(len(operands), expression)}",
                self.lanes(side, lanes, 1),
                f"{side}_time_addr_map = {out.map(len(ranges), moves)}",
            ]
        attributes.append(
            _SEGMENTS.format(f"1, 1, {len(subscripts[0])}, {len(subscripts[1])}, {len(symbols)}, 0")
        )
        operands = [*subscripts[0], *subscripts[1], *symbols]
        where = out.location()
        header = f"^bb0({out.fresh()}: vector<{lanes}x{element}> {where}):"
        region = f'({{\n{header}\n"agen.yield"() : () -> () {where}\n}})'
        types = ", ".join([memref, memref, *["index"] * len(operands)])
        out.line(
            f'"agen.composite_load_and_store"({", ".join([*views, *operands])}) {region} '
            f"{{{', '.join(attributes)}}} : ({types}) -> ()"
        )


def address_of(buffer: Buffer, position: Index, element: str) -> Index:
    """In elements from the start of the buffer's memory."""
    return position + (buffer.turn + buffer.address) // ITEMSIZE[element]
