"""What a program may hold of a recording, as the blocks that `stream_audio` yields."""

import os
from collections.abc import Iterator
from io import BytesIO, TextIOBase
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike

from tieng.audio.convert import BLOCK_SAMPLES, SAMPLE_RATE, mix_channels
from tieng.audio.load import AudioError, stream_audio, stream_samples
from tieng.audio.names import base_name

type Audio = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes] | ArrayLike

MAX_FLOAT = 16.0  # filters overshoot 1 a little; integers stored as floats go far beyond it
MIN_INT32_PEAK = 1 << 23  # below it, 32-bit integers may well hold samples of 16 or 24 bits
RAW_ADVICE = 'for samples without a header, give numpy.frombuffer(data, "<i2") and sample_rate='


def audio_name(audio: Audio) -> str:
    """The file's name, or "" for audio that has none."""
    name = audio if isinstance(audio, str | os.PathLike) else getattr(audio, "name", None)
    return base_name(os.fsdecode(name)) if isinstance(name, str | os.PathLike) else ""


def stream_source(
    audio: Audio, *, sample_rate: int | None = None, split_channels: bool = False
) -> Iterator[np.ndarray]:
    """Blocks (channels, samples) at 16 kHz, from a path, a file's bytes, an open file, or samples.

    `sample_rate` is the rate of samples, and 16 kHz if not given. A file states its own.
    """
    if isinstance(audio, str | os.PathLike):
        yield from stream_audio(Path(os.fsdecode(audio)), split_channels=split_channels, salvage=True)
    elif isinstance(audio, bytes | bytearray | memoryview):
        yield from _stream_file(BytesIO(audio), split_channels)
    elif hasattr(audio, "read"):
        yield from _stream_file(audio, split_channels)
    else:
        samples = _by_channel(audio)
        scale = np.float32(1 / _full_scale(samples))
        starts = range(0, samples.shape[1], BLOCK_SAMPLES)
        blocks = (samples[:, start : start + BLOCK_SAMPLES].astype(np.float32) * scale for start in starts)
        resampled = stream_samples(blocks, SAMPLE_RATE if sample_rate is None else sample_rate)
        yield from resampled if split_channels else mix_channels(resampled)


def _stream_file(file: Any, split_channels: bool) -> Iterator[np.ndarray]:
    if isinstance(file, TextIOBase) or getattr(file, "closed", False):
        raise AudioError('the audio file must be open, in the mode "rb"')
    if not isinstance(file.read(0), bytes):
        raise AudioError(
            f"a {type(file).__name__} does not give a file's bytes; give its path or its samples"
        )
    if hasattr(file, "seekable") and file.seekable() and file.tell():
        raise AudioError("the audio file is not at its start; call seek(0) on it")
    try:
        yield from stream_audio(file, split_channels=split_channels, salvage=True)
    except AudioError as error:
        is_unknown = "cannot be read as audio" in str(error) and not audio_name(file)
        raise AudioError(f"{error}; {RAW_ADVICE}" if is_unknown else str(error)) from None


def _by_channel(audio: Any) -> np.ndarray:
    """Samples as (channels, samples), without a copy where that can be."""
    if hasattr(audio, "detach"):  # a PyTorch tensor, which may be on a GPU or of a type that NumPy lacks
        audio = (audio.float() if audio.is_floating_point() else audio).detach().cpu()
    try:
        samples = np.asarray(audio)
    except (TypeError, ValueError):
        samples = np.empty(())
    if not samples.ndim or samples.dtype.kind not in "fiu":
        raise AudioError(
            f"a {type(audio).__name__} like this is not audio; give a path, a file or its bytes, "
            "or the samples alone, with their rate as sample_rate="
        )
    rows = np.atleast_2d(samples.squeeze())
    rows = rows.T if rows.ndim == 2 and len(rows) > max(2, rows.shape[1]) else rows
    if rows.ndim > 2 or (len(rows) > 2 and rows.size):
        raise AudioError(
            f"samples of shape {samples.shape} are not one or two channels; "
            "mix the channels, or give several recordings to transcribe_many"
        )
    return rows if rows.size else rows.reshape(1, 0)


def _full_scale(samples: np.ndarray) -> int:
    peak = np.abs([float(samples.min(initial=0)), float(samples.max(initial=0))]).max()
    kind = samples.dtype.name
    if samples.dtype.kind == "f":
        if not peak <= MAX_FLOAT:
            raise AudioError(f"float samples must be finite and from -1 to 1, and these reach {peak:g}")
        return 1
    if kind == "int16" or (kind == "int32" and not 0 < peak < MIN_INT32_PEAK):
        return -int(np.iinfo(samples.dtype).min)
    raise AudioError(
        f"the full scale of these {kind} samples is unclear; give int16 samples, or floats from -1 to 1"
    )
