"""The passes, in order, and the three ways to run them: directly, all in a `PassManager`, or one by one."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from mlir import ir
from mlir.passmanager import PassManager

from ..dialects import StickwiseError, functions
from .apply_layouts import apply_layouts
from .attributes import PENDING_INTERFACE
from .box_accesses import box_accesses
from .calls import is_ours, pending
from .fold_maps import fold_maps
from .infer_layouts import infer_layouts
from .ops import block_of
from .options import Options
from .prepare import prepare
from .simplify_bodies import assume_no_nan, narrow_f64, simplify_bodies
from .to_generics import to_generics

# A running manager aborts if a dialect is loaded, and a Python pass cannot declare any. So upstream passes
# that need the same dialects are scheduled on an op that never occurs: the manager loads them beforehand.
_LOADER = "stickwise.load_dialects"


@dataclass(frozen=True)
class Pass:
    name: str
    summary: str
    needs: str
    leaves: str
    transform: Callable[[ir.Operation, Options], None]

    def run(self, module: ir.Operation, options: Options) -> None:
        """Changes the module in place. After a `StickwiseError` it may be half changed."""
        for dialect in ("func", "scf", "linalg"):  # these bring in all the others that we build ops of
            module.context.get_dialect_descriptor(dialect)
        with module.context, module.location:
            try:
                self.transform(module.operation, options)
            except ir.MLIRError as error:
                raise StickwiseError.from_mlir(error) from None


def _each(transform: Callable[[ir.Operation], None]) -> Callable[[ir.Operation, Options], None]:
    def run(module: ir.Operation, _: Options) -> None:
        for func in pending(module):
            if PENDING_INTERFACE not in func.attributes:
                raise StickwiseError("this pass needs stickwise-prepare to have run first", func)
            transform(func)

    return run


def _simplify(module: ir.Operation, options: Options) -> None:
    if options.bind:
        _each(lambda func: PassManager.parse("func.func(sccp)").run(func))(module, options)
    _each(simplify_bodies)(module, options)
    for func in filter(is_ours, functions(module)):
        if options.narrow_f64:
            narrow_f64(func)
        if options.assume_no_nan:
            assume_no_nan(func)


def _apply(func: ir.Operation) -> None:
    apply_layouts(func)
    func.verify()
    cse = PassManager.parse("func.func(cse)")
    cse.enable_verifier(False)
    cse.run(func)


PASSES: dict[str, Pass] = {
    entry.name: entry
    for entry in (
        Pass(
            "stickwise-prepare",
            "Reads the layouts, the grid and the bound scalars into the IR, and inlines calls.",
            "TTIR, logical KTIR, or upstream ops on tensors.",
            "Single-block `func.func`s. Each stated layout is a checked `stickwise.layout` attribute.",
            prepare,
        ),
        Pass(
            "stickwise-box-accesses",
            "Turns gathers, scatters, indirect tiles and distributed views into loops of box accesses.",
            "The output of stickwise-prepare.",
            "Only loads and stores of whole logical boxes, and `ktdp` inter-tile ops.",
            _each(box_accesses),
        ),
        Pass(
            "stickwise-to-generics",
            "Turns every reduction, contraction, broadcast and elementwise op into `linalg.generic`.",
            "The output of stickwise-prepare; for a kernel, that of stickwise-box-accesses.",
            "Logical generics. Each output starts from a value that is meant, or from `tensor.empty`.",
            _each(to_generics),
        ),
        Pass(
            "stickwise-fold-maps",
            "Folds broadcasts, transposes, reshapes, slices and splats into the generics next to them.",
            "The output of stickwise-to-generics.",
            "A generic that only rearranges remains only where no other generic can absorb it.",
            _each(fold_maps),
        ),
        Pass(
            "stickwise-simplify-bodies",
            "Drops dead results, folds constants, and applies `narrow_f64` and `assume_no_nan`.",
            "The output of stickwise-to-generics, or a normal form.",
            "The same form.",
            _simplify,
        ),
        Pass(
            "stickwise-infer-layouts",
            "Chooses the layout of every intermediate tensor so that least data moves.",
            "The output of stickwise-to-generics.",
            "A `stickwise.layout` on each generic and slice; `stickwise.layouts` on each loop and branch.",
            _each(infer_layouts),
        ),
        Pass(
            "stickwise-apply-layouts",
            "Restates every generic over stick and lane loops, and every access over physical memory.",
            "The output of stickwise-to-generics. A tensor without a layout attribute stays plain.",
            "The normal form.",
            _each(_apply),
        ),
    )
}


def normalize(module: ir.Module | ir.Operation, **options: Any) -> None:
    """Rewrites `module` to the normal form, in place. The keywords are the fields of `Options`.

    A refusal is a `StickwiseError`, and leaves the module as it was.
    """
    chosen = Options(**options)

    def run_all(copy: ir.Operation) -> None:
        for entry in PASSES.values():
            entry.run(copy, chosen)

    transact(module, run_all)


def transact(module: ir.Module | ir.Operation, change: Callable[[ir.Operation], object]) -> None:
    """Runs `change` on a copy of the module, which takes the module's place only if it succeeds."""
    if not isinstance(module, ir.Module | ir.Operation | ir.OpView):
        raise StickwiseError(
            f"a {type(module).__name__} is no module of our bindings; give it to stickwise.dialects.parse"
        )
    original = module.operation
    copy = original.clone(ip=False).operation
    try:
        change(copy)
        old, new = (list(block_of(each).operations) for each in (original, copy))
        for op in new:
            block_of(original).append(op)
        # Ops at the top level may use each other in any order, so they can only be erased together.
        for op in old:
            block_of(copy).append(op)
    finally:
        copy.erase()


def wrap(manager: PassManager, entry: Pass, options: Any) -> None:
    """Adds `entry` to a manager on `builtin.module`. A refusal fails the run with a diagnostic."""

    def run(module: ir.Operation, handle: Any) -> None:
        try:
            entry.run(module, options)
        except StickwiseError as error:
            notes = "".join(f"\n{line}" for line in str(error).splitlines()[1:])
            (error.location or module.location).emit_error(error.message + notes)
            handle.signal_pass_failure()

    if _LOADER not in str(manager):
        manager.add(f"{_LOADER}(convert-elementwise-to-linalg, lift-cf-to-scf)")
    manager.add(run, name=entry.name, argument=entry.name, description=entry.summary)


def add_pass(manager: PassManager, name: str, **options: Any) -> None:
    """Adds one of `PASSES` by name."""
    if name not in PASSES:
        raise StickwiseError(f"no pass is called {name!r}; the passes are {', '.join(PASSES)}")
    wrap(manager, PASSES[name], Options(**options))


def add_passes(manager: PassManager, **options: Any) -> None:
    """Adds all of `PASSES`, in order."""
    for name in PASSES:
        add_pass(manager, name, **options)
