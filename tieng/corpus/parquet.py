"""Hugging Face Parquet shards. Their embedded audio is copied out, so that it can be read by path."""

import json
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tieng.audio.names import base_name, has_audio_suffix
from tieng.corpus.entry import Entry
from tieng.corpus.table import AudioFinder
from tieng.errors import TiengError
from tieng.formats.labels import find_columns

BATCH_ROWS = 64
BUFFER_BYTES = 1 << 20  # without a buffer, a whole row group of audio is read at once
SIGNATURES = {b"RIFF": ".wav", b"OggS": ".ogg", b"fLaC": ".flac", b"ftyp": ".m4a", b"\x1aE\xdf\xa3": ".webm"}


def read_parquet(shards: Sequence[Path], store: Path) -> Iterator[Entry]:
    """Embedded audio is written to files under `store`."""
    checksums: dict[str, int] = {}
    for index, shard in enumerate(shards):
        finder = AudioFinder(shard.parent)
        for number, (entry, content) in enumerate(_rows(shard)):
            made_up = f"{shard.stem}-{number:06d}"
            if not content:
                audio, fault = finder.find(entry.name)
                yield replace(
                    entry,
                    name=base_name(audio.name if audio else entry.name or made_up),
                    audio=audio,
                    fault=fault,
                )
                continue
            suffix = next((suffix for mark, suffix in SIGNATURES.items() if mark in content[:8]), ".mp3")
            name = base_name(entry.name) or made_up
            name += "" if has_audio_suffix(name) else suffix
            checksum = zlib.crc32(content)
            if checksums.get(name) == checksum:
                yield replace(entry, name=name, fault="duplicate id: an earlier row has this name and audio")
                continue
            if name in checksums:  # some datasets call every clip audio.wav
                name = made_up + suffix
            elif entry.name:
                checksums[name] = checksum
            audio = store / str(index) / f"{number:06d}{suffix}"
            audio.parent.mkdir(parents=True, exist_ok=True)
            if not audio.exists() or audio.read_bytes() != content:  # work on an untouched copy is kept
                audio.write_bytes(content)
            yield replace(entry, name=name, audio=audio)


def linked_audio(shards: Sequence[Path]) -> Iterator[Path]:
    """The files that shards name, as far as their rows hold no audio of their own."""
    for shard in shards:
        finder = AudioFinder(shard.parent)
        for entry, _ in takewhile(lambda row: not row[1], _rows(shard)):
            yield from filter(None, finder.find(entry.name)[:1])


def _rows(shard: Path) -> Iterator[tuple[Entry, bytes | None]]:
    try:
        with pq.ParquetFile(shard, buffer_size=BUFFER_BYTES, pre_buffer=False) as file:
            audio, columns = _find_columns(file, shard)
            classes = _class_names(file.schema_arrow)
            wanted = [*filter(None, [audio]), *columns.values()]
            for batch in file.iter_batches(BATCH_ROWS, columns=wanted, use_threads=False):
                for row in batch.to_pylist():
                    cells = {field: _cell(row[name], classes.get(name)) for field, name in columns.items()}
                    sound = row.get(audio) if isinstance(row.get(audio), dict) else {"bytes": row.get(audio)}
                    name = sound.get("path") or cells.get("name") or ""
                    labels = (cells.get(field) or None for field in ("emotion", "speaker", "source"))
                    yield Entry(name, None, cells.get("text"), *labels), sound["bytes"]  # type: ignore[arg-type]
    except (pa.ArrowException, OSError) as error:
        raise TiengError(f"{shard} cannot be read as Parquet ({error}); download it again") from None


def _find_columns(file: pq.ParquetFile, shard: Path) -> tuple[str | None, dict[str, str]]:
    """The column of embedded audio, and the column of each label."""
    schema = file.schema_arrow
    audio = next((field.name for field in schema if _holds_audio(field.type)), None)
    plain = [field.name for field in schema if field.name != audio and not pa.types.is_nested(field.type)]
    first = next(file.iter_batches(BATCH_ROWS, columns=plain), None) if plain else None
    sample, classes = first.to_pylist() if first else [], _class_names(schema)
    columns = find_columns(
        plain, lambda i: [_cell(row[plain[i]], classes.get(plain[i])) for row in sample], str(shard)
    )
    if audio is None and "name" not in columns:
        raise TiengError(
            f"{shard} has no column of audio files or paths; its columns are {', '.join(schema.names)}"
        )
    return audio, {field: plain[index] for field, index in columns.items()}


def _holds_audio(kind: pa.DataType) -> bool:
    if pa.types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return pa.types.is_binary(kind) or pa.types.is_large_binary(kind)


def _class_names(schema: pa.Schema) -> dict[str, list[str]]:
    """`datasets` stores a ClassLabel column as numbers, and their names in the file's metadata."""
    features = (
        json.loads((schema.metadata or {}).get(b"huggingface", "{}")).get("info", {}).get("features", {})
    )
    return {name: kind["names"] for name, kind in features.items() if "names" in kind}


def _cell(value: Any, classes: list[str] | None) -> str:
    if classes and isinstance(value, int):
        return classes[value] if 0 <= value < len(classes) else ""
    return "" if value is None else str(value).strip()
