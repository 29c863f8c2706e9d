"""Times ktir-cpu on one kernel. It needs Python 3.12 and NumPy, and nothing of Stickwise.

usage: ktir_cpu_peer.py CHECKOUT KERNEL IN.npz OUT.npz values|latency
"""

import json
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
from measure import timed


def main(checkout: str, kernel: str, inputs: str, outputs: str, mode: str) -> None:
    sys.path.insert(0, checkout)
    model = import_module("ktir_cpu.latency").HardwareConfig() if mode == "latency" else None
    interpreter = import_module("ktir_cpu").KTIRInterpreter(latency_config=model)
    with np.load(inputs) as stored:
        arguments = {name: array if array.ndim else array.item() for name, array in stored.items()}

    def simulate() -> dict[str, np.ndarray]:
        interpreter.load(Path(kernel).read_text())
        return dict(interpreter.execute_function(next(iter(interpreter.module.functions)), **arguments))

    seconds, arrays = timed(simulate)
    np.savez(outputs, **{f"arg{i}": arrays[name] for i, name in enumerate(arguments) if name in arrays})
    print(json.dumps({"seconds": seconds}))


if __name__ == "__main__":
    main(*sys.argv[1:])
