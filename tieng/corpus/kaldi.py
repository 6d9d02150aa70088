"""Kaldi data folders (wav.scp, text, utt2spk, segments), and VIVOS, whose prompts have the same form."""

import math
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path

from tieng.atomic import atomic_file
from tieng.audio.names import base_name, utterance_key
from tieng.corpus.entry import NO_AUDIO, Entry
from tieng.corpus.manifest import Utterance
from tieng.corpus.table import AudioFinder
from tieng.errors import TiengError
from tieng.text.lines import read_lines

KALDI_FILES = ("wav.scp", "text", "utt2spk", "utt2emo", "segments")


def read_vivos(folder: Path) -> Iterator[Entry]:
    finder = AudioFinder(folder / "waves")
    for _, key, text in _rows(folder / "prompts.txt"):
        audio, fault = finder.find(key)
        speaker = key.partition("_")[0]
        yield Entry(base_name(audio.name) if audio else key, audio, text, speaker=speaker, fault=fault)


def read_kaldi(folder: Path) -> Iterator[Entry]:
    repeated: list[str] = []
    commands, texts, speakers, emotions = (_mapping(folder / name, repeated) for name in KALDI_FILES[:4])
    finder = AudioFinder(folder)
    recordings = {key: _recording(key, value, folder, finder) for key, value in commands.items()}
    segmented = (folder / "segments").is_file()
    unheard = dict.fromkeys(texts)
    for key, entry in (
        _segments(folder / "segments", recordings, repeated) if segmented else recordings.items()
    ):
        unheard.pop(key, None)
        yield replace(entry, text=texts.get(key), emotion=emotions.get(key), speaker=speakers.get(key))
    yield from (Entry(key, None, texts[key], fault=NO_AUDIO) for key in unheard)
    yield from (
        Entry(key, None, fault="duplicate id: its first line is used") for key in dict.fromkeys(repeated)
    )


def write_kaldi(folder: Path, utterances: Sequence[Utterance]) -> None:
    """Kaldi wants ids without spaces, and lines in their order."""
    tables: dict[str, dict[str, str]] = {name: {} for name in (*KALDI_FILES, "spk2utt")}
    recordings: dict[Path, str] = {}
    for item in utterances:
        if item.audio not in recordings:
            recordings[item.audio] = _new_id(utterance_key(item.audio.name), tables["wav.scp"])
            tables["wav.scp"][recordings[item.audio]] = str(item.audio)
        key, channel = _new_id(item.id, tables["text"]), "" if item.channel is None else f" {item.channel}"
        tables["segments"][key] = (
            f"{recordings[item.audio]} {item.start:.3f} {item.start + item.duration:.3f}{channel}"
        )
        tables["text"][key] = item.text or ""
        tables["utt2spk"][key] = _new_id(item.speaker, {}) if item.speaker else recordings[item.audio]
        if item.emotion:
            tables["utt2emo"][key] = item.emotion
    by_speaker = sorted((speaker, key) for key, speaker in tables["utt2spk"].items())
    for speaker, pairs in groupby(by_speaker, lambda pair: pair[0]):
        tables["spk2utt"][speaker] = " ".join(key for _, key in pairs)
    # wav.scp makes the folder a corpus, so it goes first and comes back last.
    for name in tables:
        (folder / name).unlink(missing_ok=True)
    for name, rows in reversed(tables.items()):
        if rows or name != "utt2emo":
            with atomic_file(folder / name) as scratch:
                lines = (f"{key} {rows[key]}\n" for key in sorted(rows))
                scratch.write_text("".join(lines), encoding="utf-8", errors="surrogateescape")


def _new_id(name: str, taken: Mapping[str, str]) -> str:
    key = "_".join(name.split()) or "_"
    return f"{key}~{len(taken)}" if key in taken else key


def _rows(path: Path) -> Iterator[tuple[int, str, str]]:
    """Each line's number, first word and remainder."""
    for number, line in enumerate(read_lines(path, prose=False), 1):
        if fields := unicodedata.normalize("NFC", line).strip().split(maxsplit=1):
            yield number, fields[0], "".join(fields[1:])


def _mapping(path: Path, repeated: list[str]) -> dict[str, str]:
    values: dict[str, str] = {}
    for _, key, value in _rows(path) if path.is_file() else ():
        if key in values:
            repeated.append(key)
        values.setdefault(key, value)
    return values


def _recording(key: str, written: str, folder: Path, finder: AudioFinder) -> Entry:
    if written.endswith("|"):
        return Entry(
            key, None, fault="command in wav.scp: commands are never run; give the audio file's path"
        )
    # Kaldi reads relative paths from the recipe's folder, which is somewhere above the data folder.
    candidates = (base / written for base in (folder, *folder.parents, Path.cwd()))
    audio, fault = finder.find(str(next((path for path in candidates if path.is_file()), written)))
    same = audio and utterance_key(audio.name) == key
    return Entry(base_name(audio.name) if audio and same else key, audio, fault=fault)


def _segments(path: Path, recordings: dict[str, Entry], repeated: list[str]) -> Iterator[tuple[str, Entry]]:
    segments = {}
    for number, key, rest in _rows(path):
        if key in segments:
            repeated.append(key)
            continue
        try:
            recording, *numbers = rest.split()
            start, end = map(float, numbers[:2])
            channel = int(numbers[2]) if len(numbers) > 2 else None
            if not math.isfinite(start + end):
                raise ValueError
        except ValueError:
            raise TiengError(
                f"{path}, line {number}: expected an id, a recording, a start and an end"
            ) from None
        entry = recordings.get(recording, Entry(key, None, fault=NO_AUDIO))
        span = (start, None if end == -1 else end)
        segments[key] = recording, start, replace(entry, name=key, span=span, channel=channel)
    # In this order one pass over a recording serves all its segments.
    return ((entry.name, entry) for *_, entry in sorted(segments.values(), key=lambda segment: segment[:2]))
