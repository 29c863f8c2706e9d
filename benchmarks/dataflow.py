"""Modelled traffic and cycles of the back end's schedules, against the least that the machine allows.

The figures come from the simulator's cycle model, so they do not depend on the host.
"""

import argparse
import re
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import models
from kernels import Body
from measure import table
from stickwise.dialects import entry_function, parse, read_interface
from stickwise.lowering import lower
from stickwise.normalize import normalize
from stickwise.simulator import Reference, run

ROWS, COLUMNS, SIDE = 4096, 2048, 1024
ON_N, ON_M, VECTOR = "M, N @ stick", "M @ stick, N", "N @ stick"


class Workload(NamedTuple):
    name: str
    text: str
    options: dict[str, Any]
    against_unfused: bool = False


def _layernorm_function() -> str:
    f = models.Function("f32")
    x = f.argument("x", ROWS, COLUMNS)

    def mean(value: models.Tensor) -> models.Tensor:
        return f.apply("mul", f.reduce(value, 1), f.full(1 / COLUMNS, (ROWS,)))

    centered = f.apply("sub", x, f.broadcast(mean(x), x.shape, 1))
    scale = f.apply("rsqrt", f.apply("add", mean(f.apply("mul", centered, centered)), f.full(1e-5, (ROWS,))))
    y = f.apply("mul", centered, f.broadcast(scale, x.shape, 1))
    for name, op in (("gain", "mul"), ("bias", "add")):
        y = f.apply(op, y, f.broadcast(f.argument(name, COLUMNS), x.shape, 0))
    return f.text("layernorm", y)


def _rmsnorm_function() -> str:
    f = models.Function("f16")
    return f.text("rmsnorm", f.rmsnorm(f.argument("x", ROWS, COLUMNS), f.argument("gain", COLUMNS)))


def _descriptor(name: str, sizes: tuple[int, ...], block: tuple[int, ...]) -> str:
    """Of a row-major f16 array of one or two dims."""
    lines = [f"%{name}_size{dim} = arith.constant {size} : i32" for dim, size in enumerate(sizes)]
    lines += [f"%{name}_step{dim} = arith.constant {step} : i64" for dim, step in enumerate((*sizes[1:], 1))]
    shape, steps = (
        ", ".join(f"%{name}_{kind}{dim}" for dim in range(len(sizes))) for kind in ("size", "step")
    )
    made = (
        f"tt.make_tensor_descriptor %{name}, [{shape}], [{steps}] : <f16>, <{'x'.join(map(str, block))}xf16>"
    )
    return "\n  ".join([*lines, f"%{name}_at = {made}"])


def _row_kernel(
    name: str, rows: int, compute: Callable[[Body, str], str], vectors: tuple[str, ...] = ()
) -> Workload:
    """Each program takes `rows` rows of x, in f32 arithmetic, to those of y."""
    body, block = Body(rows, COLUMNS), f"{rows}x{COLUMNS}xf16"
    for vector in vectors:
        line = f"{COLUMNS}xf16"
        value = body.define(
            f"tt.descriptor_load %{vector}_at[%zero] : !tt.tensordesc<{line}> -> tensor<{line}>"
        )
        value = body.define(f"tt.expand_dims {value} {{axis = 0 : i32}} : tensor<{line}> -> tensor<1x{line}>")
        value = body.define(f"tt.broadcast {value} : tensor<1x{line}> -> tensor<{block}>")
        body.lines.append(f"%{vector}_rows = arith.extf {value} : tensor<{block}> to {body.block}")
    x = body.define(f"tt.descriptor_load %x_at[%row, %zero] : !tt.tensordesc<{block}> -> tensor<{block}>")
    y = compute(body, body.define(f"arith.extf {x} : tensor<{block}> to {body.block}"))
    y = body.define(f"arith.truncf {y} : {body.block} to tensor<{block}>")
    lines = [
        f"tt.func @{name}({', '.join(f'%{each}: !tt.ptr<f16>' for each in ('x', 'y', *vectors))}) {{",
        *(_descriptor(each, (ROWS, COLUMNS), (rows, COLUMNS)) for each in "xy"),
        *(_descriptor(each, (COLUMNS,), (COLUMNS,)) for each in vectors),
        "%zero = arith.constant 0 : i32",
        f"%rows = arith.constant {rows} : i32",
        "%program = tt.get_program_id x : i32",
        "%row = arith.muli %program, %rows : i32",
        *body.lines,
        f"tt.descriptor_store %y_at[%row, %zero], {y} : !tt.tensordesc<{block}>, tensor<{block}>",
        "tt.return\n}",
    ]
    layouts = {"x": ON_N, "y": ON_N} | dict.fromkeys(vectors, VECTOR)
    return Workload(
        f"{name}, Triton", "\n  ".join(lines), {"layouts": layouts, "grid": (ROWS // rows,)}, True
    )


def _softmax(body: Body, x: str) -> str:
    weights = body.apply("math.exp", body.apply("arith.subf", x, body.statistic(x, 1, "arith.maxnumf")))
    return body.apply("arith.divf", weights, body.statistic(weights, 1, "arith.addf"))


def _mean(body: Body, x: str) -> str:
    share = body.define(f"arith.constant dense<{1 / COLUMNS:e}> : {body.block}")
    return body.apply("arith.mulf", body.statistic(x, 1, "arith.addf"), share)


def _rmsnorm(body: Body, x: str) -> str:
    epsilon = body.define(f"arith.constant dense<1.0e-5> : {body.block}")
    scale = body.apply(
        "math.rsqrt", body.apply("arith.addf", _mean(body, body.apply("arith.mulf", x, x)), epsilon)
    )
    return body.apply("arith.mulf", body.apply("arith.mulf", x, scale), "%gain_rows")


def _layernorm(body: Body, x: str) -> str:
    return body.apply("arith.addf", _rmsnorm(body, body.apply("arith.subf", x, _mean(body, x))), "%bias_rows")


def _matmul_kernel(m: int = 128, n: int = 128, k: int = 64) -> Workload:
    a, b, c, wide = f"{m}x{k}xf16", f"{k}x{n}xf16", f"{m}x{n}xf16", f"tensor<{m}x{n}xf32>"
    text = f"""tt.func @matmul(%a: !tt.ptr<f16>, %b: !tt.ptr<f16>, %c: !tt.ptr<f16>) {{
  {_descriptor("a", (SIDE, SIDE), (m, k))}
  {_descriptor("b", (SIDE, SIDE), (k, n))}
  {_descriptor("c", (SIDE, SIDE), (m, n))}
  %zero = arith.constant 0 : i32
  %m = arith.constant {m} : i32
  %n = arith.constant {n} : i32
  %k = arith.constant {k} : i32
  %zeros = arith.constant dense<0.0> : {wide}
  %x = tt.get_program_id x : i32
  %y = tt.get_program_id y : i32
  %row = arith.muli %x, %m : i32
  %column = arith.muli %y, %n : i32
  %sum = scf.for %at = %zero to %a_size1 step %k iter_args(%partial = %zeros) -> ({wide}) : i32 {{
    %left = tt.descriptor_load %a_at[%row, %at] : !tt.tensordesc<{a}> -> tensor<{a}>
    %right = tt.descriptor_load %b_at[%at, %column] : !tt.tensordesc<{b}> -> tensor<{b}>
    %next = tt.dot %left, %right, %partial : tensor<{a}> * tensor<{b}> -> {wide}
    scf.yield %next : {wide}
  }}
  %narrow = arith.truncf %sum : {wide} to tensor<{c}>
  tt.descriptor_store %c_at[%row, %column], %narrow : !tt.tensordesc<{c}>, tensor<{c}>
  tt.return
}}"""
    return Workload(
        "matmul, Triton", text, {"layouts": dict.fromkeys("abc", ON_N), "grid": (SIDE // m, SIDE // n)}
    )


def workloads() -> Iterator[Workload]:
    softmax = models.softmax(ROWS, COLUMNS)
    yield Workload("softmax, tensors", softmax, {}, True)
    yield Workload(
        "softmax, tensors, stick on the rows", softmax, {"layouts": {"x": ON_M, "result0": ON_M}}, True
    )
    yield Workload("layernorm, tensors", _layernorm_function(), {}, True)
    yield Workload("rmsnorm, tensors", _rmsnorm_function(), {}, True)
    yield _row_kernel("softmax", 1, _softmax)
    yield _row_kernel("layernorm", 8, _layernorm, ("gain", "bias"))
    yield _row_kernel("rmsnorm", 1, _rmsnorm, ("gain",))
    yield Workload("add, sticks disagree", models.add(ROWS, COLUMNS), {"layouts": {"a": ON_N, "b": ON_M}})
    yield Workload("matmul, tensors", models.matmul(SIDE, SIDE, SIDE), {})
    yield _matmul_kernel()


def measure(workload: Workload) -> list[str]:
    module = parse(workload.text)
    reference = Reference(module, **workload.options)
    normalize(module, **workload.options)
    program = lower(module)
    result = run(program, reference.inputs)
    if difference := reference.compare(result.outputs):
        raise SystemExit(f"{workload.name}: {difference}")
    interface = read_interface(entry_function(program))
    assert interface and interface.work
    cycles, moved, bound = (result.report[key] for key in ("cycles", "memory_bytes", "roofline_cycles"))
    saving = ""
    if workload.against_unfused:
        saving = f"{run(lower(module, fuse=False), reference.inputs).report['memory_bytes'] / moved:.2f}x"
    return [
        workload.name,
        f"{moved:,}",
        f"{moved / interface.work.bytes:.3f}x",
        saving,
        f"{cycles:,}",
        f"{cycles / bound:.3f}x",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the workloads whose names match this")
    pattern = parser.parse_args().pattern
    table(
        f"Modelled dataflow: {ROWS} x {COLUMNS} arrays, and {SIDE}^3 matmuls",
        ["Work", "Bytes moved", "Of the arrays' bytes", "Less than unfused", "Cycles", "Of the roofline"],
        (measure(each) for each in workloads() if re.search(pattern, each.name)),
    )


if __name__ == "__main__":
    main()
