"""Audio files that each have a transcript file, as in VLSP 2020, or that have no labels at all."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from tieng.audio.names import base_name, has_audio_suffix, utterance_key
from tieng.corpus.entry import NO_AUDIO, Entry
from tieng.corpus.roles import split_of
from tieng.errors import TiengError
from tieng.formats.subtitles import read_subtitle_text
from tieng.text.lines import read_lines

# Only folders with such a name hold transcripts: any other may hold a recogniser's results.
_TEXT_FOLDER = re.compile(r"(?i)((train|dev|test)[_-])?(txt|text|transcript|transcription|script|label)s?")


def pair_transcripts(files: Sequence[str]) -> dict[str, str]:
    """Each recording's `X.txt` or `X.wav.txt`: beside it, or in a parallel folder such as `txt`."""
    texts: dict[str, dict[str, str]] = defaultdict(dict)
    for file in files:
        if file.lower().endswith(".txt"):
            folder, _, name = file.rpartition(os.sep)
            texts[folder][base_name(name[:-4])] = file
    text_folders = defaultdict(set)
    for place in {place for folder in texts for place in (Path(folder), *Path(folder).parents)}:
        if _TEXT_FOLDER.fullmatch(place.name):
            text_folders[place.parent].add(place)

    @cache
    def near(folder: Path) -> list[dict[str, str]]:
        places = [folder, *sorted(text_folders[folder])]
        for above in (folder, *folder.parents):
            twins = (twin for twin in text_folders[above.parent] if split_of(twin) in (None, split_of(above)))
            places += sorted(twin / folder.relative_to(above) for twin in twins)
        return [texts[str(place)] for place in places if str(place) in texts]

    pairs = {}
    for audio in filter(has_audio_suffix, files) if texts else ():
        keys = base_name(audio), utterance_key(audio)
        if found := [names[key] for names in near(Path(audio).parent) for key in keys if key in names]:
            pairs[audio] = found[0]
    return pairs


def read_folder(files: Sequence[str], transcripts: Mapping[str, str]) -> Iterator[Entry]:
    """`files` are recordings, and transcripts whose recording is missing."""
    for file in files:
        if has_audio_suffix(file):
            yield with_transcript(Entry(base_name(file), Path(file)), transcripts)
        else:
            yield Entry(base_name(file), None, fault=NO_AUDIO)


def with_transcript(entry: Entry, transcripts: Mapping[str, str]) -> Entry:
    if entry.text is not None or entry.span or not (file := transcripts.get(str(entry.audio))):
        return entry
    try:
        text = " ".join(read_lines(Path(file))).strip()
    except TiengError as error:
        return replace(entry, fault=f"unreadable transcript: {error}")
    # `tieng transcribe X.wav --output X.txt` leaves a hypothesis, which begins with the name.
    return (
        entry
        if base_name(text.partition("\t")[0]) == base_name(str(entry.audio))
        else replace(entry, text=text)
    )


def find_subtitles(entry: Entry) -> Path | None:
    """The subtitles beside a whole recording that has no other text."""
    if entry.audio is None or entry.text or entry.span:
        return None
    endings = (".srt", ".vtt", ".vi.srt", ".vi.vtt", ".SRT", ".VTT")
    return next(filter(Path.is_file, map(entry.audio.with_suffix, endings)), None)


def with_subtitles(entry: Entry, subtitles: Path) -> Entry:
    try:
        return replace(entry, text=read_subtitle_text(subtitles))
    except TiengError as error:
        return replace(entry, fault=f"unreadable transcript: {error}")
