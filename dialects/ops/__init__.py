"""The declarations of all ops that stock MLIR lacks. A dialect's table is loaded when its first op is met."""

from __future__ import annotations

from functools import cache, lru_cache
from importlib import import_module

from ..syntax.definition import OpDef

DIALECTS = (
    "tt",
    "tts",
    "ktdp",
    "spyreop",
    "dataflow",
    "agen",
    "uniform",
    "symbol",
    "vectorchain",
    "ktdf_arch",
)
# Of these we declare only a part. Another op of theirs is kept, for the stage that meets it to refuse.
OPEN_DIALECTS = ("tt", "dataflow", "agen", "uniform", "symbol", "vectorchain")

OLD_NAMES = {
    "tt.spyre_tensor_layout": "tts.tensor_layout",
    "tts.inter_tile_reduce": "tt.inter_tile_reduce",
    "tt.experimental_descriptor_load": "tt.descriptor_load",
    "tt.experimental_descriptor_store": "tt.descriptor_store",
    "tt.experimental_descriptor_gather": "tt.descriptor_gather",
    "tt.experimental_descriptor_scatter": "tt.descriptor_scatter",
    "tt.experimental_join": "tt.join",
    "tt.experimental_split": "tt.split",
    "tt.view": "tt.reshape",
}


@cache
def _table(dialect: str) -> dict[str, OpDef]:
    return {definition.name: definition for definition in import_module(f".{dialect}", __name__).OPS}


@lru_cache(maxsize=1024)
def definition_of(name: str) -> OpDef | None:
    dialect = "tts" if name == "tt.inter_tile_reduce" else name.partition(".")[0]
    return _table(dialect).get(name) if dialect in DIALECTS else None


@cache
def announce_to_bindings() -> None:
    """Tells the bindings that this package has a module for each of our dialects.

    They look for one whenever they wrap an op, and remember only a search that succeeded. One that fails
    costs a hundred times as much as the wrapping.
    """
    from mlir._mlir_libs import _mlir

    if _mlir.globals.dialect_search_modules:  # the command empties this, so that nothing is searched at all
        _mlir.globals.append_dialect_search_prefix(__name__)
