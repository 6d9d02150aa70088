import numpy as np
import pytest
from lhotse import Fbank

from tieng.audio.fbank import MEL_CENTRES_HZ, fbank


@pytest.mark.parametrize("length", [400, 16000, 16079, 16080, 50001])
def test_equals_lhotse(length):
    samples = (0.05 + 0.1 * np.random.default_rng(0).standard_normal(length)).astype(np.float32)
    features = fbank(samples)
    assert features.dtype == np.float32
    np.testing.assert_allclose(features, Fbank().extract(samples, 16000), atol=2e-3)


@pytest.mark.parametrize(("length", "frames"), [(0, 0), (79, 0), (80, 1), (1600, 10)])
def test_silence_of_any_length_is_finite(length, frames):
    features = fbank(np.zeros(length, np.float32))
    assert features.shape == (frames, 80)
    assert np.isfinite(features).all()


def test_a_tone_peaks_in_the_bin_centred_on_it():
    samples = np.sin(2 * np.pi * MEL_CENTRES_HZ[40] * np.arange(16000) / 16000)
    assert fbank(samples).mean(axis=0).argmax() == 40
