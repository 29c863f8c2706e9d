"""The record of a function's arguments and results, which lets an emitted file stand alone."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Any

from mlir import ir

from .errors import StickwiseError
from .records import from_attribute, to_attribute
from .views import Op

INTERFACE = "stickwise.interface"

_VERSION = 1
_KINDS = ("tensor", "pointer", "scalar", "global")
_UNKNOWN_EXTENT = -1


@dataclass(frozen=True)
class Port:
    """An argument, a result, or memory at a constant address, as the source had it."""

    name: str  # the source's name, or "arg3", "result0", "global@4096"
    position: int  # among the source's arguments, or among its results; -1 for a global
    kind: str  # "tensor", "pointer" (a !tt.ptr, or an index that a view is based on), "scalar" or "global"
    element: str
    shape: tuple[int | None, ...] | None = None  # logical, with None for a run-time size; None if unknown
    layout: str | None = None  # None for plain memory
    value: int | float | None = None  # of a bound scalar
    address: int | None = None  # in bytes: of a global, and of every array of a lowered program
    capacity: int | None = None  # the bytes that a lowered program reserves at `address`


@dataclass(frozen=True)
class Work:
    """What the logical program must move and compute, from which its roofline follows."""

    bytes: int
    operations: int | float  # vector-unit cycles at full lanes, were there one such unit


@dataclass(frozen=True)
class Interface:
    arguments: tuple[Port, ...] = ()
    results: tuple[Port, ...] = ()
    globals: tuple[Port, ...] = ()
    data_layout: str = "device"  # or "host", where laid-out memory keeps its logical order
    work: Work | None = None  # of a lowered program


_PORT_TYPES: dict[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("name", "kind", "element", "layout"), str),
    **dict.fromkeys(("position", "address", "capacity"), int),
    "shape": list,
    "value": (int, float),
}


def _port_record(port: Port) -> dict[str, Any]:
    record = {field.name: getattr(port, field.name) for field in fields(port)}
    if port.shape is not None:
        record["shape"] = [_UNKNOWN_EXTENT if extent is None else extent for extent in port.shape]
    return record


def _port(record: dict[str, Any]) -> Port:
    for key, value in record.items():
        if not isinstance(value, _PORT_TYPES.get(key, ())):
            raise ValueError(f"a port cannot have {key} = {value!r}")
    if "shape" in record:
        if not all(isinstance(extent, int) and extent >= _UNKNOWN_EXTENT for extent in record["shape"]):
            raise ValueError(f"{record['shape']} is no shape")
        record["shape"] = tuple(None if extent == _UNKNOWN_EXTENT else extent for extent in record["shape"])
    port = Port(**record)
    if port.kind not in _KINDS or min(port.address or 0, port.capacity or 0) < 0:
        raise ValueError(f"port '{port.name}' has an unknown kind, or a negative address or capacity")
    return port


def write_interface(function: Op, interface: Interface) -> None:
    record: dict[str, Any] = {"version": _VERSION, "data_layout": interface.data_layout}
    for key in ("arguments", "results", "globals"):
        record[key] = [_port_record(port) for port in getattr(interface, key)] or None
    record["work"] = interface.work and vars(interface.work)
    function.attributes[INTERFACE] = to_attribute(record, function.context)


def read_interface(function: Op) -> Interface | None:
    """The record on a normalized or lowered function. A source function has none."""
    attribute: ir.Attribute | None = function.attributes.get(INTERFACE)
    if attribute is None:
        return None
    try:
        record = from_attribute(attribute)
        if record.get("version") != _VERSION:
            raise ValueError(f"it has version {record.get('version')}, and this release reads {_VERSION}")
        ports = [tuple(map(_port, record.get(key, ()))) for key in ("arguments", "results", "globals")]
        work = Work(**record["work"]) if "work" in record else None
        if record.get("data_layout") not in ("device", "host"):
            raise ValueError("data_layout is neither device nor host")
        if work and not all(isinstance(figure, int | float) for figure in vars(work).values()):
            raise ValueError("work holds something other than numbers")
        return Interface(ports[0], ports[1], ports[2], record["data_layout"], work)
    except (ValueError, TypeError, AttributeError) as error:
        cause = error if isinstance(error, ValueError) else "its entries are not those of an interface"
        raise StickwiseError(
            f"malformed {INTERFACE}: {cause}; emit the file again from its source", function
        ) from None
