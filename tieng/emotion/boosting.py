"""LightGBM, boosted from a blend of the sources' scores, then calibration and the threshold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import lightgbm
import numpy as np
from scipy.optimize import minimize

from tieng.emotion.classifier import Decision, sigmoid
from tieng.emotion.regression import Rows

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


@dataclass(frozen=True)
class Boosted:
    trees: str
    decision: Decision
    probabilities: np.ndarray  # of each row, out of fold
    gains: dict[str, float]


def boost(
    scores: Mapping[str, np.ndarray],
    inputs: np.ndarray,
    names: Sequence[str],
    rising: int,
    rows: Rows,
    seed: int,
) -> Boosted:
    """The first `rising` inputs, which start with the scores, can only make a clip more negative."""
    columns = np.column_stack(list(scores.values()))
    blend, bias = _logistic(columns, rows.negative, rows.weight)
    start = columns @ blend + bias
    monotone = [int(index < rising) for index in range(len(names))]
    parameters = {**PARAMETERS, "seed": seed % 2**31, "monotone_constraints": monotone}

    def table() -> lightgbm.Dataset:
        return lightgbm.Dataset(
            inputs, rows.negative, weight=rows.weight, init_score=start, feature_name=list(names)
        )

    folds = [(np.flatnonzero(~held), np.flatnonzero(held)) for held in rows.held_out()]
    stop = lightgbm.early_stopping(PATIENCE, verbose=False)
    trials = lightgbm.cv(parameters, table(), MAX_ROUNDS, folds, callbacks=[stop], return_cvbooster=True)[
        "cvbooster"
    ]
    assert isinstance(trials, lightgbm.CVBooster)
    rounds = max(MIN_ROUNDS, trials.best_iteration)
    logits = start.copy()
    for trial, (_, held) in zip(trials.boosters, folds, strict=True):
        logits[held] += trial.predict(inputs[held], num_iteration=rounds, raw_score=True)
    booster = lightgbm.train(parameters, table(), rounds)

    # Calibration sees the classes in their true proportions.
    share = np.full(len(logits), (rows.clip.max() + 1) / len(logits))
    (slope,), intercept = _logistic(logits[:, None], rows.negative, share)
    calibrated = slope * logits + intercept
    threshold = float(sigmoid(_best_cut(calibrated, rows)))
    gains = booster.feature_importance("gain")
    gains[: len(blend)] += _blend_gains(columns * blend, start, rows)
    decision = Decision(
        dict(zip(scores, blend.tolist(), strict=True)), bias, float(slope), intercept, threshold
    )
    return Boosted(
        booster.model_to_string(),
        decision,
        sigmoid(calibrated),
        dict(zip(names, gains.tolist(), strict=True)),
    )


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
