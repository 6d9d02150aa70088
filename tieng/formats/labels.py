"""The one reader of label tables, NeMo manifests, submission files and `name<TAB>text` output."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path

from tieng.audio.names import AUDIO_SUFFIXES, has_audio_suffix
from tieng.errors import TiengError
from tieng.formats.emotions import emotion_key, load_emotion_names
from tieng.formats.tables import Row, json_rows, split_rows
from tieng.text.lines import encoding_fault, read_lines

# Headings in lower case, without spaces or marks. Of several name or speaker columns, the earliest here wins.
HEADINGS = {
    "name": "path filepath audiopath audiofilepath wavpath file filename audiofile wavfile wavfilename "
    "audioname audio wav id uttid utteranceid audioid fileid utt name",
    "text": "text transcription transcript sentence",
    "emotion": "emotion emotionlabel",
    "speaker": "speaker speakerid speakername spk spkid clientid channel",
    "source": "source",
}
DELIMITERS = "\t,;|"
HEAD_LINES = 30  # how far down a header is looked for
SAMPLE_ROWS = 200  # how many rows tell what an unfamiliar column holds
_AUDIO_NAME = "(?i:" + "|".join(re.escape(suffix) for suffix in sorted(AUDIO_SUFFIXES)) + ")"
_AUDIO_KEY = re.compile(r'\s*\{.*"(audio_filepath|audio_path|file_name|path)"\s*:')


@dataclass(frozen=True, slots=True)
class Label:
    """One row, as written. `text` is None when the table has no such column, and "" for an empty cell."""

    name: str
    text: str | None = None
    emotion: str | None = None
    speaker: str | None = None
    source: str | None = None
    line: int = 0
    span: tuple[float, float | None] | None = None  # a segment's start and end in seconds


def read_labels(path: Path, lines: Iterable[str] | None = None) -> list[Label]:
    """Every row in the file's order, repeated names included. `lines` are those of a file already open."""
    return list(stream_labels(path, lines))


def stream_labels(path: Path, lines: Iterable[str] | None = None) -> Iterator[Label]:
    rest = read_lines(path, prose=False) if lines is None else iter(lines)
    head = list(islice(rest, HEAD_LINES))
    lines = chain(head, rest)
    if ".json" in path.suffix.lower() or re.match(r'\s*\{\s*"', "".join(head)):
        labels = _read_json(path, lines)
    elif header := _find_header(head):
        labels = _read_table(path, lines, *header)
    elif _is_ljspeech(head):
        labels = _read_ljspeech(path, lines)
    else:
        labels = _read_headerless(path, lines, head)
    first = next(labels, None)
    if first is None:
        raise TiengError(f"{path} has no rows of labels")
    return chain([first], labels)


def is_label_table(path: Path) -> bool:
    """Whether a file that lies in a corpus folder is about its audio, unlike a README or a speaker list."""
    head = _head(path)
    if ".json" in path.name.lower():
        return bool(_AUDIO_KEY.match(next(filter(str.strip, head), "")))
    rows = (re.search(f'{_AUDIO_NAME}"? *[{DELIMITERS}]', line) or _is_submission_row(line) for line in head)
    # A list of speakers has bars too, so rows without an audio extension need LJSpeech's file name.
    return bool(_find_header(head)) or any(rows) or ("metadata" in path.name.lower() and _is_ljspeech(head))


def is_named_for_labels(name: str) -> bool:
    return bool(
        re.search(r"(?i)(?<![a-z])(label|ref(s|erences?)?(?![a-z])|(ground)?truth|gold|metadata)", name)
    )


def has_form_of_results(path: Path) -> bool:
    """Whether `tieng transcribe` could have written it: file names, no header, and plain text."""
    rows = [line.partition("\t")[::2] for line in _head(path) if line.strip()]
    is_plain = all(has_audio_suffix(name) and not re.search(r"[,?!]|\.$", text) for name, text in rows)
    # Hotwords keep their capitals, but a transcript in capitals or in sentences is a person's.
    return is_plain and 2 * sum(text[:1].isupper() for _, text in rows) < len(rows) and not _lacks_text(rows)


def _lacks_text(rows: list[tuple[str, str]]) -> bool:
    return all(emotion_key(text) in load_emotion_names() for _, text in rows)


def _head(path: Path) -> list[str]:
    return list(islice(read_lines(path, prose=False), HEAD_LINES))


def find_columns(
    headings: Sequence[str], sample: Callable[[int], Sequence[str]], where: str
) -> dict[str, int]:
    """The column of each field of Label. `sample` gives some of a column's cells."""
    keys = [_heading_key(heading) for heading in headings]
    columns = {}
    for field, names in HEADINGS.items():
        found = [index for name in names.split() for index, key in enumerate(keys) if key == name]
        if len(found) > 1 and (field in ("text", "emotion") or keys[found[0]] == keys[found[1]]):
            both = " and ".join(f"'{headings[index]}'" for index in found)
            raise TiengError(f"{where}: {both} could each be the {field}; rename or remove all but one")
        if found:
            columns[field] = found[0]
    if "emotion" not in columns and "label" in keys:
        known = load_emotion_names()
        cells = [cell for cell in sample(keys.index("label")) if cell]
        if any(emotion_key(cell) in known for cell in cells) and (
            not _holds_sentences(cells) or all(emotion_key(cell) in known for cell in cells)
        ):
            columns["emotion"] = keys.index("label")
    if "text" not in columns:
        found = [i for i in range(len(keys)) if i not in columns.values() and _holds_sentences(sample(i))]
        if len(found) > 1:
            both = " and ".join(f"'{headings[index]}'" for index in found)
            raise TiengError(f"{where}: {both} could each be the transcript; name the right one 'text'")
        if found:
            columns["text"] = found[0]
    return columns


def _heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading.lower())


def _holds_sentences(cells: Sequence[str]) -> bool:
    """Mostly Vietnamese phrases that differ, unlike a column of regions or topics."""
    phrases = {cell for cell in cells if " " in cell and not cell.isascii() and not has_audio_suffix(cell)}
    return 2 * len(phrases) > sum(map(bool, cells))


def _find_header(head: list[str]) -> tuple[int, str] | None:
    """The header's line number and the delimiter."""
    names, known = HEADINGS["name"].split(), {"label", *" ".join(HEADINGS.values()).split()}
    for number, line in enumerate(head, 1):
        if re.search(f'{_AUDIO_NAME}"? *([{DELIMITERS}]|$)', line) and "\t" in line.strip():
            return None  # the rows have begun
        for delimiter in DELIMITERS:
            keys = [key for cell in line.split(delimiter) if (key := _heading_key(cell))]
            if len(keys) > 1 and any(key in names for key in keys):
                if keys[0] in known or sum(key in known for key in keys) > 1:
                    return number, delimiter
            elif len(keys) == 1 and keys[0] in names and delimiter == DELIMITERS[-1] and number == 1:
                return number, "\t"
    return None


def _read_table(path: Path, lines: Iterable[str], header_line: int, delimiter: str) -> Iterator[Label]:
    below_title = (line if number >= header_line else "" for number, line in enumerate(lines, 1))
    rows = split_rows(below_title, delimiter, path)
    _, headings = next(rows)
    first_rows = list(islice(rows, SAMPLE_ROWS))
    columns = find_columns(
        headings,
        lambda index: [cells[index] for _, cells in first_rows if index < len(cells)],
        f"{path}, line {header_line}",
    )
    if "name" not in columns:
        raise TiengError(f"{path}, line {header_line}: no column names the audio; call that column 'path'")
    width = max(index for index, heading in enumerate(headings) if heading) + 1
    # Tables that were joined end to end repeat their header.
    return _labels((row for row in chain(first_rows, rows) if row[1] != headings), columns, width, path)


def _is_submission_row(line: str) -> bool:
    return emotion_key([*line.split("\t"), ""][1]) in load_emotion_names()


def _read_headerless(path: Path, lines: Iterable[str], head: list[str]) -> Iterator[Label]:
    """`name, emotion, text`, `name, text` or `name, emotion`."""
    after_name = re.search(f'{_AUDIO_NAME}"? *([{DELIMITERS}])', "\n".join(head))
    rows = list(split_rows(lines, after_name[1] if after_name else "\t", path))
    named = next((index for index, (_, cells) in enumerate(rows) if has_audio_suffix(cells[0])), None)
    if named is not None and named < HEAD_LINES and all(not any(cells[1:]) for _, cells in rows[:named]):
        rows = rows[named:]  # what stood above was a title
    elif rows and (named == 1 or not any("\t" in line for line in head) or _looks_like_header(rows[0][1])):
        raise TiengError(
            f"{path}, line {rows[0][0]}: expected a header with a 'path' column, "
            "or a file name and its labels with tabs between them"
        )
    known = load_emotion_names()
    seconds = [cells[1] for _, cells in rows if len(cells) > 1 and cells[1]]
    emotional = 2 * sum(emotion_key(cell) in known for cell in seconds) > len(seconds)
    wide = sum(any(cells[2:]) for _, cells in rows)
    if (emotional and any(len(cells) > 2 for _, cells in rows)) or 2 * wide > len(rows):
        columns = {"name": 0, "emotion": 1, "text": 2}
    else:
        columns = {"name": 0, "emotion" if emotional else "text": 1}
    return _labels(iter(rows), columns, len(columns), path)


def _is_ljspeech(head: list[str]) -> bool:
    """Rows of a name, a bar and text. A table in Markdown has a bar before the name."""
    rows = [line for line in head if line.strip("|` ")]
    return bool(rows) and all(re.match(r"[^\t,;|]+\|[^\t]*$", line.rstrip()) for line in rows)


def _read_ljspeech(path: Path, lines: Iterable[str]) -> Iterator[Label]:
    """`name|text`, or with a third cell: the text as spoken, an emotion or a speaker."""
    rows = [(line, [*cells, "", ""]) for line, cells in split_rows(lines, "|", path, quoted=False)]
    rows = [row for row in rows if row[1][0] != "sep="]  # Excel's note of the separator
    columns, known = {"name": 0}, load_emotion_names()
    filled = {index: [cells[index] for _, cells in rows if cells[index]] for index in (1, 2)}
    for index, cells in list(filled.items()):
        if 2 * sum(emotion_key(cell) in known for cell in cells) > len(cells):
            columns["emotion"] = index
        if not cells or columns.get("emotion") == index:
            del filled[index]
    marked = [index for index, cells in filled.items() if not all(map(str.isascii, cells))]
    texts = [index for index in marked if _holds_sentences(filled[index])] or marked or list(filled)
    if texts:
        columns["text"] = texts[-1]
    if len(texts) == 2:
        for _, cells in rows:
            cells[2] = cells[2] or cells[1]
    if others := [index for index in filled if index not in texts]:
        columns["speaker"] = others[0]
    return _labels(iter(rows), columns, 3, path)


def _read_json(path: Path, lines: Iterable[str]) -> Iterator[Label]:
    """The keys are headings. As in NeMo, `offset` makes the row a segment that lasts for `duration`."""

    def cell(record: dict, key: str) -> str:
        return (
            ""
            if record.get(key) is None
            else unicodedata.normalize("NFC", str(record[key]).replace("\xa0", " ").strip())
        )

    records = json_rows(lines, path)
    first = list(islice(records, SAMPLE_ROWS))
    keys = list(dict.fromkeys(key for _, record in first for key in record if key != "pred_text"))
    columns = find_columns(keys, lambda index: [cell(record, keys[index]) for _, record in first], str(path))
    if "name" not in columns:
        raise TiengError(f"{path}: no key names the audio; call that key 'audio_filepath'")
    for line, record in chain(first, records):
        (label,) = _labels(iter([(line, [cell(record, key) for key in keys])]), columns, len(keys), path)
        if offset := cell(record, "offset"):
            try:
                end = float(offset) + float(record["duration"]) if record.get("duration") else None
                label = replace(label, span=(float(offset), end))
            except (TypeError, ValueError):
                raise TiengError(f"{path}, line {line}: offset and duration must be seconds") from None
        yield label


def _looks_like_header(cells: list[str]) -> bool:
    return any(_heading_key(cell) in f"{HEADINGS['text']} {HEADINGS['emotion']}".split() for cell in cells)


def _labels(rows: Iterator[Row], columns: dict[str, int], width: int, path: Path) -> Iterator[Label]:
    name, text, emotion, speaker, source = (columns.get(field, width) for field in HEADINGS)
    spaced = re.compile(rf"{_AUDIO_NAME}\s")
    for line, cells in rows:
        if any(cells[width:]):
            raise TiengError(
                f"{path}, line {line}: more than the {width} cells expected; "
                "remove the stray separator, or in a CSV file put the text in quotation marks"
            )
        cells += [""] * (width + 1 - len(cells))  # editors drop trailing tabs; the last stands for no column
        if not cells[name]:
            raise TiengError(f"{path}, line {line}: the row has no file name")
        if " " in cells[name] and spaced.search(cells[name]) and not has_audio_suffix(cells[name]):
            raise TiengError(f"{path}, line {line}: a space follows the file name where a separator should")
        written = cells[text] if text < width else None
        if fault := encoding_fault(written or ""):
            raise TiengError(f"{path}, line {line}: {fault}")
        yield Label(
            cells[name], written, cells[emotion] or None, cells[speaker] or None, cells[source] or None, line
        )
