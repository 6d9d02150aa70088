"""The back end for Zipformer transducers, ours and other publishers'."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any, Self

import numpy as np

from tieng.audio.pauses import Piece
from tieng.audio.speech import holds_speech, loud_shares, speech_probabilities
from tieng.decode.decoder import Decoder
from tieng.decode.runtime import Networks
from tieng.emotion.recognized import Recognized
from tieng.errors import TiengError
from tieng.lm.mixture import load_lm, mixed
from tieng.lm.query import LanguageModel
from tieng.model.folder import (
    EMOTION,
    encoder_id,
    find_networks,
    read_description,
    read_lms,
    read_units,
    require_transducer,
)
from tieng.recognize.encoding import Work, encode_in_batches
from tieng.recognize.recognizer import LoadOptions, Recognizer, cut_recordings
from tieng.text.lines import read_lines
from tieng.transcript import Segment, Word

# Words stand where the speech detector hears none only if there are so many, with this mean confidence.
SURE_WORDS, SURE_CONFIDENCE = 4, 0.6
CLEAR_SPEECH = 0.85  # the probability that the detector must reach for less confident words


def load_transducer(model: str | Path, **options: Any) -> "Transducer":
    """`Recognizer.load`, for work that needs the encoder or the search."""
    recognizer = Recognizer.load(model, **options)
    require_transducer(recognizer.folder, str(model), "This")
    assert isinstance(recognizer, Transducer)
    return recognizer


@dataclass(frozen=True, kw_only=True)
class Transducer(Recognizer):
    networks: Networks
    decoder: Decoder
    threads: int
    verbatim: bool  # as in tieng.model.folder.Description

    @classmethod
    def open(cls, folder: Path, given: LoadOptions) -> Self:
        description, units = read_description(folder), read_units(folder)
        options = description.search.changed(
            method=given.method,
            beam=given.beam,
            lm_weight=given.lm_weight,
            word_bonus=given.word_bonus,
            hotword_boost=given.hotword_boost,
        )
        if options.method == "greedy" and (given.hotwords or given.rescore_lm):
            raise TiengError("greedy search cannot use hotwords or a rescoring LM; choose another method")
        paths = find_networks(folder, given.precision)
        networks = Networks(*paths, given.device, not description.verbatim, given.threads)
        if isinstance(networks.units, int) and networks.units != len(units):
            raise TiengError(
                f"{folder}: the joiner has {networks.units} units but the token table {len(units)}"
            )
        if not 0 <= given.lm_share <= 1:
            raise TiengError(f"the share of the added LM must be from 0 to 1, not {given.lm_share}")
        lms = read_lms(folder)
        first = load_lm(mixed(lms, Path(given.lm), given.lm_share) if given.lm else lms)
        second = LanguageModel(Path(given.rescore_lm)) if given.rescore_lm else None
        decoder = Decoder(
            networks, units, options, first, second, None, description.confidence, description.tone_style
        )
        if hotwords := given.hotwords:
            from tieng.decode.hotwords import Hotwords

            lines = read_lines(Path(hotwords)) if isinstance(hotwords, str | Path) else hotwords
            decoder = replace(decoder, hotwords=Hotwords(lines, units))
        classifier = None
        if given.emotion and (folder / EMOTION).is_dir():
            from tieng.emotion.classifier import Classifier

            classifier = Classifier.load(folder / EMOTION, encoder_id(folder))
        return cls(
            folder=folder,
            classifier=classifier,
            detector=loud_shares if description.built_from.get("closed_track") else speech_probabilities,
            networks=networks,
            decoder=decoder,
            threads=given.threads,
            verbatim=description.verbatim,
        )

    @property
    def encoder_id(self) -> str:
        return encoder_id(self.folder)

    def recognize(self, works: Iterable[Work]) -> Iterator[Segment | Work]:
        for batch in self._batches(works, self.classifier is not None):
            found = iter(self._segments([work for work in batch if work.piece]))
            yield from (next(found) if work.piece else work for work in batch)

    def encode(self, clips: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """For each clip, the encoder's output for each of its pieces."""
        outputs = []
        for batch in self._batches(
            cut_recordings((("", clip) for clip in clips), self.detector, False), False
        ):
            for work in batch:
                if work.piece:
                    outputs += [work.encoded.output] if len(work.encoded.output) else []
                else:
                    yield outputs
                    outputs = []

    def hear(self, clips: Sequence[np.ndarray]) -> list[Recognized]:
        """What the emotion classifier learns from. Each clip is taken whole."""
        heard = []
        for batch in self._batches((Work("", Piece(1, 0.0, clip)) for clip in clips), True):
            heard += [item for _, item in self._search(batch) if item]
        return heard

    def _batches(self, works: Iterable[Work], listen: bool) -> Iterator[list[Work]]:
        return encode_in_batches(self.networks, works, listen, not self.verbatim, self.threads)

    def _search(self, works: Sequence[Work]) -> list[tuple[tuple[Word, ...], Recognized | None]]:
        done = [(work.piece, work.encoded) for work in works if work.piece]
        spoken = [work for work in works if work.piece and work.encoded.voiced.any()]
        outputs, scripts = [work.encoded.output for work in spoken], [work.script for work in spoken]
        hypotheses = iter(self.decoder.search(outputs, scripts) if spoken else ())
        results = []
        for piece, item in done:
            words: tuple[Word, ...] = ()
            if item.voiced.any():
                words = self.decoder.words(next(hypotheses), item.voiced, item.lead, piece.start)
            if words and not (self.verbatim or self._are_speech(words, piece)):
                words = ()
            results.append((words, item.heard and replace(item.heard, words=words)))
        return results

    def _are_speech(self, words: Sequence[Word], piece: Piece) -> bool:
        if fmean(word.confidence for word in words) < SURE_CONFIDENCE:
            return holds_speech(piece.samples, self.detector, CLEAR_SPEECH)
        return len(words) >= SURE_WORDS or holds_speech(piece.samples, self.detector)

    def _segments(self, works: Sequence[Work]) -> list[Segment]:
        results, pieces = self._search(works), [work.piece for work in works if work.piece]
        segments = [
            Segment(piece.channel, round(piece.start, 3), round(piece.end, 3), words)
            for piece, (words, _) in zip(pieces, results, strict=True)
        ]
        if not (classifier := self.classifier) or not works:
            return segments
        described = [
            classifier.describe(heard, work.name)
            for work, (_, heard) in zip(works, results, strict=True)
            if heard
        ]
        return [
            replace(segment, emotion=classifier.label(chance), negative_probability=round(float(chance), 4))
            for segment, chance in zip(segments, classifier.predict(described), strict=True)
        ]
