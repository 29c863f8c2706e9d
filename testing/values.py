"""Numerical comparison of two stages of one program."""

from collections.abc import Mapping
from typing import Any


def assert_same_values(
    source: object, stage: object, *, inputs: Mapping[str, Any] | None = None, seed: int = 0, **options: Any
) -> None:
    """Simulate both on the same data, and fail at the first element that rounding does not explain.

    Each is a module or MLIR text. Without `inputs` the data is random. `options` are those of
    `stickwise.simulator.run`, such as `layouts`, `grid` and `bind`, and describe the source.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line
    from mlir import ir

    from ..dialects import parse
    from ..simulator import Reference, run

    if source is stage:
        raise ValueError("both stages are one module: normalize works in place, so pass the source's text")
    first, second = (side if isinstance(side, ir.Module) else parse(side) for side in (source, stage))
    reference = Reference(first, inputs, seed=seed, **options)
    options.pop("layouts", None)  # a later stage states its own, and no layout changes a logical value
    if difference := reference.compare(run(second, reference.inputs, **options).outputs):
        raise AssertionError(f"the two stages compute different values: {difference}")
