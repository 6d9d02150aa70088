"""Other people's Lhotse manifests: cuts, or recordings with supervisions. They are read as plain JSON."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from tieng.audio.names import base_name, utterance_key
from tieng.corpus.entry import NO_AUDIO, Entry
from tieng.corpus.table import AudioFinder
from tieng.errors import TiengError
from tieng.formats.tables import json_rows
from tieng.text.lines import read_lines

type Record = dict[str, Any]
WHOLE_TOLERANCE_SECONDS = 0.02


def read_records(path: Path) -> Iterator[Record]:
    return (record for _, record in json_rows(read_lines(path, prose=False), path))


def read_lhotse(manifest: Path) -> Iterator[Entry]:
    finder = AudioFinder(manifest.parent)
    try:
        entries = [_entry(*found, finder) for found in _supervisions(manifest)]
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise TiengError(
            f"{manifest} is not a Lhotse manifest of plain cuts, recordings or supervisions (at {error})"
        ) from None
    # In this order one pass over a recording serves all its segments.
    return iter(sorted(entries, key=lambda entry: (str(entry.audio), entry.span[0] if entry.span else 0)))


def sibling(manifest: Path, kind: str) -> Path:
    """The `recordings` manifest for a `supervisions` one, and the other way round."""
    return manifest.with_name(manifest.name.replace("supervisions", kind).replace("recordings", kind))


def _supervisions(manifest: Path) -> Iterator[tuple[Record, Record | None]]:
    """Each supervision, timed from the start of its recording, and that recording."""
    if "supervisions" in manifest.name and sibling(manifest, "recordings").is_file():
        recordings = {record["id"]: record for record in read_records(sibling(manifest, "recordings"))}
        yield from ((record, recordings.get(record["recording_id"])) for record in read_records(manifest))
        return
    for record in read_records(manifest):
        recording = record if "sources" in record else record["recording"]
        unlabelled = {"id": record["id"], "start": 0, "duration": record["duration"]}
        for supervision in record.get("supervisions") or [unlabelled]:
            yield {**supervision, "start": record.get("start", 0) + supervision["start"]}, recording


def _entry(supervision: Record, recording: Record | None, finder: AudioFinder) -> Entry:
    custom = supervision.get("custom") or {}
    emotion, speaker = custom.get("emotion"), supervision.get("speaker")
    entry = Entry(
        name=custom.get("name") or str(supervision["id"]),
        audio=None,
        text=custom.get("written", supervision.get("text")),
        emotion=None if emotion is None else str(emotion),
        speaker=None if speaker is None else str(speaker),
        source=custom.get("source"),
    )
    if recording is None:
        return replace(entry, fault=NO_AUDIO)
    channel = supervision.get("channel")
    single = isinstance(channel, int) and not custom.get("mixed")
    source = next((s for s in recording["sources"] if not single or channel in s["channels"]), None)
    if source is None or source["type"] != "file":
        return replace(entry, fault="not a file: commands and addresses in a manifest are never opened")
    if recording.get("transforms"):
        return replace(entry, fault="augmented copy: give the manifest without speed or volume changes")
    written = Path(source["source"])
    audio, fault = finder.find(str(written.absolute() if written.is_file() else written))
    start, duration = float(supervision["start"]), float(supervision["duration"])
    whole = start + abs(recording["duration"] - duration) < WHOLE_TOLERANCE_SECONDS
    return replace(
        entry,
        name=base_name(audio.name) if audio and utterance_key(audio.name) == entry.name else entry.name,
        audio=audio,
        span=None if whole else (start, start + duration),
        channel=source["channels"].index(channel) if single and len(source["channels"]) > 1 else None,
        fault=fault,
    )
