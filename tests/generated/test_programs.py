"""NumPy, the source, the normal form and the dataflow agree on random programs."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from .checks import check
from .choices import Choices
from .functions import function
from .kernels import kernel


@st.composite
def programs(draw, generate):
    return generate(Choices(lambda n: draw(st.integers(0, n - 1))))


@pytest.mark.parametrize("generate", [kernel, function])
@settings(max_examples=settings.default.max_examples * 4)
@given(data=st.data())
def test_every_stage_gives_the_numpy_answer(generate, data):
    assert "normal form" in check(data.draw(programs(generate)))
