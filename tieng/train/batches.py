"""Training batches: an endless stream in an order that depends only on the seed and the position."""

import itertools
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from lhotse.dataset import DynamicBucketingSampler
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from tieng.corpus.manifest import read_cuts
from tieng.text.units import Units
from tieng.train.augment import Augmenter

PADDING_LOG_MEL = -23.0
# Padding to a multiple of this keeps shapes few; bf16 and cuDNN kernels are prepared once per shape.
FRAME_MULTIPLE = 16
MAX_BUCKETS, SAMPLED_DURATIONS, SHUFFLE_BUFFER = 24, 1000, 8000
MAX_JOINED_FRAMES = 800
NON_SPEECH_SHARE = 0.02
SHORT_SHARE = 0.35  # of the utterances


class Position(NamedTuple):
    epoch: int = 0
    batch: int = 0


@dataclass(frozen=True)
class Batch:
    features: Tensor  # (N, T, 80)
    frames: Tensor  # (N,)
    tokens: Tensor  # (N, S), padded with blanks
    lengths: Tensor  # (N,)
    ids: Sequence[str] = ()
    seconds: float = 0.0  # of audio taken from the corpus
    position: Position = Position()

    def to(self, device: torch.device) -> "Batch":
        names = ("features", "frames", "tokens", "lengths")
        return replace(self, **{name: getattr(self, name).to(device) for name in names})


def collate(features: Sequence[np.ndarray], tokens: Sequence[Sequence[int]], **about: Any) -> Batch:
    frames, lengths = [len(item) for item in features], [len(item) for item in tokens]
    longest = -(-max(frames) // FRAME_MULTIPLE) * FRAME_MULTIPLE
    padded = np.full((len(features), longest, features[0].shape[1]), PADDING_LOG_MEL, np.float32)
    targets = np.zeros((len(tokens), max(*lengths, 1)), np.int64)
    for row, (item, ids) in enumerate(zip(features, tokens, strict=True)):
        padded[row, : len(item)], targets[row, : len(ids)] = item, ids
    tensor = torch.as_tensor
    return Batch(tensor(padded), tensor(frames), tensor(targets), tensor(lengths), **about)


def plain_batches(folder: Path, units: Units, seconds: float) -> Iterator[Batch]:
    """The cuts as they are, for evaluation."""
    cuts = iter(read_cuts(folder))
    while waiting := sorted(itertools.islice(cuts, SHUFFLE_BUFFER), key=lambda cut: cut.duration):
        while waiting:
            count = max(1, int(seconds / waiting[-1].duration))
            waiting, group = waiting[:-count], waiting[-count:]
            tokens = [units.encode(cut.supervisions[0].text) for cut in group]
            yield collate([cut.load_features() for cut in group], tokens, ids=[cut.id for cut in group])


def _lasts_at_most(seconds: float, cut: Any) -> bool:
    return cut.duration <= seconds


@dataclass(eq=False)
class Stream(Dataset):
    """Processes take turns at one sequence of batches that runs on across epochs, so none is left waiting."""

    folder: Path
    units: Units
    augmenter: Augmenter
    corpus_seconds: float
    batch_seconds: float
    seed: int
    rank: int = 0
    world: int = 1
    start: Position = Position()
    excluded: frozenset[str] = frozenset()
    short_only: bool = False

    def load(self, workers: int) -> Iterator[Batch]:
        return iter(DataLoader(self, batch_size=None, sampler=self._turns(), num_workers=workers))

    def sampler(self, epoch: int) -> Iterator[Any]:
        """One epoch of Lhotse's batches of similar durations."""
        cuts = read_cuts(self.folder)
        durations = np.sort([cut.duration for cut in itertools.islice(cuts, SAMPLED_DURATIONS)])
        if self.short_only:
            durations = durations[: int(SHORT_SHARE * len(durations)) + 1]
            cuts = cuts.filter(partial(_lasts_at_most, durations[-1]))
        buckets = int(np.clip(self.corpus_seconds / self.batch_seconds / 5, 2, MAX_BUCKETS))
        edges = durations.cumsum().searchsorted(np.arange(1, buckets) * durations.sum() / buckets)
        sampler = DynamicBucketingSampler(
            cuts,
            max_duration=self.batch_seconds,
            duration_bins=np.unique(durations[edges]).tolist(),
            buffer_size=SHUFFLE_BUFFER,
            shuffle=True,
            seed=self.seed,
            world_size=1,
            rank=0,
        )
        sampler.set_epoch(epoch)
        warnings.filterwarnings("ignore", module="lhotse.dataset.sampling")
        return iter(sampler)

    def _turns(self) -> Iterator[tuple[Position, Any]]:
        batches = (
            (Position(epoch, number), cuts)
            for epoch in itertools.count(self.start.epoch)
            for number, cuts in enumerate(self.sampler(epoch))
            if (epoch, number) >= self.start
        )
        return itertools.islice(batches, self.rank, None, self.world)

    def __getitem__(self, turn: tuple[Position, Any]) -> Batch:
        position, cuts = turn
        rng, augmenter = np.random.default_rng([self.seed, *position]), self.augmenter
        kept = [cut for cut in cuts if cut.id not in self.excluded] or list(cuts)
        clean = [cut.load_features() for cut in kept]
        tokens = [self.units.encode(cut.supervisions[0].text) for cut in kept]
        # One tempo for the batch keeps its lengths alike; it may never leave fewer frames than tokens.
        tempo = float(np.exp(rng.uniform(-1, 1) * augmenter.options.tempo))
        features = [
            augmenter.perturb(item, tempo if len(item) / tempo > 4 * len(ids) + 12 else 1, clean, rng)
            for item, ids in zip(clean, tokens, strict=True)
        ]
        longest = max(map(len, features))
        if augmenter.noises and rng.random() < NON_SPEECH_SHARE * len(features):
            features.append(augmenter.non_speech(int(rng.integers(longest // 2, longest)) + 9, rng))
            tokens.append([])
        if rng.random() < augmenter.options.join and longest <= MAX_JOINED_FRAMES:
            pairs = range(0, len(features), 2)
            features = [np.concatenate(features[first : first + 2]) for first in pairs]
            tokens = [sum(tokens[first : first + 2], []) for first in pairs]
        for item in features:
            augmenter.mask(item, rng)
        ids, seconds = [cut.id for cut in kept], sum(cut.duration for cut in cuts)
        return collate(features, tokens, ids=ids, seconds=seconds, position=position)
