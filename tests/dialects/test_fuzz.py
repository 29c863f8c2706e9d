"""Damaged files are either read or refused at a place in them. Whatever is read prints and reads back."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st
from stickwise.dialects import StickwiseError, describe, functions, launch_grid, parse, read_device, to_text

_TOKEN = re.compile(r"\s+|[%#!@^]?[A-Za-z_][\w.]*|\d+|->|.")
_ODD = [
    "",
    "0",
    "-1",
    "9" * 30,
    "?",
    "f32",
    "index",
    "true",
    "é",
    '"',
    "%c0",
    "loc(unknown)",
    *"{}()<>[],:=*",
]
_EXAMPLES = settings(max_examples=6 * settings.default.max_examples)


@st.composite
def damaged(draw, text):
    """`text` with a few tokens replaced, by odd ones or by others of their own sort, or cut short."""
    chance = draw(st.randoms(use_true_random=True))
    tokens = _TOKEN.findall(re.sub("//.*", "", text))
    for _ in range(chance.randint(1, 3)):
        at = chance.choice([i for i, token in enumerate(tokens) if token.strip()])
        sort = re.sub(r"\d", "0", tokens[at][0])
        alike = [token for token in tokens if token and re.sub(r"\d", "0", token[0]) == sort]
        tokens[at] = chance.choice(chance.choice([alike, alike, _ODD]))
    return "".join(tokens[: chance.randrange(len(tokens))] if chance.random() < 0.1 else tokens)


def is_refused(action, text):
    try:
        action()
    except StickwiseError as error:
        assert error.position is not None
        assert error.position.line <= text.count("\n") + 1
        return True
    return False


@_EXAMPLES
@given(st.data(), st.sampled_from(["kernel.ttir", "kernel.ktir", "program.dfir"]), st.booleans())
def test_damaged_programs(samples, data, name, generic):
    text = data.draw(damaged(to_text(parse(samples[name]), generic=True) if generic else samples[name]))
    if is_refused(lambda: parse(text), text):
        return
    module = parse(text)
    # Both are read again, since MLIR may simplify an affine expression further on each reading.
    assert to_text(parse(to_text(module, generic=True))) == to_text(parse(to_text(module)))
    is_refused(lambda: [(describe(function), launch_grid(function)) for function in functions(module)], text)


@_EXAMPLES
@given(st.data())
def test_damaged_devices(samples, data):
    text = data.draw(damaged(samples["device.mlir"]))
    if not is_refused(lambda: read_device(text), text):
        assert read_device(to_text(parse(text))) == read_device(text)


@_EXAMPLES
@given(
    st.lists(
        st.sampled_from([*_ODD, "tt.func", "ktdp.load", "!tt.ptr", "#a", "@f", " ", "\n"])
        | st.text(max_size=3)
    )
)
def test_noise(pieces):
    text = "".join(pieces).replace("\r", "")
    if not is_refused(lambda: parse(text), text):
        assert "module" in to_text(parse(text))
