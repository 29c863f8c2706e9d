"""Functions on tensors, in named linalg ops, written out at any size."""

import random
from collections.abc import Sequence
from typing import NamedTuple

Shape = tuple[int, ...]


class Tensor(NamedTuple):
    name: str
    shape: Shape


class Function:
    """Collects the text of one function. `count` is its number of linalg ops."""

    def __init__(self, element: str) -> None:
        self.element = element
        self.arguments: list[str] = []
        self.lines: list[str] = []
        self.count = 0

    def type(self, shape: Shape) -> str:
        return f"tensor<{''.join(f'{n}x' for n in shape)}{self.element}>"

    def argument(self, name: str, *shape: int) -> Tensor:
        self.arguments.append(f"%{name}: {self.type(shape)}")
        return Tensor(f"%{name}", shape)

    def define(self, text: str, shape: Shape = ()) -> Tensor:
        self.lines.append(f"  %v{len(self.lines)} = {text}")
        return Tensor(f"%v{len(self.lines) - 1}", shape)

    def empty(self, shape: Shape) -> Tensor:
        return self.define(f"tensor.empty() : {self.type(shape)}", shape)

    def linalg(self, name: str, inputs: Sequence[Tensor], into: Tensor, tail: str = "") -> Tensor:
        self.count += 1
        names, types = ", ".join(t.name for t in inputs), ", ".join(self.type(t.shape) for t in inputs)
        result = self.type(into.shape)
        operands = f"ins({names} : {types}) outs({into.name} : {result})"
        return self.define(f"linalg.{name} {operands} {tail or '-> ' + result}", into.shape)

    def full(self, value: float, shape: Shape) -> Tensor:
        self.count += 1
        scalar, result = self.define(f"arith.constant {value:e} : {self.element}"), self.type(shape)
        operands = f"ins({scalar.name} : {self.element}) outs({self.empty(shape).name} : {result})"
        return self.define(f"linalg.fill {operands} -> {result}", shape)

    def apply(self, name: str, *inputs: Tensor) -> Tensor:
        return self.linalg(name, inputs, self.empty(inputs[0].shape))

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        name = "matmul" if len(a.shape) == 2 else "batch_matmul"
        return self.linalg(name, [a, b], self.full(0, (*a.shape[:-1], b.shape[-1])))

    def transpose(self, x: Tensor, *order: int) -> Tensor:
        shape = tuple(x.shape[dim] for dim in order)
        return self.linalg("transpose", [x], self.empty(shape), f"permutation = {list(order)}")

    def broadcast(self, x: Tensor, shape: Shape, dim: int) -> Tensor:
        return self.linalg("broadcast", [x], self.empty(shape), f"dimensions = [{dim}]")

    def reduce(self, x: Tensor, dim: int, combiner: str = "addf", start: float = 0) -> Tensor:
        t = self.element
        body = (
            f"(%a: {t}, %b: {t}) {{\n    %c = arith.{combiner} %a, %b : {t}\n    linalg.yield %c : {t}\n  }}"
        )
        into = self.full(start, x.shape[:dim] + x.shape[dim + 1 :])
        return self.linalg("reduce", [x], into, f"dimensions = [{dim}] {body}")

    def split_last(self, x: Tensor, parts: int) -> Tensor:
        shape = (x.shape[0], parts, x.shape[1] // parts)
        types = f"{self.type(x.shape)} into {self.type(shape)}"
        text = f"tensor.expand_shape {x.name} [[0], [1, 2]] output_shape {list(shape)} : {types}"
        return self.define(text, shape)

    def join_last(self, x: Tensor) -> Tensor:
        shape = (x.shape[0], x.shape[1] * x.shape[2])
        types = f"{self.type(x.shape)} into {self.type(shape)}"
        return self.define(f"tensor.collapse_shape {x.name} [[0], [1, 2]] : {types}", shape)

    def softmax(self, x: Tensor) -> Tensor:
        last = len(x.shape) - 1
        top = self.broadcast(self.reduce(x, last, "maximumf", -65504), x.shape, last)
        weights = self.apply("exp", self.apply("sub", x, top))
        return self.apply("div", weights, self.broadcast(self.reduce(weights, last), x.shape, last))

    def rmsnorm(self, x: Tensor, gain: Tensor) -> Tensor:
        rows = x.shape[:1]
        mean = self.apply("mul", self.reduce(self.apply("mul", x, x), 1), self.full(1 / x.shape[1], rows))
        scale = self.apply("rsqrt", self.apply("add", mean, self.full(1e-5, rows)))
        scaled = self.apply("mul", x, self.broadcast(scale, x.shape, 1))
        return self.apply("mul", scaled, self.broadcast(gain, x.shape, 0))

    def attention(self, q: Tensor, k: Tensor, v: Tensor, mask: Tensor) -> Tensor:
        """q, k and v are [heads, tokens, width]; the mask is added to each head's scores."""
        scores = self.matmul(q, self.transpose(k, 0, 2, 1))
        scaled = self.apply("mul", scores, self.full(q.shape[2] ** -0.5, scores.shape))
        masked = self.apply("add", scaled, self.broadcast(mask, scores.shape, 0))
        return self.matmul(self.softmax(masked), v)

    def text(self, name: str, result: Tensor) -> str:
        returned = self.type(result.shape)
        header = f"func.func @{name}({', '.join(self.arguments)}) -> {returned} {{"
        return "\n".join([header, *self.lines, f"  func.return {result.name} : {returned}", "}\n"])


def chain(ops: int, seed: int = 0) -> str:
    """At least `ops` named ops: elementwise ones, matmuls, broadcasts, row and column sums, transposes."""
    rng, f = random.Random(seed), Function("f32")
    x, widths = f.argument("x", 96, 128), (96, 128, 200)
    weights = {(k, n): f.argument(f"w{k}_{n}", k, n) for k in widths for n in widths}
    biases = {n: f.argument(f"b{n}", n) for n in widths}
    earlier = {x.shape: x}
    while f.count < ops:
        step = rng.choices(("pair", "bias", "matmul", "center", "transpose"), (10, 3, 3, 2, 1))[0]
        other, earlier[x.shape] = earlier.get(x.shape, x), x
        if step == "pair":
            x = f.apply(rng.choice(("add", "sub", "mul", "max")), x, other)
        elif step == "bias":
            x = f.apply("add", x, f.broadcast(biases[x.shape[1]], x.shape, 0))
        elif step == "matmul":
            x = f.matmul(x, weights[x.shape[1], rng.choice(widths)])
        elif step == "center":
            dim = rng.randrange(2)
            x = f.apply("sub", x, f.broadcast(f.reduce(x, dim), x.shape, dim))
        else:
            x = f.transpose(x, 1, 0)
    return f.text("chain", x)


def decoder_block(tokens: int = 2048, width: int = 4096, heads: int = 32, hidden: int = 11008) -> str:
    """RMSNorm, masked attention, RMSNorm and a SwiGLU layer, with residuals. The defaults are Llama-7B's."""
    f = Function("f16")
    x = f.argument("x", tokens, width)

    def linear(name: str, value: Tensor, size: int) -> Tensor:
        return f.matmul(value, f.transpose(f.argument(name, size, value.shape[1]), 1, 0))

    normed = f.rmsnorm(x, f.argument("gain1", width))
    q, k, v = (f.transpose(f.split_last(linear(f"w{n}", normed, width), heads), 1, 0, 2) for n in "qkv")
    mixed = f.attention(q, k, v, f.argument("mask", tokens, tokens))
    x = f.apply("add", x, linear("wo", f.join_last(f.transpose(mixed, 1, 0, 2)), width))
    normed = f.rmsnorm(x, f.argument("gain2", width))
    gate = linear("gate", normed, hidden)
    divisor = f.apply("add", f.full(1, gate.shape), f.apply("exp", f.apply("negf", gate)))
    active = f.apply("mul", f.apply("div", gate, divisor), linear("up", normed, hidden))
    return f.text("block", f.apply("add", x, linear("down", active, width)))


def attention(heads: int, tokens: int, width: int) -> str:
    f = Function("f16")
    q, k, v = (f.argument(name, heads, tokens, width) for name in "qkv")
    return f.text("attention", f.attention(q, k, v, f.argument("mask", tokens, tokens)))


def softmax(rows: int, columns: int) -> str:
    f = Function("f16")
    return f.text("softmax", f.softmax(f.argument("x", rows, columns)))


def matmul(m: int, k: int, n: int) -> str:
    f = Function("f16")
    return f.text("matmul", f.matmul(f.argument("a", m, k), f.argument("b", k, n)))


def add(rows: int, columns: int) -> str:
    f = Function("f16")
    return f.text("add", f.apply("add", f.argument("a", rows, columns), f.argument("b", rows, columns)))
