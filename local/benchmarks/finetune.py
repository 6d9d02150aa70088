"""Fine-tuning with default settings on 5, 30 and 120 minutes of a new domain, and what it costs on vi/test.

`call` adapts $MODEL (default: the starter) to a loudspeaker call: a recorded room, recorded noise and a
telephone line, applied to vi/train, vi/dev and vi/test. The starter has heard vi/train, so only the channel
is new. `readers` first trains a small start on the FPT part of vi/train, or takes $START, and adapts it to
the news readers, whom it has not heard. $DOMAINS, $MINUTES and $TRANSCRIPTS choose a part.
"""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from tieng.audio.channel import add_noise, reverberate, telephone
from tieng.audio.load import find_audio, load_audio
from tieng.recognize.recognizer import Recognizer
from tieng.text.normalize import normalize

from .harness import Row, corpus, row
from .material import (
    Clip,
    first_minutes,
    model_under_test,
    read_clips,
    run_recipe,
    syer_of,
    training_clips,
    write_wavs,
)

MINUTES = "5 30 120"
SNR_DB = (10, 20)
HELD_OUT = 250  # news clips. Those without digits are the test set.
WRONG_EVERY = 6


@dataclass(frozen=True)
class Domain:
    start: Path
    train: Callable[[float], list[Clip]]  # so many minutes
    dev: list[Clip]
    test: list[Clip]


def rows(work: Path) -> list[Row]:
    domains = {"call": _call, "readers": _readers}
    names = os.environ.get("DOMAINS", " ".join(domains)).split()
    return [result for name in names for result in _adapt(name, domains[name](work), work / name)]


def _call(_work: Path) -> Domain:
    test, dev = (list(on_a_call(read_clips(name), seed)) for seed, name in ((1, "vi/test"), (2, "vi/dev")))
    return Domain(
        model_under_test(),
        lambda minutes: list(on_a_call(first_minutes(training_clips(), minutes), 3)),
        dev,
        test,
    )


def _readers(work: Path) -> Domain:
    def news() -> Iterator[Clip]:
        return (clip for clip in training_clips() if clip.source == "news")

    held_out = [clip for clip in islice(news(), HELD_OUT) if not any(map(str.isdigit, clip.text))]
    test = [replace(clip, text=normalize(clip.text)) for clip in held_out]
    dev = [clip for clip in read_clips("vi/dev") if clip.source == "news"]
    start = Path(os.environ.get("START") or train_start(work))
    return Domain(
        start, lambda minutes: list(first_minutes(islice(news(), HELD_OUT, None), minutes)), dev, test
    )


def train_start(work: Path) -> Path:
    write_wavs((clip for clip in training_clips() if clip.source != "news"), work / "fpt")
    write_wavs((clip for clip in read_clips("vi/dev") if clip.source != "news"), work / "fpt-dev")
    data = ("--train", work / "fpt", "--dev", work / "fpt-dev", "--lm-text", corpus("text"))
    run_recipe(work / "start", *data, "--set", "model=mini", "--set", "train={epochs: 12, batch_seconds: 50}")
    return work / "start/model"


def _adapt(name: str, domain: Domain, work: Path) -> Iterator[Row]:
    tests = {"domain": domain.test, "original": read_clips("vi/test")}
    write_wavs(domain.dev, work / "dev")
    start = _rates(domain.start, tests)
    for minutes in map(int, os.environ.get("MINUTES", MINUTES).split()):
        clips = domain.train(minutes)
        for labels in os.environ.get("TRANSCRIPTS", "right wrong").split():
            speech = with_wrong_transcripts(clips) if labels == "wrong" else clips
            folder = work / f"{minutes} {labels}"
            write_wavs(speech, folder / "train")
            run_recipe(
                folder / "exp", "--init", domain.start, "--train", folder / "train", "--dev", work / "dev"
            )
            tuned = _rates(folder / "exp/model", tests)
            changes = {
                "relative_fall": 100 * (1 - tuned["domain"] / start["domain"]),
                "original_before": start["original"],
                "original_rise": tuned["original"] - start["original"],
            }
            case = f"{name}, {minutes} min, transcripts {labels}"
            print(json.dumps(result := row(case, tuned["domain"], start["domain"], "% SyER", **changes)))
            yield result


def on_a_call(clips: Iterable[Clip], seed: int) -> Iterator[Clip]:
    room, rng = load_audio(find_audio(corpus("rir"))[0]), np.random.default_rng(seed)
    noises = [load_audio(path) for path in find_audio(corpus("noise"))]
    for clip in clips:
        noise = noises[rng.integers(len(noises))]
        noisy = add_noise(reverberate(clip.samples, room), noise, rng.uniform(*SNR_DB))
        yield replace(clip, samples=telephone(noisy))


def with_wrong_transcripts(clips: Sequence[Clip]) -> list[Clip]:
    """Every sixth clip gets the transcript of the clip nearest in length, so length tells nothing."""
    order = sorted(range(len(clips)), key=lambda index: clips[index].seconds)
    donors = dict(zip(order[::WRONG_EVERY], order[1::WRONG_EVERY], strict=False))
    return [replace(clip, text=clips[donors.get(index, index)].text) for index, clip in enumerate(clips)]


def _rates(model: Path, tests: dict[str, list[Clip]]) -> dict[str, float]:
    recognizer = Recognizer.load(model, emotion=False)
    return {name: syer_of(recognizer, clips) for name, clips in tests.items()}
