"""Writes each group as loads, one generic and a store."""

from itertools import dropwhile

from mlir import ir

from ...dialects import ktdp
from ...indexing import IndexMap
from ...normalize import generic
from ...normalize.builder import Builder
from ..elements import value_of
from ..index import Atom, Index
from ..values import Buffer, postorder
from .arrays import row_major
from .division import Nest
from .groups import Group
from .pieces import extent


class Writer:
    def __init__(self, function: ir.Operation, core: Atom) -> None:
        self._build, self._core = Builder(function), core
        self._end = function.regions[0].blocks[0].operations[-1].operation
        self._core_id = ktdp.tile_id(loc=function.location, ip=ir.InsertionPoint(self._end))[0]

    def write(self, nest: Nest) -> None:
        group, build = nest.group, self._build.before(self._end)
        build.loc = group.op.location
        element = ir.Type.parse(group.buffer.element)
        # A load that no loop walks through fails in the scheduler, so even a single core may serve as one.
        loops = [self._core] if self._core.high or not nest.loops else []
        loops += [*nest.loops, *filter(None, [group.summed]), group.lane]
        # The scheduler computes a store's tile too early, unless a load needs the core's number first.
        names_core = not any(address.factor(self._core) for _, address in group.reads)
        # To the scheduler a group runs from its first load to its store, with inputs in the loads' order.
        with build.ip, build.loc:
            sources = [
                self._tile(buffer, address, self._dims(group, address, loops, names_core), element)
                for buffer, address in group.reads
            ]
            results = [loop for loop in loops if loop is not group.summed]
            target, written = self._tile(group.buffer, group.address, results, element)
            inputs = [ktdp.load(tile) for tile, _ in sources]
        terms = postorder([group.value])
        reads, constants = ([term for term in terms if term.op == op] for op in ("read", "const"))
        # A body may hold no constant, and capture none.
        stick = ir.RankedTensorType.get([extent(group.lane)], element)
        for term in constants:
            scalar = ir.FloatAttr.get(element, value_of(term.data, term.type))
            inputs.append(build.constant(ir.DenseElementsAttr.get_splat(stick, scalar), stick))
        used = [dims for _, dims in sources] + [[group.lane] for _ in constants] + [written]
        place: dict[Atom | None, int] = {loop: number for number, loop in enumerate(loops)}
        maps = [IndexMap.select(len(loops), [place.get(dim) for dim in dims]) for dims in used]

        def body(arguments: list[ir.Value]) -> list[ir.Value]:
            values = dict(zip([*reads, *constants], arguments, strict=False))
            for term in terms:
                if term.args:
                    values[term] = build.value(f"arith.{term.op}", [values[arg] for arg in term.args])
            result = values[group.value]
            return [build.value("arith.addf", [result, arguments[-1]]) if group.summed else result]

        # The scheduler rejects a fill, and starts a sum into a bare tensor.empty from zero.
        output = build.empty(self._extents(results), element)
        op = generic.create(build, inputs, [output], maps, [loop is group.summed for loop in loops], body)
        ktdp.store(op.result, target, loc=build.loc, ip=build.ip)

    def _extents(self, loops: list[Atom]) -> list[int]:
        return [1 if loop is self._core else extent(loop) for loop in loops]

    def _dims(self, group: Group, address: Index, loops: list[Atom], names_core: bool) -> list[Atom]:
        """The loops that an input has a dim for. The scheduler lets it leave out only leading ones."""
        if group.summed or not address.factor(group.lane):
            return loops
        core = [loop for loop in loops if loop is self._core and (names_core or address.factor(loop))]
        return [*core, *dropwhile(lambda loop: loop is self._core or not address.factor(loop), loops)]

    def _tile(
        self, buffer: Buffer, address: Index, dims: list[Atom], element: ir.Type
    ) -> tuple[ir.Value, list[Atom | None]]:
        """This core's tile of a view with these loops as dims, and each dim's loop: None reads lane 0."""
        build, (*outer, lane) = self._build, dims
        sizes, strides = list(map(extent, dims)), [*map(address.factor, outer), 1]
        offset = build.ssa(buffer.address // buffer.itemsize + address.const)
        view = ktdp.memory_view(offset, sizes, strides, element)
        if tuple(strides) != row_major(sizes):  # the scheduler reads strides from the type
            view.set_type(ir.MemRefType.get(sizes, element, ir.StridedLayoutAttr.get(0, strides)))
        anchor = [self._core_id if loop is self._core else build.ssa(0) for loop in dims]
        # The scheduler reads freed memory when it erases an op that has one operand twice.
        return ktdp.box_tile(view, anchor, self._extents(dims), distinct=True), [
            *outer,
            lane if address.factor(lane) else None,
        ]
