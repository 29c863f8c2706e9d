"""Divides the groups among the cores, and shapes their loops for the scheduler's split between corelets."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from ..index import Atom, Index, constant, variable
from ..values import Buffer
from .groups import Group
from .pieces import Pieces, extent

# The scheduler tiles only a nest of two or more loops. A single loop has all its sticks in the scratchpad.
_LONGEST_UNTILED = 64

# Where the first core's share of an array starts, and the elements from one core's share to the next.
Share = tuple[int, int]


class Nest(NamedTuple):
    """A group, and its parallel loops besides the lanes and the core, outermost first."""

    group: Group
    loops: list[Atom]


def core_of(cores: int) -> Atom:
    return variable("core", 0, cores - 1)


def _share(address: Index, loop: Atom, cores: int) -> Share | None:
    """Which core reaches an element, if the element's address alone tells."""
    step, period = address.factor(loop), address.factor(loop) * extent(loop)
    if step <= 0:
        return None
    inner = [(other, factor) for other, factor in address.terms if other is not loop and factor % period]
    reach = address.const % step + sum(factor * other.high for other, factor in inner)
    if reach >= step or any(factor < 0 for _, factor in inner):
        return None
    return (address.const - address.const % step) % period, period // cores


def _dividing_loops(groups: Sequence[Group], shared: Collection[Buffer], cores: int) -> list[Atom] | None:
    """A loop of each group to divide. Nothing orders the cores, so each must read only what it wrote."""
    shares: dict[Buffer, Share | None] = {}
    chosen: dict[int, Atom] = {}
    for number, group in sorted(enumerate(groups), key=lambda pair: len(pair[1].loops)):
        for loop in (loop for loop in group.loops if extent(loop) % cores == 0):
            wanted = {(b, _share(address, loop, cores)) for b, address in group.addresses if b in shared}
            agreed = dict(wanted) | shares
            if all(share is not None and agreed[buffer] == share for buffer, share in wanted):
                shares, chosen[number] = agreed, loop
                break
        else:
            return None
    return [chosen[number] for number in range(len(groups))]


def among_cores(
    groups: Sequence[Group], shared: Collection[Buffer], most: int, pieces: Pieces
) -> tuple[int, list[Group]]:
    """As many cores as can all run the same groups, and the groups with the core as one of their loops."""
    for cores in range(most if groups else 1, 1, -1):
        if loops := _dividing_loops(groups, shared, cores):
            sizes = [extent(loop) // cores for loop in loops]
            parts = [core_of(cores).index * size + pieces.loop(size) for size in sizes]
            return cores, [g.where({loop: part}) for g, loop, part in zip(groups, loops, parts, strict=True)]
    return 1, list(groups)


def between_corelets(group: Group, core: Atom, corelets: int, pieces: Pieces) -> Iterator[Nest]:
    """The scheduler splits the last loop but one, or the only loop, and fails unless that goes evenly."""
    corelets = max(corelets, 2)  # a long single loop is halved even for one corelet
    loops = [loop for loop in group.loops if loop is not core]
    # An operand can leave out only leading loops; for any other it needs a stride of 0.
    loops.sort(key=lambda loop: -sum(not address.factor(loop) for _, address in group.reads))
    even = [loop for loop in loops if extent(loop) % corelets == 0]
    if loops and not even:
        longest = max(loops, key=extent)
        whole = extent(longest) // corelets * corelets
        left = [constant(position) for position in range(whole, extent(longest))]
        for part in [pieces.loop(whole), *left] if whole else left:
            yield from between_corelets(group.where({longest: part}), core, corelets, pieces)
    elif len(loops) == 1 and _is_long(loops[0], group.summed, corelets):
        outer, inner = pieces.loop(corelets), pieces.loop(extent(loops[0]) // corelets)
        group = group.where({loops[0]: outer * (inner.high + 1) + inner})
        yield Nest(group, [loop for loop in group.loops if loop is not core])
    else:
        if len(loops) > 1 and loops[-2] not in even:
            loops.remove(even[-1])
            loops.insert(-1, even[-1])
        yield Nest(group, loops)


def _is_long(loop: Atom, summed: Atom | None, corelets: int) -> bool:
    return extent(loop) > corelets and extent(loop) * (extent(summed) if summed else 1) > _LONGEST_UNTILED
