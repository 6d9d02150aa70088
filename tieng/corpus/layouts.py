"""Recognises what a corpus PATH holds, and hands each part to its reader."""

import hashlib
import logging
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from tieng.audio.names import file_stamp, find_files, has_audio_suffix
from tieng.corpus.entry import Entry
from tieng.corpus.folder import pair_transcripts, read_folder
from tieng.corpus.hub import download_dataset
from tieng.corpus.kaldi import KALDI_FILES, read_kaldi, read_vivos
from tieng.corpus.lhotse_manifests import read_lhotse, sibling
from tieng.corpus.roles import Role as Role
from tieng.corpus.roles import pick_split, split_of
from tieng.corpus.table import read_table
from tieng.errors import TiengError
from tieng.formats.labels import has_form_of_results, is_label_table, is_named_for_labels, stream_labels

log = logging.getLogger(__name__)

# `emotions` is a table without text. `unlisted` is the audio near a table, which counts only where the
# table has not named it.
type Layout = Literal["table", "emotions", "unlisted", "folder", "parquet", "kaldi", "vivos", "lhotse"]

SHEET_SUFFIXES = (".tsv", ".csv")
TEXT_SUFFIXES = (".txt", ".json", ".jsonl")
MAX_TEXT_TABLES = 20  # more files of one such suffix are about one clip each, and are not opened to find out
_MANIFEST = re.compile(r"(cuts|supervisions|recordings).*\.jsonl(\.gz)?$")
_DATASET_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)
_RESULTS_NAME = re.compile(r"(?i)(?<![a-z])(hyp|pred|result|output|submi|decoded)")


@dataclass(frozen=True)
class Part:
    layout: Layout
    files: tuple[str | Path, ...]  # long lists are strings, which take a quarter of the memory
    transcripts: Mapping[str, str] = field(default_factory=dict)  # the text file of each recording
    other_splits: tuple[str, ...] = ()  # folders whose audio a table names, but for another role

    @property
    def is_indexed(self) -> bool:
        """Whether a file of labels says which audio belongs to it."""
        return self.layout in ("table", "emotions", "kaldi", "vivos", "lhotse")

    @property
    def rank(self) -> int:
        """An index is read first, to claim its audio before that is seen as files without labels."""
        return 1 if self.layout == "emotions" else 0 if self.is_indexed else 2


class _Tree:
    """The files in and below a folder."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.visited: set[Path] = set()

    @cached_property
    def files(self) -> list[str]:
        return find_files(self.root)

    @cached_property
    def transcripts(self) -> dict[str, str]:
        return pair_transcripts(self.files)

    @cached_property
    def paired(self) -> set[str]:
        return set(self.transcripts.values())

    def transcripts_of(self, audio: Sequence[str]) -> dict[str, str]:
        return {file: self.transcripts[file] for file in audio if file in self.transcripts}


def find_parts(path: str, role: Role | None) -> list[Part]:
    """Where a corpus comes in splits, only the split for `role`; with no role, all of them."""
    if _is_dataset_id(path):
        return [Part("parquet", download_dataset(path, role))]
    root = Path(os.path.abspath(path))  # noqa: PTH100 (links keep their names)
    if not root.exists():
        raise TiengError(f"{path} does not exist")
    if not root.is_dir():
        return [_file_part(root)]
    tree = _Tree(root)
    if not (parts := list(_folder_parts(root, role, tree))):
        held = f", only files such as {tree.files[0]}" if tree.files else ""
        raise TiengError(
            f"{path} holds no audio, label table, Parquet file or manifest{held}; see docs/data.md"
        )
    return sorted(parts, key=lambda part: part.rank)


def read_part(part: Part, store: Path, elsewhere: Sequence[Path] = ()) -> Iterator[Entry]:
    """Embedded audio is copied to `store`. A table's audio is also looked for in the folders `elsewhere`."""
    first = Path(part.files[0])
    match part.layout:
        case "parquet":
            return _parquet().read_parquet(list(map(Path, part.files)), store)
        case "table" | "emotions":
            entries = read_table(first, elsewhere)
            return (entry for entry in entries if not str(entry.audio).startswith(part.other_splits))
        case "kaldi":
            return read_kaldi(first.parent)
        case "vivos":
            return read_vivos(first.parent)
        case "lhotse":
            return read_lhotse(first)
    return read_folder(list(map(str, part.files)), part.transcripts)


def unclaimed_files(path: str, parts: Sequence[Part]) -> list[str]:
    """The files of a corpus folder that belong to no part of it, though a table may name some of them."""
    if not (root := Path(os.path.abspath(path))).is_dir():  # noqa: PTH100
        return []
    known, own = (
        {str(file) for part in some for file in chain(part.files, part.transcripts.values())}
        for some in (find_parts(path, None), parts)
    )
    has_other_splits = known != own or any(part.other_splits for part in parts)
    return [
        file
        for file in find_files(root)
        if file not in known and not (has_other_splits and has_audio_suffix(file))
    ]


def fingerprint(path: str | Path) -> str:
    """A digest that changes when a corpus does. It reads the tables and manifests, and none of the audio."""
    digest = hashlib.sha256()
    if _is_dataset_id(str(path)):
        return str(path)
    if Path(path).is_fifo():  # it can be read only once, and may hold anything in the next run
        return f"{path} in process {os.getpid()}"
    for part in find_parts(str(path), None):
        for file in chain(part.files, part.transcripts.values(), _linked_audio(part)):
            digest.update(file_stamp(file).encode(errors="surrogateescape"))
    return digest.hexdigest()


def _linked_audio(part: Part) -> Iterator[Path]:
    if part.layout == "parquet":
        return _parquet().linked_audio(list(map(Path, part.files)))
    return (entry.audio for entry in (read_part(part, Path()) if part.is_indexed else ()) if entry.audio)


def _parquet() -> Any:
    try:
        from tieng.corpus import parquet  # Arrow is slow to import
    except ImportError:
        raise TiengError("reading Parquet needs Arrow: pip install pyarrow") from None
    return parquet


def _file_part(path: Path) -> Part:
    if has_audio_suffix(path.name):
        texts = filter(Path.is_file, [path.with_suffix(".txt"), Path(f"{path}.txt")])
        return Part("folder", (path,), pair_transcripts([str(path), *map(str, texts)]))
    if path.suffix.lower() == ".parquet":
        return Part("parquet", (path,))
    if path.name in KALDI_FILES and path.with_name("wav.scp").is_file():
        return Part("kaldi", tuple(path.with_name(name) for name in KALDI_FILES))
    if path.name == "prompts.txt" and path.with_name("waves").is_dir():
        return Part("vivos", (path,))
    if path.name.endswith((".jsonl", ".jsonl.gz")) and not is_label_table(path):
        labelled = sibling(path, "supervisions")
        return Part("lhotse", (labelled if labelled.is_file() else path, sibling(path, "recordings")))
    if path.is_file() and next(stream_labels(path)).text is None:
        return Part("emotions", (path,), _Tree(path.parent).transcripts)
    return Part("table", (path,))


def _folder_parts(folder: Path, role: Role | None, tree: _Tree) -> Iterator[Part]:
    if folder.resolve() in tree.visited:
        return
    tree.visited.add(folder.resolve())
    with os.scandir(folder) as listing:
        kinds = sorted((item.name, item.is_dir()) for item in listing if not item.name.startswith("."))
    names = [name for name, is_folder in kinds if not is_folder]
    folders = [name for name, is_folder in kinds if is_folder]
    if indexes := _indexes(folder, names):
        parts = (_file_part(folder / name) for name in pick_split(indexes, role, folder))
        yield from {part.files: part for part in parts}.values()
    elif shards := [folder / name for name in names if name.lower().endswith(".parquet")]:
        yield Part("parquet", tuple(pick_split(shards, role, folder)))
    elif chosen := _pick_tables(folder, tables := _tables(folder, names, tree), role):
        own = folders if any(map(split_of, chosen)) else pick_split(folders, role, folder)
        others = tuple(f"{folder / name}{os.sep}" for name in set(folders) - set(own) if split_of(name))
        labelled = [replace(_file_part(folder / name), other_splits=others) for name in chosen]
        yield from labelled
        if not _has_splits(tables, role) and not (folder / "validated.tsv").is_file():
            audio = tuple(
                file for file in find_files(folder) if has_audio_suffix(file) and not file.startswith(others)
            )
            # A table of text says which clips are to be used. One of emotions adds to the transcripts.
            has_text = any(part.layout == "table" for part in labelled)
            if audio:
                yield Part("unlisted", audio, {} if has_text else tree.transcripts_of(audio))
    else:
        files = [os.path.join(folder, name) for name in names]  # noqa: PTH118
        if audio := tuple(filter(has_audio_suffix, files)):
            texts = [file for file in files if file.lower().endswith(".txt")]
            orphans = [file for file in texts if file not in tree.paired]
            # Where none has a recording, the text files are notes and not transcripts.
            yield Part("folder", (*audio, *orphans * (orphans != texts)), tree.transcripts_of(audio))
        for name in pick_split(folders, role, folder):
            yield from _folder_parts(folder / name, role, tree)


def _indexes(folder: Path, names: list[str]) -> list[str]:
    """The files that make a folder Kaldi's, VIVOS's or Lhotse's."""
    if "wav.scp" in names:
        return ["wav.scp"]
    if "prompts.txt" in names and (folder / "waves").is_dir():
        return ["prompts.txt"]
    manifests = [name for name in names if "jsonl" in name and _MANIFEST.search(name)]
    return [name for name in manifests if "cuts" in name] or manifests


def _tables(folder: Path, names: list[str], tree: _Tree) -> list[str]:
    if (folder / "clips").is_dir() and {"validated.tsv", "invalidated.tsv", "clip_durations.tsv"} & set(
        names
    ):
        # Common Voice: its other tables hold rejected clips, or repeat those of the splits.
        splits = [name for name in names if name in {"train.tsv", "dev.tsv", "test.tsv"}]
        return splits or [name for name in names if name == "validated.tsv"]
    # A README in another encoding is no reason to stop, but a spreadsheet in one is.
    tables = [
        name for name in names if name.lower().endswith(SHEET_SUFFIXES) and is_label_table(folder / name)
    ]
    for suffix in TEXT_SUFFIXES:
        texts = [name for name in names if name.lower().endswith(suffix)]
        texts = [name for name in texts if f"{folder}{os.sep}{name}" not in tree.paired]
        if len(texts) <= MAX_TEXT_TABLES:
            tables += [name for name in texts if _is_text_table(folder / name)]
    return tables


def _has_splits(tables: list[str], role: Role | None) -> bool:
    return role is not None and len({split_of(name) for name in tables} - {None}) > 1


def _pick_tables(folder: Path, tables: list[str], role: Role | None) -> list[str]:
    """Those for the role. A hypothesis that was saved beside the audio is never scored against itself."""
    published = [name for name in tables if _has_splits(tables, role) and split_of(name)]
    tables = pick_split(tables, role, folder)
    doubtful = [
        name
        for name in tables
        if _RESULTS_NAME.search(name)
        or (name not in published and not is_named_for_labels(name) and has_form_of_results(folder / name))
    ]
    others = [name for name in tables if name not in doubtful]
    if role is None or not doubtful:
        return tables
    if role in ("train", "emotion", "label"):  # only where it would take the place of the real transcripts
        rivals = [name for name in others if _file_part(folder / name).layout == "table"]
        if not rivals and not _Tree(folder).transcripts:
            return tables
    if published and not others:
        raise TiengError(
            f"{folder / doubtful[0]} may be a recogniser's output; if it holds labels, give its own path"
        )
    for name in doubtful:
        message = "%s may be a recogniser's output, so it is not used; if it holds labels, give its own path"
        log.warning(message, folder / name)
    return others


def _is_text_table(path: Path) -> bool:
    try:
        return is_label_table(path)
    except TiengError:
        return False


def _is_dataset_id(path: str) -> bool:
    local = Path(path)
    is_file = has_audio_suffix(path) or local.suffix in (*SHEET_SUFFIXES, *TEXT_SUFFIXES, ".parquet", ".gz")
    return bool(_DATASET_ID.fullmatch(path)) and not is_file and not local.parent.exists()
