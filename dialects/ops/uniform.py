"""The DFIR dialect `uniform`: tables by which one region serves several units."""

from __future__ import annotations

from ..syntax.definition import OpDef
from ..syntax.directives import Pairs
from .parts import Parts


def _mapping(op: Parts) -> str | None:
    keys, values = len(op.types["keys"]), len(op.types["values"])
    return (
        None
        if keys == values > 0
        else f"it needs a value for each key, but has {keys} keys and {values} values"
    )


OPS = [
    OpDef(
        "uniform.def_immutable_mapping",
        "keys*:index values* -> result:index",
        "<<pairs>>",
        check=_mapping,
        segmented=True,
        custom={"pairs": Pairs()},
    ),
    OpDef("uniform.query_map", "map:index key:index -> result", "(map:$map, key:$key) : &result"),
    OpDef("uniform.yield", "values*", "{attrs}(? $values : &values?)"),
]
