"""Word scores from a KenLM model."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any

import kenlm
from kenlm import State

from tieng.errors import TiengError
from tieng.text.syllable import restyle

# Added to an unknown word's log10 probability for each letter, so that one cannot swallow several syllables.
UNKNOWN_LETTER = -0.25
CACHED_WORDS = 1 << 16


class WordScorer(ABC):
    """A language model as the search asks it. A state is whatever the model needs of the words so far."""

    start: Any

    @abstractmethod
    def score(self, state: Any, word: str) -> tuple[float, Any]:
        """log10 P(word | state), and the state after the word."""

    @abstractmethod
    def end(self, state: Any) -> float: ...

    @abstractmethod
    def knows(self, word: str) -> bool: ...

    def sentence(self, words: Iterable[str]) -> list[float]:
        """The score of each word, then of the sentence's end."""
        state, scores = self.start, []
        for word in words:
            score, state = self.score(state, word)
            scores.append(score)
        return [*scores, self.end(state)]


class LanguageModel(WordScorer):
    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise TiengError(f"there is no language model file {path}")
        config = kenlm.Config()
        config.show_progress, config.arpa_complain = False, kenlm.ARPALoadComplain.NONE
        try:
            self._model = kenlm.Model(str(path), config)
        except (OSError, UnicodeError):
            raise TiengError(
                f"{path} is not a KenLM model (ARPA or binary); `tieng lm-train` builds one from text"
            ) from None
        self._spelling = lru_cache(CACHED_WORDS)(self._find_spelling)
        self.start = State()
        self._model.BeginSentenceWrite(self.start)

    def score(self, state: State, word: str) -> tuple[float, State]:
        spelling, penalty = self._spelling(word)
        after = State()
        return self._model.BaseScore(state, spelling, after) + penalty, after

    def end(self, state: State) -> float:
        return self._model.BaseScore(state, "</s>", State())

    def knows(self, word: str) -> bool:
        return not self._spelling(word)[1]

    def _find_spelling(self, word: str) -> tuple[str, float]:
        """A user's model may have been built with the other tone placement, or in capitals."""
        styled = (restyle(word, "hoà"), restyle(word, "hòa"))
        for spelling in (*styled, *map(str.upper, styled)):
            if spelling in self._model:
                return spelling, 0.0
        return word, UNKNOWN_LETTER * len(word)
