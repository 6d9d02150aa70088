"""From encoder output to words."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tieng.decode.confidence import confidences, evidence
from tieng.decode.fusion import Fusion
from tieng.decode.hotwords import Hotwords
from tieng.decode.rescore import rescore
from tieng.decode.search import Heads, Hypothesis, beam_search, greedy_search
from tieng.decode.timing import word_times
from tieng.lm.query import WordScorer
from tieng.lm.script import BiasedLm, Script
from tieng.model.options import SearchOptions
from tieng.text.syllable import ToneStyle, restyle
from tieng.text.units import WORD_START, Units
from tieng.transcript import Word

# How far below the best an extension may be, before its LM score, and still be tried. It grows with the beam.
MARGIN, MARGIN_PER_DOUBLING, HOTWORD_MARGIN = 1.5, 1.5, 4.5
# The search for a known text leans on it, and tries words that sound less likely.
SCRIPTED, SCRIPTED_MARGIN = SearchOptions(beam=12, lm_weight=1.0, word_bonus=3.0), 10.0


@dataclass(frozen=True)
class Decoder:
    heads: Heads
    units: Units
    options: SearchOptions
    lm: WordScorer | None = None
    rescore_lm: WordScorer | None = None
    hotwords: Hotwords | None = None
    confidence: Sequence[float] | None = None
    tone_style: ToneStyle = "hoà"

    def search(
        self, encoded: Sequence[np.ndarray], scripts: Sequence[Script | None] = ()
    ) -> list[Hypothesis]:
        """`scripts` hold what each piece is expected to say."""
        options, units = self.options, self.units
        if any(scripts):
            biased = BiasedLm(self.lm)
            fusion = Fusion(units, biased, None, SCRIPTED, list(map(biased.start_of, scripts)))
            lists = beam_search(self.heads, encoded, units.tags, fusion, SCRIPTED.beam, SCRIPTED_MARGIN)
            return list(map(next, lists))
        if options.method == "greedy":
            return greedy_search(self.heads, encoded, units.tags)
        first = self.lm if options.method == "fusion" else None
        second = self.rescore_lm or (self.lm if options.method == "rescore" else None)
        fusion = Fusion(units, first, self.hotwords, options)
        internal = options.lm_weight * options.internal_lm_share if first else 0
        margin = MARGIN + MARGIN_PER_DOUBLING * np.log2(options.beam) + HOTWORD_MARGIN * bool(self.hotwords)
        lists = beam_search(self.heads, encoded, units.tags, fusion, options.beam, margin, internal)
        return [rescore(best, units, first, second, options) if second else next(best) for best in lists]

    def words(self, hypothesis: Hypothesis, voiced: np.ndarray, lead: int, offset: float) -> tuple[Word, ...]:
        texts, spans = self._split(hypothesis)
        times = word_times([hypothesis.frames[span] for span in spans], voiced, lead)
        sure = confidences(self._evidence(hypothesis, texts, spans), self.confidence).tolist()
        words = tuple(
            Word(
                restyle(text, self.tone_style),
                round(offset + start, 2),
                round(offset + end, 2),
                round(chance, 3),
            )
            for text, (start, end), chance in zip(texts, times, sure, strict=True)
        )
        return self.hotwords.as_written(words) if self.hotwords else words

    def evidence(self, hypothesis: Hypothesis) -> np.ndarray:
        return self._evidence(hypothesis, *self._split(hypothesis))

    def _evidence(self, hypothesis: Hypothesis, texts: list[str], spans: list[slice]) -> np.ndarray:
        acoustic = [sum(hypothesis.log_probs[span]) for span in spans]
        return evidence(acoustic, self.lm.sentence(texts) if self.lm else None)

    def _split(self, hypothesis: Hypothesis) -> tuple[list[str], list[slice]]:
        """The words, and which tokens spell each."""
        pieces = [self.units.pieces[token] for token in hypothesis.tokens]
        starts = [index for index, piece in enumerate(pieces) if not index or piece[0] == WORD_START]
        spans = (slice(start, end) for start, end in zip(starts, [*starts[1:], len(pieces)], strict=False))
        words = [(text, span) for span in spans if (text := "".join(pieces[span]).replace(WORD_START, ""))]
        return [text for text, _ in words], [span for _, span in words]
