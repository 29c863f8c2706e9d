"""Turns MLIR bytecode into text, in a process of its own: MLIR's reader can crash on a damaged file."""

from __future__ import annotations

import subprocess
import sys

from mlir import ir

from .errors import StickwiseError

_SECONDS = 60
_CONVERTER = """
import sys
from mlir import ir
context = ir.Context(load_on_create_dialects=[])
context.allow_unregistered_dialects = True
try:
    module = ir.Module.parse(sys.stdin.buffer.read(), context)
except ir.MLIRError as error:
    sys.exit(error.error_diagnostics[0].message)
text = module.operation.get_asm(binary=True, enable_debug_info=True, print_generic_op_form=True)
sys.stdout.buffer.write(text)
"""


def bytecode_to_text(bytecode: bytes, where: ir.Location) -> str:
    try:
        command = [sys.executable, "-P", "-c", _CONVERTER]
        done = subprocess.run(command, input=bytecode, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired:
        raise StickwiseError(f"cannot read this bytecode within {_SECONDS} seconds", where) from None
    if done.returncode == 0:
        return done.stdout.decode(errors="replace")
    said = done.stderr.decode(errors="replace").strip()
    cause = said if done.returncode == 1 and "\n" not in said else "the file is damaged"
    raise StickwiseError(f"cannot read this bytecode ({cause}); pass the module as text", where)
