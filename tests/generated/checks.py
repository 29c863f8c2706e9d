"""What must hold of every program, stage by stage."""

import dataclasses

import numpy as np
from stickwise.dialects import SPYRE, StickwiseError, parse, to_text
from stickwise.lowering import lower
from stickwise.normalize import normalize
from stickwise.simulator import run


def assert_answer(program, outputs):
    """Exact equality. All NaNs count as one value, and so do the two zeros."""
    for key, expected in program.expected.items():
        actual = outputs[key].astype(expected.dtype)
        assert actual.shape == expected.shape, f"wrong shape: {key} is {actual.shape}, not {expected.shape}"
        wrong = (actual != expected) & ((actual == actual) | (expected == expected))
        if wrong.any():
            at = tuple(np.argwhere(wrong)[0].tolist())
            raise AssertionError(
                f"wrong values: {key}{list(at)} is {actual[at]}, but NumPy has {expected[at]} "
                f"({wrong.sum()} of {wrong.size} differ)"
            )


def reparsed(module):
    """The module as a later tool would get it, through its text."""
    text = to_text(module)
    again = parse(text)
    assert to_text(again) == text, "printing and parsing changed the text"
    return again, text


def is_documented(refusal, program):
    """Whether the back end may refuse this program for that reason. Any other refusal is a fault."""
    if "known only at run time" in refusal.message:
        return "?x" in program.text
    return "do not fit the scratchpad" in refusal.message and "scratchpad_bytes" in program.device


def stages(program):
    """Takes a program through the compiler. Yields each stage's name before it starts on that stage."""
    yield "parse"
    module = parse(program.text)
    reparsed(module)

    yield "source"
    flags = {name: value for name, value in program.flags.items() if name != "assume_no_nan"}
    assert_answer(program, run(module, program.inputs, **flags).outputs)

    yield "normalize"
    normalize(module, **program.flags)
    module, text = reparsed(module)
    normalize(module)
    assert to_text(module) == text, "normalizing again changed the text"

    yield "normal form"
    assert_answer(program, run(module, program.inputs).outputs)

    yield "lower"
    try:
        lowered = lower(module, device=dataclasses.replace(SPYRE, **program.device))
    except StickwiseError as error:
        if is_documented(error, program):
            return
        raise
    lowered, _ = reparsed(lowered)

    yield "dataflow"
    assert_answer(program, run(lowered, program.inputs).outputs)


def check(program):
    """Gives the names of the stages that the program went through."""
    return list(stages(program))
