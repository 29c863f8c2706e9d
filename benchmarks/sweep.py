"""Every way of using Stickwise, on small and large inputs, as whole processes."""

import json
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

import models
from measure import HERE, STICKWISE, Setup, duration, median, once, table, worker

ON_ROWS, ON_COLUMNS = "M @ stick, N", "M, N @ stick"
_SNAPSHOT_TEST = """
from pathlib import Path
from stickwise.dialects import parse
from stickwise.normalize import normalize

def test_normal_form(ir_snapshot):
    module = parse(Path({path!r}).read_text())
    normalize(module, **{options!r})
    assert module == ir_snapshot
"""


@dataclass(frozen=True)
class Input:
    name: str
    text: str
    layouts: dict[str, str] = field(default_factory=dict)
    # Bound in every command, or with `dynamic` only in those that need sizes.
    sizes: dict[str, int] = field(default_factory=dict)
    dynamic: bool = False


def _inputs() -> list[Input]:
    triton = (HERE.parent / "examples" / "softmax.ttir").read_text()
    both = dict.fromkeys("xy", ON_COLUMNS)
    return [
        Input("Triton softmax [70, 200]", triton, both, {"M": 70, "N": 200}),
        Input("Triton softmax, dynamic, run on [20000, 250]", triton, both, {"M": 20000, "N": 250}, True),
        Input("add with a restickify [2000, 3000]", models.add(2000, 3000), {"a": ON_ROWS, "b": ON_COLUMNS}),
        Input("ragged matmul [500, 700] x [700, 900]", models.matmul(500, 700, 900)),
        Input("attention [8, 500, 80]", models.attention(8, 500, 80)),
        Input("decoder block [128, 512]", models.decoder_block(128, 512, 4, 1376)),
    ]


def _pytest(setup: Setup, name: str, test: str, *flags: str) -> float:
    path = setup.write(f"test_{name}.py", test)
    return once([sys.executable, "-m", "pytest", "-q", path, *flags], cwd=setup.folder).seconds


def _row(setup: Setup, case: Input) -> list[str]:
    path, lowered = setup.write("input.mlir", case.text), setup.folder / "lowered.mlir"
    laid = [path, *(f"--layout={name}={layout}" for name, layout in case.layouts.items())]
    sized = [*laid, *(f"--bind={name}={size}" for name, size in case.sizes.items())]
    compiled = laid if case.dynamic else sized
    commands = [
        ["normalize", *compiled],
        ["lower", *sized, "-o", lowered],
        ["run", *sized],
        ["run", lowered],
        ["check", *sized],
        ["explain", *compiled],
    ]
    times = [once([STICKWISE, *command]).seconds for command in commands]
    options = {"layouts": case.layouts, "bind": {} if case.dynamic else case.sizes}
    times.append(worker("in_process.py", "pipeline", path, json.dumps(options))["seconds"])
    test = _SNAPSHOT_TEST.format(path=str(path), options=options)
    _pytest(setup, "snapshot", test, "--snapshot-update")
    return [case.name, *map(duration, [*times, _pytest(setup, "snapshot", test)])]


def _start_up(setup: Setup) -> Iterator[list[str]]:
    small, large = (
        setup.write("small.mlir", models.add(8, 128)),
        setup.write("l.mlir", models.add(4096, 4096)),
    )
    for label, words in (
        ("--help", ["--help"]),
        ("--version", ["--version"]),
        ("opt --cse", ["opt", small, "--cse"]),
        ("explain --html", ["explain", small, "--html", "-o", setup.folder / "page.html"]),
        ("lower --emit ktir", ["lower", large, "--emit", "ktir"]),
    ):
        yield [f"`stickwise {label}`", duration(median([STICKWISE, *words], setup.repeats).seconds)]
    unrelated = "def test_sum():\n    assert sum([1, 2]) == 3\n"
    for label, flags in (("with", ()), ("without", ("-p", "no:stickwise"))):
        seconds = min(_pytest(setup, "unrelated", unrelated, *flags) for _ in range(setup.repeats))
        yield [f"pytest on an unrelated test, {label} the plugin", duration(seconds)]


def sweep(setup: Setup) -> None:
    commands = ["`normalize`", "`lower`", "`run`", "`run` DFIR", "`check`", "`explain`"]
    header = ["Input", *commands, "`add_passes`", "Snapshot test"]
    table("Every command", header, (_row(setup, case) for case in _inputs()))
    table("Start-up", ["Command", "Time"], _start_up(setup))
