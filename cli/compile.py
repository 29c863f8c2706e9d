"""`stickwise normalize` and `stickwise lower`."""

import argparse

from mlir import ir

from ..dialects import to_text
from ..normalize import normalize as normalize_module
from .files import write_text
from .source import NUMERIC_FLAGS, PROGRAM_FLAGS, load_device, load_module, options


def normalize(args: argparse.Namespace) -> int:
    _emit(_normal_form(args), args)
    return 0


def lower(args: argparse.Namespace) -> int:
    from ..lowering import lower as lower_module

    module, device = _normal_form(args), load_device(args)
    _emit(lower_module(module, device=device, emit=args.emit, **options(args, *NUMERIC_FLAGS)), args)
    return 0


def _normal_form(args: argparse.Namespace) -> ir.Module:
    module = load_module(args)
    normalize_module(module, **options(args, *PROGRAM_FLAGS, *NUMERIC_FLAGS))
    return module


def _emit(module: ir.Module, args: argparse.Namespace) -> None:
    write_text(args.output, to_text(module, generic=args.print_generic, locations=args.print_locations))
