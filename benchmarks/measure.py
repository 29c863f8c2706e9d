"""Runs things in fresh processes, and sets the figures out as Markdown."""

import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
STICKWISE = Path(sys.executable).parent / "stickwise"
# These tie NumPy to an old BLAS kernel on some hosts, which would slow whoever leans on it most.
_UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")


@dataclass(frozen=True)
class Setup:
    """A scratch folder, the number of runs behind each median, and the peers that were found."""

    folder: Path
    repeats: int
    mlir_opt: str | None
    xdsl_opt: str | None
    ktir_cpu: Path | None
    ktir_cpu_python: str

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.write_text(text)
        return path


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str


class Failed(Exception):
    """A measured command did not succeed, so it has no figure."""


def _megabytes(usage: resource.struct_rusage) -> float:
    return usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def peak_megabytes() -> float:
    """Of this process. On Linux it starts at the parent's, so the parent keeps large data out of itself."""
    return _megabytes(resource.getrusage(resource.RUSAGE_SELF))


def once(command: Sequence[object], cwd: Path | None = None) -> Run:
    """Wall-clock time and peak resident memory of a whole process."""
    environment = {name: value for name, value in os.environ.items() if name not in _UNSET}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=errors, env=environment, cwd=cwd
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise Failed(f"{' '.join(map(str, command))}\n{errors.read() or output.read()}")
        return Run(seconds, _megabytes(usage), output.read())


def median(command: Sequence[object], repeats: int, cwd: Path | None = None) -> Run:
    runs = [once(command, cwd) for _ in range(repeats)]
    return Run(statistics.median(r.seconds for r in runs), max(r.megabytes for r in runs), runs[0].output)


def worker(
    script: str, *arguments: object, repeats: int = 1, python: str = sys.executable
) -> dict[str, float]:
    """The medians of the figures that a script prints as JSON, each run in a process of its own."""
    runs = [json.loads(once([python, HERE / script, *arguments]).output) for _ in range(repeats)]
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def timed(action: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = action(*arguments, **options)
    return time.perf_counter() - start, result


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'missed'}"


def against(ours: float, peer: float | None, target: float | None = None) -> list[str]:
    """The cells for our time, the peer's, the ratio and the target."""
    if peer is None:
        return [duration(ours), "skipped", "", ""]
    ratio = f"{peer / ours:.1f}x faster" if peer >= ours else f"{ours / peer:.1f}x slower"
    goal = "" if target is None else verdict(f"{target:g}x", peer / ours >= target)
    return [duration(ours), duration(peer), ratio, goal]


def table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"### {title}\n\n| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
