"""Times Stickwise beside its peers, and prints the tables of docs/performance.md."""

import argparse
import compileall
import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import compiling
import simulating
import sweep
from measure import HERE, Failed, Setup, once


def dataflow(_: Setup) -> None:
    print(once([sys.executable, HERE / "dataflow.py"]).output)


SECTIONS: dict[str, Callable[[Setup], None]] = {
    "compile": compiling.speed,
    "simulate": simulating.speed,
    "growth": compiling.growth,
    "sweep": sweep.sweep,
    "dataflow": dataflow,
}


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--only", action="append", choices=SECTIONS, help="run this section alone; may be repeated")
    add("--repeats", type=int, default=3, metavar="N", help="runs behind each median (default: 3)")
    add("--mlir-opt", default="mlir-opt", metavar="PATH", help="default: the one on PATH")
    add("--xdsl-opt", default="xdsl-opt", metavar="PATH", help="default: the one on PATH")
    add("--ktir-cpu", type=Path, metavar="CHECKOUT", help="a checkout of torch-spyre/ktir-cpu")
    add("--ktir-cpu-python", default=sys.executable, metavar="PATH", help="Python 3.12 or later, with NumPy")
    options = parser.parse_args()
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if options.ktir_cpu and not (options.ktir_cpu / "ktir_cpu").is_dir():
        parser.error(f"{options.ktir_cpu} is no checkout of ktir-cpu: it has no ktir_cpu folder")
    return options


def _peer(command: str, flag: str) -> str | None:
    found = shutil.which(command)
    if found is None:
        print(f"Skipped {command}, which was not found: give its path with `{flag}`.\n")
    return found


def main() -> int:
    options, failures = _options(), 0
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    # pip has done this for the peers. An editable install lacks it where bytecode is never written.
    for package in HERE.parent.glob("*/py.typed"):
        compileall.compile_dir(package.parent, quiet=1)
    peers = _peer(options.mlir_opt, "--mlir-opt"), _peer(options.xdsl_opt, "--xdsl-opt")
    with tempfile.TemporaryDirectory() as folder:
        setup = Setup(Path(folder), options.repeats, *peers, options.ktir_cpu, options.ktir_cpu_python)
        for name in options.only or SECTIONS:
            try:
                SECTIONS[name](setup)
            except Failed as failure:
                failures += 1
                print(f"\nThe section '{name}' stopped, as this command failed: {failure}", file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
