"""Pieces of custom syntax that the format language has no word for."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

from .definition import DYNAMIC, OpText, Unprintable
from .formats import Aliases, Dictionary, Element, take_region
from .kinds import NAME
from .scanner import INTEGER, OPERAND, SSA_NAME, Malformed, Scanner

if TYPE_CHECKING:
    from .reader import Reader

_SUBSCRIPT_OPERAND = re.compile(rf"symbol\s*\(\s*({OPERAND.pattern})\s*\)|({OPERAND.pattern})|\b[ds]\d+\b")
_MAP = re.compile(r"affine_map<\(([^)]*)\)(?:\[([^\]]*)\])? -> \((.*)\)>")
_MAP_INPUT = re.compile(r"\b[ds]\d+\b")
_ARGUMENT_NAME = re.compile(SSA_NAME)


def _expressions(reader: Reader, opener: str) -> str:
    """Affine expressions over SSA values, without their brackets."""
    start = reader.offset
    text = reader.bracketed(opener)[1:-1]
    if any(not (found[1] or found[2]) for found in _SUBSCRIPT_OPERAND.finditer(text)):
        raise Malformed("a subscript holds only %values and numbers", start)
    return text


def _map_text(expressions: str, dims: Sequence[str], symbols: Sequence[str] = ()) -> str:
    dim_names = {value: f"d{i}" for i, value in enumerate(dims)}
    symbol_names = {value: f"s{i}" for i, value in enumerate(symbols)}
    results = _SUBSCRIPT_OPERAND.sub(
        lambda found: symbol_names.get(found[1]) or dim_names[found[1] or found[2]], expressions
    )
    inputs = f"({', '.join(dim_names.values())})" + (
        f"[{', '.join(symbol_names.values())}]" if symbols else ""
    )
    return f"affine_map<{inputs} -> ({results})>"


def _applied(text: str, operands: Sequence[str], aliases: Aliases) -> str:
    """A map's results with operands in place of its inputs."""
    found = _MAP.fullmatch(aliases.get(text, text))
    inputs = _MAP_INPUT.findall(f"{found[1]} {found[2]}") if found else []
    if not found or len(inputs) != len(operands):
        raise Unprintable
    values = dict(zip(inputs, operands, strict=True))
    return _MAP_INPUT.sub(lambda m: values[m[0]] if m[0][0] == "d" else f"symbol({values[m[0]]})", found[3])


@dataclass
class Subscripts(Element):
    """`[%i * 4, symbol(%n)]`: a map and its operands.

    A value that occurs twice is one operand, as in MLIR. With `plain`, a list of bare values is instead
    the identity map of that very list.
    """

    attribute: str
    group: str
    plain: bool = False

    def read(self, reader: Reader, op: OpText) -> None:
        text = _expressions(reader, "[")
        uses = _SUBSCRIPT_OPERAND.findall(text)
        if self.plain and [dim for _, dim in uses] == [part.strip() for part in text.split(",")]:
            inputs = ", ".join(f"d{i}" for i in range(len(uses)))
            op.operands[self.group] = [dim for _, dim in uses]
            op.attributes[self.attribute] = f"affine_map<({inputs}) -> ({inputs})>"
            return
        dims = list(dict.fromkeys(dim for _, dim in uses if dim))
        symbols = list(dict.fromkeys(symbol for symbol, _ in uses if symbol))
        op.operands[self.group] = dims + symbols
        op.attributes[self.attribute] = _map_text(text, dims, symbols)

    def write(self, op: OpText, aliases: Aliases) -> str:
        return f"[{_applied(op.attributes.pop(self.attribute), op.operands[self.group], aliases)}]"


@dataclass
class MixedList(Element):
    """`[%n, 64]`: numbers go to an attribute, and values to operands."""

    attribute: str
    group: str

    def read(self, reader: Reader, op: OpText) -> None:
        items = reader.enclosed(
            "[", lambda: reader.operand() if reader.at("%") else reader.match(INTEGER, "a number or a %value")
        )
        op.operands[self.group] = [item for item in items if item[0] == "%"]
        numbers = ", ".join(str(DYNAMIC) if item[0] == "%" else item for item in items)
        op.attributes[self.attribute] = f"array<i64: {numbers}>" if items else "array<i64>"

    def write(self, op: OpText, aliases: Aliases) -> str:
        numbers = INTEGER.findall(op.attributes.pop(self.attribute).partition(":")[2])
        if numbers.count(str(DYNAMIC)) != len(op.operands[self.group]):
            raise Unprintable
        values = iter(op.operands[self.group])
        return f"[{', '.join(next(values) if number == str(DYNAMIC) else number for number in numbers)}]"


def _argument_name(reader: Reader) -> tuple[int, str]:
    return reader.offset, reader.match(_ARGUMENT_NAME, "a %name")


class IndirectSubscripts(Element):
    """`(%r, %c) %view[ind(%rows[%r]), (%c + 4)]`. The variables are the arguments of an unwritten region."""

    def read(self, reader: Reader, op: OpText) -> None:
        variables = reader.enclosed("(", lambda: _argument_name(reader))
        op.region = reader.made_region(op.definition, [(at, f"{name}: index") for at, name in variables])
        op.operands["base"] = [reader.operand()]
        tables = op.operands["tables"] = []

        def subscript() -> tuple[bool, str]:
            if not reader.take("ind"):
                return False, _expressions(reader, "(") if reader.at("(") else reader.operand()
            reader.expect("(")
            tables.append(reader.operand())
            text = _expressions(reader, "[")
            reader.expect(")")
            return True, text

        subscripts = reader.enclosed("[", subscript)
        names = [name for _, name in variables]
        used = dict.fromkeys(value for _, text in subscripts for value in OPERAND.findall(text))
        captured = op.operands["captured"] = [value for value in used if value not in names]
        maps = [_map_text(text, captured + names) for _, text in subscripts]
        op.attributes["per_dim_subscript_kinds"] = str([kind for kind, _ in subscripts]).lower()
        op.attributes["per_dim_subscript_maps"] = f"[{', '.join(maps)}]"

    def write(self, op: OpText, aliases: Aliases) -> str:
        take_region(op)
        variables = [name for name, _, _ in op.arguments]
        kinds = re.findall("true|false", op.attributes.pop("per_dim_subscript_kinds"))
        maps = Scanner(op.attributes.pop("per_dim_subscript_maps"))
        texts = maps.enclosed("[", lambda: maps.named("a map"))
        if len(kinds) != len(texts) or kinds.count("true") != len(op.operands["tables"]):
            raise Unprintable
        tables, subscripts = iter(op.operands["tables"]), []
        for kind, text in zip(kinds, texts, strict=True):
            results = _applied(text, op.operands["captured"] + variables, aliases)
            subscripts.append(f"ind({next(tables)}[{results}])" if kind == "true" else f"({results})")
        return f"({', '.join(variables)}) {op.operands['base'][0]}[{', '.join(subscripts)}]"


@dataclass
class EntryArgument(Element):
    """`%name` or `%name:type`: the one argument of a region that comes later."""

    type: str = ""

    def read(self, reader: Reader, op: OpText) -> None:
        offset, name = _argument_name(reader)
        if not self.type:
            reader.expect(":")
        reader.entry = [(offset, f"{name}: {self.type or reader.type()}")]

    def write(self, op: OpText, aliases: Aliases) -> str:
        if len(op.arguments) != 1:
            raise Unprintable
        name, type, _ = op.arguments.pop()
        return name if self.type else f"{name}:{type}"


@dataclass
class Flag(Element):
    """A unit attribute, written as its name."""

    name: str

    def read(self, reader: Reader, op: OpText) -> None:
        if reader.take(self.name):
            op.attributes[self.name] = ""

    def write(self, op: OpText, aliases: Aliases) -> str:
        if op.attributes.get(self.name) != "":
            return ""
        del op.attributes[self.name]
        return " " + self.name


class Function(Element):
    """All of a function after the op's name, as `func.func` writes it."""

    def read(self, reader: Reader, op: OpText) -> None:
        for visibility in ("public", "private", "nested"):
            if reader.take(visibility):
                op.attributes["sym_visibility"] = f'"{visibility}"'
        op.attributes["sym_name"] = NAME.read(reader)
        entry = []

        def typed() -> tuple[str, str]:
            return reader.type(), reader.bracketed("{") if reader.at("{") else "{}"

        def argument() -> tuple[str, str]:
            if not reader.at("%"):
                return typed()
            offset, name = _argument_name(reader)
            reader.expect(":")
            type, attributes = typed()
            entry.append((offset, f"{name}: {type}{reader.location()}"))
            return type, attributes

        inputs, outputs = reader.enclosed("(", argument), []
        if reader.take("->"):
            outputs = reader.enclosed("(", typed) if reader.at("(") else [(reader.type(), "{}")]
        types = [", ".join(type for type, _ in ports) for ports in (inputs, outputs)]
        op.attributes["function_type"] = "({}) -> ({})".format(*types)
        for key, ports in (("arg_attrs", inputs), ("res_attrs", outputs)):
            if any(attributes != "{}" for _, attributes in ports):
                op.attributes[key] = f"[{', '.join(attributes for _, attributes in ports)}]"
        Dictionary(keyword=True).read(reader, op)
        if reader.at("{"):
            reader.entry = entry
            op.region = reader.region(op.definition)

    def write(self, op: OpText, aliases: Aliases) -> str:
        signature = Scanner(op.attributes.pop("function_type"))
        inputs = signature.result_types()
        signature.expect("->")
        outputs = signature.result_types()
        for key, types in (("arg_attrs", inputs), ("res_attrs", outputs)):
            listed = Scanner(op.attributes.pop(key, "[]"))
            dictionaries = listed.enclosed("[", lambda: listed.bracketed("{"))  # noqa: B023
            for i, dictionary in enumerate(dictionaries[: len(types)]):
                types[i] += "" if dictionary == "{}" else " " + dictionary
        if op.region is not None:
            if len(op.arguments) != len(inputs):
                raise Unprintable
            inputs = [
                f"{name}: {text}{loc}" for (name, _, loc), text in zip(op.arguments, inputs, strict=True)
            ]
        visibility = op.attributes.pop("sym_visibility", "").strip('"')
        text = (
            f" {visibility}".rstrip() + f" {NAME.write(op.attributes.pop('sym_name'))}({', '.join(inputs)})"
        )
        if outputs:
            bare = len(outputs) == 1 and not outputs[0].startswith("(") and not outputs[0].endswith("}")
            text += f" -> {outputs[0]}" if bare else f" -> ({', '.join(outputs)})"
        text += Dictionary(keyword=True).write(op, aliases)
        return text if op.region is None else f"{text} {take_region(op)}"


@dataclass
class Ignored(Element):
    """Types that an older syntax wrote after `lead`, and that say nothing new."""

    lead: str

    def read(self, reader: Reader, op: OpText) -> None:
        if reader.take(self.lead):
            reader.separated(reader.type)

    def write(self, op: OpText, aliases: Aliases) -> str:
        return ""


class Pairs(Element):
    """`([%key -> %value], ...):index`, with the values' type after it unless that is `index` too."""

    def read(self, reader: Reader, op: OpText) -> None:
        def pair() -> tuple[str, str]:
            reader.expect("[")
            key = reader.operand()
            reader.expect("->")
            value = reader.operand()
            reader.expect("]")
            return key, value

        pairs = reader.enclosed("(", pair)
        op.operands = {"keys": [key for key, _ in pairs], "values": [value for _, value in pairs]}
        reader.expect(":")
        op.types["result"] = [reader.type()]
        op.types["values"] = [reader.type() if reader.take(",") else "index"] * len(pairs)

    def write(self, op: OpText, aliases: Aliases) -> str:
        keys, values, types = op.operands["keys"], op.operands["values"], op.types.pop("values")
        if not keys or len(keys) != len(values) or any(a != b for a, b in pairwise(types)):
            raise Unprintable
        pairs = ", ".join([f"[{key} -> {value}]" for key, value in zip(keys, values, strict=True)])
        return f"({pairs}):{op.types.pop('result')[0]}" + ("" if types[0] == "index" else f", {types[0]}")
