"""A function's ops as plain data, read from MLIR once, and the liveness of its vectors."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mlir import ir

from ...dialects import StickwiseError
from .native.lanes import BITS
from .native.language import STICK

ELEMENTS = ("f16", "bf16", "f32", "i8", "i16", "i32")
MAX_NESTING = 100


class Kind(NamedTuple):
    """A type: a scalar (index is i64), a vector with `lanes`, or a memref with `shape`."""

    element: str
    lanes: int = 0
    shape: tuple[int | None, ...] | None = None

    @property
    def width(self) -> int:
        return BITS[self.element] // 8

    @property
    def size(self) -> int:
        return self.lanes * self.width

    @property
    def sticks(self) -> int:
        return -(-self.size // STICK)

    def __str__(self) -> str:
        return f"vector<{self.lanes}x{self.element}>" if self.lanes else self.element


@dataclass(eq=False, slots=True)
class Value:
    kind: Kind


@dataclass(eq=False, slots=True)
class Block:
    arguments: list[Value]
    nodes: list["Node"]


@dataclass(eq=False, slots=True)
class Node:
    op: ir.Operation
    name: str
    operands: list[Value]
    results: list[Value]
    blocks: list[Block]
    captured: set[Value] = field(default_factory=set)  # What its blocks use from outside.
    live: frozenset[Value] = frozenset()  # The vectors that are needed after it.

    def attribute(self, name: str) -> Any:
        return self.op.attributes.get(name)

    def number(self, name: str, default: int = 0) -> int:
        attribute = self.attribute(name)
        return default if attribute is None else int(attribute.value)

    def case(self, name: str) -> str:
        """The case of an enum attribute, such as `add` in `#vectorchain<binary_operator add>`."""
        return str(self.attribute(name)).removesuffix(">").replace("<", " ").split()[-1]

    def segments(self) -> list[list[Value]]:
        operands = iter(self.operands)
        return [[next(operands) for _ in range(size)] for size in self.attribute("operandSegmentSizes")]

    def error(self, message: str, *notes: tuple[str, ir.Operation]) -> StickwiseError:
        return StickwiseError(f"{self.name}: {message}", self.op, notes)


def walk(nodes: list[Node]) -> Iterator[Node]:
    for node in nodes:
        yield node
        for block in node.blocks:
            yield from walk(block.nodes)


class Reader:
    def __init__(self) -> None:
        self._kinds: dict[ir.Type, Kind] = {}
        self._values: dict[ir.Value, Value] = {}

    def block(self, block: ir.Block, owner: ir.Operation, depth: int = 0) -> Block:
        if depth > MAX_NESTING:
            raise StickwiseError(f"regions nest more than {MAX_NESTING} deep, the simulator's limit", owner)
        arguments = [self._define(argument, owner) for argument in block.arguments]
        return Block(arguments, [self._node(op.operation, depth) for op in block.operations])

    def _node(self, op: ir.Operation, depth: int) -> Node:
        try:
            operands = [self._values[operand] for operand in op.operands]
        except KeyError:
            raise StickwiseError(f"{op.name}: it uses a value that is defined after it", op) from None
        node = Node(op, op.name, operands, [], [])
        for region in op.regions if len(op.regions) else ():
            if len(region.blocks) > 1:
                raise node.error("a region has several blocks; use scf for control flow")
            block = self.block(region.blocks[0], op, depth + 1) if len(region.blocks) else Block([], [])
            node.blocks.append(block)
            node.captured |= inputs(block.nodes).difference(block.arguments)
        node.results = [self._define(result, op) for result in op.results]
        return node

    def _define(self, value: ir.Value, owner: ir.Operation) -> Value:
        written = value.type
        kind = self._kinds.get(written)
        if kind is None:
            kind = self._kinds[written] = _kind(written, owner)
        self._values[value] = defined = Value(kind)
        return defined


def _kind(written: ir.Type, owner: ir.Operation) -> Kind:
    shaped = isinstance(written, ir.VectorType | ir.MemRefType)
    element = str(ir.ShapedType(written).element_type if shaped else written)
    if shaped and element not in ELEMENTS:
        message = f"the device has no element type {element}; it has {', '.join(ELEMENTS)}"
        raise StickwiseError(f"{owner.name}: {message}", owner)
    if isinstance(written, ir.MemRefType):
        return Kind(element, shape=tuple(extent if extent >= 0 else None for extent in written.shape))
    if isinstance(written, ir.VectorType):
        if written.rank != 1 or written.scalable:
            raise StickwiseError(f"{owner.name}: {written} is no vector of one fixed dim", owner)
        return Kind(element, written.shape[0])
    if element != "index" and element not in BITS:
        raise StickwiseError(f"{owner.name}: a dataflow program has no values of type {written}", owner)
    return Kind("i64" if element == "index" else element)


def inputs(nodes: list[Node]) -> set[Value]:
    """The values that these ops use and do not define."""
    used: set[Value] = set()
    for node in reversed(nodes):
        used.difference_update(node.results)
        used.update(node.operands, node.captured)
    return used


def _vectors(values: list[Value] | set[Value]) -> list[Value]:
    return [value for value in values if value.kind.lanes]


class Liveness:
    """Fills in `Node.live`, and finds the op at which live vectors take the most sticks."""

    def __init__(self, nodes: list[Node]) -> None:
        self.peak = 0
        self.busiest: Node | None = None
        self._walk(nodes, frozenset())

    def _walk(self, nodes: list[Node], live: frozenset[Value]) -> frozenset[Value]:
        for node in reversed(nodes):
            node.live = live
            results, operands = _vectors(node.results), _vectors(node.operands)
            if not (results or operands or node.blocks):
                continue
            self._note(node, live.union(results))
            live = live.difference(results)
            if node.name == "scf.if":
                live = live.union(*(self._walk(block.nodes, live) for block in node.blocks))
            elif node.blocks:
                live = live.union(_vectors(node.captured))
                for block in node.blocks:
                    self._note(node, self._walk(block.nodes, live).union(_vectors(block.arguments)))
            live = live.union(operands)
            self._note(node, live)
        return live

    def _note(self, node: Node, live: frozenset[Value]) -> None:
        sticks = sum(value.kind.sticks for value in live)
        if sticks > self.peak:
            self.peak, self.busiest = sticks, node
