"""Fine-tuning $MODEL (default: the starter) with default settings on 5, 30 and 120 minutes of a new domain.

The domain is a call on a loudspeaker: a recorded room, recorded noise and a telephone line. Adaptation speech
is vi/train in that domain, and dev is vi/dev in it. The result is scored on vi/test in the domain and
as it is. $MINUTES, such as "5 30", runs only those sizes.
"""

import io
import json
import os
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet
import soundfile

from tieng.audio.channel import add_noise, reverberate, telephone
from tieng.audio.load import find_audio, load_audio
from tieng.recognize.recognizer import Recognizer

from .harness import Row, corpus, row
from .material import Clip, model_under_test, read_clips, run_recipe, syer_of, write_wavs

MINUTES = "5 30 120"
SNR_DB = (10, 20)
WRONG_EVERY = 6


def rows(work: Path) -> list[Row]:
    tests = {"domain": list(on_a_call(read_clips("vi/test"), seed=1)), "original": read_clips("vi/test")}
    write_wavs(on_a_call(read_clips("vi/dev"), seed=2), work / "dev")
    start, results = _rates(model_under_test(), tests), []
    for minutes in map(int, os.environ.get("MINUTES", MINUTES).split()):
        clips = list(on_a_call(training_clips(minutes), seed=3))
        for labels, speech in {"right": clips, "a sixth wrong": with_wrong_transcripts(clips)}.items():
            folder = work / f"{minutes} {labels}"
            write_wavs(speech, folder / "train")
            data = ("--train", folder / "train", "--dev", work / "dev")
            run_recipe(folder / "exp", "--init", model_under_test(), *data)
            tuned = _rates(folder / "exp/model", tests)
            results.append(
                row(
                    f"{minutes} min, transcripts {labels}",
                    tuned["domain"],
                    start["domain"],
                    "% SyER",
                    relative_fall=100 * (1 - tuned["domain"] / start["domain"]),
                    original=tuned["original"],
                    original_rise=tuned["original"] - start["original"],
                )
            )
            print(json.dumps(results[-1]))
    return results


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
