"""Choosing the search's weights, and fitting confidences, on encoder output that is computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from tqdm import tqdm

from tieng.decode.confidence import fit_confidence
from tieng.decode.decoder import Decoder
from tieng.decode.search import Hypothesis
from tieng.score.align import align, correct_words

LM_WEIGHTS = (0.1, 0.25, 0.4, 0.55, 0.7, 0.9)
# A word costs about this much LM score, so the bonus that balances a weight grows with it.
BONUS_PER_WEIGHT = 4.0
INTERNAL_SHARES = (0.35, 0.55)  # for BPE units; with parts of syllables, the internal LM knows little
BONUS_SHIFTS = (-1.5, -0.75, 0.75, 1.5)
BATCH_PIECES = 256


@dataclass(frozen=True)
class Example:
    pieces: Sequence[np.ndarray]  # encoder output
    words: Sequence[str]


@dataclass(frozen=True)
class Trial:
    """One search of the dev set."""

    decoder: Decoder
    hypotheses: list[Hypothesis]
    words: list[list[str]]
    errors: np.ndarray  # for each utterance
    rate: float


def try_decoder(decoder: Decoder, examples: Sequence[Example]) -> Trial:
    pieces = [piece for example in examples for piece in example.pieces]
    batches = (pieces[start : start + BATCH_PIECES] for start in range(0, len(pieces), BATCH_PIECES))
    found = [hypothesis for batch in batches for hypothesis in decoder.search(batch)]
    texts = (decoder.units.decode(hypothesis.tokens) for hypothesis in found)
    words = [[word for _ in example.pieces for word in next(texts)] for example in examples]
    alignment = align((example.words for example in examples), words)
    return Trial(decoder, found, words, alignment.errors, alignment.total.rate)


def tune_weights(decoder: Decoder, examples: Sequence[Example]) -> Trial:
    """The search whose LM weight, internal LM's share and word bonus make the fewest errors."""
    shares = INTERNAL_SHARES if decoder.options.method == "fusion" and decoder.units.bpe else ()
    total = len(LM_WEIGHTS) + len(shares) + len(BONUS_SHIFTS)
    bar = tqdm(desc="tune", total=total, unit="search", disable=None)

    @cache
    def attempt(weight: float, share: float, shift: float) -> Trial:
        weight = round(weight * (1 + share), 2)  # the LM also makes up for what is subtracted
        bonus = round(BONUS_PER_WEIGHT * weight * (1 - share) + shift, 2)
        bar.update()
        options = replace(decoder.options, lm_weight=weight, word_bonus=bonus, internal_lm_share=share)
        return try_decoder(replace(decoder, options=options), examples)

    with bar:
        weight = min(LM_WEIGHTS, key=lambda weight: attempt(weight, 0, 0).rate)
        share = min((0, *shares), key=lambda share: attempt(weight, share, 0).rate)
        return min(
            (attempt(weight, share, shift) for shift in (0, *BONUS_SHIFTS)), key=lambda trial: trial.rate
        )


def tune_confidence(trial: Trial, examples: Sequence[Example]) -> list[float] | None:
    marks = correct_words((example.words for example in examples), trial.words)
    rows = np.concatenate([trial.decoder.evidence(hypothesis) for hypothesis in trial.hypotheses])
    return fit_confidence(rows, [right for utterance in marks for right in utterance])
