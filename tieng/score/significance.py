"""Bootstrap intervals and a paired test, over utterances.

Utterances with equal counts are interchangeable, so the draws are made per kind of utterance. The
distribution is the same, and 100,000 utterances cost hardly more than 1,000.
"""

import numpy as np

RESAMPLES = 1000
PERMUTATIONS = 9999
CONFIDENCE = 0.95
SEED = 0


def resampled_sums(tallies: np.ndarray) -> np.ndarray:
    """Column sums of (utterances, columns), with the rows drawn with replacement: (RESAMPLES, columns)."""
    ordered = tallies[np.lexsort(tallies.T)]
    firsts = np.flatnonzero(np.append(True, (ordered[1:] != ordered[:-1]).any(axis=1)))
    shares = np.diff(firsts, append=len(ordered)) / len(ordered)
    kinds, random = ordered[firsts].astype(float), np.random.default_rng(SEED)
    return np.stack([random.multinomial(len(ordered), shares) @ kinds for _ in range(RESAMPLES)])


def interval(resampled: np.ndarray) -> tuple[float, float]:
    """The central share of the values that exist; a draw may lack a whole emotion class."""
    low, high = np.quantile(resampled[np.isfinite(resampled)], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
    return float(low), float(high)


def paired_p_value(differences: np.ndarray) -> float:
    """Two-sided: how often swapping the systems at random, utterance by utterance, gives as large a gap."""
    random = np.random.default_rng(SEED)
    gaps = np.zeros(PERMUTATIONS)
    for size, count in zip(*np.unique(np.abs(differences).round(15), return_counts=True), strict=True):
        gaps += size * (2 * random.binomial(count, 0.5, PERMUTATIONS) - count)
    as_large = np.abs(gaps) >= abs(differences.sum()) - 1e-9
    return float((as_large.sum() + 1) / (PERMUTATIONS + 1))
