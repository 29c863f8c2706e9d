"""Rules for views, loads, stores and transfers."""

import math
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import reduce
from itertools import product

from mlir import ir

from ..affine import Map, Set, read_set
from ..elements import Fault
from .code import HIGHEST, LOWEST, Code, Op, Scalar, bounds, step
from .native import control, memories
from .native.jit import Routine
from .native.kernels import Kernel
from .native.lanes import BITS, FLOATS
from .native.language import STICK, WORD
from .nodes import WIDEST, Kind, Node, Value
from .places import CHAIN, HOST, MEMORY, READS, REGISTERS, SCRATCHPAD, WRITES
from .thread import Rule, Thread, Touch, Vector, View

LOAD = Routine(memories.access_scratchpad)
_STORES = ("STORES", 1)


@dataclass(frozen=True, eq=False)
class Box:
    """What an access adds to its subscripts: a range for each dim, and a point for each lane."""

    ranges: Sequence[range]
    points: Sequence[Sequence[int]]


@dataclass(frozen=True)
class Location:
    """In bytes. Lanes lie at `address` plus their offsets, or side by side if there are none."""

    view: View
    address: Scalar
    offsets: Sequence[Scalar] | None
    kind: Kind

    def ends(self) -> tuple[int, int]:
        """The range of bytes that may be accessed."""
        low, high = bounds(self.address)
        if self.offsets is None:
            return low, high + self.kind.size
        spans = [bounds(offset) for offset in self.offsets]
        return low + min(span[0] for span in spans), high + max(span[1] for span in spans) + self.kind.width


def _use_registers(thread: Thread, low: int, high: int) -> None:
    if low < 0 or high > len(thread.registers):
        count = len(thread.registers) // STICK
        raise Fault(
            f"register overflow: it covers bytes {low} to {high} of a register file of {count} sticks"
        )
    thread.registers_used.update(range(low // STICK, -(-high // STICK)))


def write_registers(thread: Thread, node: Node, low: int, high: int) -> None:
    _use_registers(thread, low, high)
    first = thread.registers.start
    thread.detach(node.live.union(node.operands), range(first + low, first + high))


def read_registers(thread: Thread, low: int, high: int) -> int:
    _use_registers(thread, low, high)
    return thread.registers.start + low


def _view(thread: Thread, node: Node) -> None:
    places, kind = thread.places(node.operands[0]), node.results[0].kind
    if not thread.units or not places or any(p.is_unit or p.kind != places[0].kind for p in places):
        raise Fault(
            "its first operand must be one of the device's memories, known for each unit before the run"
        )
    memory, layout = places[0].kind, thread.shared.map(node.attribute("layout_map"))
    if memory == SCRATCHPAD:
        for unit, place in zip(thread.units, places, strict=True):
            if place.core != unit.core:
                raise Fault(f"there is no datapath between {unit} and {place}, another core's scratchpad")
    rank = len(kind.shape or ())
    if (
        kind.shape is None
        or layout.dims != rank
        or len(layout.results) != 1
        or layout.inputs - set(range(rank))
    ):
        raise Fault(f"its layout_map must take the memref's {rank} subscripts to one address")
    view = View(memory, thread.scalar(node.operands[1]), layout, kind)
    thread.define(node, view)
    if memory == REGISTERS and thread.role == "sfu" and isinstance(view.start, int) and all(kind.shape):
        scratch = Code()  # Only the bounds are wanted, and none of the instructions.
        subscripts = [scratch.variable(0, 0, (extent or 1) - 1) for extent in kind.shape]
        low, high = bounds(view.start + layout(subscripts)[0])
        _use_registers(thread, low * kind.width, (high + 1) * kind.width)


def _set(thread: Thread, attribute: ir.Attribute) -> Set:
    return thread.shared.once(attribute, lambda: read_set(attribute))


def _box(thread: Thread, node: Node, side: str) -> Box:
    attributes = node.attribute(f"{side}_set"), node.attribute(f"{side}_order")

    def read() -> Box:
        points, order = _set(thread, attributes[0]), thread.shared.map(attributes[1])
        if points.symbols or order.dims != points.dims or max(order.inputs, default=-1) >= order.dims:
            raise Fault(f"its {side}_set and {side}_order must have the same dims and no symbols")
        ranges = points.bounds([])
        if not 0 < math.prod(r.stop - r.start for r in ranges) <= WIDEST * STICK:
            raise Fault(f"its {side}_set is empty, or has more points than a vector has lanes")
        inside = [point for point in product(*ranges) if points.is_box or points.contains(point)]
        return Box(ranges, sorted(inside, key=order))

    return thread.shared.once(attributes, read)


def _locate(thread: Thread, memref: Value, subscripts: list[Scalar], box: Box, kind: Kind) -> Location:
    view = thread.held[memref]
    if not isinstance(view, View):
        raise Fault("its memref is not the result of a dataflow.get_logical_memory_view")
    shape, layout, width = view.kind.shape or (), view.layout, kind.width
    if not len(shape) == len(subscripts) == len(box.ranges):
        raise Fault(
            f"the view has {len(shape)} dims, for {len(subscripts)} subscripts and a set of {len(box.ranges)}"
        )
    if kind.element != view.kind.element:
        raise Fault(f"it moves {kind} through a view of {view.kind.element}")
    if kind.lanes != len(box.points):
        raise Fault(f"mismatched lane counts: its set has {len(box.points)} points, for {kind}")
    for dim, (subscript, span, extent) in enumerate(zip(subscripts, box.ranges, shape, strict=True)):
        if extent is not None:
            complaint = (
                f"out of range: it accesses {len(span)} from subscript {{}} in dim {dim}, of extent {extent}"
            )
            thread.code.check(subscript + span.start, extent - len(span) + 1, complaint)

    def address(origin: Sequence[Scalar], point: Sequence[int]) -> Scalar:
        element: Scalar = layout([a + b for a, b in zip(origin, point, strict=True)])[0]
        return element * width

    def offsets(origin: Sequence[Scalar]) -> list[Scalar] | None:
        first = address(origin, box.points[0])
        found = [address(origin, point) - first for point in box.points]
        return None if found == list(range(0, kind.size, width)) else found

    if any(len(box.ranges[dim]) > 1 for dim in layout.tangled):
        lanes = offsets(subscripts)
    else:  # The layout is kept with its offsets so that its id stays its own.
        _, lanes = thread.shared.once((id(layout), box, width), lambda: (layout, offsets([0] * len(shape))))
    return Location(view, view.start * width + address(subscripts, box.points[0]), lanes, kind)


def _table(thread: Thread, offsets: Sequence[Scalar]) -> int:
    if len(known := [offset for offset in offsets if isinstance(offset, int)]) == len(offsets):
        return thread.code.words(known)
    table = thread.code.allocate(WORD * len(offsets))
    for lane, offset in enumerate(offsets):
        thread.code.assign(table + WORD * lane, offset)
    return table


def _move(thread: Thread, location: Location, slot: int, stores: bool) -> list[Op]:
    """Move lanes between a slot and the scratchpad or device memory."""
    code, view, kind = thread.code, location.view, location.kind
    constants = (_STORES,) if stores else ()
    if view.memory == MEMORY and (location.offsets is not None or kind.size % STICK):
        what = f"{kind.size} bytes" if location.offsets is None else "lanes that are not side by side"
        raise Fault(
            f"part of a stick: it moves {what}, and device memory moves in whole sticks of {STICK} bytes"
        )
    if location.offsets is not None:
        handler = Routine(memories.access_scratchpad_lanes, (*constants, ("WIDTH", kind.width)))
        fields = code.addressing(location.address) | {"table": _table(thread, location.offsets)}
        op = code.emit(handler, slot=slot, size=kind.width, lanes=kind.lanes, **fields)
        thread.touches.append(Touch(op, view, *location.ends(), stores, whole=False))
        return [op]
    handler = Routine(
        memories.access_memory if view.memory == MEMORY else memories.access_scratchpad, constants
    )
    ops = []
    for done in range(0, kind.size, STICK):
        address, size = location.address + done, min(STICK, kind.size - done)
        ops.append(code.emit(handler, slot=slot + done, size=size, **code.addressing(address)))
        whole = size == STICK and step(address) % STICK == 0
        thread.touches.append(Touch(ops[-1], view, *location.ends(), stores, whole))
    return ops


def _move_registers(thread: Thread, location: Location, slot: int, stores: bool) -> None:
    code, kind, file = thread.code, location.kind, thread.registers
    low, high = location.ends()
    if isinstance(location.address, int) and location.offsets is None:
        _use_registers(thread, low, high)
    elif low < 0 or high > len(file):
        complaint = (
            f"register overflow: it accesses byte {{}} of a register file of {len(file) // STICK} sticks"
        )
        size = kind.size if location.offsets is None else kind.width
        for offset in location.offsets or [0]:
            code.check(location.address + offset, len(file) - size + 1, complaint)
        low, high = min(max(low, 0), len(file)), max(min(high, len(file)), 0)
    if high - low < len(file):  # Otherwise nothing is known, and the view has to tell.
        thread.registers_used.update(range(low // STICK, -(-high // STICK)))
    address = location.address + file.start
    if location.offsets is not None:
        handler = Routine(control.write_lanes if stores else control.read_lanes, (("WIDTH", kind.width),))
        code.emit(
            handler,
            slot=slot,
            lanes=kind.lanes,
            table=_table(thread, location.offsets),
            **code.addressing(address),
        )
    elif isinstance(address, int):
        thread.copy(*((address, slot) if stores else (slot, address)), kind.size)
    else:
        for done in range(0, kind.size, STICK):
            fields = code.addressing(address + done) | {"size": min(STICK, kind.size - done)}
            code.emit(control.write_bytes if stores else control.read_bytes, slot=slot + done, **fields)


def _check_path(thread: Thread, memory: str, stores: bool) -> None:
    if (WRITES if stores else READS).get(thread.role) != memory:
        ends = (thread.role, memory) if stores else (memory, thread.role)
        raise Fault(f"there is no datapath from {ends[0]} to {ends[1]}; {CHAIN}")


def _access(thread: Thread, location: Location, slot: int, stores: bool) -> list[Op]:
    if location.view.memory == REGISTERS:
        _move_registers(thread, location, slot, stores)
        return []
    if location.view.memory == SCRATCHPAD:
        thread.code.cycles += location.kind.sticks
    return _move(thread, location, slot, stores)


def _subscripts(thread: Thread, node: Node, name: str, operands: Sequence[Value]) -> list[Scalar]:
    values = thread.scalars(operands)
    attribute = node.attribute(name)
    return values if attribute is None else _apply(thread.shared.map(attribute), values, name)


def _apply(mapping: Map, values: Sequence[Scalar], name: str) -> list[Scalar]:
    if max(mapping.inputs, default=-1) >= len(values):
        raise Fault(f"its {name} has more inputs than the {len(values)} that it is given")
    return mapping(values)


def _fixed_register(thread: Thread, location: Location) -> int | None:
    """The slot of lanes that lie side by side at a constant place in the register file."""
    address = location.address
    if location.view.memory != REGISTERS or location.offsets is not None or not isinstance(address, int):
        return None
    return read_registers(thread, address, address + location.kind.size)


def _vector_load(thread: Thread, node: Node) -> None:
    (memref,), indices, multicast = node.segments()
    if multicast:
        raise Fault("the simulator does not model multicast")
    kind = node.results[0].kind
    subscripts = _subscripts(thread, node, "affine_map", indices)
    location = _locate(thread, memref, subscripts, _box(thread, node, "load"), kind)
    _check_path(thread, location.view.memory, stores=False)
    if kind.size <= STICK and (register := _fixed_register(thread, location)):
        thread.define(node, Vector(register))
    else:
        slot = thread.result_slot(node)
        thread.define(node, Vector(slot, tuple(_access(thread, location, slot, stores=False))))


def _prepare_store(thread: Thread, node: Node, location: Location) -> None:
    if location.view.memory == REGISTERS:
        first, (low, high) = thread.registers.start, location.ends()
        thread.detach(node.live.union(node.operands), range(first + low, first + high))


def _vector_store(thread: Thread, node: Node) -> None:
    value, memref, *indices = node.operands
    subscripts = _subscripts(thread, node, "affine_map", indices)
    location = _locate(thread, memref, subscripts, _box(thread, node, "store"), value.kind)
    _check_path(thread, location.view.memory, stores=True)
    _prepare_store(thread, node, location)
    makers = thread.absorb(value, node)
    if makers and isinstance(makers[-1].handler, Kernel) and (register := _fixed_register(thread, location)):
        makers[-1].fields["out"] = register
    else:
        _access(thread, location, thread.slot(value), stores=True)


def _element(thread: Thread, node: Node, operands: Sequence[Value], element: str, stores: bool) -> Location:
    memref, *indices = operands
    subscripts = _subscripts(thread, node, "map", indices)
    rank = len(subscripts)
    box = thread.shared.once(("point", rank), lambda: Box([range(1)] * rank, [[0] * rank]))
    location = _locate(thread, memref, subscripts, box, Kind(element, 1))
    # Every unit on the scratchpad may take addresses and conditions from it.
    if stores or location.view.memory != SCRATCHPAD or thread.role in ("sfu", HOST):
        _check_path(thread, location.view.memory, stores)
    return location


def _scalar_load(thread: Thread, node: Node) -> None:
    code, element = thread.code, node.results[0].kind.element
    location = _element(thread, node, node.operands, element, stores=False)
    word = code.allocate()
    _access(thread, location, thread.spare, stores=False)
    code.run(Kernel("bitcast", (element,), element, scalar=True), word, [thread.spare])
    half = 1 << (BITS[element] - 1)
    thread.define(node, code.variable(word, *((LOWEST, HIGHEST) if element in FLOATS else (-half, half - 1))))


def _scalar_store(thread: Thread, node: Node) -> None:
    value, *operands = node.operands
    location = _element(thread, node, operands, value.kind.element, stores=True)
    _prepare_store(thread, node, location)
    _access(thread, location, thread.code.hold(thread.scalar(value)).slot, stores=True)


def _time_limits(thread: Thread, times: Set, symbols: list[Scalar]) -> list[tuple[Scalar, Scalar]]:
    """The start and stop of each dim of a box whose bounds may depend on symbols."""
    if not times.is_box or times.symbols != len(symbols):
        raise Fault("its time_set must be a box, with one operand for each symbol")
    code = thread.code
    starts: list[list[Scalar]] = [[] for _ in range(times.dims)]
    stops: list[list[Scalar]] = [[] for _ in range(times.dims)]
    conditions: list[Scalar] = []
    for expr, is_equality in times.constraints:
        dim = next((at for at in expr.linear if at < times.dims), None)
        for sign in (1, -1) if is_equality else (1,):
            slack = expr([0] * times.dims + symbols) * sign
            if dim is None:
                conditions.append(slack)
            elif (factor := expr.linear[dim] * sign) > 0:
                starts[dim].append(-(slack // factor))
            else:
                stops[dim].append(slack // -factor + 1)
    if not all(starts) or not all(stops):
        raise Fault("its time_set is unbounded; give every dim a lower and an upper bound")
    limits = [
        (
            reduce(lambda a, b: code.extreme("maxsi", a, b), low),
            reduce(lambda a, b: code.extreme("minsi", a, b), high),
        )
        for low, high in zip(starts, stops, strict=True)
    ]
    # A condition on the symbols alone is one more loop, of one step or none.
    return limits + [(0, code.extreme("minsi", slack + 1, 1)) for slack in conditions]


def _transfer(thread: Thread, node: Node) -> None:
    (source,), (target,), source_indices, target_indices, symbol_values, multicast = node.segments()
    (block,), code = node.blocks, thread.code
    if multicast or len(block.nodes) > 1 or len(block.arguments) != 1 or any(n.operands for n in block.nodes):
        raise Fault("the simulator runs only plain transfers: no multicast, and an empty region")
    thread.require("mnilu", "mnisu")
    times, symbols = _set(thread, node.attribute("time_set")), thread.scalars(symbol_values)
    limits = _time_limits(thread, times, symbols)
    order = thread.shared.map(node.attribute("time_order")).projection or ()
    if len(order) != times.dims or set(order) != set(range(times.dims)):
        raise Fault("its time_order must be a permutation of the time_set's dims")
    sides = [
        ("load", source, _subscripts(thread, node, "src_map", source_indices)),
        ("store", target, _subscripts(thread, node, "dst_map", target_indices)),
    ]
    slot = thread.free_slot(block.arguments[0], node.live)
    with ExitStack() as loops:
        time: dict[int | None, Scalar] = {}
        for dim in (*range(times.dims, len(limits)), *order):
            start, stop = limits[dim or 0]
            once = isinstance(start, int) and stop == start + 1
            time[dim] = start if once else loops.enter_context(code.counting(start, stop, 1))
        for side, memref, origin in sides:
            name = f"{side}_time_addr_map"
            shift = _apply(
                thread.shared.map(node.attribute(name)), [time[d] for d in range(times.dims)] + symbols, name
            )
            if len(shift) != len(origin):
                raise Fault(f"its {name} has {len(shift)} results, for {len(origin)} subscripts")
            subscripts = [a + b for a, b in zip(origin, shift, strict=True)]
            location = _locate(thread, memref, subscripts, _box(thread, node, side), block.arguments[0].kind)
            _check_path(thread, location.view.memory, stores=side == "store")
            _move(thread, location, slot, stores=side == "store")


RULES_OF_ACCESSES: dict[str, Rule] = {
    "dataflow.get_logical_memory_view": _view,
    "agen.vector_load": _vector_load,
    "agen.vector_store": _vector_store,
    "agen.composite_load_and_store": _transfer,
    **dict.fromkeys(("affine.load", "memref.load"), _scalar_load),
    **dict.fromkeys(("affine.store", "memref.store"), _scalar_store),
}
