"""ACC_SER on RAVDESS for each choice of features, also 12 dB quieter and at 8 kHz.

It trains four classifiers, and the last runs Whisper-small: allow a quarter of an hour on two cores.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from tieng.emotion.options import EmotionOptions
from tieng.emotion.perturb import narrow_band
from tieng.emotion.training import balanced_accuracy
from tieng.recognize.recognizer import Recognizer

from .emotion import ravdess, with_classifier
from .harness import Row, row
from .material import model_under_test

FEATURES = {
    "prosody alone": EmotionOptions(embeddings=False, words=False),
    "embeddings alone": EmotionOptions(prosody=False, words=False),
    "both, and words (the default)": EmotionOptions(),
    "the default and Whisper-small": EmotionOptions(encoder="openai/whisper-small"),
}


def measure(plain: Recognizer, case: str, work: Path) -> Row:
    recognizer, summary = with_classifier(plain, ravdess("train"), FEATURES[case], work / "emotion")
    test = ravdess("test")
    negative = np.array([example.emotion == "negative" for example in test])

    def accuracy(change: Callable[[np.ndarray], np.ndarray]) -> float:
        results = recognizer.transcribe_many(change(example.samples()) for example in test)
        guesses = [getattr(result, "emotion", None) == "negative" for result in results]
        return 100 * balanced_accuracy(negative, np.array(guesses))

    return row(
        case,
        accuracy(lambda samples: samples),
        None,
        "% ACC_SER",
        quieter_12_db=accuracy(lambda samples: np.round(samples * 10 ** (-12 / 20) * 2**15) / 2**15),
        at_8_khz=accuracy(narrow_band),
        cross_validation=100 * summary.balanced_accuracy,
    )


def rows(work: Path) -> list[Row]:
    plain = Recognizer.load(model_under_test(), emotion=False)
    return [measure(plain, case, work) for case in FEATURES]
