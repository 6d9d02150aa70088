"""Choosing the search's weights, and fitting confidences, on encoder output that is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from tqdm import tqdm

from tieng.decode.confidence import fit_confidence
from tieng.decode.decoder import Decoder
from tieng.decode.search import Hypothesis
from tieng.score.align import correct_words, count_errors

LM_WEIGHTS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.9)
# A word costs about this much LM score, so the bonus that balances a weight grows with it.
BONUS_PER_WEIGHT = 4.0
BONUS_SHIFTS = (-1.5, -0.75, 0.75, 1.5)
BATCH_PIECES = 256


@dataclass(frozen=True)
class Example:
    pieces: Sequence[np.ndarray]  # encoder output
    words: Sequence[str]


@dataclass(frozen=True)
class Tuned:
    lm_weight: float
    word_bonus: float
    confidence: list[float] | None
    syer: float
    syer_without_lm: float


def tune(decoder: Decoder, examples: Sequence[Example]) -> Tuned:
    references = [example.words for example in examples]
    pieces = [piece for example in examples for piece in example.pieces]
    bar = tqdm(desc="tune", total=len(LM_WEIGHTS) + len(BONUS_SHIFTS) + 1, unit="search", disable=None)

    def search(trial: Decoder) -> tuple[float, list[list[str]], list[Hypothesis]]:
        batches = (pieces[start : start + BATCH_PIECES] for start in range(0, len(pieces), BATCH_PIECES))
        found = [hypothesis for batch in batches for hypothesis in trial.search(batch)]
        texts = (trial.units.decode(hypothesis.tokens) for hypothesis in found)
        words = [[word for _ in example.pieces for word in next(texts)] for example in examples]
        bar.update()
        return count_errors(references, words).rate, words, found

    @cache
    def attempt(weight: float, bonus: float) -> tuple[float, list[list[str]], list[Hypothesis]]:
        return search(replace(decoder, options=replace(decoder.options, lm_weight=weight, word_bonus=bonus)))

    with bar:
        plain = search(replace(decoder, lm=None, rescore_lm=None))[0]
        weight = min(LM_WEIGHTS, key=lambda weight: attempt(weight, BONUS_PER_WEIGHT * weight)[0])
        bonuses = (BONUS_PER_WEIGHT * weight + shift for shift in (0, *BONUS_SHIFTS))
        bonus = min(bonuses, key=lambda bonus: attempt(weight, bonus)[0])
    rate, words, found = attempt(weight, bonus)
    correct = [right for utterance in correct_words(references, words) for right in utterance]
    rows = np.concatenate([decoder.evidence(hypothesis) for hypothesis in found])
    return Tuned(weight, round(bonus, 2), fit_confidence(rows, correct), rate, plain)
