"""Finds tile sizes with a small model of the machine. It works on numbers alone, so results are cached."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache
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
    chunks: tuple[int, ...]  # the knobs of its nest's reductions


class Problem(NamedTuple):
    """The first `axes` knobs cut the group into tiles. The rest cut reductions into chunks within a tile."""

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


@lru_cache(maxsize=4096)
def search(problem: Problem) -> Choice:
    """Grows the smallest tile while that pays. The cycles are infinite if even that does not fit."""
    tiles = tuple(min(knob.least, knob.size) for knob in problem.knobs)
    best = Choice(_cycles(problem, tiles), tiles)
    while best.cycles < inf:
        grown = min(
            (Choice(_cycles(problem, each), each) for each in _larger(problem, best.tiles)), default=best
        )
        if grown.cycles >= best.cycles:
            break
        best = grown
    return best


def _larger(problem: Problem, tiles: tuple[int, ...]) -> Iterator[tuple[int, ...]]:
    for number, knob in enumerate(problem.knobs):
        if tiles[number] < knob.size and all(tiles[each] == problem.knobs[each].size for each in knob.after):
            for size in sorted(
                {min(2 * tiles[number], knob.size), knob.size if number >= problem.axes else 0} - {0}
            ):
                grown = (*tiles[:number], size, *tiles[number + 1 :])
                if number != problem.divided or -(-knob.size // size) >= min(
                    problem.cores, -(-knob.size // tiles[number])
                ):
                    yield grown


def _cycles(problem: Problem, tiles: tuple[int, ...]) -> float:
    device = problem.device
    counts = [-(-knob.size // tile) for knob, tile in zip(problem.knobs, tiles, strict=True)]
    total = prod(counts[: problem.axes])
    shares = total if problem.divided == NO_KNOB else counts[problem.divided]
    cores = min(problem.cores, shares)
    waves = -(-shares // cores) * (total // shares)

    room = first = last = traffic = staged = 0
    for use in problem.uses:
        knobs = dict(use.knobs)
        sizes = [_span(index, knobs, tiles, counts) for index in use.indices]
        if use.placement is None:
            room += -(-prod(sizes) // use.lanes)
            continue
        residue = 0 if use.aligned else use.lanes - 1
        rows = rows_of(use.placement, sizes, use.lanes, residue)
        if rows.overlapping and use.written:
            return inf
        sticks = prod(rows.sticks(sizes, use.lanes, residue))
        moving = [knob for knob in knobs.values() if knob != NO_KNOB and counts[knob] > 1]
        chunks = (
            prod(counts[knob] for knob in use.chunks)
            if max(moving, default=0) >= problem.axes and moving
            else 1
        )
        room += sticks * (2 if moving else 1)
        traffic += sticks * (total * chunks if moving or use.written else cores)
        staged += sticks * chunks
        first, last = (first, last + sticks) if use.written else (first + sticks, last)
    if room * device.stick_bytes > problem.budget:
        return inf

    steps, compute = 1, float(staged) / 4
    for nest in problem.nests:
        chunks = prod(counts[knob] for knob, _, reduction in nest.loops if reduction and knob != NO_KNOB)
        compute += chunks * (_OVERHEAD + _compute(nest, tiles, chunks > 1, device.corelets))
        steps = max(steps, chunks)
    compute, steps = compute * waves, steps * waves
    per_stick = device.stick_bytes / min(device.memory_bandwidth, cores * device.transfer_bandwidth)
    memory = traffic * per_stick
    # Nothing overlaps the first loads and the last stores, nor, if memory is the limit, one step's compute.
    ends = (first + last) * cores * per_stick
    latency = 2 * device.memory_latency
    return max(compute + ends, memory + compute / steps, latency * steps) + (compute + memory) / 50 + latency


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


def _span(index: Index, knobs: dict[Atom, int], tiles: Sequence[int], counts: Sequence[int]) -> int:
    def size_of(var: Atom) -> int:
        knob = knobs.get(var)
        return 1 if knob is None else var.high + 1 if knob == NO_KNOB else min(tiles[knob], var.high + 1)

    if not index.depth:
        return 1 + sum(abs(factor) * (size_of(var) - 1) for var, factor in index.terms)
    return _nonlinear_span(index, tuple((var, size_of(var)) for var in knobs if var in index.variables))


@lru_cache(maxsize=4096)
def _nonlinear_span(index: Index, tiles: tuple[tuple[Atom, int], ...]) -> int:
    inner = {var: variable(var.data, 0, size - 1) for var, size in tiles}
    outer = {var: variable(f"{var.data}'", 0, var.high // size).index * size for var, size in tiles}
    tiled = Substitution({var: outer[var] + inner[var].index for var in inner})(index)
    return split(tiled, frozenset(inner.values()))[1].high + 1
