"""A system's output in any of the formats txt, tsv, ctm and json, with whatever that format holds."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tieng.errors import TiengError
from tieng.formats.emotions import check_emotion_names, load_emotion_names, map_emotion
from tieng.formats.labels import read_labels
from tieng.formats.nist import nist_format, read_ctm
from tieng.formats.writers import read_jsonl, vlsp_spelling
from tieng.text.lines import read_lines
from tieng.text.normalize import normalize
from tieng.text.syllable import fold_spelling
from tieng.transcript import Transcript


@dataclass(frozen=True)
class Vote:
    """A word of one system. Plain text has neither times nor confidences."""

    text: str
    span: tuple[float, float] | None = None
    confidence: float | None = None

    @property
    def key(self) -> str:
        return fold_spelling(self.text)


@dataclass(frozen=True)
class Answer:
    """What one system says of one recording."""

    name: str
    channels: dict[int, list[Vote]] | None  # None if it gives an emotion alone
    emotion: str | None = None
    negative_probability: float | None = None
    duration: float = 0.0


def read_answers(path: Path) -> list[Answer]:
    lines = list(read_lines(path, prose=False))
    if (form := nist_format(path, lines)) == "stm":
        raise TiengError(f"{path} is an STM reference; a hypothesis is txt, tsv, ctm or json output")
    if form:
        return [
            Answer(
                name,
                _by_channel(
                    (_number(w.channel), w.text, w.start, w.start + w.duration, w.confidence) for w in words
                ),
            )
            for name, words in read_ctm(path, lines).items()
        ]
    if '"segments"' in next(filter(str.strip, lines), ""):
        return list(map(answer_of, read_jsonl(path, lines)))
    labels, names = read_labels(path, lines), load_emotion_names()
    check_emotion_names({label.emotion for label in labels}, names, path)
    return [
        Answer(
            label.name,
            None if label.text is None else {1: list(map(Vote, normalize(label.text).split()))},
            map_emotion(label.emotion, names),
        )
        for label in labels
    ]


def answer_of(transcript: Transcript) -> Answer:
    words = (
        (part.channel, word.text, word.start, word.end, word.confidence)
        for part in transcript.segments
        for word in part.words
    )
    emotion = transcript.emotion, transcript.negative_probability
    return Answer(transcript.name, _by_channel(words), *emotion, transcript.duration)


def _by_channel(words: Iterable[tuple]) -> dict[int, list[Vote]]:
    channels: dict[int, list[Vote]] = {}
    for channel, text, start, end, confidence in words:
        channels.setdefault(channel, []).extend(
            Vote(part, (start, end), confidence) for part in vlsp_spelling(text).split()
        )
    return channels


def _number(channel: str) -> int:
    return int(channel) if channel.isdecimal() else 1
