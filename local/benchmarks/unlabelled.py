"""Training on 2 hours of vi/train, then with the other 9 unlabelled, and then with all the labels.

The teacher is the model of the 2 hours, since the starter has heard every label. Each model is `mini` and
hears $HOURS (default: 24) hours of speech. Allow an hour on two cores.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

from tieng.recognize.recognizer import Recognizer

from .harness import Row, corpus, row
from .material import first_minutes, read_clips, run_recipe, syer_of, training_clips, write_wavs

LABELLED_MINUTES = 120


def rows(work: Path) -> list[Row]:
    clips = training_clips()
    write_wavs(first_minutes(clips, LABELLED_MINUTES), work / "labelled")
    write_wavs((replace(clip, text="") for clip in clips), work / "unlabelled")
    few = ("--train", work / "labelled")
    cases = {
        "2 labelled hours": few,
        "and 9 unlabelled": (*few, "--unlabelled", work / "unlabelled", "--teacher", work / "0/model"),
        "11 labelled hours": ("--train", corpus("vi/train")),
    }
    rates = [_train(work / str(number), data) for number, data in enumerate(cases.values())]
    return [
        row(case, rate, None, "% SyER", gap_recovered=100 * (rates[0] - rate) / (rates[0] - rates[-1]))
        for case, rate in zip(cases, rates, strict=True)
    ]


def _train(exp: Path, data: tuple[object, ...]) -> float:
    sets = ("--dev", corpus("vi/dev"), "--test", corpus("vi/test"), "--lm-text", corpus("text"))
    run_recipe(exp, *data, *sets, "--stop-stage", "prepare")
    hours = json.loads((exp / "data/train/.stage.json").read_text(encoding="utf-8"))["summary"]["hours"]
    epochs = float(os.environ.get("HOURS", 24)) / hours
    run_recipe(exp, "--set", "model=mini", "--set", f"train={{epochs: {epochs:.2f}, batch_seconds: 50}}")
    return syer_of(Recognizer.load(exp / "model"), read_clips("vi/test"))
