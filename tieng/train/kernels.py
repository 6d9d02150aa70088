"""The encoder's two costliest operations besides matrix products."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

SWOOSH_SLOPE = 0.08
# log(1 + exp(-a)) is HEIGHT * sigmoid(-STEEPNESS * a - DELAY) to within 0.0005, for every a >= 0.
HEIGHT, STEEPNESS, DELAY = 2.51015, 0.984287, 0.964518


def swoosh(x: Tensor) -> Tensor:
    """softplus(x) - 0.08 x"""
    if torch.jit.is_tracing():
        # ONNX Runtime's Softplus and Log are several times slower than all of this.
        bend = (x.abs() * -STEEPNESS - DELAY).sigmoid()
        return functional.leaky_relu(x, -SWOOSH_SLOPE / (1 - SWOOSH_SLOPE)) * (1 - SWOOSH_SLOPE) + HEIGHT * bend
    return _Swoosh.apply(x)


class _Swoosh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        with torch.autocast(x.device.type, enabled=False):
            return functional.softplus(x).sub_(x, alpha=SWOOSH_SLOPE)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return ctx.saved_tensors[0].sigmoid().sub_(SWOOSH_SLOPE).mul_(gradient)


def depthwise(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve each channel of `x` (N, height, width, C) with its own kernel, keeping the size."""
    channels, _, height, width = (int(size) for size in weight.shape)
    padding = (height // 2, width // 2)
    return functional.conv2d(x.permute(0, 3, 1, 2), weight, bias, 1, padding, 1, channels).permute(0, 2, 3, 1)
