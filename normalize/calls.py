"""Gives each function one block of its own ops: calls are inlined, and branches become `scf`."""

from mlir import ir
from mlir.passmanager import PassManager

from ..dialects import INTERFACE, StickwiseError, functions
from .attributes import PENDING_INTERFACE
from .builder import Builder
from .ops import attributes_of, block_of, is_tensor, nested, replace, string

# Inlining can multiply a program's size at every level of calls.
MAX_INLINED_OPS = 1_000_000


def is_ours(func: ir.Operation) -> bool:
    """Whether the function touches tensors or device memory, or did when the passes began."""
    if func.name == "tt.func" or PENDING_INTERFACE in func.attributes:
        return True
    if any(is_tensor(each) or str(each.type).startswith("!tt.") for each in block_of(func).arguments):
        return True
    found = False

    def visit(op: ir.Operation) -> ir.WalkResult:
        nonlocal found
        found = op.name.startswith(("tt.", "tts.", "ktdp.")) or any(map(is_tensor, op.results))
        return ir.WalkResult.INTERRUPT if found else ir.WalkResult.ADVANCE

    func.walk(visit)
    return found


def pending(module: ir.Operation) -> list[ir.Operation]:
    """The functions that are still to be normalized."""
    return [func for func in functions(module) if INTERFACE not in func.attributes and is_ours(func)]


def flatten(module: ir.Operation) -> None:
    sources = [_structured(func) for func in pending(module)]
    if len(functions(module)) == 1 and not any(op.name.endswith(".call") for op in nested(module)):
        return
    inliner = _Inliner(module)
    for func in sources:
        inliner.expand(func, ())
    for name in inliner.inlined:
        callee = inliner.defined[name]
        if string(callee, "sym_visibility") == "private":
            callee.erase()


def _as_func(func: ir.Operation) -> ir.Operation:
    if func.name == "func.func":
        return func
    attributes = attributes_of(func, without=("noinline",))
    if string(func, "sym_visibility") == "public":
        del attributes["sym_visibility"]
    place = {"loc": func.location, "ip": ir.InsertionPoint(func)}
    new = ir.Operation.create("func.func", attributes=attributes, regions=1, **place).operation
    for block in list(func.regions[0].blocks):
        block.append_to(new.regions[0])
    func.erase()
    for op in nested(new):
        if op.name == "tt.return":
            ir.Operation.create(
                "func.return", operands=list(op.operands), loc=op.location, ip=ir.InsertionPoint(op)
            )
            op.erase()
    return new


def _structured(func: ir.Operation) -> ir.Operation:
    """An early `return` in a Triton kernel arrives as `cf` branches."""
    # Some of upstream's folders abort on dynamic shapes, which Triton never has.
    passes = "lift-cf-to-scf, canonicalize" if func.name == "tt.func" else "lift-cf-to-scf"
    func = _as_func(func)
    if len(func.regions[0].blocks) > 1:
        PassManager.parse(f"func.func({passes})").run(func)
    return func


class _Inliner:
    def __init__(self, module: ir.Operation) -> None:
        self.defined = {string(func, "sym_name") or "": func for func in functions(module) if is_ours(func)}
        self.inlined: dict[str, None] = {}
        self._sizes: dict[str, int] = {}

    def expand(self, func: ir.Operation, callers: tuple[str, ...]) -> int:
        """Inlines the calls in `func`, once, and returns how many ops it then has."""
        own = string(func, "sym_name") or ""
        if own in self._sizes:
            return self._sizes[own]
        ops = nested(func)
        size = len(ops)
        for op in ops:
            if op.name not in ("func.call", "tt.call"):
                continue
            name = ir.FlatSymbolRefAttr(op.attributes["callee"]).value
            callee = self.defined.get(name)
            if callee is None:
                continue
            if name in (own, *callers) or len(callers) > 100:
                raise StickwiseError(
                    f"{op.name}: @{name} is recursive, or over 100 calls deep; write a loop", op
                )
            if INTERFACE in callee.attributes:
                raise StickwiseError(
                    f"{op.name}: @{name} is already normalized; normalize both from source", op
                )
            size += self.expand(callee, (own, *callers))
            if size > MAX_INLINED_OPS:
                raise StickwiseError(
                    f"{op.name}: inlining @{name} passes the limit of {MAX_INLINED_OPS:,} ops", op
                )
            copy = callee.clone(ip=False).operation
            replace(op, Builder(func).before(op).splice(block_of(copy), list(op.operands)))
            copy.erase()
            self.inlined[name] = None
        self._sizes[own] = size
        return size
