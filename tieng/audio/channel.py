"""Noise, rooms and the telephone band, applied to samples."""

import numpy as np

from tieng.audio.load import SAMPLE_RATE

TELEPHONE_BAND_HZ = (300, 3400)


def generated_noise(rng: np.random.Generator, samples: int) -> np.ndarray:
    """Noise of a random colour, steady or in bursts, with or without a gliding hum. Its power is 1."""
    time = np.arange(samples) / SAMPLE_RATE

    def wander(points: int, size: int) -> np.ndarray:
        return np.interp(np.linspace(0, points, size), np.arange(points + 1), rng.normal(size=points + 1))

    spectrum = np.fft.rfft(rng.normal(size=samples))
    slope = np.maximum(np.fft.rfftfreq(samples, 1 / SAMPLE_RATE), 50) ** rng.uniform(-1.2, 0.3)
    noise = np.fft.irfft(spectrum * slope * np.exp(wander(8, len(spectrum))), samples)
    noise /= noise.std()
    if rng.random() < 0.4:
        pitch = np.exp(rng.uniform(np.log(50), np.log(1200)) + rng.uniform(0, 0.2) * wander(12, samples))
        phase = 2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE
        partials = range(1, min(12, int(SAMPLE_RATE / 2 / pitch.max())) + 1)
        noise = 0.3 * noise + sum(rng.random() * np.sin(partial * phase) for partial in partials)
    shape = rng.random()
    if shape < 0.3:
        noise *= np.exp(rng.uniform(0.5, 2) * wander(int(rng.integers(3, 40)), samples))
    elif shape < 0.55:
        starts = np.sort(np.append(rng.uniform(0, time[-1], rng.integers(2, 30)), 0))
        since = time - starts[np.searchsorted(starts, time, side="right") - 1]
        noise *= 0.01 + np.exp(-since / np.exp(rng.uniform(np.log(0.003), np.log(0.2))))
    return (noise / noise.std()).astype(np.float32)


def simulated_room(rng: np.random.Generator) -> np.ndarray:
    """An impulse response: the direct sound, and a tail that dies by 60 dB within 0.15 to 0.8 s."""
    length = int(rng.uniform(0.15, 0.8) * SAMPLE_RATE)
    response = rng.normal(size=length) * np.logspace(0, -3, length)
    response *= 10 ** (rng.uniform(-12, 3) / 20) / np.linalg.norm(response)
    response[0] = 1
    return (response / np.linalg.norm(response)).astype(np.float32)


def add_noise(samples: np.ndarray, noise: np.ndarray, snr_db: float) -> np.ndarray:
    noise = np.resize(noise, len(samples))
    power = np.mean(samples**2) / max(np.mean(noise**2), 1e-12) / 10 ** (snr_db / 10)
    return (samples + np.sqrt(power) * noise).astype(np.float32)


def reverberate(samples: np.ndarray, response: np.ndarray) -> np.ndarray:
    size, delay = 1 << (len(samples) + len(response)).bit_length(), np.abs(response).argmax()
    wet = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(response / np.linalg.norm(response), size))
    return wet[delay : delay + len(samples)].astype(np.float32)


def telephone(samples: np.ndarray) -> np.ndarray:
    """What is left of the speech after a telephone line: its band alone, in 16 bits."""
    low, high = TELEPHONE_BAND_HZ
    hertz = np.fft.rfftfreq(len(samples), 1 / SAMPLE_RATE)
    gain = np.interp(hertz, [low - 100, low, high, high + 200], [0, 1, 1, 0])
    return (np.round(np.fft.irfft(np.fft.rfft(samples) * gain, len(samples)) * 2**15) / 2**15).astype("f4")
