"""A transformer's linear layers in 8-bit integers, for an x86 CPU that has no bfloat16."""

import math
import os
import platform

import torch
from torch import Tensor, nn

from orgtrl.system.devices import fast_dtype

_BLOCK = 64  # channels that are mixed with each other
# AVX2 adds two products in 16 bits, which 8-bit inputs and 8-bit weights would overflow.
_WEIGHT_LEVELS, _INPUT_LEVELS, _INPUT_ZERO = 63, 127, 128


def eight_bits_help(device: torch.device) -> bool:
    return (
        device.type == "cpu"
        and platform.machine().lower() in ("x86_64", "amd64")
        and torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]
        and fast_dtype(device, training=False) == torch.float32
        and os.environ.get("ORGTRL_PRECISION") != "float32"
    )


def to_eight_bits(network: nn.Module) -> None:
    """Only in the repeated blocks: the layers around them cost little, and matter more."""
    for blocks in [module for module in network.modules() if isinstance(module, nn.ModuleList)]:
        for parent in list(blocks.modules()):
            for name, layer in parent.named_children():
                if type(layer) is nn.Linear:
                    setattr(parent, name, EightBitLinear(layer))
                elif type(layer).__name__ == "GELUTanh":  # alike to 8 bits, and thrice as slow
                    setattr(parent, name, nn.GELU())


class EightBitLinear(nn.Module):
    """Each token has its own scale, so that a result does not depend on the rest of its batch.

    A few channels of a transformer are far larger than the others, and would take all the levels.
    So inputs and weights are turned by one orthogonal matrix, which spreads those channels out and
    leaves the product as it was (Ashkboos et al., QuaRot, 2024).
    """

    def __init__(self, exact: nn.Linear) -> None:
        super().__init__()
        self.turn = _hadamard(math.gcd(exact.in_features, _BLOCK))
        weight = self._turned(exact.weight.detach())
        self.scales = _largest(weight)[:, 0] / _WEIGHT_LEVELS
        levels = (weight / self.scales[:, None]).round()
        # Not as a 1 x 1 convolution: that is a tenth faster on AVX2, but on AVX-512 oneDNN may
        # lay out its weights again for each call, which takes twenty times as long.
        self.packed = torch.ops.onednn.qlinear_prepack(levels.to(torch.int8), None)
        self.zeros = torch.zeros(exact.out_features, dtype=torch.long)
        self.shift = -_INPUT_ZERO * levels.sum(1) * self.scales  # inputs must be unsigned
        self.bias = torch.zeros(()) if exact.bias is None else exact.bias.detach().clone()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = self._turned(inputs)
        steps = _largest(rows) / _INPUT_LEVELS
        # torch vectorises neither a sum with two scalars, nor a cast straight to bytes.
        rounding = torch.full(rows.shape[1:], _INPUT_ZERO + 0.5)
        levels = torch.addcmul(rounding, rows, 1 / steps, out=rows).short().byte()
        weights = self.packed, self.scales, self.zeros, self.shift
        outputs = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, 0, *weights, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, outputs, steps, out=outputs).view(*inputs.shape[:-1], -1)

    def _turned(self, values: Tensor) -> Tensor:
        return (values.reshape(-1, len(self.turn)) @ self.turn).view(-1, values.shape[-1])


def _hadamard(size: int) -> Tensor:
    """With random signs, or an offset that all channels share would gather in the first."""
    matrix = torch.ones(1, 1)
    while len(matrix) < size:
        matrix = torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), matrix)
    signs = 2 * torch.randint(2, (size, 1), generator=torch.Generator().manual_seed(0)) - 1
    return matrix * signs / math.sqrt(size)


def _largest(rows: Tensor) -> Tensor:
    """Each row's largest magnitude, and never 0."""
    return torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True)).clamp_(min=1e-12)
