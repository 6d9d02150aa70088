import resource
import signal

import numpy as np
import psutil
import pytest
import torch

from tieng.errors import TiengError
from tieng.train import checkpoint
from tieng.train.batches import collate
from tieng.train.evaluate import find_suspects
from tieng.train.hardware import Hardware
from tieng.train.objective import Objective
from tieng.train.options import TrainOptions
from tieng.train.step import MAX_BAD_BATCHES, Stepper

CPU = torch.device("cpu")


@pytest.fixture
def stepper(model):
    return Stepper(Objective(model, TrainOptions(), bf16=False), Hardware(CPU, bf16=False), 0.04, False)


def batch(value=0.0, tokens=([3, 4, 5], [6, 7])):
    features = np.random.default_rng(0).normal(value, 1, (len(tokens), 60, 80)).astype(np.float32)
    return collate(features, tokens, ids=[f"clip{index}" for index in range(len(tokens))])


def test_steps_lower_the_loss(stepper):
    losses = [stepper(batch(), 0.3) for _ in range(12)]
    assert losses[-1] < 0.7 * losses[0]


def test_batches_without_a_finite_loss_are_skipped_and_then_stop_the_run(stepper, model, caplog):
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    for _ in range(MAX_BAD_BATCHES - 1):
        assert stepper(batch(np.nan), 0.3) is None
    with pytest.raises(TiengError, match="train.lr"):
        stepper(batch(np.nan), 0.3)
    assert "clip0, clip1" in caplog.text
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)


def test_a_wrong_transcript_is_suspect(stepper):
    for _ in range(12):
        stepper(batch(tokens=[[3, 4, 5]] * 2), 0.3)
    assert list(find_suspects(stepper.objective, [batch(tokens=[[3, 4, 5]] * 29 + [[9, 8, 7]])], CPU)) == [
        "clip29"
    ]


def test_a_failed_write_leaves_the_last_checkpoint(stepper, model, tmp_path):
    checkpoint.save_checkpoint(tmp_path, model, stepper.optimizer, checkpoint.Progress(step=1))
    limits, handler = resource.getrlimit(resource.RLIMIT_FSIZE), signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, limits[1]))
    try:
        with pytest.raises(TiengError, match="intact"):
            checkpoint.save_checkpoint(tmp_path, model, stepper.optimizer, checkpoint.Progress(step=2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert checkpoint.resume(tmp_path, model, stepper.optimizer).step == 1
    assert [path.name for path in tmp_path.iterdir()] == [checkpoint.CHECKPOINT]


def test_a_batch_too_large_for_the_memory_is_refused_with_advice(stepper):
    limits = resource.getrlimit(resource.RLIMIT_AS)
    hour = collate([np.zeros((360_000, 80), np.float32)], [[1]])
    resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28, limits[1]))
    try:
        with pytest.raises(TiengError, match="does not fit in memory; lower train.batch_seconds"):
            stepper.rehearse(hour)
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)
