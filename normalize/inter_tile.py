"""Reductions across cores, as a `ktdp` produce and reduce whose partials and results have one type."""

from typing import Any

from mlir import ir

from ..dialects import StickwiseError, ktdp, named_operands
from . import generic
from .builder import Builder, Values
from .combiners import identity_of
from .ops import block_of, element_of, producer, shape_of, static_shape, string, uses

_COMBINERS = {
    "add": ("addf", "addi"),
    "mul": ("mulf", "muli"),
    "max": ("maximumf", "maxsi"),
    "min": ("minimumf", "minsi"),
}


def from_triton(op: ir.Operation, build: Builder) -> Values:
    operands, mode, combiner = named_operands(op), string(op, "mode"), string(op, "combiner") or ""
    partials = operands["partials"]
    if mode not in ("all_reduce", "reduce_to_one"):
        raise StickwiseError(
            f"{op.name}: mode '{mode}' is not supported; use all_reduce or reduce_to_one", op
        )
    if combiner not in _COMBINERS:
        raise StickwiseError(
            f"{op.name}: the combiner must be one of {', '.join(_COMBINERS)}, not '{combiner}'", op
        )
    sets = _sets(op)
    if sets is None:
        return list(partials)
    groups, members, leader = sets
    names = [f"arith.{_COMBINERS[combiner][not isinstance(element_of(p), ir.FloatType)]}" for p in partials]
    identities = operands["identities"] or [
        generic.uniform(build, static_shape(partial), identity_of(name, element_of(partial), build))
        for name, partial in zip(names, partials, strict=True)
    ]
    future = ktdp.inter_tile_produce(partials, members, groups, **build.place)
    reduce = ktdp.inter_tile_reduce(
        future, identities, members if mode == "all_reduce" else leader, **build.place
    )
    block = block_of(reduce)
    with build.at(ir.InsertionPoint(block)):
        both = list(block.arguments)
        ktdp.yield_reduced(
            [build.value(name, both[i :: len(names)]) for i, name in enumerate(names)], **build.place
        )
    return list(reduce.results)


def _sets(op: ir.Operation) -> tuple[ir.Attribute, ir.Attribute, ir.Attribute] | None:
    """The groups, each one's members, and its member at slice 0. None where every core is alone."""
    axis = string(op, "axis")
    table: Any = op.attributes["coreIdToWkSlice"]
    groups: dict[object, list[tuple[int, int]]] = {}
    for core, entry in enumerate(table):
        slices = {named.name: named.attr.value for named in entry}
        own = slices.pop(axis)
        groups.setdefault(tuple(slices.items()), []).append((core, own))
    found = list(groups.values())
    size = len(found[0])
    if all(len(group) == 1 for group in found):
        return None
    stride = found[0][1][0] - found[0][0][0] if size > 1 else 1
    lead = [own for _, own in found[0]].index(min(own for _, own in found[0]))
    for number, group in enumerate(found):
        first = number // stride * stride * size + number % stride
        cores = [core for core, _ in group]
        if (
            cores != list(range(first, first + size * stride, stride))
            or min(group, key=lambda m: m[1]) != group[lead]
        ):
            raise StickwiseError(
                f"{op.name}: every group must be evenly spaced cores in one order, as on a row-major grid; "
                f"the group of cores {cores} is not",
                op,
            )
    start = f"g * {size}" if stride == 1 else f"(g floordiv {stride}) * {stride * size} + g mod {stride}"
    spaced = "" if stride == 1 else f", (t - g) mod {stride} == 0"
    texts = (
        f"(g) : (g >= 0, {len(found) - 1} - g >= 0)",
        f"(t)[g] : (t - ({start}) >= 0, {start} + {(size - 1) * stride} - t >= 0{spaced})",
        f"(t)[g] : (t - ({start}) - {lead * stride} == 0)",
    )
    groups_set, members, leader = (ir.Attribute.parse(f"affine_set<{text}>") for text in texts)
    return groups_set, members, leader


def keep_partial_types(op: ir.Operation, build: Builder) -> None:
    """Older KTIR lets a result drop unit dims of its partial. That becomes a reshape."""
    if producer(op.operands[0], "ktdp.inter_tile_produce") is None:
        raise StickwiseError(f"{op.name}: its future must come directly from ktdp.inter_tile_produce", op)
    for result, argument in zip(op.results, block_of(op).arguments, strict=False):
        if result.type != argument.type:
            users, shape = uses(result), shape_of(result)
            result.set_type(argument.type)
            reshaped = generic.reshape(build.after(op), result, [extent or 0 for extent in shape])
            for user, number in users:
                user.operands[number] = reshaped
