"""The `ktdf_arch` dialect: a device as a graph of memories, execution units and datapaths."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass

from ..records import from_attribute
from ..syntax.definition import OpDef, OpText
from ..syntax.formats import Aliases, Dictionary, Element
from ..syntax.kinds import ANY, DICTIONARY, NAME, TEXT, array_of
from ..syntax.reader import Reader
from ..syntax.scanner import INTEGER, Malformed, Scanner
from ..verifier import operations
from .parts import Parts

MEMORY, UNIT, PORT = "!ktdf_arch.memory", "!ktdf_arch.exec_unit", "!ktdf_arch.port"

_MAX_PORTS = 1024
_RESOURCE = "(? @id?)<<attributes>>"
_RESOURCE_ATTRIBUTES = {"id?": NAME, "ktdf_arch.features?": DICTIONARY}


class _DictionaryOrAlias(Dictionary):
    def read(self, reader: Reader, op: OpText) -> None:
        if not reader.at("#"):
            return super().read(reader, op)
        start, alias = reader.offset, reader.named("an alias")
        try:
            Scanner(reader.aliases.get(alias, "")).dictionary(op.attributes)
        except Malformed:
            raise Malformed(f"{alias} is not defined as a well-formed dictionary", start) from None


@dataclass
class _ShortTypes(Element):
    """Types without their dialect's prefix."""

    group: str

    def present(self, op: OpText) -> bool:
        return bool(op.types[self.group])

    def read(self, reader: Reader, op: OpText) -> None:
        many = op.definition.groups[self.group].arity
        names = reader.separated(reader.type) if many else [reader.type()]
        op.types[self.group] = [name if name[0] == "!" else f"!ktdf_arch.{name}" for name in names]

    def write(self, op: OpText, aliases: Aliases) -> str:
        return ", ".join(text.removeprefix("!ktdf_arch.") for text in op.types.pop(self.group))


class _Shared(Element):
    """`(%a, %b)`: operands that the region sees under the same names."""

    def read(self, reader: Reader, op: OpText) -> None:
        shared = reader.enclosed("(", lambda: (reader.offset, reader.operand()))
        op.operands["shared"] = [name for _, name in shared]
        reader.entry = [(offset, f"{name}: {MEMORY}") for offset, name in shared]

    def write(self, op: OpText, aliases: Aliases) -> str:
        op.arguments = []
        return f"({', '.join(op.operands['shared'])})"


class _Ports(Element):
    """`[2]`: a switch's number of ports, and its attributes. Unless they say otherwise, all ports connect."""

    def read(self, reader: Reader, op: OpText) -> None:
        reader.expect("[")
        start, count = reader.offset, int(reader.match(INTEGER, "a number of ports"))
        if not 0 < count <= _MAX_PORTS:
            raise Malformed(f"a switch has 1 to {_MAX_PORTS} ports", start)
        reader.expect("]")
        op.types["ports"] = [PORT] * count
        _DictionaryOrAlias(keyword=False).read(reader, op)
        op.attributes.setdefault("connectivity", f"dense<true> : tensor<{count}x{count}xi1>")

    def write(self, op: OpText, aliases: Aliases) -> str:
        return f"[{len(op.types.pop('ports'))}]" + Dictionary(keyword=False).write(op, aliases)


def _device(op: Parts) -> str | None:
    if (op.attributes["import_path"] is None) != bool(len(op.op.regions[0].blocks)):
        return "it must either import a file or have a body"
    ids = [str(inner.attributes["id"]) for inner in operations(op.op) if "id" in inner.attributes]
    repeated = [name for name, count in Counter(ids).items() if count > 1]
    return f"two resources have the id {repeated[0]}" if repeated else None


def _figures(op: Parts) -> str | None:
    """Checks the sizes and rates from which a `Device` is read."""
    features = op.attributes["ktdf_arch.features"]
    queue = None if features is None else from_attribute(features).get("ktdf_arch.feature.queue")
    stated = (
        {f"a queue's {key}": queue.get(key) for key in ("depth", "size")} if isinstance(queue, dict) else {}
    )
    for key in ("size", "ktdf_arch.bandwidth"):
        stated[key] = from_attribute(op.op.attributes[key]) if key in op.op.attributes else None
    for what, figure in stated.items():
        if figure is not None and (type(figure) is not int or figure < 1):
            return f"{what} must be a positive integer, not {figure!r}"
    return None


def _group(op: Parts) -> str | None:
    return op.body_fault(op.types["shared"], "ktdf_arch.yield", op.types["units"])


def _datapath(op: Parts) -> str | None:
    if all(str(op.type(end)) in (MEMORY, UNIT, PORT) for end in ("source", "target")):
        return _figures(op)
    return "each end must be a memory, an exec_unit or a port"


def _no_units(types: dict[str, list[str]], operands: dict[str, list[str]]) -> None:
    types.setdefault("units", [])


_CUSTOM = {"attributes": _DictionaryOrAlias(keyword=False), "shared": _Shared(), "ports": _Ports()} | {
    group: _ShortTypes(group) for group in ("units", "source", "target")
}

OPS = [
    OpDef(
        "ktdf_arch.device",
        "",
        " @sym_name{attributes}(? import(@import_path)?)(? {region}?)",
        {"sym_name": NAME, "import_path?": TEXT},
        _device,
        region=True,
    ),
    OpDef(
        "ktdf_arch.group",
        f"shared*:{MEMORY} -> units*:{UNIT}",
        _RESOURCE + " share<<shared>> {region}(? -> <<units>>?)",
        _RESOURCE_ATTRIBUTES,
        _group,
        infer=_no_units,
        custom=_CUSTOM,
        region=True,
        terminator="ktdf_arch.yield",
    ),
    OpDef("ktdf_arch.yield", f"units*:{UNIT}", "(? $units?){attrs}", parents=("ktdf_arch.group",)),
    OpDef(
        "ktdf_arch.memory", f"-> memory:{MEMORY}", _RESOURCE, _RESOURCE_ATTRIBUTES, _figures, custom=_CUSTOM
    ),
    OpDef("ktdf_arch.exec_unit", f"-> unit:{UNIT}", _RESOURCE, _RESOURCE_ATTRIBUTES, custom=_CUSTOM),
    OpDef(
        "ktdf_arch.switch",
        f"-> ports*:{PORT}",
        " <<ports>>",
        _RESOURCE_ATTRIBUTES | {"connectivity": ANY},
        custom=_CUSTOM,
    ),
    OpDef(
        "ktdf_arch.datapath",
        "source target",
        _RESOURCE + " $source to $target : <<source>>, <<target>>",
        _RESOURCE_ATTRIBUTES,
        _datapath,
        custom=_CUSTOM,
    ),
    OpDef(
        "ktdf_arch.patterns",
        "",
        "(? @groups?){attributes} {region}",
        {"groups?": array_of(TEXT)},
        region=True,
    ),
]
