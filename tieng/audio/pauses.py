"""Finding speech and pauses by energy, and cutting long recordings there. No trained model is involved."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tieng.audio.fbank import SHIFT_SAMPLES
from tieng.audio.load import SAMPLE_RATE

# Lengths are in frames of 10 ms.
MAX_PIECE, MIN_PIECE = 1500, 150
PAUSE = 30
MIN_SPEECH = 10
# Speech rises this far above its own quiet frames; steady noise and silence do not.
MIN_CONTRAST_DB = 6.0
# A frame is voiced this far up from the background to the peak, and never more than RANGE_DB below it.
VOICED_SHARE, RANGE_DB = 0.25, 45.0


@dataclass(frozen=True)
class Piece:
    channel: int  # from 1
    start: float  # seconds
    samples: np.ndarray

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / SAMPLE_RATE


def loudness(samples: np.ndarray) -> np.ndarray:
    """Each frame's power in dB. Differencing the samples keeps rumble and any offset out of it."""
    frames = samples[: len(samples) // SHIFT_SAMPLES * SHIFT_SAMPLES].reshape(-1, SHIFT_SAMPLES)
    changes = frames[:, 4:] - frames[:, :-4]
    return 10 * np.log10(np.einsum("ij,ij->i", changes, changes) / SHIFT_SAMPLES + 1e-14)


def voiced_frames(samples: np.ndarray) -> np.ndarray:
    """Which frames hold more than the background. None do in silence or steady noise."""
    level = loudness(samples)
    if len(level) < MIN_SPEECH:
        return np.zeros(len(level), bool)
    ranked = np.sort(level)
    background, peak = ranked[len(level) // 20], ranked[-MIN_SPEECH // 2]
    if peak - background < MIN_CONTRAST_DB:
        return np.zeros(len(level), bool)
    background = max(background, peak - RANGE_DB)
    return level > background + VOICED_SHARE * (peak - background)


def split_at_pauses(blocks: Iterable[np.ndarray]) -> Iterator[Piece]:
    """Pieces that cover every channel of `blocks` (channels, samples). A short recording stays whole."""
    limit = MAX_PIECE * SHIFT_SAMPLES
    waiting: list[np.ndarray] = []
    done: list[int] = []

    def take(channel: int, count: int) -> Piece:
        piece = Piece(channel + 1, done[channel] / SAMPLE_RATE, waiting[channel][:count])
        waiting[channel], done[channel] = waiting[channel][count:], done[channel] + count
        return piece

    for block in blocks:
        waiting = (
            [np.concatenate(pair) for pair in zip(waiting, block, strict=True)] if waiting else list(block)
        )
        done = done or [0] * len(block)
        for channel in range(len(block)):
            while len(waiting[channel]) > limit:
                yield take(channel, _best_cut(waiting[channel][:limit]))
    for channel in range(len(waiting)):
        yield take(channel, len(waiting[channel]))


def _best_cut(samples: np.ndarray) -> int:
    """The middle of the first long pause, or else of the longest, or else the quietest place."""
    voiced = voiced_frames(samples)
    if not voiced.any():
        return len(samples) - MIN_PIECE * SHIFT_SAMPLES
    starts, ends = np.flatnonzero(np.diff(np.concatenate([[True], voiced, [True]]))).reshape(-1, 2).T
    middles, lengths = (starts + ends) // 2, ends - starts
    lengths[(middles < MIN_PIECE) | (middles > len(voiced) - PAUSE)] = 0
    if lengths.max(initial=0) >= PAUSE // 2:
        return int(middles[np.minimum(lengths, 2 * PAUSE).argmax()]) * SHIFT_SAMPLES
    smooth = np.convolve(loudness(samples)[MIN_PIECE:-MIN_PIECE], np.ones(MIN_SPEECH), "valid")
    return int(MIN_PIECE + smooth.argmin() + MIN_SPEECH // 2) * SHIFT_SAMPLES
