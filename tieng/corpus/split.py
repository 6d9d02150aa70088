"""Splits a dev set off a prepared training set."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal

from tieng.atomic import link_or_copy
from tieng.audio.load import AudioError
from tieng.corpus.manifest import Utterance, cut_record, read_utterances, stored_path, write_cuts
from tieng.corpus.overlap import sentence_key
from tieng.corpus.samples import load_utterances
from tieng.corpus.summary import Loss, SetSummary, read_left_out, summarise
from tieng.errors import TiengError

DEV_SHARE = 0.05
MAX_DEV_SECONDS = 1800.0
MAX_SPEAKER_SHARE = 0.5  # a larger speaker is worth more in training than as an unseen voice


def split_part(folder: Path, output: Path, part: Literal["train", "dev"]) -> SetSummary:
    """One of two sets with no sentence in common, nor a speaker where that can be. It outlives `folder`."""
    speakers, chosen = _choose(folder)
    losses = read_left_out(folder)
    dev = []
    for utterance, samples in load_utterances(item for item in _transcribed(folder) if item.id in chosen):
        if isinstance(samples, AudioError):
            losses.append((utterance.name, f"unreadable audio: {samples}"))
        else:
            dev.append(utterance)
    sentences = {sentence_key(utterance.text) for utterance in dev}

    def train() -> Iterator[Utterance]:
        for utterance in read_utterances(folder):
            if utterance.id in chosen:
                continue
            if utterance.speaker in speakers:
                losses.append((utterance.name, "held out: its speaker is in dev"))
            elif sentence_key(utterance.text) in sentences:
                losses.append((utterance.name, "held out: its sentence is in dev"))
            else:
                yield utterance

    summary = _write(train(), folder, output, losses) if part == "train" else _write(dev, folder, output, [])
    if not summary.with_text:
        raise TiengError("the training set is too small to spare a part for dev; give --dev")
    return summary


def _choose(folder: Path) -> tuple[set[str], set[str]]:
    """The speakers to hold out, and the ids of the utterances for dev."""
    seconds: dict[str | None, float] = defaultdict(float)
    repeats: Counter[int] = Counter()
    for utterance in _transcribed(folder):
        seconds[utterance.speaker] += utterance.duration
        repeats[sentence_key(utterance.text)] += 1
    spare = DEV_SHARE * sum(seconds.values())
    speakers = _pick_speakers(seconds, spare)
    # Rare sentences go first: every other reading of a dev sentence is lost to training.
    candidates = sorted(
        (repeats[sentence_key(item.text)] - 1, _rank(item.id), item.id, item.duration)
        for item in _transcribed(folder)
        if not speakers or item.speaker in speakers
    )
    room = MAX_DEV_SECONDS if speakers else min(spare, MAX_DEV_SECONDS)
    chosen: set[str] = set()
    for others, _, key, duration in candidates:
        if not chosen or (duration <= room and others * duration <= max(spare, 0)):
            chosen.add(key)
            room -= duration
            spare -= others * duration
    return speakers, chosen


def _transcribed(folder: Path) -> Iterator[Utterance]:
    return (utterance for utterance in read_utterances(folder) if utterance.text)


def _rank(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()[:8]


def _pick_speakers(seconds: dict[str | None, float], spare: float) -> set[str]:
    """Speakers who together fill a dev set; none where holding them out would cost training too much."""
    known = {speaker: total for speaker, total in seconds.items() if speaker is not None}
    target = min(spare, MAX_DEV_SECONDS)
    chosen, taken = set(), 0.0
    for speaker in sorted(known, key=_rank):
        if taken + known[speaker] <= target:
            chosen.add(speaker)
            taken += known[speaker]
    if taken >= target / 2:
        return chosen
    size, smallest = min(((known[name], name) for name in known.keys() - chosen), default=(math.inf, ""))
    affordable = size <= min(MAX_DEV_SECONDS + spare, MAX_SPEAKER_SHARE * sum(seconds.values()))
    return chosen | {smallest} if affordable else set()


def _write(utterances: Iterable[Utterance], source: Path, output: Path, losses: list[Loss]) -> SetSummary:
    """Audio that was copied into `source` is linked into `output`."""

    def records() -> Iterator[dict]:
        for utterance in utterances:
            stored = stored_path(utterance.audio, source, source)
            if not (output / stored).exists() and not Path(stored).is_absolute():
                (output / stored).parent.mkdir(parents=True, exist_ok=True)
                link_or_copy(utterance.audio, output / stored)
            yield cut_record(utterance, stored)

    write_cuts(output, records())
    return summarise(output, losses)
