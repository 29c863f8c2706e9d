"""What the caller states about a module, beyond its text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..dialects import StickwiseError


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

    def __post_init__(self) -> None:
        for name, given in (("layouts", self.layouts), ("bind", self.bind)):
            if not isinstance(given, Mapping | None):
                raise StickwiseError(f"{name} is a dict keyed by argument, not {given!r}")
        if self.data_layout not in ("device", "host"):
            raise StickwiseError(f"data_layout is 'device' or 'host', not {self.data_layout!r}")
