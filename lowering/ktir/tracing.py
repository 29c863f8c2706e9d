"""Writes one element of a value as a formula of memory reads, constants, add, sub, mul and sums.

Tracing goes backward from what is stored, so that dead code, unused padding and branches not taken never
meet a refusal.
"""

import operator
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from mlir import ir

from ...dialects import element_of, ktdp, shape_of
from ...indexing import IndexMap, Layout
from ...normalize.generic import loop_extents
from ..elements import FLOATS, ITEMSIZE, value_of
from ..index import ZERO, Atom, Index, at_least, below, ceil_div, constant, equal, in_order, index_of, maximum
from ..operations import PREDICATES
from ..read import integers
from ..read.arithmetic import constant_of
from ..read.tensors import layout_of
from ..values import Node, accumulator, const, node, postorder, read
from .arrays import Access, Arrays
from .pieces import Pieces, Point, fixed, linear
from .refusal import refuse
from .scope import Binding, Scope, Term

ARITHMETIC = {"addf": operator.add, "subf": operator.sub, "mulf": operator.mul}
UNDEFINED = node("undefined", "")
_ONLY_SUMS = (
    "the scheduler starts every accumulator at zero and runs one addf on it, so only sums come out right"
)
_DYNAMIC = ir.ShapedType.get_dynamic_size()


def rounded(number: float, element: str) -> Node:
    return const(ir.FloatAttr.get(ir.Type.parse(element), number).value, element)


def _number(term: Node) -> float | None:
    return value_of(term.data, term.type) if term.op == "const" else None


def combine(name: str, left: Node, right: Node) -> Node:
    if UNDEFINED in (left, right):
        return UNDEFINED
    a, b = _number(left), _number(right)
    if a is not None and b is not None:
        return rounded(ARITHMETIC[name](a, b), left.type)
    return node(name, left.type, (left, right))


def free_loops(value: Node) -> frozenset[Atom]:
    """The loops that a formula depends on, other than those that it sums over."""
    return value.variables.difference(*(term.data[0] for term in postorder([value]) if term.op == "sum"))


class Tracer:
    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.pieces = Pieces()
        # The loads behind each read, for the check of dependences.
        self.loads: dict[Node, list[Access]] = defaultdict(list)
        self._maps: dict[ir.Attribute, tuple[IndexMap, ...]] = {}
        self._sums = 0

    def at(self, value: ir.Value, point: Point, scope: Scope) -> Term:
        """The element of a tensor at `point`, or with an empty point a scalar."""
        scope, key = scope.home(value), (value, point)
        if key not in scope.known:
            if value in scope.bindings:
                scope.known[key] = scope.bindings[value](point)
            else:
                result = ir.OpResult(value)
                op = result.owner.operation
                if op.name.startswith("arith.") and (element := str(element_of(value.type))) not in ITEMSIZE:
                    raise refuse(op, f"the device has no {element}")
                rule = _RULES.get(op.name, Tracer._scalar)
                scope.known[key] = rule(self, op, result.result_number, point, scope)
        return scope.known[key]

    def index(self, value: ir.Value | int, scope: Scope, op: ir.Operation) -> Index:
        term = constant(value) if isinstance(value, int) else self.at(value, (), scope)
        if not isinstance(term, Index):
            raise refuse(op, "it depends on data, and the scheduler needs addresses known in advance")
        return term

    def number(self, value: ir.Value | int, scope: Scope, op: ir.Operation) -> int:
        return fixed(self.index(value, scope, op), op)

    def formula(self, value: ir.Value, point: Point, scope: Scope, op: ir.Operation) -> Node:
        term = self.at(value, point, scope)
        if not isinstance(term, Node):
            raise refuse(op, "it computes integers, and the scheduler has only float add, sub and mul")
        return term

    # Memory

    def access(self, op: ir.Operation, point: Point, scope: Scope) -> Access:
        """The element at `point` of the tile that `op` loads or stores."""
        tile = ktdp.AccessTile.of(ir.OpResult(op.operands[-1]).owner)
        made = tile.base.owner
        if isinstance(made, ir.Block) or made.name != "ktdp.construct_memory_view":
            raise refuse(op, "the scheduler needs each tile to come straight from one memory view")
        view = ktdp.MemoryView.of(made)
        if view.space != "global":
            raise refuse(made.operation, "the scheduler allocates the scratchpad itself", "use global memory")
        offset = self.index(view.offset, scope, op)
        buffer, offset = self.arrays.locate(offset, str(view.element), made.operation)
        sizes, strides = (tuple(self.number(n, scope, op) for n in ns) for ns in (view.sizes, view.strides))
        anchor = tuple(self.index(start, scope, op) for start in tile.indices)
        indices = tuple(map(operator.add, anchor, point))
        if any(i.low < 0 or i.high >= size for i, size in zip(indices, sizes, strict=True)):
            raise refuse(op, f"it reaches outside its view of sizes {list(sizes)}")
        return Arrays.reach(Access(op, buffer, offset, sizes, strides, anchor, indices, _layout(made)))

    def fetch(self, access: Access) -> Node:
        found = read(access.buffer, [access.address])
        self.loads[found].append(access)
        return found

    def _load(self, op: ir.Operation, _: int, point: Point, scope: Scope) -> Term:
        return self.fetch(self.access(op, point, scope))

    # Scalars

    def _constant(self, op: ir.Operation, _: int, point: Point, scope: Scope) -> Term:
        value: Any = op.attributes["value"]
        if isinstance(value, ir.DenseElementsAttr):
            if not value.is_splat:
                raise refuse(
                    op, "the scheduler takes only uniform constants", "pass the table as an argument"
                )
            value = value.get_splat_value()
        return constant_of(value, str(value.type))

    def _scalar(self, op: ir.Operation, _: int, point: Point, scope: Scope) -> Term:
        dialect, _dot, name = op.name.partition(".")
        if dialect not in ("arith", "math"):
            raise refuse(op, "the scheduler has no lowering for it")
        operands = [self.at(operand, point, scope) for operand in op.operands]
        source, result = str(op.operands[0].type), str(op.results[0].type)
        indices = [term for term in operands if isinstance(term, Index)]
        terms = [term for term in operands if isinstance(term, Node)]
        if name in ARITHMETIC:
            return combine(name, terms[0], terms[1])
        if name == "negf":
            return combine("mulf", terms[0], const(-1, result))
        if not terms and result not in FLOATS:
            predicate = ""
            if name == "cmpi":
                predicate = PREDICATES[name].split()[ir.IntegerAttr(op.attributes["predicate"]).value]
            if (value := integers.evaluate(name, indices, source, result, predicate)) is not None:
                return linear(value, op)
        if name in ("extf", "truncf") and (number := _number(terms[0])) is not None:
            return rounded(number, result)
        if name == "sitofp" and indices and not indices[0].terms:
            return rounded(indices[0].const, result)
        if any(term.running for term in terms):
            raise refuse(op, _ONLY_SUMS)
        raise refuse(op, "the scheduler computes only float add, sub and mul, all in one type")

    def _select(self, op: ir.Operation, _: int, point: Point, scope: Scope) -> Term:
        return self.at(op.operands[1 if self.number(op.operands[0], scope, op) else 2], point, scope)

    # Tensors

    def _window(self, op: ir.Operation, tensors: int, scope: Scope) -> list[list[Index]]:
        """A slice's offsets, sizes and strides."""
        dynamic = iter(list(op.operands)[tensors:])
        lists: Any = (op.attributes[f"static_{name}"] for name in ("offsets", "sizes", "strides"))
        return [[self.index(next(dynamic) if n == _DYNAMIC else n, scope, op) for n in ns] for ns in lists]

    def _extract_slice(self, op: ir.Operation, _: int, point: Point, scope: Scope) -> Term:
        offsets, _sizes, strides = self._window(op, 1, scope)
        spots = (o + i * fixed(s, op) for o, i, s in zip(offsets, point, strides, strict=True))
        return self.at(op.operands[0], tuple(spots), scope)

    def _insert_slice(self, op: ir.Operation, _: int, point: Point, scope: Scope) -> Term:
        inside = []
        for position, offset, size, stride in zip(point, *self._window(op, 2, scope), strict=True):
            step = fixed(stride, op)
            distance = (position - offset) * (1 if step > 0 else -1)
            inside.append(distance // abs(step))
            tests = at_least(distance), equal(distance % abs(step), 0), below(inside[-1], size)
            if not all(fixed(test, op) for test in tests):
                return self.at(op.operands[1], point, scope)
        return self.at(op.operands[0], tuple(linear(index, op) for index in inside), scope)

    def _extract(self, op: ir.Operation, _: int, point: Point, scope: Scope) -> Term:
        return self.at(op.operands[0], tuple(self.index(i, scope, op) for i in list(op.operands)[1:]), scope)

    def _generic(self, op: ir.Operation, number: int, point: Point, scope: Scope) -> Term:
        operands, body = list(op.operands), op.regions[0].blocks[0]
        entries: Any = op.attributes["indexing_maps"]
        if entries not in self._maps:
            self._maps[entries] = tuple(IndexMap.from_affine(entry.value) for entry in entries)
        maps, shapes = self._maps[entries], tuple(shape_of(operand.type) or () for operand in operands)
        first = len(operands) - len(op.results)
        output = first + number
        sizes = {loop: size for loop, size in enumerate(loop_extents(maps, shapes)) if size is not None}
        if len(sizes) < maps[0].loops:
            raise refuse(op, "the scheduler needs static sizes")
        bare = maps[output].bare
        if not maps[output].is_relabelling() or any(
            k is None and n != 1 for k, n in zip(bare, shapes[output], strict=True)
        ):
            raise refuse(op, "the scheduler needs each dim of a result to be a loop of its own")
        known = {loop: index for loop, index in zip(bare, point, strict=True) if loop is not None}
        reduced = [loop for loop in sorted(sizes) if loop not in known]

        def step(inner: Point, running: Binding) -> Term:
            loops = tuple(index for _, index in sorted([*known.items(), *zip(reduced, inner, strict=True)]))

            def element(position: int, _: Point) -> Term:
                if position == output:
                    return running(point)
                if position >= first and reduced:
                    raise refuse(op, "its results depend on each other, and a group has only one result")
                spots = (linear(index_of(spot), op) for spot in maps[position](*loops))
                return self.at(operands[position], tuple(spots), scope)

            bindings: dict[ir.Value, Binding] = {a: partial(element, i) for i, a in enumerate(body.arguments)}
            return self.at(_yielded(body, number), (), Scope(op, scope, bindings, loops))

        return self._fold(op, operands[output], point, scope, [sizes[loop] for loop in reduced], step)

    # Control flow

    def trips(self, loop: ir.Operation, scope: Scope) -> int:
        start, stop, step = (self.index(loop.operands[i], scope, loop) for i in range(3))
        if fixed(step, loop) <= 0 or ("unsignedCmp" in loop.attributes and min(start.low, stop.low) < 0):
            raise refuse(loop, "its step must be positive, and unsigned bounds must fit the signed type")
        return fixed(maximum(ceil_div(stop - start, step.const), 0), loop)

    def enter(self, loop: ir.Operation, trip: Index, scope: Scope) -> Scope:
        """The scope of one trip. Only a loop of a single trip knows what it carries."""
        counter, *carried = loop.regions[0].blocks[0].arguments
        value = self.index(loop.operands[0], scope, loop) + trip * self.number(loop.operands[2], scope, loop)

        def initial(start: ir.Value, point: Point) -> Term:
            if trip.terms or trip.const:
                raise refuse(loop, "the scheduler takes no carried values, and this one is not a plain sum")
            return self.at(start, point, scope)

        starts = zip(carried, list(loop.operands)[3:], strict=True)
        bindings: dict[ir.Value, Binding] = {argument: partial(initial, start) for argument, start in starts}
        return Scope(loop, scope, bindings | {counter: lambda _: value}, (trip,))

    def _for(self, op: ir.Operation, number: int, point: Point, scope: Scope) -> Term:
        body = op.regions[0].blocks[0]

        def step(inner: Point, running: Binding) -> Term:
            inside = self.enter(op, inner[0], scope)
            inside.bindings[body.arguments[1 + number]] = running
            return self.at(_yielded(body, number), point, inside)

        return self._fold(op, op.operands[3 + number], point, scope, [self.trips(op, scope)], step)

    def _if(self, op: ir.Operation, number: int, point: Point, scope: Scope) -> Term:
        taken = op.regions[0 if self.number(op.operands[0], scope, op) else 1]
        return self.at(_yielded(taken.blocks[0], number), point, scope)

    def _fold(
        self,
        op: ir.Operation,
        start: ir.Value,
        point: Point,
        scope: Scope,
        sizes: Sequence[int],
        step: Callable[[Point, Binding], Term],
    ) -> Term:
        """An element after `step` has run over a space of these sizes, as its initial value plus sums."""
        if all(size == 1 for size in sizes):
            return step((ZERO,) * len(sizes), lambda spot: self.at(start, spot, scope))
        self._sums += 1
        running = accumulator(self._sums, str(element_of(start.type)))

        def current(spot: Point) -> Term:
            if spot != point:
                raise refuse(op, "the scheduler takes no carried values, and this one is not a plain sum")
            return running

        def summed(inner: Point) -> Node:
            term = _summand(step(inner, current), running, op)
            loops = tuple(in_order({loop for index in inner for loop in index.variables}))
            is_plain = not loops or term is UNDEFINED or _number(term) == 0
            return term if is_plain else node("sum", term.type, (term,), (loops, op))

        total = self.formula(start, point, scope, op)
        for part in self.pieces.cover(sizes, summed):
            if _number(part) != 0:
                total = part if _number(total) == 0 else combine("addf", total, part)
        return total


def _summand(following: Term, running: Node, op: ir.Operation) -> Node:
    """What one step adds to the running value."""
    if following is running:
        return const(0, running.type)
    if following is UNDEFINED:
        return UNDEFINED
    if isinstance(following, Node) and following.op in ("addf", "subf"):
        left, right = following.args
        if left is running and not right.running:
            return right if following.op == "addf" else combine("mulf", right, const(-1, right.type))
        if right is running and not left.running and following.op == "addf":
            return left
    raise refuse(op, _ONLY_SUMS)


def _yielded(block: ir.Block, number: int) -> ir.Value:
    return block.operations[-1].operands[number]


def _layout(view: ir.Operation | ir.OpView) -> Layout | None:
    stated = view.attributes.get("stickwise.layout")
    return None if stated is None else layout_of(ir.StringAttr(stated).value)


def _loop_index(_: Tracer, op: ir.Operation, number: int, point: Point, scope: Scope) -> Term:
    return scope.loops[int(ir.IntegerAttr(op.attributes["dim"]).value)]


_RULES: dict[str, Callable[[Tracer, ir.Operation, int, Point, Scope], Term]] = {
    "arith.constant": Tracer._constant,
    "arith.select": Tracer._select,
    "ktdp.get_compute_tile_id": lambda _, op, number, point, scope: scope.root.loops[number],
    "ktdp.load": Tracer._load,
    "linalg.fill": lambda tracer, op, _, point, scope: tracer.at(op.operands[0], (), scope),
    "linalg.generic": Tracer._generic,
    "linalg.index": _loop_index,
    "scf.for": Tracer._for,
    "scf.if": Tracer._if,
    "tensor.cast": lambda tracer, op, _, point, scope: tracer.at(op.operands[0], point, scope),
    "tensor.empty": lambda *_: UNDEFINED,
    "tensor.extract": Tracer._extract,
    "tensor.extract_slice": Tracer._extract_slice,
    "tensor.insert_slice": Tracer._insert_slice,
}
