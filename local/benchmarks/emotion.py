"""What emotion adds to the time of transcription, and prosody beside openSMILE's eGeMAPS."""

import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from tieng.audio.load import SAMPLE_RATE, find_audio, load_audio
from tieng.emotion.classifier import Classifier
from tieng.emotion.listening import Example
from tieng.emotion.options import EmotionOptions
from tieng.emotion.summary import Summary
from tieng.emotion.training import train_classifier
from tieng.formats.labels import read_labels
from tieng.model.folder import EMOTION
from tieng.recognize.recognizer import Recognizer
from tieng.recognize.transducer import Transducer, load_transducer

from .harness import Row, alternate, corpus, row
from .material import model_under_test, run

TRAINING_CLIPS = 200  # the cost of prediction hardly depends on it


def examples(name: str) -> list[Example]:
    folder = corpus(name)
    return [
        Example(
            label.name,
            partial(load_audio, folder / label.name),
            str(label.emotion),
            label.speaker,
            corpus=name,
        )
        for label in read_labels(folder / "labels.tsv")
    ]


def with_classifier(
    plain: Transducer, clips: Sequence[Example], options: EmotionOptions, folder: Path, **given: Any
) -> tuple[Recognizer, Summary]:
    summary = train_classifier(clips, plain.hear, plain.encoder_id, folder, options, **given)
    return replace(plain, classifier=Classifier.load(folder, plain.encoder_id)), summary


def rows(work: Path) -> list[Row]:
    import opensmile

    plain, folder = load_transducer(model_under_test(), emotion=False), corpus("vi/test")
    model = shutil.copytree(plain.folder, work / "model")
    clips = examples("ravdess/train")[:TRAINING_CLIPS]
    full, _ = with_classifier(plain, clips, EmotionOptions(copies=1), model / EMOTION)
    files, classifier = find_audio(folder), full.classifier
    heard = plain.hear([load_audio(file) for file in files[:60]])
    smile = opensmile.Smile(opensmile.FeatureSet.eGeMAPSv02, opensmile.FeatureLevel.Functionals)
    assert classifier

    def transcribe(recognizer: Recognizer) -> None:
        list(recognizer.transcribe_many(files))

    def command(model: Path) -> None:
        run("tieng", "transcribe", "--model", model, "--format", "json", folder)

    def added(case: str, seconds: list[float]) -> Row:
        return row(
            f"{case}, with emotion against without", seconds[0], seconds[1], added=seconds[0] / seconds[1] - 1
        )

    ours, peer = alternate(
        lambda: classifier.predict([classifier.describe(piece, "") for piece in heard]),
        lambda: [smile.process_signal(piece.samples, SAMPLE_RATE) for piece in heard],
    )
    return [
        added("transcribe", alternate(partial(transcribe, full), partial(transcribe, plain))),
        added(
            "the command from a cold start",
            alternate(partial(command, model), partial(command, plain.folder)),
        ),
        row("all of emotion against eGeMAPS features alone", ours, peer),
    ]
