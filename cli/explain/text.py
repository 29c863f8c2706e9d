"""The explanation as text for a terminal."""

from collections.abc import Iterator, Sized

from ...normalize.explanation import Explanation, FunctionReport, GenericReport
from ..terminal import Style, printable
from . import wording
from .wording import Quoter

QUOTE_WIDTH = 100
NOTHING = "Nothing to explain: no function is left to lay out. For a normal form, explain its source."


def render_text(explanation: Explanation, quote: Quoter, style: Style) -> str:
    reports = (_Report(function, quote, style).lines() for function in explanation.functions)
    return "\n\n".join("\n".join(lines) for lines in reports) or NOTHING


class _Report:
    def __init__(self, function: FunctionReport, quote: Quoter, style: Style) -> None:
        self.function, self.quote, self.style = function, quote, style
        self.names = wording.labels(function)

    def lines(self) -> Iterator[str]:
        function = self.function
        yield f"{self.style('bold', '@' + function.name)}: {wording.totals(function)}"
        yield from self.heading("Values (logical -> physical)", function.values)
        for value in function.values:
            yield from self.entry(self.names[value.id], wording.shapes_text(value), value.location)
            yield self.field("layout", value.layout)
            yield self.field("", wording.sticks_text(value))
            yield self.field("why", value.reason)
        yield from self.heading(
            "Generics (an operand's map composes the split, its logical map and its layout)",
            function.generics,
        )
        for generic in function.generics:
            yield from self.generic(generic)
        yield from self.heading("What the layouts cost", function.costs)
        for cost in function.costs:
            subject = "" if cost.value is None else f"of {self.names[cost.value]}"
            yield from self.entry(cost.kind, subject, cost.location)
            yield self.field("cause", cost.cause)
            yield self.field("cost", wording.cost_text(cost))

    def generic(self, generic: GenericReport) -> Iterator[str]:
        yield from self.entry(wording.generic_title(generic, self.names), "", generic.location)
        for at, loop in enumerate(generic.loops):
            extent = wording.extent_text(loop.extent)
            yield self.field(
                "" if at else "loops", f"{loop.name} < {extent:<6} {loop.iterator:<9}  {loop.meaning}"
            )
        yield self.field("split", generic.split)
        for step in generic.maps:
            yield self.field(step.role, f"{self.names[step.operand]}: {step.physical}")
            yield self.style("dim", self.field("", f"  logical map  {step.logical}"))
            yield self.style("dim", self.field("", f"  layout       {step.layout}"))

    def heading(self, title: str, entries: Sized) -> Iterator[str]:
        if entries:
            yield ""
            yield self.style("note", title)

    def entry(self, name: str, detail: str, location: str) -> Iterator[str]:
        yield ""
        yield f"  {self.style('bold', name)}  {printable(detail)}".rstrip()
        line = self.quote(location)
        if len(line) > QUOTE_WIDTH:
            line = line[: QUOTE_WIDTH - 3] + "..."
        yield self.field("source", location)
        if line:
            yield self.style("dim", self.field("", line))

    @staticmethod
    def field(label: str, text: str) -> str:
        return f"    {label:<7} {printable(text)}"
