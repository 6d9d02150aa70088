"""The demo's corpus: sentences from lang/, spoken by eSpeak NG in three dialects, calmly or with agitation.

A speaker is a dialect, a voice variant, a pitch and a rate. The sets share dialects and variants, but no
speaker's pitch, no speaker's rate and no sentence.
"""

import itertools
import random
import wave
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tieng.atomic import atomic_folder
from tieng.audio.load import SAMPLE_RATE
from tieng.corpus.espeak import Voice, synthesizer
from tieng.corpus.sentences import draw_sentences
from tieng.errors import TiengError
from tieng.executor import Executor
from tieng.formats.emotions import EMOTIONS
from tieng.formats.tables import tsv_line

DIALECTS = {"north": "vi", "central": "vi-vn-x-central", "south": "vi-vn-x-south"}
VARIANTS = ("m1", "m3", "m4", "f1", "f2", "f4")
# Pitch and words per minute, when calm.
REGISTERS = {
    "train": ((36, 160), (44, 140), (52, 152)),
    "dev": ((40, 146),),
    "test": ((48, 156), (38, 143)),
}
PEAKS = (0.2, 0.8)  # the same for both emotions, so that loudness gives nothing away
SILENCE_SECONDS = (0.1, 0.3)  # at each end
NOISE_LEVEL = 3e-4  # a recording has no digital silence
SHARD_SIZE = 50  # utterances


@dataclass(frozen=True)
class Style:
    """How an emotion changes a speaker's voice. Pairs are the bounds of a random draw."""

    speed: tuple[float, float]
    pitch_shift: tuple[int, int]
    pitch_range: tuple[int, int]
    emphasised_share: float
    final_mark: str


STYLES = {
    "neutral": Style((0.95, 1.05), (-3, 3), (40, 55), 0.0, "."),
    "negative": Style((1.2, 1.35), (18, 28), (75, 95), 0.25, "!"),
}


@dataclass(frozen=True)
class Utterance:
    path: Path
    speaker: str
    emotion: str
    text: str
    ssml: str
    voice: Voice
    seed: int


def synthesize_corpus(output: Path, *, train: int, dev: int, test: int, seed: int, jobs: int) -> None:
    """Write that many utterances to output/{train,dev,test}/, each folder with its labels.tsv.

    The files depend on the counts and the seed, and not on `jobs`.
    """
    counts = {"train": train, "dev": dev, "test": test}
    if min(counts.values()) < 1:
        raise TiengError(f"each synthetic set needs at least one utterance, not {train}, {dev} and {test}")
    rng = random.Random(seed)
    sentences = iter(draw_sentences(train + dev + test, rng))
    with Executor(jobs) as executor:
        for name, count in counts.items():
            with atomic_folder(output / name) as folder:
                utterances = _cast(name, list(itertools.islice(sentences, count)), folder, rng)
                shards = [utterances[i : i + SHARD_SIZE] for i in range(0, count, SHARD_SIZE)]
                list(executor.map(_record, shards, description=f"synthesising {name}"))
                _write_labels(folder / "labels.tsv", utterances)


def _cast(name: str, sentences: list[str], folder: Path, rng: random.Random) -> list[Utterance]:
    """Speakers take turns, with one sentence in each emotion."""
    speakers = itertools.product(REGISTERS[name], VARIANTS, DIALECTS, EMOTIONS)
    utterances = []
    for index, (text, role) in enumerate(zip(sentences, itertools.cycle(speakers))):
        (pitch, rate), variant, dialect, emotion = role
        style = STYLES[emotion]
        voice = Voice(
            f"{DIALECTS[dialect]}+{variant}",
            words_per_minute=round(rate * rng.uniform(*style.speed)),
            pitch=pitch + rng.randint(*style.pitch_shift),
            pitch_range=rng.randint(*style.pitch_range),
        )
        words = (
            f'<emphasis level="strong">{word}</emphasis>' if rng.random() < style.emphasised_share else word
            for word in text.split()
        )
        path = folder / f"{name}-{index + 1:05d}.wav"
        speaker = f"{dialect}-{variant}-p{pitch}-r{rate}"
        ssml = " ".join(words) + style.final_mark
        utterances.append(Utterance(path, speaker, emotion, text, ssml, voice, rng.getrandbits(31)))
    return utterances


def _record(utterances: list[Utterance]) -> None:
    with synthesizer(utterances[0].seed) as speak:
        for utterance in utterances:
            rng = np.random.default_rng(utterance.seed)
            speech = np.trim_zeros(speak(utterance.ssml, utterance.voice))
            speech = speech * (rng.uniform(*PEAKS) / np.abs(speech).max())
            samples = np.pad(speech, (SAMPLE_RATE * rng.uniform(*SILENCE_SECONDS, size=2)).astype(int))
            samples += rng.normal(0, NOISE_LEVEL, len(samples))
            with wave.open(str(utterance.path), "wb") as file:
                file.setparams((1, 2, SAMPLE_RATE, len(samples), "NONE", ""))
                file.writeframes(np.round(samples * 32767).astype("<i2").tobytes())


def _write_labels(path: Path, utterances: list[Utterance]) -> None:
    rows = [("path", "speaker", "emotion", "text")]
    rows += [(each.path.name, each.speaker, each.emotion, each.text) for each in utterances]
    path.write_text("".join(map(tsv_line, rows)), encoding="utf-8")
