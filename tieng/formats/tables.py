"""The rows of a TSV or CSV file, with every cell kept as text, and the records of a JSON-lines file."""

import csv
import json
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from tieng.errors import TiengError

type Row = tuple[int, list[str]]  # the line number, and the cells
_QUOTED = re.compile(r'"((?:[^"]|"")*)"')


def split_rows(lines: Iterable[str], delimiter: str, path: Path, *, quoted: bool = True) -> Iterator[Row]:
    """The rows that hold anything, in NFC and without stray spaces."""
    if quoted:
        rows = _tab_rows(lines) if delimiter == "\t" else _csv_rows(lines, delimiter, path)
    else:
        rows = ((number, _unquote(line.split(delimiter))) for number, line in enumerate(lines, 1))
    for number, raw in rows:
        cells = [unicodedata.normalize("NFC", cell.replace("\xa0", " ").strip()) for cell in raw]
        if any(cells) and not cells[0].startswith("```"):  # the fence around a table pasted from a chat
            yield number, cells


def json_rows(lines: Iterable[str], path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each line's number and its object."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except json.JSONDecodeError as error:
            raise TiengError(f"{path}, line {number}: not JSON, one object a line ({error.msg})") from None
        if not isinstance(record, dict):
            raise TiengError(f"{path}, line {number}: not JSON with one object a line")
        yield number, record


def _csv_rows(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[Row]:
    # Spaces after a closing quote are harmless, but the strict reader would refuse them.
    padding = re.compile(f'(?<=") +(?={re.escape(delimiter)}|$)')
    tidy = (padding.sub("", line) + "\n" for line in lines)
    reader = csv.reader(tidy, delimiter=delimiter, skipinitialspace=True, strict=True)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error as error:
        raise TiengError(f"{path}, line {number}: {error}; check the quotation marks in this row") from None


def _tab_rows(lines: Iterable[str]) -> Iterator[Row]:
    """Common Voice leaves quotation marks unbalanced, so a quote here never swallows a tab or another row."""
    number, cells = 0, [""]
    for next_number, line in enumerate(lines, 1):
        following = line.split("\t")
        is_open = cells[-1].startswith('"') and cells[-1].count('"') % 2
        if is_open and (len(following) == 1 or following[0].count('"') % 2):  # a line break inside a cell
            cells[-1:] = [f"{cells[-1]}\n{following[0]}", *following[1:]]
            continue
        yield number, _unquote(cells)
        number, cells = next_number, following
    yield number, _unquote(cells)


def _unquote(cells: list[str]) -> list[str]:
    return [
        quoted[1].replace('""', '"') if '"' in cell and (quoted := _QUOTED.fullmatch(cell.strip())) else cell
        for cell in cells
    ]


def tsv_line(cells: Iterable[str | None]) -> str:
    """One row that `split_rows` reads back, whatever the cells hold."""
    flat = (re.sub(r"[\t\r\n]+", " ", cell or "") for cell in cells)
    return "\t".join('"' + c.replace('"', '""') + '"' if c.startswith('"') else c for c in flat) + "\n"
