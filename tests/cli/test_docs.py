"""Runs the examples in the README, in docs/ and in examples/.

A page runs from top to bottom in a scratch folder that holds a copy of examples/. Its fenced blocks:

    python                executed, in one namespace for the page
    console               each `$` line is run, and must print the lines under it; `...` matches anything
    LANGUAGE name=FILE    written to FILE for later blocks; MLIR must parse

Any other block is only shown.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest
from stickwise import lowering, normalize
from stickwise.cli import main
from stickwise.dialects import parse

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)(?: name=(\S+))?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
NEEDS = {"torch_model.py": "torch_mlir", "triton_rmsnorm.py": "triton"}


def execute(command, capfd):
    """The status and the output. A plain `stickwise` line runs in this process, which is much quicker."""
    command = command.replace("\\\n", "")
    capfd.readouterr()
    if command.startswith("stickwise ") and not re.search(r"[|&;<>$#]", re.sub(r"'[^']*'", "", command)):
        status = main(shlex.split(command)[1:])
    else:
        status = subprocess.run(["bash", "-c", command], timeout=120).returncode
    return status, "".join(capfd.readouterr())


def assert_shows(output, shown, command):
    rest = " ".join(output.split())
    for piece in re.split(r"\n|\.\.\.", shown):
        piece = " ".join(piece.split())
        assert piece in rest, f"`{command}` does not print {piece!r} there. It prints:\n{output}"
        rest = rest.partition(piece)[2] if piece else rest


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page(page, tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)  # or a page's own pytest passes for a worker
    text, namespace = page.read_text(encoding="utf-8"), {}
    for block in BLOCK.finditer(text):
        language, name, body = block.groups()
        if name:
            Path(name).write_text(body, encoding="utf-8")
            if language == "mlir":
                parse(body, filename=name)
        elif language == "python":
            padding = "\n" * text.count("\n", 0, block.start(3))  # so that a traceback names the page's line
            exec(compile(padding + body, str(page), "exec"), namespace)
        elif language == "console":
            for command, shown in COMMAND.findall(body):
                status, output = execute(command, capfd)
                assert status == int("error:" in shown), f"`{command}` exits {status}:\n{output}"
                assert_shows(output, shown, command)
    for target in re.findall(r"\]\((?!https?:|#)([^)#\s]+)", BLOCK.sub("", text)):
        assert (page.parent / target).exists(), f"the link to {target} leads nowhere"


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_the_table_of_passes_is_current():
    page = (ROOT / "docs/pass-library.md").read_text(encoding="utf-8")
    passes = [*normalize.PASSES.values(), *lowering.PASSES.values()]
    rows = [f"| `{each.name}` | {each.summary} | {each.needs} | {each.leaves} |" for each in passes]
    assert re.findall(r"^\| `stickwise-.*", page, re.MULTILINE) == rows


@pytest.mark.parametrize("script", sorted((ROOT / "examples").glob("*.py")), ids=lambda script: script.name)
def test_example(script, capsys):
    """Each script checks its own values, and then prints a result."""
    if script.name in NEEDS:
        pytest.importorskip(NEEDS[script.name])
    runpy.run_path(str(script), run_name="__main__")
    assert re.search(r"modelled cycles|linalg\.generic", capsys.readouterr().out)
