"""The device as data: the built-in Spyre, and others read from `ktdf_arch` files."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

from mlir import ir

from .context import shared_context
from .errors import StickwiseError
from .launch import function_name
from .records import from_attribute, to_attribute
from .text import parse
from .verifier import FUNCTIONS, operations
from .views import Op

DEVICE = "stickwise.device"

_ITEM_BYTES = {"f16": 2, "bf16": 2, "f32": 4, "i8": 1, "i16": 2, "i32": 4}
# Well above any real device, and low enough that tables of that size can be made.
_GREATEST = {
    "cores": 1024,
    "corelets": 16,
    "scratchpad_bytes": 1 << 30,
    "registers": 1024,
    "queue_depth": 4096,
}


@dataclass(frozen=True)
class Device:
    """A core has a scratchpad and two transfer units; a corelet a load, a vector and a store unit."""

    name: str = "spyre"
    cores: int = 32
    corelets: int = 2  # of a core
    scratchpad_bytes: int = 2 << 20  # of a core
    registers: int = 16  # sticks, of a corelet
    queue_depth: int = 16
    stick_bytes: int = 128
    memory_bytes: int = 128 << 30
    types: tuple[str, ...] = tuple(_ITEM_BYTES)
    memory_bandwidth: float = 136.5  # bytes a cycle, shared by all cores
    memory_latency: int = 200  # cycles
    transfer_bandwidth: int = 128  # bytes a cycle, of one transfer unit
    opaque_cycles: int = 4

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            kind = int | float if isinstance(field.default, float) else type(field.default)
            if not isinstance(value, kind):
                raise ValueError(f"a device's {field.name} cannot be {value!r}")
            least, greatest = int(field.name != "memory_latency"), _GREATEST.get(field.name, 1 << 62)
            if isinstance(value, int | float) and not least <= value <= greatest:
                raise ValueError(f"a device's {field.name} must be from {least} to {greatest}, not {value}")
        if self.stick_bytes != Device.stick_bytes or any(name not in Device.types for name in self.types):
            raise ValueError(
                f"a device has sticks of {Device.stick_bytes} bytes, of {', '.join(Device.types)}"
            )

    def to_attr(self, context: ir.Context | None = None) -> ir.Attribute:
        return to_attribute(asdict(self), context or ir.Context.current or shared_context())

    @classmethod
    def from_attr(cls, attribute: ir.Attribute, where: Op | None = None) -> Device:
        try:
            record = from_attribute(attribute)
            return cls(**record | {"types": tuple(record["types"])})
        except (ValueError, TypeError, KeyError) as error:
            cause = error if isinstance(error, ValueError) else "its entries are not those of a device"
            raise StickwiseError(f"malformed {DEVICE}: {cause}", where) from None


SPYRE = Device()


def device_of(module: ir.Module | Op) -> Device:
    """The device that a lowered program records on a module or function, or else Spyre."""
    for op in operations(module, stop_at=FUNCTIONS):
        if DEVICE in op.attributes:
            return Device.from_attr(op.attributes[DEVICE], op)
    return SPYRE


def _feature(op: ir.Operation, name: str) -> dict[str, Any] | None:
    """A feature's settings, or None if the resource lacks it."""
    features = op.attributes.get("ktdf_arch.features")
    found = None if features is None else from_attribute(features).get(f"ktdf_arch.feature.{name}")
    return found if found is None or isinstance(found, dict) else {}


def _resource(value: Any) -> ir.Operation:
    """The op that defines a memory, unit or port, looking through the groups that share or export it."""
    while True:
        if isinstance(value.owner, ir.Block):
            group = value.owner.owner.operation
            if group.name != "ktdf_arch.group":
                raise StickwiseError("only a group may take resources as arguments", group)
            value = group.operands[ir.BlockArgument(value).arg_number]
        elif value.owner.operation.name == "ktdf_arch.group":
            value = value.owner.regions[0].blocks[0].operations[-1].operands[ir.OpResult(value).result_number]
        else:
            found: ir.Operation = value.owner.operation
            return found


class _Graph:
    """The resources of a device and the datapaths between them."""

    def __init__(self, device: ir.Operation) -> None:
        self.ops = operations(device)
        self.links: dict[ir.Operation, list[ir.Operation]] = {}
        self._feeders: dict[ir.Operation, list[ir.Operation]] = {}
        for link in self.of_kind("datapath"):
            source, target = map(_resource, link.operands)
            self._feeders.setdefault(target, []).append(source)
            for end in (source, target):
                self.links.setdefault(end, []).append(link)

    def of_kind(self, kind: str) -> list[ir.Operation]:
        return [op for op in self.ops if op.name == f"ktdf_arch.{kind}"]

    def feeders(self, resource: ir.Operation, kind: str) -> list[ir.Operation]:
        """The resources of one kind with a datapath to `resource`, directly or through switches."""
        reached = [resource]
        for current in reached:
            if current is resource or current.name == "ktdf_arch.switch":
                reached += [op for op in dict.fromkeys(self._feeders.get(current, ())) if op not in reached]
        return [op for op in reached[1:] if op.name == f"ktdf_arch.{kind}"]

    def supply(self, resource: ir.Operation, what: str) -> tuple[ir.Operation, ir.Operation]:
        """The unit that fills `resource`, and the memory that it reads."""
        for unit in self.feeders(resource, "exec_unit"):
            for memory in self.feeders(unit, "memory"):
                if memory != resource and _feature(unit, "compute") is None:
                    return unit, memory
        raise StickwiseError(f"no datapath leads from {what} through a unit to this resource", resource)


def _least(figures: Iterable[Any], default: int) -> int:
    """Where a device's parts differ, a program must fit the smallest."""
    return min((figure for figure in figures if isinstance(figure, int)), default=default)


def _stated(op: ir.Operation, key: str) -> Any:
    return from_attribute(op.attributes[key]) if key in op.attributes else None


def _figures(device: ir.Operation) -> dict[str, Any]:
    graph, stick = _Graph(device), SPYRE.stick_bytes
    computes = [unit for unit in graph.of_kind("exec_unit") if _feature(unit, "compute") is not None]
    if not computes:
        raise StickwiseError("the device has no exec_unit with ktdf_arch.feature.compute", device)
    pads = [graph.supply(unit, "a scratchpad")[1] for unit in computes]
    cores = {pad: graph.supply(pad, "device memory") for pad in dict.fromkeys(pads)}
    taken = [*cores, *(memory for _, memory in cores.values())]
    homes = [unit.parent for unit in computes]
    files = [memory for memory in graph.of_kind("memory") if memory.parent in homes and memory not in taken]
    queues = [_feature(link, "queue") or {} for unit in computes for link in graph.links[unit]]
    depths = [queue.get("depth", _least([queue.get("size")], 0) // stick or None) for queue in queues]
    transfers = [link for unit, _ in cores.values() for link in graph.links[unit]]
    lanes = " ".join(str((_feature(unit, "simd") or {}).get("lanes")) for unit in computes)
    stated_lanes = re.findall(r"(\w+) ?= ?(\d{1,9})", lanes)
    narrow = {name for name, count in stated_lanes if int(count) * _ITEM_BYTES.get(name, 0) < stick}
    return {
        "name": function_name(device),
        "cores": len(cores),
        "corelets": min(map(pads.count, cores)),
        "scratchpad_bytes": _least((_stated(pad, "size") for pad in cores), SPYRE.scratchpad_bytes),
        "registers": _least((_stated(file, "size") for file in files), SPYRE.registers * stick) // stick,
        "queue_depth": _least(depths, SPYRE.queue_depth),
        "memory_bytes": _least((_stated(memory, "size") for _, memory in cores.values()), SPYRE.memory_bytes),
        "transfer_bandwidth": _least((_stated(link, "ktdf_arch.bandwidth") for link in transfers), stick),
        "types": tuple(name for name in SPYRE.types if name not in narrow),
    }


def read_device(source: object, *, filename: str | None = None) -> Device:
    """The device of a `ktdf_arch` file. Whatever the file does not state is as on Spyre."""
    module = parse(source, filename=filename)
    devices = [op for op in operations(module) if op.name == "ktdf_arch.device"]
    defined = [device for device in devices if len(device.regions[0].blocks)]
    if len(defined) != 1:
        imported = [
            str(_stated(device, "import_path")) for device in devices if "import_path" in device.attributes
        ]
        advice = f"; pass the file that it imports, {imported[0]}" if imported else ""
        where = (defined or devices or [module.operation])[-1]
        raise StickwiseError(f"a device file defines one ktdf_arch.device, not {len(defined)}{advice}", where)
    try:
        return replace(SPYRE, **_figures(defined[0]))
    except ValueError as error:
        raise StickwiseError(str(error), defined[0]) from None
