"""Any audio file as float32 samples at 16 kHz, through PyAV."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from tieng.audio.framing import framing_fault
from tieng.audio.names import find_files, has_audio_suffix
from tieng.errors import TiengError

SAMPLE_RATE = 16000
MAX_HOURS = 24
RATES_HZ = range(1000, 768_001)
OPUS_RATES_HZ = (8000, 12000, 16000, 24000, 48000)
BLOCK_SAMPLES = 1 << 16  # decoded frames are tiny, so they are gathered before any work in Python
SHORTFALL_SECONDS = 0.25  # codec delay and padding make a header's length differ a little from the truth
MP3_BAD_PACKETS = 4
QUIET_PEAK = 0.1
MAX_LIFT = 1000.0  # 60 dB
# Audio containers only: playlists and the like would make FFmpeg open other files or addresses.
_OPTIONS = {"format_whitelist": "wav,w64,flac,mp3,ogg,mov,matroska,aac,aiff,au,caf,amr,nistsphere"}
# A WAV header says everything, yet FFmpeg would spend milliseconds searching the samples for other formats.
_WAV_OPTIONS = {"max_size": "4096", "max_probe_packets": "1", "probesize": "32"}


class AudioError(TiengError):
    """A recording that cannot be used. The message names the file and the cause."""


@dataclass(frozen=True)
class AudioInfo:
    """A recording as it is stored."""

    rate: int
    channels: int
    duration: float


def stream_audio(path: Path, *, split_channels: bool = False) -> Iterator[np.ndarray]:
    """Blocks of shape (channels, samples). A file that ends early raises AudioError after its last block."""
    with _open(path) as container:
        count = 0
        declared = _declared_seconds(container)
        for block in _convert(_decode(container), split_channels):
            count += block.shape[1]
            _check_length(path, count / SAMPLE_RATE)
            if not np.isfinite(block).all():
                raise AudioError(f"{path}: holds samples that are not numbers")
            yield block
    if not count:
        raise AudioError(f"{path}: holds no audio")
    if declared and count / SAMPLE_RATE < declared - SHORTFALL_SECONDS:
        raise AudioError(f"{path}: cut off after {count / SAMPLE_RATE:.1f} s of {declared:.1f} s")


def load_audio(path: Path) -> np.ndarray:
    """The whole recording, with its channels mixed."""
    return np.concatenate([block[0] for block in stream_audio(path)])


def probe_audio(path: Path, *, decode: bool = False) -> AudioInfo:
    """Check a file and measure it. WAV and Ogg show their length without decoding, unless `decode` is set."""
    with _open(path) as container:
        stream = container.streams.audio[0]
        rate, channels = stream.cctx.rate, stream.cctx.channels
        head = stream.cctx.extradata or b""
        if container.format.name == "ogg" and head.startswith(b"OpusHead"):
            # Opus has no rate of its own. Lhotse decodes it at the rate of the original, so record that.
            original = int.from_bytes(head[12:16], "little")
            rate = next((known for known in OPUS_RATES_HZ if known >= original), rate)
        seconds = _stream_seconds(container) if container.format.name in ("wav", "ogg") else None
    if decode or not seconds:
        seconds = sum(block.shape[1] for block in stream_audio(path)) / SAMPLE_RATE
    return AudioInfo(rate, channels, seconds)


def resample(samples: np.ndarray, rate: int) -> np.ndarray:
    """Mono float samples at `rate`, as float32 at 16 kHz."""
    if rate not in RATES_HZ:
        raise AudioError(f"{rate} Hz is not a sample rate of audio")
    samples = np.ascontiguousarray(samples, np.float32)
    if rate == SAMPLE_RATE or not samples.size:
        return samples
    frame = av.AudioFrame.from_ndarray(samples[None], format="flt", layout="mono")
    frame.sample_rate = int(rate)
    return np.concatenate([samples[:0], *(block[0] for block in _convert([frame], split_channels=False))])


def lift_quiet(samples: np.ndarray) -> np.ndarray:
    """Bring very quiet audio up, clear of the filter bank's floor."""
    peak = float(np.abs(samples).max(initial=0))
    return samples * np.float32(min(QUIET_PEAK / peak, MAX_LIFT)) if 0 < peak < QUIET_PEAK else samples


def find_audio(folder: Path) -> list[Path]:
    """The audio files in and below a folder, in order."""
    return [Path(file) for file in find_files(folder) if has_audio_suffix(file)]


@contextmanager
def _open(path: Path) -> Iterator[InputContainer]:
    if not Path(path).is_file():
        raise AudioError(f"{path}: no such file")
    try:
        with Path(path).open("rb") as file:
            is_wav = file.read(4) == b"RIFF"
            if fault := framing_fault(file):
                raise AudioError(f"{path}: {fault}")
        with av.open(
            f"file:{path}",
            format="wav" if is_wav else None,
            container_options=_WAV_OPTIONS if is_wav else _OPTIONS,
        ) as container:
            streams = container.streams.audio
            if not streams or streams[0].cctx is None or streams[0].cctx.rate not in RATES_HZ:
                raise AudioError(f"{path}: holds no audio that can be decoded")
            _check_length(path, _stream_seconds(container) or 0)
            yield container
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise AudioError(f"{path}: cannot be read as audio ({cause})") from None


def _check_length(path: Path, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise AudioError(f"{path}: longer than the limit of {MAX_HOURS} hours; split it")


def _stream_seconds(container: InputContainer) -> float | None:
    stream = container.streams.audio[0]
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    return container.duration / av.time_base if container.duration and len(container.streams) == 1 else None


def _declared_seconds(container: InputContainer) -> float | None:
    """The length that the header states, where it is not FFmpeg's guess from the bit rate."""
    kind = container.format.name.partition(",")[0]
    # Only an MP3 with a Xing header knows its length, and that header also gives it a start time.
    stated = kind in ("flac", "mov", "matroska") or (kind == "mp3" and container.streams.audio[0].start_time)
    return _stream_seconds(container) if stated else None


def _decode(container: InputContainer) -> Iterator[av.AudioFrame]:
    # Taggers leave scraps in MP3 files, which every player skips.
    spare = MP3_BAD_PACKETS if container.format.name == "mp3" else 0
    for packet in container.demux(container.streams.audio[0]):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if (spare := spare - 1) < 0:
                raise


def _convert(frames: Iterable[av.AudioFrame], split_channels: bool) -> Iterator[np.ndarray]:
    resampler = None
    for frame in chain(_gather(frames), [None]):  # None drains the resampler
        if frame and not resampler and (frame.sample_rate != SAMPLE_RATE or not _is_plain(frame)):
            resampler = av.AudioResampler("flt", frame.layout, SAMPLE_RATE)
        for part in resampler.resample(frame) if resampler else filter(None, [frame]):
            block: np.ndarray = part.to_ndarray()
            if not part.format.is_planar:
                block = block.reshape(part.samples, -1).T
            if block.dtype == np.int16:
                block = block * np.float32(1 / 32768)
            if len(block) > 1:
                block = np.ascontiguousarray(block)
            yield block if split_channels or len(block) == 1 else block.mean(axis=0, keepdims=True)


def _is_plain(frame: av.AudioFrame) -> bool:
    """Whether NumPy can convert the samples, which is much cheaper than setting up a resampler."""
    return frame.format.name in ("s16", "flt")


def _gather(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # gaps in the time stamps are of no concern
        queue.write(frame)
        if queue.samples >= BLOCK_SAMPLES and (block := queue.read()):
            yield block
    if block := queue.read():
        yield block
