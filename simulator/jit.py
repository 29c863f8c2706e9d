"""Compiles `llvm.func`s for the host with MLIR's ExecutionEngine."""

import ctypes
import threading
from collections.abc import Sequence
from functools import cache

from mlir import ir
from mlir.execution_engine import ExecutionEngine
from mlir.passmanager import PassManager

_lock = threading.Lock()
_engines: list[ExecutionEngine] = []  # They own the machine code.


@cache
def _context() -> ir.Context:
    context = ir.Context(load_on_create_dialects=[])
    context.enable_multithreading(False)
    return context


def compile_functions(
    text: str, names: Sequence[str], pipeline: str | None = None, opt_level: int = 1
) -> list[int]:
    """The address of each named function (`@name`), good for the rest of the process.

    `pipeline` lowers whatever in `text` is not yet in the LLVM dialect.
    """
    # The engine looks up only wrappers that unpack their arguments, so one function lists the addresses.
    lines = [text, "llvm.func @_mlir_ciface_list(%table: !llvm.ptr) {"]
    for n, name in enumerate(names):
        lines += [
            f"%f{n} = llvm.mlir.addressof {name} : !llvm.ptr",
            f"%p{n} = llvm.getelementptr %table[{n}] : (!llvm.ptr) -> !llvm.ptr, i64",
            f"llvm.store %f{n}, %p{n} : !llvm.ptr, !llvm.ptr",
        ]
    with _lock, _context():
        module = ir.Module.parse("\n".join([*lines, "llvm.return }"]))
        if pipeline is not None:
            PassManager.parse(pipeline).run(module.operation)
        engine = ExecutionEngine(module, opt_level=opt_level)
        _engines.append(engine)
    table = (ctypes.c_int64 * len(names))()
    engine.invoke("list", ctypes.pointer(ctypes.c_void_p(ctypes.addressof(table))))
    return list(table)
