"""The functions of a module: which one is run, and on what grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

from mlir import ir

from .errors import StickwiseError
from .interface import INTERFACE
from .records import from_attribute
from .types import pointee
from .verifier import FUNCTIONS, operations
from .views import Op

CALLS = ("func.call", "tt.call")
MAX_PROGRAMS = 2**31 - 1

_DEFAULT_PROGRAMS = 32


def functions(module: ir.Module | Op) -> list[ir.Operation]:
    """The functions that have a body, in order, those of nested modules included."""
    found = operations(module, stop_at=FUNCTIONS)
    return [op for op in found if op.name in FUNCTIONS and len(op.regions[0].blocks)]


def function_name(function: Op) -> str:
    return str(from_attribute(function.attributes["sym_name"]))


def function_type(function: Op) -> ir.FunctionType:
    return ir.FunctionType(ir.TypeAttr(function.attributes["function_type"]).value)


def callee_of(call: ir.Operation) -> ir.Operation | None:
    """The function that a call names, if the module around the call holds its body."""
    module = call.parent
    while module is not None and module.name != "builtin.module":
        module = module.parent
    name = ir.FlatSymbolRefAttr(call.attributes["callee"]).value
    return (
        next((found for found in functions(module) if function_name(found) == name), None) if module else None
    )


def reachable_operations(function: Op) -> list[ir.Operation]:
    """The ops of a function and of all that it calls."""
    visited, found = [function.operation], []
    for current in visited:
        ops = operations(current)
        found += ops
        for callee in [callee_of(op) for op in ops if op.name in CALLS]:
            if callee is not None and callee not in visited:
                visited.append(callee)
    return found


def entry_function(module: ir.Module | Op, name: str | None = None) -> ir.Operation:
    """The function of that name, or else the one that is public and that no other calls."""
    candidates = everything = functions(module)
    if not everything:
        raise StickwiseError("the module defines no function", module.operation)
    if name is not None:
        candidates = [found for found in everything if function_name(found) == name.removeprefix("@")]
        if not candidates:
            names = ", ".join(map(function_name, everything))
            raise StickwiseError(f"there is no function '{name}'; the module has {names}", module.operation)
    elif len(candidates) > 1:
        called = {str(op.attributes["callee"])[1:] for op in operations(module) if op.name in CALLS}
        for prefer in (
            lambda found: INTERFACE in found.attributes,
            lambda found: function_name(found) not in called,
            lambda found: str(found.attributes.get("sym_visibility")) != '"private"',
            lambda found: function_name(found) == "main",
        ):
            candidates = list(filter(prefer, candidates)) or candidates
        if len(candidates) > 1:
            names = ", ".join(map(function_name, candidates))
            raise StickwiseError(
                f"the module has several functions ({names}); choose one with --function", candidates[1]
            )
    return candidates[0]


def _checked_grid(extents: Any, function: Op) -> tuple[int, ...]:
    extents = extents.tolist() if hasattr(extents, "tolist") else extents
    grid = [extents] if isinstance(extents, Integral) else extents
    if isinstance(grid, Sequence) and grid and all(isinstance(n, Integral) and int(n) > 0 for n in grid):
        if math.prod(map(int, grid)) > MAX_PROGRAMS:
            raise StickwiseError(f"the grid has more programs than the limit of {MAX_PROGRAMS}", function)
        return tuple(map(int, grid))
    raise StickwiseError(f"a grid is a list of positive numbers, not {extents!r}", function)


def launch_grid(function: Op, grid: Sequence[int] | None = None) -> tuple[int, ...] | None:
    """A kernel's grid, with an extent for each axis that it reads. A function on tensors has none."""
    is_kernel = any(pointee(type) is not None for type in function_type(function).inputs)
    axes, exchanges = 0, []
    for op in reachable_operations(function):
        name = op.name
        if name in ("tt.get_program_id", "tt.get_num_programs"):
            axes = max(axes, ir.IntegerAttr(op.attributes["axis"]).value + 1)
        elif name == "ktdp.get_compute_tile_id":
            axes = max(axes, len(op.results))
        elif name == "tt.inter_tile_reduce":
            exchanges.append((len(ir.ArrayAttr(op.attributes["coreIdToWkSlice"])), op))
        elif name.startswith("ktdp."):
            is_kernel = True
    stated = function.attributes.get("grid")
    if not (is_kernel or axes or exchanges or stated is not None):
        return None
    if grid is not None or stated is not None:
        extents = _checked_grid(from_attribute(stated) if grid is None else grid, function)
    else:
        extents = (exchanges[0][0] if exchanges else _DEFAULT_PROGRAMS if axes else 1,)
    for cores, op in exchanges:
        if cores != math.prod(extents):
            programs = math.prod(extents)
            raise StickwiseError(
                f"'{op.name}' op lists {cores} cores, but the grid has {programs} programs", op
            )
    return extents + (1,) * (axes - len(extents))
