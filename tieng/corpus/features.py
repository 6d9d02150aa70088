"""Lhotse's filter banks for a prepared set, in shards that outlive an interruption."""

import hashlib
import json
import logging
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from tieng.atomic import atomic_file
from tieng.audio.fbank import SHIFT_SAMPLES
from tieng.audio.load import SAMPLE_RATE, AudioError, lift_quiet
from tieng.audio.names import file_stamp
from tieng.corpus.lhotse_manifests import Record
from tieng.corpus.manifest import LEFT_OUT, Utterance, make_cut, read_utterances, stored_path, write_cuts
from tieng.corpus.samples import into_shards, load_utterances
from tieng.corpus.summary import Loss, describe_losses, refuse_heavy_loss, write_left_out
from tieng.errors import TiengError
from tieng.executor import Executor, shard_digest
from tieng.model.geometry import encoder_frames

log = logging.getLogger(__name__)
SHARD_UTTERANCES = 100
SHARDS = "shards"
SHARD_FILES = f"{SHARDS}/{'[0-9a-f]' * 20}.*"


@dataclass(frozen=True)
class FeatureSummary:
    utterances: int
    hours: float
    left_out: dict[str, int]


@dataclass(frozen=True)
class _Shard:
    utterances: tuple[Utterance, ...]
    stamps: tuple[str, ...]  # so that a finished shard is redone if its audio has changed
    data: Path
    output: Path


def compute_features(
    data: Path, output: Path, *, executor: Executor, count_tokens: Callable[[str], int] | None
) -> FeatureSummary:
    """Write to `output` the cuts of `data` that have text, with features, in a fixed shuffled order."""
    data, output = data.absolute(), output.absolute()
    (output / SHARDS).mkdir(parents=True, exist_ok=True)
    losses: list[Loss] = []
    used: set[str] = set()
    kept, seconds = 0, 0.0

    def shards() -> Iterator[_Shard]:
        for group in into_shards((item for item in read_utterances(data) if item.text), SHARD_UTTERANCES):
            shard = _Shard(
                group, tuple(map(file_stamp, dict.fromkeys(item.audio for item in group))), data, output
            )
            used.add(shard_digest(shard))
            yield shard

    def cuts() -> Iterator[Record]:
        nonlocal kept, seconds
        total = sum(1 for _ in shards())
        for done in executor.map(
            _extract, shards(), description="features", total=total, keep=output / SHARDS
        ):
            losses.extend((name, reason) for name, reason in done["losses"])
            for cut in done["cuts"]:
                if loss := _too_many_tokens(cut, count_tokens):
                    losses.append(loss)
                else:
                    kept, seconds = kept + 1, seconds + cut["duration"]
                    yield cut
        refuse_heavy_loss(data, kept, losses)
        if not kept:
            raise TiengError(f"{data}: no utterance has a transcript to learn from")

    write_cuts(output, _shuffled(cuts()))
    for file in (*output.glob(SHARD_FILES), *output.glob(f"{SHARDS}/.partial-*")):
        if file.stem not in used:
            file.unlink()
    if losses:
        log.warning("features: left out %s; %s lists them", describe_losses(losses), LEFT_OUT)
    return FeatureSummary(kept, seconds / 3600, write_left_out(output, losses))


def _extract(shard: _Shard) -> dict[str, list]:
    from lhotse import Fbank, LilcomChunkyWriter

    archive, extractor = f"{SHARDS}/{shard_digest(shard)}.lca", Fbank()
    cuts, losses = [], []
    with atomic_file(shard.output / archive) as scratch, LilcomChunkyWriter(scratch) as storage:
        for utterance, samples in load_utterances(shard.utterances):
            if isinstance(samples, AudioError):
                losses.append((utterance.name, f"unreadable audio: {samples}"))
                continue
            if encoder_frames(len(samples) // SHIFT_SAMPLES) < 1:
                losses.append((utterance.name, f"too short: {utterance.duration:.2f} s"))
                continue
            # Lhotse derives the number of frames from the duration, so that must be the decoded one.
            duration = len(samples) / SAMPLE_RATE
            recording = (
                replace(utterance.recording, duration=duration) if utterance.whole else utterance.recording
            )
            measured = replace(utterance, duration=duration, recording=recording)
            cut = make_cut(measured, stored_path(utterance.audio, shard.data, shard.output))
            features = extractor.extract_from_samples_and_store(
                lift_quiet(samples)[None], storage, SAMPLE_RATE, cut.start, cut.channel
            )
            cut.features = replace(features, storage_path=archive)
            cuts.append(cut.to_dict())
    return {"cuts": cuts, "losses": losses}


def _too_many_tokens(cut: Record, count_tokens: Callable[[str], int] | None) -> Loss | None:
    """No alignment exists for such a cut, and its infinite loss would spoil a whole batch."""
    supervision, frames = cut["supervisions"][0], encoder_frames(cut["features"]["num_frames"])
    if count_tokens and (tokens := count_tokens(supervision["text"])) > frames:
        return supervision["custom"]["name"], f"more tokens than frames: {tokens} tokens in {frames} frames"
    return None


def _shuffled(cuts: Iterable[Record]) -> Iterator[Record]:
    """In the order of a hash of their ids. SQLite sorts on disk, so memory does not grow with the corpus."""
    with closing(sqlite3.connect("")) as database:
        database.execute("create table cuts (rank blob, cut text)")
        rows = ((hashlib.sha256(cut["id"].encode()).digest(), json.dumps(cut)) for cut in cuts)
        database.executemany("insert into cuts values (?, ?)", rows)
        for (cut,) in database.execute("select cut from cuts order by rank"):
            yield json.loads(cut)
