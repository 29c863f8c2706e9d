"""The device's units and memories, and the datapaths between them."""

from typing import NamedTuple

from ...dialects import Device
from .nodes import Node

HOST = "host"
MEMORY, SCRATCHPAD, REGISTERS = "ddr", "l1", "sfu_reg"
TRANSFER_UNITS = ("mnilu", "mnisu")
CORELET_UNITS = ("l1lu", "sfu", "l1su")

CHAIN = "data moves only along ddr -> mnilu -> l1 -> l1lu -> sfu -> l1su -> l1 -> mnisu -> ddr"
READS = {"mnilu": MEMORY, "l1lu": SCRATCHPAD, "sfu": REGISTERS, "mnisu": SCRATCHPAD}
WRITES = {"mnilu": SCRATCHPAD, "sfu": REGISTERS, "l1su": SCRATCHPAD, "mnisu": MEMORY}
SENDS_TO = {"l1lu": "sfu", "sfu": "l1su"}
RECEIVES_FROM = {receiver: sender for sender, receiver in SENDS_TO.items()}

_SYNONYMS = {"hbm": MEMORY, "lx": SCRATCHPAD}

# As an integer, a unit is its number plus this, so that no small number passes for one.
HANDLE = 1 << 40


class Place(NamedTuple):
    kind: str
    core: int = 0
    corelet: int = 0

    @property
    def is_unit(self) -> bool:
        return self.kind in TRANSFER_UNITS or self.kind in CORELET_UNITS

    @property
    def position(self) -> int:
        """Of a unit in its core."""
        if self.kind in TRANSFER_UNITS:
            return TRANSFER_UNITS.index(self.kind)
        return len(TRANSFER_UNITS) + len(CORELET_UNITS) * self.corelet + CORELET_UNITS.index(self.kind)

    def number(self, device: Device) -> int:
        return self.core * units_per_core(device) + self.position

    def __str__(self) -> str:
        if self.kind in (MEMORY, REGISTERS):
            return self.kind
        return f"C{self.core}-{self.kind}" + (f"-CL{self.corelet}" if self.kind in CORELET_UNITS else "")


def units_per_core(device: Device) -> int:
    return len(TRANSFER_UNITS) + len(CORELET_UNITS) * device.corelets


def units_of(core: int, device: Device) -> list[Place]:
    """In order of position."""
    units = [Place(kind, core) for kind in TRANSFER_UNITS]
    return units + [Place(kind, core, n) for n in range(device.corelets) for kind in CORELET_UNITS]


def read_place(node: Node, device: Device) -> Place:
    """What a `dataflow.get_unit` names."""
    attributes = node.op.attributes
    kind = attributes["type"].value.lower()
    kind = _SYNONYMS.get(kind, kind)
    if kind in (MEMORY, REGISTERS):
        return Place(kind)
    if kind not in (SCRATCHPAD, *TRANSFER_UNITS, *CORELET_UNITS):
        known = ", ".join((MEMORY, SCRATCHPAD, REGISTERS, *TRANSFER_UNITS, *CORELET_UNITS))
        raise node.error(f"the device has no unit of type {kind!r}; it has {known}")
    core = node.number("core")
    corelet = node.number("corelet") if kind in CORELET_UNITS else 0
    if not (0 <= core < device.cores and 0 <= corelet < device.corelets):
        shape = f"{device.cores} cores of {device.corelets} corelets"
        raise node.error(f"the device has no core {core} with a corelet {corelet}; it has {shape}")
    return Place(kind, core, corelet)
