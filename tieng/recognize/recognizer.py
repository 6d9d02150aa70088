"""From recordings to transcripts: the one way in for the command line, the stages and Python."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np

from tieng.audio.load import AudioError
from tieng.audio.pauses import split_at_pauses
from tieng.audio.source import Audio, audio_name, stream_source
from tieng.audio.speech import Detector
from tieng.cores import CORES
from tieng.errors import TiengError, unknown_name
from tieng.lm.script import Script
from tieng.model.folder import family_of
from tieng.model.hub import DEFAULT_MODEL, locate_model
from tieng.model.options import NEW_LM_SHARE, Device, Method, Precision
from tieng.recognize.encoding import Work
from tieng.transcript import Failure, Segment, Transcript

if TYPE_CHECKING:
    from tieng.emotion.classifier import Classifier

Channels = Literal["mix", "split"]


@dataclass(frozen=True, kw_only=True)
class LoadOptions:
    """Search settings default to the model's. `lm` is mixed into its own LM at `lm_share`."""

    lm: str | Path | None = None
    lm_share: float = NEW_LM_SHARE
    rescore_lm: str | Path | None = None
    hotwords: str | Path | Sequence[str] | None = None
    method: Method | None = None
    beam: int | None = None
    lm_weight: float | None = None
    word_bonus: float | None = None
    hotword_boost: float | None = None
    precision: Precision = "int8"
    device: Device = "cpu"
    threads: int = CORES
    emotion: bool = True


@dataclass(frozen=True, kw_only=True)
class Recognizer(ABC):
    """Make one with `load`, which picks the back end for the model. It may be used from several threads."""

    folder: Path
    detector: Detector
    classifier: "Classifier | None" = None

    @staticmethod
    def load(model: str | Path = DEFAULT_MODEL, **options: Any) -> "Recognizer":
        """`model` is a folder, a short name or a Hugging Face id. `options` are the fields of LoadOptions."""
        options["threads"] = options.get("threads") or CORES
        given = LoadOptions(**options)
        _check_choice("precision", given.precision, get_args(Precision))
        _check_choice("device", given.device, get_args(Device))
        if given.device == "cuda":  # the int8 operators are CPU-only
            given = replace(given, precision="float")
        match family_of(folder := locate_model(model, given.precision)):
            case "whisper":
                from tieng.recognize.whisper import Whisper

                return Whisper.open(folder, given)
            case "ctc":
                from tieng.recognize.ctc import Ctc

                return Ctc.open(folder, given)
        from tieng.recognize.transducer import Transducer

        return Transducer.open(folder, given)

    @abstractmethod
    def recognize(self, works: Iterable[Work]) -> Iterator[Segment | Work]:
        """In order: a segment for each piece, and each end of a recording as it came."""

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
        """One result for each, in order. Faster than `transcribe` in a loop."""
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
        scripts: Mapping[str, Script] | None = None,
    ) -> Iterator[Transcript | Failure]:
        """`scripts` holds, by name, what a recording is expected to say. A transducer's search favours it."""
        _check_choice("channels", channels, get_args(Channels))
        works = cut_recordings(recordings, self.detector, channels == "split", sample_rate, scripts)
        segments: list[Segment] = []
        for item in self.recognize(works):
            if isinstance(item, Segment):
                segments.append(item)
            else:
                yield Failure(item.name, item.error) if item.error else self._transcript(item.name, segments)
                segments = []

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


def cut_recordings(
    recordings: Iterable[tuple[str, Audio | AudioError]],
    detector: Detector,
    split_channels: bool,
    sample_rate: int | None = None,
    scripts: Mapping[str, Script] | None = None,
) -> Iterator[Work]:
    for name, audio in recordings:
        try:
            if isinstance(audio, AudioError):
                raise audio
            blocks = stream_source(audio, sample_rate=sample_rate, split_channels=split_channels)
            for piece in split_at_pauses(blocks, detector):
                yield Work(name, piece, script=(scripts or {}).get(name))
            yield Work(name)
        except AudioError as error:
            yield Work(name, error=str(error))


def _check_choice(kind: str, value: Any, choices: Sequence[str]) -> None:
    if value not in choices:
        raise unknown_name(kind, str(value), choices)
