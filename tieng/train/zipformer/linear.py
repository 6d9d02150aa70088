"""A linear layer that takes oneDNN's kernels in fp32. PyTorch would take MKL's, which are slow on AMD."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

HAS_BOTH = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()


def linear(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    if HAS_BOTH and x.is_cpu and x.dtype == torch.float32 and x.requires_grad:
        return _Linear.apply(x, weight, bias)
    return functional.linear(x, weight, bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _product(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        (x, weight), rows = ctx.saved_tensors, gradient.flatten(0, -2)
        return _product(gradient, weight.T, None), rows.T @ x.flatten(0, -2), rows.sum(0)


def _product(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
