"""The language in which an op's custom syntax is declared once, for both reading and printing.

A format looks like the text that it prints. Spaces matter only for printing.

    $name         the operands of a group          &name         the types of a group
    @name         an attribute, by its kind        &name<!head>  the same, printed without `!head`
    {attrs}       all other attributes             {attributes}  the same, after that keyword
    (? ... ?)     present if its first part is     {region}      the region
    {signature}   `(operand types) -> results`     <<name>>      an element of the op's own
    {types}       the same as one list
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .definition import Group, OpDef, OpText, Unprintable, divide
from .kinds import Kind
from .scanner import Malformed, dictionary_text
from .spellings import read_parameters, unpaired

if TYPE_CHECKING:
    from .reader import Reader

Aliases = Mapping[str, str]


class Element(ABC):
    """A part of a format. `write` takes what it prints out of the op, so what is left over is known."""

    @abstractmethod
    def read(self, reader: Reader, op: OpText) -> None: ...

    @abstractmethod
    def write(self, op: OpText, aliases: Aliases) -> str: ...

    def starts(self, reader: Reader) -> bool:
        """Whether this element is next, when it leads an optional part."""
        return True

    def present(self, op: OpText) -> bool:
        """Whether the op has something for this element to print."""
        return True


class Literal(Element):
    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = re.findall(r"->|\w+|\S", text)

    def read(self, reader: Reader, op: OpText) -> None:
        for token in self.tokens:
            reader.expect(token)

    def write(self, op: OpText, aliases: Aliases) -> str:
        return self.text


@dataclass
class Operands(Element):
    group: Group

    def starts(self, reader: Reader) -> bool:
        return reader.at("%")

    def present(self, op: OpText) -> bool:
        return bool(op.operands[self.group.name])

    def read(self, reader: Reader, op: OpText) -> None:
        if self.group.arity != "*":
            op.operands[self.group.name] = [reader.operand()]
        elif reader.at("%"):
            op.operands[self.group.name] = reader.separated(reader.operand)

    def write(self, op: OpText, aliases: Aliases) -> str:
        return ", ".join(op.operands[self.group.name])


@dataclass
class Types(Element):
    group: Group
    head: str
    counted: bool  # whether the operands, read before, say how many types there are

    def present(self, op: OpText) -> bool:
        return bool(op.types.get(self.group.name))

    def starts(self, reader: Reader) -> bool:
        return not reader.at(")")

    def _one(self, reader: Reader) -> str:
        if self.head and reader.at("<"):
            return read_parameters(reader, self.head)
        if not self.group.arity and reader.take("("):  # as Triton wrote operand types before 2024
            text = reader.type()
            reader.expect(")")
            return text
        return reader.type()

    def read(self, reader: Reader, op: OpText) -> None:
        if self.group.arity != "*":
            op.types[self.group.name] = [self._one(reader)]
        elif self.counted and not op.operands.get(self.group.name):
            op.types[self.group.name] = []
        else:
            op.types[self.group.name] = reader.separated(lambda: self._one(reader))

    def write(self, op: OpText, aliases: Aliases) -> str:
        texts = op.types.pop(self.group.name)
        if self.head == "!ktdp.tile_future":
            return ", ".join(map(unpaired, texts))
        short = self.head.startswith("!tt.")  # ktir-cpu reads some short ktdp types, but all long ones
        return ", ".join([text.removeprefix(self.head) for text in texts] if short else texts)


@dataclass
class Attribute(Element):
    name: str
    kind: Kind

    def starts(self, reader: Reader) -> bool:
        start = reader.end
        try:
            self.kind.read(reader)
        except Malformed:
            return False
        finally:
            reader.move(start)
        return True

    def present(self, op: OpText) -> bool:
        return self.name in op.attributes

    def read(self, reader: Reader, op: OpText) -> None:
        op.attributes[self.name] = self.kind.read(reader)

    def write(self, op: OpText, aliases: Aliases) -> str:
        text = self.kind.write(op.attributes.pop(self.name))
        if text is None:
            raise Unprintable
        return text


@dataclass
class Dictionary(Element):
    """The attributes that no other element prints. `later` names those that elements after it do."""

    keyword: bool
    later: Sequence[str] = ()

    def read(self, reader: Reader, op: OpText) -> None:
        if reader.take("attributes") if self.keyword else reader.at("{"):
            reader.dictionary(op.attributes)

    def write(self, op: OpText, aliases: Aliases) -> str:
        entries = {key: op.attributes.pop(key) for key in list(op.attributes) if key not in self.later}
        return (" attributes " if self.keyword else " ") + dictionary_text(entries) if entries else ""


class Region(Element):
    """A region whose entry block, if it has arguments, carries its own label."""

    def starts(self, reader: Reader) -> bool:
        return reader.at("{")

    def present(self, op: OpText) -> bool:
        return op.region is not None

    def read(self, reader: Reader, op: OpText) -> None:
        op.region = reader.region(op.definition)

    def write(self, op: OpText, aliases: Aliases) -> str:
        region = take_region(op)
        if not op.arguments:
            return region
        label = ", ".join(f"{name}: {type}{location}" for name, type, location in op.arguments)
        indent = region[region.rfind("\n") + 1 : -1]
        return f"{{\n{indent}^bb0({label}):{region[1:]}"


def take_region(op: OpText) -> str:
    region, op.region = op.region, None
    if region is None:
        raise Unprintable
    return region


@dataclass
class Signature(Element):
    """The types of all operands and results, as a function type or as one list."""

    functional: bool

    def read(self, reader: Reader, op: OpText) -> None:
        start = reader.offset
        groups = op.definition.operands
        sizes = [len(op.operands.get(group.name, ())) for group in groups]
        if self.functional:
            inputs = reader.enclosed("(", reader.type)
            reader.expect("->")
            outputs = reader.result_types()
        else:
            listed = reader.separated(reader.type)
            inputs, outputs = listed[: sum(sizes)], listed[sum(sizes) :]
        operand_types, result_types = (
            divide(groups, inputs, sizes),
            divide(op.definition.results, outputs, None),
        )
        if operand_types is None or result_types is None:
            raise Malformed(
                f"expected a type for each of the {sum(sizes)} operands and for each result", start
            )
        op.types = operand_types | result_types

    def write(self, op: OpText, aliases: Aliases) -> str:
        inputs = [text for group in op.definition.operands for text in op.types.pop(group.name)]
        outputs = [text for group in op.definition.results for text in op.types.pop(group.name)]
        if not self.functional:
            return ", ".join(inputs + outputs)
        return f"({', '.join(inputs)}) -> " + (outputs[0] if len(outputs) == 1 else f"({', '.join(outputs)})")


@dataclass
class Optional(Element):
    parts: list[Element]

    def _anchor(self) -> Element:
        return next(part for part in self.parts if not isinstance(part, Literal))

    def _is_next(self, reader: Reader) -> bool:
        first = self.parts[0]
        tokens = first.tokens if isinstance(first, Literal) else []
        start = reader.end
        # A keyword settles it. After mere punctuation, the part that follows must fit too.
        found = all(map(reader.take, tokens)) and (
            any(token[0].isalpha() for token in tokens) or self._anchor().starts(reader)
        )
        reader.move(start)
        return found

    def read(self, reader: Reader, op: OpText) -> None:
        if self._is_next(reader):
            for part in self.parts:
                part.read(reader, op)

    def write(self, op: OpText, aliases: Aliases) -> str:
        return "".join([part.write(op, aliases) for part in self.parts]) if self._anchor().present(op) else ""


_PIECE = re.compile(r"(\(\?.*?\?\)|[$@]\w+|&\w+(?:<![\w.]+>)?|\{[a-z]+\}|<<\w+>>)")


def compile_format(text: str, definition: OpDef) -> list[Element]:
    elements: list[Element] = []
    pieces = _PIECE.split(text)
    for i, piece in enumerate(pieces):
        if i % 2 == 0:
            elements += [Literal(piece)] if piece else []
        elif piece.startswith("(?"):
            elements.append(Optional(compile_format(piece[2:-2], definition)))
        elif piece[0] == "$":
            elements.append(Operands(definition.groups[piece[1:]]))
        elif piece[0] == "@":
            elements.append(Attribute(piece[1:], definition.kinds[piece[1:]]))
        elif piece[0] == "&":
            name, _, head = piece[1:].rstrip(">").partition("<")
            group = definition.groups[name]
            elements.append(Types(group, head, counted=group in definition.operands))
        elif piece in ("{attrs}", "{attributes}"):
            elements.append(Dictionary(piece == "{attributes}", re.findall(r"@(\w+)", "".join(pieces[i:]))))
        elif piece in ("{signature}", "{types}"):
            elements.append(Signature(functional=piece == "{signature}"))
        else:
            elements.append(Region() if piece == "{region}" else definition.custom[piece[2:-2]])
    return elements
