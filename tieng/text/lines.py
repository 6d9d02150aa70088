"""Reading text files line by line, plain or compressed."""

import bz2
import gzip
import lzma
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from tieng.errors import TiengError

MAX_LINE_CHARACTERS = 10_000_000  # several novels; a line is held in memory whole
OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}


def read_lines(path: Path) -> Iterator[str]:
    """The lines of a UTF-8 file, without their ends. A suffix of .gz, .xz or .bz2 means compression."""
    try:
        # Bad bytes are let through as surrogates, so that the error can name their line.
        with OPENERS.get(path.suffix.lower(), open)(
            path, "rt", encoding="utf-8-sig", errors="surrogateescape"
        ) as stream:
            yield from stream_lines(stream, str(path))
    except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or f"it is damaged or cut off ({error})"
        raise TiengError(f"cannot read {path}: {cause}") from error


def stream_lines(stream: IO[str], name: str) -> Iterator[str]:
    """The checked lines of an open stream, such as standard input; `name` is for messages."""
    for number, line in enumerate(iter(lambda: stream.readline(MAX_LINE_CHARACTERS + 1), ""), 1):
        line = line.removesuffix("\n")
        if len(line) > MAX_LINE_CHARACTERS:
            raise TiengError(
                f"{name}:{number}: over {MAX_LINE_CHARACTERS:,} characters; break the text into lines"
            )
        if not _is_text(line):
            raise TiengError(f"{name}:{number}: not UTF-8 text; save the file as UTF-8")
        yield line


def _is_text(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return "\0" not in line
