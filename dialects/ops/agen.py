"""The DFIR dialect `agen`: vectors to and from memory."""

from __future__ import annotations

from mlir import ir

from ..affine import set_arity
from ..syntax.definition import OpDef
from ..syntax.directives import EntryArgument, Subscripts
from ..syntax.kinds import MAP, SET
from .parts import Parts

_MULTICAST = "(? multicast_info = $multicast?)"
_LOAD = {"load_set": SET, "load_order": MAP}
_STORE = {"store_set": SET, "store_order": MAP}


def _access_fault(
    op: Parts, memory: str, subscripts: str, indices: str, side: str, vector: ir.Type
) -> str | None:
    """Checks one end of a transfer: a memref, its subscripts, and the set and order of the lanes."""
    view, mapping, order = op.type(memory), op.value(subscripts), op.value(f"{side}_order")
    if mapping.n_inputs != len(op.types[indices]):
        return f"{subscripts} takes {mapping.n_inputs} values, but {len(op.types[indices])} are given"
    if len(mapping.results) != view.rank:
        return f"it has {len(mapping.results)} subscripts for {view}"
    dims = set_arity(op.attributes[f"{side}_set"])[0]
    if not dims == view.rank == order.n_dims:
        return f"{side}_set and {side}_order must have the {view.rank} dims of {view}"
    if not isinstance(vector, ir.VectorType) or vector.element_type != view.element_type:
        return f"{vector} is no vector of the elements of {view}"
    return None


def _composite(op: Parts) -> str | None:
    blocks = op.op.regions[0].blocks
    if len(blocks) != 1 or len(blocks[0].arguments) != 1:
        return "its region must be one block that takes the loaded vector"
    ops, vector = blocks[0].operations, blocks[0].arguments[0].type
    if not len(ops) or ops[-1].operation.name != "agen.yield":
        return "its region must end in agen.yield"
    steps, symbols = set_arity(op.attributes["time_set"])
    if symbols != len(op.types["time_symbols"]) or op.value("time_order").n_dims != steps:
        return (
            f"time_set has {steps} dims and {symbols} symbols, which time_order and time_symbols must match"
        )
    stored = ops[-1].operands[0].type if len(ops[-1].operands) else vector
    for memory, side, moved in (("src", "load", vector), ("dst", "store", stored)):
        step = op.value(f"{side}_time_addr_map")
        if (step.n_dims, len(step.results)) != (steps, op.type(memory).rank):
            return f"{side}_time_addr_map must take {steps} time dims to the indices of {op.type(memory)}"
        if fault := _access_fault(op, memory, f"{memory}_map", f"{memory}_indices", side, moved):
            return fault
    return None


_INDIRECT_OPERANDS = (
    "indirect:memref direct:memref indirect_indices*:index direct_indices*:index multicast?:index"
)
_INDIRECT_FORMAT = " indirect:$indirect<<indirect>> direct:$direct<<direct>>" + _MULTICAST + "{attrs} : "
_INDIRECT_MAPS = {"indirect_map": MAP, "direct_map": MAP}
_INDIRECT_SUBSCRIPTS = {name: Subscripts(f"{name}_map", f"{name}_indices") for name in ("indirect", "direct")}

OPS = [
    OpDef(
        "agen.vector_load",
        "view:memref indices*:index multicast?:index -> data:vector",
        " $view<<at>>" + _MULTICAST + "{attrs} : &view, &data",
        {"affine_map": MAP, **_LOAD},
        lambda op: _access_fault(op, "view", "affine_map", "indices", "load", op.type("data")),
        segmented=True,
        custom={"at": Subscripts("affine_map", "indices")},
    ),
    OpDef(
        "agen.vector_store",
        "data:vector view:memref indices*:index",
        " $data, $view<<at>>{attrs} : &view, &data",
        {"affine_map": MAP, **_STORE},
        lambda op: _access_fault(op, "view", "affine_map", "indices", "store", op.type("data")),
        custom={"at": Subscripts("affine_map", "indices")},
    ),
    OpDef(
        "agen.composite_load_and_store",
        "src:memref dst:memref src_indices*:index dst_indices*:index time_symbols*:index multicast?:index",
        " src:$src<<src>> dst:$dst<<dst>> time_symbols($time_symbols), load_iv(<<loaded>>)"
        "(?, multicast_info = $multicast?){attrs} {region} : &src, &dst",
        {
            "src_map": MAP,
            "dst_map": MAP,
            **_LOAD,
            **_STORE,
            "time_set": SET,
            "time_order": MAP,
            "load_time_addr_map": MAP,
            "store_time_addr_map": MAP,
        },
        _composite,
        segmented=True,
        region=True,
        custom={
            "src": Subscripts("src_map", "src_indices"),
            "dst": Subscripts("dst_map", "dst_indices"),
            "loaded": EntryArgument(),
        },
    ),
    OpDef(
        "agen.indirect_vector_load",
        _INDIRECT_OPERANDS + " -> data:vector",
        _INDIRECT_FORMAT + "&indirect, &direct, &data",
        {**_INDIRECT_MAPS, **_LOAD},
        lambda op: _access_fault(op, "direct", "direct_map", "direct_indices", "load", op.type("data")),
        segmented=True,
        custom=_INDIRECT_SUBSCRIPTS,
    ),
    OpDef(
        "agen.indirect_vector_store",
        "data:vector " + _INDIRECT_OPERANDS,
        " $data" + _INDIRECT_FORMAT + "&data, &indirect, &direct",
        {**_INDIRECT_MAPS, **_STORE},
        lambda op: _access_fault(op, "direct", "direct_map", "direct_indices", "store", op.type("data")),
        segmented=True,
        custom=_INDIRECT_SUBSCRIPTS,
    ),
    OpDef("agen.yield", "values*", "{attrs}(? $values : &values?)"),
]
