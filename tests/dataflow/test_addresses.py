"""Scalar arithmetic, which is folded and hoisted before it runs, against plain integers."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from dataflow.kit import program, run, signal, transfer, wait

OPS = {
    "addi": lambda a, b: a + b,
    "subi": lambda a, b: a - b,
    "muli": lambda a, b: a * b,
    "minsi": min,
    "maxsi": max,
    "andi": lambda a, b: a & b,
    "xori": lambda a, b: a ^ b,
}
BY_CONSTANT = {
    "divsi": lambda a, b: math.trunc(Fraction(a, b)),
    "remsi": lambda a, b: a - b * math.trunc(Fraction(a, b)),
    "floordivsi": lambda a, b: a // b,
    "ceildivsi": lambda a, b: -(-a // b),
    "shrsi": lambda a, b: a >> b,
    "shli": lambda a, b: a << b,
    "andi": lambda a, b: a & b,
}
MAPS = {
    "(a * 6 + b - 5) floordiv 3": lambda a, b: (a * 6 + b - 5) // 3,
    "(a * 8 + b) mod 4": lambda a, b: b % 4,
    "(a - b) mod 7": lambda a, b: (a - b) % 7,
    "(a + b * 5) ceildiv 10": lambda a, b: -(-(a + b * 5) // 10),
}


def wrapped(value, bits=16):
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


class Generator:
    """Writes a random nest of i16 code, and a Python function that does the same."""

    def __init__(self, seed):
        self.rng, self.count, self.lines = random.Random(seed), 0, []

    def name(self):
        self.count += 1
        return f"%v{self.count}"

    def define(self, text, kind="i16"):
        name = self.name()
        self.lines.append(f"{name} = {text} : {kind}" if kind else f"{name} = {text}")
        return name

    def block(self, names, depth):
        names, steps = list(names), []
        for _ in range(self.rng.randrange(2, 7)):
            kinds = (
                [self.arithmetic] * 3
                + [self.by_constant, self.affine]
                + [self.loop, self.branch, self.repeat] * (depth < 3)
            )
            results, step = self.rng.choice(kinds)(names, depth + 1, *self.rng.choices(names, k=2))
            names += results
            steps.append((results, step))
        yielded = [names[-1], self.rng.choice(names)][:: self.rng.choice([1, -1])]

        def evaluate(values):
            for results, step in steps:
                values.update(zip(results, map(wrapped, step(values)), strict=True))
            return [values[name] for name in yielded]

        return ", ".join(yielded) + " : i16, i16", evaluate

    def arithmetic(self, names, depth, a, b):
        op = self.rng.choice(list(OPS))
        return [self.define(f"arith.{op} {a}, {b}")], lambda v: [OPS[op](v[a], v[b])]

    def by_constant(self, names, depth, a, b):
        op, n = self.rng.choice(list(BY_CONSTANT)), self.rng.choice([1, 3, 4, 7, 15])
        return [self.define(f"arith.{op} {a}, {self.define(f'arith.constant {n}')}")], lambda v: [
            BY_CONSTANT[op](v[a], n)
        ]

    def affine(self, names, depth, a, b):
        text = self.rng.choice(list(MAPS))
        operands = ", ".join(self.define(f"arith.index_cast {x}", "i16 to index") for x in (a, b))
        result = self.define(f"affine.apply affine_map<(a, b) -> ({text})>({operands})", "")
        return [self.define(f"arith.index_cast {result}", "index to i16")], lambda v: [MAPS[text](v[a], v[b])]

    def loop(self, names, depth, a, b):
        bound, start, stride = self.rng.choice(names), self.rng.randrange(-3, 3), self.rng.randrange(1, 4)
        low, step, most = (self.define(f"arith.constant {n}") for n in (start, stride, 5))
        high = self.define(f"arith.minsi {bound}, {most}")
        first, second, i, x, y = (self.name() for _ in range(5))
        self.lines.append(
            f"{first}, {second} = scf.for {i} = {low} to {high} step {step} iter_args({x} = {a}, {y} = {b}) -> (i16, i16) : i16 {{"
        )
        yielded, body = self.block([*names[-3:], i, x, y], depth)
        self.lines.append(f"scf.yield {yielded}\n}}")

        def evaluate(v):
            carried = v[a], v[b]
            for position in range(start, min(v[bound], 5), stride):
                v[i], v[x], v[y] = position, *carried
                carried = body(v)
            return carried

        return [first, second], evaluate

    def branch(self, names, depth, a, b):
        condition, results = self.define(f"arith.cmpi slt, {a}, {b}"), [self.name(), self.name()]
        self.lines.append(f"{', '.join(results)} = scf.if {condition} -> (i16, i16) {{")
        yielded, then = self.block(names, depth)
        self.lines.append(f"scf.yield {yielded}\n}} else {{")
        yielded, otherwise = self.block(names, depth)
        self.lines.append(f"scf.yield {yielded}\n}}")
        return results, lambda v: then(v) if v[a] < v[b] else otherwise(v)

    def repeat(self, names, depth, a, b):
        trips = self.rng.randrange(3)
        results, before, after = ([self.name() for _ in range(3)] for _ in range(3))
        types = "i16, i16, index"
        self.lines.append(
            f"{', '.join(results)} = scf.while ({before[0]} = {a}, {before[1]} = {b}, {before[2]} = %c0) : ({types}) -> ({types}) {{"
        )
        going = self.define(f"arith.cmpi ult, {before[2]}, %c{trips}", "index")
        self.lines.append(f"scf.condition({going}) {before[1]}, {before[0]}, {before[2]} : {types}\n}} do {{")
        self.lines.append(f"^bb0({after[0]}: i16, {after[1]}: i16, {after[2]}: index):")
        yielded, body = self.block([*names[-3:], *after[:2]], depth)
        count = self.define(f"arith.addi {after[2]}, %c1", "index")
        self.lines.append(f"scf.yield {yielded.partition(' :')[0]}, {count} : {types}\n}}")

        def evaluate(v):
            carried = v[a], v[b]
            for _ in range(trips):
                v[after[1]], v[after[0]] = carried
                carried = body(v)
            return carried[::-1]

        return results[:2], evaluate


@pytest.mark.parametrize("batch", range(4))
def test_random_scalar_programs(batch):
    for seed in range(25 * batch, 25 * batch + 25):
        generator = Generator(seed)
        names = [
            generator.define("arith.index_cast %core", "index to i16"),
            generator.define("arith.constant 300"),
            generator.define("memref.load %near[%c0]", "memref<?xi16>"),
        ]
        yielded, evaluate = generator.block(names, 0)
        for at, name in enumerate(yielded.partition(" :")[0].split(", ")):
            generator.lines.append(f"memref.store {name}, %near[%c{at}] : memref<?xi16>")
        body = transfer("%in", 0, "%near", 0, element="i16") + "\n".join([*generator.lines, signal("%mnisu")])
        text = program(
            cores=3,
            element="i16",
            mnilu=body,
            mnisu=wait("%mnilu") + transfer("%near", 0, "%out", "%core * 64", element="i16"),
        )
        loaded, out = seed % 9 - 3, np.zeros((3, 64), np.int16)
        run(text, np.full(64, loaded, np.int16), out)
        expected = [evaluate(dict(zip(names, (core, 300, loaded), strict=True))) for core in range(3)]
        assert out[:, :2].tolist() == expected, f"seed {seed}"
