"""Emotion inside one corpus, on corpora that were left out of training, and on Vietnamese speech.

VARIANTS=1 adds other settings, Whisper-base and dev clips, and takes half an hour on two cores.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tieng.emotion.listening import Example
from tieng.emotion.options import EmotionOptions
from tieng.emotion.perturb import narrow_band
from tieng.emotion.summary import Accuracy, Summary
from tieng.recognize.recognizer import Recognizer
from tieng.recognize.transducer import load_transducer

from .emotion import examples, with_classifier
from .harness import Row, row
from .material import model_under_test

CORPORA = ("ravdess", "ased", "urdu")
OTHER_SPEAKERS = ("ravdess", "ased")  # these have a test set too
DEFAULT, WHISPER = EmotionOptions(), EmotionOptions(encoder="openai/whisper-base", copies=0)
DEV_CLIPS = 20

type Train = Callable[..., tuple[Recognizer, Summary]]
type Change = Callable[[np.ndarray], np.ndarray]


def guesses(recognizer: Recognizer, test: Sequence[Example], change: Change = np.asarray) -> np.ndarray:
    results = recognizer.transcribe_many(change(example.samples()) for example in test)
    return np.array([getattr(result, "emotion", None) == "negative" for result in results])


def accuracy(recognizer: Recognizer, name: str, change: Change = np.asarray) -> Accuracy:
    test = examples(name)
    negative = np.array([example.emotion == "negative" for example in test])
    return Accuracy.of(negative, guesses(recognizer, test, change))


def accuracy_row(case: str, found: Accuracy, **fractions: float) -> Row:
    more = {"accuracy": found.plain, "neutral": found.neutral_recall, "negative": found.negative_recall}
    percentages: dict[str, Any] = {name: 100 * value for name, value in (more | fractions).items()}
    return row(case, 100 * found.balanced, None, "% ACC_SER", **percentages)


def training_sets(left_out: str = "") -> list[Example]:
    return [example for name in CORPORA if name != left_out for example in examples(f"{name}/train")]


def inside(train: Train, case: str, options: EmotionOptions) -> Iterator[Row]:
    def quieter(samples: np.ndarray) -> np.ndarray:
        return np.round(samples * 10 ** (-12 / 20) * 2**15) / 2**15

    recognizer, summary = train(examples("ravdess/train"), options)
    yield accuracy_row(
        f"inside ravdess, {case}",
        accuracy(recognizer, "ravdess/test"),
        printed=summary.balanced_accuracy,
        quieter_12_db=accuracy(recognizer, "ravdess/test", quieter).balanced,
        at_8_khz=accuracy(recognizer, "ravdess/test", narrow_band).balanced,
    )


def left_out(train: Train, case: str, options: EmotionOptions) -> Iterator[Row]:
    found = []
    for name in CORPORA:
        recognizer, summary = train(training_sets(name), options)
        found.append(accuracy(recognizer, f"{name}/train"))
        yield accuracy_row(f"{name} left out, {case}", found[-1], printed=summary.balanced_accuracy)
        if name in OTHER_SPEAKERS:
            yield accuracy_row(
                f"{name} left out, {case}, on its test set", accuracy(recognizer, f"{name}/test")
            )
    yield accuracy_row(f"mean of the three left out, {case}", Accuracy.mean(found))


def all_three(train: Train, case: str, options: EmotionOptions) -> Iterator[Row]:
    recognizer, summary = train(training_sets(), options)
    alarms = guesses(recognizer, examples("vi/test"))
    yield row(f"vi/test, {case}", 100 * alarms.mean(), None, "% called negative")
    for name in ("vnemos", *OTHER_SPEAKERS):
        found = accuracy(recognizer, f"{name}/test")
        yield accuracy_row(
            f"{name}/test, trained on all three, {case}", found, printed=summary.balanced_accuracy
        )


def adapted(train: Train) -> Iterator[Row]:
    """Trained on one corpus and tested on another, with a few of that one's training clips as dev."""
    for source, target in (OTHER_SPEAKERS, OTHER_SPEAKERS[::-1]):
        known = examples(f"{target}/train")
        known = [known[index] for index in np.random.default_rng(0).permutation(len(known))]
        for case, options, given in (
            ("nothing more", DEFAULT, {}),
            ("robust", replace(DEFAULT, robust=True), {}),
            (f"{DEV_CLIPS} dev clips", DEFAULT, {"dev": known[:DEV_CLIPS]}),
        ):
            recognizer, _ = train(examples(f"{source}/train"), options, **given)
            yield accuracy_row(f"{source} to {target}/test, {case}", accuracy(recognizer, f"{target}/test"))


def trainer(work: Path) -> Train:
    plain = load_transducer(model_under_test(), emotion=False)
    return lambda clips, options, **given: with_classifier(
        plain, clips, options, work / "emotion", cache=work / "cache", **given
    )


def rows(work: Path) -> list[Row]:
    train, close = trainer(work), EmotionOptions(robust=False, calm=False)
    results = [
        *inside(train, "the default", DEFAULT),
        *left_out(train, "the default", DEFAULT),
        *all_three(train, "the default", DEFAULT),
    ]
    if not os.environ.get("VARIANTS"):
        return results
    return [
        *results,
        *inside(train, "prosody alone", EmotionOptions(embeddings=False, words=False)),
        *inside(train, "embeddings alone", EmotionOptions(prosody=False, words=False)),
        *left_out(train, "without robust and calm", close),
        *left_out(train, "with Whisper-base", WHISPER),
        *all_three(train, "without robust and calm", close),
        *adapted(train),
    ]
