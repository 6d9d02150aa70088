"""N-best rescoring."""

import math
from collections.abc import Iterable

from tieng.decode.search import Hypothesis
from tieng.lm.query import WordScorer
from tieng.model.options import SearchOptions
from tieng.text.units import Units


def rescore(
    hypotheses: Iterable[Hypothesis],
    units: Units,
    first: WordScorer | None,
    second: WordScorer,
    options: SearchOptions,
) -> Hypothesis:
    """The best hypothesis once `second`'s score has replaced that of `first`, which guided the search."""

    def share(lm: WordScorer | None, words: list[str]) -> float:
        if lm is None:
            return 0.0
        return options.lm_weight * math.log(10) * sum(lm.sentence(words)) + options.word_bonus * len(words)

    def total(hypothesis: Hypothesis) -> float:
        words = units.decode(hypothesis.tokens)
        return hypothesis.score - share(first, words) + share(second, words)

    return max(hypotheses, key=total)
