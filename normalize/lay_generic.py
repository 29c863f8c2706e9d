"""Carries out a generic's plan: new operands and maps, and a body in which spare lanes do no harm."""

from collections.abc import Sequence

from mlir import ir

from ..dialects import StickwiseError
from ..indexing import Axis, IndexMap, Kind, Layout, algebra
from .builder import Builder, loop_of
from .combiners import may_trap
from .generic import GENERIC, Generic, loop_extents
from .index import Extent, maximum, minimum, within
from .ops import is_tensor, nested, terminator
from .restate import Fit, Plan, restate
from .tensors import Laid, Tensors

# Ops that may run on any values, once divisors and indices are guarded.
_HARMLESS = ("arith.", "math.", "spyreop.", "complex.", "linalg.index", "tensor.extract", "tensor.dim")


def plan_generic(generic: Generic, layout: Layout, tensors: Tensors) -> Plan:
    laid = [tensors[operand] for operand in generic.operands]
    maps, shapes = generic.maps, tuple([tensor.shape for tensor in laid])
    extents = loop_extents(maps, shapes)
    inputs = [tensor.layout for tensor in laid[: generic.count]]
    if None in inputs:
        # A free input is read as a scalar, so it has no say in the loops.
        free = {number for number, found in enumerate(inputs) if found is None}
        maps = tuple(IndexMap(len(extents), ()) if n in free else old for n, old in enumerate(maps))
        shapes = tuple(() if n in free else old for n, old in enumerate(shapes))
    layouts = tuple([found or Layout(()) for found in inputs])
    return restate(maps, generic.reductions, extents, shapes, layouts, Layout(layout.dims))


def changes_nothing(generic: Generic, plan: Plan, tensors: Tensors) -> bool:
    """Whether the generic is a view that leaves every element where it physically is."""
    if generic.count != 1 or plan.maps[0] != plan.maps[1] or plan.fits[0] or generic.viewed() is None:
        return False
    source, result = (tensors[operand] for operand in generic.operands)
    shapes = plan.layouts[0].physical_shape(source.shape), plan.layouts[1].physical_shape(result.shape)
    return source.layout is not None and shapes[0] == shapes[1]


def lay_generic(generic: Generic, plan: Plan, tensors: Tensors) -> ir.Operation:
    """Makes the generic physical, in place unless its operands change in number."""
    build, op, count = tensors.build, generic.op, generic.count
    laid = [tensors[operand] for operand in generic.operands]
    extents = _logical_extents(generic, laid)
    sizes: list[Extent] = []
    if plan.missing or any(plan.fits):
        build.before(op)
        sizes = [
            axis.width if axis.kind == Kind.SPLAT else axis.extent(extents[axis.source])
            for axis in plan.loops
        ]

    scalars: dict[int, ir.Value] = {}
    for number, (operand, tensor, layout) in enumerate(
        zip(generic.operands, laid, plan.layouts, strict=True)
    ):
        if number >= count:
            unread = tensor.layout is not None or tensor.scalar is not None
            op.operands[number] = tensors.get(
                operand, layout, op, contents=not (unread and generic.overwrites(number))
            )
        elif tensor.layout is None:
            scalars[number] = (
                tensor.scalar if tensor.scalar is not None else build.constant(0, tensor.element)
            )
        else:
            physical, fits = tensor.physical[layout], plan.fits[number]
            op.operands[number] = _fitted(build.before(op), tensor, layout, fits, sizes) if fits else physical

    _Body(generic, plan, extents, tensors).rewrite()
    generic.set_maps(build, plan.maps)
    generic.set_reductions(build, plan.reductions)
    if scalars or plan.missing:
        generic.operands = list(op.operands)
        added = []
        if plan.missing:
            spans = build.before(op).empty([sizes[loop] for loop in plan.missing], laid[count].element)
            added.append((spans, IndexMap.select(len(plan.loops), plan.missing)))
        op = generic.with_inputs(build, scalars, added).op
    for result, layout, tensor in zip(op.results, plan.layouts[count:], laid[count:], strict=True):
        tensors.retype(result, layout, tensor.extents)
    return op


def _logical_extents(generic: Generic, laid: Sequence[Laid]) -> list[Extent]:
    found: dict[int, Extent] = {}
    for index_map, tensor in zip(generic.maps, laid, strict=True):
        for loop, extent in zip(index_map.bare, tensor.extents, strict=True):
            if loop is not None and (loop not in found or isinstance(extent, int)):
                found[loop] = extent
    return [found[loop] for loop in range(len(generic.reductions))]


def _fitted(
    build: Builder, tensor: Laid, layout: Layout, fits: Sequence[Fit], sizes: Sequence[Extent]
) -> ir.Value:
    """The input inside a tensor that is large enough for the padded loops. The rest of that is never used."""
    physical, have = tensor.physical[layout], list(layout.physical_shape(tensor.extents))
    grown, cropped = list(have), list(have)
    offsets: list[Extent] = [0] * len(have)
    for fit in fits:
        loop = algebra.position(fit.reads)
        offsets[fit.dim] = fit.before
        if fit.extent is not None:
            grown[fit.dim] = fit.extent
        elif fit.grows:
            needed = algebra.extreme(fit.reads, sizes, upper=True) + 1
            grown[fit.dim] = maximum(have[fit.dim] + fit.before, needed)
        cropped[fit.dim] = sizes[loop] if fit.extent is None and loop is not None else grown[fit.dim]
    if grown != have:
        physical = build.insert_slice(physical, build.empty(grown, tensor.element), offsets, have)
    return physical if cropped == grown else build.extract_slice(physical, [0] * len(have), cropped)


class _Body:
    """Rewrites a body for the physical loops."""

    def __init__(self, generic: Generic, plan: Plan, extents: Sequence[Extent], tensors: Tensors) -> None:
        self._generic, self._plan, self._extents = generic, plan, extents
        self._tensors, self._build = tensors, tensors.build
        self._indices: dict[int, Extent] = {}
        self._masks: dict[tuple[int, ...], ir.Value] = {}

    def rewrite(self) -> None:
        generic, plan, build = self._generic, self._plan, self._build
        ops = nested(generic.op)[:-1]
        if not plan.ragged and all(op.name.startswith(("arith.", "math.")) for op in ops):
            return
        # Indices and masks go before everything that the body had.
        self._first = generic.body.operations[0].operation
        old_indices = [op for op in ops if op.name == "linalg.index" and _is_own(op, generic.op)]
        for op in old_indices:
            index = self._index(loop_of(op))
            op.result.replace_all_uses_with(build.ssa(index))
        skips = bool(plan.ragged) and not all(op.name.startswith(_HARMLESS) for op in ops)
        for op in ops:
            if plan.ragged and not skips:
                self._guard(op)
            if any(is_tensor(operand) and operand in self._tensors for operand in op.operands):
                lay_reader(op, self._tensors)
        if skips:
            self._skip_spare_lanes()
        elif reduced := tuple(loop for loop in plan.ragged if generic.reductions[loop]):
            end, valid = terminator(generic.body), self._valid(reduced)
            for number, accumulator in enumerate(list(generic.body.arguments)[generic.count :]):
                end.operands[number] = build.before(end).select(valid, end.operands[number], accumulator)
        for op in old_indices:
            op.erase()

    def _index(self, loop: int) -> Extent:
        """A logical loop's index."""
        if loop not in self._indices:
            build, expr = self._build.before(self._first), self._plan.indices.results[loop]
            physical = {number: build.loop_index(number) for number in sorted(algebra.loops_of(expr))}
            self._indices[loop] = algebra.evaluate(
                expr, [physical.get(n) for n in range(len(self._plan.loops))]
            )
        return self._indices[loop]

    def _valid(self, loops: tuple[int, ...]) -> ir.Value:
        """Whether these logical loops are all within their extents."""
        if loops not in self._masks:
            indices = [self._index(loop) for loop in loops]
            build = self._build.before(self._first)
            inside = [
                build.compare("slt", i, self._extents[loop]) for i, loop in zip(indices, loops, strict=True)
            ]
            self._masks[loops] = build.all_of(inside)
        return self._masks[loops]

    def _guard(self, op: ir.Operation) -> None:
        if may_trap(op):
            valid, divisor = self._valid(self._plan.ragged), op.operands[1]
            build = self._build.before(op)
            op.operands[1] = build.select(valid, divisor, build.constant(1, divisor.type))
        elif op.name == "tensor.extract":
            # Unlike a select on the mask, a clamp leaves each position a function of its own loops.
            build, source = self._build.before(op), self._tensors[op.operands[0]]
            widths = source.layout.widths if source.layout else {}
            for dim, extent in enumerate(source.extents):
                width = widths.get(dim, 1)
                last = Axis(dim, Kind.STICK, width).extent(extent) * width - 1
                position = maximum(minimum(build.index(op.operands[dim + 1]), last), 0)
                op.operands[dim + 1] = build.ssa(position)

    def _skip_spare_lanes(self) -> None:
        """For a body with assertions, calls or loops, which must not run on what a spare lane holds."""
        generic, valid = self._generic, self._valid(self._plan.ragged)
        ops = [view.operation for view in generic.body.operations]
        build = self._build.before(ops[-1])

        def original() -> list[ir.Value]:
            for op in ops[ops.index(self._first) : -1]:
                build.ip.insert(op.detach_from_parent())
            return list(ops[-1].operands)

        for number, result in enumerate(
            build.branch(valid, original, list(generic.body.arguments)[generic.count :])
        ):
            ops[-1].operands[number] = result


def _is_own(op: ir.Operation, generic: ir.Operation) -> bool:
    """Whether `generic` is the innermost one around `op`."""
    parent = op.parent
    assert parent is not None
    return parent == generic if parent.name == GENERIC else _is_own(parent, generic)


def lay_reader(op: ir.Operation, tensors: Tensors) -> None:
    """An op that only reads tensors. It gets plain ones, unless it asks for one element or one extent."""
    build = tensors.build
    if op.name == "tensor.dim" and op.result in tensors.measured:
        return
    if op.name in ("tensor.extract", "tensor.dim") and op.operands[0] in tensors:
        source, *arguments = op.operands
        tensor = tensors[source]
        indices = [within(build.before(op).index(argument), 0) for argument in arguments]
        if op.name == "tensor.extract" and tensor.layout is not None:
            found = build.before(op).extract(
                tensor.physical[tensor.layout], tensor.layout.coordinates(indices)
            )
            return tensors.supersede(op, found)
        if op.name == "tensor.extract" and tensor.scalar is not None:
            return tensors.supersede(op, tensor.scalar)
        if op.name == "tensor.dim" and isinstance(indices[0], int):
            if not 0 <= indices[0] < len(tensor.shape):
                raise StickwiseError(
                    f"tensor.dim: its tensor has {len(tensor.shape)} dims, and no dim {indices[0]}", op
                )
            return tensors.supersede(op, build.ssa(tensor.extents[indices[0]]))
    for number, operand in enumerate(list(op.operands)):
        if operand in tensors:
            op.operands[number] = tensors.get(operand, Layout.plain(len(tensors[operand].shape)), op)
