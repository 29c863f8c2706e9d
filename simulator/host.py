"""`run` and `make_inputs`, for a module at any stage."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from mlir import ir

from ..dialects import Interface, StickwiseError, entry_function, parse
from ..indexing import LayoutError
from .elements import Array, Fault
from .flags import Flags, with_flags
from .inputs import array_shapes, random_inputs
from .jitter import Jitter
from .launch import Launch
from .lowered import lowered_interface, lowered_shapes, run_lowered
from .machine import Progress
from .ports import Outputs, by_key, key_of
from .session import run_function


@dataclass(frozen=True)
class Result:
    outputs: Outputs
    # Ready for `json.dump`. Only DFIR has a timeline to trace.
    report: dict[str, Any]
    trace: dict[str, Any] | None = None


@contextmanager
def _guarded(module: ir.Module, flags: Flags) -> Iterator[None]:
    """Floats may overflow or be NaN without a warning. Faults outside any op are the function's."""
    try:
        with np.errstate(all="ignore"):
            yield
    except (Fault, LayoutError, MemoryError, RecursionError) as fault:
        reason = str(fault)
        if isinstance(fault, MemoryError):
            reason = "the host is out of memory; simulate a smaller size"
        elif isinstance(fault, RecursionError):
            reason = "its calls and regions nest too deeply to simulate"
        raise StickwiseError(reason, entry_function(module, flags.function)) from None


def _named(arrays: dict[str, Array], interface: Interface) -> Outputs:
    names = {port.name: f"result{port.position}" for port in interface.results}
    return Outputs(arrays, names | {port.name: key_of(port) for port in interface.arguments})


def simulate(
    module: ir.Module,
    inputs: Mapping[str, Any] | None,
    flags: Flags,
    *,
    seed: int = 0,
    trace: bool = False,
    progress: Progress | None = None,
    jitter: Jitter | None = None,
) -> Result:
    with _guarded(module, flags):
        if interface := lowered_interface(module, flags.function):
            given = by_key(seeded(module, flags, seed) if inputs is None else inputs, interface.arguments)
            arrays, report, timeline = run_lowered(
                module, interface, given, flags, trace=trace, progress=progress
            )
            return Result(_named(arrays, interface), report, timeline)
        launch = Launch(module, flags, progress, jitter)
        interface = launch.interface
        if inputs is None:
            inputs = random_inputs(module, interface.arguments, array_shapes(launch), seed)
        given = by_key(inputs, interface.arguments)
        arrays = run_function(launch, given)
        if (division := launch.machine.zero_divisor) is not None and jitter is None:
            again = Launch(module, flags, progress)
            again.machine.stand_in = -1
            for key, array in run_function(again, given).items():
                if array.tobytes() != arrays[key].tobytes():
                    raise StickwiseError(
                        f"'{division.name}': integer division by zero, which reaches {key}", division
                    )
        return Result(_named(arrays, interface), launch.report())


def seeded(module: ir.Module, flags: Flags, seed: int) -> dict[str, Any]:
    with _guarded(module, flags):
        if interface := lowered_interface(module, flags.function):
            return random_inputs(
                module, with_flags(interface, flags).arguments, lowered_shapes(interface), seed
            )
        launch = Launch(module, flags)
        return random_inputs(module, launch.interface.arguments, array_shapes(launch), seed)


def run(
    module: ir.Module,
    inputs: Mapping[str, Any] | None = None,
    *,
    layouts: Mapping[str, str] | None = None,
    grid: Sequence[int] | None = None,
    bind: Mapping[str, Any] | None = None,
    allow_any_stick: bool = False,
    data_layout: str = "device",
    function: str | None = None,
    seed: int = 0,
    trace: bool = False,
    progress: Progress | None = None,
) -> Result:
    """Run a source, a normal form or DFIR on logical arrays, which are left as they are.

    `inputs` is keyed by name, `argN` or `global@N`; without it, `make_inputs` supplies them. The options
    from `layouts` to `data_layout` describe a source. For an emitted file, `bind` may give the scalars
    that it left open, and the others must agree with its record.
    `progress(done, total)` is called often; `total` is None where it is unknown.
    """
    flags = Flags(layouts, grid, bind, allow_any_stick, data_layout, function)
    module = module if isinstance(module, ir.Module) else parse(module)
    return simulate(module, inputs, flags, seed=seed, trace=trace, progress=progress)


def make_inputs(module: ir.Module, *, seed: int = 0, **options: Any) -> dict[str, Any]:
    """Seeded random arrays and the bound scalars, good for every later stage. Takes the options of `run`."""
    return seeded(module, Flags(**options), seed)
