"""Words in subtitles that can be read: two short lines at most, cut at pauses, and on screen long enough."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

from tieng.transcript import Transcript, Word

LINE_CHARACTERS = 42
MIN_SECONDS, MAX_SECONDS = 1.0, 7.0
CHARACTERS_PER_SECOND = 17  # a usual reading speed
BALANCE_SECONDS = 1.0  # a cut at the very edge needs a pause this much longer than one in the middle


@dataclass(frozen=True)
class Cue:
    start: float
    end: float
    text: str


def cues(transcript: Transcript) -> list[Cue]:
    """In order of time. Where there are several channels, each cue names its own."""
    segments = sorted((item for item in transcript.segments if item.words), key=lambda item: item.channel)
    has_channels = len({segment.channel for segment in segments}) > 1
    found = []
    for channel, own in groupby(segments, lambda segment: segment.channel):
        label = [f"[{channel}]"] * has_channels
        groups = [group for segment in own for group in _groups(segment.words, label)]
        limits = [*(group[0].start for group in groups[1:]), transcript.duration]
        for words, limit in zip(groups, limits, strict=True):
            text = "\n".join(_lines(words, label))
            read = words[0].start + min(max(MIN_SECONDS, len(text) / CHARACTERS_PER_SECOND), MAX_SECONDS)
            found.append(Cue(words[0].start, max(words[-1].end, min(read, limit)), text))
    return sorted(found, key=lambda cue: cue.start)


def _groups(words: Sequence[Word], label: list[str]) -> Iterator[Sequence[Word]]:
    is_brief = words[-1].end - words[0].start <= MAX_SECONDS
    if len(words) == 1 or (is_brief and max(map(len, _lines(words, label))) <= LINE_CHARACTERS):
        yield words
        return
    pauses = [after.start - before.end for before, after in pairwise(words)]
    cut = max(
        range(1, len(words)), key=lambda at: pauses[at - 1] - BALANCE_SECONDS * abs(2 * at / len(words) - 1)
    )
    yield from _groups(words[:cut], label)
    yield from _groups(words[cut:], label)


def _lines(words: Sequence[Word], label: list[str]) -> list[str]:
    """One line, or two of about equal length."""
    text = " ".join([*label, *(word.text for word in words)])
    spaces = [at for at, character in enumerate(text) if character == " "]
    if len(text) <= LINE_CHARACTERS or not spaces:
        return [text]
    middle = min(spaces, key=lambda at: abs(2 * at + 1 - len(text)))
    return [text[:middle], text[middle + 1 :]]
