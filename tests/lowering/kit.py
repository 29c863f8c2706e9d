"""Short ways to write a source, lower it, and look at what came out."""

import re
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from stickwise.dialects import SPYRE, StickwiseError, operations, parse, to_text
from stickwise.lowering import lower
from stickwise.normalize import normalize
from stickwise.simulator import Reference, run

ON_N, ON_M = "M, N @ stick", "M @ stick, N"
SPECIAL = np.array([np.nan, -np.inf, -2.5, -0.0, 0.0, 1.0, 2.5, np.inf])


class Lowered(NamedTuple):
    module: object
    text: str
    outputs: dict
    report: dict

    def ops(self, name):
        return [op for op in operations(self.module) if op.name == name]

    @property
    def operators(self):
        """How often each operator of the vector unit, and each opaque, is named."""
        return Counter(re.findall(r'(?:_operator |func_name = ")(\w+)', self.text))

    @property
    def busy(self):
        return {unit for unit, cycles in self.report["busy"].items() if cycles}


def lowered(source, inputs=None, *, device=None, fuse=True, assume_no_nan=False, narrow_f64=False, **flags):
    """Lowers a source, and checks that the emitted text alone computes what the source does."""
    module = parse(source)
    reference = Reference(module, inputs, **flags)
    normalize(module, assume_no_nan=assume_no_nan, narrow_f64=narrow_f64, **flags)
    text = to_text(
        lower(module, device=replace(SPYRE, **device or {}), fuse=fuse, assume_no_nan=assume_no_nan)
    )
    program = parse(text)
    result = run(program, reference.inputs)
    assert reference.compare(result.outputs) is None
    return Lowered(program, text, result.outputs, result.report)


def refusal(source, device=None, **flags):
    """The error that lowering raises, after checking that the module is as it was."""
    module = parse(source, filename="in.mlir")
    normalize(module, **flags)
    before = to_text(module)
    with pytest.raises(StickwiseError) as caught:
        lower(module, device=replace(SPYRE, **device or {}))
    assert to_text(module) == before
    return str(caught.value)


def function(arguments, result, body):
    """`arguments` maps names to types such as `4x64xf16`. The body defines %r, and may use an empty %e."""
    signature = ", ".join(f"%{name}: tensor<{type}>" for name, type in arguments.items())
    t = f"tensor<{result}>"
    return f"func.func @f({signature}) -> {t} {{\n%e = tensor.empty() : {t}\n{body.replace('!R', t)}\nreturn %r : {t}\n}}"


def lanewise(body, element="f32", size=64):
    """A function of the vectors %a and %b, whose type the body calls !R."""
    t = f"{size}x{element}"
    return function({"a": t, "b": t}, t, body)


def row_reduction(rows, columns, combiner, start, element="f32"):
    body = f"""%z = arith.constant dense<{start}> : !R
    %r = linalg.reduce {{ arith.{combiner} }} ins(%x : tensor<{rows}x{columns}x{element}>) outs(%z : !R) dimensions = [1]"""
    return function({"x": f"{rows}x{columns}x{element}"}, f"{rows}x{element}", body)


def softmax(rows, columns):
    body = "%r = linalg.softmax dimension(1) ins(%x : !R) outs(%e : !R) -> !R"
    return function({"x": f"{rows}x{columns}xf16"}, f"{rows}x{columns}xf16", body)


def matmul(m, k, n, element="f16", into="f16"):
    a, b = f"{m}x{k}x{element}", f"{k}x{n}x{element}"
    body = f"""%z = arith.constant dense<0.0> : !R
    %r = linalg.matmul ins(%a, %b : tensor<{a}>, tensor<{b}>) outs(%z : !R) -> !R"""
    return function({"a": a, "b": b}, f"{m}x{n}x{into}", body)


def all_pairs(dtype=np.float32):
    """Every pair of the special values, as %a and %b."""
    a, b = np.meshgrid(SPECIAL, SPECIAL)
    return {"a": a.ravel().astype(dtype), "b": b.ravel().astype(dtype)}


def loop_depth(op):
    return 0 if op.parent is None else (op.parent.name == "scf.for") + loop_depth(op.parent)
