"""Real speech in the forms that several benchmarks need."""

import io
import os
import random
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile

from tieng.audio.load import SAMPLE_RATE, load_audio
from tieng.errors import TiengError
from tieng.formats.labels import read_labels
from tieng.home import HOME
from tieng.model.hub import locate_model
from tieng.recognize.recognizer import Recognizer
from tieng.score.align import count_errors
from tieng.text.clean import plain_words
from tieng.text.syllable import restyle
from tieng.transcript import Transcript

from .harness import corpus


@dataclass(frozen=True)
class Clip:
    samples: np.ndarray
    text: str
    source: str = ""

    @property
    def seconds(self) -> float:
        return len(self.samples) / SAMPLE_RATE


def model_under_test() -> Path:
    return locate_model(os.environ.get("MODEL", "starter"), "int8")


def read_clips(name: str) -> list[Clip]:
    folder = corpus(name)
    labels = read_labels(folder / "labels.tsv")
    return [Clip(load_audio(folder / label.name), label.text or "", label.source or "") for label in labels]


def training_clips() -> Iterator[Clip]:
    """vi/train, in a fixed random order."""
    import pyarrow.parquet

    table = pyarrow.parquet.read_table(corpus("vi/train")).to_pylist()
    random.Random(0).shuffle(table)
    for item in table:
        samples, _ = soundfile.read(io.BytesIO(item["audio"]["bytes"]), dtype="float32")
        yield Clip(samples, item["transcription"], item["source"])


def first_minutes(clips: Iterable[Clip], minutes: float) -> Iterator[Clip]:
    seconds = 0.0
    for clip in clips:
        yield clip
        if (seconds := seconds + clip.seconds) >= 60 * minutes:
            return


def join_clips(clips: Sequence[Clip], gap_seconds: float) -> Clip:
    gap = np.zeros(round(gap_seconds * SAMPLE_RATE), np.float32)
    samples = np.concatenate([part for clip in clips for part in (clip.samples, gap)])
    return Clip(samples, " ".join(clip.text for clip in clips))


def write_wavs(clips: Iterable[Clip], folder: Path) -> list[Path]:
    """Also writes labels.tsv, so that the folder is a corpus."""
    folder.mkdir(parents=True)
    texts = {}
    for index, clip in enumerate(clips):
        soundfile.write(path := folder / f"{index:05}.wav", clip.samples.clip(-1, 1), SAMPLE_RATE)
        texts[path] = clip.text
    rows = "".join(f"{path.name}\t{text}\n" for path, text in texts.items())
    (folder / "labels.tsv").write_text("path\ttext\n" + rows, encoding="utf-8")
    return list(texts)


def folded_words(text: str) -> list[str]:
    return [restyle(word, "hoà") for word in plain_words(text)]


def syer(clips: Sequence[Clip], texts: Iterable[str]) -> float:
    """In percent, with tone placement folded."""
    return 100 * count_errors((folded_words(clip.text) for clip in clips), map(folded_words, texts)).rate


def transcribe(recognizer: Recognizer, clips: Iterable[Clip]) -> list[Transcript]:
    results = recognizer.transcribe_many(clip.samples for clip in clips)
    return [result if isinstance(result, Transcript) else result.blank for result in results]


def syer_of(recognizer: Recognizer, clips: Sequence[Clip]) -> float:
    return syer(clips, (result.text for result in transcribe(recognizer, clips)))


def run(*command: object) -> str:
    done = subprocess.run([*map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise TiengError(f"{command[0]} failed: {done.stderr[-1000:]}")
    return done.stdout


def run_recipe(exp: Path, *flags: object) -> None:
    run(HOME / "run.sh", "--exp", exp, *flags)
