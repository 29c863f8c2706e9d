"""The installed command as a process: start-up, signals, pipes and packaging."""

import os
import re
import select
import shlex
import signal
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
COMMAND = str(Path(sysconfig.get_path("scripts"), "stickwise"))

ENDLESS = """
func.func @endless(%x: tensor<64xf32>) -> tensor<64xf32> {
  %yes = arith.constant true
  %last = scf.while (%a = %x) : (tensor<64xf32>) -> tensor<64xf32> {
    scf.condition(%yes) %a : tensor<64xf32>
  } do {
  ^bb0(%a: tensor<64xf32>):
    %b = math.sin %a : tensor<64xf32>
    scf.yield %b : tensor<64xf32>
  }
  return %last : tensor<64xf32>
}
"""


def heavy_imports(*words):
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run([COMMAND, *words], capture_output=True, text=True, check=True, env=environment)
    # Submodules, since a package's own name is listed for a failed import too.
    return set(re.findall(r"\| +(mlir|sympy|numpy)\.", done.stderr))


@pytest.mark.parametrize("words", ["--help", "--version", "lower --help"])
def test_help_imports_nothing_heavy(words):
    assert heavy_imports(*words.split()) == set()


@pytest.mark.parametrize(("verb", "needed"), [("run", ["numpy"]), ("normalize", ["sympy"]), ("opt", [])])
def test_a_command_imports_only_what_it_needs(verb, needed):
    assert heavy_imports(verb, ROOT / "examples/mlp.mlir") == {"mlir", *needed}


def test_the_process_compiles_as_the_library_does(stickwise):
    """The process runs without MLIR's Python op classes, which the other tests here have."""
    words = ["lower", "softmax.ttir", "--layout", "x=M, N @ stick", "--bind", "M=9", "--bind", "N=100"]
    program = subprocess.run([COMMAND, *words], capture_output=True, text=True, check=True).stdout
    assert program == stickwise(shlex.join(words)).out
    summary = subprocess.run([COMMAND, "run", "-"], input=program, capture_output=True, text=True).stdout
    assert summary == stickwise("run -", program).out


def test_a_closed_pipe_ends_the_command_quietly():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([COMMAND, "opt", ROOT / "examples/mlp.mlir"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_a_terminal_shows_progress_and_ctrl_c_stops_the_run(tmp_path):
    (tmp_path / "endless.mlir").write_text(ENDLESS)
    (tmp_path / "out.npz").write_text("the old file")
    screen, terminal = os.openpty()
    words = [COMMAND, "run", "endless.mlir", "--outputs", "out.npz"]
    # A shell starts its background jobs with Ctrl-C ignored, and a child would inherit that.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = subprocess.Popen(words, cwd=tmp_path, stderr=terminal)
    signal.signal(signal.SIGINT, inherited)
    os.close(terminal)
    try:
        assert select.select([screen], [], [], 60)[0], "no progress was shown"
        assert b"simulating" in os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == -signal.SIGINT
        assert b"Traceback" not in os.read(screen, 1 << 16)
    finally:
        process.kill()
        os.close(screen)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["endless.mlir", "out.npz"]
    assert (tmp_path / "out.npz").read_text() == "the old file"


def test_a_wheel_would_hold_every_package():
    """The editable install finds a sub-package that pyproject.toml forgets, but a wheel does not."""
    setup = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    folders = [ROOT / folder for folder in setup["package-dir"].values()]
    found = {
        ".".join(["stickwise", *path.parent.relative_to(ROOT).parts])
        for f in folders
        for path in f.rglob("*.py")
    }
    assert found == set(setup["packages"])
    assert all((folder / "py.typed").exists() for folder in folders)


def test_the_bindings_search_for_no_module_again_and_again():
    script = """
import sys
from stickwise.cli import main, process

class Spy:
    def find_spec(self, name, *_):
        print("search", name, file=sys.stderr)

sys.meta_path.insert(0, Spy())
main(["lower", "examples/softmax.ttir"], setting=process.with_mlir)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    )
    searched = re.findall(r"search (stickwise\S+)", done.stderr)
    assert searched and len(searched) == len(set(searched))
