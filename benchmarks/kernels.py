"""Triton kernels that differ from each other in structure, block shape, layout and sizes."""

import random
from typing import Any


class Body:
    """The ops on one [rows, columns] block of f32."""

    def __init__(self, rows: int, columns: int) -> None:
        self.shape = (rows, columns)
        self.block = f"tensor<{rows}x{columns}xf32>"
        self.lines: list[str] = []

    def define(self, text: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def apply(self, name: str, *operands: str) -> str:
        return self.define(f"{name} {', '.join(operands)} : {self.block}")

    def statistic(self, x: str, axis: int, combiner: str) -> str:
        """A reduction along `axis`, broadcast back over the block."""
        kept = self.shape[1 - axis]
        vector, line = f"tensor<{kept}xf32>", f"tensor<{kept}x1xf32>" if axis else f"tensor<1x{kept}xf32>"
        reduced = self.define(
            f'"tt.reduce"({x}) <{{axis = {axis} : i32}}> ({{\n    ^bb0(%a: f32, %b: f32):\n'
            f"      %c = {combiner} %a, %b : f32\n      tt.reduce.return %c : f32\n"
            f"    }}) : ({self.block}) -> {vector}"
        )
        expanded = self.define(f"tt.expand_dims {reduced} {{axis = {axis} : i32}} : {vector} -> {line}")
        return self.define(f"tt.broadcast {expanded} : {line} -> {self.block}")


def row_kernel(seed: int) -> tuple[str, dict[str, Any]]:
    """A kernel of about the size of a softmax or a layernorm, and the options for `normalize`."""
    rng = random.Random(seed)
    rows, columns = rng.choice((1, 4, 8, 16, 64)), rng.choice((64, 128, 256, 512, 1024))
    body, narrow = Body(rows, columns), f"{rows}x{columns}xf16"
    descriptor = f"!tt.tensordesc<{narrow}>"
    loaded = body.define(f"tt.descriptor_load %from[%row, %zero] : {descriptor} -> tensor<{narrow}>")
    values = [body.define(f"arith.extf {loaded} : tensor<{narrow}> to {body.block}")]
    steps = ["statistic"] * rng.randint(1, 2) + rng.choices(
        ("pair", "scale", "function"), k=rng.randint(2, 5)
    )
    for step in rng.sample(steps, len(steps)):
        x = values[-1]
        if step == "function":
            values.append(body.apply(rng.choice(("math.exp", "math.sqrt", "math.absf")), x))
            continue
        if step == "statistic":
            other = body.statistic(x, rng.choice((1, 1, 0)), rng.choice(("arith.addf", "arith.maxnumf")))
        elif step == "scale":
            other = body.define(f"arith.constant dense<{rng.uniform(0.1, 2):e}> : {body.block}")
        else:
            other = rng.choice(values)
        values.append(body.apply(f"arith.{rng.choice(('addf', 'subf', 'mulf', 'divf'))}", x, other))
    result = body.define(f"arith.truncf {values[-1]} : {body.block} to tensor<{narrow}>")
    lines = "\n    ".join(body.lines)
    text = f"""tt.func public @kernel(%x: !tt.ptr<f16>, %y: !tt.ptr<f16>, %M: i32, %N: i32) {{
  %zero = arith.constant 0 : i32
  %rows = arith.constant {rows} : i32
  %unit = arith.constant 1 : i64
  %pitch = arith.extsi %N : i32 to i64
  %from = tt.make_tensor_descriptor %x, [%M, %N], [%pitch, %unit] : <f16>, <{narrow}>
  %to = tt.make_tensor_descriptor %y, [%M, %N], [%pitch, %unit] : <f16>, <{narrow}>
  %program = tt.get_program_id x : i32
  %programs = tt.get_num_programs x : i32
  %first = arith.muli %program, %rows : i32
  %stride = arith.muli %programs, %rows : i32
  scf.for %row = %first to %M step %stride : i32 {{
    {lines}
    tt.descriptor_store %to[%row, %zero], {result} : {descriptor}, tensor<{narrow}>
  }}
  tt.return
}}
"""
    layout = "M @ stick, N" if rows == 64 and rng.random() < 0.5 else "M, N @ stick"
    sizes = {"M": rng.randint(100, 5000), "N": rng.choice((columns, rng.randint(columns // 2, columns)))}
    return text, {
        "layouts": {"x": layout, "y": layout},
        "grid": (32,),
        "bind": rng.choice((sizes, sizes, {})),
    }
