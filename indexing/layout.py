"""Where each logical element of a tensor lies: the `Layout` type."""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

STICK_BYTES = 128


def lanes_of(itemsize: int) -> int:
    """How many elements of that many bytes a stick holds."""
    return max(1, STICK_BYTES // itemsize)


class LayoutError(ValueError):
    """A layout that is malformed, or does not fit the tensor it is stated for."""


class Kind(IntEnum):
    """How a physical dim follows from its logical one. The numbers are the markers' `phys_op` codes."""

    WHOLE = 0
    STICK = 1  # floordiv width
    LANE = 2  # mod width
    SPLAT = 3  # `width` copies of the value


class Axis(NamedTuple):
    """One physical dim. `width` is 0 for a whole dim."""

    source: int
    kind: Kind = Kind.WHOLE
    width: int = 0

    def __str__(self) -> str:
        dim = f"d{self.source}"
        forms = (dim, f"{dim} floordiv {self.width}", f"{dim} mod {self.width}", f"splat {self.width}")
        return forms[self.kind]

    def extent(self, logical: Any) -> Any:
        """The physical extent for a logical one: an int, None if unknown, or anything with arithmetic."""
        if self.kind in (Kind.LANE, Kind.SPLAT):
            return self.width
        if self.kind == Kind.WHOLE or logical is None:
            return logical
        return (logical + (self.width - 1)) // self.width

    def coordinate(self, logical: Any) -> Any:
        """The physical coordinate for a logical one. Readers of a splat use lane 0."""
        if self.kind == Kind.STICK:
            return logical // self.width
        if self.kind == Kind.LANE:
            return logical % self.width
        return logical if self.kind == Kind.WHOLE else logical * 0


class Layout(NamedTuple):
    """A map from logical to physical coordinates, outermost physical dim first.

    `core` is the logical dim that is divided among the cores, if one is.
    """

    dims: tuple[Axis, ...]
    core: int | None = None

    @staticmethod
    def parse(text: str, shape: Sequence[int | None], itemsize: int, allow_any_stick: bool = False) -> Layout:
        """Reads the notation for a tensor of that logical shape and element size in bytes."""
        from .notation import read_layout

        return read_layout(text, tuple(shape), itemsize, allow_any_stick)

    @staticmethod
    def plain(rank: int) -> Layout:
        """Row-major, without sticks."""
        return Layout(tuple(Axis(dim) for dim in range(rank)))

    @staticmethod
    def on(dim: int, rank: int, width: int) -> Layout:
        """The stick on `dim`: stick number first, lane last."""
        whole = (Axis(other) for other in range(rank) if other != dim)
        return Layout((Axis(dim, Kind.STICK, width), *whole, Axis(dim, Kind.LANE, width)))

    @staticmethod
    def default(rank: int, itemsize: int) -> Layout:
        """The layout of a tensor argument or result that states none."""
        return Layout.on(rank - 1, rank, lanes_of(itemsize)) if rank else Layout(())

    @property
    def rank(self) -> int:
        """The logical rank."""
        return sum(axis.kind in (Kind.WHOLE, Kind.STICK) for axis in self.dims)

    @property
    def widths(self) -> dict[int, int]:
        """The lane count of each logical dim that is split into sticks."""
        return {axis.source: axis.width for axis in self.dims if axis.kind == Kind.LANE}

    @property
    def lane(self) -> Axis | None:
        """The innermost lane dim."""
        return next((axis for axis in reversed(self.dims) if axis.kind == Kind.LANE), None)

    def physical_shape(self, shape: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(axis.extent(shape[axis.source]) for axis in self.dims)

    def coordinates(self, indices: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(axis.coordinate(indices[axis.source]) for axis in self.dims)

    def with_widths(self, widths: dict[int, int]) -> Layout:
        """The same order of dims, with other lane counts for some split dims."""
        return self._replace(
            dims=tuple(
                axis._replace(width=widths.get(axis.source, axis.width))
                if axis.kind in (Kind.STICK, Kind.LANE)
                else axis
                for axis in self.dims
            )
        )

    def __str__(self) -> str:
        logical = (f"d{dim} @ core" if dim == self.core else f"d{dim}" for dim in range(self.rank))
        return f"({', '.join(logical)}) -> ({', '.join(map(str, self.dims))})"
