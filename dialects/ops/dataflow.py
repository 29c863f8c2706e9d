"""The DFIR dialect `dataflow`: units, their programs, and what passes between them."""

from __future__ import annotations

from mlir import ir

from ..syntax.definition import OpDef, OpText
from ..syntax.directives import EntryArgument
from ..syntax.formats import Aliases, Element
from ..syntax.kinds import BOOL, DICTIONARY, INT, MAP, TEXT
from ..syntax.reader import Reader
from .parts import Parts


class _Units(Element):
    """`iter_arg : %me -> (%a, %b)`, or just `%a, %b` for a region that does not ask which unit runs it."""

    _me = EntryArgument("index")

    def read(self, reader: Reader, op: OpText) -> None:
        if not reader.take("iter_arg"):
            op.operands["units"] = reader.separated(reader.operand)
            reader.entry = [(reader.offset, "%this.unit: index")]
            return
        reader.expect(":")
        self._me.read(reader, op)
        reader.expect("->")
        op.operands["units"] = reader.enclosed("(", reader.operand)

    def write(self, op: OpText, aliases: Aliases) -> str:
        return f"iter_arg : {self._me.write(op, aliases)} -> ({', '.join(op.operands['units'])})"


def _program_unit(op: Parts) -> str | None:
    if not op.types["units"]:
        return "it lists no unit"
    return op.body_fault([ir.IndexType.get(op.op.context)], "dataflow.return", [])


def _memory_view(op: Parts) -> str | None:
    layout, view = op.value("layout_map"), op.type("view")
    if (layout.n_dims, layout.n_symbols, len(layout.results)) != (view.rank, 0, 1):
        return f"layout_map must take the {view.rank} indices of {view} to one offset, unlike {layout}"
    return None


OPS = [
    OpDef(
        "dataflow.get_unit",
        "-> units*:index",
        "{attrs} : &units",
        {"name": TEXT, "type": TEXT, "core?": INT, "corelet?": INT},
    ),
    OpDef("dataflow.get_local_unit", "unit:index -> result:index", " $unit{attrs} : &result", {"name": TEXT}),
    OpDef(
        "dataflow.program_unit",
        "units*:index",
        " <<units>>{attrs} : {region}",
        {"precision?": TEXT},
        _program_unit,
        custom={"units": _Units()},
        region=True,
        terminator="dataflow.return",
    ),
    OpDef("dataflow.return", "", "{attrs}", parents=("dataflow.program_unit",)),
    OpDef("dataflow.create_group", "units*:index -> result:index", "((?$units : &units?)){attrs} : &result"),
    OpDef(
        "dataflow.get_logical_memory_view",
        "unit:index start:index -> view:memref",
        " $unit, $start{attrs} : {types}",
        {"layout_map": MAP},
        _memory_view,
    ),
    OpDef("dataflow.send", "unit:index data:vector", " $unit, $data{attrs} : &data"),
    OpDef("dataflow.receive", "unit:index -> data:vector", " $unit{attrs} : &data"),
    OpDef(
        "dataflow.sync_send",
        "unit:index",
        " $unit{attrs} : &unit",
        {"wait_immediately_for_async_transfers?": BOOL},
    ),
    OpDef("dataflow.sync_recv", "unit:index", " $unit{attrs} : &unit"),
    OpDef(
        "dataflow.opaque",
        "",
        "{attrs}",
        {
            "func_name": TEXT,
            "parameter_dictionary": DICTIONARY,
            "read_only_register_dictionary": DICTIONARY,
            "read_write_register_dictionary": DICTIONARY,
        },
    ),
]
