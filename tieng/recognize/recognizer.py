"""From recordings to transcripts: the one way in for the command line, the stages and Python."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from tieng.audio.load import AudioError
from tieng.audio.pauses import Piece, split_at_pauses
from tieng.audio.source import Audio, audio_name, stream_source
from tieng.audio.speech import Detector, holds_speech, loud_shares, speech_probabilities
from tieng.cores import CORES
from tieng.decode.decoder import Decoder
from tieng.decode.runtime import Networks
from tieng.emotion.recognized import Recognized
from tieng.errors import TiengError, unknown_name
from tieng.lm.mixture import load_lm, mixed
from tieng.lm.query import LanguageModel
from tieng.model.folder import EMOTION, encoder_id, find_networks, read_description, read_lms, read_units
from tieng.model.hub import DEFAULT_MODEL, locate_model
from tieng.model.options import NEW_LM_SHARE, Method, Precision
from tieng.recognize.encoding import Work, encode_in_batches
from tieng.text.lines import read_lines
from tieng.transcript import Failure, Segment, Transcript, Word

if TYPE_CHECKING:
    from tieng.emotion.classifier import Classifier

Channels = Literal["mix", "split"]
# Words stand where the speech detector hears none only if there are so many, with this mean confidence.
SURE_WORDS, SURE_CONFIDENCE = 4, 0.6


@dataclass(frozen=True)
class Recognizer:
    """Make one with `load`. It may be used from several threads."""

    networks: Networks
    decoder: Decoder
    classifier: "Classifier | None"
    folder: Path
    threads: int
    verbatim: bool  # as in tieng.model.folder.Description
    detector: Detector

    @classmethod
    def load(
        cls,
        model: str | Path = DEFAULT_MODEL,
        *,
        lm: str | Path | None = None,
        lm_share: float = NEW_LM_SHARE,
        rescore_lm: str | Path | None = None,
        hotwords: str | Path | Sequence[str] | None = None,
        method: Method | None = None,
        beam: int | None = None,
        lm_weight: float | None = None,
        word_bonus: float | None = None,
        hotword_boost: float | None = None,
        precision: Precision = "int8",
        device: Literal["cpu", "cuda"] = "cpu",
        threads: int | None = None,
        emotion: bool = True,
    ) -> "Recognizer":
        """`model` is a folder, a short name or a Hugging Face id. Search settings default to the model's.

        `lm` is mixed with the model's own at `lm_share`; a share of 1 replaces it.
        """
        _check_choice("precision", precision, get_args(Precision))
        _check_choice("device", device, ("cpu", "cuda"))
        precision = "float" if device == "cuda" else precision  # the int8 operators are CPU-only
        folder = locate_model(model, precision)
        description, paths, units = (
            read_description(folder),
            find_networks(folder, precision),
            read_units(folder),
        )
        options = description.search.changed(
            method=method, beam=beam, lm_weight=lm_weight, word_bonus=word_bonus, hotword_boost=hotword_boost
        )
        if options.method == "greedy" and (hotwords or rescore_lm):
            raise TiengError("greedy search cannot use hotwords or a rescoring LM; choose another method")
        networks = Networks(*paths, device, not description.verbatim, threads or CORES)
        if isinstance(networks.units, int) and networks.units != len(units):
            raise TiengError(
                f"{folder}: the joiner has {networks.units} units but the token table {len(units)}"
            )
        if not 0 <= lm_share <= 1:
            raise TiengError(f"the share of the added LM must be from 0 to 1, not {lm_share}")
        first = load_lm(mixed(read_lms(folder), Path(lm), lm_share) if lm else read_lms(folder))
        second = LanguageModel(Path(rescore_lm)) if rescore_lm else None
        decoder = Decoder(
            networks, units, options, first, second, None, description.confidence, description.tone_style
        )
        if hotwords:
            from tieng.decode.hotwords import Hotwords

            lines = read_lines(Path(hotwords)) if isinstance(hotwords, str | Path) else hotwords
            decoder = replace(decoder, hotwords=Hotwords(lines, units))
        classifier = None
        if emotion and (folder / EMOTION).is_dir():
            from tieng.emotion.classifier import Classifier

            classifier = Classifier.load(folder / EMOTION, encoder_id(folder))
        detector = loud_shares if description.built_from.get("closed_track") else speech_probabilities
        return cls(networks, decoder, classifier, folder, threads or CORES, description.verbatim, detector)

    @property
    def encoder_id(self) -> str:
        return encoder_id(self.folder)

    def transcribe(
        self, audio: Audio, *, channels: Channels = "mix", sample_rate: int | None = None
    ) -> Transcript:
        """`audio` is a path, a file's bytes, an open file, or samples at `sample_rate` (16 kHz if not given).

        Raises TiengError if it cannot be read.
        """
        [result] = self.transcribe_many([audio], channels=channels, sample_rate=sample_rate)
        if isinstance(result, Failure):
            raise AudioError(result.reason)
        return result

    def transcribe_many(
        self, audios: Iterable[Audio], *, channels: Channels = "mix", sample_rate: int | None = None
    ) -> Iterator[Transcript | Failure]:
        """One result for each, in order. Several times faster than `transcribe` in a loop."""
        if isinstance(audios, str | bytes | Path) or hasattr(audios, "read"):
            raise TiengError("transcribe_many takes a list of recordings; give a single one to transcribe")
        named = ((audio_name(audio), audio) for audio in audios)
        return self.transcribe_named(named, channels=channels, sample_rate=sample_rate)

    def transcribe_named(
        self,
        recordings: Iterable[tuple[str, Audio | AudioError]],
        *,
        channels: Channels = "mix",
        sample_rate: int | None = None,
    ) -> Iterator[Transcript | Failure]:
        _check_choice("channels", channels, get_args(Channels))
        segments: list[Segment] = []
        for batch in self._batches(
            _cut(recordings, self.detector, channels == "split", sample_rate), self.classifier is not None
        ):
            found = iter(self._segments([work for work in batch if work.piece]))
            for work in batch:
                if work.piece:
                    segments.append(next(found))
                else:
                    yield (
                        Failure(work.name, work.error)
                        if work.error
                        else self._transcript(work.name, segments)
                    )
                    segments = []

    def encode(self, clips: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """For each clip, the encoder's output for each of its pieces."""
        outputs = []
        for batch in self._batches(_cut((("", clip) for clip in clips), self.detector, False), False):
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
        spoken = [item.output for _, item in done if item.voiced.any()]
        hypotheses = iter(self.decoder.search(spoken) if spoken else ())
        results = []
        for piece, item in done:
            words: tuple[Word, ...] = ()
            if item.voiced.any():
                words = self.decoder.words(next(hypotheses), item.voiced, item.lead, piece.start)
            if words and not (
                self.verbatim or _are_sure(words) or holds_speech(piece.samples, self.detector)
            ):
                words = ()
            results.append((words, item.heard and replace(item.heard, words=words)))
        return results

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

    def _transcript(self, name: str, pieces: Sequence[Segment]) -> Transcript:
        """Pieces without words are dropped, and the rest are trimmed to their words."""
        spoken = [
            replace(item, start=item.words[0].start, end=item.words[-1].end) for item in pieces if item.words
        ]
        spoken.sort(key=lambda segment: (segment.start, segment.channel))
        transcript = Transcript(name, max((piece.end for piece in pieces), default=0.0), tuple(spoken))
        if not self.classifier or not pieces:
            return transcript
        counted = spoken or pieces
        chances = [segment.negative_probability or 0.0 for segment in counted]
        chance = float(
            np.average(chances, weights=[segment.end - segment.start + 0.01 for segment in counted])
        )
        return replace(
            transcript, emotion=self.classifier.label(chance), negative_probability=round(chance, 4)
        )


def _are_sure(words: Sequence[Word]) -> bool:
    return len(words) >= SURE_WORDS and sum(word.confidence for word in words) >= SURE_CONFIDENCE * len(words)


def _cut(
    recordings: Iterable[tuple[str, Audio | AudioError]],
    detector: Detector,
    split_channels: bool,
    sample_rate: int | None = None,
) -> Iterator[Work]:
    for name, audio in recordings:
        try:
            if isinstance(audio, AudioError):
                raise audio
            blocks = stream_source(audio, sample_rate=sample_rate, split_channels=split_channels)
            for piece in split_at_pauses(blocks, detector):
                yield Work(name, piece)
            yield Work(name)
        except AudioError as error:
            yield Work(name, error=str(error))


def _check_choice(kind: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise unknown_name(kind, str(value), choices)
