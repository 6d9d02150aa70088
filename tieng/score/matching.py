"""Reading a reference and a hypothesis, and lining them up utterance by utterance."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from tieng.audio.names import utterance_key
from tieng.errors import TiengError
from tieng.formats.emotions import check_emotion_names, load_emotion_names, map_emotion
from tieng.formats.labels import Label, read_labels
from tieng.formats.nist import TimedText, TimedWord, ctm_id, nist_format, read_ctm, read_stm
from tieng.text.lines import read_lines

NAMES_SHOWN = 5


@dataclass(frozen=True)
class Matched:
    """Lists with one entry per utterance of the reference. Emotions are VLSP classes, or None."""

    labels: list[Label]
    true_emotions: list[str | None]
    texts: list[str | None]  # of the hypothesis, as are the emotions
    emotions: list[str | None]
    missing: list[str]  # names of the reference's files that the hypothesis lacks
    spans: list[tuple[float, float]] = field(default_factory=list)  # seconds, for the segments of an STM
    notes: list[str] = field(default_factory=list)


def some(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    rest = len(names) - NAMES_SHOWN
    return ", ".join(name[:80] for name in names[:NAMES_SHOWN]) + (f" and {rest:,} more" if rest > 0 else "")


@dataclass(frozen=True)
class ScoredFile:
    """A reference or a hypothesis. It is read once, since it may be a pipe."""

    path: Path
    lines: list[str]

    @classmethod
    def read(cls, path: Path) -> "ScoredFile":
        return cls(path, list(read_lines(path, prose=False)))


def match(said: ScoredFile, heard: ScoredFile, emotion_names: Mapping[str, str] | None = None) -> Matched:
    reference, hypothesis = said.path, heard.path
    said_format, heard_format = nist_format(reference, said.lines), nist_format(hypothesis, heard.lines)
    if said_format == "ctm" or heard_format == "stm":
        raise TiengError(
            f"{reference if said_format == 'ctm' else hypothesis} is in the wrong place: the reference comes "
            "first and may be STM, the hypothesis comes second and may be CTM"
        )
    if said_format and heard_format:
        return _match_segments(
            read_stm(reference, said.lines), read_ctm(hypothesis, heard.lines), reference, hypothesis
        )
    notes = []
    if said_format:
        labels = [_whole_recording(reference, *file) for file in read_stm(reference, said.lines).items()]
        notes.append("the hypothesis has no times, so each recording of the STM is scored in one piece")
    else:
        labels = read_labels(reference, said.lines)
    if heard_format:
        files = read_ctm(hypothesis, heard.lines)
        answers = [Label(file, _in_time_order(words)) for file, words in files.items()]
    else:
        answers = read_labels(hypothesis, heard.lines)
    places = _pair(labels, answers, reference, hypothesis, nist=bool(said_format or heard_format))
    names = emotion_names or load_emotion_names()
    texts, emotions = [answer.text for answer in answers], _emotions(answers, names, hypothesis)
    return Matched(
        labels,
        _emotions(labels, names, reference),
        [None if place is None else texts[place] for place in places],
        [None if place is None else emotions[place] for place in places],
        [label.name for label, place in zip(labels, places, strict=True) if place is None],
        notes=notes,
    )


def _whole_recording(reference: Path, file: str, segments: list[TimedText]) -> Label:
    if any(segment.text is None for segment in segments):
        raise TiengError(f"{reference} leaves stretches of '{file}' unscored, which needs a CTM's word times")
    speakers = {segment.speaker for segment in segments if segment.text}
    return Label(file, _in_time_order(segments), speaker=speakers.pop() if len(speakers) == 1 else None)


def _in_time_order(pieces: Sequence[TimedText] | Sequence[TimedWord]) -> str:
    timed = [(piece.start, piece.text or "") for piece in pieces]
    return " ".join(text for _, text in sorted(timed, key=lambda piece: piece[0]))


def _emotions(labels: list[Label], names: Mapping[str, str], path: Path) -> list[str | None]:
    written = {label.emotion for label in labels}
    check_emotion_names(written, names, path)
    classes = {name: map_emotion(name, names) for name in written}
    return [classes[label.emotion] for label in labels]


def _pair(
    labels: list[Label], answers: list[Label], reference: Path, hypothesis: Path, *, nist: bool
) -> list[int | None]:
    """For each label, where its answer stands."""
    said, heard = ([utterance_key(row.name) for row in rows] for rows in (labels, answers))
    if nist and not set(heard) <= set(said):  # one side has had its names made fit for CTM
        said, heard = ([ctm_id(row.name) for row in rows] for rows in (labels, answers))
    known, places = _index(said, labels, reference), _index(heard, answers, hypothesis)
    if known.keys().isdisjoint(places):
        raise TiengError(
            f"{reference} and {hypothesis} have no names in common: the first has "
            f"{some(said) or 'none'}, the second {some(heard) or 'none'}"
        )
    _refuse_extra([key for key in heard if key not in known], reference, hypothesis)
    return [places.get(key) for key in said]


def _index(keys: list[str], rows: list[Label], path: Path) -> dict[str, int]:
    places = {key: place for place, key in enumerate(keys)}
    if len(places) < len(keys):
        first = next(place for place, key in enumerate(keys) if places[key] != place)
        both = (rows[first], rows[places[keys[first]]])
        where = " and ".join(f"'{row.name}'" + (f" (line {row.line})" if row.line else "") for row in both)
        raise TiengError(f"{path}: duplicate name '{keys[first]}', from {where}; remove or rename one")
    return places


def _refuse_extra(names: Collection[str], reference: Path, hypothesis: Path) -> None:
    if names:
        raise TiengError(
            f"{hypothesis} has extra names that are not in {reference}: {some(sorted(names))}; "
            "remove them, or check that this is the right reference"
        )


def _match_segments(
    said: dict[str, list[TimedText]], heard: dict[str, list[TimedWord]], reference: Path, hypothesis: Path
) -> Matched:
    places = _pair(list(map(Label, said)), list(map(Label, heard)), reference, hypothesis, nist=True)
    answers = list(heard.values())
    labels, spans, missing = [], [], []
    texts: list[str | None] = []
    for (file, segments), place in zip(said.items(), places, strict=True):
        if place is None:
            missing.append(file)
        words = [] if place is None else answers[place]
        channels = {channel: list(group) for channel, group in groupby(words, lambda word: word.channel)}
        for channel, group in groupby(segments, lambda segment: segment.channel):
            for segment, text in _share_out(list(group), channels.pop(channel, [])):
                if segment.text is not None:
                    labels.append(Label(file, segment.text, speaker=segment.speaker))
                    spans.append((segment.start, segment.end))
                    texts.append(text)
        _refuse_extra([f"{file} channel {channel}" for channel in channels], reference, hypothesis)
    return Matched(labels, [None] * len(labels), texts, [None] * len(labels), missing, spans)


def _share_out(segments: list[TimedText], words: list[TimedWord]) -> Iterator[tuple[TimedText, str]]:
    """As in sclite, a segment takes the next words whose middle lies before its end; the last, the rest."""
    taken = 0
    for segment in segments:
        # sclite keeps a segment's end in single precision, which decides for a word centred on it.
        end = np.inf if segment is segments[-1] else float(np.float32(segment.end))
        first = taken
        while taken < len(words) and words[taken].start + words[taken].duration / 2 < end:
            taken += 1
        yield segment, " ".join(word.text for word in words[first:taken])
