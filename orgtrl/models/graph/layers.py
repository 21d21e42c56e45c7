"""torch's Linear and LSTMCell, with the same weights and results, and faster matrix products.

Nothing here is part of the paper.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

LSTMState = tuple[Tensor, Tensor]  # the hidden state h and the cell state c
_Uses = list[tuple[Tensor, Tensor]]  # each use of a weight: its input, and its output's gradient
_Deferred = tuple[Tensor, Tensor | None, _Uses]  # a weight and its bias, as they are multiplied
_DEFERRED: ContextVar[dict[Tensor, _Deferred] | None] = ContextVar("weights")
_CPU: dict[str, Any] = getattr(torch.cpu, "get_capabilities", dict)()  # torch 2.10 does not tell
# The default library leaves an AMD processor's AVX-512 unused. On any other it is the faster.
_PREFERS_ONEDNN = (
    torch.backends.mkldnn.is_available()
    and torch.backends.cpu.get_cpu_capability() == "AVX512"
    and "AMD" in _CPU.get("cpu_name", "")
)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return _linear(input, self.weight, self.bias)


class LSTMCell(nn.LSTMCell):
    def forward(self, input: Tensor, hx: Any = None) -> LSTMState:
        hidden, cell = hx
        of_input = _linear(input, self.weight_ih, self.bias_ih)
        of_hidden = _linear(hidden, self.weight_hh, self.bias_hh)
        if cell.is_cuda:  # the rest as the one kernel that torch's own cell runs there
            hidden, cell, _ = torch.ops.aten._thnn_fused_lstm_cell(of_input, of_hidden, cell)
            return hidden, cell
        input_gate, forget_gate, candidate, output_gate = (of_input + of_hidden).chunk(4, -1)
        cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
        return output_gate.sigmoid() * cell.tanh(), cell


@contextmanager
def deferred_weight_gradients() -> Iterator[None]:
    """For a recurrence, which uses each weight at every step.

    Autograd would form and add up a gradient of the weight's full size for each step. Within the
    block the steps only note what they saw, and one large product ends the backward pass.
    """
    token = _DEFERRED.set({})
    try:
        yield
    finally:
        _DEFERRED.reset(token)


def _linear(inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    device, deferred = weight.device.type, _DEFERRED.get(None)
    is_mixed = torch.is_autocast_enabled(device)
    if torch.is_grad_enabled() and deferred is not None:
        dtype = torch.get_autocast_dtype(device) if is_mixed else weight.dtype
        if weight not in deferred:
            uses: _Uses = []
            bias = None if bias is None else bias.to(dtype)
            deferred[weight] = _WeightGradient.apply(weight.to(dtype), bias, uses), bias, uses
        return _InputGradient.apply(inputs.to(dtype), *deferred[weight])
    is_cpu_float = device == "cpu" and weight.dtype == torch.float32 and not is_mixed
    if is_cpu_float and not torch.is_grad_enabled() and _PREFERS_ONEDNN:
        return F.linear(inputs.to_mkldnn(), weight, bias).to_dense()
    return F.linear(inputs, weight, bias)


class _WeightGradient(torch.autograd.Function):
    """The weight, unchanged. Its backward runs after that of every product that it went into."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor | None, uses: _Uses) -> Tensor:
        ctx.uses, ctx.has_bias = uses, bias is not None
        ctx.set_materialize_grads(False)
        return weight.view_as(weight)

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> tuple[Tensor, Tensor | None, None]:
        inputs, gradients = (torch.cat(part) for part in zip(*ctx.uses, strict=True))
        ctx.uses.clear()
        return gradients.T @ inputs, gradients.sum(0) if ctx.has_bias else None, None


class _InputGradient(torch.autograd.Function):
    """A product whose backward leaves its parameters' gradients to `_WeightGradient`."""

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, uses: _Uses
    ) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.uses = uses
        return F.linear(inputs, weight, bias)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, None, None, None]:
        (inputs, weight), (gradient,) = ctx.saved_tensors, gradients
        ctx.uses.append((inputs.flatten(0, -2), gradient.flatten(0, -2)))
        return gradient @ weight, None, None, None
