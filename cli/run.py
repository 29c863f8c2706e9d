"""`stickwise run`."""

import argparse
import json

from .. import simulator
from .arrays import load_arrays, save_arrays
from .files import replacing, write_text
from .source import PROGRAM_FLAGS, load_module, options


def run(args: argparse.Namespace) -> int:
    module = load_module(args)
    inputs = load_arrays(args.inputs) if args.inputs else None
    result = simulator.run(
        module, inputs, trace=bool(args.trace), **options(args, *PROGRAM_FLAGS, "function", "seed")
    )
    if args.outputs:
        with replacing(args.outputs) as file:
            save_arrays(file, result.outputs)
    if args.report:
        write_text(args.report, json.dumps(result.report, indent=2))
    if args.trace:
        write_text(args.trace, json.dumps(result.trace))
    return 0
