from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "samples"


@pytest.fixture(scope="session")
def samples():
    """The text of each sample, by file name."""
    return {path.name: path.read_text() for path in sorted(SAMPLES.iterdir())}


@pytest.fixture(params=["kernel.ttir", "kernel.ktir", "program.dfir", "device.mlir"])
def sample(request, samples):
    return samples[request.param]
