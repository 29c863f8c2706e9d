"""What `explain` reports: plain data, ready for `dataclasses.asdict`."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class ValueReport:
    """One tensor of the logical program, and the layout that it was given."""

    id: int  # unique within its function
    name: str  # as the source calls it, or the op that makes it
    op: str  # the op that defines it; "argument" for a function's
    location: str  # file:line:col in the MLIR source
    element: str
    shape: tuple[int | None, ...]
    physical_shape: tuple[int | None, ...]
    layout: str  # Layout.parse(layout, shape, 1, allow_any_stick=True) reads it
    reason: str
    operands: tuple[int, ...]  # the values that it is made from


@dataclass(frozen=True)
class LoopReport:
    name: str  # "d0", as in the physical maps
    meaning: str  # "sticks of loop 1", "lanes of loop 1", "loop 0" or "copies"
    iterator: str  # "parallel" or "reduction"
    extent: int | None


@dataclass(frozen=True)
class MapReport:
    """One operand's map: `physical` is `layout` after `logical` after the generic's `split`."""

    operand: int | None  # a ValueReport's id; None for a constant or a fill
    role: str  # "input" or "output"
    logical: str
    layout: str
    physical: str


@dataclass(frozen=True)
class GenericReport:
    location: str
    results: tuple[int, ...]
    body: tuple[str, ...]  # the names of the scalar ops
    loops: tuple[LoopReport, ...]
    split: str  # physical loops to logical loops
    maps: tuple[MapReport, ...]


@dataclass(frozen=True)
class CostReport:
    """Something that the layouts made necessary."""

    kind: str  # "mask", "restickify" or "pad"
    location: str
    value: int | None  # the ValueReport that it applies to
    cause: str
    bytes: int | None  # of the tensor that it passes over, each time it runs; None if dynamic


@dataclass
class FunctionReport:
    name: str
    values: list[ValueReport] = field(default_factory=list)
    generics: list[GenericReport] = field(default_factory=list)
    costs: list[CostReport] = field(default_factory=list)


@dataclass
class Explanation:
    functions: list[FunctionReport] = field(default_factory=list)
