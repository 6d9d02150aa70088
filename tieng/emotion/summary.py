"""What training reports, and on what speech each figure was measured."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Literal

import numpy as np


@dataclass(frozen=True)
class Accuracy:
    balanced: float  # ACC_SER
    plain: float
    neutral_recall: float
    negative_recall: float

    @classmethod
    def of(cls, negative: np.ndarray, guesses: np.ndarray) -> "Accuracy":
        """Both classes must be present."""
        right = guesses == negative
        recalls = float(right[~negative].mean()), float(right[negative].mean())
        return cls(sum(recalls) / 2, float(right.mean()), *recalls)

    @classmethod
    def mean(cls, figures: Sequence["Accuracy"]) -> "Accuracy":
        return cls(*np.mean([astuple(each) for each in figures], 0).tolist())

    def __str__(self) -> str:
        return (
            f"ACC_SER {self.balanced:.1%} (accuracy {self.plain:.1%}, recall of neutral "
            f"{self.neutral_recall:.1%} and of negative {self.negative_recall:.1%})"
        )


@dataclass(frozen=True)
class Summary:
    """Accuracies are measured on what the folds held out. With corpora, they are means over the corpora."""

    clips: int
    negatives: int
    folds: int
    held_out: Literal["speakers", "corpora"]
    robust: bool
    balanced_accuracy: float
    accuracy: Accuracy
    corpus_accuracies: dict[str, Accuracy]  # empty with one corpus
    dev_accuracy: Accuracy | None  # before the threshold was fitted to those clips
    perturbed_accuracy: float | None
    source_accuracies: dict[str, float]
    threshold: float
    importances: dict[str, float]  # gains, largest first
    notes: list[str]

    def lines(self) -> list[str]:
        if self.held_out == "corpora":
            lines = [f"on a corpus left out of training: {self.accuracy}"]
        else:
            corpora = "these corpora" if self.corpus_accuracies else "this one corpus"
            lines = [f"on new speakers of {corpora}: {self.accuracy}; expect far less on other speech"]
        lines += [f"  {name}: {accuracy}" for name, accuracy in self.corpus_accuracies.items()]
        if self.dev_accuracy:
            lines.append(f"on the dev clips, before the threshold was fitted to them: {self.dev_accuracy}")
        return lines
