import numpy as np
import pytest

from tieng.audio.fbank import fbank
from tieng.emotion.prosody import NAMES, loudness, prosody
from tieng.transcript import Word


def measure(samples, words=()):
    features = fbank(samples)
    return dict(zip(NAMES, prosody(samples, features, loudness(features), words), strict=True))


@pytest.mark.parametrize("hertz", [80, 130, 220, 440])
def test_pitch_is_found_within_a_third_of_a_semitone(speech, hertz):
    values = measure(speech.voice(hertz))
    assert values["pitch_median"] == pytest.approx(69 + 12 * np.log2(hertz / 440), abs=0.33)
    assert values["voiced_share"] > 0.9


def test_pitch_spread_follows_the_swing(speech):
    assert measure(speech.voice(180, swing=3))["pitch_spread"] == pytest.approx(3 / np.sqrt(2), abs=0.3)


def test_noise_has_no_pitch():
    values = measure(np.random.default_rng(0).normal(0, 0.1, 16000).astype(np.float32))
    assert values["voiced_share"] < 0.05
    assert np.isnan(values["pitch_median"])


def test_level_changes_nothing(speech):
    samples = speech.voice(150, swing=2)
    assert measure(samples / 4) == pytest.approx(measure(samples), abs=0.01, nan_ok=True)


def test_rate_and_pauses_come_from_word_times(speech):
    words = [Word("một", 10.0, 10.5, 1), Word("hai", 10.5, 11.0, 1), Word("ba", 11.5, 12.0, 0.4)]
    values = measure(speech.voice(150), words)
    assert [
        values[name] for name in ("words_per_second", "pause_share", "pauses", "confidence")
    ] == pytest.approx([1.5, 0.25, 0.5, 0.8])


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("length", [0, 1, 320, 640, 1000, 8000])
def test_short_and_silent_clips_give_no_infinities(speech, length):
    for samples in (speech.voice(150)[:length], np.zeros(length, np.float32)):
        assert not np.isinf(list(measure(samples).values())).any()
