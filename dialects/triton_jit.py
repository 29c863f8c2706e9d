"""Traces a stock `@triton.jit` function into a module, with no GPU. Needs the `triton` extra."""

from collections.abc import Mapping
from typing import Any

from mlir import ir

from .errors import StickwiseError
from .text import parse

# Only Triton's front end runs, but it asks for a target. Older ones turn descriptors into pointers.
TARGET = ("cuda", 90, 32)

Signature = Mapping[str, object]


def from_triton(kernel: Any, signature: Signature, *, context: ir.Context | None = None) -> ir.Module:
    """The kernel's TTIR as a module.

    `signature` gives each argument its Triton type, such as `"*fp16"` or `"i32"`, and each
    `tl.constexpr` argument its value: `{"x": "*fp16", "N": "i32", "BLOCK": 128}`.
    """
    return parse(trace(kernel, signature), filename=f"<{_jit_function(kernel).__name__}>", context=context)


def trace(kernel: Any, signature: Signature) -> str:
    """The kernel's TTIR as text, with its Python locations."""
    function = _jit_function(kernel)
    from triton._C import libtriton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource, make_backend

    source = ASTSource(function, *_split_signature(function, signature))
    target = GPUTarget(*TARGET)
    backend = make_backend(target)
    # Overflow checks would trace to assertions on 64-bit copies of the index arithmetic.
    # Fusion concerns only later stages, but Triton warns if it is left unstated.
    options = backend.parse_options({"sanitize_overflow": False, "enable_fp_fusion": False})
    context = libtriton.ir.context()
    libtriton.ir.load_dialects(context)
    backend.load_dialects(context)
    builtins = backend.get_codegen_implementation(options)
    module = source.make_ir(target, options, builtins, backend.get_module_map(), context)
    stages: dict[str, Any] = {}
    backend.add_stages(stages, options, source.language)
    return str(stages["ttir"](module, {}))


def _jit_function(kernel: Any) -> Any:
    try:
        from triton.runtime import JITFunction
    except ImportError:
        raise StickwiseError("tracing a kernel needs Triton: install the `triton` extra") from None
    function = kernel
    while not isinstance(function, JITFunction):
        # Autotuning and heuristics wrap the function that they launch.
        function = getattr(function, "fn", None)
        if function is None:
            raise StickwiseError(f"expected a @triton.jit function, with TRITON_INTERPRET unset: {kernel!r}")
    return function


def _split_signature(function: Any, signature: Signature) -> tuple[dict[str, object], dict[str, object]]:
    """Triton's two dictionaries: every argument's type, in order, and the constants' values."""
    names = function.arg_names
    if unknown := [name for name in signature if name not in names]:
        raise StickwiseError(f"{function.__name__} has no argument '{unknown[0]}'; it has {', '.join(names)}")
    types: dict[str, object] = {}
    constants: dict[str, object] = {}
    for parameter in function.params:
        name = parameter.name
        if name not in signature and not parameter.has_default:
            wanted = "a value" if parameter.is_constexpr else "a type, such as '*fp16' or 'i32',"
            raise StickwiseError(f"the signature lacks {wanted} for '{name}' of {function.__name__}")
        given = signature.get(name, parameter.default)
        if isinstance(given, str) and not parameter.is_constexpr:
            types[name] = _checked_type(given, name)
        else:
            types[name], constants[name] = "constexpr", given
    return types, constants


def _checked_type(text: str, argument: str) -> str:
    from triton.runtime.jit import type_canonicalisation_dict as known

    if text.removeprefix("*") not in known.values():
        raise StickwiseError(f"'{text}', given for '{argument}', is no Triton type such as '*fp16' or 'i32'")
    return text
