"""How likely a word is to be right: a logistic model, fitted on dev, of its and its neighbours' scores."""

from collections.abc import Sequence

import numpy as np

# For models that were never tuned: a constant, then one weight per column of `evidence`.
UNTUNED = (3.2, -2.2, -0.5, 0.0, 0.0)
MIN_EXAMPLES = 20  # of right and of wrong words, to fit on
LIMIT = 0.005  # no word is ever certain


def evidence(acoustic: Sequence[float], lm: Sequence[float] | None) -> np.ndarray:
    """(words, 4), from each word's acoustic log probability, and the LM's scores with the sentence end."""
    doubt = np.sqrt(np.abs([0.0, *acoustic, 0.0]))
    expected = np.zeros(len(acoustic) + 1) if lm is None else np.array(lm)
    return np.stack([doubt[1:-1], doubt[:-2] + doubt[2:], expected[:-1], expected[1:]], 1)


def confidences(rows: np.ndarray, weights: Sequence[float] | None) -> np.ndarray:
    bias, *slopes = weights or UNTUNED
    return np.clip(0.5 + 0.5 * np.tanh((rows @ slopes + bias) / 2), LIMIT, 1 - LIMIT)


def fit_confidence(rows: np.ndarray, correct: Sequence[bool]) -> list[float] | None:
    from sklearn.linear_model import LogisticRegression

    if min(sum(correct), len(correct) - sum(correct)) < MIN_EXAMPLES:
        return None
    model = LogisticRegression().fit(rows, correct)
    return [round(float(weight), 4) for weight in (*model.intercept_, *model.coef_[0])]
