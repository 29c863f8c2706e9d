"""From the parsed command line to what the library takes: a module, a device and options."""

import argparse
from typing import Any

from mlir import ir

from .. import dialects
from .errors import CommandError
from .files import display_name, read_bytes

PROGRAM_FLAGS = ("layouts", "grid", "bind", "data_layout", "allow_any_stick", "function")
NUMERIC_FLAGS = ("assume_no_nan", "narrow_f64")


def read_source(path: str, args: argparse.Namespace) -> bytes:
    data = args.sources[display_name(path)] = read_bytes(path, dialects.MAX_FILE_BYTES)
    return data


def load_module(
    args: argparse.Namespace, data: bytes | None = None, *, value_names: bool = False
) -> ir.Module:
    """The program, or the piece `data` of it, with only the function that the command line names."""
    if data is None:
        data = read_source(args.file, args)
        if not data or data.isspace():  # valid MLIR, but far more likely what a failed export left
            raise CommandError("the input is empty", f"{display_name(args.file)}:1:1")
    module = dialects.parse(data, filename=display_name(args.file), value_names=value_names)
    if args.function:
        _keep_only(module, args.function)
    return module


def _keep_only(module: ir.Module, name: str) -> None:
    """Erase every function that `name` does not call, directly or not."""
    pending = [dialects.entry_function(module, name)]
    unused = {
        ir.StringAttr(function.attributes["sym_name"]).value: function
        for function in dialects.functions(module)
        if function != pending[0]
    }
    while pending:
        for op in dialects.operations(pending.pop()):
            for key in op.attributes:
                symbol = op.attributes[key]
                if isinstance(symbol, ir.FlatSymbolRefAttr) and symbol.value in unused:
                    pending.append(unused.pop(symbol.value))
    for function in unused.values():
        function.erase()


def load_device(args: argparse.Namespace) -> "dialects.Device | None":
    if not args.device:
        return None
    return dialects.read_device(read_source(args.device, args), filename=display_name(args.device))


def options(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    """The keyword arguments for those of the named flags that this command has."""
    return {name: getattr(args, name) for name in names if hasattr(args, name)}
