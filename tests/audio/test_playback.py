"""What containers do to a stream. Each file holds tones, so that every second can be told apart."""

from fractions import Fraction

import av
import numpy as np
import pytest
import soundfile

from tieng.audio.load import AudioError, load_audio, probe_audio, stream_audio

CODECS = {
    "mp3": "mp3", "aac": "aac", "m4a": "aac", "mp4": "aac", "mov": "pcm_s16le", "mkv": "aac",
    "webm": "libopus", "ogg": "libopus", "flac": "flac", "ts": "mp2", "flv": "aac", "avi": "mp3",
    "wma": "wmav2", "mpg": "mp2", "wav": "pcm_s16le", "aiff": "pcm_s16be",
}  # fmt: skip


def tone(hertz, rate, seconds=2):
    return (0.3 * np.sin(2 * np.pi * hertz * np.arange(rate * seconds) / rate)).astype(np.float32)


def encode(
    path, *tracks, rate=48000, layout="mono", start=0, video=False, default=None, spoil=None, **options
):
    """A track is a list of tones, two seconds each. `spoil` may change or drop each packet of audio."""
    with av.open(str(path), "w", options=options) as container:
        streams = [container.add_stream(CODECS[path.suffix[1:]], rate=rate, layout=layout) for _ in tracks]
        packets = []
        for number, stream in enumerate(streams):
            stream.cctx.bit_rate = 64000
            stream.disposition = int(number == default)
        if video:
            picture = container.add_stream("flv" if path.suffix == ".flv" else "mpeg4", rate=5)
            picture.cctx.width = picture.cctx.height = 16
            for number in range(5 * (start + 2)):
                frame = av.VideoFrame.from_ndarray(np.zeros((16, 16, 3), np.uint8), "rgb24")
                frame.pts = number
                packets += picture.encode(frame)
            packets += picture.encode(None)
        for stream, tones in zip(streams, tracks, strict=True):
            samples = np.concatenate([tone(hertz, rate) for hertz in tones])
            frame = av.AudioFrame.from_ndarray(np.array([samples] * (1 + (layout != "mono"))), "fltp", layout)
            frame.sample_rate, frame.time_base, frame.pts = rate, Fraction(1, rate), start * rate
            packets += filter(
                None, map(spoil or (lambda packet: packet), [*stream.encode(frame), *stream.encode(None)])
            )
        container.mux(sorted(packets, key=lambda packet: packet.dts * packet.time_base))
    return path


def heard(path, **options):
    """The pitch in the middle of each second, and 0 for silence."""
    samples = np.concatenate([block[0] for block in stream_audio(path, **options)])
    middles = (samples[start + 6000 : start + 10000] for start in range(0, len(samples) - 10000, 16000))
    return [4 * int(np.abs(np.fft.rfft(middle)).argmax()) * int(middle.std() > 0.1) for middle in middles]


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


@pytest.mark.parametrize("suffix", CODECS)
def test_a_sound_file_gives_no_warning(tmp_path, suffix, caplog):
    assert heard(encode(tmp_path / f"a.{suffix}", [400, 800])) == [400, 400, 800, 800]
    assert not caplog.text


@pytest.mark.parametrize("suffix", ["mp4", "mov", "mkv", "ts", "flv"])
def test_audio_that_starts_late_keeps_the_videos_times(tmp_path, suffix, caplog):
    path = encode(tmp_path / f"a.{suffix}", [400], start=3, video=True)
    assert np.flatnonzero(np.abs(load_audio(path)) > 0.1)[0] / 16000 == pytest.approx(3, abs=0.05)
    assert probe_audio(path).duration == pytest.approx(5, abs=0.1) and not caplog.text


@pytest.mark.parametrize("suffix", ["ogg", "ts", "webm"])
def test_a_stream_recorded_from_its_middle_starts_at_zero(tmp_path, suffix):
    assert heard(encode(tmp_path / f"a.{suffix}", [400], start=5000)) == [400, 400]


@pytest.mark.parametrize("suffix", ["mp4", "webm", "ts"])
def test_a_gap_in_the_time_stamps_is_silence(tmp_path, suffix):
    def drop(packet):
        return None if 1 <= packet.pts * packet.time_base < 3 else packet

    assert heard(encode(tmp_path / f"a.{suffix}", [400, 800], spoil=drop)) == [400, 0, 0, 800]


def test_audio_that_an_editor_trimmed_away_is_not_heard(tmp_path):
    assert heard(encode(tmp_path / "a.m4a", [400, 800], start=-2)) == [800, 800]


@pytest.mark.parametrize("suffix", ["mp3", "aac", "ts", "ogg"])
@pytest.mark.parametrize("second", [{}, {"rate": 24000}, {"layout": "stereo"}], ids=str)
def test_joined_files_of_any_rate_and_channels(tmp_path, suffix, second):
    parts = encode(tmp_path / f"a.{suffix}", [400]), encode(tmp_path / f"b.{suffix}", [800], **second)
    path = joined(tmp_path / f"all.{suffix}", *parts, parts[0])
    if suffix == "ogg" and "layout" in second:  # FFmpeg cannot follow this change
        with pytest.raises(AudioError, match="past 2.0 s; if files were joined"):
            heard(path, salvage=True)
        return
    assert heard(path, salvage=True) == [400, 400, 800, 800, 400, 400]
    assert len({len(block) for block in stream_audio(path, split_channels=True, salvage=True)}) == 1


def test_many_joined_mp3s_are_not_damaged(tmp_path, caplog):
    part = encode(tmp_path / "a.mp3", [400])
    assert heard(joined(tmp_path / "all.mp3", *[part] * 7)) == [400] * 14 and not caplog.text


def test_joined_wavs_are_not_cut_short_in_silence(tmp_path):
    part = encode(tmp_path / "a.wav", [400])
    with pytest.raises(AudioError, match="joined"):
        load_audio(joined(tmp_path / "all.wav", part, part))


@pytest.mark.parametrize("suffix", ["m4a", "mkv", "mp3", "flac"])
def test_a_damaged_frame_costs_itself_and_a_warning(tmp_path, suffix, caplog):
    path = encode(tmp_path / f"a.{suffix}", [400, 800])
    length, content = len(load_audio(path)), path.read_bytes()
    with av.open(str(path)) as container:
        frame = bytes(next(packet for packet in container.demux() if packet.pts * packet.time_base >= 2))
    path.write_bytes(content.replace(frame, bytes(len(frame)), 1))
    assert heard(path) == [400, 400, 800, 800]
    assert "damaged at 2." in caplog.text
    assert len(load_audio(path)) == pytest.approx(length, abs=500)


def test_a_file_that_is_mostly_damage_is_refused(tmp_path):
    def wipe(packet):
        if packet.pts * packet.time_base > 0.5:
            packet.update(bytes(packet.size))
        return packet

    with pytest.raises(AudioError, match="most of its frames"):
        heard(encode(tmp_path / "a.m4a", [400], spoil=wipe), salvage=True)


@pytest.mark.parametrize("suffix", ["wav", "flac", "mp3", "ogg", "webm", "aac"])
def test_what_is_left_of_a_cut_file_can_be_salvaged(tmp_path, suffix, caplog):
    path = encode(tmp_path / f"a.{suffix}", [400, 800, 800])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    assert heard(path, salvage=True)[:3] == [400, 400, 800]
    assert "cut off" in caplog.text or "damaged" in caplog.text


def test_the_default_track_is_the_one_played(tmp_path, caplog):
    assert heard(encode(tmp_path / "a.mkv", [400], [800], default=1)) == [800, 800]
    assert "only number 2" in caplog.text


@pytest.mark.parametrize("gains", [(1, -1), (-0.8, 1), (1, 1, -1, -1)])
def test_channels_in_opposite_phase_do_not_cancel(tmp_path, gains):
    soundfile.write(tmp_path / "a.wav", np.outer(tone(400, 16000, 9), gains), 16000)
    assert heard(tmp_path / "a.wav") == [400] * 9
