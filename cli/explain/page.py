"""The explanation as one HTML page, with no script and nothing fetched. All of the user's text is escaped."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from html import escape
from importlib.resources import files

from ...normalize.explanation import CostReport, Explanation, FunctionReport, GenericReport, ValueReport
from . import wording
from .graph import render_graph
from .picture import PATTERNS, render_picture
from .wording import Quoter

LEGEND = (
    '<p class="legend">Stick on: <span class="stick0">last dim</span> '
    '<span class="stick1">next to last</span> <span class="stick2">an outer dim</span> '
    '<span class="plain">none</span></p>'
)


def render_page(explanation: Explanation, quote: Quoter) -> str:
    title = escape(f"Layouts of {quote.filename}")
    style = files(__package__).joinpath("page.css").read_text(encoding="utf-8")
    sections = (
        _Section(function, f"f{at}", quote).html() for at, function in enumerate(explanation.functions)
    )
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{title}</title><style>\n{style}</style></head>\n"
        f"<body>{PATTERNS}<h1>{title}</h1>\n{''.join(sections)}</body></html>\n"
    )


def _code(text: str) -> str:
    return f"<code>{escape(text)}</code>"


def _map(text: str) -> str:
    """An affine map, which may wrap at its arrow and nowhere else."""
    loops, arrow, results = text.partition("->")
    return f'<span class="map">{_code(loops.strip())} {_code(arrow + results)}</span>'


def _table(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The cells are HTML."""
    body = "".join(f"<tr><td>{'</td><td>'.join(row)}</td></tr>" for row in rows)
    return f"<table><tr><th>{'</th><th>'.join(heads)}</th></tr>{body}</table>" if body else ""


class _Section:
    """One function. `prefix` keeps its fragment ids apart from those of the others."""

    def __init__(self, function: FunctionReport, prefix: str, quote: Quoter) -> None:
        self.function, self.prefix, self.quote = function, prefix, quote
        self.names = wording.labels(function)
        self.makers = {
            result: at for at, generic in enumerate(function.generics) for result in generic.results
        }
        # Values of one type and layout share a picture.
        self.alike: dict[tuple[object, ...], list[ValueReport]] = defaultdict(list)
        for value in function.values:
            self.alike[value.shape, value.element, value.layout].append(value)

    def html(self) -> str:
        function = self.function
        layouts = "".join(map(self.layout, self.alike.values()))
        values = _table(("value", "logical, physical", "layout, and why"), map(self.value, function.values))
        parts = [
            ("Layouts", "each box is a stick, with its physical subscript; hatched lanes are spare",
             layouts and f'<div class="cards">{layouts}</div>'),
            ("What the layouts cost", "", "".join(map(self.cost, function.costs))),
            ("Values", "", values and f'<article class="values">{values}</article>'),
            ("Generics", "a physical map composes the split, the logical map and the layout",
             "".join(self.generic(at, generic) for at, generic in enumerate(function.generics))),
        ]  # fmt: skip
        details = contents = ""
        for at, (title, hint, body) in enumerate(parts):
            if body:
                details += f'<h3 id="{self.prefix}s{at}">{title} <small>{hint}</small></h3>\n{body}'
                contents += f'<a href="#{self.prefix}s{at}">{title}</a>'
        return (
            f"<h2>@{escape(function.name)} <small>{wording.totals(function)}</small></h2>\n"
            f'<section class="function"><div class="dataflow"><nav>{contents}</nav>{LEGEND}'
            f"{render_graph(function, f'{self.prefix}v')}</div>\n<div>{details}</div></section>\n"
        )

    def link(self, value: int | None) -> str:
        name = _code(self.names[value])
        return name if value is None else f'<a href="#{self.prefix}v{value}">{name}</a>'

    def source(self, location: str) -> str:
        line = self.quote(location)
        return f'<p class="source" title="{escape(line)}">{escape(location)} {_code(line)}</p>'

    def layout(self, values: list[ValueReport]) -> str:
        first = values[0]
        return (
            f'<article id="{self.prefix}l{first.id}"><p><b>{escape(wording.shapes_text(first))}</b></p>'
            f"<p>{_code(first.layout)}</p><p>{wording.sticks_text(first)}</p>{render_picture(first)}"
            f"<p>{', '.join(self.link(value.id) for value in values)}</p></article>\n"
        )

    def cost(self, cost: CostReport) -> str:
        subject = "" if cost.value is None else f" of {self.link(cost.value)}"
        return (
            f"<article><p><b>{escape(cost.kind)}</b>{subject}: {wording.cost_text(cost)}</p>"
            f"<p>{escape(cost.cause)}</p>{self.source(cost.location)}</article>\n"
        )

    def value(self, value: ValueReport) -> tuple[str, str, str]:
        picture = self.alike[value.shape, value.element, value.layout][0].id
        op = _code(value.op)
        if value.id in self.makers:
            op = f'<a href="#{self.prefix}g{self.makers[value.id]}">{op}</a>'
        operands = f" of {', '.join(map(self.link, value.operands))}" if value.operands else ""
        return (
            f'<p><b id="{self.prefix}v{value.id}">{escape(self.names[value.id])}</b></p>'
            f"<p>{op}{operands}</p>",
            "".join(
                f"<p>{_code(wording.type_text(shape, value.element))}</p>"
                for shape in (value.shape, value.physical_shape)
            ),
            f'<p><a href="#{self.prefix}l{picture}">{_code(value.layout)}</a></p>'
            f"<p>{escape(value.reason)}</p>{self.source(value.location)}",
        )

    def generic(self, at: int, generic: GenericReport) -> str:
        loops = (
            (_code(loop.name), wording.extent_text(loop.extent), escape(loop.iterator), escape(loop.meaning))
            for loop in generic.loops
        )
        maps = (
            (
                f"{escape(step.role)} {self.link(step.operand)}",
                *map(_map, (step.logical, step.layout, step.physical)),
            )
            for step in generic.maps
        )
        return (
            f'<article id="{self.prefix}g{at}">'
            f"<p><b>{escape(wording.generic_title(generic, self.names))}</b></p>"
            f"{self.source(generic.location)}{_table(('loop', 'extent', 'iterator', 'runs over'), loops)}"
            f"<p>Split: {_code(generic.split)}</p>"
            f"{_table(('operand', 'logical map', 'layout', 'physical map'), maps)}</article>\n"
        )
