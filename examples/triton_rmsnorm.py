"""A stock Triton kernel, traced with no GPU, compiled to Spyre dataflow and simulated.

Needs the `triton` extra: pip install ".[triton]"
"""

import numpy as np
import triton
import triton.language as tl
from stickwise.dialects.triton_jit import from_triton
from stickwise.lowering import lower
from stickwise.normalize import normalize
from stickwise.simulator import run

M, N = 200, 300


@triton.jit
def rmsnorm(x, gain, y, M, N, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    source = tl.make_tensor_descriptor(x, [M, N], [N, 1], [ROWS, COLUMNS])
    target = tl.make_tensor_descriptor(y, [M, N], [N, 1], [ROWS, COLUMNS])
    gains = tl.make_tensor_descriptor(gain, [N], [1], [COLUMNS]).load([0]).to(tl.float32)
    row = tl.program_id(0) * ROWS
    block = source.load([row, 0]).to(tl.float32)
    scale = tl.rsqrt(tl.sum(block * block, 1, keep_dims=True) / N + 1e-6)
    target.store([row, 0], (block * scale * gains[None, :]).to(tl.float16))


signature = {"x": "*fp16", "gain": "*fp16", "y": "*fp16", "M": "i32", "N": "i32", "ROWS": 8, "COLUMNS": 512}
module = from_triton(rmsnorm, signature)

# Layouts go by argument name, so the kernel needs no annotation of its own.
layouts = {"x": "M, N @ stick", "gain": "N @ stick", "y": "M, N @ stick"}
normalize(module, layouts=layouts, grid=(triton.cdiv(M, 8),), bind={"M": M, "N": N})

random = np.random.default_rng(0)
x = random.standard_normal((M, N)).astype(np.float16)
gain = random.uniform(0.5, 1.5, N).astype(np.float16)
result = run(lower(module), {"x": x, "gain": gain, "y": np.zeros_like(x)})

wide = x.astype(np.float64)
expected = wide / np.sqrt((wide * wide).mean(1, keepdims=True) + 1e-6) * gain
np.testing.assert_allclose(result.outputs["y"], expected, rtol=2e-3, atol=1e-6)
print(f"matches NumPy; {result.report['cycles']:,} modelled cycles")
