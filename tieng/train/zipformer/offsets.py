"""Attention scores that depend on how far a key is from its query."""

from typing import Any

import torch
from torch import Tensor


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
