"""Settings of the whole process. They suit a command that runs once, and would be rude in a library."""

import gc
import importlib
import os
import signal
import sys
from contextlib import AbstractContextManager
from typing import Any

from .files import display_name

# As a shell reports a process that a signal ended: 128 + SIGINT, 128 + SIGPIPE.
INTERRUPTED, BROKEN_PIPE = 130, 141


def start() -> None:
    # A compile makes many long-lived objects and few cycles, so frequent collections find nothing.
    gc.set_threshold(200_000, 20, 20)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def with_mlir(path: str) -> AbstractContextManager[None]:
    """Import MLIR without the parts that we never use, and report its own faults as errors in `path`.

    Those parts are a quarter of a small compile's time: NumPy, which `mlir.ir` tries to import for a few
    attribute builders, and the Python class of each op, which it imports on meeting the op's dialect.
    """
    modules: dict[str, Any] = sys.modules
    hidden = modules.setdefault("numpy", None) is None  # with None there, importing it fails
    try:
        importlib.import_module("mlir.ir")
    finally:
        if hidden:
            del modules["numpy"]
    modules["mlir._mlir_libs._mlir"].globals.dialect_search_modules = []
    from ..dialects import exit_on_native_fault

    # This build of MLIR has its assertions on, and some malformed ops trip one.
    return exit_on_native_fault(f"{display_name(path)}:1:1: error: MLIR itself failed on this input")


def end(status: int) -> None:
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
