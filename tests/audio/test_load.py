import av
import numpy as np
import pytest
import soundfile

from tieng.audio import load
from tieng.audio.load import (
    AudioError,
    find_audio,
    lift_quiet,
    load_audio,
    probe_audio,
    resample,
    stream_audio,
)


def tone(rate, seconds=3):
    return (0.3 * np.sin(2 * np.pi * 440 * np.arange(rate * seconds) / rate)).astype(np.float32)


def assert_is_the_tone(samples):
    assert samples.dtype == np.float32
    assert len(samples) / 16000 == pytest.approx(3, abs=0.1)
    middle = samples[16000:32000]
    assert np.abs(np.fft.rfft(middle)).argmax() == 440
    assert middle.std() == pytest.approx(0.3 / 2**0.5, rel=0.15)


def encode(path, codec, **options):
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, rate=48000, layout="mono")
        frame = av.AudioFrame.from_ndarray(tone(48000)[None], format="flt", layout="mono")
        frame.sample_rate, frame.pts = 48000, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return path


@pytest.fixture
def wav(tmp_path):
    soundfile.write(tmp_path / "lời: chào.wav", tone(16000), 16000)
    return tmp_path / "lời: chào.wav"


@pytest.mark.parametrize("rate", [8000, 16000, 44100])
@pytest.mark.parametrize(
    "subtype", ["PCM_U8", "PCM_16", "PCM_24", "FLOAT", "DOUBLE", "ULAW", "ALAW", "GSM610"]
)
def test_wav_of_any_depth_and_rate(wav, subtype, rate):
    soundfile.write(wav, tone(rate), rate, subtype)
    assert_is_the_tone(load_audio(wav))
    assert probe_audio(wav).duration == pytest.approx(3, abs=0.1)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        ("wav", "pcm_s16le"),
        ("flac", "flac"),
        ("mp3", "mp3"),
        ("ogg", "libopus"),
        ("m4a", "aac"),
        ("webm", "libopus"),
    ],
)
def test_each_format_loads_and_is_refused_when_cut_off(tmp_path, suffix, codec):
    path = encode(tmp_path / f"a.{suffix}", codec)
    assert_is_the_tone(load_audio(path))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    for read in (load_audio, probe_audio):
        with pytest.raises(AudioError, match=f"a.{suffix}"):
            read(path)


def test_an_mp3_without_a_length_header_or_with_trailing_scraps_loads(tmp_path):
    path = encode(tmp_path / "a.mp3", "mp3", write_xing="0")
    path.write_bytes(path.read_bytes() + b"LYRICSBEGIN" * 20)
    assert_is_the_tone(load_audio(path))


@pytest.mark.parametrize("channels", [2, 6, 8])
def test_speech_on_one_channel(wav, channels):
    samples = np.zeros((3 * 22050, channels), np.float32)
    samples[:, 1] = tone(22050)
    soundfile.write(wav, samples, 22050)
    assert_is_the_tone(channels * load_audio(wav))
    split = np.concatenate(list(stream_audio(wav, split_channels=True)), axis=1)
    assert not split[0].any()
    assert_is_the_tone(split[1])


def set_data_size(wav, size):
    content = wav.read_bytes()
    wav.write_bytes(content[:40] + size.to_bytes(4, "little") + content[44:])


@pytest.mark.parametrize("size", [0, 0xFFFFFFFF])
def test_a_streamed_wav_is_good(wav, size):
    set_data_size(wav, size)
    assert_is_the_tone(load_audio(wav))
    assert probe_audio(wav).duration == 3


def test_a_tag_after_the_samples_is_not_audio(wav):
    wav.write_bytes(wav.read_bytes() + b"JUNK" + (5000).to_bytes(4, "little") + bytes(5000))
    assert len(load_audio(wav)) == 48000


@pytest.mark.parametrize("size", [20000, 2_000_000_000])
def test_a_header_that_lies_is_refused(wav, size):
    set_data_size(wav, size)
    with pytest.raises(AudioError, match=f"header .* {size} bytes"):
        load_audio(wav)


@pytest.mark.parametrize("content", [None, b"", b"not audio at all", b"RIFF\0\0\0\0WAVE"])
def test_what_is_not_audio_is_refused_by_name(tmp_path, content):
    if content is not None:
        (tmp_path / "a.wav").write_bytes(content)
    with pytest.raises(AudioError, match="a.wav"):
        load_audio(tmp_path / "a.wav")


def test_a_playlist_is_not_followed(wav):
    encode(wav.with_name("b.flac"), "flac")
    wav.write_text("ffconcat version 1.0\nfile b.flac\n")
    with pytest.raises(AudioError):
        load_audio(wav)


@pytest.mark.parametrize(("samples", "message"), [([], "no audio"), ([0.1, np.nan] * 999, "not numbers")])
def test_a_wav_without_usable_samples_is_refused(wav, samples, message):
    soundfile.write(wav, np.array(samples), 16000, "FLOAT")
    with pytest.raises(AudioError, match=message):
        load_audio(wav)


def test_the_length_limit_applies_before_decoding(wav, monkeypatch):
    monkeypatch.setattr(load, "MAX_HOURS", 1 / 3600)
    with pytest.raises(AudioError, match="limit"):
        next(stream_audio(wav))


def test_long_audio_comes_in_small_blocks_and_loses_nothing(wav):
    samples = np.random.default_rng(0).integers(-9999, 9999, 60 * 16000, np.int16)
    soundfile.write(wav, samples, 16000)
    blocks = list(stream_audio(wav))
    assert max(block.size for block in blocks) < 10 * 16000
    assert np.array_equal(np.concatenate(blocks, axis=1)[0] * 32768, samples)


def test_resample():
    assert_is_the_tone(resample(tone(44100), 44100))


@pytest.mark.parametrize(("peak", "lifted"), [(0, 0), (1e-6, 1e-3), (0.002, 0.1), (0.5, 0.5)])
def test_only_quiet_audio_is_lifted(peak, lifted):
    assert lift_quiet(np.array([0, -peak], np.float32))[1] == pytest.approx(-lifted)


def test_find_audio_skips_hidden_files_and_survives_a_loop(tmp_path):
    (tmp_path / "b").mkdir()
    (tmp_path / "b" / "up").symlink_to(tmp_path)
    for name in ("b/2.MP3", "1.wav", "._1.wav", "1.txt"):
        (tmp_path / name).touch()
    assert find_audio(tmp_path) == [tmp_path / "1.wav", tmp_path / "b/2.MP3"]
