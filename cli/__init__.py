"""The `stickwise` command: a thin shell over the library.

Nothing heavy is imported until a subcommand is chosen, so `--help` costs no more than argparse.
"""

import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence

from .arguments import build_parser

# As a shell reports a process that a signal ended: 128 + SIGINT, 128 + SIGPIPE.
INTERRUPTED, BROKEN_PIPE = 130, 141


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command line in this process and return its exit status."""
    try:
        args = build_parser().parse_args(argv)
    except SystemExit as stop:
        return int(stop.code or 0)
    args.sources = {}  # filled as files are read, for errors to quote
    module, _, function = args.handler.partition(":")
    try:
        status: int = getattr(importlib.import_module(f".{module}", __name__), function)(args)
        sys.stdout.flush()
    except KeyboardInterrupt:
        print("stickwise: interrupted", file=sys.stderr)
        return INTERRUPTED
    except BrokenPipeError:
        return BROKEN_PIPE
    except Exception as error:
        if os.environ.get("STICKWISE_TRACEBACK"):
            raise
        from .diagnostics import Printer

        Printer(args.sources).exception(error)
        return 1
    return status


def console() -> None:
    """The console script: `main`, with the settings that suit a process of one command."""
    # A compile makes many long-lived objects and few cycles, so frequent collections find nothing.
    gc.set_threshold(200_000, 20, 20)
    status = main()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        status = status or BROKEN_PIPE
    if status == INTERRUPTED:
        # Only a process that dies of the signal also stops the shell loop that it is part of.
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    # Every file is closed by now, and freeing the IR op by op would only delay the caller.
    os._exit(status)
