"""Compiles handlers with MLIR's ExecutionEngine, each once in a process and only when a program needs it."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass

from ...jit import compile_functions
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
_addresses: dict[tuple[Handler, Constants], int] = {}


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
        addresses = compile_functions(
            "\n".join(self.parts), list(self.names.values()), _PIPELINE, opt_level=0
        )
        _addresses.update(zip(self.names, addresses, strict=True))
