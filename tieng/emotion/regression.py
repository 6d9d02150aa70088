"""Fitting each source's score, and scoring every row with a model that never heard its speaker."""

from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
from sklearn.feature_extraction import DictVectorizer
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.utils import gen_batches

from tieng.emotion.rows import Rows
from tieng.emotion.scorer import DECAY, Scorer, standardise

PENALTIES = (1.0, 0.3, 0.1, 0.03, 0.01)
ROBUST_PENALTY_PER_CLIP = 0.025  # leaves little but the broad differences between the classes
CALM_SHARE = 0.3  # of the neutral class's weight
CALM_LANDMARKS = 128
LANDMARKS = (1024, 2048)  # half as many as there are clips, within these bounds
CHUNK_ROWS = 2048
SAMPLE_ROWS = 4096  # enough to measure means and spreads
MAX_TERMS, MIN_TERM_CLIPS = 30_000, 2


def fit_scorer(
    vectors: np.ndarray, rows: Rows, calm: np.ndarray, robust: bool, seed: int
) -> tuple[Scorer, np.ndarray]:
    """Kernel ridge regression on landmarks, and its out-of-fold scores, which also choose the penalty.

    The rows of `calm` are weak neutral examples in every fold.
    """
    order = np.random.default_rng(seed).permutation(len(vectors))
    sample = np.ma.masked_invalid(vectors[order[:SAMPLE_ROWS]])
    mean, spread = (values.filled(0).astype(np.float32) for values in (sample.mean(0), sample.std(0)))
    spread[spread <= 1e-5 * np.abs(mean)] = np.inf  # a constant says nothing
    count = np.clip(rows.clips // 2, *LANDMARKS)
    landmarks = standardise(np.concatenate([calm[:CALM_LANDMARKS], vectors[order[:count]]]), mean, spread)
    kernel = Nystroem(gamma=DECAY, n_components=len(landmarks), random_state=seed)
    kernel.fit(landmarks.astype(np.float64))  # landmarks that nearly coincide need the precision

    def mapped(raw: np.ndarray) -> np.ndarray:
        features = np.empty((len(raw), len(landmarks)), np.float32)
        for part in gen_batches(len(raw), CHUNK_ROWS) if len(raw) else ():
            features[part] = kernel.transform(standardise(raw[part], mean, spread))
        return features

    features, calm_features = mapped(vectors), mapped(calm)
    penalties = np.array([ROBUST_PENALTY_PER_CLIP * rows.clips] if robust else PENALTIES)
    calm_share = CALM_SHARE if len(calm) else 0

    def ridge(chosen: np.ndarray, penalties: np.ndarray) -> Ridge:
        """One target for each penalty, so that they share the costly product."""
        negative, weight = rows.negative[chosen], rows.weight[chosen]
        calm_weight = np.full(len(calm), calm_share * weight[~negative].sum()) / len(calm)
        weight = np.append(np.where(negative, weight, weight * (1 - calm_share)), calm_weight)
        targets = np.append(np.where(negative, 1.0, -1.0), -np.ones(len(calm)))
        inputs = np.concatenate([features[chosen], calm_features])
        model = Ridge(penalties, solver="cholesky", copy_X=False)
        return model.fit(inputs, np.tile(targets[:, None], len(penalties)), weight)

    scores = np.empty((len(vectors), len(penalties)))
    for held in rows.held_out():
        # A robust penalty is for each clip, and a fold has fewer of them.
        scale = rows.weight[~held].sum() / rows.clips if robust else 1
        scores[held] = ridge(~held, penalties * scale).predict(features[held]).reshape(held.sum(), -1)
    best = int(
        np.argmax([roc_auc_score(rows.negative, each, sample_weight=rows.weight) for each in scores.T])
    )
    final = ridge(np.ones(len(vectors), bool), penalties[[best]])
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
    originals = [*recognised[: rows.clips]]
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
