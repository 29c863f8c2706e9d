"""The pytest plugin, as a user's own pytest run meets it."""

import os
import subprocess
import sys

import pytest

USER_TESTS = '''
import os
from mlir import ir
from stickwise.dialects import parse

SOURCE = """func.func @f(%x: f32) -> f32 {
  %y = arith.OP %x, %x : f32
  return %y : f32
}""".replace("OP", os.environ.get("OP", "addf"))

def test_module(ir_snapshot):
    assert parse(SOURCE) == ir_snapshot

def test_other_forms(ir_snapshot):
    module = ir.Module.parse(SOURCE, ir.Context())
    assert SOURCE == ir_snapshot(name="text")
    assert module.operation == ir_snapshot(name="operation")
    assert ir_snapshot(name="reversed") == module
'''


@pytest.fixture
def user_pytest(tmp_path):
    def run(*flags, **environment):
        # The plugins of our own tests, which the user's do not need, take most of a run's time.
        words = [sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", *flags]
        outer = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST_")}
        done = subprocess.run(words, cwd=tmp_path, env=outer | environment, capture_output=True, text=True)
        return done.returncode, done.stdout

    return run


def test_the_life_of_a_snapshot(user_pytest, tmp_path):
    (tmp_path / "test_user.py").write_text(USER_TESTS)
    folder = tmp_path / "__snapshots__" / "test_user"

    status, output = user_pytest()
    assert status == 1
    assert "does not exist" in output
    assert "--snapshot-update" in output

    assert user_pytest("--snapshot-update", "-n", "2", PYTHONHASHSEED="1")[0] == 0
    assert len(list(folder.glob("*.mlir"))) == 4
    assert {path.read_text() for path in folder.iterdir()} == {(folder / "test_module.mlir").read_text()}
    assert "%0 = arith.addf %arg0, %arg0 : f32" in (folder / "test_module.mlir").read_text()
    assert user_pytest(PYTHONHASHSEED="2")[0] == 0

    status, output = user_pytest(OP="mulf")
    assert status == 1
    assert "-     %0 = arith.addf" in output
    assert "+     %0 = arith.mulf" in output

    (folder / "test_removed.mlir").write_text("module {\n}\n")
    status, output = user_pytest("-n", "2")
    assert status == 1
    assert "1 snapshot unused" in output


def test_an_unrelated_run_imports_nothing_heavy_and_needs_no_syrupy(user_pytest, tmp_path):
    (tmp_path / "test_user.py").write_text("""
import sys

def test_unrelated():
    assert "stickwise.testing.plugin" in sys.modules
    assert not {"mlir", "sympy", "numpy", "syrupy"} & set(sys.modules)

def test_golden(ir_snapshot):
    assert "module {}" == ir_snapshot
""")
    output = user_pytest("-p", "no:syrupy", "-W", "error")[1]
    assert "1 passed, 1 error" in output
    assert "pip install syrupy" in output
