"""The word lists and tables in lang/. Blank lines and lines that start with # are skipped."""

import re
from collections.abc import Iterable, Iterator

from tieng.errors import TiengError
from tieng.home import HOME, SHIPPED
from tieng.text.clean import clean_characters
from tieng.text.lines import read_lines

LANG = HOME / "lang"


def _entries(name: str) -> Iterator[tuple[str, str]]:
    """Each entry with its place. A table that the user's copy of lang/ lacks is the shipped one."""
    path = LANG / name if (LANG / name).exists() else SHIPPED / "lang" / name
    for number, line in enumerate(read_lines(path), 1):
        if (entry := clean_characters(line).strip()) and not entry.startswith("#"):
            yield f"{path}:{number}", entry


def read_words(name: str) -> list[str]:
    return [word for _, entry in _entries(name) for word in entry.split()]


def read_rows(name: str, columns: int) -> Iterator[tuple[str, list[str]]]:
    """The cells of each line, with the line's place for messages."""
    for place, entry in _entries(name):
        cells = re.split("\t+", entry, maxsplit=columns - 1)
        if len(cells) < columns:
            raise TiengError(f"{place}: put a tab between the columns; this table has {columns}")
        yield place, cells


def read_table(name: str) -> dict[str, str]:
    """Written forms and their readings, from lines of `form [form...]<TAB>reading`."""
    rows = read_rows(name, 2)
    return {form: " ".join(words.lower().split()) for _, (forms, words) in rows for form in forms.split()}


def any_of(forms: Iterable[str]) -> str:
    """A pattern for the longest of `forms` that fits."""
    return "|".join(map(re.escape, sorted(forms, key=len, reverse=True)))
