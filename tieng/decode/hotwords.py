"""Names and phrases that the search should favour."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from tieng.errors import TiengError
from tieng.text.normalize import normalize
from tieng.text.syllable import restyle
from tieng.text.units import Units
from tieng.transcript import Word

log = logging.getLogger(__name__)

MAX_HOTWORDS, MAX_LETTERS = 100_000, 200
SPOKEN_FORMS = re.compile(r"\s*:(?!\d)\s*")  # a colon, but not that of a time


class Match(NamedTuple):
    """The words so far of a hotword that is not complete, and the reward to take back if it never is."""

    words: str = ""  # each followed by a space
    credit: float = 0.0


class Hotwords:
    def __init__(self, lines: Iterable[str], units: Units) -> None:
        """`lines` hold one written phrase each, and may add how it is said: `Shopee: sốp pi`."""
        self._written: dict[tuple[str, ...], list[str]] = {}
        self.unspellable: list[str] = []
        self._phrases: set[str] = set()
        for number, line in enumerate(filter(str.strip, lines), 1):
            if number > MAX_HOTWORDS or len(line) > MAX_LETTERS:
                raise TiengError(
                    f"hotword {number} is past the limit of {MAX_HOTWORDS} lines of {MAX_LETTERS} letters; "
                    "adapt to running text with a language model instead"
                )
            written, *spoken = SPOKEN_FORMS.split(line.strip(), 1)
            forms = [normalize(form) for form in (written, *"".join(spoken).split(","))]
            usable = [form for form in forms if form and all(map(units.spell, form.split()))]
            self._phrases.update(f"{form} " for form in usable)
            if spoken:
                self._written |= {tuple(form.split()): written.split() for form in usable}
            if not usable:
                self.unspellable.append(line.strip())
                log.warning("the hotword '%s' cannot be spelled in this model's units", line.strip())
        self._lengths = sorted(set(map(len, self._written)), reverse=True)
        self._prefixes = {phrase[:end] for phrase in self._phrases for end in range(1, len(phrase) + 1)}
        self._next: dict[str, set[int]] = defaultdict(set)
        for phrase in self._phrases:
            before = ""
            for word in phrase.split():
                for place, (begun, token) in enumerate(units.steps(word)):
                    if said := before + begun if place else before.rstrip():
                        self._next[said].add(token)
                before += f"{word} "

    def next_tokens(self, match: Match, unfinished: str) -> set[int]:
        """The tokens that go on with a hotword that has begun."""
        word = restyle(unfinished, "hoà")
        return {token for words in (match.words, "") for token in self._next.get(words + word, ())}

    def as_written(self, words: Sequence[Word]) -> tuple[Word, ...]:
        """With each spoken form replaced by its written one, whose words share its time."""
        texts, result, at = [restyle(word.text, "hoà") for word in words], [], 0
        while at < len(words):
            keys = (tuple(texts[at : at + length]) for length in self._lengths)
            if key := next((key for key in keys if key in self._written), ()):
                said, written = words[at : at + len(key)], self._written[key]
                start, step = said[0].start, (said[-1].end - said[0].start) / len(written)
                least = min(said, key=lambda word: word.confidence)
                result += [
                    replace(
                        least,
                        text=text,
                        start=round(start + place * step, 2),
                        end=round(start + (place + 1) * step, 2),
                    )
                    for place, text in enumerate(written)
                ]
            else:
                result.append(words[at])
            at += len(key) or 1
        return tuple(result)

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
