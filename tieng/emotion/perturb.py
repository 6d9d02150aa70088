"""Copies of a training clip as other voices and microphones would give it, so that neither is learned."""

import numpy as np

from tieng.audio.channel import add_noise, generated_noise, reverberate, simulated_room, telephone
from tieng.audio.load import SAMPLE_RATE, resample

GAIN_DB = (-18, 9)
SNR_DB = (12, 40)
SPEED_RATES_HZ = (14400, 15200, 16000, 16800, 17600)  # played at these rates, a voice moves by up to 10%
NOISE_SHARE, ROOM_SHARE = 0.4, 0.25
NOISE_SAMPLES = 1 << 14  # repeated to the clip's length
NARROW_RATE_HZ = 8000


def narrow_band(samples: np.ndarray) -> np.ndarray:
    """The clip as it would load from a file at 8 kHz."""
    if len(samples) < 4:
        return samples
    halved = np.fft.irfft(np.fft.rfft(samples)[: len(samples) // 4 + 1], len(samples) // 2) / 2
    return resample(halved, NARROW_RATE_HZ)


def perturb(samples: np.ndarray, turn: int, rng: np.random.Generator) -> np.ndarray:
    """One random copy. Successive turns go through the bandwidths, so that a few copies cover them all."""
    if len(samples) < SAMPLE_RATE // 10:
        return samples
    samples = resample(samples, int(rng.choice(SPEED_RATES_HZ)))
    samples = np.pad(samples, (0, -len(samples) % 512), mode="reflect")  # FFTs of awkward lengths are slow
    if rng.random() < ROOM_SHARE:
        samples = reverberate(samples, simulated_room(rng))
    if rng.random() < NOISE_SHARE:
        samples = add_noise(samples, generated_noise(rng, NOISE_SAMPLES), rng.uniform(*SNR_DB))
    if turn % 2:
        samples = narrow_band(samples) if turn % 4 == 1 else telephone(samples)
    headroom = 1 / max(float(np.abs(samples).max()), 1e-9)
    return samples * np.float32(min(10 ** (rng.uniform(*GAIN_DB) / 20), headroom))
