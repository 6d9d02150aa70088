"""From recordings to transcripts: the one way in for the command line, the stages and Python."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from threadpoolctl import ThreadpoolController

from tieng.audio.fbank import fbank
from tieng.audio.load import AudioError, lift_quiet
from tieng.audio.pauses import Piece, split_at_pauses, voiced_frames
from tieng.audio.source import Audio, audio_name, stream_source
from tieng.cores import CORES
from tieng.decode.decoder import Decoder
from tieng.decode.runtime import Networks
from tieng.emotion.recognized import Recognized
from tieng.errors import TiengError, unknown_name
from tieng.lm.query import LanguageModel
from tieng.model.folder import EMOTION, LM, encoder_id, find_networks, read_description, read_units
from tieng.model.hub import DEFAULT_MODEL, locate_model
from tieng.model.options import Method, Precision
from tieng.recognize.work_queue import WorkQueue
from tieng.text.lines import read_lines
from tieng.transcript import Failure, Segment, Transcript, Word

if TYPE_CHECKING:
    from tieng.emotion.classifier import Classifier

Channels = Literal["mix", "split"]
# Pieces are searched together, which spreads the cost of each frame's step over many of them.
BATCH_SECONDS, BATCH_PIECES = 300, 96


@dataclass(frozen=True)
class _Encoded:
    output: np.ndarray  # (T, joiner_dim)
    voiced: np.ndarray
    heard: Recognized | None  # still without its words


@dataclass(frozen=True)
class _Work:
    """A piece on its way through the encoder; or, without one, the end of a recording."""

    name: str
    piece: Piece | None = None
    encoded: Future[_Encoded] | None = None
    error: str | None = None


@dataclass(frozen=True)
class Recognizer:
    """Make one with `load`. It may be used from several threads."""

    networks: Networks
    decoder: Decoder
    classifier: "Classifier | None"
    folder: Path
    threads: int

    @classmethod
    def load(
        cls,
        model: str | Path = DEFAULT_MODEL,
        *,
        lm: str | Path | None = None,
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
        """`model` is a folder, a short name or a Hugging Face id. Search settings default to the model's."""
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
        networks = Networks(*paths, device)
        if isinstance(networks.units, int) and networks.units != len(units):
            raise TiengError(
                f"{folder}: the joiner has {networks.units} units but the token table {len(units)}"
            )
        lm = lm or (folder / LM if (folder / LM).exists() else None)
        first, second = (LanguageModel(Path(path)) if path else None for path in (lm, rescore_lm))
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
        return cls(networks, decoder, classifier, folder, threads or CORES)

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
            _cut(recordings, channels == "split", sample_rate), self.classifier is not None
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
        for batch in self._batches(_cut((("", clip) for clip in clips), False), False):
            for work in batch:
                if work.encoded:
                    outputs.append(work.encoded.result().output)
                else:
                    yield outputs
                    outputs = []

    def hear(self, clips: Sequence[np.ndarray]) -> list[Recognized]:
        """What the emotion classifier learns from. Each clip is taken whole."""
        heard = []
        for batch in self._batches((_Work("", Piece(1, 0.0, clip)) for clip in clips), True):
            heard += [item for _, item in self._search(batch) if item]
        return heard

    def _batches(self, works: Iterable[_Work], listen: bool) -> Iterator[list[_Work]]:
        """While the caller searches one batch, the threads encode the next."""
        ready: deque[list[_Work]] = deque([[]])
        seconds, pieces = 0.0, 0
        with _BLAS.limit(limits=1), WorkQueue(self.threads) as queue:
            for work in works:
                if work.piece:
                    seconds, pieces = seconds + work.piece.end - work.piece.start, pieces + 1
                    samples = lift_quiet(work.piece.samples)
                    task = partial(self._encode, samples, fbank(samples), voiced_frames(samples), listen)
                    work = replace(work, encoded=queue.submit(task))
                ready[-1].append(work)
                if seconds >= BATCH_SECONDS or pieces >= BATCH_PIECES:
                    if len(ready) > 1:
                        yield _awaited(ready.popleft(), queue)
                    ready.append([])
                    seconds, pieces = 0.0, 0
            yield from (_awaited(batch, queue) for batch in ready)

    def _encode(
        self, samples: np.ndarray, features: np.ndarray, voiced: np.ndarray, listen: bool
    ) -> _Encoded:
        output, layers = self.networks.encode(features, listen)
        return _Encoded(output, voiced, Recognized(samples, features, layers, ()) if listen else None)

    def _search(self, works: Sequence[_Work]) -> list[tuple[tuple[Word, ...], Recognized | None]]:
        done = [(work.piece, work.encoded.result()) for work in works if work.piece and work.encoded]
        spoken = [item.output for _, item in done if item.voiced.any()]
        hypotheses = iter(self.decoder.search(spoken) if spoken else ())
        results = []
        for piece, item in done:
            words = (
                self.decoder.words(next(hypotheses), item.voiced, piece.start) if item.voiced.any() else ()
            )
            results.append((words, item.heard and replace(item.heard, words=words)))
        return results

    def _segments(self, works: Sequence[_Work]) -> list[Segment]:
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


# Filter banks multiply small matrices, for which BLAS threads would only fight the encoder's.
_BLAS = ThreadpoolController().select(user_api="blas")


def _awaited(batch: list[_Work], queue: WorkQueue) -> list[_Work]:
    queue.help_with([work.encoded for work in batch if work.encoded])
    return batch


def _cut(
    recordings: Iterable[tuple[str, Audio | AudioError]], split_channels: bool, sample_rate: int | None = None
) -> Iterator[_Work]:
    for name, audio in recordings:
        try:
            if isinstance(audio, AudioError):
                raise audio
            blocks = stream_source(audio, sample_rate=sample_rate, split_channels=split_channels)
            for piece in split_at_pauses(blocks):
                yield _Work(name, piece)
            yield _Work(name)
        except AudioError as error:
            yield _Work(name, error=str(error))


def _check_choice(kind: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise unknown_name(kind, str(value), choices)
