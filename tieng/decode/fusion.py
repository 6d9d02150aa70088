"""The language model and hotwords, as scores on the tokens of a search.

A word is known to be over only when the next one starts. Until then it gets an estimate, which is its
score if it were to end there, and the score is corrected when it ends.
"""

import math
from collections.abc import Sequence

from tieng.decode.hotwords import Hotwords, Match
from tieng.lm.query import State, WordScorer
from tieng.lm.script import BiasedLm
from tieng.model.options import SearchOptions
from tieng.text.units import WORD_START, Units

# The least log10 probability that an unfinished word is given: it may yet become a likely one.
ESTIMATE_FLOOR = -5.0
# The least log10 probability of a hotword's words, which the LM has often never seen.
HOTWORD_FLOOR = -3.0
SYLLABLE_LETTERS = 3
HEAD_START = 8.0  # in pruning, of a token that goes on with a hotword or a script
CONSONANTS = "bcdđghklmnpqrstvx"
BARE_ONSETS = frozenset({"", "ch", "gh", "kh", "ng", "ngh", "nh", "ph", "qu", "th", "tr", *CONSONANTS})

# The LM's state and the hotword match before the unfinished word, the word so far, its estimate, and the
# LM's answer for it, if it has been asked.
type Context = tuple[State | None, Match, str, float, tuple[float, State] | None]


class Fusion:
    """Made anew for each batch, which bounds its caches."""

    def __init__(
        self,
        units: Units,
        lm: WordScorer | None,
        hotwords: Hotwords | None,
        options: SearchOptions,
        histories: Sequence[State] = (),
    ) -> None:
        """`histories` are the LM's first states, where the utterances do not share one."""
        self._pieces, self._lm, self._hotwords = units.pieces, lm, hotwords
        self._units = units
        self._expected: dict[int, set[int]] = {}
        self._weight = options.lm_weight * math.log(10) if lm else 0.0
        self._bonus, self._boost = options.word_bonus if lm else 0.0, options.hotword_boost
        firsts = histories or [lm.start if lm else None]
        self._contexts: list[Context] = [(history, Match(), "", 0.0, None) for history in firsts]
        self._firsts = len(firsts)
        self._arcs: dict[tuple[int, int], tuple[int, float]] = {}
        self._closed: dict[int, tuple[State | None, Match, float]] = {}

    def starts(self, utterances: int) -> Sequence[int]:
        return range(utterances) if self._firsts > 1 else [0] * utterances

    def advance(self, states: list[int], tokens: list[int]) -> tuple[Sequence[int], Sequence[float]]:
        known, follow = self._arcs.get, self._follow
        after, gains = zip(
            *[known(arc) or follow(arc) for arc in zip(states, tokens, strict=True)], strict=True
        )
        return after, gains

    def favoured(self, states: list[int]) -> tuple[Sequence[int], Sequence[int], float] | None:
        if not (self._hotwords or isinstance(self._lm, BiasedLm)):
            return None
        self._expected |= {
            state: self._expected_tokens(state) for state in states if state not in self._expected
        }
        pairs = [(row, token) for row, state in enumerate(states) for token in self._expected[state]]
        return ([row for row, _ in pairs], [token for _, token in pairs], HEAD_START) if pairs else None

    def _expected_tokens(self, state: int) -> set[int]:
        history, match, word, _, _ = self._contexts[state]
        if self._hotwords:
            return self._hotwords.next_tokens(match, word)
        assert isinstance(self._lm, BiasedLm)
        spell, after = self._units.nearest_spelling, (self._closed.get(state) or self._close(state))[0]
        tokens = {token for following in self._lm.expected(after) for token in spell(following)[:1]}
        steps = (step for same in self._lm.expected(history) for step in self._units.steps(same))
        return tokens | {token for begun, token in steps if begun == word != ""}

    def finish(self, state: int) -> float:
        history, match, gain = self._close(state)
        return gain - match.credit + (self._weight * self._lm.end(history) if self._lm else 0.0)

    def _follow(self, arc: tuple[int, int]) -> tuple[int, float]:
        piece = self._pieces[arc[1]]
        if piece[0] == WORD_START:
            (history, match, gain), word = self._closed.get(arc[0]) or self._close(arc[0]), piece[1:]
        else:
            history, match, word, given, _ = self._contexts[arc[0]]
            gain, word = -given, word + piece
        estimate, answer = 0.0, None
        if word not in BARE_ONSETS:
            answer = self._lm.score(history, word) if self._lm else None
            log_prob = max(answer[0], ESTIMATE_FLOOR) if answer else 0.0
            estimate = self._weight * log_prob + self._bonus
            if self._hotwords and self._hotwords.expects(match, word):
                estimate += self._reward(word, log_prob)
        self._contexts.append((history, match, word, estimate, answer))
        self._arcs[arc] = result = (len(self._contexts) - 1, gain + estimate)
        return result

    def _close(self, state: int) -> tuple[State | None, Match, float]:
        """The context after the unfinished word, and the correction of its score."""
        history, match, word, given, answer = self._contexts[state]
        gain = -given
        if word:
            log_prob, history = answer or (self._lm.score(history, word) if self._lm else (0.0, None))
            gain += self._weight * log_prob + self._bonus
            if self._hotwords:
                match, earned = self._hotwords.advance(match, word, self._reward(word, log_prob))
                gain += earned
        self._closed[state] = result = (history, match, gain)
        return result

    def _reward(self, word: str, log_prob: float) -> float:
        """It grows with a long word, which must stay in the beam through many unlikely tokens."""
        return self._boost * max(1, len(word) / SYLLABLE_LETTERS) + self._weight * max(
            HOTWORD_FLOOR - log_prob, 0
        )
