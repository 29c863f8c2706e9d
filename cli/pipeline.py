"""Reads `opt`'s pass flags and `--pass-pipeline` into a flat list of pipeline elements."""

from dataclasses import dataclass

from .errors import CommandError

CLOSERS = {"(": ")", "{": "}", "[": "]"}
MODULE_ANCHORS = ("builtin.module", "any")
MAX_NESTING = 64


@dataclass(frozen=True)
class Element:
    """A pass with its options, or an op name with the pipeline that is nested under it."""

    name: str
    options: str = ""
    nested: tuple["Element", ...] | None = None

    def __str__(self) -> str:
        if self.nested is not None:
            return f"{self.name}({','.join(map(str, self.nested))})"
        return f"{self.name}{{{self.options}}}" if self.options else self.name

    def passes(self) -> list["Element"]:
        return [self] if self.nested is None else [p for element in self.nested for p in element.passes()]


def from_flag(flag: str) -> Element:
    """`--canonicalize="top-down=false"` is the element `canonicalize{top-down=false}`."""
    name, _, options = flag.lstrip("-").partition("=")
    return Element(name, options)


def from_pipeline(text: str) -> tuple[Element, ...]:
    """The elements that run on the module. The usual `builtin.module(...)` around them may be left out."""
    elements = _elements(text)
    if len(elements) == 1 and elements[0].name in MODULE_ANCHORS and elements[0].nested is not None:
        return elements[0].nested
    return elements


def _elements(text: str) -> tuple[Element, ...]:
    return tuple(_element(part.strip()) for part in _split(text) if part.strip())


def _element(text: str) -> Element:
    opening = next((at for at, char in enumerate(text) if char in "({"), None)
    if opening is None:
        return Element(text)
    if text[-1] != CLOSERS[text[opening]]:
        raise CommandError(f"--pass-pipeline: expected ',' between the passes in '{text}'")
    name, inside = text[:opening].strip(), text[opening + 1 : -1]
    return Element(name, inside) if text[opening] == "{" else Element(name, nested=_elements(inside))


def _split(text: str) -> list[str]:
    """Split at the commas that are outside all brackets and quotes."""
    parts, start = [], 0
    awaited: list[str] = []
    for at, char in enumerate(text):
        if awaited and char == awaited[-1]:
            awaited.pop()
        elif awaited and awaited[-1] in "'\"":
            continue
        elif char in "({['\"":
            awaited.append(CLOSERS.get(char, char))
            if len(awaited) > MAX_NESTING:
                raise CommandError(f"--pass-pipeline: nested more than {MAX_NESTING} deep")
        elif char in ")}]":
            raise CommandError(f"--pass-pipeline: unmatched '{char}' in '{text}'")
        elif char == "," and not awaited:
            parts.append(text[start:at])
            start = at + 1
    if awaited:
        raise CommandError(f"--pass-pipeline: expected '{awaited[-1]}' at the end of '{text}'")
    return [*parts, text[start:]]
