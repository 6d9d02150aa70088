"""One source's vector reduced to one score, which trees use far better than hundreds of raw values."""

from dataclasses import dataclass

import numpy as np

OUTLIER_SPREADS = 4


def standardise(vectors: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Rows of about unit length. What could not be measured counts as average."""
    values = np.clip((vectors - mean) / spread, -OUTLIER_SPREADS, OUTLIER_SPREADS)
    values[np.isnan(values)] = 0
    return values * np.float32(len(mean) ** -0.5)


def expand(rows: np.ndarray) -> np.ndarray:
    return np.column_stack([rows, np.ones(len(rows), np.float32)])


@dataclass(frozen=True)
class Scorer:
    mean: np.ndarray
    spread: np.ndarray
    weights: np.ndarray

    def score(self, vectors: np.ndarray) -> np.ndarray:
        return expand(standardise(vectors, self.mean, self.spread)) @ self.weights
