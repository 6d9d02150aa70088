"""LightGBM, boosted from a blend of the sources' scores, then calibration and the threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import lightgbm
import numpy as np
from scipy.optimize import minimize

from tieng.emotion.classifier import Decision, sigmoid
from tieng.emotion.rows import Rows

PARAMETERS = {
    "objective": "binary",
    "learning_rate": 0.03,
    "num_leaves": 6,
    "min_sum_hessian_in_leaf": 2,
    "lambda_l2": 10,
    "feature_fraction": 0.3,
    "extra_trees": True,
    "max_bin": 63,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,  # more only wait for each other on tables this small
    "verbosity": -1,
}
MIN_ROUNDS, MAX_ROUNDS, PATIENCE = 20, 600, 40
ROBUST_EMBEDDINGS_WEIGHT = 0.5  # beside 1 for prosody
TRAINING_AS_DEV_CLIPS = 10  # when dev clips calibrate, all the training rows count as this many


@dataclass(frozen=True)
class Boosted:
    trees: str
    decision: Decision
    logits: np.ndarray  # of each row, out of fold
    cut: np.ndarray  # the threshold, as a logit before calibration
    gains: dict[str, float]


def boost(
    scores: Mapping[str, np.ndarray],
    inputs: np.ndarray,
    names: Sequence[str],
    rising: int,
    rows: Rows,
    robust: bool,
    seed: int,
) -> Boosted:
    """The first `rising` inputs, which start with the scores, can only make a clip more negative."""
    columns = np.column_stack(list(scores.values()))
    ties = _ties(list(scores), robust)
    tied, bias = _logistic(columns @ ties, rows.negative, rows.weight)
    blend = ties @ tied
    start = columns @ blend + bias
    monotone = [int(index < rising) for index in range(len(names))]
    parameters = {**PARAMETERS, "seed": seed % 2**31, "monotone_constraints": monotone}

    def table() -> lightgbm.Dataset:
        return lightgbm.Dataset(
            inputs, rows.negative, weight=rows.weight, init_score=start, feature_name=list(names)
        )

    folds = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in rows.held_out()]
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    most = MIN_ROUNDS if robust else MAX_ROUNDS
    trials = lightgbm.cv(parameters, table(), most, folds, callbacks=[stop], return_cvbooster=True)[
        "cvbooster"
    ]
    assert isinstance(trials, lightgbm.CVBooster)
    rounds = max(MIN_ROUNDS, trials.best_iteration)
    logits = start.copy()
    for trial, (_, held) in zip(trials.boosters, folds, strict=True):
        logits[held] += trial.predict(inputs[held], num_iteration=rounds, raw_score=True)
    booster = lightgbm.train(parameters, table(), rounds)

    gains = booster.feature_importance("gain")
    gains[: len(blend)] += _blend_gains(columns * blend, start, rows)
    # Calibration sees the classes in their true proportions.
    slope, intercept = _calibration(logits, rows.negative, np.full(len(logits), rows.clips / len(logits)))
    cut = _best_cut(logits, rows)
    weights = dict(zip(scores, blend.tolist(), strict=True))
    decision = Decision(weights, bias, slope, intercept, float(sigmoid(slope * cut + intercept)))
    return Boosted(
        booster.model_to_string(), decision, logits, cut, dict(zip(names, gains.tolist(), strict=True))
    )


def _ties(sources: list[str], robust: bool) -> np.ndarray:
    """(sources, free weights). Left free, the embeddings take more weight than they earn on other speech."""
    ties = np.eye(len(sources))
    if robust and {"prosody", "embeddings"} <= set(sources):
        ties[sources.index("embeddings"), sources.index("prosody")] = ROBUST_EMBEDDINGS_WEIGHT
        ties = np.delete(ties, sources.index("embeddings"), axis=1)
    return ties


def calibrate(boosted: Boosted, rows: Rows, logits: np.ndarray, negative: np.ndarray) -> Decision:
    """The decision fitted to dev clips. The threshold moves only as far as they show that it should."""
    classes = logits[negative], logits[~negative]
    shift = _best_cut(logits, Rows.of(len(logits), negative, *np.zeros((2, len(logits)), int))) - boosted.cut
    chance = sum(each.var(ddof=1) / len(each) for each in classes)
    shift *= shift**2 / max(shift**2 + chance, 1e-12)
    slope, intercept = _calibration(
        np.append(logits, boosted.logits + shift),
        np.append(negative, rows.negative),
        np.append(np.ones(len(logits)), np.full(len(rows.clip), TRAINING_AS_DEV_CLIPS / len(rows.clip))),
    )
    threshold = float(sigmoid(slope * (boosted.cut + shift) + intercept))
    return replace(boosted.decision, slope=slope, intercept=intercept, threshold=threshold)


def _calibration(logits: np.ndarray, negative: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    (slope,), intercept = _logistic(logits[:, None], negative, weight)
    return float(slope), intercept


def _loss(logits: np.ndarray, negative: np.ndarray, weight: np.ndarray) -> float:
    return float(weight @ (np.logaddexp(0, logits) - negative * logits))


def _logistic(columns: np.ndarray, negative: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, float]:
    """Logistic regression without negative weights: a score that points the wrong way does so by chance."""
    penalty = 0.1 * columns.var(0)  # keeps the weights finite when the classes do not overlap

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        slopes, logits = values[:-1], columns @ values[:-1] + values[-1]
        errors = weight * (sigmoid(logits) - negative)
        gradient = np.append(errors @ columns + 2 * penalty * slopes, errors.sum())
        return _loss(logits, negative, weight) + penalty @ slopes**2, gradient

    bounds = [(0, None)] * columns.shape[1] + [(None, None)]
    values = minimize(objective, np.zeros(len(bounds)), jac=True, bounds=bounds).x
    return values[:-1], float(values[-1])


def _best_cut(logits: np.ndarray, rows: Rows) -> np.ndarray:
    """Where balanced accuracy peaks. It is smoothed first, or the cut would follow a few lucky clips."""
    rarer = min(len(set(rows.clip[members])) for members in (rows.negative, ~rows.negative))
    width = max(logits.std(), 1e-6) * rarer**-0.2
    cuts = np.linspace(np.quantile(logits, 0.005), np.quantile(logits, 0.995), 200)
    signs = np.where(rows.negative, 1, -1)
    return cuts[np.argmax([rows.weight @ sigmoid(signs * (logits - cut) / width * 2) for cut in cuts])]


def _blend_gains(parts: np.ndarray, start: np.ndarray, rows: Rows) -> np.ndarray:
    """The blend's share of the work, in LightGBM's unit of twice the loss removed, split among the scores."""
    removed = _loss(0 * start, rows.negative, rows.weight) - _loss(start, rows.negative, rows.weight)
    return 2 * max(removed, 0) * parts.std(0) / max(parts.std(0).sum(), 1e-12)
