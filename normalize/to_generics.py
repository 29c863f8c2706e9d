"""Turns every op that computes on tensors into `linalg.generic`, still on logical shapes."""

from typing import Any

from mlir import ir
from mlir.passmanager import PassManager

from ..dialects import StickwiseError
from ..indexing import IndexMap
from . import generic, intrinsics, tensor_ops, triton_ops
from .builder import Builder, Values
from .combiners import start_of
from .generic import GENERIC, Generic
from .ops import LAYOUT, attributes_of, element_of, is_tensor, is_used, nested, producer, replace, structure

_RULES = {**tensor_ops.RULES, **triton_ops.RULES, **intrinsics.RULES}
_UPSTREAM = "convert-elementwise-to-linalg, linalg-generalize-named-ops"
# The attributes of named linalg ops that their maps and bodies take over.
_INHERENT = frozenset(
    {
        "operandSegmentSizes",
        "cast",
        "strides",
        "dilations",
        "indexing_maps",
        "dimensions",
        "permutation",
        "kind",
    }
    | {"fun", "dimension", "linalg.memoized_indexing_maps"}
)
_KEPT = ("linalg.generic", "linalg.yield", "linalg.index")
_LAID_OUT_LATER = ("tt.make_tensor_descriptor", "tt.descriptor_load", "tt.descriptor_store", "tt.addptr")
_TERMINATORS = (".return", "yield")
_STASH = "stickwise.stashed:"


def to_generics(func: ir.Operation) -> None:
    build = Builder(func)
    stashed: list[dict[str, ir.Attribute]] = []
    hides_extents = pinned = False
    for op in nested(func):
        name = op.name
        if LAYOUT in op.attributes and any(map(is_tensor, op.results)):
            pinned = True
            if name != GENERIC:
                _pin(op, build)
        if name == "tensor.cast":
            hides_extents |= op.operands[0].type.has_static_shape
        if name in _RULES:
            values = _RULES[name](op, build.before(op))
            if values is not None:
                _keep_foreign_attributes(op, values)
                replace(op, values)
        elif name.startswith(("arith.", "math.")):
            if isinstance(result := op.results[0].type, ir.UnrankedTensorType):
                raise StickwiseError(f"{name} on {result}: cast it to a tensor of known rank first", op)
            if isinstance(result, ir.RankedTensorType) and not result.has_static_shape:
                replace(op, _elementwise(op, build.before(op)))
        elif name.startswith("linalg.") and name not in _KEPT:
            _stash(op, stashed)
        elif (
            name.startswith(("tt.", "tts."))
            and name not in _LAID_OUT_LATER
            and not name.endswith(_TERMINATORS)
        ):
            raise StickwiseError(f"{name} is not supported: it has no form in KTIR or linalg", op)
    # Canonicalizing recovers the extents that a cast hides, but would erase the copies that pin layouts.
    upstream = PassManager.parse(f"func.func({_UPSTREAM}{', canonicalize' * (hides_extents and not pinned)})")
    upstream.enable_verifier(False)  # the finished normal form is verified
    upstream.run(func)

    build = Builder(func)
    for op in structure(func):
        name = op.name
        if name == GENERIC and len(op.results):
            if stashed:
                _restore(op, stashed)
            _tidy(Generic(op, build), build)
        elif name.startswith("linalg.") or (
            name.startswith(("arith.", "math."))
            and name != "arith.constant"
            and any(map(is_tensor, op.results))
        ):
            cause = (
                "has no form as a linalg.generic" if len(op.results) else "works on buffers, not on tensors"
            )
            raise StickwiseError(f"{name} {cause}, so it cannot be laid out in sticks", op)


def _elementwise(op: ir.Operation, build: Builder) -> Values:
    """For dynamic shapes, on which some folders of upstream's pass abort, as that of `cmpi %x, %x` does."""
    tensors = list(filter(is_tensor, op.operands))
    extents = build.extents(tensors[0])
    outputs = [build.cast(build.empty(extents, element_of(result)), result.type) for result in op.results]

    def compute(elements: list[ir.Value]) -> Values:
        scalars = [
            elements[tensors.index(operand)] if is_tensor(operand) else operand for operand in op.operands
        ]
        return list(build.op(op.name, scalars, list(map(element_of, outputs)), **attributes_of(op)).results)

    maps = [IndexMap.identity(len(extents))] * (len(tensors) + len(outputs))
    return list(generic.create(build, tensors, outputs, maps, [False] * len(extents), compute).results)


def _pin(op: ir.Operation, build: Builder) -> None:
    """Moves a stated layout onto a copy of the result, which no rewrite of `op` can lose."""
    result = next(filter(is_tensor, op.results))
    extents = build.after(op).extents(result)
    copy = generic.view(build, result, IndexMap.identity(len(extents)), extents)
    pinned = producer(copy)
    assert pinned is not None
    pinned.attributes[LAYOUT] = op.attributes[LAYOUT]
    del op.attributes[LAYOUT]
    for use in list(result.uses):
        user = use.owner.operation
        if user != pinned and user.name != "tensor.dim":
            user.operands[use.operand_number] = copy


def _keep_foreign_attributes(op: ir.Operation, values: Any) -> None:
    maker = producer(values[0]) if values else None
    if maker is not None and maker.name == GENERIC and values[0] not in list(op.operands):
        for name, attr in attributes_of(op).items():
            if "." in name:
                maker.attributes[name] = attr


def _stash(op: ir.Operation, stashed: list[dict[str, ir.Attribute]]) -> None:
    """Upstream's generalization drops attributes but keeps locations, so one says where they are."""
    if not _INHERENT.issuperset(op.attributes):
        op.location = ir.Location.name(f"{_STASH}{len(stashed)}", op.location)
        stashed.append(attributes_of(op, without=_INHERENT))


def _restore(op: ir.Operation, stashed: list[dict[str, ir.Attribute]]) -> None:
    if op.location.is_a_name() and op.location.name_str.startswith(_STASH):
        for name, attr in stashed[int(op.location.name_str.removeprefix(_STASH))].items():
            op.attributes[name] = attr
        op.location = op.location.child_loc


def _tidy(op: Generic, build: Builder) -> None:
    """Gives each output a start that is either meant or empty, and turns scalar inputs into captures."""
    for number, output in enumerate(op.outputs, op.count):
        empty = producer(output, "tensor.empty") is not None
        if not empty and op.overwrites(number):
            # Upstream reuses an input here, which would tie two unrelated layouts together.
            op.op.operands[number] = build.cast(build.before(op.op).empty_like(output), output.type)
        elif empty and any(op.reductions) and is_used(accumulator := op.body.arguments[number]):
            start = start_of(op.yielded[number - op.count], accumulator, build)
            if start is None:
                raise StickwiseError(
                    "linalg.generic: this reduction starts from tensor.empty, and its combiner has no known "
                    "identity; give it an initial value with linalg.fill",
                    op.op,
                )
            filled = generic.uniform(build, build.before(op.op).extents(output), start)
            op.op.operands[number] = build.cast(filled, output.type)
    scalars = {number: value for number, value in enumerate(op.inputs) if not is_tensor(value)}
    if scalars:
        op.operands = list(op.op.operands)
        op.with_inputs(build, scalars)
