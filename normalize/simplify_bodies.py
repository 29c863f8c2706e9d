"""Removes from generics what would needlessly stop the back end, and applies the two numeric options."""

from math import isnan
from typing import Any

from mlir import ir

from ..dialects import StickwiseError
from .builder import Builder
from .combiners import SKIPS_NAN
from .dead_code import erase_unused, remove_dead_code
from .generic import GENERIC, Generic, missing_loops, splat_of, uniform
from .ops import (
    attributes_of,
    constant_attr,
    element_of,
    is_tensor,
    is_used,
    nested,
    producer,
    replace,
    shape_of,
    structure,
    tensor_type,
    uses,
)


def simplify_bodies(func: ir.Operation) -> None:
    build = Builder(func)
    changed = False
    for op in reversed(structure(func)):
        if op.name == GENERIC and len(op.results) > 1:
            changed |= _drop_dead_results(Generic(op, build), build)
    for op in nested(func):
        # Upstream folds only the casts that are exact.
        if op.name == "arith.truncf" and "roundingmode" not in op.attributes:
            number = constant_attr(op.operands[0])
            if isinstance(number, ir.FloatAttr):
                replace(op, [build.constant(number.value, op.result.type)])
                changed = True
    if changed:
        remove_dead_code(func)


def _drop_dead_results(generic: Generic, build: Builder) -> bool:
    yielded, accumulators = generic.yielded, list(generic.body.arguments)[generic.count :]
    live = {number for number, result in enumerate(generic.op.results) if is_used(result)}
    if not live or len(live) == len(yielded):
        return False
    needed, pending = set(), [yielded[number] for number in live]
    # Ops with side effects stay, and with them whatever they read.
    for op in nested(generic.op)[:-1]:
        if not op.name.startswith(("arith.", "math.", "linalg.index", "tensor.extract")):
            pending += op.operands
    while pending:
        value = pending.pop()
        if value not in needed:
            needed.add(value)
            if value in accumulators:
                live.add(accumulators.index(value))
                pending.append(yielded[accumulators.index(value)])
            elif (maker := producer(value)) is not None and maker.block == generic.body:
                pending += maker.operands
    arguments = list(generic.body.arguments)
    outputs = [generic.count + number for number in sorted(live)]
    kept = [number for number in range(generic.count) if arguments[number] in needed] + outputs
    if missing_loops([generic.maps[number] for number in kept]):
        kept = [*range(generic.count), *outputs]
    if len(kept) == len(arguments) or missing_loops([generic.maps[number] for number in kept]):
        return False

    def rename(new: list[ir.Value]) -> list[ir.Value]:
        # The constants stand in for arguments that only dead ops read.
        return [
            new[kept.index(n)] if n in kept else build.constant(0, old.type)
            for n, old in enumerate(arguments)
        ]

    operands = [(generic.operands[number], generic.maps[number]) for number in kept]
    smaller = generic.rebuild(build, operands, sorted(live), rename)
    erase_unused([view.operation for view in smaller.body.operations])
    return True


def assume_no_nan(func: ir.Operation) -> None:
    """Turns `maxnumf` and `minnumf` into the ops that the device has, which differ only on NaN."""
    build = Builder(func)
    for op in nested(func):
        if op.name in SKIPS_NAN:
            name, start = SKIPS_NAN[op.name]
            for operand in op.operands:
                _replace_nan_start(operand, start, build)
            replace(op, [build.before(op).value(name, list(op.operands), **attributes_of(op))])
    remove_dead_code(func)


def _replace_nan_start(operand: ir.Value, start: float, build: Builder) -> None:
    """NaN is the identity of the ops that skip it. An accumulator that started there starts at `start`."""
    if (
        producer(operand) is not None
        or (owner := ir.BlockArgument(operand).owner.owner.operation).name != GENERIC
    ):
        return
    number = ir.BlockArgument(operand).arg_number
    initial = owner.operands[number]
    fill = producer(initial, "linalg.fill")
    scalar = splat_of(initial, build) if fill is None else fill.operands[0]
    value = None if scalar is None else constant_attr(scalar)
    if isinstance(value, ir.FloatAttr) and isnan(value.value):
        new = build.before(owner).constant(start, operand.type)
        owner.operands[number] = (
            uniform(build, build.extents(initial), new) if fill is None else build.fill(new, fill.operands[1])
        )


def narrow_f64(func: ir.Operation) -> None:
    """Computes in f32 whatever the function computes in f64."""
    wide, narrow = ir.F64Type.get(), ir.F32Type.get()
    ops = nested(func)
    blocks = [(op, block) for op in [func, *ops] for region in op.regions for block in region.blocks]
    values = [(op, value) for op in ops for value in op.results]
    values += [(op, value) for op, block in blocks for value in block.arguments]
    for op, value in values:
        if element_of(value) != wide:
            continue
        for party in (op, *(user for user, _ in uses(value))):
            if (
                not party.name.startswith(("arith.", "math.", "linalg.", "tensor.", "scf."))
                or "bitcast" in party.name
            ):
                raise StickwiseError(
                    f"{party.name}: --narrow-f64 narrows intermediate values only, and this op stores, "
                    "passes on or reinterprets an f64; change its type to f32",
                    party,
                )
        value.set_type(tensor_type(shape_of(value), narrow) if is_tensor(value) else narrow)
        if op.name == "arith.constant":
            op.attributes["value"] = _narrowed(op, value.type)
    for op in ops:
        if op.name in ("arith.extf", "arith.truncf") and op.operands[0].type == op.result.type:
            replace(op, [op.operands[0]])


def _narrowed(constant: ir.Operation, wanted: ir.Type) -> ir.Attribute:
    old: Any = constant.attributes["value"]
    narrow = ir.F32Type.get()
    if isinstance(old, ir.FloatAttr):
        return ir.FloatAttr.get(narrow, old.value)
    if not isinstance(old, ir.DenseFPElementsAttr):
        raise StickwiseError(
            "arith.constant: --narrow-f64 cannot read this constant; write it as dense<...>", constant
        )
    numbers = [old.get_splat_value().value] if old.is_splat else old
    return ir.DenseElementsAttr.get([ir.FloatAttr.get(narrow, number) for number in numbers], type=wanted)
