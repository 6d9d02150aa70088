"""Each training row's class, fold and weight. A row is a clip or a perturbed copy of one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

MIN_CORPUS_CLIPS_PER_CLASS = 10  # a corpus with fewer is not left out as a fold of its own


@dataclass(frozen=True)
class Rows:
    clip: np.ndarray
    negative: np.ndarray
    corpus: np.ndarray
    fold: np.ndarray
    weight: np.ndarray  # the classes weigh the same, and the weights add up to the number of clips

    @classmethod
    def of(cls, count: int, negative: np.ndarray, corpus: np.ndarray, fold: np.ndarray) -> "Rows":
        """`count` rows that go round the clips, of which the arrays tell."""
        clip = np.arange(count) % len(negative)
        weight = clip_weights(negative, corpus)[clip] * len(negative) / count
        return cls(clip, negative[clip], corpus[clip], fold[clip], weight)

    @property
    def clips(self) -> int:
        return int(self.clip.max()) + 1

    def held_out(self) -> list[np.ndarray]:
        return [self.fold == fold for fold in range(self.fold.max() + 1)]


def _counts(negative: np.ndarray, corpus: np.ndarray) -> np.ndarray:
    """(corpora, 2): the neutral and the negative clips."""
    return np.column_stack([np.bincount(corpus, members) for members in (~negative, negative)])


def clip_weights(negative: np.ndarray, corpus: np.ndarray) -> np.ndarray:
    """Within a corpus the classes weigh the same, so that its sound says nothing of the label.

    A corpus weighs as the root of its rarer class's size. One that lacks a class therefore weighs little.
    """
    counts = _counts(negative, corpus)
    rarer = np.maximum(counts.min(1, keepdims=True), MIN_CORPUS_CLIPS_PER_CLASS)
    mass = np.sqrt(np.minimum(counts, rarer))
    each = mass / mass.sum(0) / np.maximum(counts, 1) * len(negative) / 2
    return each[corpus, negative.astype(int)]


def testable_corpora(negative: np.ndarray, corpus: np.ndarray) -> np.ndarray:
    """The corpora that have enough of both classes."""
    return np.flatnonzero(_counts(negative, corpus).min(1) >= MIN_CORPUS_CLIPS_PER_CLASS)


def corpus_folds(
    testable: Sequence[int], corpus: np.ndarray, voice_fold: np.ndarray, most: int
) -> np.ndarray:
    """Each clip's fold, which holds whole corpora. The clips of the other corpora go by their voice."""
    whole = np.isin(corpus, testable)
    return np.where(whole, np.searchsorted(testable, corpus), voice_fold) % min(len(testable), most)
