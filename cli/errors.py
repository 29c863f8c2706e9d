"""Turns whatever stopped a command into a compiler-style message on standard error."""

import argparse
import sys


class CommandError(Exception):
    """A fault of a file or a flag, which has no place in the IR. `subject` is the file at fault."""

    def __init__(self, message: str, subject: str = "stickwise") -> None:
        super().__init__(f"{subject}: error: {message}")


def report(error: Exception, args: argparse.Namespace) -> None:
    from ..dialects import StickwiseError

    if isinstance(error, CommandError | StickwiseError):
        print(error, file=sys.stderr)
    else:
        print(f"stickwise: internal error: {type(error).__name__}: {error}", file=sys.stderr)
        print("note: set STICKWISE_TRACEBACK=1 for the traceback", file=sys.stderr)
