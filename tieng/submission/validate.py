"""Checks on a submission, as strict as a scorer that reads it literally."""

import re
import tarfile
import unicodedata
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO, TextIOWrapper
from pathlib import Path, PurePosixPath
from typing import IO

from tieng.audio.names import base_name, has_audio_suffix
from tieng.errors import TiengError
from tieng.formats.emotions import EMOTIONS
from tieng.formats.nist import NO_WORDS, NOT_IN_ID, ctm_id, nist_format
from tieng.formats.writers import check_names, one_line
from tieng.score.matching import NAMES_SHOWN, some
from tieng.text.clean import plain_words
from tieng.text.lines import encoding_fault, stream_lines

MAX_MEMBERS = 1000
MAX_ARCHIVE_BYTES = 1 << 30  # unpacked; a run on 100 hours of speech takes about 50 MB
PRIMARY, CONTRASTIVE = "PRIMARY", "CONTRASTIVE"
HEAD_BYTES = 1 << 16  # enough to tell the format
GZIP_MAGIC = b"\x1f\x8b"
TOKEN_TYPES = ("lex", "frag", "fp", "un-lex", "for-lex", "non-lex", "misc", "noscore")
_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?")


@dataclass(frozen=True)
class Validation:
    """A problem would cost points or have the file rejected. A note is worth a look."""

    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.problems

    def __str__(self) -> str:
        lines = [f"problem: {text}" for text in self.problems] + [f"note: {text}" for text in self.notes]
        return "\n".join([*map(one_line, lines), "valid" if self.ok else "not valid"])


class _Findings:
    """What is wrong in one file: each kind of fault once, with the first few lines that show it."""

    def __init__(self, name: str, result: Validation) -> None:
        self.name, self.result = name, result
        self.line = 0
        self._faults: dict[tuple[str, bool], list[int]] = {}  # a count, then line numbers

    def add(self, fault: str, *, note: bool = False) -> None:
        tally = self._faults.setdefault((fault, note), [0])
        tally[0] += 1
        if tally[0] <= NAMES_SHOWN:
            tally.append(self.line)

    def lines(self, stream: IO[bytes]) -> Iterator[str]:
        text = TextIOWrapper(stream, encoding="utf-8", errors="surrogateescape", newline="")
        for line in stream_lines(text, self.name):
            self.line += 1
            if line.startswith("\ufeff"):
                self.add("a byte-order mark would become part of the name; save as UTF-8 without BOM")
            if line.endswith("\r"):
                self.add("line ends with a carriage return; a plain line feed is safer", note=True)
            if line.strip():
                yield line.removeprefix("\ufeff").removesuffix("\r")
            else:
                self.add("blank line")

    def report(self) -> None:
        for (fault, note), (count, *lines) in self._faults.items():
            more = f" and {count - len(lines):,} more" if count > len(lines) else ""
            where = f"line{'s' * (count > 1)} {', '.join(map(str, lines))}{more}"
            (self.result.notes if note else self.result.problems).append(f"{self.name}, {where}: {fault}")


def validate(path: Path, audio: Path | None = None, *, names: Collection[str] | None = None) -> Validation:
    """Check a 2025 TSV, a CTM or a 2020 archive. `audio`, or else `names`, says which files it must cover."""
    if audio is not None:
        names = _audio_names(audio)
    result = Validation()
    if not path.exists():
        raise TiengError(f"{path}: no such file")
    try:
        with path.open("rb") as file:
            stream = file if file.seekable() else BytesIO(file.read(MAX_ARCHIVE_BYTES))  # a pipe
            head = stream.read(HEAD_BYTES)
            stream.seek(0)
            if head.startswith(GZIP_MAGIC):
                _check_archive(path, stream, names, result)
            elif path.suffix.lower() in (".tar", ".tgz", ".gz", ".zip"):
                result.problems.append(f"{path}: not a gzipped TAR archive; `tieng pack` makes one")
            else:
                lines = head.decode("utf-8-sig", "replace").splitlines()
                check_file(str(path), stream, "ctm" if nist_format(path, lines) else "tsv", names, result)
    except OSError as error:
        raise TiengError(f"cannot read {path}: {error.strerror}") from error
    except TiengError as error:
        result.problems.append(str(error))
    if names is None:
        result.notes.append("not checked for missing or extra files; --audio DIR does that")
    return result


def _audio_names(folder: Path) -> list[str]:
    from tieng.audio.load import find_audio  # FFmpeg takes a while to load

    if not (files := find_audio(folder)):
        raise TiengError(f"{folder} is not a folder with audio files in it")
    return [str(file.relative_to(folder)) for file in files]


def check_file(
    name: str, stream: IO[bytes], format: str, expected: Collection[str] | None, result: Validation
) -> None:
    """Add to `result` what is wrong with one "tsv" or "ctm" file."""
    findings = _Findings(name, result)
    try:
        found = (_check_ctm if format == "ctm" else _check_tsv)(findings.lines(stream), findings)
        if not found:
            result.problems.append(f"{name}: holds no results")
        if expected is not None:
            check_names(expected, format)
            written: Callable[[str], str] = ctm_id if format == "ctm" else lambda n: base_name(one_line(n))
            _check_coverage(name, found, set(map(written, expected)), format, result)
    except TiengError as error:
        result.problems.append(str(error))
    findings.report()


def _check_coverage(name: str, found: set[str], expected: set[str], format: str, result: Validation) -> None:
    if missing := sorted(expected - found):
        hint = f"; mark a file in which nothing was heard with the line `{NO_WORDS}ID`" * (format == "ctm")
        result.problems.append(f"{name}: {len(missing):,} missing of the audio files: {some(missing)}{hint}")
    if extra := sorted(found - expected):
        result.problems.append(f"{name}: {len(extra):,} extra, not among the audio files: {some(extra)}")


def _check_tsv(lines: Iterable[str], findings: _Findings) -> set[str]:
    names: set[str] = set()
    for line in lines:
        name, emotion, text = (cells := line.split("\t") + ["", ""])[:3]
        if findings.line == 1 and not has_audio_suffix(name) and emotion.lower() in ("emotion", "label"):
            findings.add("a header; the submission has none")
            continue
        if base_name(name) in names:
            findings.add("duplicate name")
        names.add(base_name(name))
        if len(cells) != 5:
            findings.add("expected three columns with tabs between them: name, emotion and text")
            continue
        if not has_audio_suffix(name) or re.search(r"^\s|[/\\]", name):
            findings.add("the name must be the audio file's own, with its extension and without a folder")
        if emotion not in EMOTIONS:
            findings.add(f"the emotion label must be {' or '.join(EMOTIONS)}, in lower case")
        if text != text.lower():
            findings.add("upper case; the text must be in lower case")
        if not text.strip():
            findings.add("empty text", note=True)
        _check_spelling(text, findings)
    return names


def _check_spelling(text: str, findings: _Findings) -> None:
    if encoding_fault(text):
        findings.add("wrong encoding; this is UTF-8 that was opened in another encoding and saved again")
    if re.search(r"\d", text):
        findings.add("digits; numbers are written in words, which `tieng normalize` does")
    if not unicodedata.is_normalized("NFC", text):
        findings.add("marks are stored apart from their letters (NFD); convert the text to NFC")
    elif plain_words(text) != text.lower().split():
        findings.add("punctuation, tags or odd characters, which may be counted as errors", note=True)


def _check_ctm(lines: Iterable[str], findings: _Findings) -> set[str]:
    files: set[str] = set()
    previous = ("", "", 0.0)
    for line in lines:
        if line.startswith(NO_WORDS):
            files.add(line.removeprefix(NO_WORDS).strip())
            findings.add("a file without words", note=True)
        if line.startswith(";;"):
            continue
        fields = re.split(r"\s+", line.rstrip(" \t"), flags=re.ASCII)
        if not 5 <= len(fields) <= 8 or not fields[0]:
            findings.add("expected the columns `file channel begin duration word [confidence]`, not indented")
            continue
        file, channel, start, duration, word, confidence, kind, speaker = (
            fields + ["0", "lex", "speaker"][len(fields) - 5 :]
        )
        files.add(file)
        if NOT_IN_ID.search(file):
            findings.add("a file id has no folder or extension, and only the characters A-Z a-z 0-9 _ -")
        if channel != "1":
            findings.add("the channel must be 1")
        if not _NUMBER.fullmatch(confidence) or float(confidence) > 1:
            findings.add("the sixth column must be a confidence from 0 to 1; each word has its own line")
        if kind not in TOKEN_TYPES or NOT_IN_ID.search(speaker):
            findings.add("what follows the confidence is not one of NIST's token types and a speaker id")
        _check_spelling(word, findings)
        if not (_NUMBER.fullmatch(start) and _NUMBER.fullmatch(duration)):
            findings.add("begin and duration must be seconds, not negative, written as in 1.25")
            continue
        if (place := (file, channel, float(start))) < previous:
            findings.add("out of order; sort by file id and then time: LC_ALL=C sort -s -k1,1 -k3,3n")
        previous = place
    return files


def _check_archive(
    path: Path, stream: IO[bytes], expected: Collection[str] | None, result: Validation
) -> None:
    times: dict[str, float] = {}
    try:
        with tarfile.open(fileobj=stream, mode="r:gz") as archive:
            for count, member in enumerate(archive, 1):
                if count > MAX_MEMBERS or member.offset_data + member.size > MAX_ARCHIVE_BYTES:
                    raise TiengError(
                        f"{path}: over {MAX_MEMBERS:,} members or 1 GB; it should hold runs only"
                    )
                name, where = PurePosixPath(member.name), f"{path}: {member.name}"
                if member.isdir():
                    continue
                if not member.isfile() or name.is_absolute() or ".." in name.parts or member.name in times:
                    result.problems.append(f"{where} must be a plain file, once, inside the archive's folder")
                elif name.suffix.lower() != ".ctm" or name.name.startswith("."):
                    result.notes.append(f"{where} is not a .ctm run, and was not checked")
                elif run := archive.extractfile(member):
                    check_file(where, run, "ctm", expected, result)
                    times[member.name] = member.mtime
            while archive.fileobj.read(1 << 20):  # type: ignore[union-attr]  # gzip's checksum comes last
                if archive.fileobj.tell() > MAX_ARCHIVE_BYTES:  # type: ignore[union-attr]
                    raise tarfile.TarError("data follows its end")
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise TiengError(f"{path}: not a whole gzipped TAR archive ({error})") from error
    if not times:
        raise TiengError(f"{path}: holds no .ctm run")
    _check_primary(path, times, result)


def _check_primary(path: Path, times: dict[str, float], result: Validation) -> None:
    marked = [name for name in times if PRIMARY in name.upper()]
    latest = [name for name in times if times[name] == max(times.values())]
    if len(marked) > 1:
        result.problems.append(f"{path}: more than one run is marked {PRIMARY}: {some(marked)}")
    elif marked:
        caveat = "" if latest == marked else ", though its time-stamp is not the latest"
        result.notes.append(f"{path}: the primary run is {marked[0]}, as marked{caveat}")
    elif len(latest) > 1:
        result.problems.append(f"{path}: no run is marked {PRIMARY}, and {some(latest)} are equally recent")
    else:
        result.notes.append(f"{path}: no run is marked {PRIMARY}, so the latest is primary: {latest[0]}")
