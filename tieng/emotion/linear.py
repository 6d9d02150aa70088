"""Fitting each source's score, and scoring every row with a model that never heard its speaker."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve
from sklearn.feature_extraction import DictVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tieng.emotion.scorer import Scorer, expand, standardise

PENALTIES = (3.0, 1.0, 0.3, 0.1, 0.03)
CHUNK_ROWS = 2048
SAMPLE_ROWS = 4096  # enough to measure means and spreads
MAX_TERMS, MIN_TERM_CLIPS = 30_000, 2


@dataclass(frozen=True)
class Rows:
    """What is known of each training row, a row being a clip or a perturbed copy of one."""

    clip: np.ndarray
    negative: np.ndarray
    fold: np.ndarray
    weight: np.ndarray  # the classes weigh the same, and the weights add up to the number of clips

    def held_out(self) -> list[np.ndarray]:
        return [self.fold == fold for fold in range(self.fold.max() + 1)]


def fit_scorer(vectors: np.ndarray, rows: Rows) -> tuple[Scorer, np.ndarray]:
    """Ridge regression, with its penalty chosen out of fold. Also gives the out-of-fold scores."""
    sample = np.ma.masked_invalid(vectors[:: 1 + len(vectors) // SAMPLE_ROWS])
    mean = sample.mean(0).filled(0).astype(np.float32)
    spread = sample.std(0).filled(0).astype(np.float32)
    spread[spread <= 1e-5 * np.abs(mean)] = np.inf  # a constant says nothing

    def chunks(chosen: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for part in np.array_split(np.flatnonzero(chosen), 1 + chosen.sum() // CHUNK_ROWS):
            yield part, expand(standardise(vectors[part], mean, spread))

    def moments(chosen: np.ndarray) -> np.ndarray:
        """The weighted products of the inputs and, in the last column, the target."""
        products = 0
        for part, inputs in chunks(chosen):
            scaled = np.column_stack([inputs, 2.0 * rows.negative[part] - 1]) * np.sqrt(
                rows.weight[part, None]
            )
            products += scaled.T @ scaled
        return np.asarray(products)

    total = moments(np.ones(len(vectors), bool))
    scores = np.empty((len(vectors), len(PENALTIES)))
    for held in rows.held_out():
        rest = total - moments(held)
        weights = np.column_stack([_ridge(rest, penalty) for penalty in PENALTIES])
        for part, inputs in chunks(held):
            scores[part] = inputs @ weights
    best = int(np.argmax([roc_auc_score(rows.negative, column) for column in scores.T]))
    return Scorer(mean, spread, _ridge(total, PENALTIES[best])), scores[:, best]


def _ridge(moments: np.ndarray, penalty: float) -> np.ndarray:
    products = moments[:-1, :-1].copy()
    products[np.diag_indices_from(products)] += penalty
    return solve(products, moments[:-1, -1], assume_a="pos", overwrite_a=True).astype(np.float32)


def fit_terms(
    recognised: Sequence[Mapping[str, float]], written: Mapping[int, Mapping[str, float]], rows: Rows
) -> tuple[dict[str, float], np.ndarray]:
    """Each term's weight, and out-of-fold scores of the recognised words.

    `written` holds the terms of the true transcripts by row. They teach too, but are never scored.
    """
    texts = [*recognised, *written.values()]
    row = np.array([*range(len(recognised)), *written])
    originals = [*recognised[: rows.clip.max() + 1]]
    for index, text in written.items():
        originals[index] = {**originals[index], **text}
    clips = Counter(term for text in originals for term in text)
    common = {term: 1 for term, count in clips.most_common(MAX_TERMS) if count >= MIN_TERM_CLIPS}
    scores = np.zeros(len(recognised))
    if not common:
        return {}, scores
    vectoriser = DictVectorizer().fit([common])
    inputs = vectoriser.transform(texts)

    def fit(chosen: np.ndarray) -> np.ndarray:
        negative, weight = rows.negative[row[chosen]], rows.weight[row[chosen]]
        weight = weight * weight.sum() / 2 / np.bincount(negative, weight)[negative.astype(int)]
        model = LogisticRegression(C=2, fit_intercept=False, max_iter=500)
        return model.fit(inputs[chosen], negative, sample_weight=weight).coef_[0]

    for held in rows.held_out():
        scores[held] = inputs[np.flatnonzero(held)] @ fit(~held[row])
    weights = fit(np.ones(len(row), bool)).round(4).tolist()
    return dict(zip(vectoriser.feature_names_, weights, strict=True)), scores
