"""`stickwise run`."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from .. import simulator
from .arrays import load_arrays, save_arrays
from .errors import CommandError
from .files import check_folder, display_name, replacing, write_text
from .progress import progress_line
from .source import PROGRAM_FLAGS, load_module, options


def run(args: argparse.Namespace) -> int:
    module = load_module(args)
    inputs = load_arrays(args.inputs) if args.inputs else None
    paths = [path for path in (args.outputs, args.report, args.trace) if path]
    for path in paths:
        check_folder(path)  # now, so that a mistyped path does not cost a long run
    with progress_line("simulating", enabled=not args.quiet) as progress:
        given = options(args, *PROGRAM_FLAGS, "seed")
        result = simulator.run(module, inputs, trace=bool(args.trace), progress=progress, **given)
    if args.trace:
        if result.trace is None:
            message = "only a dataflow program has units to trace: run `stickwise lower` on it first"
            raise CommandError(message, display_name(args.file))
        write_text(args.trace, json.dumps(result.trace, separators=(",", ":")))
    if args.outputs:
        with replacing(args.outputs) as file:
            save_arrays(file, result.outputs)
    if args.report:
        write_text(args.report, json.dumps(result.report, indent=2))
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
