"""Fine-tuning $MODEL (default: the starter) with default settings on 5, 30 and 120 minutes of a new domain.

`call` is a loudspeaker call: a recorded room, recorded noise and a telephone line. `voices` is speech played
30% faster and higher, like a child's. Adaptation speech is vi/train in the domain, and dev is vi/dev in it.
The result is scored on vi/test in the domain and as it is. $DOMAINS and $MINUTES choose a part.
"""

import io
import json
import os
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet
import soundfile

from tieng.audio.channel import add_noise, reverberate, telephone
from tieng.audio.load import SAMPLE_RATE, find_audio, load_audio, resample
from tieng.recognize.recognizer import Recognizer

from .harness import Row, corpus, row
from .material import Clip, model_under_test, read_clips, run_recipe, syer_of, write_wavs

MINUTES = "5 30 120"
SNR_DB, SPEED = (10, 20), 1.3
WRONG_EVERY = 6


def rows(work: Path) -> list[Row]:
    domains = {"call": on_a_call, "voices": in_small_voices}
    names = os.environ.get("DOMAINS", " ".join(domains)).split()
    return [result for name in names for result in _adapt(name, domains[name], work / name)]


def _adapt(name: str, domain: Callable[[Iterable[Clip], int], Iterator[Clip]], work: Path) -> Iterator[Row]:
    tests = {"domain": list(domain(read_clips("vi/test"), 1)), "original": read_clips("vi/test")}
    write_wavs(domain(read_clips("vi/dev"), 2), work / "dev")
    start = _rates(model_under_test(), tests)
    for minutes in map(int, os.environ.get("MINUTES", MINUTES).split()):
        clips = list(domain(training_clips(minutes), 3))
        for labels, speech in {"right": clips, "a sixth wrong": with_wrong_transcripts(clips)}.items():
            folder = work / f"{minutes} {labels}"
            write_wavs(speech, folder / "train")
            data = ("--train", folder / "train", "--dev", work / "dev")
            run_recipe(folder / "exp", "--init", model_under_test(), *data)
            tuned = _rates(folder / "exp/model", tests)
            changes = {
                "relative_fall": 100 * (1 - tuned["domain"] / start["domain"]),
                "original_rise": tuned["original"] - start["original"],
            }
            case = f"{name}, {minutes} min, transcripts {labels}"
            print(json.dumps(result := row(case, tuned["domain"], start["domain"], "% SyER", **changes)))
            yield result


def in_small_voices(clips: Iterable[Clip], _seed: int) -> Iterator[Clip]:
    return (replace(clip, samples=resample(clip.samples, round(SPEED * SAMPLE_RATE))) for clip in clips)


def on_a_call(clips: Iterable[Clip], seed: int) -> Iterator[Clip]:
    room, rng = load_audio(find_audio(corpus("rir"))[0]), np.random.default_rng(seed)
    noises = [load_audio(path) for path in find_audio(corpus("noise"))]
    for clip in clips:
        noise = noises[rng.integers(len(noises))]
        noisy = add_noise(reverberate(clip.samples, room), noise, rng.uniform(*SNR_DB))
        yield replace(clip, samples=telephone(noisy))


def training_clips(minutes: float) -> Iterator[Clip]:
    """A random part of vi/train. A smaller part lies within a larger one."""
    table = pyarrow.parquet.read_table(corpus("vi/train")).to_pylist()
    random.Random(0).shuffle(table)
    seconds = 0.0
    for item in table:
        yield (
            clip := Clip(
                soundfile.read(io.BytesIO(item["audio"]["bytes"]), dtype="f4")[0], item["transcription"]
            )
        )
        if (seconds := seconds + clip.seconds) >= 60 * minutes:
            return


def with_wrong_transcripts(clips: Sequence[Clip]) -> list[Clip]:
    """Every sixth clip gets the transcript of the clip nearest in length, so length tells nothing."""
    order = sorted(range(len(clips)), key=lambda index: clips[index].seconds)
    donors = dict(zip(order[::WRONG_EVERY], order[1::WRONG_EVERY], strict=False))
    return [replace(clip, text=clips[donors.get(index, index)].text) for index, clip in enumerate(clips)]


def _rates(model: Path, tests: dict[str, list[Clip]]) -> dict[str, float]:
    recognizer = Recognizer.load(model, emotion=False)
    return {name: syer_of(recognizer, clips) for name, clips in tests.items()}
