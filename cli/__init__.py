"""The `stickwise` command: a thin shell over the library.

Nothing heavy is imported until a subcommand is chosen, so `--help` costs no more than argparse.
"""

import importlib
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext

from . import process
from .arguments import build_parser

Setting = Callable[[str], AbstractContextManager[object]]


def main(argv: Sequence[str] | None = None, *, setting: Setting = nullcontext) -> int:
    """Run one command line in this process, within `setting(FILE)`, and return its exit status."""
    try:
        args = build_parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    args.sources = {}  # filled as files are read, for errors to quote
    module, _, function = args.handler.partition(":")
    try:
        with setting(args.file):
            status: int = getattr(importlib.import_module(f".{module}", __name__), function)(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("stickwise: interrupted", file=sys.stderr)
        return process.INTERRUPTED
    except BrokenPipeError:
        return process.BROKEN_PIPE
    except Exception as error:
        if os.environ.get("STICKWISE_TRACEBACK"):
            raise
        from .diagnostics import Printer

        Printer(args.sources).exception(error)
        return 1
    return status


def console() -> None:
    """The console script: `main`, in a process that runs nothing else."""
    process.start()
    process.end(main(setting=process.with_mlir))
