"""`make demo`: a Triton softmax, taken to Spyre dataflow and simulated."""

from pathlib import Path

import numpy as np
from stickwise.dialects import parse
from stickwise.lowering import lower
from stickwise.normalize import explain, normalize
from stickwise.simulator import run

M, N = 1024, 250  # 250 columns leave six spare lanes in each row's last stick
LAYOUT = "M, N @ stick"

path = Path(__file__).with_name("softmax.ttir")
module = parse(path.read_text(), filename=path.name, value_names=True)
options = {"layouts": {"x": LAYOUT, "y": LAYOUT}, "grid": (32,), "bind": {"M": M, "N": N}}
print(f"{path.name} on f16[{M}, {N}], laid out as '{LAYOUT}'\n\nIndexing maps of the normal form:")

(function,) = explain(module, **options).functions
names = {value.id: value.name for value in function.values}
for generic in function.generics:
    loops = ", ".join(loop.iterator for loop in generic.loops)
    print(f"  {', '.join(generic.body)}  [{loops}]")
    for operand in generic.maps:
        print(f"    {operand.role:<7}{names.get(operand.operand, 'constant'):<12}{operand.physical}")

normalize(module, **options)
program = lower(module)
x = np.random.default_rng(0).normal(0, 2, (M, N)).astype(np.float16)
result = run(program, {"x": x, "y": np.zeros_like(x)})

weights = np.exp(x.astype(np.float64))
expected = weights / weights.sum(axis=1, keepdims=True)
report = result.report
print("\nSimulated as Spyre dataflow:")
print(f"  largest error against NumPy  {np.abs(result.outputs['y'] - expected).max():.2e}")
print(f"  modelled cycles              {report['cycles']:,} (roofline {round(report['roofline_cycles']):,})")
print(f"  device memory moved          {report['memory_bytes']:,} bytes")
np.testing.assert_allclose(result.outputs["y"], expected, rtol=1e-3, atol=1e-7)
