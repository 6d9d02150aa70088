"""Pieces of speech through the encoder, on every core, in the batches that are then searched together."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, islice

import numpy as np

from tieng.audio.energy import voiced_frames
from tieng.audio.fbank import SHIFT_SAMPLES, fbank
from tieng.audio.load import lift_quiet
from tieng.audio.pauses import Piece
from tieng.decode.runtime import Networks
from tieng.emotion.recognized import Recognized
from tieng.lm.script import Script
from tieng.recognize.context import margins
from tieng.recognize.work_queue import WorkQueue

# Searching many pieces together spreads the cost of each frame's step over them.
BATCH_SECONDS, BATCH_PIECES = 300, 96
# A GPU encodes pieces of about one length together. The shortest is at least this share of the longest.
SIMILAR_LENGTH = 0.7


@dataclass(frozen=True)
class Encoded:
    output: np.ndarray  # (T, joiner_dim)
    voiced: np.ndarray
    lead: int  # frames of 10 ms that were added before the piece
    heard: Recognized | None  # still without its words


@dataclass
class Work:
    """A piece on its way through the encoder; or, without one, the end of a recording."""

    name: str
    piece: Piece | None = None
    error: str | None = None
    script: Script | None = None
    group: Future[list[Encoded]] = field(init=False)  # of the pieces that are encoded with it
    place: int = 0

    @property
    def encoded(self) -> Encoded:
        return self.group.result()[self.place]


def encode_in_batches(
    networks: Networks, works: Iterable[Work], listen: bool, pad: bool, threads: int
) -> Iterator[list[Work]]:
    """While the caller searches one batch, the threads encode the next.

    `listen` keeps the inner layers, and `pad` puts silence around each piece.
    """
    works = iter(works)
    head = list(islice(works, 3))
    alone = len(head) < 3 and sum(bool(work.piece) for work in head) == 1
    ready: deque[list[Work]] = deque()

    def start(group: Sequence[Work]) -> None:
        pieces = [work.piece for work in group if work.piece]
        future = queue.submit(partial(_encode, networks, pieces, listen, pad, alone))
        for place, work in enumerate(group):
            work.group, work.place = future, place

    def awaited(batch: list[Work]) -> list[Work]:
        queue.help_with([work.group for work in batch if work.piece])
        return batch

    with WorkQueue(1 if alone else threads) as queue:
        batch, seconds, pieces = [], 0.0, 0
        for work in chain(head, works, [None]):
            if work:
                batch.append(work)
            if work and work.piece:
                seconds, pieces = seconds + work.piece.end - work.piece.start, pieces + 1
                if not networks.takes_batches:
                    start([work])
            if not work or seconds >= BATCH_SECONDS or pieces >= BATCH_PIECES:
                for group in _by_length(batch) if networks.takes_batches else ():
                    start(group)
                if ready:
                    yield awaited(ready.popleft())
                ready.append(batch)
                batch, seconds, pieces = [], 0.0, 0
        yield awaited(ready.popleft())


def _by_length(batch: Sequence[Work]) -> Iterator[list[Work]]:
    waiting = sorted(
        ((len(work.piece.samples), index) for index, work in enumerate(batch) if work.piece), reverse=True
    )
    while waiting:
        count = sum(length >= SIMILAR_LENGTH * waiting[0][0] for length, _ in waiting)
        yield [batch[index] for _, index in waiting[:count]]
        del waiting[:count]


def _encode(
    networks: Networks, pieces: Sequence[Piece], listen: bool, pad: bool, alone: bool
) -> list[Encoded]:
    clips = [lift_quiet(piece.samples) for piece in pieces]
    voiced = list(map(voiced_frames, clips))
    if not (listen or any(map(np.any, voiced))):  # silence, which the search would pass over
        return [Encoded(np.empty((0, 0)), marks, 0, None) for marks in voiced]
    added = [margins(*pair) if pad else (0, 0) for pair in zip(clips, voiced, strict=True)]
    outputs = networks.encode(
        [fbank(np.pad(*pair)) for pair in zip(clips, added, strict=True)], listen, alone
    )
    return [
        Encoded(
            output,
            marks,
            round(extra[0] / SHIFT_SAMPLES),
            _recognized(clip, layers, extra) if listen else None,
        )
        for clip, marks, extra, (output, layers) in zip(clips, voiced, added, outputs, strict=True)
    ]


def _recognized(clip: np.ndarray, layers: list[np.ndarray], added: tuple[int, int]) -> Recognized:
    """Without the silence that was added."""
    shares = (
        np.array([added[0], added[0] + len(clip)]) / (len(clip) + sum(added)) if any(added) else np.arange(2)
    )
    spans = (slice(*np.rint(shares * len(layer)).astype(int)) for layer in layers)
    return Recognized(clip, fbank(clip), [layer[span] for layer, span in zip(layers, spans, strict=True)], ())
