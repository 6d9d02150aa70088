"""How likely each 32 ms of a recording is to be speech, by Silero VAD."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime
from numpy.lib.stride_tricks import sliding_window_view

from tieng.audio.energy import voiced_frames
from tieng.audio.fbank import SHIFT_SAMPLES
from tieng.audio.load import lift_quiet

MODEL = Path(__file__).with_name("silero") / "vad.onnx"
FRAME_SAMPLES, CONTEXT_SAMPLES, STATE_SHAPE = 512, 64, (1, 1, 128)
SURE, MIN_SPEECH_FRAMES = 0.5, 6  # the shortest words are longer
type Detector = Callable[[np.ndarray], np.ndarray]


def speech_probabilities(samples: np.ndarray) -> np.ndarray:
    """One for each frame, the last of which may be partial."""
    padded = np.pad(lift_quiet(samples), (CONTEXT_SAMPLES, -len(samples) % FRAME_SAMPLES))
    frames = sliding_window_view(padded, CONTEXT_SAMPLES + FRAME_SAMPLES)[::FRAME_SAMPLES]
    state = np.zeros(STATE_SHAPE, np.float32)
    return _session().run(["speech"], {"input": np.ascontiguousarray(frames), "h": state, "c": state})[0]


def holds_speech(samples: np.ndarray, detect: Detector = speech_probabilities, peak: float = SURE) -> bool:
    """Its likeliest frames must all be speech, with a mean probability of `peak`."""
    best = np.sort(detect(samples))[-MIN_SPEECH_FRAMES:]
    return bool(len(best) == MIN_SPEECH_FRAMES and best[0] > SURE and best.mean() >= peak)


@cache
def _session() -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_mem_pattern = 1, False
    return onnxruntime.InferenceSession(MODEL, options, ["CPUExecutionProvider"])


def loud_shares(samples: np.ndarray) -> np.ndarray:
    """How much of each frame is loud: the detector where no outside model is allowed."""
    marks = voiced_frames(samples).repeat(SHIFT_SAMPLES)
    return (
        np.pad(marks, (0, -len(samples) % FRAME_SAMPLES + len(samples) - len(marks)))
        .reshape(-1, FRAME_SAMPLES)
        .mean(1)
    )
