"""Index maps: tuples of expressions over numbered loops, and their conversion to and from MLIR."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from . import algebra
from .algebra import Expr, Extents, FloorDiv, Rem
from .layout import Kind, Layout

if TYPE_CHECKING:
    from mlir import ir


_interned: WeakValueDictionary[tuple[int, tuple[Expr, ...]], IndexMap] = WeakValueDictionary()


@dataclass(frozen=True, eq=False, init=False)
class IndexMap:
    """A map from `loops` loop indices to one coordinate per result.

    Equal maps are one object, since maps are the keys of every cache and sympy compares slowly.
    """

    loops: int
    results: tuple[Expr, ...]

    def __new__(cls, loops: int, results: tuple[Expr, ...]) -> IndexMap:
        found = _interned.get((loops, results))
        if found is None:
            found = super().__new__(cls)
            vars(found).update(loops=loops, results=results)
            _interned[loops, results] = found
        return found

    def __reduce__(self) -> tuple[Any, ...]:
        return IndexMap, (self.loops, self.results)

    @staticmethod
    @cache
    def identity(rank: int) -> IndexMap:
        return IndexMap.select(rank, range(rank))

    @staticmethod
    def select(loops: int, chosen: Iterable[int | None]) -> IndexMap:
        """Bare loops; None stands for the constant 0."""
        return IndexMap(loops, tuple(algebra.constant(0) if i is None else algebra.dim(i) for i in chosen))

    @staticmethod
    def of_layout(layout: Layout) -> IndexMap:
        """Logical to physical coordinates."""
        results = []
        for axis in layout.dims:
            source = algebra.dim(axis.source)
            if axis.kind in (Kind.STICK, Kind.LANE):
                results.append((FloorDiv if axis.kind == Kind.STICK else Rem)(source, axis.width))
            else:
                results.append(source if axis.kind == Kind.WHOLE else algebra.constant(0))
        return IndexMap(layout.rank, tuple(results))

    @staticmethod
    def of_reshape(source: Sequence[int | None], result: Sequence[int | None]) -> IndexMap | None:
        """Coordinates in `result` to those of the same row-major element in `source`.

        None where that is not affine: it would multiply or divide by an extent known only at run time.
        """
        old = [dim for dim, extent in enumerate(source) if extent != 1]
        new = [dim for dim, extent in enumerate(result) if extent != 1]
        coordinates = [algebra.constant(0)] * len(source)
        flat = algebra.dim(new[0]) if new else algebra.constant(0)
        for loop in new[1:]:
            if (extent := result[loop]) is None:
                return None
            flat = algebra.total([(flat, extent), (algebra.dim(loop), 1)])
        for dim in reversed(old[1:]):
            if (extent := source[dim]) is None:
                return None
            flat, coordinates[dim] = algebra.floor_divmod(flat, max(extent, 1), tuple(result))
        if old:
            coordinates[old[0]] = flat
        return IndexMap(len(result), tuple(coordinates))

    @staticmethod
    def from_affine(affine_map: ir.AffineMap) -> IndexMap:
        """Symbols become further loops. Raises ValueError for a map that is not quasi-affine."""
        dims = affine_map.n_dims
        results = tuple(from_affine(result, dims) for result in affine_map.results)
        return IndexMap(dims + affine_map.n_symbols, results)

    def to_affine(self, context: ir.Context | None = None) -> ir.AffineMap:
        from mlir import ir

        return ir.AffineMapAttr(ir.Attribute.parse(f"affine_map<{self}>", context)).value

    def compose(self, inner: IndexMap, extents: Extents) -> IndexMap:
        """`self` after `inner`, simplified by the extents of `inner`'s loops."""
        return IndexMap(
            inner.loops, tuple(algebra.substitute(r, inner.results, extents) for r in self.results)
        )

    @cached_property
    def bare(self) -> tuple[int | None, ...]:
        """For each result, the loop that it is, or None for any other expression."""
        return tuple(map(algebra.position, self.results))

    def is_relabelling(self) -> bool:
        """Whether it only reorders or drops loops and inserts zeros."""
        return self._is_relabelling

    @cached_property
    def _is_relabelling(self) -> bool:
        used = [result for result in self.results if result != 0]
        return all(result.is_Symbol for result in used) and len(set(used)) == len(used)

    def inverse(self) -> IndexMap:
        """Of a relabelling. Loops that it drops come back as 0."""
        bare = self.bare
        return IndexMap.select(len(bare), (bare.index(i) if i in bare else None for i in range(self.loops)))

    def __call__(self, *values: Any) -> tuple[Any, ...]:
        return tuple(algebra.evaluate(result, values) for result in self.results)

    def __str__(self) -> str:
        loops = ", ".join(f"d{loop}" for loop in range(self.loops))
        return f"({loops}) -> ({', '.join(map(algebra.text, self.results))})"


def from_affine(expr: ir.AffineExpr, dims: int) -> Expr:
    """An MLIR expression over `dims` dims; its symbols are numbered after them."""
    from mlir import ir

    if isinstance(expr, ir.AffineDimExpr):
        return algebra.dim(ir.AffineDimExpr(expr).position)
    if isinstance(expr, ir.AffineSymbolExpr):
        return algebra.dim(dims + ir.AffineSymbolExpr(expr).position)
    if isinstance(expr, ir.AffineConstantExpr):
        return algebra.constant(ir.AffineConstantExpr(expr).value)
    binary = ir.AffineBinaryExpr(expr)
    left, right = from_affine(binary.lhs, dims), from_affine(binary.rhs, dims)
    if isinstance(expr, ir.AffineAddExpr):
        return algebra.total([(left, 1), (right, 1)])
    if isinstance(expr, ir.AffineMulExpr) and (left.is_Integer or right.is_Integer):
        return left * right
    if isinstance(expr, ir.AffineMulExpr) or not right.is_Integer or right <= 0:
        raise ValueError(f"'{expr}' must multiply by a constant and divide by a positive constant")
    if isinstance(expr, ir.AffineModExpr):
        return Rem(left, right)
    return FloorDiv(left + right - 1 if isinstance(expr, ir.AffineCeilDivExpr) else left, right)
