"""Recognises what a corpus PATH holds, and hands each part to its reader."""

import hashlib
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tieng.audio.load import find_audio
from tieng.audio.names import base_name, has_audio_suffix, utterance_key
from tieng.corpus.entry import Entry
from tieng.corpus.folder import read_folder
from tieng.corpus.kaldi import KALDI_FILES, read_kaldi, read_vivos
from tieng.corpus.lhotse_manifests import read_lhotse, sibling
from tieng.corpus.table import read_table
from tieng.errors import TiengError
from tieng.formats.labels import is_label_table

type Role = Literal["train", "dev", "test", "emotion"]
# `unlisted` is the audio near a table, which counts only where the table has not named it.
type Layout = Literal["table", "unlisted", "folder", "parquet", "kaldi", "vivos", "lhotse"]

SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"} | dict.fromkeys(
    ("dev", "val", "valid", "validation"), "dev"
)
TABLE_SUFFIXES = (".tsv", ".csv", ".txt")
MAX_TEXT_TABLES = 20  # more unpaired .txt files than this are transcripts, and are not opened to find out
_MANIFEST = re.compile(r"(cuts|supervisions|recordings).*\.jsonl(\.gz)?$")
_DATASET_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


@dataclass(frozen=True)
class Part:
    layout: Layout
    files: tuple[str | Path, ...]  # long lists are strings, which take a quarter of the memory

    @property
    def is_indexed(self) -> bool:
        """Whether a file of labels says which audio belongs to it."""
        return self.layout in ("table", "kaldi", "vivos", "lhotse")


def find_parts(path: str, role: Role | None) -> list[Part]:
    """Where a corpus comes in splits, only the split for `role`; with no role, all of them."""
    if _is_dataset_id(path):
        return [Part("parquet", _download(path, role))]
    root = Path(os.path.abspath(path))  # noqa: PTH100 (links keep their names)
    if not root.exists():
        raise TiengError(f"{path} does not exist")
    parts = list(_folder_parts(root, role, set())) if root.is_dir() else [_file_part(root)]
    if not parts:
        raise TiengError(f"{path} holds no audio, label table, Parquet file or manifest; see docs/data.md")
    # An index goes first, to claim its audio before that is seen as files without labels.
    return sorted(parts, key=lambda part: not part.is_indexed)


def read_part(part: Part, store: Path, elsewhere: Sequence[Path] = ()) -> Iterator[Entry]:
    """Embedded audio is copied to `store`. A table's audio is also looked for in the folders `elsewhere`."""
    first = Path(part.files[0])
    match part.layout:
        case "parquet":
            from tieng.corpus.parquet import read_parquet  # Arrow is slow to import

            return read_parquet(list(map(Path, part.files)), store)
        case "table":
            return read_table(first, elsewhere)
        case "kaldi":
            return read_kaldi(first.parent)
        case "vivos":
            return read_vivos(first.parent)
        case "lhotse":
            return read_lhotse(first)
    return read_folder(list(map(str, part.files)))


def fingerprint(path: str | Path) -> str:
    """A digest that changes when a corpus does, from names, sizes and times alone."""
    digest = hashlib.sha256()
    if _is_dataset_id(str(path)):
        return str(path)
    for part in find_parts(str(path), None):
        audio = (entry.audio for entry in read_part(part, Path()) if entry.audio) if part.is_indexed else ()
        for files in (part.files, audio):
            for file in files:
                digest.update(file_stamp(file).encode(errors="surrogateescape"))
    return digest.hexdigest()


def file_stamp(path: str | Path) -> str:
    try:
        status = os.stat(path)  # noqa: PTH116 (making a Path takes longer than the call)
    except OSError:
        return f"{path} missing\n"
    return f"{path} {status.st_size} {status.st_mtime_ns}\n"


def _file_part(path: Path) -> Part:
    if has_audio_suffix(path.name):
        return Part("folder", (path, *filter(Path.is_file, [path.with_suffix(".txt")])))
    if path.suffix.lower() == ".parquet":
        return Part("parquet", (path,))
    if path.name in KALDI_FILES and path.with_name("wav.scp").is_file():
        return Part("kaldi", tuple(path.with_name(name) for name in KALDI_FILES))
    if path.name == "prompts.txt" and path.with_name("waves").is_dir():
        return Part("vivos", (path,))
    if path.name.endswith((".jsonl", ".jsonl.gz")):
        labelled = sibling(path, "supervisions")
        return Part("lhotse", (labelled if labelled.is_file() else path, sibling(path, "recordings")))
    return Part("table", (path,))


def _folder_parts(folder: Path, role: Role | None, visited: set[Path]) -> Iterator[Part]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    with os.scandir(folder) as listing:
        kinds = sorted((item.name, item.is_dir()) for item in listing if not item.name.startswith("."))
    names = [name for name, is_folder in kinds if not is_folder]
    if indexes := _indexes(folder, names):
        yield from dict.fromkeys(_file_part(folder / name) for name in _pick_split(indexes, role, folder))
    elif shards := [folder / name for name in names if name.lower().endswith(".parquet")]:
        yield Part("parquet", tuple(_pick_split(shards, role, folder)))
    elif tables := _tables(folder, names):
        chosen = _pick_split(tables, role, folder)
        yield from (Part("table", (folder / name,)) for name in chosen)
        if chosen == tables and not (folder / "validated.tsv").is_file() and (audio := find_audio(folder)):
            yield Part("unlisted", tuple(map(str, audio)))
    else:
        if any(map(has_audio_suffix, names)):
            paired = (name for name in names if has_audio_suffix(name) or name.lower().endswith(".txt"))
            yield Part("folder", tuple(f"{folder}{os.sep}{name}" for name in paired))
        for name in _pick_split([name for name, is_folder in kinds if is_folder], role, folder):
            yield from _folder_parts(folder / name, role, visited)


def _indexes(folder: Path, names: list[str]) -> list[str]:
    """The files that make a folder Kaldi's, VIVOS's or Lhotse's."""
    if "wav.scp" in names:
        return ["wav.scp"]
    if "prompts.txt" in names and (folder / "waves").is_dir():
        return ["prompts.txt"]
    manifests = [name for name in names if "jsonl" in name and _MANIFEST.search(name)]
    return [name for name in manifests if "cuts" in name] or manifests


def _tables(folder: Path, names: list[str]) -> list[str]:
    if (folder / "clips").is_dir() and {"validated.tsv", "invalidated.tsv", "clip_durations.tsv"} & set(
        names
    ):
        # Common Voice: its other tables hold rejected clips, or repeat those of the splits.
        splits = [name for name in names if name in {"train.tsv", "dev.tsv", "test.tsv"}]
        return splits or [name for name in names if name == "validated.tsv"]
    keys = {utterance_key(name) for name in names if has_audio_suffix(name)}
    found = [name for name in names if name.lower().endswith(TABLE_SUFFIXES)]
    texts = [name for name in found if name.lower().endswith(".txt")]
    if len(texts) > MAX_TEXT_TABLES or any(base_name(name[:-4]) in keys for name in texts):
        texts = []
    # A README in another encoding is no reason to stop, but a spreadsheet in one is.
    sheets = [name for name in found if not name.lower().endswith(".txt") and is_label_table(folder / name)]
    return sheets or [name for name in texts if _is_text_table(folder / name)]


def _is_text_table(path: Path) -> bool:
    try:
        return is_label_table(path)
    except TiengError:
        return False


def _split_of(name: str | Path) -> str | None:
    words = re.findall("[a-z]+", (name.name if isinstance(name, Path) else name).lower())
    return next((SPLITS[word] for word in reversed(words) if word in SPLITS), None)


def _pick_split[Named: (str, Path)](names: list[Named], role: Role | None, where: object) -> list[Named]:
    """Keeps a corpus's test split out of training, and the other way round."""
    splits = {_split_of(name) for name in names} - {None}
    if role is None or len(splits) < 2:
        return names
    wanted = "train" if role == "emotion" else role
    if wanted not in splits:
        raise TiengError(f"{where} has several splits and none is called {wanted}; give the path of one")
    return [
        name for name in names if _split_of(name) == wanted or (wanted == "train" and not _split_of(name))
    ]


def _is_dataset_id(path: str) -> bool:
    local = Path(path)
    is_file = has_audio_suffix(path) or local.suffix in (*TABLE_SUFFIXES, ".parquet", ".jsonl", ".gz")
    return bool(_DATASET_ID.fullmatch(path)) and not is_file and not local.parent.exists()


def _download(dataset: str, role: Role | None) -> tuple[Path, ...]:
    import huggingface_hub as hub

    try:
        files = [
            name for name in hub.list_repo_files(dataset, repo_type="dataset") if name.endswith(".parquet")
        ]
        chosen = _pick_split(sorted(files), role, dataset)
        shards = tuple(Path(hub.hf_hub_download(dataset, name, repo_type="dataset")) for name in chosen)
    except TiengError:
        raise
    except Exception as error:  # noqa: BLE001 (the hub's network errors change with its HTTP library)
        cause = str(error).strip().partition("\n")[0]
        raise TiengError(
            f"{dataset} is neither a path nor a Hugging Face dataset within reach ({cause})"
        ) from None
    if not shards:
        raise TiengError(f"the dataset {dataset} has no Parquet files; download it and give its folder")
    return shards
