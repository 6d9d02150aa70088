"""The files that commands write. A command replaces an earlier output of its own kind, and nothing else."""

import re
import tarfile
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Literal

from tieng.atomic import atomic_file
from tieng.audio.names import has_audio_suffix
from tieng.errors import TiengError
from tieng.formats.labels import is_named_for_labels
from tieng.formats.nist import nist_format

type Kind = Literal["transcript", "report", "archive of runs", "language model"]

HEAD_BYTES = 1 << 14
# How txt and tsv rows begin, which never hold punctuation; then json, and srt.
_ROW = re.compile(r"([^\t]*\.\w+|stdin)\t[^,?!]*(?<!\.)")
_OPENING = re.compile(r'\{"name": .*"text": |1\n[\d:,]+ --> ')


def check_output(path: Path, kind: Kind, inputs: Iterable[Path] = ()) -> None:
    """Refuse an output that would destroy something, or that cannot be written. Call it before the work."""
    with _writing(path):
        with suppress(FileNotFoundError):
            path.stat()  # unlike exists(), it tells of a name that no file can have
        if path.is_dir():
            raise TiengError(f"{path} is a folder; name a file to write")
        if is_stream(path):
            return
        if path.exists():
            if any(file.exists() and file.samefile(path) for file in inputs):
                raise TiengError(f"{path} is one of the inputs; give the {kind} a name of its own")
            if path.stat().st_size and not _IS_KIND[kind](path):
                raise TiengError(
                    f"{path} exists and does not look like an earlier {kind}, so it is kept; "
                    "give another name, or delete it first"
                )
            path.open("ab").close()
        if has_audio_suffix(path.name):
            raise TiengError(f"{path} is the name of a recording; give the {kind} a name of its own")
        tempfile.TemporaryFile(dir=next(filter(Path.exists, path.resolve().parents))).close()


def is_stream(path: Path) -> bool:
    """A pipe, a device or an open descriptor, which is written to but never replaced."""
    return str(path).startswith(("/dev/std", "/dev/fd/")) or (path.exists() and not path.is_file())


@contextmanager
def open_output(path: Path) -> Iterator[BinaryIO]:
    """A file appears whole or not at all. A link is followed."""
    with _writing(path):
        if is_stream(path):
            with path.open("ab") as stream:
                yield stream
        else:
            with atomic_file(path.resolve()) as scratch, scratch.open("wb") as stream:
                yield stream


@contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise TiengError(f"cannot write {path}: {error.strerror}") from error


def _head(path: Path) -> str:
    with path.open("rb") as file:
        return file.read(HEAD_BYTES).decode(errors="replace")


def _is_transcript(path: Path) -> bool:
    head = _head(path)
    lines = head.split("\n")[:-1] or [head]  # the last may be incomplete
    if _OPENING.match(head) or nist_format(Path(), lines) == "ctm":
        return True
    return all(map(_ROW.fullmatch, lines)) and not is_named_for_labels(path.name)


def _is_archive_of_runs(path: Path) -> bool:
    try:
        with tarfile.open(path, "r:gz") as archive:
            return all(member.name.endswith(".ctm") for member in archive)
    except (tarfile.TarError, EOFError):
        return False


_IS_KIND: dict[Kind, Callable[[Path], bool]] = {
    "transcript": _is_transcript,
    "report": lambda path: "<title>tieng: " in _head(path),
    "archive of runs": _is_archive_of_runs,
    "language model": lambda path: _head(path).startswith("mmap lm "),
}
