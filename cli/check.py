"""`stickwise check`: simulates the source, and the IR after each pass, on the same data."""

import argparse
import sys
from typing import Any

from mlir import ir

from .. import simulator
from ..dialects import StickwiseError, parse, to_text
from .arrays import load_arrays
from .errors import CommandError
from .files import display_name
from .passes import lowering_steps, normalize_steps
from .progress import progress_line
from .source import PROGRAM_FLAGS, load_module, options
from .terminal import Style


def check(args: argparse.Namespace) -> int:
    module = load_module(args)
    steps = normalize_steps(args) + (lowering_steps(args) if args.until == "lower" else [])
    inputs = load_arrays(args.inputs) if args.inputs else None
    flags = options(args, *PROGRAM_FLAGS)
    style, width = Style(sys.stdout), max(len(step.name) for step in steps)

    def verdict(stage: str, role: str, text: str) -> None:
        print(f"{stage:<{width}}  {style(role, text)}", flush=True)

    with progress_line("source"):
        reference = simulator.Reference(module, inputs, seed=args.seed, **flags)
    verdict("source", "dim", f"ran on {args.inputs or f'random data, seed {args.seed}'}")
    flags.pop("layouts")  # the first pass writes them into the IR
    text = to_text(module, generic=True, locations=True)
    for step in steps:
        try:
            step.run(module)
        except StickwiseError:
            verdict(step.name, "error", "refused")
            raise
        before, text = text, to_text(module, generic=True, locations=True)
        if text == before:
            verdict(step.name, "dim", "no change")
            continue
        try:
            # What is simulated is the printed text, so nothing that lives only in memory can help it.
            difference = _compare(parse(text, filename=display_name(args.file)), reference, step.name, flags)
        except StickwiseError as error:
            verdict(step.name, "error", "does not run")
            message = f"the IR after {step.name} does not run: {error.message}"
            raise StickwiseError(message, error.location, error.notes) from None
        if difference:
            verdict(step.name, "error", "DIFFERS")
            raise CommandError(
                f"values first differ after {step.name}: {difference}", display_name(args.file)
            )
        verdict(step.name, "good", "same values")
    return 0


def _compare(
    stage: ir.Module, reference: simulator.Reference, name: str, flags: dict[str, Any]
) -> simulator.Difference | None:
    with progress_line(name) as progress:
        return reference.compare(simulator.run(stage, reference.inputs, progress=progress, **flags).outputs)
