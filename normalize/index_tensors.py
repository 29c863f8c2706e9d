"""Tensors that are computed from their own coordinates, such as `arange(n) < N`.

They are recomputed in the bodies that read them. There the ranges often decide a comparison, so that a
Triton mask costs nothing where the block turns out to be whole.
"""

from mlir import ir

from ..indexing import IndexMap
from .builder import Builder, loop_of
from .dead_code import erase_unused
from .generic import Generic
from .ops import attributes_of, bits, constant_attr, integer, producer
from .ranges import RULES, Range, Ranges

_MAX_OPS = 24
_WIDENED = ("arith.addi", "arith.subi", "arith.muli", "arith.cmpi")
_CHEAP = (*_WIDENED, "arith.andi", "arith.ori", "arith.index_cast", "linalg.index", "linalg.yield")
# For each signed predicate, by its number: the signs of `a - b` for which it holds.
_SIGNS = ({0}, {-1, 1}, {-1}, {-1, 0}, {1}, {0, 1})


def is_index_tensor(maker: Generic) -> bool:
    ops = maker.body.operations
    return (
        len(maker.operands) == 1
        and len(ops) <= _MAX_OPS
        and maker.maps[0] == IndexMap.identity(maker.maps[0].loops)
        and maker.overwrites(0)
        and all(view.operation.name in _CHEAP for view in ops)
    )


def recompute(maker: Generic, consumer: Generic, index_map: IndexMap, build: Builder) -> ir.Value:
    """The element of an index tensor that `consumer` reads through `index_map`, computed in its body."""
    build.before(consumer.body.operations[0].operation)
    coordinates = index_map(*(build.loop_index(loop) for loop in range(index_map.loops)))
    copies: dict[ir.Value, ir.Value] = {}
    for op in [view.operation for view in maker.body.operations][:-1]:
        if op.name == "linalg.index":
            copies[op.result] = build.ssa(coordinates[loop_of(op)])
        else:
            operands = [copies.get(operand, operand) for operand in op.operands]
            copies[op.result] = build.value(op.name, operands, op.result.type, **attributes_of(op))
    return copies.get(maker.yielded[0], maker.yielded[0])


def simplify_indexing(generic: Generic, build: Builder) -> None:
    """Keeps arithmetic on coordinates in `index` where that is exact, and folds what the ranges decide."""
    ranges, extents = Ranges(build.grid), generic.extents()
    for op in [view.operation for view in generic.body.operations]:
        simpler = None
        if op.name == "linalg.index" and (extent := extents[loop_of(op)]):
            ranges.assume(op.result, Range.of(0, extent - 1))
        elif op.name == "arith.select" and (choice := constant_attr(op.operands[0])) is not None:
            simpler = op.operands[1 if choice.value else 2]
        elif op.name in _WIDENED:
            simpler = _decided(op, ranges, build)
            if simpler is None:
                simpler = _in_index(op, generic, ranges, build)
        if simpler is not None:
            op.result.replace_all_uses_with(simpler)
    erase_unused([view.operation for view in generic.body.operations])


def _decided(op: ir.Operation, ranges: Ranges, build: Builder) -> ir.Value | None:
    if op.name != "arith.cmpi" or integer(op, "predicate") >= len(_SIGNS) or bits(op.operands[0].type) == 1:
        return None
    a, b = map(ranges, op.operands)
    low, high = a.low - b.high, a.high - b.low
    signs = {sign for sign, possible in ((-1, low < 0), (0, low <= 0 <= high), (1, high > 0)) if possible}
    outcomes = {sign in _SIGNS[integer(op, "predicate")] for sign in signs}
    return build.constant(outcomes.pop(), op.result.type) if len(outcomes) == 1 else None


def _in_index(op: ir.Operation, generic: Generic, ranges: Ranges, build: Builder) -> ir.Value | None:
    narrow, compares = op.operands[0].type, op.name == "arith.cmpi"
    casts = [producer(operand, "arith.index_cast") for operand in op.operands]
    if (
        narrow == build.index_type
        or bits(narrow) == 1
        or (compares and integer(op, "predicate") >= len(_SIGNS))
    ):
        return None
    inside = [_is_inside(operand, generic) for operand in op.operands]
    if not any(inside) or any(own and cast is None for own, cast in zip(inside, casts, strict=True)):
        return None
    wide = [
        cast.operands[0] if own and cast is not None else None
        for own, cast in zip(inside, casts, strict=True)
    ]
    known = [ranges(old if new is None else new) for old, new in zip(op.operands, wide, strict=True)]
    limit = 1 << (bits(narrow) - 1)
    result = known[0] if compares else RULES[op.name](*known)
    if not all(r is not None and -limit <= r.low and r.high < limit for r in (*known, result)):
        return None
    build.before(generic.op)
    for number, (low, high, _) in enumerate(known):
        if wide[number] is None:
            wide[number] = (
                build.ssa(low)
                if low == high
                else build.value("arith.index_cast", [op.operands[number]], build.index_type)
            )
    if compares:
        return build.before(op).value(op.name, wide, op.result.type, **attributes_of(op))
    return build.before(op).value("arith.index_cast", [build.value(op.name, wide)], narrow)


def _is_inside(value: ir.Value, generic: Generic) -> bool:
    op = producer(value)
    return bool((value.owner if op is None else op.block) == generic.body)
