"""Checks that turning trips and programs into the loops of generics, and loading late, changes no value."""

from collections.abc import Sequence

from mlir import ir

from ...dialects import access_tile_shape, operations
from ..index import Atom, Index, Substitution, variable
from ..values import Buffer
from .arrays import Access
from .pieces import extent
from .refusal import refuse
from .scope import ancestors
from .stores import Store
from .tracing import free_loops


def _is_one_to_one(address: Index) -> bool:
    reach = 0
    for loop, factor in sorted(address.terms, key=lambda term: abs(term[1])):
        if abs(factor) <= reach:
            return False
        reach += abs(factor) * loop.high
    return True


def _apart(a: Access, b: Access, program: frozenset[Atom]) -> bool:
    """Whether one program never reaches the same element through both."""
    loops = {loop for index in (b.offset, *b.indices) for loop in index.variables} - program
    other = Substitution({loop: variable(f"{loop.data}'", 0, extent(loop) - 1).index for loop in loops})
    gaps = [a.address - other(b.address)]
    if (a.offset, a.sizes, a.strides) == (other(b.offset), b.sizes, b.strides):
        axes = [variable(f"d{dim}", 0, size - 1).index for dim, size in enumerate(a.sizes)]
        if _is_one_to_one(a._replace(indices=tuple(axes)).address - a.offset):
            gaps += [i - other(j) for i, j in zip(a.indices, b.indices, strict=True)]
    return any(gap.low > 0 or gap.high < 0 for gap in gaps)


def _in_written_order(write: Store, store: Store, access: Access) -> bool:
    """Whether running all trips of `write` in one group keeps its order with an access that `store` makes."""
    target, others = write.target, [*ancestors(access.op), *ancestors(store.target.op)]
    if not any(op.name == "scf.for" and op in others for op in ancestors(target.op)):
        return True
    # Each trip has its own tile, and both use just that one.
    tiles = [(a.op.parent, a.offset, a.strides, a.anchor, a.op.operands[-1].type) for a in (target, access)]
    return write.scope is store.scope and tiles[0] == tiles[1] and _advances(write)


def _trips(write: Store) -> frozenset[Atom]:
    """The loops that stand for the trips around a store."""
    scope, trips = write.scope, frozenset[Atom]()
    while scope.parent is not None:
        trips, scope = trips | scope.loops[0].variables, scope.parent
    return trips


def _advances(write: Store) -> bool:
    """Whether no two trips of the enclosing loops share any of the store's tile."""
    target = write.target
    shape = access_tile_shape(target.op.operands[-1].type) or ()
    if None in shape:
        return False
    tile = [variable(f"d{dim}", 0, (size or 1) - 1).index for dim, size in enumerate(shape)]
    whole = target._replace(indices=tuple(start + i for start, i in zip(target.anchor, tile, strict=True)))
    return _trips(write) <= whole.address.variables and _is_one_to_one(whole.address)


def shared_buffers(function: ir.Operation, stores: Sequence[Store]) -> set[Buffer]:
    """The arrays through which one of these stores depends on another. All are of one box of programs."""
    order = {op: number for number, op in enumerate([function, *operations(function)[:-1]])}
    shared = set()
    for write in stores:
        target, program = write.target, frozenset().union(*(i.variables for i in write.scope.root.loops))
        if not _is_one_to_one(target.address):
            raise refuse(target.op, "its tiles may overlap, and the scheduler writes them in no fixed order")
        if not free_loops(write.value) <= target.address.variables:
            raise refuse(
                target.op, "it writes one element many times, and the scheduler keeps no order among them"
            )
        for store in stores:
            for access in store.loads if store is write else (*store.loads, store.target):
                if access.buffer is not target.buffer or _apart(target, access, program):
                    continue
                if (
                    store is write
                    and access.address is target.address
                    and _trips(write) <= target.address.variables
                ):
                    continue
                # A group loads where it stores, so no store may come between the source's load and its use.
                is_stale = order[access.op] < order[target.op] <= order[store.target.op]
                if is_stale or not _in_written_order(write, store, access):
                    reason = "the scheduler would reorder it with another access to the same elements"
                    raise refuse(target.op, reason, "write to an array of its own")
                shared.add(target.buffer)
    return shared
