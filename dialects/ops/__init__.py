"""The declarations of all ops that stock MLIR lacks. A dialect's table is loaded when its first op is met."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from ..syntax.definition import OpDef

_TABLES = {
    "tt": "triton",
    "tts": "triton_spyre",
    "ktdp": "ktdp",
    "spyreop": "spyreop",
    "dataflow": "dataflow",
    "agen": "dataflow",
    "uniform": "dataflow",
    "symbol": "dataflow",
    "vectorchain": "vectorchain",
    "ktdf_arch": "arch",
}
DIALECTS = tuple(_TABLES)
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
def _table(module: str) -> dict[str, OpDef]:
    return {definition.name: definition for definition in import_module(f".{module}", __name__).OPS}


def definition_of(name: str) -> OpDef | None:
    module = "triton_spyre" if name == "tt.inter_tile_reduce" else _TABLES.get(name.partition(".")[0])
    return _table(module).get(name) if module else None
