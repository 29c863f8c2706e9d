"""A PyTorch model, exported by torch-mlir, compiled to Spyre dataflow and simulated.

Needs PyTorch and torch-mlir: pip install torch torch-mlir
"""

import numpy as np
import torch
from stickwise.dialects import parse
from stickwise.lowering import lower
from stickwise.normalize import normalize
from stickwise.simulator import run
from torch_mlir import fx

torch.manual_seed(0)
model = torch.nn.Sequential(
    torch.nn.LayerNorm(96),
    torch.nn.Linear(96, 200),
    torch.nn.GELU(),
    torch.nn.Linear(200, 10),
    torch.nn.Softmax(-1),
).eval()
x = torch.randn(48, 96)

# torch-mlir has its own build of the MLIR bindings, so its module comes over as text.
module = parse(fx.export_and_import(model, x, output_type="linalg-on-tensors"))

# torch-mlir computes part of a layer norm in f64, which the device lacks.
normalize(module, layouts={"arg0": "M @ core, N @ stick"}, narrow_f64=True)
result = run(lower(module), {"arg0": x.numpy()})

np.testing.assert_allclose(result.outputs["result0"], model(x).detach().numpy(), rtol=1e-4)
print(f"matches PyTorch; {result.report['cycles']:,} modelled cycles")
