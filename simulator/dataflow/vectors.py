"""Rules for the vector unit: `vectorchain` ops and `dataflow.opaque`."""

import re
from collections.abc import Sequence
from itertools import groupby

from mlir import ir

from ..elements import Fault
from .accesses import read_registers, write_registers
from .code import Op, Scalar
from .native import control
from .native.jit import Routine
from .native.kernels import OPERANDS, Kernel
from .native.lanes import BITS, FLOATS, RULES
from .native.language import STICK
from .nodes import ELEMENTS, WIDEST, Kind, Node, Value
from .scalars import pack_lanes
from .thread import Constant, Rule, Thread, Vector

# Each operator's kernel for floats and for integers.
_BINARY = {
    "add": ("addf", "addi"),
    "sub": ("subf", "subi"),
    "mul": ("mulf", "muli"),
    "min": ("minimumf", "minsi"),
    "max": ("maximumf", "maxsi"),
    "and0": ("andi", "andi"),
    "or0": ("ori", "ori"),
    **{name: (name, name) for name in ("abs_min", "abs_max", "mul_div2", "xnor", "and_not")},
}
_PREDICATES = {
    "compare_eq": ("oeq", "eq"),
    "compare_neq": ("one", "ne"),
    **{f"compare_{name}": (f"o{name}", f"s{name}") for name in ("lt", "le", "gt", "ge")},
}
_SIMPLE = {
    "vectorchain.multiply": (2, "mulf", "muli"),
    "vectorchain.multiply_and_accumulate": (3, "fma", "fma"),
    "vectorchain.neg": (1, "negf", "negi"),
    "vectorchain.floor": (1, "floor", "bitcast"),
}
_MOST_RUNS = 4  # A shuffle of more runs of neighbouring lanes than this goes through a table.


def _pick(choices: Sequence[str], kind: Kind) -> str:
    return choices[0] if kind.element in FLOATS else choices[1]


def _check(thread: Thread, node: Node, operands: int, *, converts: bool = False) -> Kind:
    """Check a lane-wise op, charge it, and return its result's type."""
    thread.require("sfu")
    if len(node.operands) != operands:
        raise Fault("the simulator does not model lane masks; use a compare and a selection")
    result = node.results[0].kind
    kinds = [value.kind for value in node.operands if value.kind.lanes] + [result]
    if any(kind.lanes != result.lanes for kind in kinds):
        raise Fault(f"mismatched lane counts: {', '.join(map(str, kinds[:-1]))} -> {result}")
    if missing := [kind.element for kind in kinds if kind.element not in thread.shared.device.types]:
        raise Fault(f"the vector unit of {thread.shared.device.name} has no type {missing[0]}")
    if not converts and len(set(kinds)) > 1:
        raise Fault(f"mismatched element types: {', '.join(map(str, kinds[:-1]))} -> {result}; cast first")
    if not converts and result.sticks > 1:
        raise Fault(f"{result} is wider than a stick, which only a cast's operand or result may be")
    for name in ("op_specific_map", "reduction_map"):
        if (attribute := node.attribute(name)) is not None and thread.shared.map(attribute).projection != (
            0,
        ):
            raise Fault(f"its {name} is not the identity, and no other has a published meaning")
    thread.code.cycles += max(kind.sticks for kind in kinds)
    return result


def _run(thread: Thread, kernel: Kernel, out: int, operands: Sequence[int], lanes: int) -> list[Op]:
    """Apply a kernel to `lanes` lanes. It may write past them, up to the end of a stick."""
    return [
        thread.code.run(
            kernel,
            out + done * BITS[kernel.result] // 8,
            [
                slot + done * BITS[element] // 8
                for slot, element in zip(operands, kernel.operands, strict=True)
            ],
        )
        for done in range(0, lanes, kernel.lanes)
    ]


def _lanewise(thread: Thread, node: Node, name: str, predicate: str | None = None) -> None:
    result = node.results[0].kind
    kernel = Kernel(name, tuple(value.kind.element for value in node.operands), result.element, predicate)
    operands = [thread.slot(value) for value in node.operands]
    single = kernel.lanes >= result.lanes
    slot = thread.result_slot(node, in_place=single)
    ops = _run(thread, kernel, slot, operands, result.lanes)
    thread.define(node, Vector(slot, tuple(ops) if kernel.lanes == result.lanes else ()))


def _operator(node: Node, name: str, kind: Kind) -> str:
    if (case := node.case(name)) not in _BINARY:
        raise Fault(f"the vector unit has no operator {case}; it has {', '.join(_BINARY)}")
    return _pick(_BINARY[case], kind)


def _binary(thread: Thread, node: Node) -> None:
    _lanewise(thread, node, _operator(node, "binary_op", _check(thread, node, 2)))


def _simple(thread: Thread, node: Node) -> None:
    operands, *names = _SIMPLE[node.name]
    _lanewise(thread, node, _pick([str(name) for name in names], _check(thread, node, int(operands))))


def _compare(thread: Thread, node: Node) -> None:
    kind = _check(thread, node, 2)
    if (case := node.case("compare_op")) not in _PREDICATES:
        raise Fault(f"the vector unit has no comparison {case}; it has {', '.join(_PREDICATES)}")
    _lanewise(thread, node, _pick(("cmpf", "cmpi"), kind), _pick(_PREDICATES[case], kind))


def _selection(thread: Thread, node: Node) -> None:
    result = _check(thread, node, 3, converts=True)
    if any(value.kind != result for value in node.operands[1:]) or result.sticks > 1:
        raise Fault(f"both choices must be of its result's type, {result}, and at most a stick wide")
    _lanewise(thread, node, "select")


def _cast(thread: Thread, node: Node) -> None:
    result = _check(thread, node, 1, converts=True)
    names = ("truncf", "fptosi") if node.operands[0].kind.element in FLOATS else ("sitofp", "extsi")
    _lanewise(thread, node, _pick(names, result))


def _bitstream(thread: Thread, node: Node) -> None:
    kind, words = node.results[0].kind, [int(lane.value) for lane in node.attribute("value")]
    if len(words) != kind.lanes:
        raise Fault(f"mismatched lane counts: it lists {len(words)} values for {kind}")
    if node.number("is_symbol"):
        _gather(thread, node, [thread.symbol(word, node) for word in words])
    else:
        thread.define(node, Constant(pack_lanes(words, kind.width)))


def _gather(thread: Thread, node: Node, sources: Sequence[int]) -> None:
    """Make the op's result of the elements in these slots."""
    code, kind, slot = thread.code, node.results[0].kind, thread.result_slot(node)
    width = ("WIDTH", kind.width)
    if len(set(sources)) == 1:
        makers = thread.absorb(node.operands[0], node) if node.operands else ()
        splat = Routine(control.splat, (width,))
        ops = [code.emit(splat, out=slot + STICK * n, source=sources[0]) for n in range(kind.sticks)]
        thread.define(node, Vector(slot, (*makers, *ops)))
        return
    runs = [list(run) for _, run in groupby(range(kind.lanes), lambda n: sources[n] - n * kind.width)]
    if len(runs) <= _MOST_RUNS:
        for run in runs:
            thread.copy(slot + run[0] * kind.width, sources[run[0]], len(run) * kind.width)
    else:
        fields = code.addressing(0) | {"table": code.words(sources)}
        code.emit(Routine(control.read_lanes, (width,)), slot=slot, lanes=kind.lanes, **fields)
    thread.define(node, Vector(slot))


def _lane_of(thread: Thread, value: Value, kind: Kind) -> int:
    """A slot that holds a scalar as an element of `kind`."""
    word, source = thread.scalar(value), value.kind.element
    if source != kind.element and (source in FLOATS or kind.element in FLOATS):
        names = ("truncf", "fptosi") if source in FLOATS else ("sitofp", "extsi")
        word = thread.code.apply(Kernel(_pick(names, kind), (source,), kind.element, scalar=True), [word])
    return thread.code.hold(word).slot


def _rearrange(
    thread: Thread, node: Node, vectors: list[Value], scalars: list[Value], lanes: list[int]
) -> None:
    """Pick `lanes` of the joined vectors, where -1, -2, ... pick the scalars."""
    result, count = node.results[0].kind, sum(vector.kind.lanes for vector in vectors)
    if len(lanes) != result.lanes:
        raise Fault(
            f"mismatched lane counts: its indices and repetition give {len(lanes)} lanes, for {result}"
        )
    if any(vector.kind.element != result.element or not vector.kind.lanes for vector in vectors):
        raise Fault(f"mismatched element types: it makes {result} of {vectors[0].kind}; cast first")
    if min(lanes) < -len(scalars) or max(lanes) >= count:
        raise Fault(f"an index is outside its {count} input lanes and {len(scalars)} scalars")
    width = result.width
    constants = [held.data for vector in vectors if isinstance(held := thread.held[vector], Constant)]
    if len(constants) == len(vectors) and min(lanes) >= 0:
        data = b"".join(constants)
        thread.define(node, Constant(b"".join(data[n * width : (n + 1) * width] for n in lanes)))
        return
    if thread.role == "sfu":
        thread.code.cycles += max(value.kind.sticks for value in (*vectors, *node.results))
    slots = [slot for v in vectors for slot in range(thread.slot(v), thread.slot(v) + v.kind.size, width)]
    slots += [_lane_of(thread, scalar, result) for scalar in reversed(scalars)]
    _gather(thread, node, [slots[n] for n in lanes])


def _pattern(thread: Thread, node: Node, input_lanes: int) -> list[int]:
    """The lanes that `indices` picks. In a full stick, each repetition picks from its own slice."""
    attribute, repetition = node.attribute("indices"), node.number("repetition")
    indices = thread.shared.once(attribute, lambda: [int(index.value) for index in attribute])
    if not 0 < repetition * len(indices) <= WIDEST:
        raise Fault(f"mismatched lane counts: {len(indices)} indices are repeated {repetition} times")
    stride = input_lanes // repetition if node.operands[0].kind.size >= STICK else 0
    if not stride:
        return indices * repetition
    return [index if index < 0 else n * stride + index for n in range(repetition) for index in indices]


def _shuffle(thread: Thread, node: Node) -> None:
    thread.require("l1lu", "sfu", "l1su")
    (vector,), variables, pads, mask = node.segments()
    if mask:
        raise Fault("the simulator does not model lane masks; use a compare and a selection")
    _rearrange(thread, node, [vector], variables + pads, _pattern(thread, node, vector.kind.lanes))


def _pack(thread: Thread, node: Node) -> None:
    thread.require("sfu")
    if len(node.operands) != 2 or node.number("repetition") != 1:
        raise Fault("only a pack with repetition = 1 and no mask has a published meaning")
    _rearrange(thread, node, node.operands, [], _pattern(thread, node, 0))


def _rotate(thread: Thread, node: Node) -> None:
    kind, code = _check(thread, node, 2), thread.code
    distance = thread.scalar(node.operands[1]) % kind.lanes
    first: Scalar = kind.lanes - distance if node.number("right_shift", 1) else distance
    source, spare = thread.slot(node.operands[0]), thread.spare
    thread.copy(spare, source, STICK)
    thread.copy(spare + kind.size, source, STICK)
    slot = thread.result_slot(node)
    start = spare + first * kind.width
    if isinstance(start, int):
        thread.copy(slot, start, STICK)
    else:
        code.emit(control.read_bytes, slot=slot, size=STICK, **code.addressing(start))
    thread.define(node, Vector(slot))


def _scan(thread: Thread, node: Node) -> None:
    kind, gap = _check(thread, node, 1), node.number("gap")
    if gap < 1:
        raise Fault(f"its gap is {gap}, and must be positive")
    kernel = Kernel(_operator(node, "reduction_op", kind), (kind.element,) * 2, kind.element)
    slot, jump = thread.result_slot(node), gap * kind.width
    thread.copy(slot, thread.slot(node.operands[0]), STICK)
    forward = node.case("eval_order") == "left_to_right"
    for done in range(jump, kind.size, jump):
        size = min(jump, kind.size - done)
        here = slot + (done if forward else kind.size - done - size)
        thread.code.run(kernel, thread.spare, [here - jump if forward else here + jump, here])
        thread.copy(here, thread.spare, size)
    thread.define(node, Vector(slot))


def _strings(node: Node, *names: str) -> dict[str, str]:
    entries = [entry for name in names for entry in node.attribute(name)]
    if not all(isinstance(entry.attr, ir.StringAttr) for entry in entries):
        raise Fault("its dictionaries must hold only strings")
    return {entry.name: entry.attr.value for entry in entries}


def _register(registers: dict[str, str], name: str) -> int:
    if not re.fullmatch(r"R[0-9]{1,9}", registers.get(name, "")):
        raise Fault(f'it needs a register for {name}, such as {name} = "R0"')
    return int(registers[name][1:]) * STICK


def _template(name: str, parameters: dict[str, str]) -> Kernel:
    if name not in RULES:
        raise Fault(f"{name!r} is no lane-wise op of arith or math")
    rule, element = RULES[name], parameters.get("type", "")
    result = parameters.get("result_type", "") if rule.converts_to else element
    for key, found, domain in (("type", element, rule.domain), ("result_type", result, rule.converts_to)):
        allowed = [e for e in ELEMENTS if domain in (None, "any") or (e in FLOATS) == (domain == "float")]
        if found not in allowed:
            raise Fault(f"{name} needs a parameter {key} that is one of {', '.join(allowed)}")
    if name == "bitcast" and BITS[element] != BITS[result]:
        raise Fault(f"it cannot bitcast {element} to {result}, which differ in width")
    predicate = parameters.get("predicate") if rule.predicates else None
    if rule.predicates and predicate not in rule.predicates:
        raise Fault(f"{name} needs a parameter predicate that is one of {', '.join(rule.predicates)}")
    return Kernel(name, (element, "i32") if name == "fpowi" else (element,) * rule.arity, result, predicate)


def _opaque(thread: Thread, node: Node) -> None:
    thread.require("sfu")
    parameters = _strings(node, "parameter_dictionary")
    kernel = _template(node.attribute("func_name").value, parameters)
    stated = parameters.get("lanes", str(kernel.lanes))
    lanes = int(stated) if re.fullmatch("[0-9]{1,3}", stated) else 0
    if not 0 < lanes * min(BITS[element] for element in (*kernel.operands, kernel.result)) <= 8 * STICK:
        raise Fault(f"its parameter lanes is {stated!r}, and must be from 1 to a stick of its narrowest type")
    registers = _strings(node, "read_only_register_dictionary", "read_write_register_dictionary")
    operands = []
    for name, element in zip(OPERANDS, kernel.operands, strict=False):
        first = _register(registers, name)
        operands.append(read_registers(thread, first, first + Kind(element, lanes).size))
    first = _register(_strings(node, "read_write_register_dictionary"), "out")
    size = Kind(kernel.result, lanes).size
    write_registers(thread, node, first, first + size)
    out = thread.registers.start + first
    if lanes == kernel.lanes:
        _run(thread, kernel, out, operands, lanes)
    else:
        _run(thread, kernel, thread.spare, operands, lanes)
        thread.copy(out, thread.spare, size)
    thread.code.cycles += thread.shared.device.opaque_cycles * -(-lanes // kernel.lanes)


RULES_OF_VECTORS: dict[str, Rule] = {
    **dict.fromkeys(_SIMPLE, _simple),
    "vectorchain.binary": _binary,
    "vectorchain.element_wise_compare": _compare,
    "vectorchain.element_wise_selection": _selection,
    "vectorchain.cast": _cast,
    "vectorchain.constant_bitstream": _bitstream,
    "vectorchain.shuffle": _shuffle,
    "vectorchain.pack": _pack,
    "vectorchain.rotate": _rotate,
    "vectorchain.scan_with_gap": _scan,
    "dataflow.opaque": _opaque,
}
