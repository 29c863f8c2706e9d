"""A picture of one layout as SVG: some of its sticks, each with its subscript and its spare lanes."""

from ...indexing import Kind, Layout
from ...normalize.explanation import ValueReport
from .graph import colour_class
from .wording import extent_text, layout_of

STICK_WIDTH, STICK_HEIGHT, GAP = 128, 22, 5
LEFT, TOP, ELLIPSIS = 74, 20, 20
SHOWN = 3  # rows or columns, the last among them

# Shared by every picture of a page.
PATTERNS = (
    '<svg width="0" height="0" aria-hidden="true" style="position:absolute"><pattern id="spare" width="5" '
    'height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)">'
    '<rect class="hatch" width="1.5" height="5"/></pattern></svg>'
)


def render_picture(value: ValueReport) -> str:
    """Lanes run across. The rows step along the innermost other dim; any further dims stay at 0."""
    layout = layout_of(value)
    lane = layout.lane or next((axis for axis in layout.dims if axis.kind == Kind.SPLAT), None)
    if lane is None:
        return ""
    splat = lane.kind == Kind.SPLAT
    others = [dim for dim in range(len(value.shape)) if splat or dim != lane.source]
    down = next((dim for dim in reversed(others) if value.shape[dim] != 1), None)
    extent = lane.width if splat else value.shape[lane.source]
    rows = _sample(1 if down is None else value.shape[down], TOP, STICK_HEIGHT)
    columns = _sample(None if extent is None else -(-extent // lane.width), LEFT, STICK_WIDTH)

    parts = []
    for column, x in columns:
        if column is None:
            parts += [_text(x + ELLIPSIS / 2 - 2, y + 15, "…") for row, y in rows if row is not None]
            continue
        first = column * lane.width
        used = lane.width if extent is None else min(lane.width, extent - first)
        title = f"{lane.width} copies" if splat else f"d{lane.source} = {first}..{first + used - 1}"
        parts.append(_text(x + STICK_WIDTH / 2, TOP - 7, title, "axis"))
        for row, y in rows:
            if row is None:
                parts.append(_text(x + STICK_WIDTH / 2, y + 12, "⋮"))
                continue
            index = [0] * len(value.shape)
            if down is not None:
                index[down] = row
            if not splat:
                index[lane.source] = first
            parts.append(_stick(x, y, used / lane.width, _subscript(layout, index, layout.dims.index(lane))))
    if down is not None:
        parts += [
            _text(LEFT - 6, y + 15, f"d{down} = {row}", "axis end") for row, y in rows if row is not None
        ]
    width = max((x + STICK_WIDTH for _, x in columns), default=0) + 2
    height = max((y + STICK_HEIGHT for _, y in rows), default=0) + 2
    shape = " by ".join(map(extent_text, value.shape))
    return (
        f'<svg class="picture {colour_class(value)}" role="img" aria-label="Sticks of a {shape} tensor" '
        f'width="{width}" viewBox="0 0 {width} {height}">{"".join(parts)}</svg>'
    )


def _sample(count: int | None, start: int, size: int) -> list[tuple[int | None, int]]:
    """Which of `count` rows or columns to draw, and where. None stands for those left out."""
    shown: list[int | None]
    if count is None:
        shown = [*range(SHOWN - 1), None]
    else:
        shown = [*range(count)] if count <= SHOWN else [*range(SHOWN - 1), None, count - 1]
    placed = []
    for index in shown:
        placed.append((index, start))
        start += ELLIPSIS if index is None else size + GAP
    return placed


def _subscript(layout: Layout, index: list[int], lane_position: int) -> str:
    coordinates = [str(coordinate) for coordinate in layout.coordinates(index)]
    coordinates[lane_position] = ":"
    return f"[{','.join(coordinates)}]"


def _stick(x: int, y: int, filled: float, subscript: str) -> str:
    def rect(kind: str, start: float, share: float) -> str:
        left, width = x + start * STICK_WIDTH, share * STICK_WIDTH
        return f'<rect class="{kind}" x="{left:g}" y="{y}" width="{width:g}" height="{STICK_HEIGHT}"/>'

    spare = rect("spare", filled, 1 - filled) if filled < 1 else ""
    return rect("used", 0, filled) + spare + _text(x + STICK_WIDTH / 2, y + 15, subscript, "subscript")


def _text(x: float, y: float, text: str, kind: str = "") -> str:
    return f'<text class="{kind}" x="{x:g}" y="{y:g}">{text}</text>'
