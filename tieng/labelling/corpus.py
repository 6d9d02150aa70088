"""A whole set through the recognisers, in shards that outlive an interruption."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from tieng import __version__
from tieng.audio.names import file_stamp, find_files
from tieng.corpus.manifest import Utterance
from tieng.corpus.samples import into_shards
from tieng.corpus.summary import Loss
from tieng.executor import Executor, shard_digest
from tieng.labelling.segments import MAX_CLIP_SECONDS, Stretch
from tieng.model.hub import locate_model
from tieng.model.options import Device, Precision

SHARD_SECONDS = 300
SHARD_FILES = f"{'[0-9a-f]' * 20}.json"


@dataclass(frozen=True)
class Labeller:
    models: tuple[Path, ...]
    device: Device = "cpu"

    @classmethod
    def of(cls, models: Iterable[str | Path], device: Device) -> "Labeller":
        """Models are fetched here, once, and not by each worker."""
        precision: Precision = "float" if device == "cuda" else "int8"
        return cls(
            tuple(dict.fromkeys(locate_model(model, precision).absolute() for model in models)), device
        )

    @property
    def stamps(self) -> tuple[str, ...]:
        return tuple(file_stamp(file) for model in self.models for file in find_files(model))


@dataclass(frozen=True)
class Shard:
    utterances: tuple[Utterance, ...]
    labeller: Labeller
    stamps: tuple[str, ...]  # so that a finished shard is redone if the audio, a model or tieng has changed
    longest_clip: float


def label_utterances(
    utterances: Iterable[Utterance],
    labeller: Labeller,
    executor: Executor,
    keep: Path,
    longest_clip: float = MAX_CLIP_SECONDS,
) -> tuple[list[Utterance], list[Loss]]:
    """The segments to train on, and what is left out. Finished shards are kept in the folder `keep`."""
    from tieng.labelling.shard import label_shard

    stamps = (__version__, *labeller.stamps)
    shards = [
        Shard(group, labeller, (*stamps, *(file_stamp(item.audio) for item in group)), longest_clip)
        for group in into_shards(utterances, SHARD_SECONDS, lambda item: item.duration)
    ]
    done = executor.map(label_shard, shards, description="labelling", keep=keep)
    kept, losses = [], []
    for shard, found in zip(shards, done, strict=True):
        for utterance, stretches in zip(shard.utterances, found, strict=True):
            for stretch in (Stretch(**fields) for fields in stretches):
                if stretch.reason:
                    losses.append((_part(utterance, stretch).name, stretch.reason))
                else:
                    kept.append(_part(utterance, stretch))
    for stale in {*keep.glob(SHARD_FILES)} - {keep / f"{shard_digest(shard)}.json" for shard in shards}:
        stale.unlink()
    return kept, losses


def _part(utterance: Utterance, stretch: Stretch) -> Utterance:
    if (stretch.start, stretch.end) != (0, utterance.duration):
        start, end = (round(100 * (utterance.start + time)) for time in (stretch.start, stretch.end))
        name = f"{utterance.id}-{start:07}-{end:07}"
        utterance = replace(
            utterance,
            id=name,
            name=name,
            start=utterance.start + stretch.start,
            duration=stretch.end - stretch.start,
        )
    return replace(utterance, text=stretch.text, written=stretch.text)
