"""A prepared set: a folder with Lhotse cuts, which can be read with or without Lhotse, and moved.

A set that serves only the emotion classifier is a plain list, since `tieng emotion-train` needs no Lhotse.
"""

import gzip
import hashlib
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tieng.atomic import atomic_file
from tieng.audio.load import AudioInfo
from tieng.corpus.lhotse_manifests import Record, read_records
from tieng.model.folder import file_digest

if TYPE_CHECKING:
    from lhotse import CutSet, MonoCut

CUTS = "cuts.jsonl.gz"
UTTERANCES = "utterances.jsonl.gz"
LABELS = "labels.tsv"
LEFT_OUT = "left_out.tsv"
UNREADABLE = "unreadable.json"


@dataclass(frozen=True)
class Utterance:
    id: str
    name: str  # as a submission needs it, with the file's extension
    audio: Path
    recording: AudioInfo
    start: float
    duration: float
    channel: int | None  # from 0; None mixes them all
    text: str | None  # normalised
    written: str | None
    emotion: str | None
    speaker: str | None
    source: str | None
    corpus: str = ""  # the end of the path that it was given under

    @property
    def whole(self) -> bool:
        """Whether it is the entire file and not a segment."""
        return self.start == 0 and self.duration == self.recording.duration


def read_utterances(folder: Path) -> Iterator[Utterance]:
    if (folder / UTTERANCES).exists():
        for fields in read_records(folder / UTTERANCES):
            fields["audio"] = Path(_resolve(folder, fields["audio"]))
            fields["recording"] = AudioInfo(**fields["recording"])
            yield Utterance(**fields)
        return
    for cut in read_records(folder / CUTS):
        recording, supervision = cut["recording"], cut["supervisions"][0]
        custom, source = supervision["custom"], recording["sources"][0]
        yield Utterance(
            id=cut["id"],
            name=custom["name"],
            audio=Path(_resolve(folder, source["source"])),
            recording=AudioInfo(recording["sampling_rate"], len(source["channels"]), recording["duration"]),
            start=cut["start"],
            duration=cut["duration"],
            channel=None if custom["mixed"] else cut["channel"],
            text=supervision.get("text"),
            written=custom["written"],
            emotion=custom["emotion"],
            speaker=supervision.get("speaker"),
            source=custom["source"],
            corpus=custom.get("corpus", ""),
        )


def read_unreadable(folder: Path) -> list[str]:
    """The names of test files that have no cut, but still need a line in a submission."""
    path = folder / UNREADABLE
    return json.loads(path.read_text(encoding="utf-8")) if path.exists() else []


def audio_digest(folder: Path) -> str:
    """A digest of a set's audio, which stays the same when files are moved or touched.

    It reads every file once and decodes none, so take it when the set is prepared, and keep it.
    """
    digest, content = hashlib.sha256(), lru_cache(maxsize=16)(file_digest)  # segments come file by file
    for item in read_utterances(folder):
        stretch = None if item.whole else (round(item.start, 3), round(item.duration, 3))
        digest.update(repr((item.id, content(item.audio), stretch, item.channel)).encode())
    return digest.hexdigest()[:16]


def read_cuts(folder: Path) -> "CutSet":
    """The cuts, read lazily. Lhotse's own `load_audio` gives one channel at the file's rate."""
    from lhotse import CutSet

    return CutSet.from_jsonl_lazy(folder / CUTS).map(partial(_resolve_cut, folder.absolute()))


def make_cut(utterance: Utterance, stored_path: str) -> "MonoCut":
    from lhotse import AudioSource, MonoCut, Recording, SupervisionSegment

    info, channel = utterance.recording, utterance.channel or 0
    recording = Recording(
        id=utterance.id if utterance.whole else stored_path,
        sources=[AudioSource("file", list(range(info.channels)), stored_path)],
        sampling_rate=info.rate,
        num_samples=round(info.duration * info.rate),
        duration=info.duration,
    )
    custom = {name: getattr(utterance, name) for name in ("name", "written", "emotion", "source", "corpus")}
    supervision = SupervisionSegment(
        id=utterance.id,
        recording_id=recording.id,
        start=0,
        duration=utterance.duration,
        channel=channel,
        text=utterance.text,
        speaker=utterance.speaker,
        custom=custom | {"mixed": utterance.channel is None},
    )
    return MonoCut(
        utterance.id, utterance.start, utterance.duration, channel, [supervision], recording=recording
    )


def cut_record(utterance: Utterance, stored_path: str) -> Record:
    return make_cut(utterance, stored_path).to_dict()


def stored_path(audio: Path, data: Path, folder: Path) -> str:
    """How the manifest in `folder` names a file: relatively if it is one of the set `data`'s own copies."""
    is_copy = str(audio).startswith(os.path.abspath(data) + os.sep)  # noqa: PTH100
    return os.path.relpath(audio, folder) if is_copy else str(audio)


def write_cuts(folder: Path, records: Iterable[Record]) -> None:
    _write_records(folder / CUTS, records)
    (folder / UTTERANCES).unlink(missing_ok=True)


def write_utterances(folder: Path, utterances: Iterable[Utterance], data: Path | None = None) -> None:
    """Audio under `data`, by default the set's own folder, is named relatively."""
    records = (
        asdict(item) | {"audio": stored_path(item.audio, data or folder, folder)} for item in utterances
    )
    _write_records(folder / UTTERANCES, records)


def _write_records(path: Path, records: Iterable[Record]) -> None:
    with atomic_file(path) as scratch, gzip.open(scratch, "wt", 1, encoding="utf-8") as file:
        file.writelines(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def _resolve(folder: Path, stored: str) -> str:
    return os.path.abspath(folder / stored)  # noqa: PTH100 (`..` must go without following links)


def _resolve_cut(folder: Path, cut: Any) -> Any:
    source = cut.recording.sources[0]
    source.source = _resolve(folder, source.source)
    if cut.has_features:
        cut.features.storage_path = _resolve(folder, cut.features.storage_path)
    return cut
