"""Running the linear layers on oneDNN, in float32, for an encoder that `OnnxNetwork` does not support.

torch multiplies through MKL, which leaves AVX-512 unused on AMD's processors and is then half as fast. The operators
here are private, but the public alternatives cost users: `torch.compile`, which emits them, needs a C++ compiler, and
`Tensor.to_mkldnn` was 1.15 (large batch) to 1.7 (one short text) times slower on MiniLM's layers, measured with AVX2.
"""

import os

import torch
from torch import Tensor, nn

_TYPICAL_ROW_COUNT = 64


class _PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROW_COUNT)
        self.bias = linear.bias

    def forward(self, rows: Tensor) -> Tensor:
        product: Tensor = torch.ops.mkldnn._linear_pointwise(rows, self.weight, self.bias, "none", [], "")
        return product


def pack_linear_layers(model: nn.Module) -> None:
    """Replace the linear layers if the CPU has AVX-512. `model` must then stay on the CPU, and cannot be trained."""
    if torch.backends.cpu.get_cpu_capability() != "AVX512" or not torch.backends.mkldnn.is_available():
        return
    # By default each thread caches the kernels of 1,024 shapes, in addition to oneDNN's shared cache.
    os.environ.setdefault("LRU_CACHE_CAPACITY", "16")
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "128")
    for name, module in list(model.named_modules()):
        if type(module) is nn.Linear:
            model.set_submodule(name, _PackedLinear(module))
