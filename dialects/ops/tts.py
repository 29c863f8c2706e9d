"""The ops that the Spyre fork adds to Triton."""

from __future__ import annotations

from mlir import ir

from ..markers import marker_fault
from ..syntax.definition import OpDef, OpText
from ..syntax.formats import Aliases, Element
from ..syntax.kinds import DICTIONARY, I64_ARRAY, INT, TEXT, array_of
from ..syntax.reader import Reader
from ..syntax.scanner import QUOTED
from ..types import descriptor_type
from .parts import Parts, listed


class _IntrinsicName(Element):
    """`"gelu"`, or in the other spelling `{name = "gelu"}`."""

    def read(self, reader: Reader, op: OpText) -> None:
        if reader.at("{"):
            reader.dictionary(op.attributes)
        else:
            op.attributes["name"] = reader.match(QUOTED, "an intrinsic's name")

    def write(self, op: OpText, aliases: Aliases) -> str:
        return op.attributes.pop("name")


def _marker(op: Parts) -> str | None:
    descriptor = descriptor_type(op.type("desc"))
    assert descriptor is not None
    return marker_fault(op.attributes, len(descriptor.block))


def _integers(dictionary: ir.DictAttr) -> dict[str, int] | None:
    entries = [dictionary[i] for i in range(len(dictionary))]
    if not all(INT.holds(entry.attr) for entry in entries):
        return None
    return {entry.name: ir.IntegerAttr(entry.attr).value for entry in entries}


def _work_slices(op: Parts) -> str | None:
    counts, axis = _integers(op.attributes["numWkSlicesPerDim"]), op.value("axis")
    if counts is None or min(counts.values(), default=0) < 1:
        return "numWkSlicesPerDim must give each axis a positive count"
    if axis not in counts:
        return f"axis '{axis}' is not among those of numWkSlicesPerDim ({', '.join(counts)})"
    if not len(op.attributes["coreIdToWkSlice"]):
        return "coreIdToWkSlice names no core"
    for core, entry in enumerate(op.attributes["coreIdToWkSlice"]):
        slices = _integers(entry)
        if slices is None or axis not in slices:
            return f"coreIdToWkSlice[{core}] must give a slice number for axis '{axis}'"
        for name, number in slices.items():
            if not 0 <= number < counts.get(name, number + 1):
                return f"coreIdToWkSlice[{core}] has {name} = {number}, outside the slices of that axis"
    if (needs := op.attributes["depWkSlices"]) is not None:
        for entry in (needs[i] for i in range(len(needs))):
            members = entry.attr if array_of(INT).holds(entry.attr) else None
            if not (entry.name.isascii() and entry.name.isdigit()) or members is None:
                return "depWkSlices must map a consumer's number to a list of producers"
            if not all(0 <= n < counts[axis] for n in [int(entry.name[:19]), *(m.value for m in members)]):
                return f"depWkSlices names a member outside a group of {counts[axis]}"
            if op.value("mode") == "reduce_to_one" and int(entry.name[:19]):
                return f"depWkSlices names consumer {entry.name}, but reduce_to_one delivers only to 0"
    return None


def _inter_tile_reduce(op: Parts) -> str | None:
    partials, mode = op.types["partials"], op.value("mode")
    if mode not in ("all_reduce", "reduce_to_one", "reduce_scatter", "broadcast"):
        return f"mode '{mode}' is none of all_reduce, reduce_to_one, reduce_scatter and broadcast"
    if (mode == "reduce_scatter") != (op.attributes["scatter_dimension"] is not None):
        return "scatter_dimension goes with the mode reduce_scatter, and only with it"
    if not partials or op.types["identities"] not in ([], partials):
        return f"it needs partials, and identities of their types, not {listed(op.types['identities'])}"
    if len(op.types["results"]) != len(partials) or (
        mode != "reduce_scatter" and op.types["results"] != partials
    ):
        return f"its results must be {listed(partials)}, not {listed(op.types['results'])}"
    return _work_slices(op)


OPS = [
    OpDef(
        "tts.tensor_layout",
        "desc:descriptor",
        " $desc{attrs} : &desc<!tt.tensordesc>",
        dict.fromkeys(("phys_src", "phys_op", "phys_arg"), I64_ARRAY),
        _marker,
    ),
    OpDef(
        "tt.inter_tile_reduce",
        "partials*:tensor identities*:tensor -> results*:tensor",
        " partials($partials : &partials) identities($identities : &identities)"
        " axis = @axis mode = @mode combiner = @combiner(? scatter_dimension = @scatter_dimension?)"
        "{attrs} -> (&results)(? {region}?)",
        {
            "axis": TEXT,
            "mode": TEXT,
            "combiner": TEXT,
            "scatter_dimension?": INT,
            "depWkSlices?": DICTIONARY,
            "numWkSlicesPerDim": DICTIONARY,
            "coreIdToWkSlice": array_of(DICTIONARY),
        },
        _inter_tile_reduce,
        segmented=True,
        region=True,
    ),
    OpDef("tts.pin", "value:tensor", " $value{attrs} : &value"),
    OpDef(
        "tts.make_distributed_descriptor",
        "share:tensor -> result:descriptor",
        " $share{attrs} : &share -> &result<!tt.tensordesc>",
    ),
    OpDef(
        "tts.spyre_op",
        "arguments* -> results*",
        " <<name>> ($arguments){attrs} : {signature}(? {region}?)",
        {"name": TEXT},
        custom={"name": _IntrinsicName()},
        region=True,
    ),
    *(
        OpDef(name, "values*", "{attrs}(? $values : &values?)", parents=("tts.spyre_op",))
        for name in ("tts.yield", "tts.spyre_op.yield", "tts.spyre_op_yield")
    ),
]
