"""Reads the layout notation. The text is only ever matched against patterns, never evaluated."""

import re
from functools import lru_cache

from .layout import STICK_BYTES, Axis, Kind, Layout, LayoutError, lanes_of

MAX_LENGTH = 2000
MAX_WIDTH = 1 << 20

_NAME = r"[^\W\d]\w*"
_NUMBER = r"[0-9]{1,18}"
_MAP = re.compile(r"(affine_map ?< ?)?\(([^()]*)\) ?-> ?\(([^()]*)\)(?(1) ?>)")
_DIM = re.compile(rf"{_NAME}|{_NUMBER}|\?")
_AXIS = re.compile(
    rf"splat (?P<copies>{_NUMBER})|(?P<dim>{_NAME})(?: (?P<op>floordiv|mod) (?P<by>{_NUMBER}))?"
)


@lru_cache(maxsize=4096)
def read_layout(text: str, shape: tuple[int | None, ...], itemsize: int, allow_any_stick: bool) -> Layout:
    if len(text) > MAX_LENGTH:
        raise LayoutError(f"a layout of {len(text)} characters is past the limit of {MAX_LENGTH}")
    text = " ".join(text.split())
    lanes = lanes_of(itemsize)
    try:
        layout = _read_map(text, shape) if "->" in text else _read_list(text, shape, lanes)
        for axis in layout.dims:
            if axis.kind != Kind.WHOLE and axis.width != lanes and not allow_any_stick:
                raise LayoutError(
                    f"a stick is {STICK_BYTES} bytes, which is {lanes} lanes of {itemsize}-byte elements, "
                    f"not {axis.width}; write {lanes}, or pass --allow-any-stick to normalize or run"
                )
    except LayoutError as error:
        raise LayoutError(f"layout {text!r}: {error}") from None
    return layout


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",")] if text.strip() else []


def _read_dims(text: str, shape: tuple[int | None, ...]) -> tuple[list[str], dict[str, int]]:
    """The names of the logical dims, and which dim each of `stick` and `core` splits."""
    items = _items(text)
    names: list[str] = []
    splits: dict[str, int] = {}
    for dim, item in enumerate(items):
        name, *axes = (word.strip() for word in item.split("@"))
        if not _DIM.fullmatch(name):
            raise LayoutError(f"expected a name, a number or _ for dim {dim}, not {name!r}")
        for axis in axes:
            if axis not in ("stick", "core"):
                raise LayoutError(f"a dim is split over 'stick' or 'core', not {axis!r}")
            if axis in splits:
                raise LayoutError(f"'@ {axis}' is written twice; it splits one dim")
            splits[axis] = dim
        names.append(name)
    if len(names) != len(shape):
        raise LayoutError(f"it names {len(names)} dims, but the tensor has {len(shape)}")
    for dim, (name, extent) in enumerate(zip(names, shape, strict=True)):
        if re.fullmatch(_NUMBER, name) and extent not in (None, int(name)):
            raise LayoutError(f"dim {dim} is written as {name}, but its extent is {extent}")
    return names, splits


def _read_list(text: str, shape: tuple[int | None, ...], lanes: int) -> Layout:
    _, splits = _read_dims(text, shape)
    if not shape:
        return Layout(())
    return Layout.on(splits.get("stick", len(shape) - 1), len(shape), lanes)._replace(core=splits.get("core"))


def _read_map(text: str, shape: tuple[int | None, ...]) -> Layout:
    match = _MAP.fullmatch(text)
    if not match:
        raise LayoutError("expected a map such as (d0, d1) -> (d1 floordiv 64, d0, d1 mod 64)")
    names, splits = _read_dims(match[2], shape)
    if "stick" in splits:
        raise LayoutError("a map places the stick with floordiv and mod, not with '@ stick'")
    if len(set(names)) != len(names):
        raise LayoutError("two dims have one name")
    axes = tuple(_read_axis(item, names) for item in _items(match[3]))
    for dim, name in enumerate(names):
        uses = sorted(axis for axis in axes if axis.source == dim and axis.kind != Kind.SPLAT)
        if not uses:
            raise LayoutError(f"{name} has no place in it")
        if [axis.kind for axis in uses] not in ([Kind.WHOLE], [Kind.STICK, Kind.LANE]):
            raise LayoutError(
                f"{name} must appear either once whole, or once with floordiv and once with mod"
            )
        if uses[0].width != uses[-1].width:
            raise LayoutError(f"{name} has floordiv {uses[0].width} but mod {uses[-1].width}")
    splats = sum(axis.kind == Kind.SPLAT for axis in axes)
    if splats and not names:
        raise LayoutError("a splat needs a dim to repeat")
    if splats > 1:
        raise LayoutError("it has more than one splat dim")
    return Layout(axes, splits.get("core"))


def _read_axis(item: str, names: list[str]) -> Axis:
    match = _AXIS.fullmatch(item)
    if not match:
        raise LayoutError(f"expected 'DIM', 'DIM floordiv W', 'DIM mod W' or 'splat W', not {item!r}")
    width = match["copies"] or match["by"]
    if width and not 0 < int(width) <= MAX_WIDTH:
        raise LayoutError(f"the width in {item!r} must be between 1 and {MAX_WIDTH}")
    if match["copies"]:
        return Axis(0, Kind.SPLAT, int(width))  # it repeats every element alike, so any source dim serves
    if match["dim"] not in names:
        raise LayoutError(f"{match['dim']} is not one of its dims")
    kind = {None: Kind.WHOLE, "floordiv": Kind.STICK, "mod": Kind.LANE}[match["op"]]
    return Axis(names.index(match["dim"]), kind, int(width or 0))
