"""NIST's time-marked formats: STM for references and CTM for hypotheses."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from tieng.audio.names import utterance_key
from tieng.errors import TiengError
from tieng.text.lines import OPENERS, encoding_fault, read_lines

# CTM has no line for a file without words. This comment tells such a file from a forgotten one.
NO_WORDS = ";; no words: "
NOT_IN_ID = re.compile("[^A-Za-z0-9_-]")
CHANNEL_LETTERS = {"A": "1", "B": "2"}
_TIME = r" +\d[\d.]*"
_FIRST_LINES = {
    "ctm": re.compile(rf"{NO_WORDS}| *\S+ +(\d+|[AB]){_TIME}{_TIME} +\S+( +[\d.]+.*)? *$"),
    "stm": re.compile(rf" *\S+ +(\d+|[AB]) +\S+{_TIME}{_TIME}( |$)"),
}
_IGNORED = re.compile("ignore_?time_?segment_?in_?scoring", re.IGNORECASE)
_ALTERNATIVES = re.compile(r"\{[^{}]*/[^{}]*\}")


class TimedWord(NamedTuple):
    channel: str
    start: float
    duration: float
    text: str
    confidence: float | None = None


class TimedText(NamedTuple):
    """A line of an STM file. `text` is None where the file asks that the stretch be left out of scoring."""

    channel: str
    start: float
    end: float
    speaker: str
    text: str | None


def ctm_id(name: str) -> str:
    """A file's name as CTM allows it: "phỏng vấn 1.wav" becomes phong_van_1."""
    letters = unicodedata.normalize("NFD", utterance_key(name)).replace("đ", "d").replace("Đ", "D")
    return NOT_IN_ID.sub("_", re.sub("[\u0300-\u036f]", "", letters)) or "_"


def nist_format(path: Path, lines: Iterable[str]) -> str | None:
    """Either "ctm" or "stm", by the suffix or else by the first of its lines; None for any other file."""
    plain = path.with_suffix("") if path.suffix.lower() in OPENERS else path
    if (suffix := plain.suffix.lower()[1:]) in _FIRST_LINES:
        return suffix
    for line in lines:
        format = next((format for format, start in _FIRST_LINES.items() if start.match(line)), None)
        if format or not _is_comment(line):
            return format
    return None


def read_ctm(path: Path, lines: Iterable[str] | None = None) -> dict[str, list[TimedWord]]:
    """Each file's words, by channel and then by time. `lines` are those of a file that is already open."""
    files: dict[str, list[TimedWord]] = {}
    for number, line in _numbered(path, lines):
        if line.startswith(NO_WORDS):
            files.setdefault(line.removeprefix(NO_WORDS).strip(), [])
        elif not _is_comment(line):
            fields = line.split()
            if not 5 <= len(fields) <= 8 or (fields[5:] and fields[5][0].isalpha() and fields[5] != "NA"):
                raise TiengError(f"{path}:{number}: expected `file channel begin duration word [confidence]`")
            file, channel, start, duration, text = fields[:5]
            channel = CHANNEL_LETTERS.get(channel, channel)
            times = _seconds(start, path, number), _seconds(duration, path, number)
            word = TimedWord(channel, *times, text, _confidence(*fields[5:6]))
            words = files.setdefault(file, [])
            if words and word == words[0] and word.start < words[-1].start:
                raise TiengError(
                    f"{path}:{number}: the words of '{file}' start all over again; keep one copy"
                )
            words.append(word)
    for words in files.values():
        words.sort(key=lambda word: (word.channel, word.start))
    return files


def read_stm(path: Path, lines: Iterable[str] | None = None) -> dict[str, list[TimedText]]:
    """Each file's segments, by channel and then by time."""
    files: dict[str, list[TimedText]] = {}
    for number, fields in _stm_lines(path, lines):
        file, channel, speaker, begin, finish, *words = fields
        start, end = _seconds(begin, path, number), _seconds(finish, path, number)
        if end < start:
            raise TiengError(f"{path}:{number}: the segment ends at {finish}, before it begins at {begin}")
        labelled = bool(words) and words[0].startswith("<") and words[0].endswith(">")
        text = " ".join(words[labelled:])
        if _ALTERNATIVES.search(text):
            raise TiengError(f"{path}:{number}: alternatives such as {{ a / b }} are not supported; keep one")
        channel = CHANNEL_LETTERS.get(channel, channel)
        segment = TimedText(channel, start, end, speaker, None if _IGNORED.search(text) else text)
        files.setdefault(file, []).append(segment)
    for segments in files.values():
        segments.sort(key=lambda segment: (segment.channel, segment.start))
    return files


def _numbered(path: Path, lines: Iterable[str] | None) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_lines(path, prose=False) if lines is None else lines, 1):
        if fault := encoding_fault(line):
            raise TiengError(f"{path}:{number}: {fault}")
        yield number, line


def _stm_lines(path: Path, lines: Iterable[str] | None) -> Iterator[tuple[int, list[str]]]:
    seen: dict[tuple[str, ...], int] = {}
    for number, line in _numbered(path, lines):
        if _is_comment(line):
            continue
        fields = line.split()
        if len(fields) < 5:
            raise TiengError(f"{path}:{number}: expected `file channel speaker begin end [<label>] text`")
        if (first := seen.setdefault(tuple(fields[:5]), number)) != number:
            raise TiengError(f"{path}:{number}: the same segment as line {first}; keep one")
        yield number, fields


def _is_comment(line: str) -> bool:
    return line.lstrip()[:2] in ("", ";;")


def _confidence(field: str = "NA") -> float | None:
    """Some systems write a log score there, which is no confidence."""
    try:
        return value if 0 <= (value := float(field)) <= 1 else None
    except ValueError:
        return None


def _seconds(field: str, path: Path, number: int) -> float:
    try:
        seconds = float(field)
    except ValueError:
        seconds = math.nan
    if not math.isfinite(seconds):
        raise TiengError(f"{path}:{number}: '{field}' is not a time; write seconds, as in 1.25")
    return seconds
