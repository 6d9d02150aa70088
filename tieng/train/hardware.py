"""The device, precision and processes that training runs on."""

import ctypes
import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
import torch
import torch.distributed as distributed

from tieng.cores import CORES
from tieng.errors import TiengError
from tieng.train.options import TrainOptions

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
HUGE_HEAP_BYTES = 2**31 - 2**24
MAX_LOADERS = 12


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    bf16: bool
    rank: int = 0
    world: int = 1

    @property
    def loaders(self) -> int:
        """Processes that prepare batches. On a CPU the cores are better spent on the model."""
        if self.device.type == "cpu":
            return 0
        processes = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return max(1, min(MAX_LOADERS, CORES // processes - 1))

    def gather[T](self, value: T) -> list[T]:
        """Every process's `value`, by rank. It travels between the hosts, so no GPU is waited for."""
        everyone = [value] * self.world
        if self.world > 1:
            distributed.all_gather_object(everyone, value, _host_group())
        return everyone

    def __str__(self) -> str:
        cuda = self.device.type == "cuda"
        name = torch.cuda.get_device_name(self.device) if cuda else f"{torch.get_num_threads()} CPU threads"
        return (f"{self.world} x " if self.world > 1 else "") + f"{name} in {'bf16' if self.bf16 else 'fp32'}"


@cache
def _host_group() -> Any:
    return distributed.new_group(backend="gloo")


def gpu_gigabytes(options: TrainOptions) -> float:
    """The memory of the GPU that training would use; 0 if it would use none."""
    if options.device == "cpu" or not torch.cuda.is_available():
        return 0
    return torch.cuda.get_device_properties(0).total_memory / 2**30


def choose_hardware(options: TrainOptions) -> Hardware:
    """Under torchrun, this also joins the other processes."""
    cuda = gpu_gigabytes(options) > 0
    if options.device == "cuda" and not cuda:
        raise TiengError(
            "train.device is cuda, but PyTorch finds no GPU; check nvidia-smi, or set it to auto"
        )
    if cuda:
        device = torch.device("cuda", int(os.environ.get("LOCAL_RANK", 0)))
        if device.index >= torch.cuda.device_count():
            raise TiengError(f"--gpus asks for more than this machine's {torch.cuda.device_count()} GPUs")
        torch.cuda.set_device(device)
        torch.backends.cuda.matmul.allow_tf32 = True
        # cuDNN takes seconds to prepare for each new shape of batch; PyTorch's own kernels do not.
        torch.backends.cudnn.enabled = False
        fast_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        device, fast_bf16 = torch.device("cpu"), torch.cpu._is_avx512_bf16_supported()
        _tune_cpu()
    bf16 = fast_bf16 if options.precision == "auto" else options.precision == "bf16"
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return Hardware(device, bf16)
    if not distributed.is_initialized():
        distributed.init_process_group("nccl" if cuda else "gloo")
    return Hardware(device, bf16, distributed.get_rank(), distributed.get_world_size())


def _tune_cpu() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.get_num_threads()))
    torch.set_num_threads(threads)  # the two share OpenMP, whose count Numba resets when it starts
    torch.set_flush_denormal(True)  # softmax tails and small gradients are otherwise very slow
    os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "8192")
    if platform.libc_ver()[0] == "glibc":
        # Keep freed memory: fetching every large tensor afresh from the kernel costs a third of a step.
        libc = ctypes.CDLL(None)
        for setting in (M_TRIM_THRESHOLD, M_MMAP_THRESHOLD):
            libc.mallopt(setting, 2**31 - 1)
        # NumPy asks for huge pages, and tensors will be cut from the stretch of the heap that it frees.
        with suppress(MemoryError):
            np.empty(HUGE_HEAP_BYTES, np.uint8)
