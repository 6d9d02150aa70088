import io
import os
import tracemalloc

import numpy as np
import pytest
import soundfile
import torch

from tieng.audio.load import AudioError
from tieng.audio.source import audio_name, stream_source


def tone(rate=16000):
    return 0.3 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)


def encoded(format="WAV"):
    soundfile.write(file := io.BytesIO(), tone(), 16000, format=format)
    return file.getvalue()


def read(audio, **options):
    return np.concatenate(list(stream_source(audio, **options)), axis=1)


@pytest.mark.parametrize(
    ("audio", "rate"),
    [
        (encoded(), None),
        (bytearray(encoded("FLAC")), 8000),
        (io.BytesIO(encoded()), None),
        (tone().tolist(), None),
        ((tone(8000) * 2**15).astype(">i2"), 8000),
        ((tone() * 2**31).astype(np.int32), None),
        (np.stack([tone(44100), tone(44100)]), 44100),
        (np.stack([tone(48000), -tone(48000)], axis=1), 48000.0),
        (torch.tensor(tone(22050), requires_grad=True)[None, None], 22050),
        (torch.tensor(tone(), dtype=torch.bfloat16), None),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_people_hold_gives_the_same_samples(audio, rate):
    samples = read(audio, sample_rate=rate)
    assert (samples.dtype, samples.shape) == (np.float32, (1, 16000))
    np.testing.assert_allclose(samples[0, 100:-100], tone()[100:-100], atol=0.003)


def test_a_pipe_by_its_path():
    reader, writer = os.pipe()
    os.write(writer, encoded())
    os.close(writer)
    assert read(f"/dev/fd/{reader}").shape == (1, 16000)
    os.close(reader)


def test_channels_stay_apart_on_request():
    left, right = read(np.stack([tone(8000), np.zeros(8000)], axis=1), sample_rate=8000, split_channels=True)
    assert left.std() > 0.2 and not right.any()


def written():
    (file := io.BytesIO()).write(encoded())
    return file


@pytest.mark.parametrize(
    ("audio", "rate", "message"),
    [
        (tone() * 32768, None, "from -1 to 1"),
        (np.array([0, np.nan, 0]), None, "finite"),
        ((tone() * 32768).astype(np.int32), None, "full scale"),
        ((tone() * 32768).astype(np.int64), None, "full scale"),
        (np.frombuffer(encoded(), np.uint8), None, "full scale"),
        (np.zeros((4, 16000)), None, "transcribe_many"),
        ((tone(), 16000), None, "samples alone"),
        ({"array": tone()}, None, "samples alone"),
        (None, None, "not audio"),
        (tone(), 44.1, "not a sample rate"),
        (tone(), 0, "not a sample rate"),
        ((tone() * 32768).astype("<i2").tobytes(), 16000, "frombuffer"),
        (b"", None, "empty"),
        (io.StringIO("a"), None, '"rb"'),
        (written(), None, "seek"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_is_ambiguous_is_an_error(audio, rate, message):
    with pytest.raises(AudioError, match=message):
        read(audio, sample_rate=rate)


def test_long_samples_are_not_copied_whole():
    samples = np.zeros((600 * 8000, 2), np.int16)
    tracemalloc.start()
    length = sum(block.shape[1] for block in stream_source(samples, sample_rate=8000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert length == 600 * 16000 and peak < samples.nbytes / 3


def test_an_open_file_keeps_its_name(tmp_path):
    with (tmp_path / "a.wav").open("wb") as file:
        assert [audio_name(audio) for audio in (file, tmp_path / "b.wav", b"a.wav")] == ["a.wav", "b.wav", ""]
