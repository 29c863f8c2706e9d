"""What the caller states about a module, beyond its text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Options:
    """The keywords of `normalize`. An argument is named by its name or `argN`, a result by `resultN`."""

    layouts: Mapping[str, str] | None = None
    grid: Sequence[int] | None = None
    bind: Mapping[str, int | float] | None = None
    assume_no_nan: bool = False
    narrow_f64: bool = False
    allow_any_stick: bool = False
    data_layout: str = "device"
    # The one function that `layouts`, `grid` and `bind` describe. By default, each that has what they name.
    function: str | None = None
