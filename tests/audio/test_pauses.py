import numpy as np
import pytest

from tieng.audio.pauses import MAX_PIECE, split_at_pauses, voiced_frames


@pytest.mark.parametrize("seed", range(5))
def test_pieces_cover_the_recording_and_are_cut_in_pauses(seed):
    rng = np.random.default_rng(seed)
    loud = np.concatenate(
        [[1] * rng.integers(8000, 90000) + [0] * rng.integers(5000, 30000) for _ in range(20)]
    )
    samples = (rng.normal(size=len(loud)) * (0.1 * loud + 0.002)).astype(np.float32)
    pieces = list(split_at_pauses(np.array_split(samples[None], 1 + 20 * seed, axis=1)))
    assert np.array_equal(np.concatenate([piece.samples for piece in pieces]), samples)
    assert all(piece.end - piece.start <= MAX_PIECE / 100 for piece in pieces)
    assert not any(loud[round(piece.start * 16000)] for piece in pieces[1:])


def test_silence_and_steady_noise_are_not_voiced():
    noise = np.random.default_rng(0).normal(0, 0.1, 48000)
    assert not any(voiced_frames(samples).any() for samples in (noise, noise * 0, noise[:320], noise[:0]))
