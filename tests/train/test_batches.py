import itertools
import multiprocessing
import os
import signal
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
import torch

from tieng.audio.channel import add_noise, generated_noise
from tieng.audio.fbank import fbank
from tieng.audio.load import load_audio
from tieng.text.units import Units
from tieng.train.augment import Augmenter
from tieng.train.batches import Stream, padded_length
from tieng.train.options import Augmentation


@pytest.fixture(scope="module")
def stream(experiment):
    everything = Augmentation(0.2, 0.2, 10, 0.2, 0.5, (5, 20), 0.5, 0.5, 0.3, 0.1, 10)
    return Stream(experiment / "features/train", Units.load(experiment / "lang"), Augmenter(everything), 9, 0)


def test_an_epoch_has_every_utterance_once(stream):
    batches = list(itertools.takewhile(lambda batch: batch.position.epoch == 0, stream.load(0)))
    ids = [name for batch in batches for name in batch.ids]
    assert len(ids) == len(set(ids)) == 44
    assert all(batch.features.isfinite().all() for batch in batches)


def test_lengths_are_padded_a_little_to_few_shapes():
    padded = {frames: padded_length(frames) for frames in range(100, 3000)}
    assert all(frames <= length <= 1.1 * frames + 8 for frames, length in padded.items())
    assert len(set(padded.values())) < 45


def test_excluded_utterances_are_never_heard(stream):
    first = next(stream.load(0)).ids
    batches = itertools.islice(replace(stream, excluded=frozenset(first)).load(0), 40)
    assert not set(first) & {name for batch in batches for name in batch.ids}


@pytest.mark.parametrize(("world", "workers"), [(2, 0), (3, 0), (2, 2)])
def test_processes_take_turns_across_epochs_however_the_batches_divide(stream, world, workers):
    alone = list(itertools.islice(stream.load(0), 30))
    for rank in range(world):
        mine = replace(stream, rank=rank, world=world, start=alone[3].position).load(workers)
        for expected, found in zip(alone[3 + rank :: world], mine, strict=False):
            assert torch.equal(found.features, expected.features)
    assert alone[-1].position.epoch > 0


def test_loaders_outlive_a_sigterm_to_the_whole_job(stream):
    others = set(multiprocessing.active_children())
    with closing(stream.load(2)) as batches:
        next(batches), next(batches)
        workers = set(multiprocessing.active_children()) - others
        for worker in workers:
            os.kill(worker.pid, signal.SIGTERM)
        assert len(list(itertools.islice(batches, 12))) == 12
    assert len(workers) == 2 and not any(worker.is_alive() for worker in workers)


def test_a_length_has_one_batch_size_and_little_padding(stream):
    plain = replace(stream, augmenter=Augmenter(Augmentation(tempo=0.1)))
    batches = list(itertools.takewhile(lambda batch: batch.position.epoch == 0, plain.load(0)))
    partial = [batch for batch in batches if len(batch.ids) != 900 // batch.features.size(1)]
    assert len(partial) <= 1
    assert sum(batch.frames.sum() for batch in batches) > 0.88 * sum(
        b.features[..., 0].numel() for b in batches
    )


def test_noise_on_features_is_like_noise_on_samples(clips):
    rng, samples = np.random.default_rng(0), load_audio(clips[0])
    noise = generated_noise(rng, len(samples))
    augmenter = Augmenter(Augmentation())
    assert np.allclose(augmenter.perturb(fbank(samples), 1, [], rng), fbank(samples), atol=1e-4)
    augmenter.options = Augmentation(noise=1, snr_db=(5, 5))
    augmenter.noises = [np.exp(fbank(noise))]
    mixed = augmenter.perturb(fbank(samples), 1, [], rng)
    assert np.exp(mixed).mean() / np.exp(fbank(samples)).mean() == pytest.approx(1 + 10**-0.5, rel=0.01)
    assert np.mean((add_noise(samples, noise, 5) - samples) ** 2) == pytest.approx(
        np.mean(samples**2) * 10**-0.5, rel=0.01
    )
