"""Cutting a long recording into turns, at the pauses that the speech detector finds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from tieng.audio.load import SAMPLE_RATE
from tieng.audio.speech import FRAME_SAMPLES, Detector, speech_probabilities

MAX_PIECE_SAMPLES = 15 * SAMPLE_RATE  # a recording of up to this length stays whole
WINDOW_SAMPLES = 60 * SAMPLE_RATE  # how much is looked at together
SPEECH = 0.35  # a probability
# Lengths in the detector's frames of 32 ms.
MAX_PIECE, MIN_PIECE = MAX_PIECE_SAMPLES // FRAME_SAMPLES, 47
PAUSE, LONG_PAUSE = 18, 30  # a piece ends at a pause, or if it is still short, at a long one
CONTEXT = 16  # of the pause, kept on each side of a piece
MIN_GAP = 30  # what lies between pieces becomes a piece too from this length, in case the detector is wrong
SMOOTHING = 5


@dataclass(frozen=True)
class Piece:
    channel: int  # from 1
    start: float  # seconds
    samples: np.ndarray

    @property
    def end(self) -> float:
        return self.start + len(self.samples) / SAMPLE_RATE


def split_at_pauses(blocks: Iterable[np.ndarray], detect: Detector = speech_probabilities) -> Iterator[Piece]:
    """The pieces of every channel of `blocks` (channels, samples). The last one ends with its channel."""
    waiting: list[np.ndarray] = []
    done: list[int] = []

    def take(channel: int, is_last: bool) -> Iterator[Piece]:
        samples, spans = waiting[channel], [(0, len(waiting[channel]))]
        if len(samples) > MAX_PIECE_SAMPLES:
            frames = _spans(detect(samples[:WINDOW_SAMPLES]))
            spans = [(start * FRAME_SAMPLES, end * FRAME_SAMPLES) for start, end in frames]
        # The last span may go on in what has not been read.
        used = len(samples) if is_last else spans.pop()[0]
        for start, end in spans:
            yield Piece(channel + 1, (done[channel] + start) / SAMPLE_RATE, samples[start:end])
        waiting[channel], done[channel] = samples[used:], done[channel] + used

    for block in blocks:
        waiting = (
            [np.concatenate(pair) for pair in zip(waiting, block, strict=True)] if waiting else list(block)
        )
        done = done or [0] * len(block)
        for channel in range(len(block)):
            while len(waiting[channel]) > WINDOW_SAMPLES:
                yield from take(channel, is_last=False)
    for channel in range(len(waiting)):
        yield from take(channel, is_last=True)


def _spans(probabilities: np.ndarray) -> list[tuple[int, int]]:
    """In frames. None is longer than MAX_PIECE."""
    total = len(probabilities)
    quiet = np.flatnonzero(np.diff(np.concatenate([[True], probabilities > SPEECH, [True]]))).reshape(-1, 2)
    spans, first = [], 0
    for start, end in quiet.tolist():
        if end - start < (PAUSE if start - first >= MIN_PIECE else LONG_PAUSE):
            continue
        middle = (start + end) // 2
        stop = min(start + CONTEXT, middle) if start else 0
        resume = max(end - CONTEXT, middle) if end < total else total
        spans.append((first, stop))
        if resume - stop >= MIN_GAP:
            spans.append((stop, resume))
        elif end == total:
            spans[-1] = (first, total)
        first = resume
    smooth = np.convolve(probabilities, np.ones(SMOOTHING), "same")
    return [part for start, end in [*spans, (first, total)] for part in _shortened(start, end, smooth)]


def _shortened(start: int, end: int, probabilities: np.ndarray) -> Iterator[tuple[int, int]]:
    while end - start > MAX_PIECE:
        earliest, latest = start + MAX_PIECE // 4, min(start + MAX_PIECE, end - MIN_PIECE)
        cut = earliest + int(probabilities[earliest:latest].argmin())
        yield start, cut
        start = cut
    if end > start:
        yield start, end
