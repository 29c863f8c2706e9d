"""The simulator beside ktir-cpu, on three kernels from that project's examples."""

import json
from collections.abc import Iterator
from pathlib import Path

from measure import STICKWISE, Setup, against, once, table, worker

_ROWS = [1151, 8192]
# Each kernel's arguments in order: the shape of an f16 array, or a scalar.
KERNELS: dict[str, dict[str, list[int] | float]] = {
    "softmax": {"output_ptr": [4096, 1024], "input_ptr": [4096, 1024], "n_rows": 4096},
    "matmul": {
        **{"a_ptr": [64, 2048], "b_ptr": [2048, 8192], "c_ptr": [64, 8192], "K": 2048},
        **{"BLOCK_SIZE_M": 32, "BLOCK_SIZE_N": 512, "BLOCK_SIZE_K": 128},
    },
    "layernorm": {
        **{"X": _ROWS, "Y": _ROWS, "W": _ROWS, "B": _ROWS, "Mean": [1151], "Rstd": [1151]},
        **{"N": 8192, "eps": 1e-5, "BLOCK_SIZE": 1024},
    },
}


def _rows(setup: Setup, checkout: Path) -> Iterator[list[str]]:
    inputs, ours, theirs = (setup.folder / f"{name}.npz" for name in ("inputs", "ours", "theirs"))
    for name, arguments in KERNELS.items():
        source = checkout / "examples" / "triton-ktir" / f"{name}_fwd_ktir.mlir"
        lowered = setup.folder / "lowered.mlir"
        worker("arrays.py", "write", inputs, json.dumps(arguments))
        bound = [f"--bind={key}={value}" for key, value in arguments.items() if not isinstance(value, list)]
        once([STICKWISE, "lower", source, *bound, "-o", lowered])
        for form, program, mode, target in (("KTIR", source, "values", 25), ("DFIR", lowered, "latency", 10)):
            run = worker("in_process.py", "simulate", program, inputs, ours, repeats=setup.repeats)
            peer = worker(
                "ktir_cpu_peer.py", checkout, source, inputs, theirs, mode, python=setup.ktir_cpu_python
            )
            gap = worker("arrays.py", "gap", theirs, ours)["gap"]
            memory = f"{run['megabytes'] / run['arrays']:.1f}x"
            yield [name, form, *against(run["seconds"], peer["seconds"], target), memory, f"{gap:.2%}"]


def speed(setup: Setup) -> None:
    if setup.ktir_cpu is None:
        print("Skipped ktir-cpu and its three kernels: give a checkout with `--ktir-cpu`.\n")
        return
    header = [
        "Kernel",
        "Run as",
        "Stickwise",
        "ktir-cpu",
        "Ratio",
        "Target",
        "Memory / arrays",
        "Largest gap",
    ]
    table("Simulating", header, _rows(setup, setup.ktir_cpu))
