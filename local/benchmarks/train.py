"""Whole training steps, beside the `zipformer` package's own modules in fp32.

Both sides have the same architecture, batches, augmentation, losses and optimiser. Each has its own
process, so that our allocator settings do not reach the peer, and they take turns.
"""

import logging
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path

import torch
from torch import Tensor

from tieng.stages.settings import load_settings, named_architecture
from tieng.stages.train import CPU_BATCH_SECONDS
from tieng.text.units import Units
from tieng.train.augment import Augmenter
from tieng.train.batches import Position, Stream
from tieng.train.hardware import Hardware, choose_hardware
from tieng.train.objective import Objective
from tieng.train.step import Stepper
from tieng.train.zipformer.encoder import normalise
from tieng.train.zipformer.model import build_model

from .harness import Row, alternate, corpus, row
from .material import run_recipe

STEPS = {"cpu": 5, "small": 2}  # in each turn
ROUNDS = 3
# Past icefall's warm-up, where its Balancers run least often and it is at its fastest.
STOCK_BATCH_COUNT = 20_000


class StockObjective(Objective):
    def encode(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor]:
        features = features[:, : frames.max()]
        return self.model.forward_encoder(
            normalise(features, frames) if self.model.normalise else features, frames
        )

    def set_batch_count(self, count: float) -> None:
        for module in self.model.modules():
            if hasattr(module, "batch_count"):
                module.batch_count = count


def rows(work: Path) -> list[Row]:
    exp, results = work / "exp", []
    run_recipe(exp, "--recipe", "vlsp2025", "--train", corpus("vi/train"), "--stop-stage", "features")
    spawn = multiprocessing.get_context("spawn")
    for size in STEPS:
        with ProcessPoolExecutor(1, spawn) as ours, ProcessPoolExecutor(1, spawn) as peer:
            turns = [partial(_turn, pool, exp, size, pool is peer) for pool in (ours, peer)]
            (audio, hardware), _ = (turn() for turn in turns)  # compiles, and prepares kernels
            times = alternate(*turns, rounds=ROUNDS)
        results.append(row(size, times[0], times[1], hardware=hardware, audio_seconds=audio))
    return results


def _turn(pool: ProcessPoolExecutor, exp: Path, size: str, stock: bool) -> tuple[float, str]:
    return pool.submit(_steps, exp, size, stock).result()


def _steps(exp: Path, size: str, stock: bool) -> tuple[float, str]:
    stepper, stream, drawn = _set_up(exp, size, stock)
    audio = 0.0
    for number, cuts in enumerate(drawn):
        stepper(batch := stream[Position(0, number), cuts], 0.5)
        audio += batch.seconds
    return audio, str(stepper.hardware)


@cache
def _set_up(exp: Path, size: str, stock: bool) -> tuple[Stepper, Stream, list]:
    logging.disable(logging.WARNING)
    os.environ["K2_ONNX_EXPORT"] = str(int(not stock))  # the package compiles its activations by default
    settings, units = load_settings("vlsp2025", {}), Units.load(exp / "lang")
    options = replace(settings.train, device="cpu")
    hardware = Hardware(torch.device("cpu"), bf16=False) if stock else choose_hardware(options)
    torch.manual_seed(0)
    model = build_model(named_architecture(size), len(units))
    objective = (StockObjective if stock else Objective)(model, options, hardware.bf16)
    if isinstance(objective, StockObjective):
        objective.set_batch_count(STOCK_BATCH_COUNT)
    folder = exp / "features/train"
    stream = Stream(folder, units, Augmenter(settings.augment), CPU_BATCH_SECONDS, 0)
    drawn = list(islice(stream.sampler(0), STEPS[size]))
    return Stepper(objective, hardware, 0.01, fine_tuning=False), stream, drawn
