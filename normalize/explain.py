"""Runs the passes on a copy, and records each decision with its cause."""

from typing import Any

from mlir import ir

from ..dialects import position, source_name
from ..indexing import Axis, IndexMap, Kind, Layout, algebra
from .apply_layouts import Observer, apply_layouts
from .calls import pending
from .explanation import (
    CostReport,
    Explanation,
    FunctionReport,
    GenericReport,
    LoopReport,
    MapReport,
    ValueReport,
)
from .generic import Generic, loop_extents
from .infer_layouts import Inference
from .movement import Tensor
from .network import Node
from .ops import element_of, itemsize, nested, producer, string
from .options import Options
from .passes import PASSES
from .restate import Plan
from .tensors import Tensors


def explain(module: ir.Module | ir.Operation, **options: Any) -> Explanation:
    """What `normalize` would do with the same keywords, and why. The module is not changed."""
    chosen, explanation = Options(**options), Explanation()
    copy = module.operation.clone(ip=False).operation
    try:
        for name, entry in PASSES.items():
            if name == "stickwise-infer-layouts":
                break
            entry.run(copy, chosen)
        with copy.context, copy.location:
            for func in pending(copy):
                inference = Inference(func)
                recorder = _Recorder(func, inference)
                inference.annotate()
                apply_layouts(func, recorder)
                explanation.functions.append(recorder.report)
    finally:
        copy.erase()
    return explanation


def _place(where: Any) -> str:
    return str(position(where) or "")


def _loop_meaning(axis: Axis) -> str:
    return (f"loop {axis.source}", f"sticks of loop {axis.source}", f"lanes of loop {axis.source}", "copies")[
        axis.kind
    ]


def _lane_loops(layout: Layout, index_map: IndexMap) -> frozenset[int]:
    """The physical loops that move along an operand's lanes."""
    if layout.lane is None:
        return frozenset()
    return frozenset(algebra.loops_of(index_map.results[layout.dims.index(layout.lane)]))


class _Recorder(Observer):
    def __init__(self, func: ir.Operation, inference: Inference) -> None:
        self.report = FunctionReport(string(func, "sym_name") or "")
        self._nodes, self._layouts = inference.nodes, inference.layouts
        self._ids = {value: number for number, value in enumerate(self._nodes)}
        for value, node in self._nodes.items():
            op, layout = producer(value), self._layouts[node.number]
            owner = op or ir.BlockArgument(value).owner.owner.operation
            kind = "argument" if owner == func else owner.name
            sources = [] if op is None else list(op.operands)
            sources += inference.carried.get(node.number, [])
            self.report.values.append(
                ValueReport(
                    self._ids[value],
                    source_name(value) or (f"arg{value.arg_number}" if owner == func else kind),
                    kind,
                    _place(value) or _place(owner),
                    str(element_of(value)),
                    node.tensor.shape,
                    layout.physical_shape(node.tensor.shape),
                    str(layout),
                    self._reason(node, layout),
                    tuple(dict.fromkeys(self._ids[v] for v in sources if v in self._ids and v != value)),
                )
            )

    def _reason(self, node: Node, layout: Layout) -> str:
        if node.fixed:
            return f"fixed: it is {node.fixed[0]}"
        origin = node.candidates[layout]
        if origin is None or origin.fixed is None:
            return "plain: no stick reaches it"
        direction = "forward" if origin.number < node.number else "backward"
        why, where = origin.fixed
        name = source_name(where) if isinstance(where, ir.Value) else None
        reason = f"inferred {direction} from {why}{f', {name},' if name else ''} at {_place(where)}"
        if layout.lane is None and self._layouts[origin.number].lane is not None:
            reason += ", whose stick dim it lacks or cannot keep"
        if len(node.candidates) > 1:
            reason += f"; of {len(node.candidates)} candidates it moves least data"
        return reason

    def _cost(self, kind: str, where: Any, value: ir.Value, cause: str, tensors: Tensors) -> None:
        laid = tensors[value]
        layout = laid.layout or Layout.plain(len(laid.shape))
        size = None if None in laid.shape else Tensor(laid.shape, itemsize(laid.element), False).bytes(layout)
        self.report.costs.append(CostReport(kind, _place(where), self._ids.get(value), cause, size))

    def generic(self, op: Generic, plan: Plan, tensors: Tensors) -> None:
        extents = loop_extents(op.maps, tuple(tensors[operand].shape for operand in op.operands))
        loops = tuple(
            LoopReport(
                f"d{number}",
                _loop_meaning(axis),
                "reduction" if reduces else "parallel",
                axis.width if axis.kind == Kind.SPLAT else axis.extent(extents[axis.source]),
            )
            for number, (axis, reduces) in enumerate(zip(plan.loops, plan.reductions, strict=True))
        )
        values = [*op.inputs, *op.op.results]
        maps = tuple(
            MapReport(self._ids.get(value), "input" if n < op.count else "output", *map(str, derivation))
            for n, (value, *derivation) in enumerate(
                zip(values, op.maps, plan.layouts, plan.maps, strict=True)
            )
        )
        body = tuple(inner.name for inner in nested(op.op)[:-1])
        results = tuple(self._ids[result] for result in op.op.results)
        self.report.generics.append(
            GenericReport(_place(op.op), results, body, loops, str(plan.indices), maps)
        )
        for loop in plan.ragged:
            if op.reductions[loop]:
                extent = "a run-time extent" if extents[loop] is None else f"extent {extents[loop]}"
                cause = f"reduction loop {loop} has {extent}, so its last stick has spare lanes"
                self._cost("mask", op.op, op.inputs[0], cause, tensors)
        written = _lane_loops(plan.layouts[op.count], plan.maps[op.count])
        for operand, layout, index_map in zip(op.inputs, plan.layouts, plan.maps, strict=False):
            lanes = _lane_loops(layout, index_map)
            crosses = any(written & algebra.loops_of(result) for result in index_map.results)
            if crosses and lanes and not lanes & written and not any(plan.reductions[n] for n in lanes):
                cause = f"it lies as {layout}, so this op's map reads across its sticks; no copy is made"
                self._cost("restickify", op.op, operand, cause, tensors)
        for operand, fits in zip(op.inputs, plan.fits, strict=True):
            if any(fit.grows for fit in fits):
                self._cost(
                    "pad", op.op, operand, "the result's spare lanes read past this operand's end", tensors
                )

    def copy(self, value: ir.Value, layout: Layout, tensors: Tensors) -> None:
        cause = f"it lies as {tensors[value].layout}, and this op needs {layout}"
        self._cost("restickify", tensors.build.loc, value, cause, tensors)

    def padding(self, load: ir.Operation, dims: list[int], tensors: Tensors) -> None:
        cause = (
            f"dim {dims[0]} of the array may end inside a stick, where the load must give its padding value"
        )
        self._cost("mask", load, load.result, cause, tensors)
