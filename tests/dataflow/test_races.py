"""The race detector against the definition: happens-before, byte by byte, on random programs."""

import random
from itertools import combinations

from dataflow.kit import load, program, run, signal, splat, store, transfer, view, wait
from stickwise.dialects import StickwiseError

UNITS = ("mnilu", "l1lu", "l1su", "mnisu")


def access(rng, unit, name):
    """The op's text, the elements that it touches, and whether it writes them."""
    start = rng.choice([0, 64, 128, 192, rng.randrange(200)])
    if unit in ("mnilu", "l1su") and rng.random() < 0.25:
        return (
            f"{name}at = arith.constant {start} : index\n{name} = memref.load %near[{name}at] : memref<?xf16>\n",
            {start},
            False,
        )
    if unit == "mnilu":
        return transfer("%in", 0, "%near", start), set(range(start, start + 64)), True
    lanes, stride = rng.choice([1, 1, 3, 8, 64]), rng.choice([1, 1, 2])
    source, touched = ("%near", "%sparse")[stride - 1], {(start + n) * stride for n in range(lanes)}
    if unit == "l1su":
        return splat(name, 0.0, lanes) + store(name, source, start, lanes), touched, True
    return load(name, source, start, lanes), touched, False


def random_program(rng):
    bodies = dict.fromkeys(UNITS, view("%sparse", "%l1", layout="affine_map<(l) -> (l * 2)>"))
    past = {unit: set() for unit in UNITS}
    accesses = []
    for step in range(rng.randrange(4, 24)):
        unit, other = rng.sample(UNITS, 2)
        if rng.random() < 0.55:
            bodies[unit] += signal(f"%{other}")
            bodies[other] += wait(f"%{unit}")
            past[other] |= past[unit]
        else:
            text, touched, writes = access(rng, unit, f"%v{step}")
            bodies[unit] += text
            accesses.append((step, set(past[unit]), touched, writes))
            past[unit].add(step)
    races = any(a[0] not in b[1] and a[2] & b[2] and (a[3] or b[3]) for a, b in combinations(accesses, 2))
    return program(**bodies), races


def test_exactly_the_races_are_reported():
    outcomes = []
    for seed in range(200):
        text, races = random_program(random.Random(seed))
        try:
            run(text)
            reported = False
        except StickwiseError as error:
            assert "unsynchronized" in error.message
            reported = True
        assert reported == races, f"seed {seed}"
        outcomes.append(races)
    assert 40 < sum(outcomes) < 160
