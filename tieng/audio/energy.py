"""Which 10 ms frames stand out from the background. It is finer than the speech detector, and times words."""

import numpy as np

from tieng.audio.fbank import SHIFT_SAMPLES

MIN_SPEECH = 10  # frames
# Speech rises this far above its own quiet frames; steady noise and silence do not.
MIN_CONTRAST_DB = 6.0
# A frame is voiced this far up from the background to the peak, and never more than RANGE_DB below it.
VOICED_SHARE, RANGE_DB = 0.25, 45.0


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
