"""Kaldi data folders (wav.scp, text, utt2spk, segments), and VIVOS, whose prompts have the same form."""

import math
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tieng.audio.names import base_name, utterance_key
from tieng.corpus.entry import NO_AUDIO, Entry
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
