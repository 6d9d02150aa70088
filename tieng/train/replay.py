"""A penalty that keeps a fine-tuned encoder near its start on speech unlike the new corpus.

The start's own training speech is not at hand, so synthetic speech stands in for it. The encoder is held to
what the start gave for that speech, right or wrong, so no transcripts are needed.
"""

import random
import tempfile
from collections.abc import Callable
from itertools import batched
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tieng.audio.channel import add_noise, generated_noise
from tieng.audio.fbank import fbank
from tieng.audio.load import SAMPLE_RATE, find_audio, load_audio
from tieng.corpus.synthetic import synthesize_corpus
from tieng.train.batches import collate

UTTERANCES, BATCH_UTTERANCES = 240, 4
SNR_DB = (20, 45)
WEIGHT = 0.3  # of each replayed frame's relative squared error, for each second in a training batch
type Encode = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


class Replay:
    @torch.no_grad()
    def __init__(self, encode: Encode, device: torch.device, batch_seconds: float) -> None:
        """`encode` must still have the starting weights."""
        rng, self._weight = np.random.default_rng(0), WEIGHT * batch_seconds
        with tempfile.TemporaryDirectory() as folder:
            synthesize_corpus(Path(folder), train=UTTERANCES, dev=1, test=1, seed=0, jobs=1)
            clips = [load_audio(path) for path in find_audio(Path(folder, "train"))]
        noisy = (add_noise(clip, generated_noise(rng, SAMPLE_RATE), rng.uniform(*SNR_DB)) for clip in clips)
        groups = batched(sorted(map(fbank, noisy), key=len), BATCH_UTTERANCES)
        batches = [collate(group, [()] * len(group)).to(device) for group in groups]
        self._examples = [(batch, encode(batch.features, batch.frames)[0].float()) for batch in batches]

    def penalty(self, encode: Encode) -> Tensor:
        batch, target = random.choice(self._examples)
        output, frames = encode(batch.features, batch.frames)
        errors = (output.float() - target).square().sum(2) / target.square().sum(2).mean()
        live = torch.arange(output.size(1), device=output.device) < frames[:, None]
        return self._weight * (errors * live).sum()
