"""Compiles handlers with MLIR's ExecutionEngine, each once in a process and only when a program needs it."""

import ctypes
import threading
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from mlir import ir
from mlir.execution_engine import ExecutionEngine
from mlir.passmanager import PassManager

from .compiler import Function, translate
from .kernels import Kernel

# Handlers are short and already inlined. LLVM's own passes would double the time to compile, for little gain.
_PIPELINE = "builtin.module(convert-scf-to-cf,convert-to-llvm,mem2reg,cse)"

Constants = tuple[tuple[str, int], ...]


@dataclass(frozen=True)
class Routine:
    """A native routine, with the constants that this copy of it is specialized for."""

    function: Function
    constants: Constants = ()


Handler = Routine | Kernel

_lock = threading.Lock()
_engines: list[ExecutionEngine] = []  # They own the machine code.
_addresses: dict[tuple[Handler, Constants], int] = {}


@cache
def _context() -> ir.Context:
    context = ir.Context(load_on_create_dialects=[])
    context.enable_multithreading(False)
    return context


def link(handlers: Iterable[Handler], settings: Constants) -> dict[Handler, int]:
    """The address of each handler. `settings` are constants for every routine, outlined callees included."""
    with _lock:
        batch = _Batch(settings)
        keys = {handler: batch.request(handler) for handler in handlers}
        if batch.names:
            batch.compile()
        return {handler: _addresses[key] for handler, key in keys.items()}


class _Batch:
    """The handlers that are still missing, as one module."""

    def __init__(self, settings: Constants) -> None:
        self.settings = settings
        self.names: dict[tuple[Handler, Constants], str] = {}
        self.parts: dict[str, None] = {}

    def request(self, handler: Handler) -> tuple[Handler, Constants]:
        key = (handler, self.settings if isinstance(handler, Routine) else ())
        if key not in _addresses and key not in self.names:
            name = self.names[key] = f"@handler{len(self.names)}"
            if isinstance(handler, Routine):
                body = translate(handler.function, dict(self.settings + handler.constants), self._refer)
            else:
                body, declarations = handler.define()
                self.parts.update(dict.fromkeys(declarations))
            self.parts[f"llvm.func internal {name}{body}"] = None
        return key

    def _refer(self, function: Function) -> str | int:
        key = self.request(Routine(function))
        return self.names[key] if key in self.names else _addresses[key]

    def compile(self) -> None:
        # The engine looks up only wrappers that unpack their arguments, so one function lists the addresses.
        lines = ["llvm.func @_mlir_ciface_list(%table: !llvm.ptr) {"]
        for n, name in enumerate(self.names.values()):
            lines += [
                f"%f{n} = llvm.mlir.addressof {name} : !llvm.ptr",
                f"%p{n} = llvm.getelementptr %table[{n}] : (!llvm.ptr) -> !llvm.ptr, i64",
                f"llvm.store %f{n}, %p{n} : !llvm.ptr, !llvm.ptr",
            ]
        with _context():
            module = ir.Module.parse("\n".join([*self.parts, *lines, "llvm.return }"]))
            PassManager.parse(_PIPELINE).run(module.operation)
            engine = ExecutionEngine(module, opt_level=0)
        table = (ctypes.c_int64 * len(self.names))()
        engine.invoke("list", ctypes.pointer(ctypes.c_void_p(ctypes.addressof(table))))
        _engines.append(engine)
        _addresses.update(zip(self.names, table, strict=True))
