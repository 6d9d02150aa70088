"""SyER of $MODEL (default: the starter) in noise, rooms and telephone lines that it was not trained on.

$SET (default: vi/test) is the speech; choose on vi/dev.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from tieng.audio.channel import add_noise, reverberate, telephone
from tieng.audio.load import find_audio, load_audio, resample
from tieng.recognize.recognizer import Recognizer

from .harness import Row, corpus, row
from .material import model_under_test, read_clips, syer_of


def rows(_work: Path) -> list[Row]:
    recognizer, clips = (
        Recognizer.load(model_under_test(), emotion=False),
        read_clips(os.environ.get("SET", "vi/test")),
    )
    noises, rooms = ([load_audio(path) for path in find_audio(corpus(name))] for name in ("noise", "rir"))
    rng = np.random.default_rng(0)
    conditions: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "clean": lambda samples: samples,
        "recorded noise, 10 dB SNR": lambda samples: add_noise(
            samples, noises[rng.integers(len(noises))], 10
        ),
        "telephone, 8 kHz, 300-3,400 Hz": lambda samples: resample(telephone(samples)[::2].copy(), 8000),
        "recorded rooms": lambda samples: reverberate(samples, rooms[rng.integers(len(rooms))]),
        "40 dB quieter": lambda samples: samples / 100,
    }
    rates = {
        case: syer_of(recognizer, [replace(clip, samples=change(clip.samples)) for clip in clips])
        for case, change in conditions.items()
    }
    return [row(case, rate, None, "% SyER", rise=rate - rates["clean"]) for case, rate in rates.items()]
