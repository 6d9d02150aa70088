"""Fitting each source's score, and scoring every row with a model that never heard its speaker."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.utils import gen_batches

from tieng.emotion.scorer import DECAY, Scorer, standardise

PENALTIES = (1.0, 0.3, 0.1, 0.03, 0.01)
LANDMARKS = (1024, 2048)  # half as many as there are clips, within these bounds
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


def fit_scorer(vectors: np.ndarray, rows: Rows, seed: int) -> tuple[Scorer, np.ndarray]:
    """Kernel ridge regression on landmarks, and its out-of-fold scores, which also choose the penalty."""
    order = np.random.default_rng(seed).permutation(len(vectors))
    sample = np.ma.masked_invalid(vectors[order[:SAMPLE_ROWS]])
    mean, spread = (values.filled(0).astype(np.float32) for values in (sample.mean(0), sample.std(0)))
    spread[spread <= 1e-5 * np.abs(mean)] = np.inf  # a constant says nothing
    landmarks = standardise(vectors[order[: np.clip(rows.clip.max() // 2, *LANDMARKS)]], mean, spread)
    kernel = Nystroem(gamma=DECAY, n_components=len(landmarks), random_state=seed)
    kernel.fit(landmarks.astype(np.float64))  # landmarks that nearly coincide need the precision
    mapped = np.empty((len(vectors), len(landmarks)), np.float32)
    for part in gen_batches(len(vectors), CHUNK_ROWS):
        mapped[part] = kernel.transform(standardise(vectors[part], mean, spread))

    def ridge(chosen: np.ndarray, penalties: Sequence[float]) -> Ridge:
        """One target for each penalty, so that they share the costly product."""
        targets = np.tile(np.where(rows.negative[chosen, None], 1, -1), len(penalties))
        model = Ridge(np.array(penalties), solver="cholesky", copy_X=False)
        return model.fit(mapped[chosen], targets, rows.weight[chosen])

    scores = np.empty((len(vectors), len(PENALTIES)))
    for held in rows.held_out():
        scores[held] = ridge(~held, PENALTIES).predict(mapped[held])
    best = int(np.argmax([roc_auc_score(rows.negative, column) for column in scores.T]))
    final = ridge(np.ones(len(vectors), bool), [PENALTIES[best]])
    weights = np.append(final.coef_.ravel() @ kernel.normalization_, final.intercept_)
    return Scorer(mean, spread, kernel.components_.astype(np.float32), weights), scores[:, best]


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
        model = LogisticRegression(fit_intercept=False, max_iter=500)
        return model.fit(inputs[chosen], negative, sample_weight=2 * weight).coef_[0]  # halves the penalty

    for held in rows.held_out():
        scores[held] = inputs[np.flatnonzero(held)] @ fit(~held[row])
    weights = fit(np.ones(len(row), bool)).round(4).tolist()
    return dict(zip(vectoriser.feature_names_, weights, strict=True)), scores
