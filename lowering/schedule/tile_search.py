"""Finds tile sizes with a small model of the machine. It works on numbers alone, so results are cached."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache, lru_cache, partial
from math import inf, prod
from typing import NamedTuple

from ...dialects import Device
from ..index import Atom, Index, Substitution, split, variable
from ..values import Placement
from .staging import rows_of

# Cycles that starting a nest is taken to cost. They break ties in favour of fewer, larger tiles.
_OVERHEAD = 24
# With fewer results than this in a tile, a contraction cannot fill its block of registers.
_BLOCK_VECTORS = 16
# Cores are left idle only for a gain that the model is sure of.
_CLEAR_GAIN = 0.98
NO_KNOB = -1


class Knob(NamedTuple):
    """A tile size to choose: `least` times a power of 2, or the whole `size`."""

    size: int
    least: int
    # Knobs of inner loops that must be whole before this one may pass 1, for a reduction to stay in order.
    after: tuple[int, ...] = ()


class Work(NamedTuple):
    """A nest: its loops as (knob, size, is a reduction), and the cycles that one vector takes."""

    loops: tuple[tuple[int, int, bool], ...]
    cycles: int
    lanes: int
    contracts: bool


class Use(NamedTuple):
    """A window of a buffer. `knobs` pairs each variable of `indices` with its knob."""

    indices: tuple[Index, ...]
    knobs: tuple[tuple[Atom, int], ...]
    placement: Placement | None  # None if it never leaves the scratchpad
    lanes: int
    aligned: bool
    written: bool
    chunks: tuple[int, ...]  # the knobs that cut its nest into chunks


class Problem(NamedTuple):
    """The first `axes` knobs cut the group into tiles. The rest cut a nest's other loops into chunks."""

    knobs: tuple[Knob, ...]
    axes: int
    divided: int  # the axis that alone is dealt out to the cores, or NO_KNOB for all of them
    nests: tuple[Work, ...]
    uses: tuple[Use, ...]
    cores: int
    budget: int  # bytes of scratchpad
    device: Device


class Choice(NamedTuple):
    cycles: float
    tiles: tuple[int, ...]
    cores: int
    double: bool  # whether there is room for a second copy of the windows that last a whole tile


class _Movement(NamedTuple):
    """What a tiling holds and moves, in sticks."""

    room: int
    second_copies: int  # the part of `room` that a tile can do without
    traffic: int  # of all cores
    staged: int  # by one tile
    ends: int  # one tile's first loads and last stores


@lru_cache(maxsize=4096)
def search(problem: Problem) -> Choice:
    """Improves on the smallest tile while it can. The cycles are infinite if even that does not fit."""
    rate = cache(partial(_rate, problem, cores=problem.cores))
    least = rate(tuple(min(knob.least, knob.size) for knob in problem.knobs))
    best = _climb(problem, least, rate, leaps=True)
    if any(nest.contracts for nest in problem.nests):
        # A whole reduction loop pays at first, but may leave no room for tiles that reuse their operands.
        best = min(best, _climb(problem, _climb(problem, least, rate, leaps=False), rate, leaps=True))
    # Where memory is the limit, fewer cores load fewer copies of what all tiles share.
    while best.cores > 1 and problem.divided == NO_KNOB:
        fewer = _rate(problem, best.tiles, best.cores // 2)
        if fewer.cycles >= best.cycles * _CLEAR_GAIN:
            break
        best = fewer
    return best


def _climb(problem: Problem, best: Choice, rate: Callable[[tuple[int, ...]], Choice], leaps: bool) -> Choice:
    while best.cycles < inf:
        found = min([best, *map(rate, _larger(problem, best.tiles, leaps))])
        if found.cycles >= best.cycles:
            trades = (
                each for less in _smaller(problem, best.tiles) for each in _larger(problem, less, leaps)
            )
            found = min([best, *map(rate, trades)])
        if found.cycles >= best.cycles:
            break
        best = found
    return best


def _larger(problem: Problem, tiles: tuple[int, ...], leaps: bool) -> Iterator[tuple[int, ...]]:
    """Each knob one step up. With `leaps`, a chunk may also become its whole loop at once."""
    for number, (knob, tile) in enumerate(zip(problem.knobs, tiles, strict=True)):
        if tile < knob.size and all(tiles[each] == problem.knobs[each].size for each in knob.after):
            if number != problem.divided or -(-knob.size // (2 * tile)) >= problem.cores:
                yield *tiles[:number], min(2 * tile, knob.size), *tiles[number + 1 :]
            if leaps and number >= problem.axes:
                yield *tiles[:number], knob.size, *tiles[number + 1 :]


def _smaller(problem: Problem, tiles: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    """Each axis one step down, which makes room for a step up elsewhere."""
    for number, knob in enumerate(problem.knobs[: problem.axes]):
        if tiles[number] > knob.least:
            steps = ((tiles[number] - 1) // knob.least).bit_length() - 1
            yield *tiles[:number], knob.least << steps, *tiles[number + 1 :]


def _rate(problem: Problem, tiles: tuple[int, ...], cores: int) -> Choice:
    device = problem.device
    counts = [-(-knob.size // tile) for knob, tile in zip(problem.knobs, tiles, strict=True)]
    total = prod(counts[: problem.axes])
    shares = total if problem.divided == NO_KNOB else counts[problem.divided]
    busy = min(cores, shares)
    waves = -(-shares // busy) * (total // shares)
    moved, budget = _movement(problem, tiles, counts, busy), problem.budget // device.stick_bytes
    if moved is None or moved.room - moved.second_copies > budget:
        return Choice(inf, tiles, cores, False)

    steps, compute = 1, moved.staged / 4
    for nest in problem.nests:
        chunks = prod(counts[knob] for knob, _, _ in nest.loops if knob >= problem.axes)
        compute += chunks * (_OVERHEAD + _compute(nest, tiles, chunks > 1, device.corelets))
        steps = max(steps, chunks)
    compute, steps = compute * waves, steps * waves
    per_stick = device.stick_bytes / min(device.memory_bandwidth, busy * device.transfer_bandwidth)
    memory, latency, double = moved.traffic * per_stick, 2 * device.memory_latency, moved.room <= budget
    # Nothing overlaps the first loads and the last stores, nor, if memory is the limit, one step's compute.
    overlapped = max(compute + moved.ends * busy * per_stick, memory + compute / steps, latency * steps)
    cycles = overlapped if double else max(overlapped, memory + compute)
    return Choice(cycles + (compute + memory) / 50 + latency, tiles, cores, double)


def _movement(problem: Problem, tiles: Sequence[int], counts: Sequence[int], cores: int) -> _Movement | None:
    """None if the tile cannot be written back, since its own rows may share sticks."""
    room = second_copies = traffic = staged = ends = 0
    total = prod(counts[: problem.axes])
    for use in problem.uses:
        knobs = [knob for _, knob in use.knobs if knob != NO_KNOB]
        sticks, overlapping = _sticks(use, tuple([tiles[knob] for knob in knobs]))
        if use.placement is None:
            room += sticks
            continue
        if overlapping and use.written:
            return None
        last = max([knob for knob in knobs if counts[knob] > 1], default=NO_KNOB)
        chunks = prod(counts[knob] for knob in use.chunks) if last >= problem.axes else 1
        room += sticks if last == NO_KNOB else 2 * sticks
        second_copies += sticks if NO_KNOB < last < problem.axes else 0
        traffic += sticks * (cores if last == NO_KNOB and not use.written else total * chunks)
        staged, ends = staged + sticks * chunks, ends + sticks
    return _Movement(room, second_copies, traffic, staged, ends)


@lru_cache(maxsize=4096)
def _sticks(use: Use, tiles: tuple[int, ...]) -> tuple[int, bool]:
    """How many a window takes with these tiles along its knobs, and whether its rows may share one."""
    given = iter(tiles)
    steps = {
        var: var.high + 1 if knob == NO_KNOB else min(next(given), var.high + 1) for var, knob in use.knobs
    }
    sizes = tuple(_span(index, steps) for index in use.indices)
    if use.placement is None:
        return -(-prod(sizes) // use.lanes), False
    residue = 0 if use.aligned else use.lanes - 1
    rows = rows_of(use.placement, sizes, use.lanes, residue)
    return prod(rows.sticks(sizes, use.lanes, residue)), rows.overlapping


def _compute(nest: Work, tiles: Sequence[int], chunked: bool, corelets: int) -> float:
    sizes = [
        (size if knob == NO_KNOB else min(size, tiles[knob]), reduction)
        for knob, size, reduction in nest.loops
    ]
    results = prod(size for size, reduction in sizes if not reduction)
    volume = prod(size for size, _ in sizes)
    best = float(volume * nest.cycles)
    for size, reduction in sizes:
        share = -(-size // nest.lanes) / size
        independent = results if reduction else results * share
        cycles = volume * share * nest.cycles + (results * 12 if reduction else independent * chunked * 2)
        if nest.contracts and independent < _BLOCK_VECTORS:
            cycles *= 2 - independent / _BLOCK_VECTORS
        best = min(best, cycles / min(corelets, independent))
    return best


def _span(index: Index, steps: dict[Atom, int]) -> int:
    if not index.depth:
        return 1 + sum(abs(factor) * (steps.get(var, 1) - 1) for var, factor in index.terms)
    return _nonlinear_span(index, tuple(item for item in steps.items() if item[0] in index.variables))


@lru_cache(maxsize=4096)
def _nonlinear_span(index: Index, tiles: tuple[tuple[Atom, int], ...]) -> int:
    inner = {var: variable(var.data, 0, size - 1) for var, size in tiles}
    outer = {var: variable(f"{var.data}'", 0, var.high // size).index * size for var, size in tiles}
    tiled = Substitution({var: outer[var] + inner[var].index for var in inner})(index)
    return split(tiled, frozenset(inner.values()))[1].high + 1
