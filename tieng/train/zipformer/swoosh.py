"""The Zipformer's activations, in the quickest form for each device and for ONNX."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

SWOOSH_SLOPE = 0.08
# log(1 + exp(-a)) is HEIGHT * sigmoid(-a - DELAY) to within 0.0011, for every a >= 0.
HEIGHT, DELAY = 2.338689, 0.866758


@dataclass(frozen=True)
class Swoosh:
    """An activation of the form swoosh(x - shift) - constant; both numbers move into nearby biases."""

    shift: float
    offset: float

    @property
    def constant(self) -> float:
        return SWOOSH_SLOPE * self.shift + self.offset

    def after(self, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        """The weight and bias of the next layer, adjusted to take the plain `swoosh`."""
        scale = swoosh_scale()
        return weight if scale == 1 else weight * scale, bias - self.constant * weight.flatten(1).sum(1)


LEFT, RIGHT = Swoosh(4.0, 0.035), Swoosh(1.0, 0.313261687)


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
