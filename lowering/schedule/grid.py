"""Maps a grid of programs onto the cores. Programs that write parts of one stick get the same core."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import gcd, prod

from ..elements import lanes_of
from ..index import ONE, ZERO, Atom, Index, from_terms, highest, minimum
from ..program import (
    Access,
    Assign,
    Fetch,
    For,
    Function,
    If,
    Names,
    Nest,
    Statement,
    blocks_of,
    copying,
    dealt,
    repeat,
    rewrite,
    walk,
)
from ..values import Buffer
from .staging import Staged, place, stage, window_of
from .tile_plan import Limits

Guards = frozenset[Atom]

# An array is always worth spreading out if its spread form is at most this share of all the arrays.
_SPREAD_SHARE = 8
# About how often the bytes of a spread form cross to or from device memory.
_SPREAD_PASSES = 6


def share_cores(function: Function, limits: Limits) -> tuple[list[int], list[Nest], list[Nest]]:
    """Along each axis, how many programs in a row share a core; and nests to run before and after the kernel.

    Where sharing would idle most cores, the programs may write a copy instead, in which each row or even
    each element starts a stick. The nests make that copy, and gather it up again.
    """
    sizes, before, after = [1] * len(function.ids), [], []
    wanted = min(limits.cores, prod(var.high + 1 for var in function.ids))
    for arrays, cluster in _clusters(function.body, function.loads, function.ids).items():
        count = prod(-(-(var.high + 1) // size) for var, size in zip(function.ids, cluster, strict=True))
        if 2 * count <= wanted and (
            copies := _spread(function, arrays, _worth(function, limits, count, wanted))
        ):
            before.append(copies[0])
            after.append(copies[1])
        else:
            sizes = [
                max(pair) if max(pair) % min(pair) == 0 else 1 << 62
                for pair in zip(sizes, cluster, strict=True)
            ]
    return sizes, before, after


def _worth(function: Function, limits: Limits, few: int, many: int) -> float:
    """The size in bytes up to which a copy pays, if it lets `many` cores work instead of `few`."""
    work, device = function.interface.work, limits.device
    assert work
    saved = work.operations / device.corelets * (1 / few - 1 / many)
    return max(work.bytes / _SPREAD_SHARE, saved * device.memory_bandwidth / _SPREAD_PASSES)


def _staged(access: Access) -> Staged:
    return stage(access.buffer, window_of(access.indices, access.loops)[0], Names(), "")


def _written_box(stores: Sequence[Access]) -> tuple[int, ...] | None:
    """A shape that holds all that the stores write, if each of its elements has memory of its own."""
    buffer = stores[0].buffer
    assert buffer.placement
    windows = [window_of(store.indices, store.loops)[0] for store in stores]
    shape = tuple(
        min(size, max(1, *(highest(each.origin[dim] + each.extents[dim]) for each in windows)))
        for dim, size in enumerate(buffer.shape)
    )
    span = 1
    for stride, size in sorted(zip((each.const for each in buffer.placement.strides), shape, strict=True)):
        if size > 1 and stride < span and buffer.placement.stick_stride is None:
            return None
        span += stride * (size - 1)
    return shape if buffer.backed is None or buffer.placement.offset.const + span <= buffer.backed else None


def _copy_for(stores: Sequence[Access], names: Names) -> Buffer | None:
    """The most compact buffer in which these stores share no stick, if there is one."""
    if (shape := _written_box(stores)) is None:
        return None
    for sparse in (False, True):
        copy = names.buffer(stores[0].buffer.element, shape)
        copy.sparse, copy.shared = sparse, True
        place(copy, ZERO)
        if all(_staged(store._replace(buffer=copy)).leading for store in stores):
            return copy
    return None


def _spread(function: Function, arrays: int, worth: float) -> tuple[Nest, Nest] | None:
    guarded = [(store, guards) for store, guards in _stores(function.body) if _arrays(store) & arrays]
    stores = [store for store, _ in guarded]
    dense = stores[0].buffer
    assert dense.placement
    place_of = dense.shape, dense.address, dense.placement, dense.element
    if (
        any(
            (s.buffer.shape, s.buffer.address, s.buffer.placement, s.buffer.element) != place_of
            for s in stores
        )
        or any(_arrays(load) & arrays for load in function.loads)
        or any(each.terms for each in (dense.placement.offset, *dense.placement.strides))
        or not all(_varies(*each, var, set()) for each in guarded for var in function.ids if var.high)
    ):
        return None
    spread = _copy_for(stores, function.names)
    if spread is None or spread.reserved > worth:
        return None

    def to_spread(statement: Statement) -> list[Statement]:
        if isinstance(statement, Nest) and any(
            statement.outputs[0].buffer is store.buffer for store in stores
        ):
            outputs = (statement.outputs[0]._replace(buffer=spread),)
            return [replace(statement, outputs=outputs, in_place=not spread.sparse)]
        return [statement]

    rewrite(function.body, to_spread)
    return copying(dense, spread), copying(spread, dense, in_place=True)


def _arrays(access: Access) -> int:
    return access.buffer.placement.arrays if access.buffer.placement else 0


def _stores(body: Sequence[Statement], guards: Guards = frozenset()) -> Iterator[tuple[Access, Guards]]:
    """Each write to an array of the user's, with the variables of the conditions that it is under."""
    for statement in body:
        if isinstance(statement, Nest):
            for out in statement.outputs:
                if out.buffer.external:
                    yield Access(out.buffer, out.indices, statement.parallel), guards
        for block in blocks_of(statement):
            yield from _stores(
                block, guards | statement.condition.variables if isinstance(statement, If) else guards
            )


def _clusters(body: list[Statement], loads: Sequence[Access], ids: Sequence[Atom]) -> dict[int, list[int]]:
    """For each set of written arrays: along each axis, how many programs in a row must share a core."""
    # The analysis cannot see into these, so it trusts that they differ between programs.
    hidden = {
        each.var
        for each in walk(body)
        if isinstance(each, Assign | Fetch)
        or (isinstance(each, For) and (each.start, each.step) != (ZERO, ONE))
    }
    stores = list(_stores(body))
    found = {}
    for arrays in dict.fromkeys(_arrays(store) for store, _ in stores):
        own = [(store, guards) for store, guards in stores if _arrays(store) & arrays]
        read = [load for load in loads if _arrays(load) & arrays]
        if all(_staged(store).whole if read else _staged(store).leading for store, _ in own):
            found[arrays] = [
                1 if all(_varies(*each, var, hidden) for each in own) else var.high + 1 for var in ids
            ]
        else:
            accesses = [*(store for store, _ in own), *read]
            found[arrays] = [_cluster(accesses, var) for var in ids]
    return found


def _varies(store: Access, guards: Guards, var: Atom, hidden: set[Atom]) -> bool:
    """False if programs that differ only in `var` write the very same elements."""
    assert store.buffer.placement
    used = guards.union(store.buffer.placement.offset.variables, *(i.variables for i in store.indices))
    return var in used or not hidden.isdisjoint(used)


def _cluster(accesses: Sequence[Access], var: Atom) -> int:
    """The least run of programs such that the number of its run follows from any stick that one touches."""
    common = set.intersection(*(set(_digits(access, var)) for access in accesses))
    return min((key[0] for key in common), default=var.high + 1)


def _digits(access: Access, var: Atom) -> Iterator[tuple[int, ...]]:
    """The ways in which `var` is a digit of the accessed position: the cluster, then what fixes the digit."""
    buffer, placement = access.buffer, access.buffer.placement
    assert placement
    lanes, strides = lanes_of(buffer.element), placement.strides
    shape = hash((buffer.address, buffer.itemsize, *(each.order for each in strides)))
    views = []
    if placement.offset.divisor % lanes == 0 and var not in placement.offset.variables:
        for dim, (index, stride) in enumerate(zip(access.indices, strides, strict=True)):
            outer = (each for other, each in enumerate(strides) if other != dim and each.high >= stride.low)
            if all(each.divisor % lanes == 0 for each in outer):
                views.append((index, stride.divisor, hash((shape, dim, placement.offset.order))))
    terms = [index * stride for index, stride in zip(access.indices, strides, strict=True)]
    if placement.stick_stride is not None:
        terms[-1] = access.indices[-1] // lanes * placement.stick_stride + access.indices[-1] % lanes
    views.append((sum(terms, placement.offset), 1, hash((buffer.address, buffer.itemsize))))
    for position, pitch, name in views:
        unit = position.factor(var)
        if unit > 0 and position.is_linear_in(var):
            # position = unit * var + low + a multiple of period, where 0 <= low < unit
            rest = position - var.index * unit
            high = [term for term in rest.terms if abs(term[1]) >= unit * (var.high + 1)]
            period, low = gcd(*(factor for _, factor in high)), rest - from_terms(high)
            apart = not period or (period >= unit * (var.high + 1) and period * pitch % lanes == 0)
            if apart and low.low >= 0 and highest(low) < unit:
                yield lanes // gcd(lanes, unit * pitch), name, unit, period


def distribute(
    body: list[Statement], ids: Sequence[Atom], sizes: Sequence[int], core: Index, cores: int, names: Names
) -> tuple[list[Statement], int]:
    """Runs `body` for every program, in clusters of these sizes. Also gives the number of cores."""
    sizes = [min(size, var.high + 1) for size, var in zip(sizes, ids, strict=True)]
    counts = [-(-(var.high + 1) // size) for size, var in zip(sizes, ids, strict=True)]
    cluster = names.counter(prod(counts))
    for dim, (var, size) in enumerate(zip(ids, sizes, strict=True)):
        first = cluster.index // prod(counts[:dim]) % counts[dim] * size
        member = names.counter(size)
        body = repeat(member, minimum(size, var.high + 1 - first), [Assign(var, first + member.index), *body])
    return (dealt(cluster, core, cores, body) if cluster.high else body), min(cores, cluster.high + 1)
