"""Choosing among systems on a dev set that is too small to tell close ones apart."""

from collections.abc import Sequence

import numpy as np

# In standard errors of the paired difference.
CLEARLY_BETTER, AS_GOOD = 1.28, 0.5


def cautious_choice(errors: Sequence[np.ndarray]) -> int:
    """The index of a candidate, given each one's errors for each utterance.

    The first is the one in use, and later ones lie further from it. It stays unless the best is clearly
    better. Then the nearest that is about as good as the best is taken, if it beats the first.
    """
    best = min(errors, key=np.sum)
    if _lead(best, errors[0]) <= CLEARLY_BETTER:
        return 0
    return next(
        index
        for index, candidate in enumerate(errors)
        if candidate.sum() < errors[0].sum() and _lead(best, candidate) <= AS_GOOD
    )


def _lead(one: np.ndarray, other: np.ndarray) -> float:
    """How far `one` is ahead. If neither were better, each utterance's difference could have either sign."""
    differences = other - one
    return float(differences.sum() / max(np.sqrt((differences**2).sum()), 1))
