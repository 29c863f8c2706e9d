"""Rules for constants, scalar arithmetic, handles, look-up tables and symbols. All of them cost no cycles."""

from functools import reduce

import numpy as np
from mlir import ir

from ..elements import Fault, dtype_of
from .code import HIGHEST, LOWEST, Scalar, bounds, step, wrap
from .native.kernels import Kernel
from .native.lanes import BITS, DIVISIONS, FLOATS, RULES
from .nodes import Node
from .places import Place, read_place
from .thread import Constant, Held, Places, Rule, Shared, Table, Thread

_ALIASES = {"index_cast": "extsi", "index_castui": "extui"}


def to_word(value: float, element: str) -> int:
    """A scalar as a slot holds it."""
    if element not in FLOATS:
        return wrap(int(value), BITS[element])
    with np.errstate(over="ignore"):
        return wrap(int.from_bytes(np.array(value, np.float64).astype(dtype_of(element)).tobytes(), "little"))


def _constant(node: Node, shared: Shared) -> Held:
    kind, attribute = node.results[0].kind, node.attribute("value")
    if kind.shape is not None:
        raise node.error("a memref constant is in none of the device's memories")
    if not kind.lanes:
        return to_word(attribute.value, kind.element)
    if not isinstance(attribute, ir.DenseElementsAttr):
        raise node.error("the simulator reads only dense vector constants")
    if attribute.is_splat:
        lanes = [attribute.get_splat_value().value] * kind.lanes
    elif kind.element == "bf16":  # The bindings have no buffer for this type.
        text = str(attribute).partition("<")[2].partition(">")[0]
        return Constant(_bf16_lanes(text, attribute.context))
    else:
        return Constant(np.array(attribute).tobytes())
    return Constant(pack_lanes([to_word(lane, kind.element) for lane in lanes], kind.width))


def _bf16_lanes(text: str, context: ir.Context) -> bytes:
    if text.startswith('"0x'):
        return bytes.fromhex(text[3:-1])
    lanes = [
        ir.FloatAttr(ir.Attribute.parse(f"{lane.strip()} : bf16", context)) for lane in text[1:-1].split(",")
    ]
    return pack_lanes([to_word(lane.value, "bf16") for lane in lanes], 2)


def pack_lanes(words: list[int], width: int) -> bytes:
    return b"".join((word % (1 << 8 * width)).to_bytes(width, "little") for word in words)


def _table(node: Node, shared: Shared) -> Held:
    half = len(node.operands) // 2
    return Table(node.operands[:half], node.operands[half:])


# Ops whose value is the same in every unit and needs no instruction.
FIXED = {
    "arith.constant": _constant,
    "dataflow.get_unit": lambda node, shared: read_place(node, shared.device),
    "uniform.def_immutable_mapping": _table,
}


def _fixed(thread: Thread, node: Node) -> None:
    thread.define(node, FIXED[node.name](node, thread.shared))


def _query(thread: Thread, node: Node) -> None:
    table, key = thread.held[node.operands[0]], node.operands[1]
    if not isinstance(table, Table):
        raise Fault("its map is not the result of a uniform.def_immutable_mapping")
    code, count = thread.code, max(len(thread.units), 1)
    wanted = thread.places(key) or code.by_unit(thread.scalar(key), count)
    entries = {thread.held[known]: value for known, value in zip(table.keys, table.values, strict=True)}
    if wanted is None or not all(isinstance(known, int | Place) for known in entries):
        thread.define(node, _search(thread, thread.scalar(key), table))
        return
    if missing := [str(each) for each in wanted if each not in entries]:
        raise Fault(f"the map has no entry for {missing[0]}")
    found = [thread.held[entries[each]] for each in wanted]
    if len(places := [each for each in found if isinstance(each, Place)]) == count:
        thread.define(node, Places(tuple(places)))
    elif len(numbers := [each for each in found if isinstance(each, int)]) == count:
        thread.define(node, code.per_unit(numbers))
    else:
        thread.define(node, _search(thread, thread.scalar(key), table))


def _search(thread: Thread, key: Scalar, table: Table) -> Scalar:
    """A look-up at run time."""
    code = thread.code
    result: Scalar = 0
    missing: Scalar = 1
    for known, value in zip(thread.scalars(table.keys), thread.scalars(table.values), strict=True):
        result = code.apply("select", [key - known, result, value])
        missing = code.apply("select", [key - known, missing, 0])
    code.check(missing, 1, "the map has no entry for its key")
    return result


def _symbol(thread: Thread, node: Node) -> None:
    code = thread.code
    word = code.variable(thread.symbol(node.number("SymbolId"), node))
    if not thread.units:  # The host may bind the symbol again.
        code.assign(slot := code.allocate(), word)
        word = code.variable(slot)
    thread.define(node, word)


def _limits(element: str) -> tuple[int, int]:
    bits = BITS[element]
    return (LOWEST, HIGHEST) if element in FLOATS else (-(1 << (bits - 1)), (1 << (bits - 1)) - 1)


def narrow(thread: Thread, value: Scalar, element: str) -> Scalar:
    """The low bits of a word, as an integer of type `element`."""
    if isinstance(value, int):
        return wrap(value, BITS[element])
    (low, high), limits = bounds(value), _limits(element)
    if limits[0] <= low and high <= limits[1]:
        return value
    kernel = Kernel("trunci", ("i64",), element, scalar=True)
    return thread.code.apply(kernel, [value], limits, min(step(value), 1 << BITS[element]))


def unsigned(value: Scalar, element: str) -> Scalar:
    return value if element == "i64" else value % (1 << BITS[element])


def _symbolic(thread: Thread, name: str, operands: list[Scalar], element: str) -> Scalar | None:
    """An integer op's result before it wraps, in a form whose bounds are known, where there is one."""
    match name, operands:
        case "addi", [a, b]:
            return a + b
        case "subi", [a, b]:
            return a - b
        case "muli", [a, b]:
            return a * b
        case "extsi" | "trunci", [a]:
            return a
        case "extui", [a]:
            return unsigned(a, element)
        case "minsi" | "maxsi", [a, b]:
            return thread.code.extreme(name, a, b)
        case "minui" | "maxui", [a, b] if min(bounds(a)[0], bounds(b)[0]) >= 0:
            return thread.code.extreme(name.replace("ui", "si"), a, b)
        case "shli" | "shrsi", [a, int(b)] if 0 <= b < min(BITS[element], 63):
            return a * (1 << b) if name == "shli" else a // (1 << b)
        case "andi", [a, int(b)] if 0 <= b < HIGHEST and b & (b + 1) == 0:
            return a % (b + 1)
        case _, [a, int(b)] if name in DIVISIONS and b > 0 and (bounds(a)[0] >= 0 or name == "floordivsi"):
            if name.startswith("ceil"):
                return -(-a // b)
            return a % b if name.startswith("rem") else a // b
    return None


def _arithmetic(thread: Thread, node: Node) -> None:
    if any(value.kind.lanes for value in (*node.operands, *node.results)):
        raise Fault(
            "arith and math compute only addresses and conditions; use vectorchain or dataflow.opaque"
        )
    name = node.name.partition(".")[2]
    name = _ALIASES.get(name, name)
    operands = thread.scalars(node.operands)
    elements = tuple(value.kind.element for value in node.operands)
    result = node.results[0].kind.element
    if (found := _symbolic(thread, name, operands, elements[0])) is not None:
        thread.define(node, narrow(thread, found, result))
        return
    code, rule = thread.code, RULES[name]
    limits, multiple = _limits(result), 1
    if name == "select":
        ends = bounds(operands[1]) + bounds(operands[2])
        limits, multiple = (min(ends), max(ends)), min(map(step, operands[1:]))
    elif name in DIVISIONS and bounds(operands[1])[0] <= 0:
        code.check(code.apply("select", [operands[1], 0, 1]), 1, "it divides by zero")
    predicate = rule.predicates[node.number("predicate")] if rule.predicates else None
    kernel = Kernel(name, elements, result, predicate, scalar=True)
    thread.define(node, code.apply(kernel, operands, limits, multiple))


def _affine(thread: Thread, node: Node) -> None:
    results = thread.shared.map(node.attribute("map"))(thread.scalars(node.operands))
    name = "minsi" if node.name == "affine.min" else "maxsi"
    if not results:
        raise Fault("its map has no result")
    thread.define(node, narrow(thread, reduce(lambda a, b: thread.code.extreme(name, a, b), results), "i64"))


RULES_OF_SCALARS: dict[str, Rule] = {
    **{f"{dialect}.{name}": _arithmetic for dialect in ("arith", "math") for name in (*RULES, *_ALIASES)},
    **dict.fromkeys(FIXED, _fixed),
    **dict.fromkeys(("affine.apply", "affine.min", "affine.max"), _affine),
    "uniform.query_map": _query,
    "symbol.create_symbol": _symbol,
}
