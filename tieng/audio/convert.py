"""Decoded frames of any rate, depth and channels, as blocks of float32 (channels, samples) at 16 kHz."""

from collections.abc import Iterable, Iterator

import av
import numpy as np

SAMPLE_RATE = 16000
BLOCK_SAMPLES = 1 << 16  # decoded frames are tiny, so they are gathered before any work in Python
OPPOSITE_PHASE = -0.5  # channels that correlate below this would largely cancel


def to_blocks(frames: Iterable[av.AudioFrame | float]) -> Iterator[np.ndarray]:
    """A number among the frames is so many seconds of silence. The frames' format may change midway."""
    run = _Run()
    for frame in frames:
        if isinstance(frame, av.AudioFrame):
            frame.pts = None
            try:
                run.queue.write(frame)
            except ValueError:  # another rate, depth or layout
                yield from run.finish()
                run = _Run()
                run.queue.write(frame)
            if run.queue.samples >= BLOCK_SAMPLES:
                yield from run.take()
        else:
            yield from run.finish()
            run, count = _Run(), round(frame * SAMPLE_RATE)
            for start in range(0, count, BLOCK_SAMPLES):
                yield np.zeros((1, min(BLOCK_SAMPLES, count - start)), np.float32)
    yield from run.finish()


def mix_channels(blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """The mean of the channels, with any that is wired in opposite phase turned back."""
    signs = np.ones(1, np.float32)
    for block in blocks:
        if len(block) == 1:
            yield block
            continue
        if len(signs) != len(block):
            signs = np.ones(len(block), np.float32)
        centred = block - block.mean(axis=1, keepdims=True)
        power = np.einsum("ij,ij->i", centred, centred)
        loudest = power.argmax()
        shared = np.einsum("ij,j->i", centred, centred[loudest]) * signs * signs[loudest]
        signs[shared < OPPOSITE_PHASE * np.sqrt(power) * np.sqrt(power[loudest])] *= -1
        yield (block * signs[:, None]).mean(axis=0, keepdims=True)


class _Run:
    """Frames of one format."""

    def __init__(self) -> None:
        self.queue = av.AudioFifo()
        self._resampler: av.AudioResampler | None = None

    def take(self) -> Iterator[np.ndarray]:
        if not (frame := self.queue.read()):
            return
        # NumPy converts plain samples for much less than it costs to set up a resampler.
        if not self._resampler and (
            frame.sample_rate != SAMPLE_RATE or frame.format.name not in ("s16", "flt")
        ):
            self._resampler = av.AudioResampler("flt", frame.layout, SAMPLE_RATE)
        yield from map(_block, self._resampler.resample(frame) if self._resampler else [frame])

    def finish(self) -> Iterator[np.ndarray]:
        yield from self.take()
        yield from map(_block, self._resampler.resample(None) if self._resampler else [])


def _block(frame: av.AudioFrame) -> np.ndarray:
    block: np.ndarray = frame.to_ndarray().reshape(frame.samples, -1).T
    if block.dtype == np.int16:
        block = block * np.float32(1 / 32768)
    return np.ascontiguousarray(block)
