"""Several language models as one, by linear interpolation.

They are mixed as they are queried, since KenLM cannot read a binary model back into counts.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from tieng.lm.query import LanguageModel, State, WordScorer

SHARES = np.linspace(0, 0.9, 19)  # that are tried for a new model; the old ones always keep a part


class Mixture(WordScorer):
    def __init__(self, parts: Mapping[LanguageModel, float]) -> None:
        self._parts = list(parts.items())
        self.start = tuple(model.start for model in parts)

    def score(self, state: tuple[State, ...], word: str) -> tuple[float, tuple[State, ...]]:
        """A small model gives unknown words a large probability, so only those that know the word count."""
        total, lowest, after = 0.0, 0.0, []
        for (model, share), history in zip(self._parts, state, strict=True):
            score, following = model.score(history, word)
            total += share * 10**score if model.knows(word) else 0.0
            lowest = min(lowest, score)
            after.append(following)
        return math.log10(total) if total else lowest, tuple(after)

    def end(self, state: tuple[State, ...]) -> float:
        pairs = zip(self._parts, state, strict=True)
        return math.log10(sum(share * 10 ** model.end(history) for (model, share), history in pairs))

    def knows(self, word: str) -> bool:
        return any(model.knows(word) for model, _ in self._parts)


def load_lm(shares: Mapping[Path, float]) -> WordScorer | None:
    parts = {LanguageModel(path): share for path, share in shares.items()}
    return Mixture(parts) if len(parts) > 1 else next(iter(parts), None)


def mixed(old: Mapping[Path, float], new: Path, share: float) -> dict[Path, float]:
    """`old` with `new` added at this share. Models that are left with none are dropped."""
    shares = {path: (1 - share) * value for path, value in old.items()}
    shares[new] = shares.get(new, 0) + share if old else 1.0
    return {path: round(value, 4) for path, value in shares.items() if round(value, 4)}


def best_share(old: WordScorer, new: WordScorer, sentences: Iterable[Sequence[str]]) -> float:
    """The share of `new` that gives the sentences the lowest perplexity."""
    rows = [
        [
            10**score * (word is None or model.knows(word))
            for model, score in zip((old, new), scores, strict=True)
        ]
        for words in sentences
        for word, *scores in zip([*words, None], old.sentence(words), new.sentence(words), strict=True)
    ]
    known = np.array([row for row in rows if any(row)])
    likelihoods = np.log(known @ np.stack([1 - SHARES, SHARES]) + 1e-12).sum(0)
    return round(float(SHARES[likelihoods.argmax()]), 2)
