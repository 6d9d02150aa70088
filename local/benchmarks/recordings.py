"""$MODEL (default: the starter) on speech as recordings hold it: joined, trimmed, shifted, and among noise.

$SET (default: vi/test) is the speech and $NOISE (default: noise) the noise; choose on vi/dev and noise-train.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tieng.audio.energy import voiced_frames
from tieng.audio.fbank import SHIFT_SAMPLES
from tieng.audio.load import SAMPLE_RATE, find_audio, load_audio
from tieng.recognize.recognizer import Recognizer
from tieng.score.align import count_errors

from .harness import Row, corpus, row
from .material import Clip, model_under_test, read_clips, syer, syer_of, transcribe

MAX_GAP_SECONDS, SNR_DB, SPEECH_LEVEL = 2, 15, 0.05


def rows(_work: Path) -> list[Row]:
    """The peer is the same speech as separate clips."""
    recognizer, clips = (
        Recognizer.load(model_under_test(), emotion=False),
        read_clips(os.environ.get("SET", "vi/test")),
    )
    noises = [Clip(load_audio(path), "") for path in find_audio(corpus(os.environ.get("NOISE", "noise")))]
    texts = [result.text for result in transcribe(recognizer, clips)]
    results = []
    for case, (whole, parts) in recordings(clips, noises).items():
        results.append(row(case, syer_of(recognizer, [whole]), syer_of(recognizer, parts), "% SyER"))
    results.append(
        row("trimmed tightly", syer_of(recognizer, list(map(trimmed, clips))), syer(clips, texts), "% SyER")
    )
    shifts = {
        "later": lambda x: np.pad(x, (SHIFT_SAMPLES, 0), "reflect"),
        "earlier": lambda x: x[SHIFT_SAMPLES:],
    }
    for case, shift in shifts.items():
        shifted = transcribe(recognizer, [replace(clip, samples=shift(clip.samples)) for clip in clips])
        changed = count_errors(map(str.split, texts), (result.text.split() for result in shifted)).rate
        results.append(row(f"10 ms {case}", 100 * changed, None, "% of words changed"))
    worded = sum(bool(result.words) for result in transcribe(recognizer, noises))
    return [*results, row(f"{len(noises)} noises", worded, None, "give a word")]


def recordings(clips: Sequence[Clip], noises: Sequence[Clip]) -> dict[str, tuple[Clip, list[Clip]]]:
    """The clips as one recording, and the same stretches as clips. Over a background they are as loud."""
    rng = np.random.default_rng(0)
    gaps = (rng.uniform(0, MAX_GAP_SECONDS, len(clips)) * SAMPLE_RATE).astype(int)
    starts = np.cumsum([0, *(len(clip.samples) + gap for clip, gap in zip(clips, gaps, strict=True))])
    noise = np.concatenate([noise.samples / max(noise.samples.std(), 1e-6) for noise in noises])
    backgrounds = {
        "in quiet": None,
        "over noise": np.resize(noise, starts[-1]),
        "over music": _chords(starts[-1], rng),
    }
    results = {}
    for case, background in backgrounds.items():
        samples = np.zeros(starts[-1], np.float32)
        for clip, start in zip(clips, starts, strict=False):
            samples[start:][: len(clip.samples)] = clip.samples * (
                1 if background is None else SPEECH_LEVEL / clip.samples.std()
            )
        if background is not None:
            samples += background * SPEECH_LEVEL * 10 ** (-SNR_DB / 20)
        parts = [
            replace(clip, samples=samples[start:][: len(clip.samples)])
            for clip, start in zip(clips, starts, strict=False)
        ]
        results[f"one recording, {case}"] = Clip(samples, " ".join(clip.text for clip in clips)), parts
    return results


def _chords(length: int, rng: np.random.Generator) -> np.ndarray:
    """Synthetic music of power 1: a minute of struck triads with overtones, repeated."""
    time = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    beats = [
        np.exp(-4 * time)
        * sum(
            np.sin(2 * np.pi * 110 * 2 ** ((root + note) / 12) * k * time) / k
            for note in (0, 4, 7)
            for k in range(1, 6)
        )
        for root in rng.integers(24, size=120)
    ]
    return np.resize(np.concatenate(beats) / np.std(beats), length).astype(np.float32)


def trimmed(clip: Clip) -> Clip:
    first, last = np.flatnonzero(voiced_frames(clip.samples))[[0, -1]] * SHIFT_SAMPLES
    return replace(clip, samples=clip.samples[first : last + SHIFT_SAMPLES])
