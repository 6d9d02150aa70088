"""Running a module on bf16 copies of its weights, all of which are made in one operation."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn


def call_in_bf16(module: nn.Module, *inputs: Tensor) -> Any:
    """Autocast would convert each weight on its own, and each gradient back."""
    weights = {name: weight for name, weight in module.named_parameters() if not name.endswith("log_scale")}
    copies: dict[str, Tensor] = {}
    for learned in (True, False):
        if group := {name: weight for name, weight in weights.items() if weight.requires_grad == learned}:
            copies |= zip(group, _ToBf16.apply(*group.values()), strict=True)
    return torch.func.functional_call(module, copies, inputs, tie_weights=False)


class _ToBf16(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *weights: Tensor) -> tuple[Tensor, ...]:
        return _converted(weights, torch.bfloat16)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, ...]:
        return _converted([gradient.contiguous() for gradient in gradients], torch.float32)


def _converted(tensors: Sequence[Tensor], dtype: torch.dtype) -> tuple[Tensor, ...]:
    sizes = [-(-tensor.numel() // 128) * 128 for tensor in tensors]  # matrix kernels want aligned addresses
    parts = tensors[0].new_empty(sum(sizes), dtype=dtype).split(sizes)
    results = [part[: tensor.numel()].view(tensor.shape) for part, tensor in zip(parts, tensors, strict=True)]
    torch._foreach_copy_(results, list(tensors))
    return tuple(results)
