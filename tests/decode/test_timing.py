import numpy as np
import pytest

from tieng.decode.timing import word_times


def test_a_pause_ends_one_word_and_starts_the_next():
    voiced = np.zeros(300, bool)
    voiced[40:100] = voiced[200:240] = True
    times = word_times([[0, 13], [18, 20], [49, 53]], voiced)
    assert np.allclose([times[0][0], times[1][1], *times[2]], [0.4, 1.0, 2.0, 2.4])


@pytest.mark.parametrize("seed", range(30))
def test_words_are_in_order_and_inside_the_audio(seed):
    rng = np.random.default_rng(seed)
    voiced = rng.integers(2, size=20).repeat(15).astype(bool)
    frames = np.sort(rng.choice(73, 2 * rng.integers(0, 20), replace=False)).reshape(-1, 2).tolist()
    edges = [0, *np.ravel(word_times(frames, voiced)), 3.0]
    assert len(edges) == 2 * len(frames) + 2 and edges == sorted(edges)
