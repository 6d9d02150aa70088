"""Log mel filter banks as Kaldi defines them, with the settings that Lhotse and icefall use."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tieng.audio.load import SAMPLE_RATE

MEL_BINS = 80
FRAME_SAMPLES = 400
SHIFT_SAMPLES = 160
FRAME_SHIFT_SECONDS = SHIFT_SAMPLES / SAMPLE_RATE
FFT_SIZE = 512
LOW_HZ, HIGH_HZ = 20.0, 7600.0
PREEMPHASIS = np.float32(0.97)
FLOOR = np.finfo(np.float32).eps
BATCH_FRAMES = 60  # scratch arrays this small stay in the cache, and need no fresh pages from the system
PRODUCT_FRAMES = 12  # BLAS starts no threads for products this small, so none fight the encoder's
BATCH_SAMPLES = 30_000


def _mel(hertz: float | np.ndarray) -> np.ndarray:
    return 1127 * np.log1p(hertz / 700)


_EDGES = np.linspace(_mel(LOW_HZ), _mel(HIGH_HZ), MEL_BINS + 2)
MEL_CENTRES_HZ = 700 * np.expm1(_EDGES[1:-1] / 1127)
_DISTANCES = np.abs(_mel(np.fft.rfftfreq(FFT_SIZE, 1 / SAMPLE_RATE))[:, None] - _EDGES[1:-1])
_FILTERS = np.maximum(0, 1 - _DISTANCES / (_EDGES[1] - _EDGES[0])).astype(np.float32)  # (257, 80)
_WINDOW = (np.hanning(FRAME_SAMPLES) ** 0.85).astype(np.float32)


def fbank(samples: np.ndarray) -> np.ndarray:
    """Mono samples at 16 kHz to (frames, 80), one frame every 10 ms."""
    count = (len(samples) + SHIFT_SAMPLES // 2) // SHIFT_SAMPLES
    energies = np.empty((count + -count % BATCH_FRAMES, MEL_BINS), np.float32)
    if not count:
        return energies
    margin = (FRAME_SAMPLES - SHIFT_SAMPLES) // 2
    signal = np.pad(samples.astype(np.float32, copy=False), (margin, FRAME_SAMPLES), mode="symmetric")
    frames = sliding_window_view(signal, FRAME_SAMPLES)[::SHIFT_SAMPLES][:count]
    offsets = np.einsum("ij->i", frames)[:, None] * ((1 - PREEMPHASIS) / FRAME_SAMPLES)
    # The window is zero at a frame's first sample, so pre-emphasis can be done once for all frames.
    for end in range(len(signal), 1, -BATCH_SAMPLES):  # backwards, to work in place
        start = max(end - BATCH_SAMPLES, 1)
        signal[start:end] -= PREEMPHASIS * signal[start - 1 : end - 1]
    padded = np.zeros((BATCH_FRAMES, FFT_SIZE), np.float32)
    for start in range(0, count, BATCH_FRAMES):
        rows = slice(start, start + BATCH_FRAMES)
        centred = frames[rows] - offsets[rows]
        np.multiply(centred, _WINDOW, out=padded[: len(centred), :FRAME_SAMPLES])
        # With a scale to apply NumPy stays in single precision; the default would go through doubles.
        parts = np.fft.rfft(padded, norm="ortho").astype(np.complex64, copy=False).view(np.float32)
        parts *= parts
        power = (parts[:, ::2] + parts[:, 1::2]).reshape(-1, PRODUCT_FRAMES, len(_FILTERS))
        np.matmul(power, _FILTERS, out=energies[rows].reshape(-1, PRODUCT_FRAMES, MEL_BINS))
    energies = energies[:count]
    energies *= FFT_SIZE
    return np.log(np.maximum(energies, FLOOR, out=energies), out=energies)
