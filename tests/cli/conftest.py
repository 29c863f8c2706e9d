"""The `stickwise` fixture: the command, run in this process, in a folder that holds the examples."""

import io
import shlex
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from stickwise.cli import main

ROOT = Path(__file__).parents[2]


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def stickwise(tmp_path, monkeypatch, capsys):
    for name in ("softmax.ttir", "mlp.mlir"):
        shutil.copy(ROOT / "examples" / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("STICKWISE_TRACEBACK", raising=False)

    def call(line, stdin="", expect=0):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        outcome = Outcome(main(shlex.split(line)), *capsys.readouterr())
        assert outcome.status == expect, outcome.err
        assert "internal fault" not in outcome.err
        return outcome

    return call
