"""The state of translating one thread of control: the host's, or a `program_unit`'s."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from mlir import ir

from ...dialects import Device
from ..affine import Map, read_map
from ..elements import Fault
from .code import Code, Linear, Op, Scalar
from .native import control
from .native.language import STICK
from .nodes import WIDEST, Kind, Node, Value
from .places import HANDLE, HOST, Place


@dataclass(frozen=True)
class Constant:
    """A vector that is known before the run."""

    data: bytes


@dataclass(frozen=True)
class Vector:
    slot: int
    makers: tuple[Op, ...] = ()  # The instructions that exist only to make it, which its user may absorb.


@dataclass(frozen=True)
class Places:
    """A unit or a memory, for each unit that runs the thread."""

    each: tuple[Place, ...]


@dataclass(frozen=True, eq=False)
class Table:
    keys: list[Value]
    values: list[Value]


@dataclass(frozen=True, eq=False)
class View:
    memory: str
    start: Scalar  # In elements.
    layout: Map
    kind: Kind


@dataclass(frozen=True)
class Touch:
    """An instruction's access to the scratchpad or to device memory, somewhere in `range(low, high)`."""

    op: Op
    view: View
    low: int
    high: int
    stores: bool
    whole: bool  # Whether it is certain to be one aligned stick.


Held = Scalar | Constant | Vector | Place | Places | Table | View
Rule = Callable[["Thread", Node], None]
_Result = TypeVar("_Result")


@dataclass
class Shared:
    """What the threads of one module have in common."""

    device: Device
    rules: Mapping[str, Rule]
    vector_kinds: dict[Kind, int] = field(default_factory=dict)
    _facts: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, key: Hashable, find: Callable[[], _Result]) -> _Result:
        if key not in self._facts:
            self._facts[key] = find()
        found: _Result = self._facts[key]
        return found

    def map(self, attribute: ir.Attribute) -> Map:
        return self.once(attribute, lambda: read_map(attribute))


class Thread:
    def __init__(self, shared: Shared, units: Sequence[Place], held: dict[Value, Held]) -> None:
        self.shared = shared
        self.units = units
        self.rows = [unit.number(shared.device) for unit in units]
        self.role = units[0].kind if units else HOST
        self.held = held
        self.code = Code()
        self.symbols: dict[Hashable, tuple[int, Node]] = {}  # A slot for each value that the host provides.
        self.touches: list[Touch] = []
        self.registers = range(0)  # Their slots.
        self.registers_used: set[int] = set()
        self.wishes: dict[Value, int] = {}  # Slots that would save a copy.
        self.spare = self.code.allocate(WIDEST)  # For use within one op.
        self._vector_slots: dict[int, list[int]] = {STICK: [], WIDEST: []}
        if self.role == "sfu":
            size = shared.device.registers * STICK
            first = self.code.allocate(size)
            self.registers = range(first, first + size)
            self.code.initial[first] = b"\xff" * size

    def run(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self.code.node = node
            rule = self.shared.rules.get(node.name)
            try:
                if rule is None:
                    raise Fault(f"the simulator cannot run this op on the {self.role}")
                rule(self, node)
            except Fault as fault:
                raise node.error(str(fault)) from None

    def require(self, *roles: str) -> None:
        if self.role not in roles:
            raise Fault(f"this op runs on the {' or '.join(roles)}, not on the {self.role}")

    def define(self, node: Node, held: Held) -> None:
        self.held[node.results[0]] = held

    def scalar(self, value: Value) -> Scalar:
        held = self.held[value]
        if isinstance(held, int | Linear):
            return held
        if (places := self.places(value)) and all(place.is_unit for place in places):
            return self.code.per_unit([HANDLE + place.number(self.shared.device) for place in places])
        raise Fault("it needs a number or a unit, and is given a vector, a memory, a view or a mapping")

    def scalars(self, values: Iterable[Value]) -> list[Scalar]:
        return [self.scalar(value) for value in values]

    def places(self, value: Value) -> tuple[Place, ...] | None:
        held = self.held[value]
        if isinstance(held, Place):
            return (held,) * max(len(self.units), 1)
        return held.each if isinstance(held, Places) else None

    def symbol(self, key: Hashable, node: Node) -> int:
        if key not in self.symbols:
            self.symbols[key] = self.code.allocate(), node
        return self.symbols[key][0]

    def slot(self, value: Value) -> int:
        """Where a vector is."""
        held = self.held[value]
        if isinstance(held, Constant):
            return self.code.pool(held.data.ljust(STICK, b"\0"))
        if not isinstance(held, Vector):
            raise Fault(f"it needs a vector, and is given {value.kind}")
        return held.slot

    def free_slot(self, value: Value, live: Iterable[Value], taken: Iterable[int] = ()) -> int:
        """A slot for a vector that is apart from the `live` ones."""
        size = value.kind.size
        busy = {held.slot for other in live if isinstance(held := self.held.get(other), Vector)}.union(taken)
        if value in self.wishes and self.wishes[value] not in busy:
            return self.wishes[value]
        slots = self._vector_slots[STICK if size <= STICK else WIDEST]
        found = next((slot for slot in slots if slot not in busy), None)
        if found is None:
            found = self.code.allocate(STICK if size <= STICK else WIDEST)
            slots.append(found)
        return found

    def result_slot(self, node: Node, in_place: bool = False) -> int:
        """A slot for the op's result. `in_place` allows one of an operand that is no longer needed."""
        return self.free_slot(node.results[0], node.live if in_place else node.live.union(node.operands))

    def copy(self, out: int, source: int, size: int) -> None:
        """Copy exactly `size` bytes between slots."""
        for done in range(0, size, STICK):
            if size - done >= STICK:
                self.code.emit(control.copy_stick, out=out + done, source=source + done)
            else:
                fields = self.code.addressing(source + done)
                self.code.emit(control.read_bytes, slot=out + done, size=size - done, **fields)

    def detach(self, live: frozenset[Value], overwritten: range) -> None:
        """A vector loaded from a register stays there; move out those that are about to be overwritten."""
        stale = [
            (held.slot, value.kind.size, value)
            for value in live
            if isinstance(held := self.held.get(value), Vector)
            and held.slot in self.registers
            and held.slot < overwritten.stop
            and held.slot + value.kind.size > overwritten.start
        ]
        for source, _, value in sorted(stale, key=lambda entry: entry[:2]):
            slot = self.free_slot(value, live)
            self.copy(slot, source, STICK)
            self.held[value] = Vector(slot)

    def absorb(self, value: Value, node: Node) -> tuple[Op, ...]:
        """The last instructions, if all that they do is make `value` for `node`."""
        held = self.held[value]
        if not isinstance(held, Vector) or not held.makers or value in node.live:
            return ()
        return held.makers if tuple(self.code.ops[-len(held.makers) :]) == held.makers else ()
