"""The word lists and tables in lang/. Blank lines and lines that start with # are skipped."""

from collections.abc import Iterator

from tieng.errors import TiengError
from tieng.home import HOME
from tieng.text.clean import clean_characters
from tieng.text.lines import read_lines

LANG = HOME / "lang"


def _entries(name: str) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(read_lines(LANG / name), 1):
        if (entry := clean_characters(line).strip()) and not entry.startswith("#"):
            yield number, entry


def read_words(name: str) -> list[str]:
    return [word for _, entry in _entries(name) for word in entry.split()]


def read_table(name: str) -> dict[str, str]:
    """Written forms and their readings, from lines of `form [form...]<TAB>reading`."""
    table = {}
    for number, entry in _entries(name):
        forms, tab, reading = entry.partition("\t")
        if not tab:
            raise TiengError(f"{LANG / name}:{number}: put a tab between the written form and its reading")
        table.update(dict.fromkeys(forms.split(), " ".join(reading.lower().split())))
    return table
