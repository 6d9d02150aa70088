"""A language model that is biased toward what a recording is expected to say."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

from tieng.lm.query import CACHED_WORDS, WordScorer
from tieng.text.syllable import fold_spelling
from tieng.text.tables import read_table

# The shares of the script's unigrams, bigrams and trigrams, and of the general LM, in a word's probability.
SHARES, GENERAL_SHARE = (0.03, 0.2, 0.72), 0.05
UNKNOWN_WORD = 1e-4  # the probability of any word where there is no general LM
MAX_EXPECTED = 4
OPTIONAL = "-"
NUMBER_VARIANTS = read_table("number_variants.tsv")


@lru_cache(CACHED_WORDS)
def word_key(word: str) -> str:
    """Equal for the spellings of one word, and for the words that readers of a number swap."""
    variant = NUMBER_VARIANTS.get(word, OPTIONAL)
    return fold_spelling(word if variant == OPTIONAL else variant)


class Script:
    def __init__(self, words: Sequence[str]) -> None:
        self.words, self.keys = words, list(map(word_key, words))
        self.spellings = dict(zip(self.keys, words, strict=True))

    @cached_property
    def successors(self) -> dict[tuple[str, ...], dict[str, float]]:
        """The relative frequency of each word after each history of up to two words."""
        keys = ["", *self.keys]
        counts: dict[tuple[str, ...], Counter[str]] = defaultdict(Counter)
        for place in range(1, len(keys)):
            for length in range(min(len(SHARES), place + 1)):
                counts[tuple(keys[place - length : place])][keys[place]] += 1
        return {
            history: {key: count / total for key, count in after.items()}
            for history, after in counts.items()
            if (total := after.total())
        }


class BiasedLm(WordScorer):
    """A state is the script's n-grams, the last two words, and the general LM's state."""

    def __init__(self, general: WordScorer | None) -> None:
        self._general = general
        self.start = self.start_of(None)

    def start_of(self, script: Script | None) -> Any:
        tables = (script.successors, script.spellings) if script else ({}, {})
        return tables, ("",), self._general and self._general.start

    def score(self, state: Any, word: str) -> tuple[float, Any]:
        (tables, history, inner), key = state, word_key(word)
        probability = UNKNOWN_WORD
        if self._general:
            log_prob, inner = self._general.score(inner, word)
            probability = 10**log_prob
        probability, unused = GENERAL_SHARE * probability, 0.0
        # What a history that the script lacks would get goes to the next shorter one.
        for length in reversed(range(len(SHARES))):
            unused += SHARES[length]
            if length <= len(history) and (after := tables[0].get(history[len(history) - length :])):
                probability, unused = probability + unused * after.get(key, 0.0), 0.0
        return math.log10(probability), (tables, (history[-1], key), inner)

    def expected(self, state: Any) -> Sequence[str]:
        """The few words that the script has after this history."""
        (successors, spellings), history, _ = state
        after = successors.get(history) or successors.get(history[-1:], ())
        return [spellings[key] for key in after] if len(after) <= MAX_EXPECTED else ()

    def end(self, state: Any) -> float:
        return 0.0  # a piece may end anywhere in the script

    def knows(self, word: str) -> bool:
        return True
