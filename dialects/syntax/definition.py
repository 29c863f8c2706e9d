"""An op's declaration, from which it is read, printed, verified, viewed and built."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

if TYPE_CHECKING:
    from ..ops.parts import Parts
    from .formats import Element
    from .kinds import Kind

T = TypeVar("T")
Texts = dict[str, list[str]]

DYNAMIC = -(2**63)  # an extent that is not known, as MLIR stores it
SEGMENTS = "operandSegmentSizes"
_EXACT_TYPES = ("i32", "i64", "index")


class Unprintable(Exception):
    """The custom form cannot express this op, which then keeps its generic form."""


class Group(NamedTuple):
    """A named run of operands or results."""

    name: str
    arity: str  # "" for one value, "?" for at most one, "*" for any number
    constraint: str  # a type, "=other" for another group's type, or a class of types such as "tensor"

    @property
    def exact_type(self) -> str | None:
        return self.constraint if self.constraint in _EXACT_TYPES or self.constraint[0] == "!" else None


@dataclass
class OpText:
    """One op as pieces of text: what the custom and the generic form have in common."""

    definition: OpDef
    operands: Texts = field(default_factory=dict)
    types: Texts = field(default_factory=dict)
    attributes: dict[str, str] = field(default_factory=dict)
    region: str | None = None  # with its braces, and without the entry block's label
    arguments: list[tuple[str, str, str]] = field(default_factory=list)  # of that block: name, type, location


def _groups(text: str) -> tuple[Group, ...]:
    groups = []
    for word in text.split():
        name, _, constraint = word.partition(":")
        bare = name.rstrip("*?")
        groups.append(Group(bare, name[len(bare) :], constraint or "any"))
    return tuple(groups)


@dataclass
class OpDef:
    """All that we know of an op.

    `signature` lists operands, then `->` and results, each as `name[*|?][:constraint]`. `format` is the
    custom syntax (see `formats`), or None for an op that has only the generic one. A `?` ends the name of
    an attribute that may be absent. `check` runs once the declared constraints hold, and returns a fault.
    """

    name: str
    signature: str
    format: str | None
    attributes: Mapping[str, Kind] = field(default_factory=dict)
    check: Callable[[Parts], str | None] | None = None
    segmented: bool = False  # whether operandSegmentSizes divides the operands among their groups
    infer: Callable[[Texts, Texts], None] | None = None  # given the operands, adds types that go unwritten
    custom: Mapping[str, Element] = field(default_factory=dict)  # what `<<name>>` stands for in the format
    region: bool = False
    terminator: str | None = None  # the op that ends the region, if the custom form leaves it out
    parents: tuple[str, ...] = ()  # of a terminator: the ops whose regions it may end
    contextual: bool = False  # whether `check` looks at other ops

    @cached_property
    def stands_alone(self) -> bool:
        """Whether the op's own types and attributes settle if it is well formed."""
        return not (self.region or self.parents or self.contextual)

    @cached_property
    def operands(self) -> tuple[Group, ...]:
        return _groups(self.signature.partition("->")[0])

    @cached_property
    def results(self) -> tuple[Group, ...]:
        return _groups(self.signature.partition("->")[2])

    @cached_property
    def groups(self) -> dict[str, Group]:
        return {group.name: group for group in self.operands + self.results}

    @cached_property
    def kinds(self) -> dict[str, Kind]:
        return {name.rstrip("?"): kind for name, kind in self.attributes.items()}

    @cached_property
    def elements(self) -> list[Element]:
        from .formats import compile_format

        return compile_format(self.format or "", self)

    def implied_types(self, types: Texts, operands: Texts) -> None:
        """Completes `types` for the groups whose types the custom form does not write."""
        if self.infer:
            self.infer(types, operands)
        for group in self.groups.values():
            if group.name not in types:
                count = len(operands.get(group.name, ())) if group in self.operands else 1
                exact = group.exact_type
                types[group.name] = ([exact] if exact else types.get(group.constraint[1:], [])) * count


def divide(groups: Sequence[Group], items: list[T], sizes: Sequence[int] | None) -> dict[str, list[T]] | None:
    """Shares items out among groups, by `sizes` or else equally. None if they do not fit."""
    if sizes is None:
        open_groups = sum(bool(group.arity) for group in groups)
        share = (len(items) - len(groups) + open_groups) // (open_groups or 1)
        sizes = [share if group.arity else 1 for group in groups]
    if len(sizes) != len(groups) or sum(sizes) != len(items):
        return None
    shares, start = {}, 0
    for group, size in zip(groups, sizes, strict=True):
        if size != 1 and (size < 0 or not group.arity or (group.arity == "?" and size)):
            return None
        shares[group.name] = items[start : start + size]
        start += size
    return shares
