"""Folds broadcasts, transposes, reshapes and slices into the maps of the generics next to them."""

from functools import lru_cache

from mlir import ir

from ..indexing import IndexMap, algebra
from .builder import Builder
from .dead_code import remove_dead_code
from .generic import GENERIC, Generic, Maps, hide_short_loops, missing_loops, splat_of, uniform
from .index_tensors import is_index_tensor, recompute, simplify_indexing
from .ops import LAYOUT, Shape, block_of, constant_attr, element_of, producer, shape_of, structure, uses

# A long chain of reshapes that do not cancel would otherwise grow one map exponentially.
_MAX_MAP_SIZE = 48


def fold_maps(func: ir.Operation) -> None:
    build = Builder(func)
    for op in structure(func):
        if op.name == GENERIC:
            _absorb_inputs(Generic(op, build), build)
    ops = remove_dead_code(func)
    if extracts := [op for op in ops if op.name == "tensor.extract"]:
        for op in extracts:
            _absorb_element(op, build)
        ops = remove_dead_code(func)
    build = Builder(func)  # the last one's shared constants may be gone
    for op in ops:
        if op.name == GENERIC and len(block_of(op).operations) == 1:
            _move_into_producer(Generic(op, build), build)


@lru_cache(maxsize=4096)
def _through(view: Maps, source: Shape, consumer: IndexMap, extents: Shape) -> IndexMap | None:
    """The consumer's loops to the coordinates of the view's own input."""
    read, written = view
    if not written.is_relabelling():
        return None
    composed = read.compose(written.inverse().compose(consumer, extents), extents)
    if sum(map(algebra.size, composed.results)) > _MAX_MAP_SIZE:
        return None
    # A bare loop claims to span its dim. With a run-time extent that holds only if both maps said so.
    certain = read.is_relabelling() and consumer.is_relabelling()
    pairs = zip(composed.bare, source, strict=True)
    if not certain and any(loop is not None and None in (size, extents[loop]) for loop, size in pairs):
        return None
    return composed if certain else hide_short_loops(composed, source, extents)


def _absorb_inputs(consumer: Generic, build: Builder) -> None:
    maps = list(consumer.maps)
    scalars: dict[int, ir.Value] = {}
    indexes = False

    def keeps_extents(number: int, index_map: IndexMap) -> bool:
        """A loop that is no longer bare anywhere needs an operand for its extent, which must be static."""
        extents = consumer.extents()
        changed = [*maps[:number], index_map, *maps[number + 1 :]]
        return None not in extents or all(extents[loop] is not None for loop in missing_loops(changed))

    nothing = IndexMap(maps[0].loops, ())
    for number, operand in enumerate(consumer.inputs):
        op = producer(operand)
        if op is None or LAYOUT in op.attributes:
            continue
        if (scalar := splat_of(operand, build)) is not None:
            if keeps_extents(number, nothing):
                scalars[number], maps[number] = scalar, nothing
                indexes |= scalar.type == build.bool_type
        elif op.name != GENERIC:
            continue
        elif len(op.operands) == 1:
            maker = Generic(op, build)
            if is_index_tensor(maker) and not any(consumer.reductions) and keeps_extents(number, nothing):
                scalars[number], maps[number] = recompute(maker, consumer, maps[number], build), nothing
                indexes = True
        elif (
            len(block_of(op).operations) == 1
            and (viewed := (view := Generic(op, build)).viewed()) is not None
        ):
            source = view.operands[viewed]
            composed = _through(
                (view.maps[viewed], view.maps[-1]), shape_of(source), maps[number], consumer.extents()
            )
            if composed is not None and keeps_extents(number, composed):
                maps[number] = composed
                consumer.op.operands[number] = source
    if tuple(maps) == consumer.maps and not scalars:
        return
    # `consumer.operands` still lists the old operands, so this sees the extents that the maps are losing.
    extents = consumer.extents()
    consumer.operands = list(consumer.op.operands)
    consumer.set_maps(build, tuple(maps))
    added = []
    if missing := missing_loops(maps):
        spans = build.empty([extents[loop] or 0 for loop in missing], element_of(consumer.outputs[0]))
        added.append((spans, IndexMap.select(len(extents), missing)))
    if scalars or added:
        consumer = consumer.with_inputs(build, scalars, added)
    if indexes:
        simplify_indexing(consumer, build)


def _absorb_element(extract: ir.Operation, build: Builder) -> None:
    """A fixed element that generics capture as a scalar is a broadcast too."""
    tensor, *indices = extract.operands
    constants = [constant_attr(index) for index in indices]
    if not all(isinstance(index, ir.IntegerAttr) for index in constants):
        return
    position = [ir.IntegerAttr(index).value for index in constants]
    if not all(
        size is not None and 0 <= at < size for at, size in zip(position, shape_of(tensor), strict=True)
    ):
        return

    def captured() -> Generic | None:
        parents = (user.parent for user, _ in uses(extract.result))
        return next(
            (Generic(p.operation, build) for p in parents if p is not None and p.name == GENERIC), None
        )

    while (user := captured()) is not None:
        index_map = IndexMap(user.maps[0].loops, tuple(map(algebra.constant, position)))
        user = user.with_inputs(build, {}, [(tensor, index_map)])
        for op, number in uses(extract.result):
            if op.block == user.body:
                op.operands[number] = user.body.arguments[user.count - 1]


def _only_relabels(view: Generic) -> bool:
    """Whether the view has each element of its input exactly once."""
    bare, extents = view.maps[0].bare, view.extents()
    return (
        view.maps[0].is_relabelling()
        and all(loop in bare or extent == 1 for loop, extent in enumerate(extents))
        and all(loop is not None or n == 1 for loop, n in zip(bare, shape_of(view.operands[0]), strict=True))
    )


def _move_into_producer(view: Generic, build: Builder) -> None:
    """A transpose or unit-dim reshape that no generic reads is written that way by the one that makes it."""
    if view.count != 1 or view.viewed() is None:
        return
    source, result = view.operands[0], view.op.result
    maker = Generic.of(source, build)
    if maker is None or len(maker.outputs) > 1 or maker.is_pinned() or len(uses(source)) > 1:
        return
    if not _only_relabels(view) or not maker.maps[-1].is_relabelling():
        return
    if view.maps[0] != view.maps[1] or source.type != result.type:
        shape = shape_of(result)
        start = splat_of(maker.outputs[0], build)
        if None in shape or None in shape_of(source) or (start is None and not maker.overwrites(maker.count)):
            return
        extents = [size or 0 for size in shape]
        build.before(maker.op)
        output = build.empty(extents, element_of(result)) if start is None else uniform(build, extents, start)
        loops = maker.extents()
        written = view.maps[1].compose(view.maps[0].inverse().compose(maker.maps[-1], loops), loops)
        maps = (*maker.maps[:-1], written)
        if missing_loops(maps):
            return
        maker.op.operands[maker.count] = output
        maker.set_maps(build, maps)
        source.set_type(result.type)
    if view.is_pinned():
        maker.op.attributes[LAYOUT] = view.op.attributes[LAYOUT]
    result.replace_all_uses_with(source)
    view.op.erase()
