"""Our passes between upstream's, in the caller's own context and pass manager."""

from pathlib import Path

from mlir import ir
from mlir.passmanager import PassManager
from stickwise.normalize import add_passes
from stickwise.testing import assert_same_values

source = Path(__file__).with_name("mlp.mlir").read_text()

with ir.Context():
    module = ir.Module.parse(source)
    manager = PassManager("builtin.module")
    manager.add("canonicalize")
    add_passes(manager, layouts={"arg0": "M @ stick, K"})
    manager.add("func.func(cse)")
    manager.run(module.operation)

    print(module)
    assert_same_values(source, module)
