import copy
import resource
import signal

import numpy as np
import psutil
import pytest
import safetensors.torch
import torch

from local.benchmarks.operators import count_operators
from tieng.audio.fbank import fbank
from tieng.audio.load import load_audio
from tieng.errors import TiengError
from tieng.formats.labels import read_labels
from tieng.model.folder import WEIGHTS, read_units
from tieng.model.hub import STARTER
from tieng.stages.settings import named_architecture
from tieng.train import checkpoint
from tieng.train.batches import collate
from tieng.train.cleaning import find_suspects
from tieng.train.hardware import Hardware
from tieng.train.objective import Objective
from tieng.train.options import TrainOptions
from tieng.train.step import MAX_BAD_BATCHES, Stepper
from tieng.train.zipformer.model import build_model

CPU = torch.device("cpu")


@pytest.fixture
def stepper(model):
    return Stepper(Objective(model, TrainOptions(), bf16=False), Hardware(CPU, bf16=False), 0.04, False)


def batch(value=0.0, tokens=([3, 4, 5], [6, 7])):
    features = np.random.default_rng(0).normal(value, 1, (len(tokens), 60, 80)).astype(np.float32)
    return collate(features, tokens, ids=[f"clip{index}" for index in range(len(tokens))])


def test_steps_lower_the_loss(stepper):
    for _ in range(12):
        stepper(batch(), 0.3)
    losses = stepper.losses()
    assert losses[-1] < 0.7 * losses[0]


def test_batches_without_a_finite_loss_are_skipped_and_then_stop_the_run(stepper, model, caplog):
    for _ in range(3):
        stepper(batch(), 0.3)
    before = {name: weight.clone() for name, weight in model.state_dict().items()}
    for _ in range(MAX_BAD_BATCHES - 1):
        stepper(batch(np.nan), 0.3)
    assert len(stepper.losses()) == 3
    stepper(batch(np.nan), 0.3)
    with pytest.raises(TiengError, match="train.lr"):
        stepper.losses()
    assert "clip0, clip1" in caplog.text
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    stepper(batch(), 0.3)
    assert len(stepper.losses()) == 1 and all(weight.isfinite().all() for weight in model.parameters())


def test_a_step_reads_nothing_from_the_device(model):
    """Tensors on the meta device hold no values, so any read raises an error."""
    assert count_operators(model, bf16=True).total() > 100


def test_wrong_transcripts_are_suspect_where_the_model_can_tell(speech):
    units, labels = read_units(STARTER), read_labels(speech / "train/labels.tsv")[:24]
    features = [fbank(load_audio(speech / "train" / label.name)) for label in labels]
    tokens = [units.encode(label.text) for label in labels]
    tokens[5], tokens[17] = tokens[17], tokens[5]
    batches = [collate(features, tokens, ids=list(map(str, range(24))))]
    model, hardware = build_model(named_architecture("cpu"), len(units)), Hardware(CPU, bf16=False)
    assert not find_suspects(Objective(model, TrainOptions(), bf16=False), batches, hardware)
    model.load_state_dict(safetensors.torch.load_file(STARTER / WEIGHTS))
    suspects = list(find_suspects(Objective(model, TrainOptions(), bf16=False), batches, hardware))
    assert {"5", "17"} <= set(suspects) and len(suspects) <= 5


def test_replay_holds_the_encoder_near_its_start(model, monkeypatch):
    monkeypatch.setattr("tieng.train.replay.UTTERANCES", 4)
    drift = []
    for held in (False, True):
        objective = Objective(copy.deepcopy(model), TrainOptions(), bf16=False)
        objective.hold_to_present_weights(50)
        replay, objective.replay = objective.replay, objective.replay if held else None
        stepper = Stepper(objective, Hardware(CPU, bf16=False), 0.02, True)
        for _ in range(8):
            stepper(batch(), 0.3)
        drift.append(replay.penalty(objective.eval().encode).item())
    assert drift[1] < drift[0] / 2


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
