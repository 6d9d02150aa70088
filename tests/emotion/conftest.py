"""Synthetic voices: a calm one holds its pitch, and an upset one swings it."""

from types import SimpleNamespace

import numpy as np
import pytest

from tieng.audio.fbank import fbank
from tieng.emotion.listening import Example
from tieng.emotion.recognized import Recognized
from tieng.transcript import Word


def voice(hertz, swing=0.0, seconds=0.8, seed=0):
    rng = np.random.default_rng(seed)
    time = np.arange(int(seconds * 16000)) / 16000
    pitch = hertz * 2 ** (swing / 12 * np.sin(2 * np.pi * 2.5 * time + rng.uniform(0, 6)))
    phase = 2 * np.pi * np.cumsum(pitch) / 16000
    tone = sum(np.sin(partial * phase) / partial for partial in range(1, 12))
    syllables = 0.55 - 0.45 * np.cos(2 * np.pi * 5 * time)
    return (0.1 * tone * syllables + 1e-3 * rng.normal(size=len(time))).astype(np.float32)


def heard(samples, text=""):
    features = fbank(samples)
    words = tuple(Word(word, 0.2 * index, 0.2 * index + 0.2, 0.9) for index, word in enumerate(text.split()))
    return Recognized(samples, features, [features[::2, :24], features[::8, 24:40]], words)


def examples(count, negative_every=2, speakers=5, swing=3.0, seed=0):
    made = []
    for index in range(count):
        speaker, negative = index // negative_every % speakers, index % negative_every == 0
        samples = voice(110 + 25 * speaker, 0.3 + swing * negative, seed=seed + index)
        emotion = "negative" if negative else "neutral"
        made.append(Example(f"{index}.wav", samples.copy, emotion, f"speaker{speaker}"))
    return made


@pytest.fixture(scope="session")
def speech():
    return SimpleNamespace(
        voice=voice, heard=heard, examples=examples, hear=lambda clips: list(map(heard, clips))
    )
