"""Training batches: an endless stream in an order that depends only on the seed and the position."""

import copy
import itertools
import math
import random
import signal
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from tieng.audio.fbank import FRAME_SHIFT_SECONDS
from tieng.corpus.manifest import read_cuts
from tieng.text.units import Units
from tieng.train.augment import Augmenter

PADDING_LOG_MEL = -23.0
# Batches come in few shapes, since kernels are prepared anew for each: their lengths are
# a geometric series, and the length decides how many utterances fit.
LENGTHS_PER_OCTAVE, FRAME_MULTIPLE = 8, 8
TOKEN_LENGTHS_PER_OCTAVE = 3
SAMPLED_DURATIONS, SHUFFLE_BUFFER = 2000, 8000  # utterances
TENSORS = ("features", "frames", "tokens", "lengths")  # of a Batch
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

    def pin_memory(self) -> "Batch":
        """DataLoader calls this, so that the copy to a GPU need not be waited for."""
        return replace(self, **{name: getattr(self, name).pin_memory() for name in TENSORS})

    def to(self, device: torch.device) -> "Batch":
        return replace(self, **{name: getattr(self, name).to(device, non_blocking=True) for name in TENSORS})


def padded_length(length: int, per_octave: int = LENGTHS_PER_OCTAVE) -> int:
    """What a batch with so many frames or tokens is padded to."""
    exact = 2 ** (math.ceil(per_octave * math.log2(length)) / per_octave)
    return FRAME_MULTIPLE * math.ceil(exact / FRAME_MULTIPLE)


def collate(features: Sequence[np.ndarray], tokens: Sequence[Sequence[int]], **about: Any) -> Batch:
    frames, lengths = [len(item) for item in features], [len(item) for item in tokens]
    longest = padded_length(max(frames))
    padded = np.full((len(features), longest, features[0].shape[1]), PADDING_LOG_MEL, np.float32)
    targets = np.zeros((len(tokens), padded_length(max(*lengths, 1), TOKEN_LENGTHS_PER_OCTAVE)), np.int64)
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
            count = max(1, int(seconds / FRAME_SHIFT_SECONDS / padded_length(waiting[-1].num_frames)))
            waiting, group = waiting[:-count], waiting[-count:]
            tokens = [units.encode(cut.supervisions[0].text) for cut in group]
            yield collate([cut.load_features() for cut in group], tokens, ids=[cut.id for cut in group])


@dataclass(eq=False)
class Stream(Dataset):
    """Processes take turns at one sequence of batches that runs on across epochs, so none is left waiting."""

    folder: Path
    units: Units
    augmenter: Augmenter
    batch_seconds: float
    seed: int
    rank: int = 0
    world: int = 1
    start: Position = Position()
    excluded: frozenset[str] = frozenset()
    short_only: bool = False
    repeats: Mapping[str, float] = field(default_factory=dict)  # of each corpus in an epoch; by default 1

    def load(self, workers: int) -> Generator[Batch, None, None]:
        """Close it when done, since its workers do not stop for signals."""
        yield from DataLoader(
            self,
            batch_size=None,
            sampler=self._turns(),
            num_workers=workers,
            pin_memory=bool(workers) and torch.cuda.is_available(),
            worker_init_fn=_ignore_signals,
            # A forked worker starts at once, and no server process stands between it and this one.
            multiprocessing_context="fork" if workers else None,
        )

    def sampler(self, epoch: int) -> Iterator[list[Any]]:
        """One epoch of batches. The length that a batch is padded to decides how many cuts it holds."""
        cuts, longest = read_cuts(self.folder), math.inf
        if self.short_only:
            durations = [cut.duration for cut in itertools.islice(cuts, SAMPLED_DURATIONS)]
            longest = np.quantile(durations, SHORT_SHARE)
        wanted = (cut for cut in cuts if cut.duration <= longest and cut.id not in self.excluded)
        rng, largest = random.Random(f"{self.seed} {epoch}"), self.augmenter.options.tempo
        for once in itertools.batched(wanted, SHUFFLE_BUFFER):
            window = [copy.copy(cut) for cut in once for _ in range(self._count(cut, rng))]
            for cut in window:
                cut.tempo = math.exp(rng.uniform(-largest, largest))
            waiting, batches = sorted(window, key=lambda cut: (_padded_frames(cut), rng.random())), []
            while waiting:
                count = max(1, int(self.batch_seconds / FRAME_SHIFT_SECONDS / _padded_frames(waiting[-1])))
                batches.append(waiting[-count:])
                del waiting[-count:]
            rng.shuffle(batches)
            yield from batches

    def _count(self, cut: Any, rng: random.Random) -> int:
        mean = self.repeats.get(cut.supervisions[0].custom.get("corpus"), 1)
        return int(mean + rng.random()) if mean % 1 else int(mean)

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


def _padded_frames(cut: Any) -> int:
    return padded_length(round(cut.num_frames / cut.tempo))


def _ignore_signals(_worker: int) -> None:
    """Ctrl-C and a scheduler's SIGTERM reach every process of a job, and the step must still be saved."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
