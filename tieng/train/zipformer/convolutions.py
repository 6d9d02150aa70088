"""The convolutions that PyTorch is slow at."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SPAN = 8  # positions that the depthwise gradient takes at once


class GroupedConv(torch.nn.Conv1d):
    """Without cuDNN, PyTorch would start GPU kernels for each group and each utterance in turn."""

    def forward(self, x: Tensor) -> Tensor:
        return self.in_one_product(x) if x.is_cuda else super().forward(x)

    def in_one_product(self, x: Tensor) -> Tensor:
        windows = x.unfold(2, self.kernel_size[0], 1).unflatten(1, (self.groups, -1))
        weight = self.weight.unflatten(0, (self.groups, -1))
        return torch.einsum("ngitk,goik->ngot", windows, weight).flatten(1, 2)


def depthwise(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Convolve each channel of `x` (N, height, width, C) with its own kernel, keeping the size."""
    if x.is_cpu and x.requires_grad:
        return _Depthwise.apply(x, weight, bias)
    return _convolve(x, weight, bias)


def _convolve(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    channels, _, height, width = weight.shape
    if height == 1 < width and x.is_cpu:
        # In bf16, oneDNN can loop for ever on a long kernel that lies along the width.
        return _convolve(x.transpose(1, 2), weight.transpose(2, 3), bias).transpose(1, 2)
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
        exact, sums = gradient.float(), torch.zeros(len(x), *weight.shape[2:], len(weight))
        _correlate(x.detach().float().contiguous().numpy(), exact.numpy(), sums.numpy())
        for_x = _convolve(gradient, weight.flip(2, 3).to(gradient.dtype), None)
        return for_x, sums.sum(0).permute(2, 0, 1)[:, None], exact.sum((0, 1, 2))


@numba.njit(cache=True, parallel=True)
def _correlate(x: np.ndarray, gradient: np.ndarray, sums: np.ndarray) -> None:
    for item in numba.prange(len(x)):
        _correlate_one(x[item], gradient[item], sums[item])


@numba.njit(cache=True, fastmath=True)
def _correlate_one(x: np.ndarray, gradient: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums` (kernel height, kernel width, C) the products of `gradient` with `x` at each shift."""
    height, width, channels = x.shape
    rows, columns, _ = sums.shape
    # Long flat loops vectorise well, so positions along the width are summed only at the end.
    partial = np.zeros((rows, columns, min(width, SPAN) * channels), np.float32)
    for y in range(height):
        seen = gradient[y].ravel()
        for row in range(max(0, rows // 2 - y), min(rows, height + rows // 2 - y)):
            source = x[y + row - rows // 2].ravel()
            for column in range(columns):
                shift, total = column - columns // 2, partial[row, column]
                last = min(width, width - shift)
                for first in range(max(0, -shift), last, SPAN):
                    left = seen[first * channels : min(first + SPAN, last) * channels]
                    right = source[(first + shift) * channels :]
                    for index in range(len(left)):
                        total[index] += left[index] * right[index]
    sums += partial.reshape(rows, columns, -1, channels).sum(2)
