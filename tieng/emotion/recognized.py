"""What one pass of the recogniser leaves behind for the emotion classifier."""

from dataclasses import dataclass

import numpy as np

from tieng.transcript import Word


@dataclass(frozen=True)
class Recognized:
    """One piece of speech, of at most about 30 seconds."""

    samples: np.ndarray  # 16 kHz, after lift_quiet
    features: np.ndarray  # (frames, 80) log mel filter banks, 10 ms apart
    layers: list[np.ndarray]  # (T, C) each; every layer spans the whole piece at its own frame rate
    words: tuple[Word, ...]
