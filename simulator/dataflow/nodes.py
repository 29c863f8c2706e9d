"""A function's ops as plain data, read from MLIR once, and the liveness of its vectors."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from mlir import ir

from ...dialects import StickwiseError, operations
from .native.lanes import BITS
from .native.language import STICK

ELEMENTS = ("f16", "bf16", "f32", "i8", "i16", "i32")
WIDEST = 4 * STICK  # A vector, around a cast from i8 to 32 bits.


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
        operands, sizes = iter(self.operands), self.attribute("operandSegmentSizes")
        return [[next(operands) for _ in range(sizes[n])] for n in range(len(sizes))]

    def error(self, message: str, *notes: tuple[str, ir.Operation]) -> StickwiseError:
        return StickwiseError(f"{self.name}: {message}", self.op, notes)


class Reader:
    """Reads a function. It walks natively, as iterating over a block imports each op's Python module."""

    def __init__(self, function: ir.Operation) -> None:
        self._kinds: dict[ir.Type, Kind] = {}
        self._values: dict[ir.Value, Value] = {}
        self._contents: dict[ir.Block, list[ir.Operation]] = {}
        for op in operations(function)[:-1]:
            self._contents.setdefault(op.block, []).append(op)
        self.body = self._region(function.regions[0], function)

    def _region(self, region: ir.Region, owner: ir.Operation) -> Block:
        blocks = region.blocks
        if len(blocks) > 1:
            raise StickwiseError(f"{owner.name}: it has several blocks; use scf for control flow", owner)
        if not len(blocks):
            return Block([], [])
        arguments = [self._define(argument, owner) for argument in blocks[0].arguments]
        return Block(arguments, [self._node(op) for op in self._contents.get(blocks[0], ())])

    def _node(self, op: ir.Operation) -> Node:
        try:
            # Indexing is several times faster than iterating, which ends in a C++ exception.
            operands = op.operands
            node = Node(op, op.name, [self._values[operands[n]] for n in range(len(operands))], [], [])
        except KeyError:
            raise StickwiseError(f"{op.name}: it uses a value that is defined after it", op) from None
        regions, results = op.regions, op.results
        for n in range(len(regions)):
            node.blocks.append(block := self._region(regions[n], op))
            node.captured |= inputs(block.nodes).difference(block.arguments)
        node.results = [self._define(results[n], op) for n in range(len(results))]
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
        if Kind(element, written.shape[0]).size > WIDEST:
            raise StickwiseError(f"{owner.name}: {written} is wider than a cast's 4 sticks", owner)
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
