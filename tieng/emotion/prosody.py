"""Pitch, loudness, voice quality, spectral balance and timing. None of it depends on the recording level."""

from collections.abc import Sequence
from functools import cache

import librosa  # its parts load on first use
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tieng.audio.fbank import FRAME_SHIFT_SECONDS, MEL_CENTRES_HZ, PREEMPHASIS, SHIFT_SAMPLES
from tieng.audio.load import SAMPLE_RATE
from tieng.transcript import Word

PITCH_RANGE_HZ = (65, 600)
PITCH_DECIMATION = 4  # YIN needs only the first harmonics, so it runs at 4 kHz
PITCH_FRAME, PITCH_STRIDE = 160, 2  # 40 ms, at every second filter bank frame
MAX_PERIOD = SAMPLE_RATE // PITCH_DECIMATION // PITCH_RANGE_HZ[0] + 2
VOICED_CORRELATION = 0.6
SPEECH_RANGE_DB = 28  # frames further than this below the loudest are pauses
LEAP_SEMITONES = 4  # a larger step between frames is an octave error or a creak
PAUSE_SECONDS = 0.15
BAND_EDGES_HZ = (0, 300, 600, 1000, 2000, 3400, 8000)
_LOW_PASS = (np.sinc(np.arange(-16, 16) * 0.17) * np.hanning(32)).astype(np.float32)  # to about 1.4 kHz

STATISTICS = ("mean", "spread", "low", "median", "high", "trend", "arch", "movement")
SPECTRAL = ("loudness", "centroid", "flatness", "flux", *(f"band_{low}" for low in BAND_EDGES_HZ[:-1]))
VOICE = ("pitch", "harmonicity", "voiced_loudness", "voiced_tilt")
RHYTHM = (
    *("speech_share", "voiced_share", "voiced_runs_per_second", "peaks_per_second", "pitch_leaps"),
    *("pitch_rise", "pitch_fall", "jitter", "shimmer", "pitch_follows_loudness"),
)
TIMING = ("words_per_second", "word_interval", "word_interval_spread", "pause_share", "pauses", "confidence")
NAMES = (*(f"{contour}_{name}" for contour in SPECTRAL + VOICE for name in STATISTICS), *RHYTHM, *TIMING)


@cache
def _weights() -> np.ndarray:
    """(80, 1 + bands): mel power to A-weighted power in the telephone band, and to each band's power."""
    emphasis = np.abs(1 - PREEMPHASIS * np.exp(-2j * np.pi * MEL_CENTRES_HZ / SAMPLE_RATE)) ** 2
    audible = librosa.db_to_power(librosa.A_weighting(MEL_CENTRES_HZ)) * (BAND_EDGES_HZ[-2] > MEL_CENTRES_HZ)
    bands = np.eye(len(BAND_EDGES_HZ) - 1)[np.digitize(MEL_CENTRES_HZ, BAND_EDGES_HZ) - 1]
    return (np.column_stack([audible, bands]) / emphasis[:, None]).astype(np.float32)


def loudness(features: np.ndarray) -> np.ndarray:
    """Each frame's A-weighted level in dB below the loudest frame."""
    level = 10 * np.log10(np.exp(features) @ _weights()[:, 0])
    return level - level.max(initial=-np.inf)


def prosody(
    samples: np.ndarray, features: np.ndarray, level: np.ndarray, words: Sequence[Word]
) -> np.ndarray:
    """The values of NAMES, with NaN for what the clip does not show. `level` is its loudness."""
    speech = np.flatnonzero(level > -SPEECH_RANGE_DB)
    if len(speech) < 2 * PITCH_STRIDE:
        return np.full(len(NAMES), np.nan, np.float32)
    contours = _spectral_contours(features, level, speech)
    sampled = speech[speech % PITCH_STRIDE == 0]
    pitch, periodicity = track_pitch(samples, sampled)
    voiced = periodicity > VOICED_CORRELATION
    rows = contours[speech % PITCH_STRIDE == 0]
    harmonicity = -10 * np.log10(np.clip(1 - periodicity, 0.01, 1))
    tilt = rows[:, SPECTRAL.index("band_2000")] - rows[:, SPECTRAL.index("band_300")]
    voice = np.column_stack([pitch, harmonicity, level[sampled], tilt])[voiced]
    rhythm = _rhythm(level, speech, sampled[voiced], voice)
    parts = [_statistics(contours, speech), _statistics(voice, sampled[voiced]), rhythm, _timing(words)]
    return np.concatenate(parts, dtype=np.float32)


def track_pitch(samples: np.ndarray, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """At these filter bank frames: pitch as a MIDI number, and the correlation between successive periods."""
    if not len(frames):
        return np.empty(0), np.empty(0)
    rate, width = SAMPLE_RATE // PITCH_DECIMATION, PITCH_FRAME + MAX_PERIOD
    padded = np.pad(
        samples, ((PITCH_FRAME * PITCH_DECIMATION - SHIFT_SAMPLES) // 2, width * PITCH_DECIMATION)
    )
    low = np.einsum("ij,j->i", sliding_window_view(padded, len(_LOW_PASS))[::PITCH_DECIMATION], _LOW_PASS)
    windows = sliding_window_view(low, width)[frames * (SHIFT_SAMPLES // PITCH_DECIMATION)]
    now = windows[:, :PITCH_FRAME]
    hertz = librosa.yin(
        now.ravel(),  # laid end to end, so that pauses cost nothing
        fmin=PITCH_RANGE_HZ[0],
        fmax=PITCH_RANGE_HZ[1],
        sr=rate,
        frame_length=PITCH_FRAME,
        hop_length=PITCH_FRAME,
        trough_threshold=0.2,
        center=False,
    )
    period = np.clip(rate / hertz, 1, MAX_PERIOD - 1)
    whole, share = period.astype(int), (period % 1)[:, None].astype(np.float32)
    shifted, each = sliding_window_view(windows, PITCH_FRAME, axis=1), np.arange(len(frames))
    later = (1 - share) * shifted[each, whole] + share * shifted[each, whole + 1]
    norms = np.linalg.norm(now, axis=1) * np.linalg.norm(later, axis=1)
    return librosa.hz_to_midi(hertz), np.einsum("ij,ij->i", now, later) / np.maximum(norms, 1e-20)


def _spectral_contours(features: np.ndarray, level: np.ndarray, speech: np.ndarray) -> np.ndarray:
    """(speech frames, SPECTRAL). Only the outermost bands look beyond what a telephone carries."""
    power = np.exp(features[speech])
    first, last = np.searchsorted(MEL_CENTRES_HZ, [BAND_EDGES_HZ[1], BAND_EDGES_HZ[-2]])
    carried, logs = power[:, first:last], features[speech, first:last]
    total = carried.sum(1)
    centroid = carried @ np.log2(MEL_CENTRES_HZ[first:last]) / total
    flatness = logs.mean(1) - np.log(total)
    flux = (logs - features[np.maximum(speech - 1, 0), first:last]).std(1)
    bands = 10 * np.log10(power @ _weights())
    balance = np.maximum(bands[:, 1:] - bands[:, :1], -40)
    return np.column_stack([level[speech], centroid, flatness, flux, balance])


def _statistics(contours: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """STATISTICS of each column, whose rows were measured at `frames`."""
    if len(contours) < 3:
        return np.full(contours.shape[1] * len(STATISTICS), np.nan)
    mean = contours.mean(0)
    time = (frames - frames.mean()) / frames.std()
    trend, arch = np.stack([time, 1 - time**2]) @ (contours - mean) / len(time)
    quantiles = np.sort(contours, axis=0)[(np.array([0.1, 0.5, 0.9]) * len(time)).astype(int)]
    movement = np.abs(contours[1:] - contours[:-1]).mean(0)
    return np.stack([mean, contours.std(0), *quantiles, trend, arch, movement], axis=1).ravel()


def _rhythm(level: np.ndarray, speech: np.ndarray, voiced: np.ndarray, voice: np.ndarray) -> np.ndarray:
    span = speech[-1] - speech[0] + 1
    seconds = span * FRAME_SHIFT_SECONDS
    joined = np.diff(voiced) == PITCH_STRIDE
    smooth = np.convolve(level, np.hanning(11), "same")
    peaks = np.flatnonzero((smooth[1:-1] > smooth[:-2]) & (smooth[1:-1] > smooth[2:])) + 1
    values = [
        len(speech) / span,
        len(voiced) * PITCH_STRIDE / len(speech),
        (len(voiced) - joined.sum()) / seconds,
        (level[peaks] > -SPEECH_RANGE_DB).sum() / seconds,
    ]
    pitch, _, loud, _ = voice.T
    steps = np.diff(pitch)
    glides = joined & (np.abs(steps) < LEAP_SEMITONES)
    steady = glides[1:] & glides[:-1]
    if steady.any():
        values += [
            1 - glides.sum() / joined.sum(),
            np.maximum(steps[glides], 0).mean(),
            np.maximum(-steps[glides], 0).mean(),
            np.abs(np.diff(steps)[steady]).mean(),
            np.abs(np.diff(loud, 2)[steady]).mean(),
            (pitch - pitch.mean()) @ loud / len(loud) / max(pitch.std() * loud.std(), 1e-6),
        ]
    return np.array(values + [np.nan] * (len(RHYTHM) - len(values)))


def _timing(words: Sequence[Word]) -> np.ndarray:
    if len(words) < 2:
        return np.full(len(TIMING), np.nan)
    starts, ends, confidences = np.array([(word.start, word.end, word.confidence) for word in words]).T
    seconds = max(ends[-1] - starts[0], FRAME_SHIFT_SECONDS)
    intervals, gaps = np.diff(starts), starts[1:] - ends[:-1]
    pauses = gaps[gaps > PAUSE_SECONDS]
    rates = np.array([len(words), pauses.sum(), len(pauses)]) / seconds
    return np.array([rates[0], intervals.mean(), intervals.std(), *rates[1:], confidences.mean()])
