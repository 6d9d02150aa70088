"""The encoder's costliest operations besides matrix products."""

from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SPAN = 8  # positions that the depthwise gradient takes at once
SWOOSH_SLOPE = 0.08
# log(1 + exp(-a)) is HEIGHT * sigmoid(-a - DELAY) to within 0.0011, for every a >= 0.
HEIGHT, DELAY = 2.338689, 0.866758


def swoosh_scale() -> float:
    """What `swoosh` leaves for the next layer's weights to multiply by, to spare the ONNX graph a pass."""
    return 1 - SWOOSH_SLOPE if torch.jit.is_tracing() else 1


def swoosh(x: Tensor) -> Tensor:
    """(softplus(x) - 0.08 x) / swoosh_scale()"""
    if torch.jit.is_tracing():
        # ONNX Runtime's Softplus and Log are several times slower than all of this.
        bend = (torch.tensor(-DELAY) - x.abs()).sigmoid()
        return functional.leaky_relu(x, -SWOOSH_SLOPE / swoosh_scale()) + HEIGHT / swoosh_scale() * bend
    return (_TabledSwoosh if x.is_cpu and x.dtype == torch.bfloat16 else _Swoosh).apply(x)


class _Swoosh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        with torch.autocast(x.device.type, enabled=False):
            return functional.softplus(x).sub_(x, alpha=SWOOSH_SLOPE)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        return ctx.saved_tensors[0].sigmoid().sub_(SWOOSH_SLOPE).mul_(gradient)


class _TabledSwoosh(torch.autograd.Function):
    """bf16 has only 65,536 numbers, so the function and its slope are looked up, in one pass each."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        result = torch.empty_like(x)
        _look_up(_swoosh_tables()[0], _bits(x), _bits(result))
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        result = torch.empty_like(x := ctx.saved_tensors[0])
        if gradient.stride() != result.stride():
            gradient = result.copy_(gradient)
        _look_up_and_multiply(_swoosh_tables()[1], _bits(x), _bits(gradient), _bits(result))
        return result


@cache
def _swoosh_tables() -> tuple[np.ndarray, np.ndarray]:
    every = torch.arange(1 << 16).short().view(torch.bfloat16).float()
    return _bits(_Swoosh.apply(every).bfloat16()), (every.sigmoid() - SWOOSH_SLOPE).numpy()


def _bits(x: Tensor) -> np.ndarray:
    """A bf16 tensor's memory, in the order in which it is stored."""
    return x.detach().view(torch.uint16).numpy().ravel("K")


@numba.njit(cache=True, parallel=True)
def _look_up(table: np.ndarray, keys: np.ndarray, result: np.ndarray) -> None:
    for index in numba.prange(len(keys)):
        result[index] = table[keys[index]]


@numba.njit(cache=True, parallel=True)
def _look_up_and_multiply(
    table: np.ndarray, keys: np.ndarray, factors: np.ndarray, result: np.ndarray
) -> None:
    # A bf16 number is the upper half of a float32 one.
    for index in numba.prange(len(keys)):
        product = np.float32(table[keys[index]] * np.uint32(factors[index] << 16).view(np.float32))
        result[index] = (product.view(np.uint32) + 0x7FFF) >> 16


def by_key(scores: Tensor, batch: int, heads: int, time: int) -> Tensor:
    """From attention scores by offset (N, H, T, 2T) to scores by key position (N, H, T, T)."""
    return _ByKey.apply(scores) if scores.requires_grad else _skewed(scores, batch, heads, time)


def _skewed(scores: Tensor, batch: int, heads: int, time: int) -> Tensor:
    # Reading the rows one element shorter moves row i left by i.
    return scores.view(batch, heads, -1)[:, :, time - 1 : -1].view(batch, heads, time, -1)[:, :, :, :time]


class _ByKey(torch.autograd.Function):
    """PyTorch would fill and copy a tensor of the full size for each of the two slices."""

    @staticmethod
    def forward(ctx: Any, scores: Tensor) -> Tensor:
        return _skewed(scores, *scores.shape[:3])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> Tensor:
        spread = gradient.new_zeros(*gradient.shape[:3], 2 * gradient.size(3))
        _skewed(spread, *spread.shape[:3]).copy_(gradient)
        return spread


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
    channels, _, height, width = (int(size) for size in weight.shape)
    if height == 1 < width and x.is_cpu and not torch.jit.is_tracing():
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
