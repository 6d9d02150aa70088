"""Names and phrases that the search should favour."""

import logging
from collections.abc import Iterable
from typing import NamedTuple

from tieng.errors import TiengError
from tieng.text.normalize import normalize
from tieng.text.syllable import restyle
from tieng.text.units import Units

log = logging.getLogger(__name__)

MAX_HOTWORDS, MAX_LETTERS = 100_000, 200


class Match(NamedTuple):
    """The words so far of a hotword that is not complete, and the reward to take back if it never is."""

    words: str = ""  # each followed by a space
    credit: float = 0.0


class Hotwords:
    def __init__(self, lines: Iterable[str], units: Units) -> None:
        """`lines` are written in the usual way, one phrase each."""
        self.unspellable: list[str] = []
        self._phrases: set[str] = set()
        for number, line in enumerate(filter(str.strip, lines), 1):
            if number > MAX_HOTWORDS or len(line) > MAX_LETTERS:
                raise TiengError(
                    f"hotword {number} is past the limit of {MAX_HOTWORDS} lines of {MAX_LETTERS} letters; "
                    "adapt to running text with a language model instead"
                )
            words = normalize(line).split()
            if words and all(map(units.spell, words)):
                self._phrases.add(" ".join(words) + " ")
            else:
                self.unspellable.append(line.strip())
                log.warning("the hotword '%s' cannot be spelled in this model's units", line.strip())
        self._prefixes = {phrase[:end] for phrase in self._phrases for end in range(1, len(phrase) + 1)}

    def expects(self, match: Match, unfinished: str) -> bool:
        return any(
            words + spelling in self._prefixes
            for words in (match.words, "")
            for spelling in (unfinished, restyle(unfinished, "hoà"))
        )

    def advance(self, match: Match, word: str, reward: float) -> tuple[Match, float]:
        """The match after a whole word, and the change in score."""
        words = f"{match.words}{restyle(word, 'hoà')} "
        refund, credit = 0.0, match.credit + reward
        while words not in self._prefixes:
            words = words.partition(" ")[2]
            if not words:
                return Match(), -match.credit
            refund, credit = match.credit, reward
        return Match(words, 0.0 if words in self._phrases else credit), reward - refund
