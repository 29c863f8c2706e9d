"""Restates a function over sticks and lanes, with the layouts that its ops carry."""

from __future__ import annotations

from typing import Any

from mlir import ir

from ..dialects import INTERFACE, StickwiseError, future_type, pointee, read_interface
from ..dialects.types import make_future_type
from ..indexing import IndexMap, Layout
from . import attributes, generic
from .access import LOADS, MEMORIES, STORES, Access, Memory
from .builder import Builder
from .carried import CARRIERS, carry_extents, is_carried, ties
from .dead_code import remove_dead_code
from .generic import GENERIC, Generic, splat_of
from .index import Extent
from .infer_layouts import is_free
from .lay_generic import changes_nothing, lay_generic, lay_reader, plan_generic
from .ops import LAYOUT, LAYOUTS, ROLE, is_tensor, producer, shape_of, structure, tensor_type, uses
from .restate import Plan
from .slices import SLICES, lay_slice
from .tensors import Tensors
from .transfers import Transfer
from .views import View, lay_view


class Observer:
    """Told of each decision, while its logical values still exist."""

    def generic(self, op: Generic, plan: Plan, tensors: Tensors) -> None:
        """A generic of the source is about to follow `plan`."""

    def copy(self, value: ir.Value, layout: Layout, tensors: Tensors) -> None:
        """`value` is about to be copied into `layout`, for the op at the builder's location."""

    def padding(self, load: ir.Operation, dims: list[int], tensors: Tensors) -> None:
        """The spare lanes that `load` brought in along `dims` are about to be replaced by its padding."""


def apply_layouts(func: ir.Operation, observer: Observer | None = None) -> None:
    _Application(func, observer or Observer()).run()


class _Application:
    def __init__(self, func: ir.Operation, observer: Observer) -> None:
        self._func, self._observer = func, observer
        self._build = Builder(func)
        self._tensors = Tensors(self._build, self._copy)
        self._views: dict[ir.Value, View] = {}
        self._host = attributes.DATA_LAYOUT in func.attributes
        attributes.rename(func, attributes.PENDING_INTERFACE, INTERFACE)
        interface = read_interface(func)
        assert interface is not None
        self._results = attributes.port_layouts(func, "res")
        self._result_types: list[ir.Type] = []
        arguments = zip(self._build.entry.arguments, interface.arguments, strict=True)
        self._carried: dict[tuple[ir.Value, int], ir.Value] = {}
        self._pointers = {argument for argument, port in arguments if port.kind == "pointer"}

    def run(self) -> None:
        func, build = self._func, self._build
        for op in reversed(structure(func)):
            if op.name in CARRIERS:
                self._carry_hidden_extents(op)
        for argument, layout in zip(
            list(build.entry.arguments), attributes.port_layouts(func, "arg"), strict=True
        ):
            if layout is not None:
                extents: list[Extent | None] = list(shape_of(argument))
                for dim in _hidden_extents(argument, layout):
                    extents[dim] = build.size(build.entry.add_argument(build.index_type, argument.location))
                self._tensors.retype(argument, Layout(layout.dims), extents)
        for argument in self._pointers:
            argument.set_type(build.index_type)
        self._block(build.entry)
        for op in self._tensors.superseded:
            op.erase()
        remove_dead_code(func)
        self._finish_signature()

    def _carry_hidden_extents(self, op: ir.Operation) -> None:
        targets = [tie.targets[0] for tie in ties(op)]
        hidden = list(map(_hidden_extents, targets, attributes.layouts_of(op, targets)))
        if any(hidden):
            self._carried |= carry_extents(op, hidden, self._build)

    def _finish_signature(self) -> None:
        func = self._func
        inputs = [argument.type for argument in self._build.entry.arguments]
        for kind, count in (("arg", len(inputs)), ("res", len(self._result_types))):
            ports = attributes.port_attributes(func, kind, count)
            ports = [
                {k: v for k, v in port.items() if k != LAYOUT and not k.startswith("tt.")} for port in ports
            ]
            attributes.set_port_attributes(func, kind, ports + [{}] * (count - len(ports)))
        func.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(inputs, self._result_types))
        if self._host:
            del func.attributes[attributes.DATA_LAYOUT]

    def _block(self, block: ir.Block) -> None:
        for argument in block.arguments:
            self._unplanned(argument)
        for op in [view.operation for view in block.operations]:
            name = op.name
            if name == GENERIC:
                self._generic(op)
            elif name in LOADS or name in STORES:
                self._access(op)
            elif name in MEMORIES:
                self._memory(op)
            elif name in SLICES:
                lay_slice(op, self._layout(op), self._tensors)
            elif name == "tensor.cast" and is_tensor(op.result) and is_tensor(op.operands[0]):
                source, layout = op.operands[0], self._layout(op)
                physical = self._tensors.get(source, layout, op)
                self._build.before(op)
                self._tensors.define(op.result, physical, layout, self._tensors[source].extents)
            elif name in CARRIERS:
                self._carrier(op)
            elif name == "func.return":
                self._return(op)
            elif not is_carried(op):
                self._other(op)

    def _layout(self, op: ir.Operation) -> Layout:
        result = op.results[0]
        return attributes.layout_of(op, result, self._build.memo) or Layout.plain(len(shape_of(result)))

    def _unplanned(self, value: ir.Value) -> None:
        """A pointer becomes an address, and a tensor that no layout reaches stays as it is."""
        if is_tensor(value):
            if value not in self._tensors:
                self._tensors.retype(value, Layout.plain(len(shape_of(value))))
        elif pointee(value.type) is not None:
            value.set_type(self._build.index_type)

    def _regions(self, op: ir.Operation) -> None:
        for region in op.regions:
            for block in region.blocks:
                self._block(block)

    def _other(self, op: ir.Operation) -> None:
        build, tensors, name = self._build, self._tensors, op.name
        if name == "tt.addptr":
            offset = build.before(op).index(op.operands[1])
            return tensors.supersede(op, build.value("arith.addi", [op.operands[0], build.ssa(offset)]))
        if name == "builtin.unrealized_conversion_cast" and len(op.operands) == len(op.results) == 1:
            self._unplanned(op.result)
            if op.operands[0].type == op.result.type == build.index_type:
                return tensors.supersede(op, op.operands[0])
        if len(op.results) == 1 and is_tensor(op.result) and is_free(op.result, build):
            dynamic = iter(op.operands)
            extents = [build.before(op).size(next(dynamic)) if n is None else n for n in shape_of(op.result)]
            return tensors.define_free(op.result, extents, splat_of(op.result, build))
        lay_reader(op, tensors)
        self._regions(op)
        for result in op.results:
            self._unplanned(result)

    def _generic(self, op: ir.Operation) -> None:
        build, tensors = self._build, self._tensors
        view, result = Generic(op, build), op.results[0]
        if (scalar := splat_of(result, build)) is not None:
            tensors.define_free(result, tensors[view.outputs[0]].extents, scalar)
            if view.is_pinned():
                layout = self._layout(op)
                filled = tensors.get(result, layout, op)
                if (fill := producer(filled)) is not None:
                    attributes.set_layout(fill, layout)
                tensors.define(result, filled, Layout(layout.dims), tensors[result].extents)
            return
        layout = self._layout(op)
        plan = plan_generic(view, layout, tensors)
        self._observer.generic(view, plan, tensors)
        if layout.core is None and changes_nothing(view, plan, tensors):
            source = tensors[view.operands[0]].physical[plan.layouts[0]]
            build.before(op)
            return tensors.define(result, source, plan.layouts[1], tensors[view.outputs[0]].extents)
        wanted = plan.layouts[view.count]
        op = lay_generic(view, plan, tensors)
        if wanted.dims != layout.dims:
            attributes.set_layout(op, wanted)

    def _derived(self, source: ir.Value, layout: Layout, role: str, compute: Any) -> ir.Value:
        """A tensor in `layout` that `compute` makes from each element of `source`."""
        build, tensors = self._build, self._tensors
        laid = tensors[source]
        start = build.cast(build.empty(laid.extents, laid.element), tensor_type(laid.shape, laid.element))
        if start not in tensors:
            tensors.define_free(start, laid.extents)
        maps = [IndexMap.identity(len(laid.shape))] * 2
        op = generic.create(
            build, [source], [start], maps, [False] * len(laid.shape), lambda a: [compute(a[0])]
        )
        view = Generic(op, build)
        op = lay_generic(view, plan_generic(view, layout, tensors), tensors)
        attributes.set_layout(op, layout)
        op.attributes[ROLE] = ir.StringAttr.get(role)
        return op.result

    def _copy(self, source: ir.Value, layout: Layout) -> ir.Value:
        self._observer.copy(source, layout, self._tensors)
        return self._derived(source, layout, "restickify", lambda element: element)

    def _memory(self, op: ir.Operation) -> None:
        view = self._views[op.result] = lay_view(Memory.of(op), self._build, self._host, self._pointers)
        for user, _ in uses(op.result) if view.value != op.result else ():
            if user.name not in (*LOADS, *STORES, "ktdp.construct_access_tile"):
                raise StickwiseError(
                    f"{user.name} takes a descriptor or a laid-out view; only loads and stores may", user
                )

    def _access(self, op: ir.Operation) -> None:
        build, tensors = self._build, self._tensors
        access = Access.of(op, build.ranges, self._host)
        transfer = Transfer(access, self._views[access.memory.op.result], build)
        if op.name in STORES:
            transfer.store(tensors.get(access.tensor, access.layout, op))
            op.erase()
            return
        tensors.define(op.result, transfer.load(), access.layout, transfer.block)
        if limits := transfer.limits():
            self._observer.padding(op, list(limits), tensors)
            padding = build.constant(access.memory.padding or 0, access.memory.element)

            def pad(element: ir.Value) -> ir.Value:
                inside = [build.compare("slt", build.loop_index(dim), limit) for dim, limit in limits.items()]
                return build.select(build.all_of(inside), element, padding)

            tensors.define(
                op.result, self._derived(op.result, access.layout, "mask", pad), access.layout, transfer.block
            )

    def _carrier(self, op: ir.Operation) -> None:
        tensors, slots = self._tensors, ties(op)
        layouts = attributes.layouts_of(op, [tie.targets[0] for tie in slots])
        if LAYOUTS in op.attributes:
            del op.attributes[LAYOUTS]
        for tie, layout in zip(slots, layouts, strict=True):
            for target in tie.targets:
                known = (self._carried.get((target, dim)) for dim in range(layout.rank))
                tensors.retype(target, layout, [None if v is None else self._build.size(v) for v in known])
        self._regions(op)
        for tie, layout in zip(slots, layouts, strict=True):
            for source, number in tie.sources:
                source.operands[number] = tensors.get(source.operands[number], layout, source)
        for result in op.results:
            self._unplanned(result)
        if op.name == "ktdp.inter_tile_reduce" and (future := future_type(op.operands[0].type)) is not None:
            op.operands[0].set_type(make_future_type([result.type for result in op.results], future.groups))

    def _return(self, op: ir.Operation) -> None:
        build, tensors = self._build, self._tensors
        values, extents = list(op.operands), []
        for number, layout in enumerate(self._results):
            if layout is not None:
                laid = tensors[values[number]]
                extents += [
                    build.ssa(laid.extents[dim]) for dim in sorted(layout.widths) if laid.shape[dim] is None
                ]
                values[number] = tensors.get(values[number], Layout(layout.dims), op)
        self._result_types = [value.type for value in values + extents]
        build.before(op).op("func.return", values + extents)
        op.erase()


def _hidden_extents(tensor: ir.Value, layout: Layout) -> list[int]:
    """The dims whose run-time extent the physical shape does not tell."""
    return [dim for dim, extent in enumerate(shape_of(tensor)) if extent is None and dim in layout.widths]
