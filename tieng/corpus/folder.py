"""Audio files that each have a transcript beside them, as in VLSP 2020, or that have no labels at all."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tieng.audio.names import base_name, has_audio_suffix, utterance_key
from tieng.corpus.entry import NO_AUDIO, Entry
from tieng.errors import TiengError
from tieng.text.lines import read_lines


def read_folder(files: Sequence[str]) -> Iterator[Entry]:
    """`files` are one folder's audio and `.txt` files."""
    transcripts = {base_name(path)[: -len(".txt")]: path for path in files if not has_audio_suffix(path)}
    orphans = set(transcripts)
    for audio in filter(has_audio_suffix, files):
        name, key = base_name(audio), utterance_key(audio)
        orphans.discard(key)
        try:
            text = " ".join(read_lines(Path(transcripts[key]))).strip() if key in transcripts else None
        except TiengError as error:
            yield Entry(name, Path(audio), fault=f"unreadable transcript: {error}")
        else:
            yield Entry(name, Path(audio), text)
    if len(orphans) < len(transcripts):  # otherwise the text files are notes, not transcripts
        yield from (Entry(base_name(transcripts[key]), None, fault=NO_AUDIO) for key in sorted(orphans))
