"""Calm Vietnamese as weak neutral examples, so that the language itself does not sound negative.

They are prosody only. Given as embeddings, they teach that all speech in the language is neutral.
"""

from pathlib import Path

import numpy as np

# The mean and covariance of prosody in read Vietnamese. local/fit_calm_prosody.py writes it.
CALM_PROSODY = Path(__file__).with_name("calm_prosody.npz")
CALM_CLIPS = 512


def drawn_prosody(seed: int) -> np.ndarray:
    """Rows of prosody as calm speech would give them."""
    with np.load(CALM_PROSODY, allow_pickle=False) as stored:
        mean, covariance = stored["mean"], stored["covariance"]
    drawn = np.random.default_rng(seed).multivariate_normal(mean, covariance, CALM_CLIPS, method="cholesky")
    return drawn.astype(np.float32)
