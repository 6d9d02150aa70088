"""Audio files that each have a transcript beside them, as in VLSP 2020, or that have no labels at all."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tieng.corpus.entry import NO_AUDIO, Entry
from tieng.errors import TiengError
from tieng.labels import base_name, has_audio_suffix, utterance_key
from tieng.text.lines import read_lines


def read_folder(files: Sequence[Path]) -> Iterator[Entry]:
    """`files` are one folder's audio and `.txt` files."""
    transcripts = {base_name(path.stem): path for path in files if not has_audio_suffix(path.name)}
    recordings = [path for path in files if has_audio_suffix(path.name)]
    for audio in recordings:
        name, transcript = base_name(audio.name), transcripts.get(utterance_key(audio.name))
        try:
            yield Entry(name, audio, " ".join(read_lines(transcript)).strip() if transcript else None)
        except TiengError as error:
            yield Entry(name, audio, fault=f"unreadable transcript: {error}")
    orphans = transcripts.keys() - {utterance_key(audio.name) for audio in recordings}
    if len(orphans) < len(transcripts):  # otherwise the text files are notes, not transcripts
        yield from (Entry(base_name(transcripts[key].name), None, fault=NO_AUDIO) for key in sorted(orphans))
