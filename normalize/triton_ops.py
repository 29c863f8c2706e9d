"""Triton's compute ops as generics, or as `arith` and `math` ops that upstream's pass then converts."""

from mlir import ir

from ..dialects import StickwiseError, pointee
from ..dialects.libdevice import math_op_for
from ..indexing import IndexMap, algebra
from . import generic
from .builder import Builder, Values
from .combiners import identity, may_trap
from .index import Extent
from .ops import (
    bits,
    block_of,
    element_of,
    integer,
    integers,
    is_tensor,
    nested,
    producer,
    shape_of,
    static_shape,
    tensor_type,
    terminator,
)
from .tensor_ops import Rule, concatenate, reshape, splat


def _broadcast(op: ir.Operation, build: Builder) -> Values:
    source, result = static_shape(op.operands[0]), static_shape(op.result)
    kept = [dim if source[dim] == extent else None for dim, extent in enumerate(result)]
    return [generic.view(build, op.operands[0], IndexMap.select(len(result), kept), result)]


def _trans(op: ir.Operation, build: Builder) -> Values:
    order = integers(op, "order")
    return [
        generic.view(
            build, op.operands[0], IndexMap.select(len(order), order).inverse(), static_shape(op.result)
        )
    ]


def _make_range(op: ir.Operation, build: Builder) -> Values:
    element = element_of(op.result)

    def number(_: list[ir.Value]) -> ir.Value:
        return build.value(
            "arith.index_cast", [build.ssa(build.loop_index(0) + integer(op, "start"))], element
        )

    return [generic.pointwise(build, [], static_shape(op.result), element, number)]


def _join(op: ir.Operation, build: Builder) -> Values:
    shape = static_shape(op.result)
    last = len(shape) - 1
    halves = [
        (operand, IndexMap.select(len(shape), range(last))) for operand in op.operands if is_tensor(operand)
    ]

    def pick(both: list[ir.Value]) -> ir.Value:
        return build.select(build.compare("eq", build.loop_index(last), 0), *(both or op.operands))

    return [generic.pointwise(build, halves, shape, element_of(op.result), pick)]


def _split(op: ir.Operation, build: Builder) -> Values:
    source = op.operands[0]
    if not is_tensor(op.results[0]):
        return [build.extract(source, [half]) for half in range(2)]
    shape = static_shape(op.results[0])
    kept = IndexMap.identity(len(shape)).results
    return [
        generic.view(build, source, IndexMap(len(shape), (*kept, algebra.constant(half))), shape)
        for half in range(2)
    ]


def _gather(op: ir.Operation, build: Builder) -> Values:
    source, picks = op.operands
    shape, axis = static_shape(op.result), integer(op, "axis")

    def element(pick: list[ir.Value]) -> ir.Value:
        indices = [build.size(pick[0]) if dim == axis else build.loop_index(dim) for dim in range(len(shape))]
        return build.extract(source, indices)

    return [
        generic.pointwise(build, [(picks, IndexMap.identity(len(shape)))], shape, element_of(source), element)
    ]


def convert(build: Builder, value: ir.Value, wanted: ir.Type) -> ir.Value:
    """`value` in another float type, or in another integer type as a signed number."""
    if value.type == wanted:
        return value
    have = element_of(value)
    want = wanted.element_type if isinstance(wanted, ir.ShapedType) else wanted
    if not isinstance(have, ir.FloatType):
        return build.value("arith.extsi" if bits(have) < bits(want) else "arith.trunci", [value], wanted)
    if bits(have) == bits(want):
        wide = ir.F32Type.get()
        return convert(build, convert(build, value, _like(value, wide)), wanted)
    return build.value("arith.extf" if bits(have) < bits(want) else "arith.truncf", [value], wanted)


def _like(value: ir.Value, element: ir.Type) -> ir.Type:
    return tensor_type(static_shape(value), element) if is_tensor(value) else element


def _dot(op: ir.Operation, build: Builder) -> Values:
    a, b, c = op.operands
    element = element_of(c)
    *batch, m, n, k = loops = range(len(static_shape(c)) + 1)
    maps = [IndexMap.select(len(loops), [*batch, *dims]) for dims in ((m, k), (k, n), (m, n))]
    kind = "f" if isinstance(element, ir.FloatType) else "i"

    def accumulate(args: list[ir.Value]) -> Values:
        product = build.value(f"arith.mul{kind}", [convert(build, factor, element) for factor in args[:2]])
        return [build.value(f"arith.add{kind}", [args[2], product])]

    return list(generic.create(build, [a, b], [c], maps, [loop == k for loop in loops], accumulate).results)


def _identities(combiner: ir.Block, build: Builder) -> list[ir.Value] | None:
    """One for each result, if each is a single known op on its own two arguments."""
    arguments, results = list(combiner.arguments), list(terminator(combiner).operands)
    found = []
    for left, right, result in zip(arguments, arguments[len(results) :], results, strict=False):
        op = producer(result)
        if op is None or set(op.operands) != {left, right} or (start := identity(op, build)) is None:
            return None
        found.append(start)
    return found


def _combine_or_start(build: Builder, op: ir.Operation, first: ir.Value, old: Values, new: Values) -> Values:
    """The combiner of `op` on `old` and `new`, or `new` itself where it is the first element."""
    if any(map(may_trap, nested(op))):
        old = [build.select(first, x, previous) for x, previous in zip(new, old, strict=True)]
    combined = build.splice(block_of(op), [*old, *new])
    return [build.select(first, x, value) for x, value in zip(new, combined, strict=True)]


def _reduce(op: ir.Operation, build: Builder) -> Values:
    inputs, axis = list(op.operands), integer(op, "axis")
    shape, count = static_shape(inputs[0]), len(inputs)
    kept = [dim for dim in range(len(shape)) if dim != axis]
    identities = _identities(block_of(op), build)
    starts = identities or [build.constant(0, element_of(tensor)) for tensor in inputs]
    outputs = [generic.uniform(build, [shape[dim] for dim in kept], start) for start in starts]

    def step(args: list[ir.Value]) -> Values:
        if identities:
            return build.splice(block_of(op), args[count:] + args[:count])
        first = build.compare("eq", build.loop_index(axis), 0)
        return _combine_or_start(build, op, first, args[count:], args[:count])

    maps = [IndexMap.identity(len(shape))] * count + [IndexMap.select(len(shape), kept)] * count
    results = generic.create(
        build, inputs, outputs, maps, [dim == axis for dim in range(len(shape))], step
    ).results
    return [
        new if is_tensor(old) else build.extract(new, [])
        for new, old in zip(results, op.results, strict=True)
    ]


def _scan(op: ir.Operation, build: Builder) -> Values:
    """A loop along the axis, which carries the results and their latest slices."""
    inputs, axis = list(op.operands), integer(op, "axis")
    shape, count = static_shape(inputs[0]), len(inputs)
    sizes = [1 if dim == axis else extent for dim, extent in enumerate(shape)]
    reverse = "reverse" in op.attributes and bool(op.attributes["reverse"].value)

    def step(trip: Extent, carried: list[ir.Value]) -> Values:
        position = shape[axis] - 1 - trip if reverse else trip
        offsets = [position if dim == axis else 0 for dim in range(len(shape))]
        slices = [build.extract_slice(tensor, offsets, sizes) for tensor in inputs]
        first = build.compare("eq", trip, 0)
        totals = generic.create(
            build,
            [*carried[count:], *slices],
            [build.empty_like(part) for part in slices],
            [IndexMap.identity(len(shape))] * (3 * count),
            [False] * len(shape),
            lambda args: _combine_or_start(build, op, first, args[:count], args[count : 2 * count]),
        ).results
        pairs = zip(totals, carried, strict=False)
        return [*(build.insert_slice(total, result, offsets, sizes) for total, result in pairs), *totals]

    results = [build.empty_like(tensor) for tensor in inputs]
    latest = [generic.uniform(build, sizes, build.constant(0, element_of(tensor))) for tensor in inputs]
    return build.loop(0, shape[axis], [*results, *latest], step)[:count]


def _renamed(name: str) -> Rule:
    return lambda op, build: [build.value(name, list(op.operands), op.result.type)]


def _bitcast(op: ir.Operation, build: Builder) -> Values:
    if pointee(element_of(op.result)) is not None:
        raise StickwiseError(
            "tt.bitcast of a pointer is not supported; load the values and bitcast those", op
        )
    return [build.value("arith.bitcast", list(op.operands), op.result.type)]


def _poison(op: ir.Operation, build: Builder) -> Values | None:
    """Triton starts a loop-carried tensor with this when the first trip does not read it."""
    return [build.empty_like(op.result)] if is_tensor(op.result) and None not in shape_of(op.result) else None


def _clamp(op: ir.Operation, build: Builder) -> Values:
    x, low, high = op.operands
    kind = "imumf" if integer(op, "propagateNan") else "numf"
    return [build.value(f"arith.min{kind}", [build.value(f"arith.max{kind}", [x, low]), high])]


def _fp_to_fp(op: ir.Operation, build: Builder) -> Values:
    if integer(op, "rounding", default=1) != 1:
        raise StickwiseError("tt.fp_to_fp: only rounding to nearest even is supported", op)
    return [convert(build, op.operands[0], op.result.type)]


def _multiply_high(op: ir.Operation, build: Builder) -> Values:
    return [build.op("arith.mului_extended", list(op.operands), [op.result.type] * 2).results[1]]


def _library_call(op: ir.Operation, build: Builder) -> Values:
    """A libdevice function that the `math` dialect has under the same name."""
    return [build.value(math_op_for(op), list(op.operands))]


RULES: dict[str, Rule] = {
    "tt.splat": splat,
    "tt.unsplat": lambda op, build: [build.extract(op.operands[0], [0] * len(static_shape(op.operands[0])))],
    "tt.expand_dims": reshape,
    "tt.reshape": reshape,
    "tt.broadcast": _broadcast,
    "tt.trans": _trans,
    "tt.make_range": _make_range,
    "tt.join": _join,
    "tt.split": _split,
    "tt.cat": concatenate,
    "tt.gather": _gather,
    "tt.dot": _dot,
    "tt.reduce": _reduce,
    "tt.scan": _scan,
    "tt.clampf": _clamp,
    "tt.precise_sqrt": _renamed("math.sqrt"),
    "tt.precise_divf": _renamed("arith.divf"),
    "tt.bitcast": _bitcast,
    "ub.poison": _poison,
    "tt.fp_to_fp": _fp_to_fp,
    "tt.mulhiui": _multiply_high,
    "tt.extern_elementwise": _library_call,
}
