"""A container's audio as a media player plays it: one track, with silence where the player has a gap."""

from collections.abc import Iterator

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Disposition

# These containers store times. In the others, FFmpeg only counts frames.
TIMED = ("mov", "matroska", "ogg", "flac", "mpegts", "mpeg", "flv", "asf", "avi")
JITTER_SECONDS = 0.1  # time stamps are rounded, and codecs delay their output
RESTART_SECONDS = 1.0  # a clock that goes back so far has started again, as where streams were joined
BROADCAST_GAP_SECONDS = 10.0  # in an MPEG stream a longer jump is a new clock, not a gap
TAGS = (b"ID3", b"TAG", b"APETAGEX", b"LYRICSBEGIN")  # joining and tagging leave these between frames


def played_track(container: InputContainer) -> AudioStream | None:
    """The default audio track, or else the first."""
    tracks = [track for track in container.streams.audio if track.cctx is not None]
    return min(tracks, key=lambda track: not track.disposition & Disposition.default, default=None)


def container_kind(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


class Playback:
    """Yields decoded frames, and the seconds of each silence between them. Times count from its start."""

    def __init__(self, container: InputContainer, track: AudioStream) -> None:
        self._container, self._track = container, track
        self.position = 0.0
        self.frames = 0
        self.damaged = 0
        self.damaged_seconds = 0.0
        self.first_damage = 0.0
        self.broke_off = False

    def __iter__(self) -> Iterator[av.AudioFrame | float]:
        container, kind = self._container, container_kind(self._container)
        tick = float(self._track.time_base or 0)
        origin = (container.start_time or 0) / av.time_base
        longest_gap = container.duration / av.time_base if container.duration and kind != "ogg" else 3600
        for item in self._decode(tick):
            if isinstance(item, float):
                self.position += item
                yield item
                continue
            if kind in TIMED and item.pts is not None:
                gap = item.pts * tick - origin - self.position
                is_jump = kind.startswith("mpeg") and self.frames and gap > BROADCAST_GAP_SECONDS
                if is_jump or not -RESTART_SECONDS < gap <= longest_gap:
                    origin += gap
                elif gap > (0.001 if kind == "flac" else JITTER_SECONDS):  # FLAC counts samples exactly
                    if self.frames and kind in ("flac", "ogg"):  # frames that failed their checksum
                        self._count_damage(gap)
                    self.position += gap
                    yield gap
            self.frames += 1
            self.position += item.samples / item.sample_rate
            yield item

    def _decode(self, tick: float) -> Iterator[av.AudioFrame | float]:
        is_mp3 = container_kind(self._container) == "mp3"
        try:
            for packet in self._container.demux(self._track):
                try:
                    frames = packet.decode()
                    # FFmpeg passes over wiped MP3 frames, and leaves them in front of the next sound one.
                    if is_mp3 and frames and self.frames and packet.size and not memoryview(packet)[0]:
                        self._count_damage((packet.duration or 0) * tick)
                    yield from frames
                except av.FFmpegError:
                    if not bytes(packet).startswith(TAGS):
                        seconds = (packet.duration or 0) * tick
                        self._count_damage(seconds)
                        yield seconds
        except av.FFmpegError:
            if not self.frames:
                raise
            self.broke_off = True

    def _count_damage(self, seconds: float) -> None:
        if not self.damaged:
            self.first_damage = self.position
        self.damaged += 1
        self.damaged_seconds += seconds
