"""Tensor values, held as formulas until something needs them in memory. That is elementwise fusion."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple

from mlir import ir

from ...indexing import Kind, Layout
from ..elements import FLOATS
from ..index import ONE, ZERO, Index, Substitution, at_least, below, constant, equal, minimum, recombined
from ..program import Fetch, Loop, Names, Nest, Output, Statement, axis
from ..values import Buffer, Indices, Node, accesses, const, index_node, read, select, substitute
from .arithmetic import bounds
from .nests import simplified


class Hint(NamedTuple):
    """What a layout says about physical dims. Any hint is correct; a true one keeps accesses linear."""

    pair: tuple[int, int] | None = None  # a stick dim and its lane dim
    core: int | None = None


NO_HINT = Hint()


@lru_cache(maxsize=1024)
def layout_of(text: str) -> Layout:
    logical = text.partition("->")[0].strip("() ")
    return Layout.parse(text, [None] * (logical.count(",") + 1 if logical else 0), 1, allow_any_stick=True)


def hint_of(text: str | None, sizes: Sequence[int | None]) -> Hint:
    if text is None or len((layout := layout_of(text)).dims) != len(sizes):
        return Hint()
    dims, lane, pair = layout.dims, layout.lane, None
    if lane is not None and sizes[dims.index(lane)] == lane.width:
        pair = dims.index(lane._replace(kind=Kind.STICK)), dims.index(lane)
    divided = (n for n, dim in enumerate(dims) if dim.source == layout.core and dim.kind <= Kind.STICK)
    return Hint(pair, next(divided, None))


class Storage(NamedTuple):
    """A buffer that holds a tensor. Each of its dims is one physical dim, or a stick and a lane dim."""

    buffer: Buffer
    dims: tuple[tuple[int, ...], ...]
    width: int = 0  # of the lane dim

    def indices(self, coordinates: Sequence[Index]) -> Indices:
        return tuple(
            coordinates[dim[0]]
            if len(dim) == 1
            else recombined(coordinates[dim[0]] * self.width + coordinates[dim[1]])
            for dim in self.dims
        )

    def stacked(self, count: int) -> Storage:
        """Turns a new buffer into one that all programs share, with a dim in front and sticks per row."""
        self.buffer.shape, self.buffer.core = (count, *self.buffer.shape), None
        self.buffer.shared, self.buffer.sparse = True, not self.dims
        return self._replace(dims=((0,), *(tuple(dim + 1 for dim in each) for each in self.dims)))


class Patch(NamedTuple):
    source: Tensor
    offsets: Indices
    strides: tuple[int, ...]


@dataclass(frozen=True)
class Tensor:
    """`value` is the element at the coordinates `axis(dim, size)`; None if any value will do.

    Reading outside `extents` is allowed, and gives anything. With a `storage`, the tensor is also that
    buffer's contents with `patches` applied, and `owner` is the value that the buffer was made for.
    """

    element: str
    sizes: tuple[int, ...]
    extents: Indices
    value: Node | None
    hint: Hint = NO_HINT
    storage: Storage | None = None
    patches: tuple[Patch, ...] = ()
    owner: ir.Value | None = None

    @staticmethod
    def of(element: str, sizes: Sequence[int], value: Node | None, hint: Hint = NO_HINT) -> Tensor:
        return Tensor(element, tuple(sizes), tuple(map(constant, sizes)), value, hint)

    @property
    def coordinates(self) -> Indices:
        return coordinates_of(self.sizes)

    @property
    def loops(self) -> list[Loop]:
        return [Loop(axis(dim, size), self.extents[dim]) for dim, size in enumerate(self.sizes)]

    @property
    def weight(self) -> int:
        return self.value.weight if self.value else 0

    def at(self, coordinates: Sequence[Index]) -> Node:
        if self.value is None:
            return const(0, self.element)
        change = Substitution({axis(dim, size): coordinates[dim] for dim, size in enumerate(self.sizes)})
        return substitute([self.value], change)[0] if change.values else self.value

    def within(self, storage: Storage) -> Tensor:
        """A tensor of this shape whose elements are those of `storage`."""
        value = read(storage.buffer, storage.indices(self.coordinates))
        return replace(self, value=value, storage=storage, patches=(), owner=None)

    def sliced(
        self, offsets: Indices, sizes: Sequence[int], extents: Indices, strides: Sequence[int]
    ) -> Tensor:
        inside = coordinates_of(sizes)
        value = self.value and self.at([o + i * s for o, i, s in zip(offsets, inside, strides, strict=True)])
        pair = self.hint.pair
        hint = (
            self.hint
            if pair is None or sizes[pair[1]] == self.sizes[pair[1]]
            else self.hint._replace(pair=None)
        )
        return Tensor(self.element, tuple(sizes), extents, value, hint)

    def patched(self, patch: Patch, where: str) -> Tensor:
        source, inside, coordinates = patch.source, ONE, []
        for position, offset, stride, extent in zip(
            self.coordinates, patch.offsets, patch.strides, source.extents, strict=True
        ):
            step = (position - offset) * (1 if stride > 0 else -1)
            coordinates.append(step // abs(stride))
            for condition in (at_least(step), below(coordinates[-1], extent), equal(step % abs(stride), 0)):
                inside = minimum(inside, condition)
        value = source.value and source.at(coordinates)
        if self.value is not None:
            value = select(index_node(inside, "i1"), value or self.value, self.value, where)
        hint = self.hint if self.hint.pair or not source.hint.pair else source.hint
        if hint.pair and self.sizes[hint.pair[1]] != source.sizes[hint.pair[1]]:
            hint = self.hint
        return replace(self, value=value, hint=hint, patches=(*self.patches, patch) if self.storage else ())


def coordinates_of(sizes: Sequence[int]) -> Indices:
    return tuple(axis(dim, size).index for dim, size in enumerate(sizes))


@dataclass
class Builder:
    """Appends statements to the block that is being read."""

    names: Names
    out: list[Statement] = field(default_factory=list)
    times: float = 1  # how often the block is sure to run

    @staticmethod
    def block() -> list[Statement]:
        return []

    @contextmanager
    def inside(self, block: list[Statement], times: float = 1) -> Iterator[None]:
        outer = self.out, self.times
        self.out, self.times = block, self.times * times
        yield
        self.out, self.times = outer

    def allocate(self, like: Tensor) -> Storage:
        sizes, (pair, core) = like.sizes, like.hint
        if pair is not None and 1 in (sizes[pair[0]], sizes[pair[1]]):
            pair = None
        dims = tuple(
            pair if pair and dim == pair[1] else (dim,)
            for dim, size in enumerate(sizes)
            if size != 1 and not (pair and dim == pair[0])
        )
        width = sizes[pair[1]] if pair else 0
        buffer = self.names.buffer(like.element, [sizes[d[0]] * (width if d == pair else 1) for d in dims])
        buffer.core = next((number for number, dim in enumerate(dims) if core in dim), None)
        return Storage(buffer, dims, width)

    def nest(
        self, loops: Sequence[Loop], outputs: Sequence[Output], where: str, in_place: bool = False
    ) -> None:
        if all(loop.extent.high > 0 for loop in loops):
            kept = tuple(loop for loop in loops if loop.extent is not ONE)
            self.out.append(simplified(Nest(kept, tuple(outputs), where, in_place)))

    def write(self, storage: Storage, tensor: Tensor, where: str) -> None:
        if tensor.value is not None:
            self.nest(
                tensor.loops,
                [Output(storage.buffer, storage.indices(tensor.coordinates), tensor.value)],
                where,
            )

    def write_patch(self, storage: Storage, patch: Patch, where: str) -> None:
        source = patch.source
        if source.value is not None:
            spots = [
                o + i * s for o, i, s in zip(patch.offsets, source.coordinates, patch.strides, strict=True)
            ]
            self.nest(
                source.loops, [Output(storage.buffer, storage.indices(spots), source.value)], where, True
            )

    def copy(self, tensor: Tensor, where: str) -> Tensor:
        """The tensor, in a new buffer."""
        storage = self.allocate(tensor)
        self.write(storage, tensor, where)
        if tensor.value is not None and tensor.element not in FLOATS:
            storage.buffer.bounds = bounds(tensor.value)
        return tensor.within(storage)

    def fetch(self, value: Node, where: str) -> Index:
        """An integer that depends on data, as a variable."""
        if value.op in ("const", "index"):
            return value.data if value.op == "index" else constant(bounds(value)[0])
        if value.op != "read":
            value = self.copy(Tensor.of(value.type, (), value), where).at(())
        var = self.names.variable(*bounds(value))
        self.out.append(Fetch(var, value.data[0], value.data[1], where))
        return var.index

    def overwrite(self, targets: Sequence[tuple[Storage, Tensor]], where: str) -> None:
        """Gives each storage its tensor, as if all at once: the tensors may be formulas of the storages."""
        updates: list[tuple[Storage, Patch]] = []
        written: set[Buffer] = set()
        for storage, tensor in targets:
            whole = Patch(tensor, (ZERO,) * len(tensor.sizes), (1,) * len(tensor.sizes))
            for patch in tensor.patches if tensor.storage == storage else (whole,):
                # Only a nest that reads each element just before it writes that one may work in place.
                own = storage.indices(tensor.coordinates) if patch is whole else None
                reads = accesses([patch.source.value] if patch.source.value else [])
                if any(b in written or (b is storage.buffer and indices != own) for b, indices in reads):
                    patch = patch._replace(source=self.copy(patch.source, where))
                updates.append((storage, patch))
                written.add(storage.buffer)
        for storage, patch in updates:
            self.write_patch(storage, patch, where)
