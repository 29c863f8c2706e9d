"""The `ktdp` dialect: how a KTIR kernel names and moves data."""

from __future__ import annotations

import math

from mlir import ir

from ..affine import box_bounds, set_arity
from ..markers import MARKER, marker_attribute_fault
from ..syntax.definition import DYNAMIC, OpDef
from ..syntax.directives import Ignored, IndirectSubscripts, MixedList, Subscripts
from ..syntax.kinds import ANY, BOOL, I64_ARRAY, MAP, SET, Kind, array_of, enum
from ..types import access_tile_shape, future_type, runtime_argument_type, shape_of
from .parts import Parts, listed

_SPACE = Kind("a #ktdp.memory_space", lambda attribute: str(attribute).startswith("#ktdp.memory_space<"))
_TILE = "&tile<!ktdp.access_tile>"
_FUTURE = "&future<!ktdp.tile_future>"
_SYMBOLS = "(? symbols($symbols)?)"
_CONSUMERS = (
    "($future) consumer_tiles_per_group = @consumer_tiles_per_group"
    "(?, producer_dependency_per_consumer = @producer_dependency_per_consumer?)"
)
_CONSUMER_SETS = {"consumer_tiles_per_group": SET, "producer_dependency_per_consumer?": SET}


def _tile_id(op: Parts) -> str | None:
    return None if op.types["ids"] else "it needs a result for each dim of the grid"


def _memory_view(op: Parts) -> str | None:
    shape = shape_of(op.type("view")) or ()
    for name in ("sizes", "strides"):
        numbers = list(op.attributes[f"static_{name}"])
        if len(numbers) != len(shape):
            return f"it has {len(numbers)} {name} for {op.type('view')}"
        if numbers.count(DYNAMIC) != len(op.types[name]):
            return f"static_{name} leaves {numbers.count(DYNAMIC)} open, but {len(op.types[name])} are given"
    for dim, (size, extent) in enumerate(zip(op.attributes["static_sizes"], shape, strict=True)):
        if size != DYNAMIC and (size < 0 or extent not in (None, size)):
            return f"dim {dim} has size {size}, but the type is {op.type('view')}"
    if (rank := set_arity(op.attributes["coordinate_set"])[0]) != len(shape):
        return f"coordinate_set has {rank} dims, but the type is {op.type('view')}"
    marker = op.attributes[MARKER]
    return None if marker is None else marker_attribute_fault(marker, len(shape))


def _distributed_view(op: Parts) -> str | None:
    whole = op.type("view")
    if not op.types["members"] or any(
        (member.rank, member.element_type) != (whole.rank, whole.element_type)
        for member in op.types["members"]
    ):
        return f"it needs members of the rank and element type of {whole}, not {listed(op.types['members'])}"
    return None


def _space_fault(op: Parts, space: str, order: str) -> str | None:
    """Checks a tile's set and order against each other, its symbols and its type."""
    (dims, symbols), mapping = set_arity(op.attributes[space]), op.value(order)
    shape = access_tile_shape(op.type("tile")) or ()
    if not dims == len(shape) == mapping.n_dims == len(mapping.results) or mapping.n_symbols:
        return f"{space} has {dims} dims, so {order} ({mapping}) and {op.type('tile')} must have as many"
    if symbols != len(op.types["symbols"]):
        return f"{space} has {symbols} symbols, but {len(op.types['symbols'])} are given"
    box = box_bounds(op.attributes[space])
    if box and None not in shape and all(low.is_constant and high.is_constant for low, high in box):
        extents = [max(high.constant - low.constant + 1, 0) for low, high in box]
        if math.prod(extents) != math.prod(shape):  # type: ignore[arg-type]
            return f"{space} is a box of {'x'.join(map(str, extents))}, but the type is {op.type('tile')}"
    return None


def _access_tile(op: Parts) -> str | None:
    anchor, rank = op.value("base_map"), op.type("base").rank
    if anchor.n_inputs != len(op.types["indices"]):
        return f"base_map takes {anchor.n_inputs} values, but {len(op.types['indices'])} are given"
    if not len(anchor.results) == rank == len(access_tile_shape(op.type("tile")) or ()):
        return f"it has {len(anchor.results)} subscripts and makes {op.type('tile')} from {op.type('base')}"
    return _space_fault(op, "access_tile_set", "access_tile_order")


def _indirect_tile(op: Parts) -> str | None:
    kinds = [kind.value for kind in op.attributes["per_dim_subscript_kinds"]]
    maps = [entry.value for entry in op.attributes["per_dim_subscript_maps"]]
    if not len(kinds) == len(maps) == op.type("base").rank:
        return f"it needs one subscript for each dim of {op.type('base')}"
    if sum(kinds) != len(op.types["tables"]):
        return f"it has {sum(kinds)} indirect subscripts, but {len(op.types['tables'])} index memrefs"
    variables, tables = set_arity(op.attributes["variables_space_set"])[0], iter(op.types["tables"])
    for dim, (indirect, mapping) in enumerate(zip(kinds, maps, strict=True)):
        table = next(tables) if indirect else None
        if table is not None and not isinstance(table.element_type, ir.IntegerType | ir.IndexType):
            return f"subscript {dim} reads its index from {table}, which holds no integers"
        if len(mapping.results) != (1 if table is None else table.rank):
            return f"subscript {dim} has {len(mapping.results)} expressions for {table or 'one dim'}"
        if mapping.n_dims != len(op.types["captured"]) + variables or mapping.n_symbols:
            return f"subscript {dim} must be a map of the captured values and the set's {variables} variables"
    arguments = [ir.IndexType.get(op.op.context)] * variables
    return op.body_fault(arguments, "ktdp.region_terminator", []) or _space_fault(
        op, "variables_space_set", "variables_space_order"
    )


def _transfer(op: Parts) -> str | None:
    data, tile = op.type("data"), op.values["tile"][0]
    if shape_of(data) != access_tile_shape(tile.type):
        return f"{data} and {tile.type} differ in shape"
    maker = tile.owner
    if not isinstance(maker, ir.Block) and maker.operation.name.startswith("ktdp.construct"):
        view = maker.operands[0].type
        if isinstance(view, ir.ShapedType) and str(view.element_type).lstrip("su") != str(
            data.element_type
        ).lstrip("su"):
            return f"{data} and the tile's view, {view}, differ in element type"
    return None


def _runtime_extract(op: Parts) -> str | None:
    described = runtime_argument_type(op.type("argument"))
    assert described is not None
    wanted = ("value", "granularity", "upperbound")[op.value("kind")]
    if wanted != "value":
        if not isinstance(op.type("result"), ir.IndexType):
            return f"the {wanted} is an index, not {op.type('result')}"
        return None if wanted in described[1] else f"{op.type('argument')} states no {wanted}"
    return (
        None
        if op.type("result") == described[0]
        else f"the value of {op.type('argument')} is no {op.type('result')}"
    )


def _group_fault(op: Parts) -> str | None:
    for name, attribute in op.attributes.items():
        symbols = (1, 2) if name == "producer_dependency_per_consumer" else (1,)
        if attribute is not None and set_arity(attribute) not in [(1, count) for count in symbols]:
            return f"{name} must have the form " + (
                "(producer)[consumer, group]" if 2 in symbols else "(tile)[group]"
            )
    return None


def _partials(op: Parts) -> list[ir.Type]:
    future = future_type(op.type("future"))
    assert future is not None
    return list(future.partials)


def _produce(op: Parts) -> str | None:
    uses = len(list(op.values["future"][0].uses))
    if uses > 1:
        return f"a future has one use, not {uses}"
    return _group_fault(op) or op.body_fault(
        [ir.IndexType.get(op.op.context)], "ktdp.yield_partial", _partials(op)
    )


def _consume(op: Parts) -> str | None:
    def essence(types: list[ir.Type]) -> list[tuple[list[int], ir.Type]]:
        # An older form drops a unit dim from each result.
        return [([n for n in ir.ShapedType(t).shape if n != 1], ir.ShapedType(t).element_type) for t in types]

    if essence(op.types["results"]) != essence(_partials(op)):
        return f"its results must be {listed(_partials(op))}, not {listed(op.types['results'])}"
    return _group_fault(op)


def _reduce(op: Parts) -> str | None:
    partials = _partials(op)
    if op.types["identities"] != partials:
        return f"its identities must be {listed(partials)}, not {listed(op.types['identities'])}"
    return _consume(op) or op.body_fault(partials * 2, "ktdp.yield_reduced", partials)


OPS = [
    OpDef("ktdp.get_compute_tile_id", "-> ids*:index", "{attrs} : &ids", check=_tile_id),
    OpDef(
        "ktdp.construct_memory_view",
        "offset:index sizes*:index strides*:index -> view:memref",
        " $offset, sizes: <<sizes>>, strides: <<strides>>{attrs} : &view",
        {
            "static_sizes": I64_ARRAY,
            "static_strides": I64_ARRAY,
            "memory_space": _SPACE,
            "coordinate_set": SET,
            f"{MARKER}?": ANY,
        },
        _memory_view,
        segmented=True,
        custom={name: MixedList(f"static_{name}", name) for name in ("sizes", "strides")},
    ),
    OpDef(
        "ktdp.construct_distributed_memory_view",
        "members*:memref -> view:memref",
        " ($members : &members){attrs} : &view",
        check=_distributed_view,
    ),
    OpDef(
        "ktdp.construct_access_tile",
        "base:memref indices*:index symbols*:index -> tile:tile",
        " $base<<anchor>>" + _SYMBOLS + "{attrs} : &base -> " + _TILE,
        {"base_map": MAP, "access_tile_set": SET, "access_tile_order": MAP},
        _access_tile,
        segmented=True,
        custom={"anchor": Subscripts("base_map", "indices", plain=True)},
    ),
    OpDef(
        "ktdp.construct_indirect_access_tile",
        "base:memref tables*:memref captured*:index symbols*:index -> tile:tile",
        " intermediate_variables<<subscripts>>" + _SYMBOLS + "{attrs} : &base(?, &tables?) -> " + _TILE,
        {
            "per_dim_subscript_kinds": array_of(BOOL),
            "per_dim_subscript_maps": array_of(MAP),
            "variables_space_set": SET,
            "variables_space_order": MAP,
        },
        _indirect_tile,
        segmented=True,
        custom={"subscripts": IndirectSubscripts()},
        region=True,
        terminator="ktdp.region_terminator",
    ),
    OpDef("ktdp.region_terminator", "", "{attrs}", parents=("ktdp.construct_indirect_access_tile",)),
    OpDef(
        "ktdp.load",
        "tile:tile -> data:ranked",
        " $tile{attrs} : " + _TILE + " -> &data",
        check=_transfer,
        contextual=True,
    ),
    OpDef(
        "ktdp.store",
        "data:ranked tile:tile",
        " $data, $tile{attrs} : &data, " + _TILE,
        check=_transfer,
        contextual=True,
    ),
    OpDef(
        "ktdp.runtime_arg_extract",
        "argument:runtime -> result:scalar",
        " @kind from $argument{attrs} : &argument<!ktdp.runtime_arg> -> &result",
        {"kind": enum("value granularity upperbound")},
        _runtime_extract,
    ),
    OpDef(
        "ktdp.inter_tile_produce",
        "-> future:future",
        " producer_tiles_per_group = @producer_tiles_per_group{attributes}<<old>> -> "
        + _FUTURE
        + " {region}",
        {"producer_tiles_per_group": SET},
        _produce,
        custom={"old": Ignored(":")},
        region=True,
    ),
    OpDef(
        "ktdp.inter_tile_reduce",
        "future:future identities*:ranked -> results*:ranked",
        _CONSUMERS + ", identity($identities : &identities){attrs} : " + _FUTURE + " -> &results {region}",
        _CONSUMER_SETS,
        _reduce,
        region=True,
    ),
    OpDef(
        "ktdp.inter_tile_consume",
        "future:future -> results*:ranked",
        _CONSUMERS + "{attrs} : " + _FUTURE + " -> &results",
        _CONSUMER_SETS,
        _consume,
    ),
    OpDef("ktdp.yield_partial", "values*", " $values{attrs} : &values", parents=("ktdp.inter_tile_produce",)),
    OpDef("ktdp.yield_reduced", "values*", " $values{attrs} : &values", parents=("ktdp.inter_tile_reduce",)),
]
