"""Gives every intermediate tensor a layout. Any assignment is correct; this one moves least data."""

from mlir import ir

from ..dialects import MAX_RANK, StickwiseError
from ..indexing import Kind, Layout
from . import attributes
from .access import LOADS, STORES, Access
from .builder import Builder
from .carried import CARRIERS, is_carried, ties
from .generic import GENERIC, Generic, splat_of
from .movement import Tensor, Use
from .network import Network, Node
from .ops import LAYOUT, bits, element_of, is_tensor, itemsize, producer, shape_of
from .restate import is_regular
from .slices import SLICES, keeps_sticks

# A loop whose bounds are not known is costed as if it ran this often.
_ASSUMED_TRIPS = 16


def infer_layouts(func: ir.Operation) -> None:
    Inference(func).annotate()


def is_free(value: ir.Value, build: Builder) -> bool:
    """Whether the tensor is empty or uniform, so that each user can have it in any layout at no cost."""
    op = producer(value)
    if op is None or LAYOUT in op.attributes:
        return False
    return op.name == "tensor.empty" or splat_of(value, build) is not None


class Inference:
    def __init__(self, func: ir.Operation) -> None:
        self._build = Builder(func)
        self._network = Network()
        # In order of definition. Free tensors have no node.
        self.nodes: dict[ir.Value, Node] = {}
        # For each slot of a loop or a branch, by its node's number: the values that flow into it.
        self.carried: dict[int, list[ir.Value]] = {}
        self._single: list[tuple[ir.Operation, Node]] = []
        self._several: list[tuple[ir.Operation, list[Node]]] = []
        self._results = attributes.port_layouts(func, "res")
        self._host = attributes.DATA_LAYOUT in func.attributes
        self._tensors: dict[ir.Type, Tensor] = {}
        for argument, layout in zip(
            self._build.entry.arguments, attributes.port_layouts(func, "arg"), strict=True
        ):
            if layout is not None:
                self._fix(self._define(argument, 1), layout, "an argument", argument)
        self._block(self._build.entry, 1)
        self.layouts = self._network.solve()
        for value, node in self.nodes.items():
            if (rank := len(self.layouts[node.number].dims)) > MAX_RANK:
                raise StickwiseError(
                    f"in sticks, this tensor has {rank} dims, which is more than the limit of {MAX_RANK}",
                    value,
                )

    def annotate(self) -> None:
        texts: dict[Layout, ir.Attribute] = {}
        for op, node in self._single:
            layout = self.layouts[node.number]
            if layout not in texts:
                texts[layout] = ir.StringAttr.get(str(layout))
            op.attributes[LAYOUT] = texts[layout]
        for op, nodes in self._several:
            attributes.set_layouts(op, [self.layouts[node.number] for node in nodes])

    def _tensor(self, value: ir.Value) -> Tensor:
        tensor = self._tensors.get(value.type)
        if tensor is None:
            element = element_of(value)
            tensor = self._tensors[value.type] = Tensor(
                shape_of(value), itemsize(element), bits(element) == 1
            )
        return tensor

    def _define(self, value: ir.Value, weight: float) -> Node:
        node = self.nodes[value] = self._network.add(self._tensor(value), weight)
        return node

    def _fix(
        self, node: Node, layout: Layout, why: str, where: object, natural: Layout | None = None
    ) -> None:
        layout = Layout(layout.dims)
        without_splat = Layout(tuple(axis for axis in (natural or layout).dims if axis.kind != Kind.SPLAT))
        self._network.fix(node, layout, why, where, without_splat)

    def _demand(
        self, value: ir.Value, layout: Layout, why: str, op: ir.Operation, natural: Layout | None = None
    ) -> None:
        if (source := self.nodes.get(value)) is not None:
            sink = self._network.add(source.tensor, source.weight)
            self._fix(sink, layout, why, op, natural)
            self._network.equal(source, sink)

    def _flow(self, value: ir.Value, target: Node) -> None:
        if value in self.nodes:
            self._network.equal(self.nodes[value], target)

    def _block(self, block: ir.Block, weight: float) -> None:
        for view in block.operations:
            op = view.operation
            name = op.name
            if name == GENERIC:
                self._generic(op, weight)
            elif name in LOADS or name in STORES:
                self._access(op, weight)
            elif name in SLICES or name == "tensor.cast":
                self._slice(op, weight)
            elif name in CARRIERS:
                self._carrier(op, weight)
            elif name == "func.return":
                for value, layout in zip(op.operands, self._results, strict=True):
                    if layout is not None:
                        self._demand(value, layout, "a result", op)
            elif name not in ("tensor.extract", "tensor.dim") and not is_carried(op):
                self._foreign(op, weight)

    def _regions(self, op: ir.Operation, weight: float) -> None:
        for region in op.regions:
            for block in region.blocks:
                for argument in block.arguments:
                    if is_tensor(argument) and argument not in self.nodes:
                        self._opaque(argument, op, weight)
                self._block(block, weight)

    def _opaque(self, value: ir.Value, op: ir.Operation, weight: float) -> None:
        self._fix(
            self._define(value, weight), Layout.plain(len(shape_of(value))), f"the logical {op.name}", op
        )

    def _foreign(self, op: ir.Operation, weight: float) -> None:
        """An op that knows nothing of layouts takes and gives plain tensors."""
        for operand in op.operands:
            if is_tensor(operand):
                self._demand(operand, Layout.plain(len(shape_of(operand))), f"the logical {op.name}", op)
        self._regions(op, weight)
        for result in op.results:
            if is_tensor(result) and not is_free(result, self._build):
                self._opaque(result, op, weight)

    def _generic(self, op: ir.Operation, weight: float) -> None:
        results = list(op.results)
        if is_free(results[0], self._build):
            return
        generic = Generic(op, self._build)
        uses = [
            Use(self._tensor(operand), index_map, generic.reductions)
            for operand, index_map in zip(generic.operands, generic.maps, strict=True)
        ]
        nodes = [self._define(result, weight) for result in results]
        first, written = nodes[0], uses[generic.count]
        if (stated := attributes.layout_of(op, results[0], self._build.memo)) is not None:
            self._fix(first, stated, "a stated layout", op)
        else:
            self._single.append((op, first))
            if not is_regular(generic.maps[generic.count :], generic.reductions):
                first.allows = lambda _: False
        inputs = [
            (self.nodes[v], use) for v, use in zip(generic.inputs, uses, strict=False) if v in self.nodes
        ]
        for node, use in [*inputs, *zip(nodes[1:], uses[generic.count + 1 :], strict=True)]:
            self._network.read(node, first, (use, written))
        if any(generic.reductions):
            # A reduced dim does not reach the result, so its stick can only pass between the inputs.
            for node, use in inputs[1:]:
                self._network.suggest(inputs[0][0], node, (inputs[0][1], use))
        for output, node in zip(generic.outputs, nodes, strict=True):
            self._flow(output, node)

    def _access(self, op: ir.Operation, weight: float) -> None:
        access = Access.of(op, self._build.ranges, self._host)
        if op.name in LOADS:
            self._fix(self._define(op.result, weight), access.layout, "a load", op, access.memory.placement)
        else:
            self._demand(access.tensor, access.layout, "a store", op, access.memory.placement)

    def _slice(self, op: ir.Operation, weight: float) -> None:
        if not is_tensor(op.result) or not is_tensor(op.operands[0]):
            return self._foreign(op, weight)
        node = self._define(op.result, weight)
        if op.name in SLICES:
            node.allows = lambda layout: keeps_sticks(op, layout, self._build.ranges)
        self._single.append((op, node))
        for operand in op.operands:
            self._flow(operand, node)

    def _carrier(self, op: ir.Operation, weight: float) -> None:
        inner = weight * self._trips(op)
        slots = ties(op)
        nodes = [self._define(tie.targets[0], inner) for tie in slots]
        for tie, node in zip(slots, nodes, strict=True):
            self.nodes.update(dict.fromkeys(tie.targets, node))
            if not op.name.startswith("scf.") and None in node.tensor.shape:
                node.allows = lambda _: False  # it has no slot in which to carry a run-time extent
        self._regions(op, inner)
        for tie, node in zip(slots, nodes, strict=True):
            self.carried[node.number] = [source.operands[number] for source, number in tie.sources]
            for value in self.carried[node.number]:
                self._flow(value, node)
        if nodes:
            self._several.append((op, nodes))

    def _trips(self, op: ir.Operation) -> float:
        if op.name != "scf.for":
            return _ASSUMED_TRIPS if op.name == "scf.while" else 1
        start, stop, step = (self._build.ranges(op.operands[i]) for i in range(3))
        trips = (stop.high - start.low) / max(step.low, 1)
        return max(trips, 1) if trips < 1 << 20 else _ASSUMED_TRIPS
