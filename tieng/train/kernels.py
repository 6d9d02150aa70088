"""The encoder's two costliest operations besides matrix products."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SPAN = 8  # positions that the depthwise gradient takes at once
SWOOSH_SLOPE = 0.08
# log(1 + exp(-a)) is HEIGHT * sigmoid(-STEEPNESS * a - DELAY) to within 0.0005, for every a >= 0.
HEIGHT, STEEPNESS, DELAY = 2.51015, 0.984287, 0.964518


def swoosh(x: Tensor) -> Tensor:
    """softplus(x) - 0.08 x"""
    if torch.jit.is_tracing():
        # ONNX Runtime's Softplus and Log are several times slower than all of this.
        bend = (x.abs() * -STEEPNESS - DELAY).sigmoid()
        return (
            functional.leaky_relu(x, -SWOOSH_SLOPE / (1 - SWOOSH_SLOPE)) * (1 - SWOOSH_SLOPE) + HEIGHT * bend
        )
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
    if x.is_cpu and x.requires_grad:
        return _Depthwise.apply(x, weight, bias)
    return _convolve(x, weight, bias)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    channels, _, height, width = (int(size) for size in weight.shape)
    padding = (height // 2, width // 2)
    return functional.conv2d(x.permute(0, 3, 1, 2), weight, bias, 1, padding, 1, channels).permute(0, 2, 3, 1)


class _Depthwise(torch.autograd.Function):
    """On a CPU, PyTorch's own backward pass for kernels this wide costs several forward passes."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _convolve(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        x, weight = ctx.saved_tensors
        gradient = gradient.contiguous()
        exact, sums = gradient.float(), torch.zeros(*weight.shape[2:], len(weight))
        _correlate(x.detach().float().contiguous().numpy(), exact.numpy(), sums.numpy())
        for_x = _convolve(gradient, weight.flip(2, 3).to(gradient.dtype), None)
        return for_x, sums.permute(2, 0, 1)[:, None], exact.sum((0, 1, 2))


@numba.njit(cache=True, fastmath=True)
def _correlate(x: np.ndarray, gradient: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums` (kernel height, kernel width, C) the products of `gradient` with `x` at each shift."""
    batch, height, width, channels = x.shape
    rows, columns, _ = sums.shape
    # Long flat loops vectorise well, so positions along the width are summed only at the end.
    partial = np.zeros((rows, columns, min(width, SPAN) * channels), np.float32)
    for item in range(batch):
        for y in range(height):
            seen = gradient[item, y].ravel()
            for row in range(max(0, rows // 2 - y), min(rows, height + rows // 2 - y)):
                source = x[item, y + row - rows // 2].ravel()
                for column in range(columns):
                    shift, total = column - columns // 2, partial[row, column]
                    last = min(width, width - shift)
                    for first in range(max(0, -shift), last, SPAN):
                        left = seen[first * channels : min(first + SPAN, last) * channels]
                        right = source[(first + shift) * channels :]
                        for index in range(len(left)):
                            total[index] += left[index] * right[index]
    sums += partial.reshape(rows, columns, -1, channels).sum(2)
