"""Words in subtitles that can be read: two short lines at most, cut at pauses, and on screen long enough."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise
from pathlib import Path

from tieng.text.lines import read_lines
from tieng.transcript import Transcript, Word

LINE_CHARACTERS = 42
MIN_SECONDS, MAX_SECONDS = 1.0, 7.0
CHARACTERS_PER_SECOND = 17  # a usual reading speed
BALANCE_SECONDS = 1.0  # a cut at the very edge needs a pause this much longer than one in the middle
_MARKUP = re.compile(r"<[^<>]*>|\{\\[^{}]*\}")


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


def read_subtitle_text(path: Path) -> str:
    """The words of an SRT or WebVTT file. Captions that roll repeat each line, which then counts once."""
    lines: list[str] = []
    in_cue = False
    for line, following in pairwise([*read_lines(path), ""]):
        if "-->" in line or not line:
            in_cue = bool(line)
            continue
        is_cue_number = "-->" in following and line.strip().isdecimal()
        text = _MARKUP.sub("", line).strip().removeprefix("- ")
        if in_cue and text and not is_cue_number and [text] != lines[-1:]:
            lines.append(text)
    return " ".join(lines)
