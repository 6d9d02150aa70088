"""Silence around a piece, so that words at its edges are heard and its exact start does not matter."""

import numpy as np

from tieng.audio.fbank import SHIFT_SAMPLES

MARGIN_SAMPLES = 3200  # the least quiet before the first sound and after the last
# The encoder's frames of every rate start together this often, in the usual Zipformer.
PERIOD_SAMPLES = 16 * SHIFT_SAMPLES


def margins(samples: np.ndarray, voiced: np.ndarray) -> tuple[int, int]:
    """How many samples to add before and after.

    The loudest sample is put on a fixed place among the frames, so a shifted copy gives the same frames.
    """
    if not len(sounds := np.flatnonzero(voiced) * SHIFT_SAMPLES):
        return 0, 0
    before = max(0, MARGIN_SAMPLES - int(sounds[0]))
    before += -(before + int(np.abs(samples).argmax())) % PERIOD_SAMPLES
    return before, max(0, MARGIN_SAMPLES - (len(samples) - int(sounds[-1]) - SHIFT_SAMPLES))
