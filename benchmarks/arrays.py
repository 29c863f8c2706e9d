"""Writes and compares the simulators' arrays, in a process of its own so that the driver stays small."""

import json
import sys

import numpy as np


def write(path: str, arguments: str) -> dict[str, float]:
    """Each argument is a scalar, or the shape of an f16 array."""
    rng = np.random.default_rng(0)
    arrays = {
        name: rng.standard_normal(value, np.float32).astype(np.float16) if isinstance(value, list) else value
        for name, value in json.loads(arguments).items()
    }
    np.savez(path, **arrays)
    return {}


def gap(first: str, second: str) -> dict[str, float]:
    """The largest difference in any array, as a share of that array's largest magnitude."""
    with np.load(first) as expected, np.load(second) as actual:
        pairs = ((expected[key].astype(np.float32), actual[key].astype(np.float32)) for key in expected)
        return {"gap": float(np.max([abs(a - b).max() / abs(a).max() for a, b in pairs]))}


if __name__ == "__main__":
    print(json.dumps({"write": write, "gap": gap}[sys.argv[1]](*sys.argv[2:])))
