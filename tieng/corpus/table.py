"""Audio files with a label table, as in VLSP 2025 and Common Voice."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from tieng.audio.load import find_audio
from tieng.audio.names import base_name, has_audio_suffix, utterance_key
from tieng.corpus.entry import NO_AUDIO, Entry
from tieng.formats.labels import stream_labels


class AudioFinder:
    """Finds the file that a name stands for, though it lacks its extension or comes from another machine."""

    def __init__(self, folder: Path, elsewhere: Sequence[Path] = (), hint: str = "") -> None:
        self.folders, self.hint = (folder, *elsewhere), hint

    def find(self, name: str) -> tuple[Path | None, str | None]:
        """The file, or else the reason that there is none."""
        written = name.replace("\\", "/")
        for direct in (self.folders[0] / written, self.folders[0] / "clips" / written):
            if os.path.isfile(direct):  # noqa: PTH113 (pathlib raises on a name that is too long)
                return Path(os.path.normpath(direct)), None
        found = self._by_key.get(utterance_key(written), [])
        if has_audio_suffix(written):  # prefer the same format, but the corpus may have been converted
            found = [path for path in found if base_name(path) == base_name(written)] or found
        # Folders in the written path tell files of one name apart, and so does the table's own name.
        for folder in (*reversed(written.split("/")[:-1]), self.hint):
            found = [path for path in found if f"/{folder}/" in unicodedata.normalize("NFC", path)] or found
        if not found and "/" in written:  # the path may start from a folder above, or from the working one
            bases = (*self.folders[0].parents, Path.cwd())
            found = [os.path.normpath(base / written) for base in bases if os.path.isfile(base / written)][:1]  # noqa: PTH113
        if len(found) > 1:
            return None, f"ambiguous name: it fits {found[0]} and {found[1]}; give its folder in the table"
        return (Path(found[0]), None) if found else (None, NO_AUDIO)

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for path in dict.fromkeys(str(path) for folder in self.folders for path in find_audio(folder)):
            index[utterance_key(path)].append(path)
        return index


def read_table(table: Path, elsewhere: Sequence[Path] = ()) -> Iterator[Entry]:
    finder = AudioFinder(Path.cwd() if table.is_fifo() else table.parent, elsewhere, hint=table.stem)
    for label in stream_labels(table):
        audio, fault = finder.find(label.name)
        name = base_name(audio.name if audio else label.name)
        if label.span and label.span[0]:
            name = f"{utterance_key(name)}_{label.span[0] * 1000:08.0f}"
        yield Entry(
            name, audio, label.text, label.emotion, label.speaker, label.source, label.span, fault=fault
        )
