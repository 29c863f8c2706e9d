"""The DFIR dialect `symbol`: values that are bound at launch."""

from __future__ import annotations

from ..syntax.definition import OpDef
from ..syntax.directives import Pairs
from ..syntax.kinds import INT

OPS = [
    OpDef("symbol.create_symbol", "-> result:index", "{attrs} : &result", {"SymbolId?": INT}),
    OpDef("symbol.create_id", "value", " $value{attrs} : &value", {"symbol_id": INT}),
    OpDef("symbol.query_map", "map:index key:index -> result:index", "(map:$map, key:$key){attrs} : &result"),
    OpDef(
        "symbol.symbol_immutable_mapping",
        "keys*:index values*:index -> result:index",
        "<<pairs>>",
        custom={"pairs": Pairs()},
    ),
]
