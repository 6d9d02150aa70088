"""Replacing an output without losing anything of the user's that lies in its folder."""

import logging
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from tieng.atomic import atomic_folder, link_or_copy
from tieng.audio.names import has_audio_suffix
from tieng.model.folder import file_digest
from tieng.stages.records import RECORD_FILE, Record

log = logging.getLogger(__name__)


def matching(folder: Path, patterns: Sequence[str]) -> set[Path]:
    return {path for pattern in patterns for path in folder.glob(pattern) if not path.is_dir()}


def digests(folder: Path, patterns: Sequence[str]) -> dict[str, str]:
    """Copies of audio are too many to read again, and nobody edits them."""
    files = (path for path in sorted(matching(folder, patterns)) if not has_audio_suffix(path.name))
    return {str(path.relative_to(folder)): file_digest(path) for path in files}


def own_files(folder: Path, patterns: Sequence[str], record: Record | None) -> set[Path]:
    """The files that a stage wrote here and that are still as it left them."""
    if record is None:
        return set()
    if record.files is None:
        return matching(folder, patterns)
    files = matching(folder, patterns) | {folder / name for name in record.files}
    return {
        path
        for path in files
        if path.is_file()
        and (
            has_audio_suffix(path.name)
            or record.files.get(str(path.relative_to(folder))) == file_digest(path)
        )
    }


@contextmanager
def replacing(folder: Path, patterns: Sequence[str], record: Record | None) -> Iterator[Path]:
    """Yield an empty folder. If the block succeeds it becomes `folder`, along with the user's files there."""
    folder = folder.resolve()  # a link to another disk stays a link
    with atomic_folder(folder) as scratch:
        yield scratch
        ours = own_files(folder, patterns, record) | {folder / RECORD_FILE}
        in_the_way = matching(folder, patterns)
        for parent, folders, files in folder.walk():
            target = scratch / parent.relative_to(folder)
            if not folders and not files and parent != folder:
                target.mkdir(parents=True, exist_ok=True)
            for name in files:
                if parent / name not in ours and not name.startswith(".partial-"):
                    target.mkdir(parents=True, exist_ok=True)
                    _carry(parent / name, target / name, parent / name in in_the_way)


def clear(folder: Path, names: Sequence[str], record: Record | None, prefix: str) -> None:
    """Make way for files that are published in `folder`. `record` holds their digests after `prefix`."""
    for path in matching(folder, names):
        known = record and (record.files is None or record.files.get(prefix + path.name) == file_digest(path))
        if known:
            path.unlink()
        else:
            path.rename(_spare_name(path, path))


def _carry(source: Path, target: Path, in_the_way: bool) -> None:
    if in_the_way or os.path.lexists(target):
        target = _spare_name(source, target)
    if source.is_symlink():
        shutil.copy2(source, target, follow_symlinks=False)
    else:
        link_or_copy(source, target)


def _spare_name(source: Path, target: Path) -> Path:
    names = (f"{source.name}.kept{number or ''}" for number in count())
    name = next(name for name in names if not os.path.lexists(source.with_name(name)))
    log.warning("%s is not as a stage wrote it, so it is kept as %s", source, name)
    return target.with_name(name)
