"""Training batches: an endless stream in an order that depends only on the seed and the position."""

import itertools
import math
import random
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import torch
from lhotse.dataset import DynamicBucketingSampler
from lhotse.dataset.sampling.base import TimeConstraint
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from tieng.audio.fbank import FRAME_SHIFT_SECONDS
from tieng.corpus.manifest import read_cuts
from tieng.text.units import Units
from tieng.train.augment import Augmenter

PADDING_LOG_MEL = -23.0
# Batches come in few shapes, since a CPU's bf16 kernels are prepared anew for each: their lengths are
# a geometric series, and the length decides how many utterances fit.
LENGTHS_PER_OCTAVE, FRAME_MULTIPLE = 8, 8
MAX_BUCKETS, BATCHES_PER_BUCKET, SAMPLED_DURATIONS, SHUFFLE_BUFFER = 48, 10, 2000, 8000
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


def padded_length(frames: int) -> int:
    """The length that a batch with so many frames is padded to."""
    exact = 2 ** (math.ceil(LENGTHS_PER_OCTAVE * math.log2(frames)) / LENGTHS_PER_OCTAVE)
    return FRAME_MULTIPLE * math.ceil(exact / FRAME_MULTIPLE)


def collate(features: Sequence[np.ndarray], tokens: Sequence[Sequence[int]], **about: Any) -> Batch:
    frames, lengths = [len(item) for item in features], [len(item) for item in tokens]
    longest = padded_length(max(frames))
    padded = np.full((len(features), longest, features[0].shape[1]), PADDING_LOG_MEL, np.float32)
    targets = np.zeros((len(tokens), max(*lengths, 1)), np.int64)
    for row, (item, ids) in enumerate(zip(features, tokens, strict=True)):
        padded[row, : len(item)], targets[row, : len(ids)] = item, ids
    tensor = torch.as_tensor
    return Batch(tensor(padded), tensor(frames), tensor(targets), tensor(lengths), **about)


def plain_batches(
    folder: Path, units: Units, seconds: float, wanted: Callable[[str], bool] = bool
) -> Iterator[Batch]:
    """The cuts as they are, for evaluation. `wanted` is asked about each id."""
    cuts = (cut for cut in read_cuts(folder) if wanted(cut.id))
    while waiting := sorted(itertools.islice(cuts, SHUFFLE_BUFFER), key=lambda cut: cut.duration):
        while waiting:
            count = max(1, int(seconds / waiting[-1].duration))
            waiting, group = waiting[:-count], waiting[-count:]
            tokens = [units.encode(cut.supervisions[0].text) for cut in group]
            yield collate([cut.load_features() for cut in group], tokens, ids=[cut.id for cut in group])


class _PaddedTime(TimeConstraint):
    """Counts a cut as the time that it will take in its batch."""

    def measure_length(self, example: Any) -> float:
        return example.padded_seconds

    def add(self, example: Any) -> None:
        super().add(SimpleNamespace(duration=example.padded_seconds))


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
        cuts, longest = read_cuts(self.folder), math.inf
        if self.short_only:
            longest = np.quantile(
                [cut.duration for cut in itertools.islice(cuts, SAMPLED_DURATIONS)], SHORT_SHARE
            )
        cuts = cuts.filter(partial(self._wanted, longest)).map(partial(self._with_tempo, epoch))
        lengths = np.sort([cut.padded_seconds for cut in itertools.islice(cuts, SAMPLED_DURATIONS)])
        buckets = int(np.clip(self.corpus_seconds / self.batch_seconds / BATCHES_PER_BUCKET, 2, MAX_BUCKETS))
        edges = lengths.cumsum().searchsorted(np.arange(1, buckets) * lengths.sum() / buckets)
        sampler = DynamicBucketingSampler(
            cuts,
            constraint=_PaddedTime(max_duration=self.batch_seconds),
            duration_bins=np.unique(lengths[edges]).tolist(),
            buffer_size=SHUFFLE_BUFFER,
            shuffle=True,
            seed=self.seed,
            world_size=1,
            rank=0,
        )
        sampler.set_epoch(epoch)
        warnings.filterwarnings("ignore", module="lhotse.dataset.sampling")
        return iter(sampler)

    def _wanted(self, longest: float, cut: Any) -> bool:
        return cut.duration <= longest and cut.id not in self.excluded

    def _with_tempo(self, epoch: int, cut: Any) -> Any:
        largest = self.augmenter.options.tempo
        cut.tempo = math.exp(random.Random(f"{self.seed} {epoch} {cut.id}").uniform(-largest, largest))
        cut.padded_seconds = padded_length(round(cut.num_frames / cut.tempo)) * FRAME_SHIFT_SECONDS
        return cut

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
        clean = [cut.load_features() for cut in cuts]
        tokens = [self.units.encode(cut.supervisions[0].text) for cut in cuts]
        # A faster tempo may never leave fewer frames than tokens.
        features = [
            augmenter.perturb(item, cut.tempo if len(item) / cut.tempo > 4 * len(ids) + 12 else 1, clean, rng)
            for cut, item, ids in zip(cuts, clean, tokens, strict=True)
        ]
        if augmenter.noises and len(clean) > 1 and rng.random() < NON_SPEECH_SHARE * len(clean):
            features[-1], tokens[-1] = augmenter.non_speech(len(features[-1]), rng), []
        if rng.random() < augmenter.options.join and max(map(len, features)) <= MAX_JOINED_FRAMES:
            pairs = range(0, len(features), 2)
            features = [np.concatenate(features[first : first + 2]) for first in pairs]
            tokens = [sum(tokens[first : first + 2], []) for first in pairs]
        for item in features:
            augmenter.mask(item, rng)
        ids, seconds = [cut.id for cut in cuts], sum(cut.duration for cut in cuts)
        return collate(features, tokens, ids=ids, seconds=seconds, position=position)
