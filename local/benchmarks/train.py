"""Whole training steps, beside the `zipformer` package's own modules and optimiser.

Both sides have the same architecture, batches and losses: k2's where it is installed, else ours.
Each has its own process, so that our allocator settings do not reach the peer, and they take turns. On a CPU
the peer runs in fp32, as it must, and we in both precisions. On a GPU both run in bf16, the peer with cuDNN.
"""

import logging
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from zipformer.modules.optim import ScaledAdam

from tieng.stages.settings import load_settings, named_architecture
from tieng.stages.train import CPU_BATCH_SECONDS, MAX_GPU_BATCH_SECONDS
from tieng.text.units import Units
from tieng.train.augment import Augmenter
from tieng.train.batches import Batch, Position, Stream
from tieng.train.hardware import Hardware, choose_hardware
from tieng.train.objective import Objective
from tieng.train.options import TrainOptions
from tieng.train.step import Stepper
from tieng.train.zipformer.encoder import normalise
from tieng.train.zipformer.model import build_model

from .harness import Row, alternate, corpus, row
from .material import run_recipe

CPU_STEPS, GPU_STEPS = {"cpu": 4, "small": 2}, {"small": 30, "medium": 30}  # in each turn
ROUNDS = 3
# Past icefall's warm-up, where its Balancers run least often and it is at its fastest.
STOCK_BATCH_COUNT = 20_000


class StockObjective(Objective):
    def encode(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = features[:, : frames.max()]
        with torch.autocast(features.device.type, torch.bfloat16, self.bf16):
            return self.model.forward_encoder(
                normalise(features, frames) if self.model.normalise else features, frames
            )


class StockStepper:
    def __init__(self, model: Any, options: TrainOptions, hardware: Hardware) -> None:
        for module in model.modules():
            if hasattr(module, "batch_count"):
                module.batch_count = STOCK_BATCH_COUNT
        self.objective, self.hardware = (
            StockObjective(model, options, hardware.bf16).to(hardware.device),
            hardware,
        )
        self.optimizer = ScaledAdam([item for item in model.parameters() if item.requires_grad], 0.01, 2.0)

    def __call__(self, batch: Batch, _share: float) -> None:
        self.optimizer.zero_grad()
        self.objective(batch)[0].sum().backward()
        self.optimizer.step()


def rows(work: Path) -> list[Row]:
    exp, cuda = work / "exp", torch.cuda.is_available()
    run_recipe(exp, "--recipe", "vlsp2025", "--train", corpus("vi/train"), "--stop-stage", "features")
    results = [_padding(exp, seconds) for seconds in (CPU_BATCH_SECONDS, MAX_GPU_BATCH_SECONDS)]
    results.append(_loader(exp))
    sides = ["stock", *["fp32"] * (not cuda), *["bf16"] * (cuda or torch.cpu._is_avx512_bf16_supported())]
    for size, steps in (GPU_STEPS if cuda else CPU_STEPS).items():
        with ExitStack() as stack:
            pools = [
                stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
                for _ in sides
            ]
            turns = [
                partial(_turn, pool, exp, size, side, steps) for pool, side in zip(pools, sides, strict=True)
            ]
            warmed = [turn() for turn in turns]  # compiles, and prepares kernels
            peer, *times = alternate(*turns, rounds=ROUNDS)
        for (audio, hardware), seconds in zip(warmed[1:], times, strict=True):
            results.append(row(f"{size}, {hardware}", seconds, peer, real_time=audio / seconds))
    return results


def _padding(exp: Path, seconds: float) -> Row:
    stream = _stream(exp, seconds)
    batches = [stream[Position(0, number), cuts] for number, cuts in enumerate(stream.sampler(0))]
    real, padded = sum(int(b.frames.sum()) for b in batches), sum(b.features[..., 0].numel() for b in batches)
    shapes = {(*batch.features.shape, batch.tokens.size(1)) for batch in batches}
    return row(f"padding in batches of {seconds} s", 100 * (1 - real / padded), None, "%", shapes=len(shapes))


def _loader(exp: Path) -> Row:
    """What one of a GPU's loaders can feed."""
    batches = _stream(exp, MAX_GPU_BATCH_SECONDS).load(0)
    seconds: list[float] = []
    next(batches)
    [taken] = alternate(lambda: seconds.extend(batch.seconds for batch in islice(batches, 20)), rounds=1)
    return row("loading and augmenting, one process", taken, None, real_time=sum(seconds) / taken)


def _stream(exp: Path, seconds: float) -> Stream:
    augmenter = Augmenter(load_settings("vlsp2025", {}).augment)
    return Stream(exp / "features/train", Units.load(exp / "lang"), augmenter, seconds, 0)


def _turn(pool: ProcessPoolExecutor, *arguments: Any) -> tuple[float, str]:
    return pool.submit(_steps, *arguments).result()


def _steps(exp: Path, size: str, side: str, steps: int) -> tuple[float, str]:
    stepper, batches = _set_up(exp, size, side, steps)
    for batch in batches:
        stepper(batch, 0.5)
    if torch.cuda.is_available():
        torch.cuda.synchronize()
    return sum(batch.seconds for batch in batches), str(stepper.hardware)


@cache
def _set_up(exp: Path, size: str, side: str, steps: int) -> tuple[Stepper | StockStepper, list[Batch]]:
    logging.disable(logging.WARNING)
    os.environ["K2_ONNX_EXPORT"] = str(
        int(side != "stock")
    )  # the package compiles its activations by default
    cuda, options = torch.cuda.is_available(), TrainOptions(precision="fp32" if side == "fp32" else "bf16")
    stream = _stream(exp, MAX_GPU_BATCH_SECONDS if cuda else CPU_BATCH_SECONDS)
    torch.manual_seed(0)
    model, batches = (
        build_model(named_architecture(size), len(stream.units)),
        list(islice(stream.load(0), steps)),
    )
    if side == "stock":
        return StockStepper(model, options, Hardware(torch.device("cuda" if cuda else "cpu"), cuda)), batches
    hardware = choose_hardware(options)
    return Stepper(
        Objective(model, options, hardware.bf16).to(hardware.device), hardware, 0.01, False
    ), batches
