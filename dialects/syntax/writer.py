"""Rewrites the generic ops of Spyre's dialects in MLIR's printed output into their custom syntax.

MLIR prints one op a line and indents regions, so lines are enough to find them. Ops that differ only in
their operands share a template, which leaves one look-up and one `format` call for most.
"""

from __future__ import annotations

import re

from ..ops import DIALECTS, definition_of
from .definition import SEGMENTS, OpDef, OpText, Unprintable, divide
from .scanner import INTEGER, SSA_NAME, STRING, Malformed, Scanner

_OP = re.compile(rf'\n( *+)((?:%[^"\n=]++= )?+)"((?:{"|".join(DIALECTS)})\.[\w.]++)"\(([^)\n]*+)\)([^\n]*+)')
_ALIAS = re.compile(r"\n(#(?:map|set)\d*) = ([^\n]*)")
_ALIAS_USE = re.compile(rf"#(?:map|set)\d*\b|{STRING}")  # a string is matched to be passed over
_INDEXING_MAPS = re.compile(r"indexing_maps = \[#[^\]]*\]")
_SUBSCRIPTED = re.compile(r" (?:ktdp\.construct_\w*access_tile|agen\.\w+) [^{\n]*#[^{\n]*")
_SLOT = re.compile("\0(\\d+)\1")


def _slot(number: int) -> str:
    return f"\0{number}\1"


class _Writer:
    def __init__(self, aliases: dict[str, str]) -> None:
        self.aliases = aliases
        self.templates: dict[tuple[str, ...], str | None] = {}

    def rewrite(self, text: str) -> str:
        pieces: list[str] = []
        done = offset = 0
        while found := _OP.search(text, offset):
            indent, name, listed, rest = found.group(1, 3, 4, 5)
            offset = end = found.end()
            label = body = ""
            if rest == " ({":
                close = text.find(f"\n{indent}}}", end)
                if not text.startswith("})", close + len(indent) + 1):
                    continue
                body = text[end:close]
                if body.startswith(f"\n{indent}^bb0"):
                    label, newline, body = body[1:].partition("\n")
                    body = newline + body
                end = text.index("\n", close + 1)
                rest = text[close + len(indent) + 3 : end]
                label = label.strip() or ("^bb0:" if body else "none")
            location = ""
            if rest.endswith(")") and (cut := rest.rfind(" loc(#loc")) > 0:
                rest, location = rest[:cut], rest[cut:]
            key = (name, rest, label, indent)
            if key not in self.templates:
                self.templates[key] = self._template(*key)
            template = self.templates[key]
            if template is None:
                continue
            operands = listed.split(", ")
            if body:
                body = self._body(name, body, label, operands)
            pieces += text[done : found.end(2)], template.format(body, *operands), location
            done = offset = end
        return "".join([*pieces, text[done:]]) if pieces else text

    def _body(self, name: str, body: str, label: str, operands: list[str]) -> str:
        definition = definition_of(name)
        assert definition is not None
        others, _, last = body.rpartition("\n")
        if last.lstrip().startswith(f'"{definition.terminator}"() : '):
            body = others
        if name == "ktdf_arch.group":  # inside it, the shared memories go by their outer names
            outer = dict(zip(re.findall(SSA_NAME, label), operands, strict=False))
            body = re.sub(SSA_NAME, lambda found: outer.get(found[0], found[0]), body)
        return self.rewrite(body + "\n")[:-1]

    def _template(self, name: str, rest: str, label: str, indent: str) -> str | None:
        """The custom form as a format string over the region's body and the operands, if it has one."""
        definition = definition_of(name)
        if definition is None or definition.format is None or bool(label) != definition.region:
            return None
        try:
            scanner = Scanner(rest)
            op = _generic_op(definition, scanner)
            if label.startswith("^"):
                op.region = f"{{{_slot(0)}\n{indent}}}"
                op.arguments = _entry_arguments(label)
            text = name + self._custom(op) + rest[scanner.end :]
        except (Unprintable, Malformed, KeyError):  # a KeyError is a required attribute that is absent
            return None
        return _SLOT.sub(r"{\1}", text.replace("{", "{{").replace("}", "}}"))

    def _custom(self, op: OpText) -> str:
        definition, types = op.definition, dict(op.types)
        text = "".join([element.write(op, self.aliases) for element in definition.elements])
        # Reading must give back all that was not written.
        implied = {name: texts for name, texts in types.items() if name not in op.types}
        definition.implied_types(implied, op.operands)
        if implied != types or op.attributes or op.region is not None:
            raise Unprintable
        return text


def _generic_op(definition: OpDef, scanner: Scanner) -> OpText:
    op = OpText(definition)
    if scanner.at("{"):
        scanner.dictionary(op.attributes)
    scanner.expect(":")
    inputs = scanner.enclosed("(", scanner.type)
    scanner.expect("->")
    sizes = None
    if definition.segmented:
        sizes = [int(size) for size in INTEGER.findall(op.attributes.pop(SEGMENTS).partition(":")[2])]
    operands = divide(definition.operands, [_slot(i + 1) for i in range(len(inputs))], sizes)
    operand_types = divide(definition.operands, inputs, sizes)
    result_types = divide(definition.results, scanner.result_types(), None)
    if operands is None or operand_types is None or result_types is None:
        raise Unprintable
    op.operands, op.types = operands, operand_types | result_types
    return op


def _entry_arguments(label: str) -> list[tuple[str, str, str]]:
    scanner = Scanner(label, offset=len("^bb0"))

    def argument() -> tuple[str, str, str]:
        name = scanner.operand()
        scanner.expect(":")
        return name, scanner.type(), scanner.location()

    return scanner.enclosed("(", argument) if scanner.at("(") else []


def custom_form(printed: str) -> str:
    """MLIR's own custom print, with our dialects in custom syntax too and `indexing_maps` written out."""
    text = f"\n{printed}" if printed.endswith("\n") else f"\n{printed}\n"
    header = 0
    aliases = {}
    while text.startswith(("\n#", "\n!"), header):
        if found := _ALIAS.match(text, header):
            aliases[found[1]] = found[2]
        header = text.index("\n", header + 1)
    definitions, body = text[:header], text[header:]
    if _OP.search(body):
        body = _name_each_result(_Writer(aliases).rewrite(body))
    if aliases:
        inlined = {
            maps: _ALIAS_USE.sub(lambda found: aliases.get(found[0], found[0]), maps)
            for maps in set(_INDEXING_MAPS.findall(body))
        }
        body = _INDEXING_MAPS.sub(lambda found: inlined[found[0]], body)
        definitions, body = _renumbered(definitions, body, aliases)
    return (definitions + body)[1:]


def _name_each_result(text: str) -> str:
    """Gives `%0#1` a name of its own where it is a subscript: MLIR's parser for those cannot read a `#`."""
    grouped = {name for line in _SUBSCRIPTED.findall(text) for name in re.findall(r"(%\w+)#", line)}

    def renamed(found: re.Match[str]) -> str:
        name, use, count = found.groups()
        if name not in grouped:
            return found[0]
        return ", ".join(f"%r{name[1:]}_{number}" for number in ([use] if use else range(int(count))))

    return re.sub(rf"{STRING}|(%\w+)(?:#(\d+)|:(\d+))", renamed, text) if grouped else text


def _renumbered(definitions: str, body: str, aliases: dict[str, str]) -> tuple[str, str]:
    """Drops the aliases that are no longer used, and numbers the rest in order of use."""
    others = _ALIAS.sub("", definitions)
    names: dict[str, str] = {}
    counts = {"#map": 0, "#set": 0}
    for alias in dict.fromkeys(_ALIAS_USE.findall(others + body)):
        if alias in aliases:
            names[alias] = f"{alias[:4]}{counts[alias[:4]] or ''}"
            counts[alias[:4]] += 1
    if any(old != new for old, new in names.items()):
        others, body = (
            _ALIAS_USE.sub(lambda found: names.get(found[0], found[0]), t) for t in (others, body)
        )
    ordered = sorted(names, key=lambda alias: alias[:4])
    return "".join(f"\n{names[alias]} = {aliases[alias]}" for alias in ordered) + others, body
