"""Rewrites the ops of Spyre's dialects in a text into the generic form. All other text is passed through.

Every op and block argument stays on its line, so that MLIR's own positions lead back to the user's file.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from ..ops import DIALECTS, OLD_NAMES, definition_of
from .definition import SEGMENTS, OpDef, OpText
from .scanner import OPERAND, SSA_NAME, STRING, Malformed, Scanner, dictionary_text

_NAME = rf"(?:{'|'.join(DIALECTS)})\.[\w.]++"
# A generic op is left as it is, unless it has properties or an old name.
_GENERIC = rf'"(?:{"|".join(map(re.escape, OLD_NAMES))})"\s*+\(|"{_NAME}"\s*+\([^():]*+\)\s*+<'


def _stop_pattern(custom: str) -> str:
    """Passes over whole words and strings, up to a brace or the name of an op that must be rewritten."""
    custom = rf"(?:{custom})(?![\w.$]|\s*+[=,])"
    passed = rf'[^"{{}}\w%#!@^]++|[%#!@^][\w.$-]*+|(?!{custom})[\w.$]++|(?!{_GENERIC}){STRING}'
    return rf'(?:{passed})*+(?:(?P<custom>{custom})|(?P<generic>"{_NAME}")|(?P<other>.))'


_STOP = _stop_pattern(_NAME)
# Inside a device, its dialect's name may be left out.
_DEVICE_STOP = _stop_pattern(_NAME + "|memory|exec_unit|group|switch|datapath|yield|patterns")
_OPERANDS = re.compile(f"({OPERAND.pattern})")
_LINE = re.compile(r"([^\n]*+)\s*+(.?)")
_LONGEST_LINE = 4000
_DEVICE_REGIONS = ("ktdf_arch.device", "ktdf_arch.group")


class Reader(Scanner):
    """`entry` holds the arguments, each with its offset, that an op's header gives to its next region."""

    def __init__(self, text: str, aliases: Mapping[str, str]) -> None:
        super().__init__(text, aliases)
        self.entry: list[tuple[int, str]] = []
        self._templates: dict[tuple[str | int, ...], str] = {}
        self._written_to = 0  # the offset on whose line the output of the current op stands

    def rewrite(self, stop: str = _STOP, opener: int | None = None) -> str:
        """The text from here to the brace that closes `opener`, or to the end of the file."""
        text, depth, next_stop = self.text, 0, re.compile(stop).match
        pieces: list[str] = []
        done = offset = self.end
        while found := next_stop(text, offset):
            form = found.lastgroup or ""
            word, start, offset = found[form], found.start(form), found.end()
            if form != "other":
                name = word.strip('"') if "." in word else f"ktdf_arch.{word}"
                name = OLD_NAMES.get(name, name)
                definition = definition_of(name)
                if form == "custom" and definition is None:
                    continue  # an attribute's name, or else an op that MLIR will report
                self.move(offset)
                pieces += text[done:start], self._op(name, definition, form, start)
                done = offset = self.end
            elif word == "{":
                depth += 1
            elif word == "}":
                depth -= 1
                if depth < 0 and opener is not None:
                    self.move(offset)
                    return "".join([*pieces, text[done:start]])
        if opener is not None:
            raise Malformed("this '{' is never closed", opener)
        return "".join([*pieces, text[done:]]) if pieces else text

    def _op(self, name: str, definition: OpDef | None, form: str, start: int) -> str:
        self._written_to = start
        try:
            text = self._remembered(definition) if definition and form == "custom" else self._generic(name)
        except _InnerFault:
            raise
        except Malformed as error:
            raise _InnerFault(f"'{name}' op: {error.message}", error.offset) from None
        return text + self._lines_to(self.end)

    def _lines_to(self, offset: int) -> str:
        lines = "\n" * self.text.count("\n", self._written_to, offset)
        self._written_to = offset
        return lines

    def _remembered(self, definition: OpDef) -> str:
        """`_custom`, done once for all one-line ops that differ only in the names of their operands."""
        start = self.end
        line, following = _LINE.match(self.text, start, start + _LONGEST_LINE).groups()  # type: ignore[union-attr]
        if definition.region or not following:
            return self._custom(definition)
        line = line.partition(" loc(")[0].rstrip()
        parts = _OPERANDS.split(line)
        names = parts[1::2]
        # The next line's first character settles whether the op goes on there.
        key = (definition.name, following, *parts[::2], *map(names.index, names))
        if template := self._templates.get(key):
            self.move(start + len(line))
            return template.format(*names)
        text = self._custom(definition)
        if self.end == start + len(line):
            pieces = _OPERANDS.split(text.replace("{", "{{").replace("}", "}}"))
            if set(pieces[1::2]) <= set(names):
                pieces[1::2] = [f"{{{names.index(name)}}}" for name in pieces[1::2]]
                self._templates[key] = "".join(pieces)
        return text

    def _custom(self, definition: OpDef) -> str:
        start, op = self.offset, OpText(definition)
        if definition.format is None:
            raise Malformed(f'it has only the generic form, "{definition.name}"(...)', start)
        for element in definition.elements:
            element.read(self, op)
        definition.implied_types(op.types, op.operands)
        operands, inputs, sizes = [], [], []
        for group in definition.operands:
            values, types = op.operands.get(group.name, []), op.types[group.name]
            if len(values) != len(types):
                raise Malformed(f"{len(values)} operands ({group.name}) have {len(types)} types", start)
            operands += values
            inputs += types
            sizes.append(len(values))
        if definition.segmented:
            op.attributes[SEGMENTS] = f"array<i32: {', '.join(map(str, sizes))}>"
        elif len({size for size, group in zip(sizes, definition.operands, strict=True) if group.arity}) > 1:
            counts = [f"{n} {g.name}" for n, g in zip(sizes, definition.operands, strict=True) if g.arity]
            raise Malformed(f"it has {' but '.join(counts)}", start)
        outputs = [text for group in definition.results for text in op.types[group.name]]
        regions = [op.region or "{}"] if definition.region else []
        return _generic_text(definition.name, operands, regions, op.attributes, inputs, outputs)

    def _generic(self, name: str) -> str:
        """The op again, with its properties among its attributes, where the bindings can reach them."""
        operands = self.enclosed("(", self.operand)
        attributes: dict[str, str] = {}
        if self.take("<"):
            self.dictionary(attributes)
            self.expect(">")
        regions = self.enclosed("(", lambda: self._braces(name)) if self.at("(") else []
        if self.at("{"):
            self.dictionary(attributes)
        self.expect(":")
        inputs = self.enclosed("(", self.type)
        self.expect("->")
        return _generic_text(name, operands, regions, attributes, inputs, self.result_types())

    def _label(self, arguments: list[tuple[int, str]]) -> str:
        return "^entry.0(" + ", ".join([self._lines_to(at) + text for at, text in arguments]) + "):"

    def _braces(self, name: str) -> str:
        opener, entry, self.entry = self.offset, self.entry, []
        self.expect("{")
        head = "{" + (self._label(entry) if entry else "") + self._lines_to(opener)
        body = self.rewrite(_DEVICE_STOP if name in _DEVICE_REGIONS else _STOP, opener)
        self._written_to = self.end
        return head + body + "}"

    def region(self, definition: OpDef) -> str:
        """The region that starts here, with the terminator that the custom form leaves out."""
        text = self._braces(definition.name)
        if definition.name == "ktdf_arch.group":
            # Its names may hide those outside it, which stock MLIR allows only for ops that it knows.
            text = re.sub(rf"{STRING}|{SSA_NAME}", lambda found: re.sub("^%", "%in.", found[0]), text)
        ending = f'"{definition.terminator}"'
        if definition.terminator is None or re.search(
            rf"{re.escape(ending)}[^{{}}]*(?:\{{.*\}}.*)?\s*}}\Z", text
        ):
            return text
        return f"{text[:-1]} {ending}() : () -> ()}}"

    def made_region(self, definition: OpDef, arguments: list[tuple[int, str]]) -> str:
        """A region that is not written at all, and only holds arguments."""
        return f'{{{self._label(arguments)} "{definition.terminator}"() : () -> ()}}'


class _InnerFault(Malformed):
    """A fault that already names its op, and passes through the ops around it."""


def _generic_text(
    name: str,
    operands: list[str],
    regions: list[str],
    attributes: dict[str, str],
    inputs: list[str],
    outputs: list[str],
) -> str:
    middle = (f" ({', '.join(regions)})" if regions else "") + (
        f" {dictionary_text(attributes)}" if attributes else ""
    )
    return f'"{name}"({", ".join(operands)}){middle} : ({", ".join(inputs)}) -> ({", ".join(outputs)})'
