"""The options that say how a source is run, and what they mean for a file that records its own."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..dialects import Interface, Port
from .elements import Fault
from .placement import layout_of
from .ports import key_of, label, scalar_for


@dataclass(frozen=True)
class Flags:
    layouts: Mapping[str, str] | None = None
    grid: Sequence[int] | None = None
    bind: Mapping[str, Any] | None = None
    allow_any_stick: bool = False
    data_layout: str = "device"
    function: str | None = None


def _contradiction(flag: str, recorded: object) -> Fault:
    return Fault(
        f"{flag} contradicts this file, which was emitted for {recorded}; emit it again from its source"
    )


def _port(interface: Interface, key: str, flag: str) -> Port:
    keys = {
        name: port
        for port in (*interface.arguments, *interface.globals)
        for name in (port.name, key_of(port))
    }
    port = (keys | {f"result{port.position}": port for port in interface.results}).get(key.removeprefix("%"))
    if port is None:
        raise Fault(
            f"{flag} names '{key}', but the function has {', '.join(map(label, interface.arguments))}"
        )
    return port


def check_grid(flags: Flags, recorded: Sequence[int]) -> None:
    given = [flags.grid] if isinstance(flags.grid, int) else list(flags.grid or recorded)
    if given + [1] * (len(recorded) - len(given)) != [*recorded] + [1] * (len(given) - len(recorded)):
        raise _contradiction(f"--grid {given}", f"the grid {list(recorded)}")


def with_flags(interface: Interface, flags: Flags) -> Interface:
    """A recorded interface with its run-time scalars bound. Other flags may only repeat what it says."""
    if flags.data_layout not in ("device", interface.data_layout):
        raise _contradiction(f"the data layout '{flags.data_layout}'", f"'{interface.data_layout}'")
    for key, text in (flags.layouts or {}).items():
        port = _port(interface, key, "--layout")
        recorded = layout_of(port)
        stated = layout_of(replace(port, layout=str(text))) if recorded else None
        if recorded is None or stated is None or stated.dims != recorded.dims:
            raise _contradiction(f"--layout {key}='{text}'", recorded or "no layout there")
    arguments = list(interface.arguments)
    for key, value in (flags.bind or {}).items():
        port = _port(interface, key, "--bind")
        if port.kind != "scalar" or port not in arguments:
            raise Fault(f"only a scalar argument can be bound, and only once; '{key}' cannot")
        number = scalar_for(port, {key_of(port): value})
        assert number is not None
        arguments[arguments.index(port)] = replace(port, value=number.item())
    return replace(interface, arguments=tuple(arguments))
