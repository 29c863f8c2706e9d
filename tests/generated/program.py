"""A generated program with its flags, its inputs and its answer, and the files that hold one."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass(repr=False)
class Program:
    text: str
    flags: dict  # the keywords of `normalize` and `run`
    inputs: dict
    expected: dict  # float64 or int64 arrays, under the keys of `run`'s outputs
    device: dict  # the fields in which the device to lower for differs from Spyre

    def __repr__(self):
        scalars = {name: value.item() for name, value in self.inputs.items() if not value.shape}
        return f"// flags: {json.dumps(self.flags)}\n// device: {json.dumps(self.device)}\n// scalars: {scalars}\n{self.text}"

    def save(self, folder: Path):
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "program.mlir").write_text(repr(self))
        np.savez(folder / "inputs.npz", **self.inputs)
        np.savez(folder / "expected.npz", **self.expected)

    @staticmethod
    def load(folder: Path):
        flags, device, _, text = (folder / "program.mlir").read_text().split("\n", 3)
        flags, device = (json.loads(line.partition(": ")[2]) for line in (flags, device))
        arrays = (dict(np.load(folder / f"{name}.npz")) for name in ("inputs", "expected"))
        return Program(text, flags, *arrays, device)


def any_device(choose):
    """Mostly Spyre. A smaller device makes these small programs need tiling, and grids share cores."""
    if not choose.one_in(3):
        return {}
    device = {"cores": choose.pick([1, 2, 3]), "corelets": choose.pick([2, 1])}
    return device | ({"scratchpad_bytes": choose.pick([1 << 16, 1 << 14])} if choose.one_in(2) else {})
