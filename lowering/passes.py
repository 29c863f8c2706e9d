"""`lower`, and the same work as passes for a `PassManager`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from mlir import ir
from mlir.passmanager import PassManager

from ..dialects import SPYRE, Device, StickwiseError, parse
from ..normalize import PASSES as NORMALIZE_PASSES
from ..normalize import Options, Pass, wrap
from ..normalize.ops import block_of

_TARGETS = ("dfir", "ktir")


@dataclass(frozen=True)
class LoweringOptions(Options):
    """With `fuse` off, every generic is a group of its own and every tensor goes through device memory."""

    device: Device | None = None
    fuse: bool = True


def _dataflow(module: ir.Operation, options: Options) -> ir.Module:
    from .pipeline import Settings, to_dataflow

    assert isinstance(options, LoweringOptions)
    if not module.context.allow_unregistered_dialects:
        raise StickwiseError(
            "DFIR's ops are unregistered: set allow_unregistered_dialects on the context", module
        )
    return to_dataflow(module, Settings(options.device or SPYRE, options.assume_no_nan, options.fuse))


def _check(module: ir.Operation, options: Options) -> None:
    from .pipeline import check_module

    assert isinstance(options, LoweringOptions)
    NORMALIZE_PASSES["stickwise-simplify-bodies"].run(module, options)
    check_module(module, options.device or SPYRE)


def _replace(module: ir.Operation, options: Options) -> None:
    lowered = _dataflow(module, options)
    for op in list(block_of(module).operations):
        op.erase()
    for op in list(lowered.body.operations):
        block_of(module).append(op)


PASSES: dict[str, Pass] = {
    entry.name: entry
    for entry in (
        Pass(
            "stickwise-check-device",
            "Applies `narrow_f64` and `assume_no_nan`, drops assertions, and refuses what the device lacks.",
            "The normal form.",
            "The same form, which stickwise-to-dataflow is sure to take.",
            _check,
        ),
        Pass(
            "stickwise-to-dataflow",
            "Fuses, tiles, divides among the cores, allocates, and writes a program for each unit.",
            "The normal form, in a context that allows unregistered dialects.",
            "DFIR, in place of all that the module held.",
            _replace,
        ),
    )
}


def lower(
    module: ir.Module,
    *,
    device: Device | None = None,
    emit: str = "dfir",
    assume_no_nan: bool = False,
    narrow_f64: bool = False,
    fuse: bool = True,
) -> ir.Module:
    """A new module with the device's program. `module` is not changed; it need not be normalized yet."""
    if emit not in _TARGETS:
        raise StickwiseError(f"emit must be {' or '.join(map(repr, _TARGETS))}, not {emit!r}")
    options = LoweringOptions(assume_no_nan=assume_no_nan, narrow_f64=narrow_f64, device=device, fuse=fuse)
    module = module if isinstance(module, ir.Module) else parse(module)
    module.context.allow_unregistered_dialects = True
    copy = ir.Module.create(module.operation.location)
    for op in module.body.operations:
        copy.body.append(op.clone(ip=False))
    for entry in NORMALIZE_PASSES.values():
        entry.run(copy.operation, options)
    if emit == "ktir":
        from .ktir import emit_ktir

        return emit_ktir(copy, device or SPYRE)
    with module.context, module.operation.location:
        return _dataflow(copy.operation, options)


def add_pass(
    manager: PassManager,
    name: str,
    *,
    device: Device | None = None,
    assume_no_nan: bool = False,
    narrow_f64: bool = False,
    fuse: bool = True,
) -> None:
    """Adds one of `PASSES` by name."""
    if name not in PASSES:
        raise StickwiseError(f"no lowering pass is called {name!r}; they are {', '.join(PASSES)}")
    if context := ir.Context.current:  # once the manager runs, it is too late for this
        context.allow_unregistered_dialects = True
    wrap(
        manager,
        PASSES[name],
        LoweringOptions(assume_no_nan=assume_no_nan, narrow_f64=narrow_f64, device=device, fuse=fuse),
    )


def add_passes(manager: PassManager, **options: Any) -> None:
    """Adds all of `PASSES`, in order. The keywords are those of `add_pass`."""
    for name in PASSES:
        add_pass(manager, name, **options)
