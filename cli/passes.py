"""Our passes by name, for the commands that run them one at a time.

The stages are imported on use, so that `opt` with only upstream's passes does not wait for sympy.
"""

import argparse
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from mlir import ir

from ..dialects import StickwiseError
from .source import NUMERIC_FLAGS, PROGRAM_FLAGS, load_device, options

NORMALIZE, LOWER = "stickwise-normalize", "stickwise-lower"


@dataclass(frozen=True)
class Step:
    """One pass, or one nested pipeline, with its options."""

    name: str
    transform: Callable[[ir.Operation], object]

    def run(self, module: ir.Module) -> None:
        try:
            self.transform(module.operation)
            module.operation.verify()
        except ir.MLIRError as error:
            raise StickwiseError.from_mlir(error) from None


def normalize_steps(args: argparse.Namespace) -> list[Step]:
    from .. import normalize

    # Not through a pass manager: its Python diagnostics cannot carry notes at places of their own.
    given = normalize.Options(**options(args, *PROGRAM_FLAGS, *NUMERIC_FLAGS))
    return [Step(name, partial(a_pass.run, options=given)) for name, a_pass in normalize.PASSES.items()]


def lowering_steps(args: argparse.Namespace) -> list[Step]:
    from .. import lowering
    from ..lowering.passes import LoweringOptions

    given = LoweringOptions(device=load_device(args), **options(args, *NUMERIC_FLAGS))
    return [Step(name, partial(a_pass.run, options=given)) for name, a_pass in lowering.PASSES.items()]


def steps_named(name: str, args: argparse.Namespace) -> list[Step]:
    """What one of our names stands for: a pass, or a whole stage. Empty for any other name."""
    if name == NORMALIZE:
        return normalize_steps(args)
    if name == LOWER:
        return normalize_steps(args) + lowering_steps(args)
    for stage in (normalize_steps, lowering_steps):
        if found := [step for step in stage(args) if step.name == name]:
            return found
    return []


def summaries() -> dict[str, str]:
    from .. import lowering, normalize

    return {
        **{name: a_pass.summary for name, a_pass in normalize.PASSES.items()},
        NORMALIZE: "All of the above.",
        **{name: a_pass.summary for name, a_pass in lowering.PASSES.items()},
        LOWER: "All of the above.",
    }


def describe_passes() -> str:
    lines = ["passes, which run in the order of their flags:"]
    for name, summary in summaries().items():
        lines += [
            f"  --{name}",
            *textwrap.wrap(summary, 80, initial_indent=" " * 8, subsequent_indent=" " * 8),
        ]
    return "\n".join(
        [*lines, "  --canonicalize, --cse, --NAME=OPTIONS", "        Any pass of upstream MLIR."]
    )
