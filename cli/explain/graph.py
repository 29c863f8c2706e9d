"""The dataflow graph of a function as SVG, drawn in layers from the top down."""

from collections import defaultdict
from html import escape
from statistics import fmean

from ...normalize.explanation import FunctionReport, ValueReport
from . import wording

NODE_WIDTH, NODE_HEIGHT = 168, 42
TRACK_WIDTH = 6  # of an edge that passes a layer on its way down
GAP_ACROSS, GAP_DOWN, MARGIN = 14, 30, 12
LABEL_LENGTH = 22

Slot = tuple[int, int]  # a value's id and a layer: its node, or its edge passing through


def render_graph(function: FunctionReport, anchor: str) -> str:
    """`anchor` plus a value's id is the fragment that its node links to."""
    values = {value.id: value for value in function.values}
    if not values:
        return ""
    # A loop's carried value also depends on later ones. Those edges would point upwards, and are left out.
    operands = {
        v.id: [o for o in dict.fromkeys(v.operands) if o in values and o < v.id] for v in values.values()
    }
    layer = _layers(operands)
    above = _slots(operands, layer)
    centre = _centres(above, layer)
    left = min(centre.values()) - NODE_WIDTH / 2 - MARGIN
    width = max(centre.values()) + NODE_WIDTH / 2 + MARGIN - left
    height = _top(max(layer.values())) + NODE_HEIGHT + MARGIN

    path = []
    for slot, parents in above.items():
        x, y = centre[slot], _top(slot[1])
        for parent in parents:
            start, middle = centre[parent], y - GAP_DOWN / 2
            path.append(f"M{start:.0f} {y - GAP_DOWN}C{start:.0f} {middle} {x:.0f} {middle} {x:.0f} {y}")
        if slot[1] != layer[slot[0]]:
            path.append(f"M{x:.0f} {y}v{NODE_HEIGHT}")
    names = wording.labels(function)
    costs = defaultdict(list)
    for cost in function.costs:
        costs[cost.value].append(cost.kind)
    nodes = (
        _node(value, names[at], costs[at], centre[at, layer[at]], _top(layer[at]), anchor)
        for at, value in values.items()
    )
    return (
        f'<svg class="graph" role="img" aria-label="Dataflow graph" width="{width:.0f}" '
        f'viewBox="{left:.0f} 0 {width:.0f} {height}">'
        f'<path class="edge" d="{"".join(path)}"/>{"".join(nodes)}</svg>'
    )


def colour_class(value: ValueReport) -> str:
    """Values are coloured by their stick's dim, counted from the last, so that a change stands out."""
    lane = wording.layout_of(value).lane
    return "plain" if lane is None else f"stick{min(len(value.shape) - 1 - lane.source, 2)}"


def _top(layer: int) -> int:
    return MARGIN + layer * (NODE_HEIGHT + GAP_DOWN)


def _layers(operands: dict[int, list[int]]) -> dict[int, int]:
    """Each value lies below its operands, and as near its first user as that allows."""
    layer: dict[int, int] = {}
    for value in sorted(operands):
        layer[value] = max((layer[operand] + 1 for operand in operands[value]), default=0)
    first_use: dict[int, int] = {}
    for value in sorted(operands, reverse=True):
        layer[value] = first_use.get(value, layer[value] + 1) - 1
        for operand in operands[value]:
            first_use[operand] = min(first_use.get(operand, layer[value]), layer[value])
    return layer


def _slots(operands: dict[int, list[int]], layer: dict[int, int]) -> dict[Slot, list[Slot]]:
    """Every slot, with the slots in the layer above that feed it. A value's long edges share one track."""
    above: dict[Slot, list[Slot]] = {}
    for value in sorted(operands):
        above[value, layer[value]] = [(operand, layer[value] - 1) for operand in operands[value]]
        for operand in operands[value]:
            level = layer[value] - 1
            while (operand, level) not in above:
                above[operand, level] = [(operand, level - 1)]
                level -= 1
    return above


def _centres(above: dict[Slot, list[Slot]], layer: dict[int, int]) -> dict[Slot, float]:
    """Centre each layer, with its slots in the order of their feeders so that few edges cross."""
    rows = defaultdict(list)
    for slot in above:
        rows[slot[1]].append(slot)
    centre: dict[Slot, float] = {}
    for level, row in sorted(rows.items()):
        wish = {slot: fmean(centre[parent] for parent in above[slot]) for slot in row if above[slot]}
        row.sort(key=lambda slot: (slot not in wish, wish.get(slot, 0)))
        edge = 0.0
        for slot in row:
            width = NODE_WIDTH if level == layer[slot[0]] else TRACK_WIDTH
            centre[slot] = edge + width / 2
            edge += width + GAP_ACROSS
        for slot in row:
            centre[slot] -= edge / 2
    return centre


def _node(value: ValueReport, name: str, costs: list[str], x: float, y: int, anchor: str) -> str:
    def label(text: str) -> str:
        return escape(text if len(text) <= LABEL_LENGTH else text[: LABEL_LENGTH - 1] + "…")

    op = value.op.rpartition(".")[2]
    badge = ""
    if costs:
        kinds = escape("+".join(dict.fromkeys(costs)))
        badge = f'<text class="badge" x="{NODE_WIDTH / 2}" y="-3">{kinds}</text>'
    return (
        f'<a href="#{anchor}{value.id}"><g class="{colour_class(value)}" transform="translate({x:.0f} {y})">'
        f"<title>{escape(f'{name} ({op}): {wording.shapes_text(value)}. {value.reason}')}</title>"
        f'<rect class="{"costly" if costs else ""}" x="{-NODE_WIDTH / 2}" width="{NODE_WIDTH}" '
        f'height="{NODE_HEIGHT}" rx="6"/><text class="name" y="17">{label(name)}</text>'
        f'<text y="33">{label(wording.type_text(value.physical_shape, value.element))}</text>{badge}</g></a>'
    )
