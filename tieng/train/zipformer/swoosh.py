"""The Zipformer's activations, in the quickest form for each device."""

from functools import cache
from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tieng.model.constants import SWOOSH_SLOPE, Swoosh

# log(1 + e) / e for e from 0 to 1, highest power first.
_NODES = (1 - np.cos(np.linspace(0.01, np.pi, 200))) / 2
LOG_SERIES = tuple(np.polyfit(_NODES, np.log1p(_NODES) / _NODES, 7).astype(np.float32))


def swoosh(shifted: Tensor, kind: Swoosh) -> Tensor:
    """The layer before has taken `kind.shift` off its bias."""
    return (_CpuSwoosh if shifted.is_cpu else _Swoosh).apply(shifted, kind.constant)


class _Swoosh(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, constant: float) -> Tensor:
        ctx.save_for_backward(x)
        return functional.softplus(x).sub_(x, alpha=SWOOSH_SLOPE).sub_(constant)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return torch.ops.aten.softplus_backward(gradient, *ctx.saved_tensors, 1, 20).sub_(
            gradient, alpha=SWOOSH_SLOPE
        ), None


class _CpuSwoosh(torch.autograd.Function):
    """One pass each way. bf16 has only 65,536 numbers, so there the function and its slope are looked up."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, constant: float) -> Tensor:
        ctx.save_for_backward(x)
        result = torch.empty_like(x)
        if x.dtype == torch.bfloat16:
            _look_up(_value_table(constant), _flat(x), _flat(result))
        else:
            _compute(_flat(x), np.float32(constant), _flat(result))
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None]:
        result = torch.empty_like(x := ctx.saved_tensors[0])
        if gradient.stride() != result.stride():
            gradient = torch.empty_like(x).copy_(gradient)
        if x.dtype == torch.bfloat16:
            _look_up_and_multiply(_slope_table(), _flat(x), _flat(gradient), _flat(result))
        else:
            _compute_gradient(_flat(x), _flat(gradient), _flat(result))
        return result, None


def _every_bf16() -> Tensor:
    return torch.arange(1 << 16).short().view(torch.bfloat16).float()


@cache
def _value_table(constant: float) -> np.ndarray:
    return _flat(_Swoosh.apply(_every_bf16(), constant).bfloat16())


@cache
def _slope_table() -> np.ndarray:
    return (_every_bf16().sigmoid() - SWOOSH_SLOPE).numpy()


def _flat(x: Tensor) -> np.ndarray:
    """A tensor's memory, in the order in which it is stored. NumPy has no bf16, so that comes as its bits."""
    return (x.view(torch.uint16) if x.dtype == torch.bfloat16 else x).detach().numpy().ravel("K")


_VECTORISED: dict[str, Any] = {"cache": True, "error_model": "numpy", "fastmath": {"contract", "arcp", "nsz"}}


@numba.njit(inline="always", **_VECTORISED)
def _decay(x: np.float32) -> np.float32:
    """exp(-|x|) in arithmetic alone, which the compiler can vectorise: a short series, squared five times."""
    small = (abs(x) if abs(x) < np.float32(20) else np.float32(20)) * np.float32(-1 / 32)
    value = np.float32(1)
    for term in (7, 6, 5, 4, 3, 2, 1):
        value = np.float32(1) + value * (small * np.float32(1 / term))
    for _ in range(5):
        value *= value
    return value


@numba.njit(parallel=True, **_VECTORISED)
def _compute(x: np.ndarray, constant: np.float32, result: np.ndarray) -> None:
    for index in numba.prange(len(x)):
        decay, series = _decay(x[index]), np.float32(0)
        for coefficient in LOG_SERIES:
            series = series * decay + coefficient
        slope = np.float32(1 - SWOOSH_SLOPE) if x[index] > 0 else np.float32(-SWOOSH_SLOPE)
        result[index] = slope * x[index] + series * decay - constant


@numba.njit(parallel=True, **_VECTORISED)
def _compute_gradient(x: np.ndarray, gradient: np.ndarray, result: np.ndarray) -> None:
    for index in numba.prange(len(x)):
        decay = _decay(x[index])
        sigmoid = (np.float32(1) if x[index] > 0 else decay) / (np.float32(1) + decay)
        result[index] = gradient[index] * (sigmoid - np.float32(SWOOSH_SLOPE))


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
