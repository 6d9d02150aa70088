"""The forward-backward recursions over a transducer's lattice, in one kernel on each kind of device.

The lattice is k2's "modified" one: at each frame a path emits the next token or stays where it is.
Shapes: B utterances, T frames, P token positions, which is one more than the tokens.
"""

import logging
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor

log = logging.getLogger(__name__)

EMIT, STAY = 0, 1
# The score of an arc that must not be taken.
FORBIDDEN = -1e5
type Kernel = Callable[[Tensor, Tensor, Tensor], tuple[Tensor, Tensor]]


class Lattice(torch.autograd.Function):
    """Minus the log of the summed paths (B,) through `arcs` (B, T, P, 2), and each arc's posterior.

    The posteriors are minus the gradient.
    """

    @staticmethod
    def forward(ctx: Any, arcs: Tensor, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        kernel = _gpu_kernel(arcs.device) if arcs.is_cuda else on_cpu
        totals, posteriors = kernel(arcs.detach().contiguous(), frames, lengths)
        ctx.save_for_backward(posteriors)
        ctx.mark_non_differentiable(posteriors)
        return -totals, posteriors

    @staticmethod
    def backward(ctx: Any, gradient: Tensor, *_: Tensor) -> tuple[Tensor, None, None]:
        return -gradient.view(-1, 1, 1, 1) * ctx.saved_tensors[0], None, None


def on_cpu(arcs: Tensor, frames: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
    totals, posteriors = (torch.zeros(shape, dtype=arcs.dtype) for shape in (len(arcs), arcs.shape))
    _walk(*(item.cpu().numpy() for item in (arcs, frames, lengths, totals, posteriors)))
    return totals.to(arcs.device), posteriors.to(arcs.device)


@cache
def _gpu_kernel(device: torch.device) -> Kernel:
    """Triton's, once it has given the CPU's answer on this GPU. It needs a C compiler and headers."""
    arcs = -torch.rand(2, 9, 5, 2, generator=torch.Generator().manual_seed(0))
    inputs = [item.to(device) for item in (arcs, torch.tensor([9, 6]), torch.tensor([4, 2]))]
    try:
        from tieng.train.lattice_triton import on_gpu

        torch.testing.assert_close(on_gpu(*inputs), on_cpu(*inputs), atol=1e-4, rtol=0)
    except Exception as error:  # noqa: BLE001 (Triton's errors share no narrower base)
        log.warning("the loss's recursions run on the CPU, which is slower, since Triton failed: %s", error)
        return on_cpu
    return on_gpu


@numba.njit(cache=True, parallel=True)
def _walk(
    arcs: np.ndarray, frames: np.ndarray, lengths: np.ndarray, totals: np.ndarray, posteriors: np.ndarray
) -> None:
    for item in numba.prange(len(arcs)):
        totals[item] = _walk_one(arcs[item, : frames[item], : lengths[item] + 1], posteriors[item])


@numba.njit(cache=True)
def _walk_one(arcs: np.ndarray, posteriors: np.ndarray) -> float:
    time, last = arcs.shape[0], arcs.shape[1] - 1
    # Column s + 1 holds position s. Only positions from which the end can still be reached are visited.
    alpha, beta = np.full((time + 1, last + 2), -np.inf), np.full(last + 2, -np.inf)
    alpha[0, 1], beta[last] = 0.0, 0.0
    for t in range(time):
        for s in range(max(0, last - time + t + 1), min(t + 1, last) + 1):
            moved = alpha[t, s] + arcs[t, max(s - 1, 0), EMIT]
            alpha[t + 1, s + 1] = _log_add(moved, alpha[t, s + 1] + arcs[t, s, STAY])
    total = alpha[time, last + 1]
    for t in range(time - 1, -1, -1):
        for s in range(max(0, last - time + t), min(t, last) + 1):
            emit, stay = arcs[t, s, EMIT] + beta[s + 1], arcs[t, s, STAY] + beta[s]
            beta[s] = _log_add(emit, stay)
            before = alpha[t, s + 1] - total
            if before + beta[s] > -30:
                posteriors[t, s, EMIT], posteriors[t, s, STAY] = np.exp(before + emit), np.exp(before + stay)
    return total


@numba.njit(cache=True, inline="always")
def _log_add(one: float, other: float) -> float:
    high, low = (one, other) if one > other else (other, one)
    return high if low <= high - 30 else high + np.log1p(np.exp(low - high))
