"""The pytest plugin. Every pytest run in the environment loads it, so it adds one fixture and no hook."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from syrupy.assertion import SnapshotAssertion


@pytest.fixture
def ir_snapshot(request: pytest.FixtureRequest) -> Iterator[SnapshotAssertion]:
    """Compare MLIR with a golden file: `assert module == ir_snapshot`. Record with --snapshot-update."""
    if not hasattr(request.config.option, "update_snapshots"):
        pytest.fail("ir_snapshot is built on syrupy, which is not loaded: pip install syrupy", pytrace=False)
    from .snapshot import IRSnapshotExtension, deferring_to_snapshots

    with deferring_to_snapshots():
        yield request.getfixturevalue("snapshot").use_extension(IRSnapshotExtension)
