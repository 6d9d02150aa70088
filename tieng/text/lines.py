"""Reading text files line by line, plain or compressed."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

from tieng.errors import TiengError

MAX_LINE_CHARACTERS = 10_000_000  # several novels; a line is held in memory whole
OPENERS: dict[str, Callable[..., IO[str]]] = {".gz": gzip.open, ".xz": lzma.open, ".bz2": bz2.open}
JUDGED_LINES = 100  # with marks; they tell a garbled file from web text with a stray garbled line
# The bytes of Vietnamese letters in UTF-8, as Windows-1252, Windows-1258 and Mac Roman show them.
_GARBLED = re.compile(
    "áº|á»[^\\s!-~]|Ä[‘ƒ©\x83\x90\x91]|Æ[°¡]|[ÃĂ][¡¢£¨©ª¬\xad²³´µ¹º½]|[a-z][ÃĂ]|·[∫ª]|ƒë|∆[∞°]"
)
_INTACT = re.compile("[\u1ea0-\u1ef9]")  # no 8-bit code page has these letters


def read_lines(path: Path, *, prose: bool = True) -> Iterator[str]:
    """The lines of a UTF-8 file or pipe, without their ends. A suffix of .gz, .xz or .bz2 means compression.

    Prose is refused if it is garbled. Tables and manifests hold file names too, which may be anything.
    """
    try:
        # Bad bytes are let through as surrogates, so that the error can name their line.
        with OPENERS.get(path.suffix.lower(), open)(
            path, "rt", encoding="utf-8-sig", errors="surrogateescape"
        ) as stream:
            lines = stream_lines(stream, str(path))
            if prose:
                yield from _opening_lines(lines, path)
            yield from lines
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


def encoding_fault(text: str) -> str | None:
    """The cause and the cure, if the text was once read in the wrong encoding and saved that way."""
    if not (found := _GARBLED.search(text)) or _INTACT.search(text):
        return None
    sample = text[max(0, found.start() - 5) : found.end() + 10].strip()
    return (
        f"wrong encoding: {sample!r} is UTF-8 that was opened in another encoding and saved again; "
        "go back to the original, and open it as UTF-8"
    )


def _opening_lines(lines: Iterable[str], path: Path) -> Iterator[str]:
    marked = garbled = 0
    for number, line in enumerate(lines, 1):
        marked += not line.isascii()
        if fault := encoding_fault(line):
            garbled += 1
            if 4 * garbled >= marked:
                raise TiengError(f"{path}:{number}: {fault}")
        yield line
        if marked == JUDGED_LINES:
            return


def _is_text(line: str) -> bool:
    try:
        line.encode()
    except UnicodeEncodeError:
        return False
    return "\0" not in line
