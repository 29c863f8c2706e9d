import re

import numpy as np
import pytest
from stickwise.dialects import StickwiseError, operations, parse, to_text, verify
from stickwise.normalize import normalize
from stickwise.simulator import Reference, compare, run


def assert_normal_form(module):
    for op in operations(module):
        dialect, _, name = op.name.partition(".")
        assert dialect not in ("tt", "tts"), op.name
        assert dialect != "linalg" or name in ("generic", "fill", "index", "yield"), op.name
        if dialect in ("arith", "math") and name != "constant":
            assert "tensor" not in str(op.results[0].type), op.name


@pytest.fixture
def normalized():
    """Normalizes a source, and returns the text once that file, read alone, computes what the source does.

    `expect` holds NumPy's answers, where a test has them.
    """

    def check(source, inputs=None, expect=None, *, assume_no_nan=False, narrow_f64=False, **flags):
        module = parse(source)
        reference = Reference(module, inputs, **flags)
        normalize(module, assume_no_nan=assume_no_nan, narrow_f64=narrow_f64, **flags)
        assert module.operation.verify()
        verify(module)
        assert_normal_form(module)
        text = to_text(module)
        alone = parse(text)
        outputs = run(alone, reference.inputs, function=flags.get("function")).outputs
        assert reference.compare(outputs) is None
        for key, want in (expect or {}).items():
            assert compare({key: np.asarray(want)}, {key: outputs[key]}, length=256) is None
        normalize(alone)
        assert to_text(alone) == text
        return text

    return check


@pytest.fixture
def refusal():
    """The error that normalizing a source raises, after checking that the module is as it was."""

    def check(source, **options):
        module = parse(source, filename="in.mlir")
        before = to_text(module)
        with pytest.raises(StickwiseError) as caught:
            normalize(module, **options)
        assert to_text(module) == before
        return str(caught.value)

    return check


@pytest.fixture
def kernel():
    """A Triton kernel on x and y, both [M, N], with descriptors %xd and %yd. `%iN` is the i32 constant N."""

    def build(body, block="8x128", element="f16", y_block=None, y_element=None, padding=""):
        y_block, y_element = y_block or block, y_element or element
        numbers = sorted(set(re.findall(r"%i(\d+)\b", body)), key=int)
        constants = "".join(f"  %i{n} = arith.constant {n} : i32\n" for n in numbers)
        body = body.replace("!X", f"!tt.tensordesc<{block}x{element}>").replace(
            "!Y", f"!tt.tensordesc<{y_block}x{y_element}>"
        )
        body = body.replace("!T", f"tensor<{block}x{element}>")
        return f"""tt.func @kernel(%x: !tt.ptr<{element}>, %y: !tt.ptr<{y_element}>, %M: i32, %N: i32) {{
{constants}  %one = arith.constant 1 : i64
  %pitch = arith.extsi %N : i32 to i64
  %pid = tt.get_program_id x : i32
  %xd = tt.make_tensor_descriptor %x, [%M, %N], [%pitch, %one] {padding} : <{element}>, <{block}x{element}>
  %yd = tt.make_tensor_descriptor %y, [%M, %N], [%pitch, %one] : <{y_element}>, <{y_block}x{y_element}>
{body}
  tt.return
}}"""

    return build


@pytest.fixture
def data():
    """Small integers in any type, so that sums are exact in every order."""
    rng = np.random.default_rng(3)
    return lambda dtype, *shape: rng.integers(-8, 9, shape).astype(dtype)
