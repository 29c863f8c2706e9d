"""`--verify-diagnostics`: matches diagnostics with the `expected-error {{...}}` comments of a file."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from mlir import ir

from ..dialects import position, shared_context
from .diagnostics import Diagnostic

COMMENT = re.compile(
    r"expected-(?P<severity>error|warning|remark|note)(?P<regex>-re)? *"
    r"(?:@(?P<place>[+-]\d{1,9}|above|below|unknown))? *\{\{(?P<text>.*)\}\}\s*$"
)


@dataclass(frozen=True)
class Expectation:
    severity: str
    text: str
    pattern: re.Pattern[str]
    line: int | None  # that the diagnostic points at; None for one without a place
    comment: ir.Location

    def meets(self, diagnostic: Diagnostic) -> bool:
        at = position(diagnostic.location)
        same_place = self.line == (at.line if at else None)
        return (
            same_place
            and self.severity == diagnostic.severity
            and bool(self.pattern.search(diagnostic.message))
        )


def unmet_expectations(text: str, filename: str, said: Sequence[Diagnostic]) -> list[Diagnostic]:
    """An error for each diagnostic that no comment expects, and for each comment that nothing meets."""
    lines = text.split("\n")
    comments = {number: found for number, line in enumerate(lines, 1) if (found := COMMENT.search(line))}
    expected, faults = [], []
    for number, found in comments.items():
        comment = ir.Location.file(filename, number, found.start() + 1, context=shared_context())
        try:
            pattern = _pattern(found["text"], is_regex=bool(found["regex"]))
        except re.error as error:
            faults.append(Diagnostic("error", f"invalid regular expression: {error}", comment))
            continue
        line = _target(number, found["place"], comments)
        expected.append(Expectation(found["severity"], found["text"], pattern, line, comment))
    faults += [
        Diagnostic("error", f"unexpected {diagnostic.severity}: {diagnostic.message}", diagnostic.location)
        for diagnostic in said
        if not any(expectation.meets(diagnostic) for expectation in expected)
    ]
    return faults + [
        Diagnostic("error", f'expected {wish.severity} "{wish.text}" was not produced', wish.comment)
        for wish in expected
        if not any(map(wish.meets, said))
    ]


def _pattern(text: str, *, is_regex: bool) -> re.Pattern[str]:
    """In the `-re` form, each inner `{{...}}` is a regular expression and the rest is literal."""
    parts = re.split(r"\{\{(.*?)\}\}", text) if is_regex else [text]
    return re.compile("".join(f"(?:{part})" if at % 2 else re.escape(part) for at, part in enumerate(parts)))


def _target(number: int, place: str | None, comments: dict[int, re.Match[str]]) -> int | None:
    """The line that the comment on line `number` speaks of. `above` and `below` pass over other comments."""
    if place == "unknown":
        return None
    if place not in ("above", "below"):
        return number + int(place or 0)
    while number in comments:
        number += 1 if place == "below" else -1
    return number
