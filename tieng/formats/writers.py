"""Transcripts as text: one small writer per format."""

import json
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TextIO

from tieng.audio.names import utterance_key
from tieng.errors import TiengError
from tieng.formats.nist import NO_WORDS, ctm_id
from tieng.formats.subtitles import cues
from tieng.text.lines import read_lines
from tieng.text.normalize import normalize
from tieng.transcript import Transcript, Word

NO_CLASSIFIER = (
    "the 2025 TSV needs an emotion for each file, and this model has no emotion classifier; "
    "train one with `tieng emotion-train`, or give run.sh labelled audio with --emotion-train"
)
ONE_RECORDING = "an SRT file holds one recording; transcribe the files one at a time"
# Control characters, Unicode's line breaks, and the stand-ins for bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]")


def one_line(name: str) -> str:
    """A file name that cannot break a line or a column."""
    return _UNPRINTABLE.sub("_", name)


def check_names(names: Iterable[str], format: str) -> None:
    """Refuse files that a submission could not tell apart. Worth calling before any time goes into them."""
    seen: dict[str, str] = {}
    if format in ("tsv", "ctm"):
        for name in names:
            _claim(ctm_id(name) if format == "ctm" else utterance_key(one_line(name)), name, seen)


def _claim(written: str, name: str, seen: dict[str, str]) -> str:
    if written in seen:
        raise TiengError(f"{seen[written]!r} and {name!r} would both be scored as '{written}'; rename one")
    seen[written] = name
    return written


def write_txt(transcripts: Iterable[Transcript], stream: TextIO) -> None:
    for transcript in transcripts:
        print(one_line(transcript.name), transcript.text, sep="\t", file=stream, flush=True)


def write_tsv(transcripts: Iterable[Transcript], stream: TextIO) -> None:
    """The 2025 submission. A file that gave no audio at all is called neutral."""
    seen: dict[str, str] = {}
    for transcript in transcripts:
        if transcript.emotion is None and (transcript.duration or transcript.segments):
            raise TiengError(NO_CLASSIFIER)
        name = one_line(transcript.name)
        _claim(utterance_key(name), transcript.name, seen)
        text = " ".join(filter(None, (vlsp_spelling(word.text) for word in transcript.words)))
        print(name, transcript.emotion or "neutral", text, sep="\t", file=stream, flush=True)


def write_ctm(transcripts: Iterable[Transcript], stream: TextIO) -> None:
    """The 2020 submission. Nothing is written before the last file is in, since NIST wants them sorted."""
    seen: dict[str, str] = {}
    files = {}
    for transcript in transcripts:
        file = _claim(ctm_id(transcript.name), transcript.name, seen)
        words = [(segment.channel, word) for segment in transcript.segments for word in segment.words]
        words.sort(key=lambda spoken: (spoken[0], spoken[1].start))
        files[file] = "".join(_ctm_line(file, *spoken) for spoken in words) or f"{NO_WORDS}{file}\n"
    stream.writelines(files[file] for file in sorted(files))


def _ctm_line(file: str, channel: int, word: Word) -> str:
    start = max(0.0, word.start)
    duration, confidence = max(0.0, word.end - start), min(max(0.0, word.confidence), 1.0)
    parts = vlsp_spelling(word.text).split()
    each = duration / max(len(parts), 1)
    return "".join(
        f"{file} {channel} {start + place * each:.3f} {each:.3f} {part} {confidence:.4f}\n"
        for place, part in enumerate(parts)
    )


def vlsp_spelling(word: str) -> str:
    """The written form of a hotword may have capitals, digits and marks, which a submission may not."""
    return word.lower() if word.isalpha() else normalize(word)


def write_jsonl(transcripts: Iterable[Transcript], stream: TextIO) -> None:
    """One object per line, with all that a transcript holds."""
    for transcript in transcripts:
        line = json.dumps(transcript.to_json(), ensure_ascii=False, default=float)  # for NumPy's float32
        print(_UNPRINTABLE.sub(lambda odd: f"\\u{ord(odd[0]):04x}", line), file=stream, flush=True)


def read_jsonl(path: Path, lines: Iterable[str] | None = None) -> Iterator[Transcript]:
    """What `write_jsonl` wrote. `lines` are those of a file that is already open."""
    for number, line in enumerate(read_lines(path, prose=False) if lines is None else lines, 1):
        if not line.strip():
            continue
        try:
            yield Transcript.from_json(json.loads(line))
        except (ValueError, KeyError, TypeError) as error:
            raise TiengError(f"{path}:{number}: not a line of `--format json` output ({error})") from error


def write_srt(transcripts: Iterable[Transcript], stream: TextIO) -> None:
    """Subtitles. Their times belong to one recording, so a second one is refused."""
    recordings = iter(transcripts)
    transcript = next(recordings, None)
    if next(recordings, None):
        raise TiengError(ONE_RECORDING)
    if transcript is None:
        return
    for number, cue in enumerate(cues(transcript), 1):
        stream.write(f"{number}\n{_clock(cue.start)} --> {_clock(cue.end)}\n{cue.text}\n\n")


def _clock(seconds: float) -> str:
    minutes, milliseconds = divmod(max(0, round(seconds * 1000)), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds // 1000:02},{milliseconds % 1000:03}"


WRITERS: dict[str, Callable[[Iterable[Transcript], TextIO], None]] = {
    "txt": write_txt,
    "tsv": write_tsv,
    "ctm": write_ctm,
    "json": write_jsonl,
    "srt": write_srt,
}
