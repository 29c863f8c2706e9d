"""Where a value comes from: the argument behind an address, and the number behind a size."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from mlir import ir

from .launch import CALLS, callee_of
from .types import pointee
from .verifier import FUNCTIONS

_CASTS = ("arith.index_cast", "arith.index_castui", "arith.extsi", "arith.extui", "arith.trunci")
_FROM_FIRST_OPERAND = (
    *_CASTS,
    *("builtin.unrealized_conversion_cast", "arith.subi", "ktdp.runtime_arg_extract"),
    *("tt.addptr", "tt.bitcast", "tt.int_to_ptr", "tt.ptr_to_int"),
)
# On the operands for which they are used here, which are never negative, these are all exact.
_FOLDS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(_CASTS, int),
    **dict.fromkeys(("arith.divsi", "arith.divui", "arith.floordivsi"), operator.floordiv),
    **dict.fromkeys(("arith.ceildivsi", "arith.ceildivui"), lambda a, b: -(-a // b)),
    **dict.fromkeys(("arith.remsi", "arith.remui"), operator.mod),
    **dict.fromkeys(("arith.minsi", "arith.minui"), min),
    **dict.fromkeys(("arith.maxsi", "arith.maxui"), max),
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
}
_FOLD_DEPTH = 64


def defining_op(value: ir.Value) -> ir.Operation | None:
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def _yielded(op: ir.Operation, region: int, number: int) -> list[ir.Value]:
    blocks = op.regions[region].blocks
    return list(blocks[len(blocks) - 1].operations[-1].operands)[number : number + 1] if len(blocks) else []


class Origins:
    """Follows values back through casts, offsets, loops, branches and calls, within one function's run."""

    def __init__(
        self, function: ir.Operation, ops: list[ir.Operation], bound: Mapping[int, int | float]
    ) -> None:
        self._function, self._ops = function, ops
        self._arguments = list(function.regions[0].blocks[0].arguments)
        self._numbers: dict[ir.Value, int | None] = {
            self._arguments[position]: value for position, value in bound.items() if isinstance(value, int)
        }
        self._bound = set(bound)

    def number(self, value: ir.Value, depth: int = 0) -> int | None:
        """The value of a size or address that follows from constants and bound arguments."""
        if value not in self._numbers:
            self._numbers[value] = self._fold(value, depth)
        found = self._numbers[value]
        return found if found is not None and found >= 0 else None

    def _fold(self, value: ir.Value, depth: int) -> int | None:
        op = defining_op(value)
        if op is None or depth > _FOLD_DEPTH or not isinstance(value.type, ir.IntegerType | ir.IndexType):
            return None
        if op.name == "arith.constant":
            return int(ir.IntegerAttr(op.attributes["value"]).value)
        if op.name not in _FOLDS:
            return None
        operands = [self.number(operand, depth + 1) for operand in op.operands]
        if None in operands or (operands[-1] == 0 and ("div" in op.name or "rem" in op.name)):
            return None
        result = _FOLDS[op.name](*operands)
        return result if result < 1 << (getattr(value.type, "width", 64) - 1) else None

    def _into_argument(self, argument: Any) -> list[ir.Value]:
        op, number = argument.owner.owner.operation, argument.arg_number
        if op.name == "scf.for" and number:
            return [op.operands[number + 2], *_yielded(op, 0, number - 1)]
        if op.name == "scf.while":
            if argument.owner == op.regions[0].blocks[0]:
                return [op.operands[number], *_yielded(op, 1, number)]
            return _yielded(op, 0, number + 1)
        if op.name in FUNCTIONS and op != self._function and argument.owner == op.regions[0].blocks[0]:
            return [
                call.operands[number] for call in self._ops if call.name in CALLS and callee_of(call) == op
            ]
        return []

    def _sources(self, value: Any) -> list[ir.Value]:
        op = defining_op(value)
        if op is None:
            return self._into_argument(ir.BlockArgument(value))
        name, number = op.name, ir.OpResult(value).result_number
        if name in _FROM_FIRST_OPERAND:
            return list(op.operands)[:1]
        if name in ("arith.addi", "affine.apply"):
            return list(op.operands)
        if name == "arith.select":
            return list(op.operands)[1:]
        if name == "scf.for":
            return [op.operands[number + 3], *_yielded(op, 0, number)]
        if name == "scf.if":
            return _yielded(op, 0, number) + _yielded(op, 1, number)
        if name == "scf.while":
            return _yielded(op, 0, number + 1)
        callee = callee_of(op) if name in CALLS else None
        return _yielded(callee, 0, number) if callee else []

    def _leaves(self, value: ir.Value, follow: Callable[[ir.Value], list[ir.Value]]) -> Iterator[ir.Value]:
        pending, seen = [value], set()
        while pending:
            current = pending.pop()
            if current not in seen:
                seen.add(current)
                sources = follow(current)
                pending += reversed(sources)
                if not sources:
                    yield current

    def makers(self, value: ir.Value) -> list[ir.Value]:
        """The descriptors, views or arguments that a descriptor may be."""
        return list(self._leaves(value, self._sources))

    def _addresses(self, value: ir.Value, follow: Callable[[ir.Value], list[ir.Value]]) -> list[int]:
        positions = [
            self._arguments.index(leaf) for leaf in self._leaves(value, follow) if leaf in self._arguments
        ]
        pointers = [i for i in positions if pointee(self._arguments[i].type) is not None]
        narrow = ("i1", "i8", "i16", "i32")
        return pointers or [
            i for i in positions if i not in self._bound and str(self._arguments[i].type) not in narrow
        ]

    def _base_of_sum(self, value: ir.Value) -> list[ir.Value]:
        """Of `a + b`, only one term is an address: a pointer, or else the earliest argument."""
        op, sources = defining_op(value), self._sources(value)
        if op is None or op.name not in ("arith.addi", "affine.apply"):
            return sources
        roots = [(self._addresses(source, self._sources), source) for source in sources]
        rooted = [(found[0], source) for found, source in roots if found]
        ranked = sorted(rooted, key=lambda pair: (pointee(self._arguments[pair[0]].type) is None, pair[0]))
        return [source for _, source in ranked[:1]]

    def roots(self, address: ir.Value) -> list[int]:
        """The positions of the arguments whose memory an address may lie in."""
        found = self._addresses(address, self._sources)
        return found if len(found) < 2 else self._addresses(address, self._base_of_sum)
