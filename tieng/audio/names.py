"""Recordings on disk: finding them, noticing a change, and the names that match labels with results."""

import logging
import os
import unicodedata
from pathlib import Path

from tieng.errors import TiengError

log = logging.getLogger(__name__)

AUDIO_SUFFIXES = frozenset(
    {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".mp4", ".aac", ".webm", ".sph", ".amr"}
    | {
        ".mkv",
        ".mka",
        ".mov",
        ".m4v",
        ".3gp",
        ".avi",
        ".wma",
        ".wmv",
        ".aif",
        ".aiff",
        ".caf",
        ".flv",
        ".mpg",
        ".mts",
    }
)


def base_name(name: str) -> str:
    """The file name in a POSIX or Windows path, in NFC."""
    return unicodedata.normalize("NFC", name.strip().replace("\\", "/").rpartition("/")[2])


def has_audio_suffix(name: str) -> bool:
    return name[name.rfind(".") :].lower() in AUDIO_SUFFIXES


def utterance_key(name: str) -> str:
    """What utterances are matched by: the base name without its audio extension."""
    base = base_name(name)
    return base[: base.rfind(".")] if has_audio_suffix(base) else base


def find_files(folder: Path) -> list[str]:
    """The files in and below a folder, in order. Hidden ones, such as macOS's `._` copies, are left out."""

    def unlisted(error: OSError) -> None:
        if error.filename == os.fspath(folder):
            raise TiengError(f"cannot read the folder {folder}: {error.strerror}")
        log.warning("cannot read the folder %s: %s", error.filename, error.strerror)

    found, visited = [], set()
    for parent, folders, files in os.walk(folder, onerror=unlisted, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited:  # a link that leads back up
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        found += [(parent, name) for name in files if not name.startswith(".")]
    return [os.path.join(parent, name) for parent, name in sorted(found)]  # noqa: PTH118 (strings are smaller)


def file_stamp(path: str | Path) -> str:
    """Changes with any edit, since no program can set ctime back, and when a link leads to another file."""
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path takes longer than the call)
    except OSError:
        return f"{path} missing\n"
    return f"{path} {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}\n"
