"""One source's vector reduced to one score, which trees use far better than hundreds of raw values.

The score is a weighted sum of similarities to landmarks, which are training rows. A straight line would not
do: sad speech and angry speech lie on opposite sides of neutral.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

OUTLIER_SPREADS = 4
DECAY = 0.3  # of similarity with squared distance, which is about 2 between unrelated rows


def standardise(vectors: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Rows of about unit length. What could not be measured counts as average."""
    values = np.clip((vectors - mean) / spread, -OUTLIER_SPREADS, OUTLIER_SPREADS)
    values[np.isnan(values)] = 0
    return values * np.float32(len(mean) ** -0.5)


def similarities(rows: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """(rows, landmarks): a Gaussian kernel."""
    own, theirs = np.einsum("ij,ij->i", rows, rows), np.einsum("ij,ij->i", landmarks, landmarks)
    return np.exp(-DECAY * (own[:, None] + theirs - 2 * (rows @ landmarks.T)))


@dataclass(frozen=True)
class Scorer:
    mean: np.ndarray
    spread: np.ndarray
    landmarks: np.ndarray  # standardised
    weights: np.ndarray  # one a landmark, and last the bias

    def score(self, vectors: np.ndarray) -> np.ndarray:
        # In single precision, the score would change a little with the size of the batch.
        rows = standardise(vectors, self.mean, self.spread).astype(np.float64)
        return similarities(rows, self._landmarks) @ self.weights[:-1] + self.weights[-1]

    @cached_property
    def _landmarks(self) -> np.ndarray:
        return self.landmarks.astype(np.float64)
