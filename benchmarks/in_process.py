"""Times calls of the Python API. Each job gets a fresh process, and prints its figures as JSON."""

import json
import statistics
import sys
from pathlib import Path
from typing import Any

import kernels
import models
from measure import peak_megabytes, timed
from stickwise.dialects import parse, to_text

Figures = dict[str, float]
_WARM_UP, _MEASURED = 5, 60


def _normal_form(text: str, **options: Any) -> Any:
    from stickwise.normalize import normalize

    module = parse(text)
    normalize(module, **options)
    return module


def unseen() -> Figures:
    def compile_one(text: str, options: dict[str, Any]) -> str:
        return to_text(_normal_form(text, **options))

    times = [timed(compile_one, *kernels.row_kernel(seed))[0] for seed in range(_WARM_UP + _MEASURED)]
    return {"seconds": statistics.median(times[_WARM_UP:])}


def _compiled(path: str, finish: Any) -> Figures:
    # A first, tiny input loads the modules that are imported on use.
    to_text(finish(_normal_form(models.softmax(2, 2))))
    seconds, text = timed(lambda: to_text(finish(_normal_form(Path(path).read_text()))))
    return {"seconds": seconds, "megabytes": peak_megabytes(), "lines": text.count("\n")}


def normalize(path: str) -> Figures:
    return _compiled(path, lambda module: module)


def lower(path: str) -> Figures:
    from stickwise import lowering

    return _compiled(path, lowering.lower)


def pipeline(path: str, options: str) -> Figures:
    """Our passes between upstream's, in the caller's pass manager."""
    from mlir.passmanager import PassManager
    from stickwise.normalize import add_passes

    def compile_one() -> None:
        module = parse(Path(path).read_text())
        manager = PassManager("builtin.module", module.context)
        manager.add("cse")
        add_passes(manager, **json.loads(options))
        manager.add("cse")
        manager.run(module.operation)

    return {"seconds": timed(compile_one)[0]}


def simulate(path: str, inputs: str, outputs: str) -> Figures:
    import numpy as np
    from stickwise.simulator import run

    with np.load(inputs) as stored:
        arrays = dict(stored)
    before = peak_megabytes()
    seconds, result = timed(lambda: run(parse(Path(path).read_text()), arrays))
    growth = peak_megabytes() - before
    np.savez(outputs, **result.outputs)
    own = sum(array.nbytes for array in arrays.values()) / 1e6
    return {"seconds": seconds, "arrays": own, "megabytes": own + growth}


if __name__ == "__main__":
    jobs: dict[str, Any] = {job.__name__: job for job in (unseen, normalize, lower, pipeline, simulate)}
    print(json.dumps(jobs[sys.argv[1]](*sys.argv[2:])))
