import numpy as np
import pytest

from tieng.audio.energy import voiced_frames
from tieng.audio.load import load_audio
from tieng.audio.pauses import MAX_PIECE_SAMPLES, split_at_pauses
from tieng.audio.speech import holds_speech


@pytest.mark.parametrize("seed", range(4))
def test_each_turn_lies_whole_in_a_piece_of_its_own(clips, seed):
    rng = np.random.default_rng(seed)
    turns = [load_audio(clip) for clip in clips] * 4
    parts = [part for turn in turns for part in (turn, np.zeros(rng.integers(18000, 60000), np.float32))]
    samples = np.concatenate(parts) + rng.normal(0, 0.002, sum(map(len, parts))).astype(np.float32)
    pieces = list(split_at_pauses(np.array_split(samples[None], 3 + 20 * seed, axis=1)))
    edges = np.cumsum([0, *map(len, parts)])[:-1].reshape(-1, 2) / 16000
    homes = [
        [p.start for p in pieces if p.start <= start + 0.1 and end - 0.1 <= p.end] for start, end in edges
    ]
    assert all(len(home) == 1 for home in homes) and len({home for [home] in homes}) == len(turns)
    assert all(np.array_equal(p.samples, samples[round(p.start * 16000) :][: len(p.samples)]) for p in pieces)
    assert pieces[-1].end == pytest.approx(len(samples) / 16000)


@pytest.mark.parametrize("level", [0, 1])
def test_speech_without_a_pause_and_silence_are_cut_to_length(clips, level):
    speech = load_audio(clips[0])[5000:-5000]
    samples = np.resize(speech, 16000 * 130) * level
    pieces = list(split_at_pauses(np.array_split(samples[None], 9, axis=1)))
    assert np.array_equal(np.concatenate([piece.samples for piece in pieces]), samples)
    assert max(len(piece.samples) for piece in pieces) <= MAX_PIECE_SAMPLES


def test_the_detector_hears_quiet_speech_and_no_knocks(clips):
    time = np.arange(48000, dtype=np.float32)
    knocks = np.random.default_rng(0).normal(size=48000).astype(np.float32) * np.exp(-(time % 8000) / 600)
    assert holds_speech(load_audio(clips[0]) / 200) and not holds_speech(knocks / 4)


def test_silence_and_steady_noise_are_not_voiced():
    noise = np.random.default_rng(0).normal(0, 0.1, 48000)
    assert not any(voiced_frames(samples).any() for samples in (noise, noise * 0, noise[:320], noise[:0]))
