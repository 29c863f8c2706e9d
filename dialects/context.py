"""The MLIR context that modules are read into when the caller names none."""

from __future__ import annotations

from mlir import ir

# Loading every dialect takes longer than compiling a kernel. MLIR loads others as a text needs them.
_LOADED = ("func", "arith", "math", "scf", "affine", "tensor", "memref", "linalg")
_TEXT_PER_CONTEXT = 32 << 20


def new_context() -> ir.Context:
    """A context in which the ops that we build are registered, and those of Spyre's dialects allowed."""
    context = ir.Context(load_on_create_dialects=[])
    for dialect in _LOADED:
        context.get_dialect_descriptor(dialect)  # loads it, without importing its Python module
    context.allow_unregistered_dialects = True
    # Python passes hold the interpreter's lock, so threads would only add the cost of their own locks.
    context.enable_multithreading(False)
    return context


class _Shared:
    """One context for many modules. It never frees a constant, so after much text a new one takes over."""

    context: ir.Context | None = None
    text_read = 0


def shared_context(text_size: int = 0) -> ir.Context:
    """The context to read `text_size` more characters into."""
    if _Shared.context is None or (text_size and _Shared.text_read > _TEXT_PER_CONTEXT):
        _Shared.context, _Shared.text_read = new_context(), 0
    _Shared.text_read += text_size
    return _Shared.context
