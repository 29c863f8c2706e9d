"""Buffers, and the graph of lane-wise operations that gives one element of a result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from math import prod
from typing import Any
from weakref import WeakValueDictionary

from .elements import ITEMSIZE, bits_of, limits, stored
from .index import ZERO, Atom, Index, Substitution, make_atom, map_atoms, operations_in, recombined, total
from .operations import cycles_of

Indices = tuple[Index, ...]

# How the names of nests' loop variables begin.
AXIS = "i"


@dataclass(frozen=True)
class Placement:
    """How a buffer lies in device memory, in elements past its address.

    With `stick_stride`, the last dim is cut into sticks that lie that far apart.
    """

    strides: Indices
    offset: Index = ZERO
    stick_stride: Index | None = None
    # One bit for each array that the buffer may be part of; 0 for memory that the compiler owns.
    arrays: int = 0


@dataclass(eq=False)
class Buffer:
    """An array. A stick dim and its lane dim are one dim here, so that most accesses are linear.

    It is `far`, in device memory, if it has a placement; else it is row-major in the scratchpad.
    """

    number: int
    element: str
    shape: tuple[int, ...]
    placement: Placement | None = None
    address: int = 0  # in bytes
    core: int | None = None  # the dim that the user divided among the cores
    # If its shape may reach past the end of its array: how many elements past `address` surely exist.
    backed: int | None = None
    bounds: tuple[int, int] | None = None  # of its values, if they are integers and known
    shared: bool = False  # whether all programs of a grid see the same one
    sparse: bool = False  # in device memory, give each element a stick, so that any core may write it
    staging: bool = False  # whether it is the copy of a window of device memory
    reserved: int = 0  # the bytes that it takes in device memory, if the compiler put it there
    # Of a buffer with two copies that are used in turn: the bytes from the first to the one in use.
    turn: Index = ZERO

    @property
    def far(self) -> bool:
        return self.placement is not None

    @property
    def external(self) -> bool:
        return self.placement is not None and self.placement.arrays != 0

    @property
    def itemsize(self) -> int:
        return ITEMSIZE[self.element]

    @property
    def bytes(self) -> int:
        return prod(self.shape) * self.itemsize

    def flat(self, indices: Sequence[Index]) -> Index:
        """The row-major position of an element."""
        return recombined(self._sum(indices))

    def reach(self, indices: Sequence[Index]) -> tuple[int, int]:
        """Bounds on `flat`. Recombining a quotient and a remainder may tighten them, or loosen them."""
        both = self._sum(indices), self.flat(indices)
        return max(each.low for each in both), min(each.high for each in both)

    def _sum(self, indices: Sequence[Index]) -> Index:
        return total((index, prod(self.shape[dim + 1 :])) for dim, index in enumerate(indices))

    def __str__(self) -> str:
        return f"buffer{self.number}"


class Node:
    """An interned operation on one lane.

    The leaves are `const` (`data` is its bits), `read` (a buffer and indices), `index` (an `Index`),
    `acc` (the running value of that output of the nest) and `symbol` (a float argument's position).
    Other nodes bear the name of an `arith` or `math` op, and `where` is their source location.
    """

    __slots__ = (
        "__weakref__",
        "args",
        "data",
        "depth",
        "op",
        "reads",
        "running",
        "type",
        "variables",
        "weight",
        "where",
    )
    op: str
    type: str
    args: tuple[Node, ...]
    data: Any
    where: str
    variables: frozenset[Atom]
    weight: int  # cycles, were the graph a tree
    depth: int  # how deeply operations on loop variables nest in its indices
    reads: bool  # whether it reads memory
    running: bool  # whether it depends on an accumulator

    def __repr__(self) -> str:
        return f"{self.op}({', '.join(map(str, [*self.args, *([] if self.data is None else [self.data])]))})"


_nodes: WeakValueDictionary[tuple[Any, ...], Node] = WeakValueDictionary()


def node(op: str, element: str, args: tuple[Node, ...] = (), data: Any = None, where: str = "") -> Node:
    key = op, element, args, data, where
    found = _nodes.get(key)
    if found is None:
        found = _nodes[key] = Node()
        found.op, found.type, found.args, found.data, found.where = key
        variables: frozenset[Atom] = frozenset()
        weight, reads, running = cycles_of(op) if args else 0, op == "read", op == "acc"
        for arg in args if len(args) < 2 or args[0] is not args[1] else args[1:]:
            variables |= arg.variables
            weight, reads, running = weight + arg.weight, reads or arg.reads, running or arg.running
        for index in indices_in(found):
            variables |= index.variables
        found.depth = max([*(arg.depth for arg in args), *map(_loop_depth, indices_in(found))], default=0)
        found.variables, found.weight, found.reads, found.running = variables, weight, reads, running
    return found


@lru_cache(maxsize=1 << 12)
def _loop_depth(index: Index) -> int:
    """How deeply operations on a nest's loop variables nest."""
    if not index.depth:
        return 0
    moving = (atom for atom, _ in index.terms if any(var.data.startswith(AXIS) for var in atom.variables))
    return max((_loop_depth(arg) + 1 for atom in moving for arg in atom.args), default=0)


def const(value: float, element: str) -> Node:
    return node("const", element, data=bits_of(value, element))


def read(buffer: Buffer, indices: Iterable[Index]) -> Node:
    return node("read", buffer.element, data=(buffer, tuple(indices)))


def lookup(buffer: Buffer, indices: Iterable[Index]) -> Index:
    """An integer in memory, as an index."""
    return make_atom("lookup", tuple(indices), *limits(stored(buffer.element)), buffer).index


def index_node(index: Index, element: str) -> Node:
    return node("index", element, data=index) if index.terms else const(index.const, element)


def accumulator(output: int, element: str) -> Node:
    return node("acc", element, data=output)


def select(condition: Node, a: Node, b: Node, where: str = "") -> Node:
    if condition.op == "const" or a is b:
        return a if condition.data else b
    return node("select", a.type, (condition, a, b), None, where)


def with_args(old: Node, args: tuple[Node, ...]) -> Node:
    if args == old.args:
        return old
    if old.op == "select":
        return select(args[0], args[1], args[2], old.where)
    return node(old.op, old.type, args, old.data, old.where)


def indices_in(leaf: Node) -> Indices:
    if leaf.op == "read":
        indices: Indices = leaf.data[1]
        return indices
    return (leaf.data,) if leaf.op == "index" else ()


def postorder(roots: Iterable[Node], enter: Callable[[Node], bool] | None = None) -> list[Node]:
    """Each node once, after its arguments. Nodes that `enter` turns down are left out, with all below."""
    order: list[Node] = []
    seen: set[Node] = set()
    pending = [(root, False) for root in reversed(list(roots))]
    while pending:
        current, done = pending.pop()
        if done:
            order.append(current)
        elif current not in seen and (enter is None or enter(current)):
            seen.add(current)
            pending.append((current, True))
            pending += [(arg, False) for arg in reversed(current.args)]
    return order


def transform(
    roots: Sequence[Node], change: Callable[[Node], Node], enter: Callable[[Node], bool] | None = None
) -> list[Node]:
    """Rebuilds the graph from its leaves up, passing each rebuilt node through `change` once."""
    done: dict[Node, Node] = {}
    for old in postorder(roots, enter):
        args = tuple([done.get(arg, arg) for arg in old.args])
        new = with_args(old, args)
        done[old] = new if new in args else change(new)  # a select may fold to what is already changed
    return [done.get(root, root) for root in roots]


def replace_nodes(roots: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    done = dict(replacements)
    for old in postorder(roots, lambda n: n not in replacements):
        done[old] = with_args(old, tuple([done[arg] for arg in old.args]))
    return [done[root] for root in roots]


def map_indices(leaf: Node, change: Callable[[Index], Index]) -> Node:
    if leaf.op == "read":
        return read(leaf.data[0], map(change, leaf.data[1]))
    return index_node(change(leaf.data), leaf.type) if leaf.op == "index" else leaf


def substitute(roots: Sequence[Node], change: Substitution) -> list[Node]:
    replaced = change.replaced
    return transform(roots, lambda n: map_indices(n, change), lambda n: not replaced.isdisjoint(n.variables))


def map_accesses(
    roots: Sequence[Node],
    change: Callable[[Buffer, Indices], tuple[Buffer, Indices]],
    settle: Callable[[Atom], Index],
) -> list[Node]:
    """Passes each access through `change`, innermost first. Changed lookups then go through `settle`."""

    def in_index(atom: Atom) -> Index | None:
        changed = lookup(*change(atom.data, atom.args)).single if atom.kind == "lookup" else None
        return settle(changed) if changed else None

    def in_leaf(leaf: Node) -> Node:
        if leaf.op != "read":
            return leaf
        return read(*change(leaf.data[0], tuple(map_atoms(index, in_index) for index in leaf.data[1])))

    return transform(roots, in_leaf, lambda each: each.reads)


def lookups_in(indices: Iterable[Index]) -> list[Atom]:
    return [
        atom for index in indices if index.depth for atom in operations_in(index) if atom.kind == "lookup"
    ]


def accesses(roots: Iterable[Node]) -> list[tuple[Buffer, Indices]]:
    """Every element that the graph reads, those that give indices included."""
    found: dict[tuple[Buffer, Indices], None] = {}
    for leaf in postorder(roots):
        if not leaf.args:
            found.update({(atom.data, atom.args): None for atom in lookups_in(indices_in(leaf))})
            if leaf.op == "read":
                found[leaf.data] = None
    return list(found)
