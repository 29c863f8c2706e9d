"""Reads one `arith` or `math` op. Integers that no data went into stay `Index`es; the rest are `Node`s."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from math import ceil, floor, isfinite
from typing import Any

from mlir import ir

from ...dialects import StickwiseError
from ...normalize.ops import uses
from ..elements import FLOATS, WIDE, bits_of, limits, value_of, width
from ..index import Atom, Index, constant, from_terms, operations_in, variable
from ..operations import PREDICATES, SUPPORTED
from ..values import Node, const, index_node, node, postorder, select
from . import integers

Scalar = Index | Node

_LEAST, _GREATEST = limits("i32")
# How deeply index arithmetic may nest before lanes take over: if it varies along a loop, and if not.
_DEEPEST, _DEEPEST_SCALAR = 8, 40
_VECTORIZABLE = frozenset(("div", "mod", "min", "max", "mul", "select", "ge"))
_CASTS = ("extsi", "extui", "trunci", "index_cast", "index_castui")
_KEEP_THEIR_TYPE = ("cmpi", "select", "andi", "ori", "xori")
_MODULAR = ("arith.addi", "arith.subi", "arith.muli", "arith.select", "arith.index_cast")
_ROUNDINGS = ("extf", "floor", "ceil", "round", "roundeven", "trunc")
_EXTREMA = {"maximumf": max, "maxnumf": max, "minimumf": min, "minnumf": min}
_ARITHMETIC = {"addf": operator.add, "subf": operator.sub, "mulf": operator.mul}
_LARGEST_HALF = 65504
# Rounding moves a value by less than one part in this many, in any float type.
_ROUNDING = 128


def held_as(element: str) -> str:
    """The type that the vector unit holds a value of this type in."""
    return "i32" if element in WIDE else element


def fits(reach: tuple[int, int]) -> bool:
    return reach[0] >= _LEAST and reach[1] <= _GREATEST


def too_wide(op: ir.Operation, element: str) -> StickwiseError:
    return StickwiseError(
        f"{op.name}: the device has no {element} lanes, and this value is not known to fit i32; "
        "compute it in i32",
        op,
    )


def constant_of(attribute: Any, element: str) -> Scalar:
    if element in FLOATS:
        if attribute.value != attribute.value:  # a NaN prints as its bits, which a conversion would not keep
            return node("const", element, data=int(str(attribute).split()[0], 16))
        return const(attribute.value, element)
    return constant(int(value_of(bits_of(attribute.value, element), element)))


def as_node(value: Scalar, element: str, op: ir.Operation) -> Node:
    if isinstance(value, Node):
        return value
    if element in WIDE and not fits((value.low, value.high)):
        raise too_wide(op, element)
    if element in ("i8", "i16") and value.terms:
        return node("trunci", element, (index_node(value, "i32"),))
    return index_node(value, held_as(element))


def bounds(value: Node) -> tuple[int, int]:
    """An interval that holds an integer node's value."""
    known: dict[Node, tuple[int, int]] = {}
    for current in postorder([value], lambda n: n.type not in FLOATS):
        known[current] = limits(current.type)
        if current.op == "read":
            known[current] = current.data[0].bounds or known[current]
        elif current.op == "index":
            known[current] = current.data.low, current.data.high
        elif current.op == "const":
            known[current] = (int(value_of(current.data, current.type)),) * 2
        elif current.op == "fptosi":
            reach = _float_bounds(current.args[0])
            # A NaN gives 0.
            known[current] = (
                max(min(reach[0], 0), known[current][0]),
                min(max(reach[1], 0), known[current][1]),
            )
        elif current.args and current.op != "cmpi" and all(arg in known for arg in current.args):
            operands = [known[arg] for arg in current.args]
            known[current] = (
                _range(current.op, operands, current.args[-1].type, current.type) or known[current]
            )
    return known[value]


def _float_bounds(value: Node) -> tuple[int, int]:
    """Whole numbers around a float, where it is finite: by its type, by clamping, or from integers."""
    known: dict[Node, tuple[int, int]] = {}
    for current in postorder([value], lambda each: each.type in FLOATS):
        largest = _LARGEST_HALF if current.type == "f16" else 1 << 128
        low, high = _float_range(current, [known.get(arg) for arg in current.args]) or (-largest, largest)
        known[current] = max(low, -largest), min(high, largest)
    return known[value]


def _float_range(value: Node, operands: Sequence[tuple[int, int] | None]) -> tuple[int, int] | None:
    """`operands` has the bounds of those arguments that are floats."""
    name, ranges = value.op, [each for each in operands if each]
    if name == "const" and isfinite(number := value_of(value.data, value.type)):
        return floor(number), ceil(number)
    if name in _ROUNDINGS:
        return ranges[0]
    if name == "select":
        return min(low for low, _ in ranges), max(high for _, high in ranges)
    if name in _EXTREMA:
        # Only a constant is sure to cut off an infinity, so the other side's bound counts on its own side.
        ends = [each for arg, each in zip(value.args, ranges, strict=True) if arg.op == "const"]
        low, high = min(low for low, _ in ranges), max(high for _, high in ranges)
        if not ends:
            return low, high
        return (ends[0][0], high) if _EXTREMA[name] is max else (low, ends[0][1])
    if name == "sitofp":
        low, high = bounds(value.args[0]) if value.args[0].type != "i1" else (-1, 0)
    elif name in _ARITHMETIC:
        corners = [_ARITHMETIC[name](x, y) for x in ranges[0] for y in ranges[1]]
        low, high = min(corners), max(corners)
    elif name == "divf" and value.args[1].op == "const" and ranges[1][0] >= 1:
        low, high = min(ranges[0][0], 0), max(ranges[0][1], 0)
    else:
        return None
    return low - abs(low) // _ROUNDING, high + abs(high) // _ROUNDING


def _range(
    name: str, operands: Sequence[tuple[int, int]], source: str, result: str
) -> tuple[int, int] | None:
    unknowns = [variable(f"x{number}", *ends).index for number, ends in enumerate(operands)]
    value = integers.evaluate(name, unknowns, source, result)
    return None if value is None else (value.low, value.high)


def running_sum(op: ir.Operation, operands: Sequence[Scalar]) -> Node | None:
    """The op as a 32-bit addition, if it is a 64-bit one to a running value. The caller proves it fits."""
    if op.name != "arith.addi" or not any(isinstance(each, Node) and each.op == "acc" for each in operands):
        return None
    element = str(op.result.type)
    args = tuple(as_node(operand, element, op) for operand in operands)
    return node("addi", "i32", args, None, str(op.location)) if element in WIDE else None


def apply(op: ir.Operation, operands: Sequence[Scalar], loops: frozenset[Atom]) -> Scalar:
    """The op's result. `loops` are the variables that may become lanes."""
    name = SUPPORTED[op.name]
    types = [str(operand.type) for operand in op.operands]
    result = str(op.results[0].type)
    data: Any = PREDICATES[name].split()[op.attributes["predicate"].value] if name in PREDICATES else None
    indices = [operand for operand in operands if isinstance(operand, Index)]
    if len(indices) == len(operands) and result not in FLOATS:
        value = integers.evaluate(name, indices, types[-1], result, data or "")
        if value is not None and value.depth <= _DEEPEST_SCALAR and _is_vectorizable(value, loops):
            return value

    args = tuple(as_node(operand, element, op) for operand, element in zip(operands, types, strict=True))
    where = str(op.location)
    if name == "select":
        return select(args[0], args[1], args[2], where)
    if result in WIDE or types[0] in WIDE:
        _check_narrowable(op, name, args, types[0], result)
    result = held_as(result)
    if name in _CASTS:
        if args[0].type == result:
            return args[0]
        name = "trunci" if width(result) < width(args[0].type) else "extui" if "ui" in name else "extsi"
    elif args[0].type in FLOATS and name in ("cmpf", "maxnumf", "minnumf"):
        flags = str(op.attributes["fastmath"]).partition("<")[2]
        data = data, "nnan" in flags or "fast" in flags, "nsz" in flags or "fast" in flags
    elif types[0] == "i1" == result and name not in _KEEP_THEIR_TYPE:
        widened = tuple(node("extui" if "ui" in name else "extsi", "i8", (arg,), None, where) for arg in args)
        return node("trunci", "i1", (node(name, "i8", widened, None, where),), None, where)
    return node(name, result, args, data, where)


def _is_vectorizable(value: Index, loops: frozenset[Atom]) -> bool:
    """Whether 32-bit lanes can follow `value` along any of the loops."""
    for atom in operations_in(value):
        if loops.isdisjoint(atom.variables):
            continue
        parts = atom.args
        if atom.kind == "ge":  # the rest becomes a scalar threshold
            parts = (from_terms(term for term in parts[0].terms if not loops.isdisjoint(term[0].variables)),)
        if atom.kind not in _VECTORIZABLE or not all(fits((x.low, x.high)) for x in parts):
            return False
        if atom.depth > _DEEPEST or (atom.kind in ("div", "mod") and atom.data > _GREATEST):
            return False
    return True


def _check_narrowable(op: ir.Operation, name: str, args: tuple[Node, ...], source: str, result: str) -> None:
    """Refuses a 64-bit op unless the 32-bit one gives the same value."""
    if name in ("cmpi", "sitofp") or (name in _CASTS and result not in WIDE):
        return
    if source in FLOATS:
        same = name in ("fptosi", "fptoui") and fits(_float_bounds(args[0]))
    elif result in FLOATS:
        same = name == "uitofp" and bounds(args[0])[0] >= 0
    else:
        operands = [bounds(arg) for arg in args]
        reach = _range(name, operands, source, result)
        same = reach is not None and fits(reach) and not (name.startswith("sh") and operands[1][1] >= 32)
    if not same and not _only_gives_positions(op):
        raise too_wide(op, result if result in WIDE else source)


def _only_gives_positions(op: ir.Operation) -> bool:
    """Whether the op feeds nothing but `tensor.extract`, through ops that are exact modulo 2^32.

    A position that is in range fits 32 bits, whatever the values on the way to it.
    """
    pending, seen = [op], {op.result}
    while pending:
        if (current := pending.pop()).name not in _MODULAR or str(current.result.type) not in WIDE:
            return False
        for user, _ in uses(current.result):
            if user.name != "tensor.extract" and (len(user.results) != 1 or user.result not in seen):
                seen.update(user.results)
                pending.append(user)
    return True
