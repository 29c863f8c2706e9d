"""Values that programs hand to one another. They run in lockstep, so all partials are there at once."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from mlir import ir

from ...dialects import future_type
from ..affine import read_set
from ..batch import Value, merge, take
from ..elements import Array, Fault, is_float, poison
from ..halves import convert, widen
from ..machine import MAX_COOPERATING_PROGRAMS
from ..program import Decoder, Frame, Function, Rule
from . import floats, integers
from .tensors import reshape, splat


@dataclass(frozen=True, eq=False)
class Future:
    # The producers of each group, and the partials of each (group, producer) that has run.
    producers: dict[int, list[int]]
    partials: dict[tuple[int, int], list[Array]]


def _members(attribute: ir.Attribute, count: int, *symbols: int) -> list[int]:
    """The programs in a set over (tile)[symbols]."""
    tiles = np.arange(count)
    inside = np.broadcast_to(read_set(attribute).contains([tiles, *symbols]), count)
    return list(tiles[inside].tolist())


def _groups(future: ir.Type) -> list[int]:
    described = future_type(future)
    assert described is not None
    groups = read_set(described.groups)
    (span,) = groups.bounds([])
    return [group for group in span[:MAX_COOPERATING_PROGRAMS] if groups.contains([group])]


def _produce(op: ir.Operation, decoder: Decoder) -> Function:
    machine, block = decoder.machine, decoder.region(op)
    machine.run_together()
    attribute = op.attributes["producer_tiles_per_group"]
    producers = {group: _members(attribute, machine.programs, group) for group in _groups(op.results[0].type)}

    def action(frame: Frame) -> Future:
        rows = {program: row for row, program in enumerate(frame.programs.tolist())}
        pairs = [(group, tile) for group, tiles in producers.items() for tile in tiles if tile in rows]
        if not pairs:
            return Future(producers, {})
        inner = frame.narrowed(np.array([rows[tile] for _, tile in pairs]), block.captured)
        found = inner.run(block, [np.array([group for group, _ in pairs])][: len(block.arguments)])
        return Future(
            producers, {pair: [take(x, np.array([at])) for x in found] for at, pair in enumerate(pairs)}
        )

    return action


def _deliver(
    frame: Frame,
    sources: Sequence[tuple[Value, ...] | None],
    combine: Callable[[Array, tuple[Value, ...]], list[Array]],
    junk: list[Array],
) -> list[Value]:
    """Each program's results, combined once for all that share their sources. Without sources: `junk`."""
    groups: dict[tuple[Value, ...] | None, list[int]] = {}
    for row, key in enumerate(sources):
        groups.setdefault(key, []).append(row)
    members = [np.array(rows) for rows in groups.values()]
    found = [junk if key is None else combine(rows, key) for key, rows in zip(groups, members, strict=True)]
    return [merge(parts, members, len(frame.programs)) for parts in zip(*found, strict=True)]


def _junk(op: ir.Operation, decoder: Decoder) -> list[Array]:
    return [splat(poison(decoder.typed(x).dtype), decoder.static_shape(x)) for x in op.results]


def _absent(tile: int) -> Fault:
    return Fault(f"it waits for program {tile}, which never gets here with a partial (deadlock)")


def _collect(op: ir.Operation, decoder: Decoder) -> Function:
    """`inter_tile_reduce`, and `inter_tile_consume`, which has no combiner and so takes one partial."""
    count, junk, attributes = decoder.machine.programs, _junk(op, decoder), op.attributes
    block = decoder.region(op) if len(op.regions) else None
    consumers = attributes["consumer_tiles_per_group"]
    group_of = {tile: g for g in _groups(op.operands[0].type) for tile in _members(consumers, count, g)}
    name = "producer_dependency_per_consumer"
    awaited = {
        tile: set(_members(attributes[name], count, tile, group)) if name in attributes else None
        for tile, group in group_of.items()
    }

    def action(frame: Frame, future: Future, *identities: Array) -> list[Value]:
        def sources(tile: int) -> tuple[tuple[int, int], ...]:
            group, wanted = group_of[tile], awaited[tile]
            return tuple((group, p) for p in future.producers[group] if wanted is None or p in wanted)

        def combine(members: Array, pairs: tuple[tuple[int, int], ...]) -> list[Array]:
            if missing := [pair for pair in pairs if pair not in future.partials]:
                raise _absent(missing[0][1])
            if block is None and len(pairs) != 1:
                raise Fault(f"a consumer has {len(pairs)} producers, but must have exactly one")
            total, *others = [future.partials[pair] for pair in pairs] or [
                [take(x, members) for x in identities]
            ]
            if block is not None:
                inner = frame.narrowed(members, block.captured)
                total = reduce(lambda left, right: inner.run(block, left + right), others, total)
            # A result may lack unit dims of its partial.
            return [reshape(x, like.shape[1:]) for x, like in zip(total, junk, strict=True)]

        keys = [sources(tile) if tile in group_of else None for tile in frame.programs.tolist()]
        return _deliver(frame, keys, combine, junk)

    return action


_COMBINERS: dict[str, tuple[Function, Function]] = {
    "add": (np.add, np.add),
    "mul": (np.multiply, np.multiply),
    "max": (floats.maximum, np.maximum),
    "min": (floats.minimum, np.minimum),
}


def _numbers(attribute: ir.Attribute) -> Mapping[str, int]:
    return {entry.name: ir.IntegerAttr(entry.attr).value for entry in ir.DictAttr(attribute)}


def _triton_sources(op: ir.Operation, programs: int) -> list[tuple[int, ...] | None]:
    """For each program, those whose partials it gets; None if it gets none."""
    attributes = op.attributes
    axis, mode = (ir.StringAttr(attributes[name]).value for name in ("axis", "mode"))
    if mode not in ("all_reduce", "reduce_to_one"):
        raise Fault(f"mode '{mode}' has no published meaning; use all_reduce or reduce_to_one")
    cores = [_numbers(entry) for entry in ir.ArrayAttr(attributes["coreIdToWkSlice"])]
    if len(cores) != programs:
        raise Fault(f"coreIdToWkSlice lists {len(cores)} cores, but the grid has {programs} programs")
    groups: dict[tuple[tuple[str, int], ...], dict[int, int]] = {}
    for tile, core in enumerate(cores):
        groups.setdefault(tuple(item for item in core.items() if item[0] != axis), {})[tile] = core.get(
            axis, 0
        )
    awaited = ir.DictAttr(attributes["depWkSlices"]) if "depWkSlices" in attributes else None
    sources: list[tuple[int, ...] | None] = [None] * programs
    for group in groups.values():
        for tile, index in group.items():
            wanted = list(group.values())
            if awaited is not None and str(index) in awaited:
                wanted = [ir.IntegerAttr(x).value for x in ir.ArrayAttr(awaited[str(index)])]
            if mode == "all_reduce" or index == 0:
                sources[tile] = tuple(other for other, at in group.items() if at in wanted) or None
    return sources


def _triton_reduce(op: ir.Operation, decoder: Decoder) -> Function:
    decoder.machine.run_together()
    sources, junk = _triton_sources(op, decoder.machine.programs), _junk(op, decoder)
    name = ir.StringAttr(op.attributes["combiner"]).value if "combiner" in op.attributes else ""
    block = decoder.region(op) if len(op.regions) and len(op.regions[0].blocks) else None
    if name not in _COMBINERS or block is not None:
        raise Fault(f"its combiner must be one of {', '.join(_COMBINERS)}")

    def join(a: Array, b: Array) -> Array:
        if is_float(a.dtype):
            return convert(_COMBINERS[name][0](widen(a), widen(b)), a.dtype)
        return np.asarray(integers.of_width(_COMBINERS[name][1], a.dtype)(a, b))

    def action(frame: Frame, *operands: Array) -> list[Value]:
        rows = {program: np.array([row]) for row, program in enumerate(frame.programs.tolist())}

        def combine(members: Array, tiles: tuple[int, ...]) -> list[Array]:
            if missing := [tile for tile in tiles if tile not in rows]:
                raise _absent(missing[0])
            return [
                reshape(reduce(join, [take(partial, rows[tile]) for tile in tiles]), like.shape[1:])
                for partial, like in zip(operands, junk, strict=False)
            ]

        return _deliver(frame, [sources[tile] for tile in rows], combine, junk)

    return action


RULES: dict[str, Rule] = {
    "ktdp.inter_tile_produce": _produce,
    "ktdp.inter_tile_reduce": _collect,
    "ktdp.inter_tile_consume": _collect,
    "tt.inter_tile_reduce": _triton_reduce,
}
