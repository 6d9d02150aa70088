"""Folds for cross-validation that never share a speaker."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.cluster import MiniBatchKMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import StratifiedGroupKFold

from tieng.errors import TiengError

CLIPS_PER_VOICE = 40
VOICES = (8, 256)


def named_speakers(speakers: Sequence[str | None], negative: np.ndarray) -> np.ndarray:
    """Each clip's speaker as a number, or -1 where voices have to be grouped by their sound."""
    numbers = {name: number for number, name in enumerate(sorted({name for name in speakers if name}))}
    groups = np.array([numbers.get(name or "", -1) for name in speakers])
    if len(set(groups)) == 1:
        return np.full(len(groups), -1)
    for emotion, members in (("negative", groups[negative]), ("neutral", groups[~negative])):
        if members.min() == members.max() >= 0:
            raise TiengError(
                f"every {emotion} clip is from the speaker '{list(numbers)[members[0]]}', so a classifier "
                "would learn the voice; each class needs clips from at least two speakers"
            )
    return groups


def assign_folds(
    speakers: np.ndarray, timbres: np.ndarray, negative: np.ndarray, folds: int, seed: int
) -> np.ndarray:
    """Each clip's fold. Each class is in two folds or more, so that training never lacks it."""
    groups, unnamed = speakers.copy(), speakers < 0
    voices = int(np.clip(unnamed.sum() // CLIPS_PER_VOICE, *VOICES))
    while True:
        if unnamed.any():
            groups[unnamed] = speakers.max() + 1 + _similar_voices(timbres[unnamed], voices, seed)
        fold = _grouped_folds(groups, negative, folds)
        if len(set(fold[negative])) > 1 and len(set(fold[~negative])) > 1:
            return np.unique(fold, return_inverse=True)[1]
        if voices >= min(int(unnamed.sum()), 4 * VOICES[1]):
            raise TiengError("the clips of one class all sound alike; each class needs several voices")
        voices *= 2


def _similar_voices(timbres: np.ndarray, voices: int, seed: int) -> np.ndarray:
    scaled = (timbres - timbres.mean(0)) / (timbres.std(0) + 1e-6)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # duplicates leave some clusters empty
        return MiniBatchKMeans(min(voices, len(scaled)), n_init=3, random_state=seed).fit_predict(scaled)


def _grouped_folds(groups: np.ndarray, negative: np.ndarray, folds: int) -> np.ndarray:
    fold = np.zeros(len(groups), int)
    if (folds := min(folds, len(set(groups)), negative.sum(), (~negative).sum())) > 1:
        for number, (_, held) in enumerate(StratifiedGroupKFold(folds).split(groups, negative, groups)):
            fold[held] = number
    return fold
