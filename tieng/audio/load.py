"""Any audio file as float32 samples at 16 kHz, through PyAV."""

import logging
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from tieng.audio.convert import SAMPLE_RATE as SAMPLE_RATE
from tieng.audio.convert import mix_channels, to_blocks
from tieng.audio.framing import CUT_OFF, framing_fault, is_wav
from tieng.audio.names import find_files, has_audio_suffix
from tieng.audio.playback import Playback, container_kind, played_track
from tieng.errors import TiengError

log = logging.getLogger(__name__)

MAX_HOURS = 24
RATES_HZ = range(1000, 768_001)
OPUS_RATES_HZ = (8000, 12000, 16000, 24000, 48000)
SHORTFALL_SECONDS = 0.25  # codec delay and padding make a header's length differ a little from the truth
QUIET_PEAK = 0.1
MAX_LIFT = 1000.0  # 60 dB
# Containers only: playlists and the like would make FFmpeg open other files or addresses.
_CONTAINERS = "wav,w64,flac,mp3,ogg,mov,matroska,aac,aiff,au,caf,amr,nistsphere,ac3,asf,avi,flv,mpeg,mpegts"
_OPTIONS = {"format_whitelist": _CONTAINERS}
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


def stream_audio(
    source: Path | BinaryIO, *, split_channels: bool = False, salvage: bool = False
) -> Iterator[np.ndarray]:
    """Blocks of shape (channels, samples), as a media player plays them and with its times.

    A file that is cut off, or has lost more than a frame or two, no longer fits its transcript and raises
    AudioError, at the latest after its last block. With `salvage` it gives what there is, and a warning.
    """
    name = _name(source)
    with _open(source, salvage) as (container, track):
        if len(container.streams.audio) > 1:
            number = container.streams.audio.index(track) + 1
            log.warning("%s: of its audio tracks only number %d is read, as a player would", name, number)
        count, declared, playback = 0, _declared_seconds(container, track), Playback(container, track)
        blocks = _finite(to_blocks(playback), name)
        for block in (
            _keep_channels(blocks, track.cctx.channels, name) if split_channels else mix_channels(blocks)
        ):
            count += block.shape[1]
            _check_length(name, count / SAMPLE_RATE)
            yield block
    seconds = count / SAMPLE_RATE
    if playback.damaged > playback.frames:
        raise AudioError(f"{name}: cannot be read as audio (most of its frames are damaged)")
    if not count:
        raise AudioError(f"{name}: holds no audio")
    if playback.damaged:
        fault = f"damaged at {playback.first_damage:.1f} s; {playback.damaged_seconds:.2f} s in all are lost"
        _report(name, fault, salvage or playback.damaged_seconds < SHORTFALL_SECONDS)
    if declared and seconds < declared - SHORTFALL_SECONDS:
        _report(name, f"{CUT_OFF} after {seconds:.1f} s of {declared:.1f} s", salvage)
    elif playback.broke_off:  # there may be hours more, so this is never a mere warning
        raise AudioError(
            f"{name}: cannot be read past {seconds:.1f} s; if files were joined, give them apart"
        )


def stream_samples(blocks: Iterable[np.ndarray], rate: int) -> Iterator[np.ndarray]:
    """Blocks of one or two channels of float32 at `rate`, as blocks at 16 kHz."""
    if rate not in RATES_HZ:
        raise AudioError(
            f"{rate!r} is not a sample rate of audio; give a whole number of hertz, such as 44100"
        )

    def frame(block: np.ndarray) -> av.AudioFrame:
        made = av.AudioFrame.from_ndarray(
            np.ascontiguousarray(block), "fltp", ("mono", "stereo")[len(block) - 1]
        )
        made.sample_rate = int(rate)
        return made

    return iter(blocks) if rate == SAMPLE_RATE else to_blocks(map(frame, blocks))


def load_audio(path: Path) -> np.ndarray:
    """The whole recording, with its channels mixed."""
    return np.concatenate([block[0] for block in stream_audio(path)])


def probe_audio(path: Path, *, decode: bool = False) -> AudioInfo:
    """Check a file and measure it. WAV and Ogg show their length without decoding, unless `decode` is set."""
    with _open(path, salvage=False) as (container, stream):
        rate, channels = stream.cctx.rate, stream.cctx.channels
        head = stream.cctx.extradata or b""
        if container.format.name == "ogg" and head.startswith(b"OpusHead"):
            # Opus has no rate of its own. Lhotse decodes it at the rate of the original, so record that.
            original = int.from_bytes(head[12:16], "little")
            rate = next((known for known in OPUS_RATES_HZ if known >= original), rate)
        seconds = _stream_seconds(container, stream) if container.format.name in ("wav", "ogg") else None
    if decode or not seconds:
        seconds = sum(block.shape[1] for block in stream_audio(path)) / SAMPLE_RATE
    return AudioInfo(rate, channels, seconds)


def resample(samples: np.ndarray, rate: int) -> np.ndarray:
    """Mono float samples at `rate`, as float32 at 16 kHz."""
    samples = np.asarray(samples, np.float32)
    blocks = stream_samples([samples[None]] if samples.size else [], rate)
    return np.concatenate([samples[:0], *(block[0] for block in blocks)])


def lift_quiet(samples: np.ndarray) -> np.ndarray:
    """Bring very quiet audio up, clear of the filter bank's floor."""
    peak = float(np.abs(samples).max(initial=0))
    return samples * np.float32(min(QUIET_PEAK / peak, MAX_LIFT)) if 0 < peak < QUIET_PEAK else samples


def find_audio(folder: Path) -> list[Path]:
    """The audio files in and below a folder, in order."""
    return [Path(file) for file in find_files(folder) if has_audio_suffix(file)]


@contextmanager
def _open(source: Path | BinaryIO, salvage: bool) -> Iterator[tuple[InputContainer, AudioStream]]:
    name = _name(source)
    try:
        with ExitStack() as stack:
            file = stack.enter_context(source.open("rb")) if isinstance(source, Path) else source
            if is_stream := not (isinstance(source, Path) and source.is_file()):
                # An MP4 file keeps its index at the end, so a pipe is put on disk before it is played.
                copy = stack.enter_context(tempfile.TemporaryFile())
                shutil.copyfileobj(file, copy)
                file = copy
            if fault := framing_fault(file):
                _report(name, fault, salvage and fault.startswith(CUT_OFF))
            file.seek(0)
            format = "wav" if is_wav(file.read(12)) else None
            file.seek(0)
            options = _WAV_OPTIONS if format else _OPTIONS
            container = stack.enter_context(
                av.open(file if is_stream else f"file:{source}", "r", format, container_options=options)
            )
            track = played_track(container)
            if track is None or track.cctx.rate not in RATES_HZ:
                raise AudioError(f"{name}: holds no audio that can be decoded")
            _check_length(name, _stream_seconds(container, track) or 0)
            yield container, track
    except FileNotFoundError:
        raise AudioError(f"{name}: no such file") from None
    except (av.FFmpegError, OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise AudioError(f"{name}: cannot be read as audio ({cause})") from None


def _name(source: Path | BinaryIO) -> str:
    name = source if isinstance(source, Path) else getattr(source, "name", None)
    return str(name) if isinstance(name, str | Path) else "the audio"


def _report(name: str, fault: str, is_bearable: bool) -> None:
    if not is_bearable:
        raise AudioError(f"{name}: {fault}")
    log.warning("%s: %s", name, fault)


def _check_length(name: str, seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise AudioError(f"{name}: longer than the limit of {MAX_HOURS} hours; split it")


def _finite(blocks: Iterable[np.ndarray], name: str) -> Iterator[np.ndarray]:
    for block in blocks:
        if not np.isfinite(block).all():
            raise AudioError(f"{name}: holds samples that are not numbers")
        yield block


def _keep_channels(blocks: Iterable[np.ndarray], channels: int, name: str) -> Iterator[np.ndarray]:
    """A stretch with another number of channels is mixed, and heard on every channel."""
    told = False
    for block in blocks:
        if len(block) == channels:
            yield block
            continue
        if not told and block.any():
            log.warning("%s: its number of channels changes, and there they cannot be kept apart", name)
            told = True
        yield next(mix_channels([block])).repeat(channels, axis=0)


def _stream_seconds(container: InputContainer, track: AudioStream) -> float | None:
    if track.duration and track.time_base:
        return float(track.duration * track.time_base)
    if container.duration and len(container.streams) == 1:
        return (container.duration - max(0, container.start_time or 0)) / av.time_base
    return None


def _declared_seconds(container: InputContainer, track: AudioStream) -> float | None:
    """The length that the header states, where it is not FFmpeg's guess from the bit rate."""
    kind = container_kind(container)
    # Only an MP3 with a Xing header knows its length, and that header also gives it a start time.
    stated = kind in ("flac", "mov", "matroska") or (kind == "mp3" and track.start_time)
    stated = stated and container.duration_estimation_method != "bitrate"
    return _stream_seconds(container, track) if stated else None
