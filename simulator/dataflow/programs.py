"""Translates a module: the host's code, and each program that it launches."""

from bisect import bisect_right
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from mlir import ir

from ...dialects import (
    MAX_NESTING,
    Device,
    StickwiseError,
    entry_function,
    function_name,
    functions,
    read_interface,
)
from ..elements import Fault
from .accesses import RULES_OF_ACCESSES
from .flow import RULES_OF_FLOW
from .messages import RULES_OF_MESSAGES
from .native import channels, control
from .native.language import STICK
from .native.state import SITE_BITS, SITE_SHIFT
from .nodes import Block, Liveness, Node, Reader, Value
from .places import SCRATCHPAD, WRITES, Place
from .scalars import FIXED, RULES_OF_SCALARS
from .thread import Held, Places, Rule, Shared, Thread, Touch
from .vectors import RULES_OF_VECTORS

_UNIT_RULES = RULES_OF_SCALARS | RULES_OF_FLOW | RULES_OF_ACCESSES | RULES_OF_VECTORS | RULES_OF_MESSAGES
_PURE = {
    *RULES_OF_SCALARS,
    "dataflow.get_logical_memory_view",
    "vectorchain.constant_bitstream",
    "vectorchain.shuffle",
}
_MAX_CALLS = 100_000


@dataclass(frozen=True)
class Program:
    """A function whose `program_unit`s run side by side."""

    name: str
    threads: list[Thread]
    sites: list[Touch]  # By the number that their stamps carry.


def _prelude(outside: list[Node], unit: Node) -> list[Node]:
    """The ops before a `program_unit` that it needs. Each unit computes them for itself."""
    wanted = set(unit.captured)
    needed = []
    for node in reversed(outside):
        if not wanted.isdisjoint(node.results):
            needed.append(node)
            wanted.update(node.operands)
    return needed[::-1]


def _units(node: Node, held: dict[Value, Held], taken: dict[Place, Node]) -> list[Place]:
    units = [
        place for value in node.operands if isinstance(place := held.get(value), Place) and place.is_unit
    ]
    if not units or len(units) != len(node.operands) or any(unit.kind != units[0].kind for unit in units):
        raise node.error("it must list execution units of one type, each the result of a dataflow.get_unit")
    for unit in units:
        if unit in taken:
            raise node.error(f"{unit} is given two programs", ("the first one", taken[unit].op))
        taken[unit] = node
    return units


def _check_registers(thread: Thread, liveness: Liveness) -> None:
    named, available = len(thread.registers_used), thread.shared.device.registers
    if thread.role == "sfu" and liveness.busiest and named + liveness.peak > available:
        raise liveness.busiest.error(
            f"register overflow: {liveness.peak} sticks of live vectors and {named} in views of the register "
            f"file need more than the unit's {available} registers; keep some in the scratchpad"
        )


def _number_sites(threads: list[Thread]) -> list[Touch]:
    """Number the accesses, and have those that may meet a partial write record their very bytes."""
    touches = [(thread, touch) for thread in threads for touch in thread.touches]
    partial = sorted(
        (touch.low // STICK * STICK, -(-touch.high // STICK) * STICK)
        for _, touch in touches
        if touch.view.memory == SCRATCHPAD and touch.stores and not touch.whole
    )
    starts = [low for low, _ in partial]
    furthest = list(accumulate((high for _, high in partial), max))
    for number, (thread, touch) in enumerate(touches):
        before = bisect_right(starts, touch.high - 1)
        meets = before > 0 and furthest[before - 1] > touch.low
        # A unit that writes has one lane for its reads too, and only the history tells them apart.
        shares_lane = WRITES.get(thread.role) == SCRATCHPAD
        exact = touch.view.memory == SCRATCHPAD and not touch.whole and (meets or shares_lane)
        touch.op.fields |= {"site": (number << SITE_SHIFT) & SITE_BITS, "exact": int(exact)}
    return [touch for _, touch in touches]


def _program(name: str, body: Block, shared: Shared) -> Program:
    held: dict[Value, Held] = {}
    outside: list[Node] = []
    taken: dict[Place, Node] = {}
    threads = []
    for node in body.nodes[:-1]:
        if node.name in FIXED and all(operand in held for operand in node.operands):
            held[node.results[0]] = FIXED[node.name](node, shared)
        elif node.name in _PURE:
            outside.append(node)
        elif node.name == "dataflow.program_unit":
            thread = Thread(shared, _units(node, held, taken), dict(held))
            (block,) = node.blocks
            thread.held.update(dict.fromkeys(block.arguments, Places(tuple(thread.units))))
            for argument in body.arguments:
                thread.held[argument] = thread.code.variable(thread.symbol(argument, node))
            nodes = _prelude(outside, node) + [n for n in block.nodes if n.name != "dataflow.return"]
            liveness = Liveness(nodes)
            thread.run(nodes)
            _check_registers(thread, liveness)
            thread.code.node = node
            thread.code.charge()
            thread.code.emit(channels.finish)
            threads.append(thread)
        else:
            raise node.error(
                "beside its program_units, a function holds only constants, handles and addresses"
            )
    return Program(name, threads, _number_sites(threads))


def kernel_function(module: ir.Module, name: str | None) -> ir.Operation:
    """The named function, or the one with an interface, or else the first."""
    if name is None:
        defined = [function.operation for function in functions(module)]
        if found := [function for function in defined if read_interface(function)] or defined:
            return found[0]
    return entry_function(module, name).operation


class Translation:
    """The host's thread, in which calls are inlined, and the programs that it launches by number."""

    def __init__(self, module: ir.Module, function: ir.Operation, device: Device) -> None:
        self.shared = Shared(device, _UNIT_RULES)
        self.programs: list[Program] = []
        self._numbers: dict[ir.Operation, int] = {}
        self._bodies: dict[ir.Operation, Block] = {}
        self._functions: dict[str, list[ir.Operation]] = {}
        for defined in functions(module):
            self._functions.setdefault(function_name(defined), []).append(defined.operation)
        self._calling: list[ir.Operation] = []
        self._calls = 0
        self._bound: set[Hashable] = set()

        calls: dict[str, Rule] = {"func.call": self._call, "symbol.create_id": self._bind}
        self.host = Thread(Shared(device, RULES_OF_SCALARS | RULES_OF_FLOW | calls), [], {})
        self.arguments = self._body(function).arguments
        if any(argument.kind.lanes or argument.kind.shape is not None for argument in self.arguments):
            raise StickwiseError("the arguments of a dataflow kernel must be scalars", function)
        self.argument_slots = [self.host.code.allocate() for _ in self.arguments]
        self._enter(function, [self.host.code.variable(slot) for slot in self.argument_slots])
        self.host.code.emit(channels.finish)
        self._check_symbols([self.host])

    def _body(self, function: ir.Operation) -> Block:
        if function not in self._bodies:
            self._bodies[function] = Reader(function).body
        return self._bodies[function]

    def _check_symbols(self, threads: list[Thread]) -> None:
        for thread in threads:
            for key, (_, node) in thread.symbols.items():
                if key not in self._bound:
                    raise node.error(f"no symbol.create_id has bound the symbol {key} before this")

    def _enter(self, function: ir.Operation, arguments: Sequence[Held]) -> list[Held]:
        host, body = self.host, self._body(function)
        host.held.update(zip(body.arguments, arguments, strict=True))
        if not any(node.name == "dataflow.program_unit" for node in body.nodes):
            self._calling.append(function)
            host.run(body.nodes[:-1])
            self._calling.pop()
            return [host.held[value] for value in body.nodes[-1].operands]
        if body.nodes[-1].operands:
            raise body.nodes[-1].error("a function with program_units returns nothing")
        for argument in body.arguments:
            self._assign(argument, argument, body.nodes[-1])
        if function not in self._numbers:
            self._numbers[function] = len(self.programs)
            self.programs.append(_program(function_name(function), body, self.shared))
        self._check_symbols(self.programs[self._numbers[function]].threads)
        host.code.emit(control.launch, size=self._numbers[function])
        return []

    def _assign(self, key: Hashable, value: Value, node: Node) -> None:
        self._bound.add(key)
        self.host.code.assign(self.host.symbol(key, node), self.host.scalar(value))

    def _bind(self, host: Thread, node: Node) -> None:
        self._assign(node.number("symbol_id"), node.operands[0], node)

    def _call(self, host: Thread, node: Node) -> None:
        name = node.attribute("callee").value
        candidates = self._functions.get(name, [])
        if len(candidates) > 1:
            candidates = [function for function in candidates if function.parent == self._calling[-1].parent]
        if len(candidates) != 1:
            raise Fault(f"the file must define @{name} once")
        callee, self._calls = candidates[0], self._calls + 1
        if callee in self._calling or len(self._calling) > MAX_NESTING or self._calls > _MAX_CALLS:
            raise Fault(f"calls must not be recursive, nest past {MAX_NESTING} or number over {_MAX_CALLS:,}")
        body = self._body(callee)
        stated = [[value.kind for value in values] for values in (node.operands, node.results)]
        if stated != [
            [value.kind for value in values] for values in (body.arguments, body.nodes[-1].operands)
        ]:
            raise Fault(f"@{name} is defined with other types than it is called with")
        results = self._enter(callee, [host.held[value] for value in node.operands])
        host.held.update(zip(node.results, results, strict=True))
