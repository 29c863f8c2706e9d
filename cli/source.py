"""From the parsed command line to what the library takes: a module, a device and options."""

import argparse
from typing import Any

from mlir import ir

from .. import dialects
from .files import display_name, read_bytes

PROGRAM_FLAGS = ("layouts", "grid", "bind", "data_layout", "allow_any_stick")
NUMERIC_FLAGS = ("assume_no_nan", "narrow_f64")


def load_module(args: argparse.Namespace) -> ir.Module:
    # Kept for error messages: standard input cannot be read a second time.
    args.source = read_bytes(args.file)
    return dialects.parse(args.source, filename=display_name(args.file))


def load_device(args: argparse.Namespace) -> "dialects.Device | None":
    return dialects.read_device(read_bytes(args.device).decode("utf-8-sig")) if args.device else None


def options(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The keyword arguments for those of the named flags that this command has."""
    return {name: getattr(args, name) for name in names if hasattr(args, name)}
