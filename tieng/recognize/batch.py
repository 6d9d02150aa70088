"""Many files through a recogniser, with a journal from which a stopped run goes on."""

import fcntl
import hashlib
import json
import logging
import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tieng.audio.load import find_audio
from tieng.audio.names import base_name, file_stamp, utterance_key
from tieng.errors import TiengError
from tieng.recognize.recognizer import Channels, Recognizer
from tieng.transcript import Failure, Transcript

log = logging.getLogger(__name__)

STDIN = Path("-")


@dataclass(frozen=True)
class Recording:
    name: str
    path: Path


def find_recordings(paths: Sequence[Path]) -> list[Recording]:
    """Each file once. It goes by its own name, or by its path if another folder has a file of that name."""
    found: dict[str, Path] = {}
    for path in paths:
        for file in find_audio(path) if path != STDIN and path.is_dir() else [path]:
            found.setdefault(os.path.abspath(file), file)  # noqa: PTH100 (links keep their names)
    if not found:
        raise TiengError(f"there is no audio in {', '.join(map(str, paths))}")
    if STDIN in paths and sys.stdin.isatty():
        raise TiengError(
            "`-` reads audio from a pipe, as in `ffmpeg -i film.mkv -f wav - | tieng transcribe -`"
        )
    places = {(file.parent, utterance_key(file.name)) for file in found.values()}
    folders = Counter(key for _, key in places)

    def name(file: Path) -> str:
        if file == STDIN:
            return "stdin"
        return str(file) if folders[utterance_key(file.name)] > 1 else base_name(file.name)

    return [Recording(name(file), file) for file in found.values()]


class Journal:
    """Finished transcripts, one a line, each under a digest of all that it depends on."""

    def __init__(self, file: BinaryIO, settings: str) -> None:
        self._file, self._settings = file, settings
        self._places: dict[bytes, int] = {}
        place = file.seek(0)
        for line in file:
            if line.endswith(b"\n"):  # a kill may have cut the last one short
                self._places[line.partition(b" ")[0]] = place
                place += len(line)
        file.truncate(place)

    def key(self, recording: Recording) -> bytes | None:
        if recording.path == STDIN or not recording.path.is_file():
            return None
        about = self._settings, recording.name, file_stamp(recording.path.absolute())
        return hashlib.sha256(ascii(about).encode()).hexdigest()[:32].encode()

    def __contains__(self, key: bytes | None) -> bool:
        return key in self._places

    def read(self, key: bytes) -> Transcript:
        self._file.seek(self._places[key])
        return Transcript.from_json(json.loads(self._file.readline().partition(b" ")[2]))

    def add(self, key: bytes, transcript: Transcript) -> None:
        self._file.write(b"%s %s\n" % (key, json.dumps(transcript.to_json(), default=float).encode()))
        self._file.flush()


@contextmanager
def open_journal(output: Path, settings: str) -> Iterator[Journal]:
    """The journal lies hidden beside the output, until the block ends without an error."""
    path = output.with_name(f".{output.name}.journal")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise TiengError(
                f"another command is writing {output}; wait for it, or give another name"
            ) from None
        except OSError:  # a network disk without locks
            pass
        yield Journal(file, settings)
        path.unlink()


def transcribe_batch(
    recognizer: Recognizer, recordings: Sequence[Recording], channels: Channels, journal: Journal | None
) -> Iterator[Transcript | Failure]:
    """One result for each, in order. What the journal holds is not recognised again."""
    keys = [journal.key(recording) if journal else None for recording in recordings]
    left = [item for item, key in zip(recordings, keys, strict=True) if not journal or key not in journal]
    if done := len(recordings) - len(left):
        log.info("going on: %d of %d files were finished before", done, len(recordings))
    named = ((item.name, sys.stdin.buffer if item.path == STDIN else item.path) for item in left)
    results = recognizer.transcribe_named(named, channels=channels)
    for key in keys:
        if journal and key and key in journal:
            yield journal.read(key)
            continue
        result = next(results)
        if journal and key and isinstance(result, Transcript):
            journal.add(key, result)
        yield result
    yield from results  # nothing is left, but this lets the recogniser end its threads
