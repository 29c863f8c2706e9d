"""`stickwise run`."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from .. import simulator
from .arrays import load_arrays, save_arrays
from .errors import CommandError
from .files import display_name, replacing
from .progress import progress_line
from .source import PROGRAM_FLAGS, load_module, options


def run(args: argparse.Namespace) -> int:
    module = load_module(args)
    inputs = load_arrays(args.inputs) if args.inputs else None
    # The files are opened first, so that a wrong path does not cost a long run, and all are replaced last.
    with ExitStack() as stack:
        paths = (args.outputs, args.report, args.trace)
        outputs, report, trace = (stack.enter_context(replacing(path)) if path else None for path in paths)
        with progress_line("simulating", enabled=not args.quiet) as progress:
            given = options(args, *PROGRAM_FLAGS, "seed")
            result = simulator.run(module, inputs, trace=bool(trace), progress=progress, **given)
        if trace:
            if result.trace is None:
                message = "only a dataflow program has units to trace: run `stickwise lower` on it first"
                raise CommandError(message, display_name(args.file))
            trace.write(json.dumps(result.trace, separators=(",", ":")).encode())
        if outputs:
            save_arrays(outputs, result.outputs)
        if report:
            report.write(json.dumps(result.report, indent=2).encode() + b"\n")
    if not args.quiet:
        for label, text in summary(result.report, result.outputs):
            print(f"{label:<13} {text}", file=sys.stderr if "-" in paths else sys.stdout)
    return 0


def summary(report: Mapping[str, Any], outputs: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    cycles = report["cycles"]
    if "busy" in report:
        yield "cycles", f"{cycles:,} (modelled)"
    else:
        yield "cycles", f"{cycles:,} (memory traffic alone: lower the program for the full model)"
    if bound := report.get("roofline_cycles"):
        yield "bound", f"{round(bound):,} by the roofline; this run takes {cycles / bound:.2f}x that"
    if busy := report.get("busy"):
        unit = max(busy, key=busy.get)
        yield "busiest unit", f"{unit}, {round(busy[unit]):,} cycles ({busy[unit] / max(cycles, 1):.0%})"
    read, written = report["bytes_read"], report["bytes_written"]
    yield "memory", f"{report['memory_bytes']:,} bytes ({read:,} read, {written:,} written)"
    if arrays := [f"{key} {array.dtype}{list(array.shape)}" for key, array in outputs.items()]:
        yield "outputs", ", ".join(arrays)
