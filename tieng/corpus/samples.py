"""The audio of utterances, with one pass over a recording for all its segments."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby
from pathlib import Path

import numpy as np

from tieng.audio.convert import mix_channels
from tieng.audio.load import SAMPLE_RATE, AudioError, stream_audio
from tieng.corpus.entry import Entry
from tieng.corpus.manifest import Utterance


def load_utterance(utterance: Utterance) -> np.ndarray:
    """Mono samples at 16 kHz. For many segments of a long recording, use `load_utterances`."""
    ((_, samples),) = load_utterances([utterance])
    if isinstance(samples, AudioError):
        raise samples
    return samples


def load_utterances(utterances: Iterable[Utterance]) -> Iterator[tuple[Utterance, np.ndarray | AudioError]]:
    """Each utterance with its samples or its error. Neighbours from one file come in order of time."""
    for _, group in groupby(utterances, lambda utterance: utterance.audio):
        waiting = deque(sorted(group, key=lambda utterance: utterance.start))
        try:
            for samples in _cut(list(waiting)):
                yield waiting.popleft(), samples
        except AudioError as error:
            for utterance in waiting:
                yield utterance, error


def named_audio(utterances: Sequence[Utterance]) -> Iterator[tuple[str, Path | np.ndarray | AudioError]]:
    """For a recogniser, in no fixed order. Whole files are streamed, and never held in memory."""
    yield from ((item.name, item.audio) for item in utterances if item.whole and item.channel is None)
    parts = (item for item in utterances if not item.whole or item.channel is not None)
    yield from ((item.name, samples) for item, samples in load_utterances(parts))


def into_shards[Item: (Entry, Utterance)](
    items: Iterable[Item], size: float, measure: Callable[[Item], float] = lambda _: 1
) -> Iterator[tuple[Item, ...]]:
    """Runs of about `size`, which never part the segments of one recording. By default items are counted."""
    shard: list[Item] = []
    total = 0.0
    for item in items:
        if total >= size and (item.audio is None or item.audio != shard[-1].audio):
            yield tuple(shard)
            shard, total = [], 0.0
        shard.append(item)
        total += measure(item)
    if shard:
        yield tuple(shard)


def _cut(utterances: Sequence[Utterance]) -> Iterator[np.ndarray]:
    path = utterances[0].audio
    blocks = stream_audio(path, split_channels=any(item.channel is not None for item in utterances))
    held: deque[np.ndarray] = deque()  # the samples from `offset` to `reached`
    offset = reached = 0
    for utterance in utterances:
        first = round(utterance.start * SAMPLE_RATE)
        last = None if utterance.whole else first + round(utterance.duration * SAMPLE_RATE)
        while True:
            while held and offset + held[0].shape[1] <= first:
                offset += held.popleft().shape[1]
            if (last is not None and reached >= last) or (block := next(blocks, None)) is None:
                break
            held.append(block)
            reached += block.shape[1]
        if not held:
            raise AudioError(f"{path}: ends before {utterance.start:.2f} s, where {utterance.name} starts")
        span = np.concatenate(held, axis=1)[:, first - offset : last and last - offset]
        yield next(mix_channels([span]))[0] if utterance.channel is None else span[utterance.channel]
