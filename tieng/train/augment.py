"""Augmentation of stored filter banks, which costs a small part of what reading the audio again would.

Powers of independent sounds add in each mel band, and a room smears each band's power over time.
Every array here is (frames, 80).
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from tieng.audio.channel import generated_noise, simulated_room
from tieng.audio.fbank import MEL_CENTRES_HZ, fbank
from tieng.audio.load import SAMPLE_RATE, load_audio
from tieng.train.options import Augmentation

NATS_PER_DB = np.log(10) / 10
POWER_FLOOR = np.finfo(np.float32).eps  # the filter bank's own
BINS = np.arange(len(MEL_CENTRES_HZ))
GENERATED = 120  # noises and rooms, when the user gives none
MAX_FILES, MAX_NOISE_SECONDS, MAX_ROOM_FRAMES = 1000, 20, 100
BABBLE_SHARE = 0.25
MEAN_MASK_FRAMES = 12


class Augmenter:
    def __init__(
        self, options: Augmentation, noises: Sequence[Path] = (), rooms: Sequence[Path] = ()
    ) -> None:
        self.options = options
        rng = np.random.default_rng(0)
        self.noises: list[np.ndarray] = []
        self.rooms: list[np.ndarray] = []
        if options.noise:
            sounds = (load_audio(path)[: MAX_NOISE_SECONDS * SAMPLE_RATE] for path in _spread(noises))
            self.noises = [np.exp(fbank(np.resize(sound, max(len(sound), SAMPLE_RATE)))) for sound in sounds]
            self.noises += [np.exp(fbank(generated_noise(rng, 4 * SAMPLE_RATE))) for _ in range(GENERATED)]
        if options.reverb:
            responses = [load_audio(path) for path in _spread(rooms)]
            self.rooms = [
                _smear(room) for room in responses or [simulated_room(rng) for _ in range(GENERATED)]
            ]

    def perturb(
        self, features: np.ndarray, tempo: float, others: Sequence[np.ndarray], rng: np.random.Generator
    ) -> np.ndarray:
        """The utterance in another voice, room and channel. `others` supply babble."""
        options = self.options
        if tempo != 1:
            features = _resample(features, np.linspace(0, len(features) - 1, round(len(features) / tempo)))
        if options.vocal_tract:
            features = _shift_frequencies(features, rng, options.vocal_tract)
        if options.contrast:
            peaks = features.max(0)
            features = peaks + (features - peaks) * np.float32(np.exp(rng.uniform(-1, 1) * options.contrast))
        power = np.exp(features)
        if rng.random() < options.reverb:
            room = self.rooms[rng.integers(len(self.rooms))]
            power = np.maximum(fftconvolve(power.astype(float), room, axes=0)[: len(power)], 0).astype("f4")
        if rng.random() < options.noise:
            if len(others) > 3 and rng.random() < BABBLE_SHARE:
                voices = rng.permutation(len(others))[: rng.integers(3, 8)]
                noise = np.sum([_excerpt(np.exp(others[voice]), len(power), rng) for voice in voices], 0)
            else:
                noise = self._noise(len(power), rng)
            power += noise * (
                power.mean() / noise.mean() / 10 ** (rng.uniform(options.snr_db[0], options.snr_db[1]) / 10)
            )
        curve = np.interp(BINS, np.linspace(0, BINS[-1], 6), rng.uniform(-1, 1, 6)) / 3
        decibels = options.gain_db * (rng.uniform(-1, 1) + curve)
        floor: np.ndarray | np.floating = POWER_FLOOR
        if rng.random() < options.telephone:
            decibels += _band_limit(rng)
            floor = floor * np.exp(rng.uniform(0, 4) + 0.5 * rng.standard_normal(power.shape, np.float32))
        return np.log(np.maximum(power * np.exp(NATS_PER_DB * decibels).astype(np.float32), floor))

    def mask(self, features: np.ndarray, rng: np.random.Generator) -> None:
        """SpecAugment, in place."""
        mean, (frames, bins) = features.mean(0), features.shape
        for width in rng.integers(self.options.frequency_mask + 1, size=2):
            start = rng.integers(bins - width + 1)
            features[:, start : start + width] = mean[start : start + width]
        count = rng.poisson(self.options.time_mask * frames / MEAN_MASK_FRAMES)
        for start in rng.integers(frames, size=count):
            features[start : start + rng.integers(2 * MEAN_MASK_FRAMES + 1)] = mean

    def non_speech(self, frames: int, rng: np.random.Generator) -> np.ndarray:
        """Noise alone, at any level, to teach the model that it has no words."""
        noise = self._noise(frames, rng)
        return np.log(np.maximum(noise * np.exp(rng.uniform(-16, 2)) / noise.mean(), POWER_FLOOR))

    def _noise(self, frames: int, rng: np.random.Generator) -> np.ndarray:
        noise = _excerpt(self.noises[rng.integers(len(self.noises))], frames, rng)
        return _shift_frequencies(noise, rng, 0.3)


def _spread(paths: Sequence[Path]) -> Sequence[Path]:
    return paths[:: len(paths) // MAX_FILES + 1]


def _smear(response: np.ndarray) -> np.ndarray:
    """How a room spreads one frame's power over the frames after it."""
    direct = response[max(int(np.abs(response).argmax()) - 80, 0) :]
    power = np.exp(fbank(np.pad(direct / max(np.abs(direct).max(), 1e-9), (0, 800)))[:MAX_ROOM_FRAMES])
    return (power / power.sum(0)).astype(float)


def _resample(rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
    below = np.minimum(positions.astype(int), len(rows) - 2)
    share = (positions - below).astype(np.float32)[:, None]
    return rows[below] * (1 - share) + rows[below + 1] * share


def _shift_frequencies(features: np.ndarray, rng: np.random.Generator, largest: float) -> np.ndarray:
    """Scale the frequency axis, by one factor at the pitch and another, near it, at the formants."""
    low, high = np.clip(rng.uniform(-1, 1) + rng.uniform(-0.4, 0.4, 2), -1, 1) * largest
    source = MEL_CENTRES_HZ * np.exp(np.interp(MEL_CENTRES_HZ, [300, 1500], [low, high]))
    return _resample(features.T, np.interp(source, MEL_CENTRES_HZ, BINS)).T


def _excerpt(power: np.ndarray, frames: int, rng: np.random.Generator) -> np.ndarray:
    return power.take(np.arange(frames) + rng.integers(len(power)), 0, mode="wrap")


def _band_limit(rng: np.random.Generator) -> np.ndarray:
    """The gain in dB of a telephone line, or of a wider channel that still loses the top."""
    low = rng.uniform(220, 350) if rng.random() < 0.7 else 20
    high = rng.uniform(3300, 3900) if rng.random() < 0.8 else rng.uniform(4000, 7000)
    edges = [low * rng.uniform(0.2, 0.6), low, high, high + rng.uniform(250, 700)]
    return np.interp(MEL_CENTRES_HZ, edges, [-rng.uniform(15, 45), 0, 0, -rng.uniform(50, 100)])
