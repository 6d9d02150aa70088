"""Speech from eSpeak NG, through the library that espeakng-loader ships."""

import ctypes
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import espeakng_loader
import numpy as np

from tieng.audio.load import resample
from tieng.errors import TiengError

# From eSpeak's speak_lib.h.
_SYNCHRONOUS, _DONT_EXIT = 2, 0x8000
_RATE, _VOLUME, _PITCH, _RANGE = 1, 2, 3, 4
_UTF8, _SSML = 0x1, 0x10
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.POINTER(ctypes.c_short), ctypes.c_int, ctypes.c_void_p)
VOLUME_PERCENT = 50  # leaves room for emphasis


@dataclass(frozen=True)
class Voice:
    """`name` is a language and a variant, such as `vi+f2`. Pitch and its range run from 0 to 100."""

    name: str
    words_per_minute: int
    pitch: int
    pitch_range: int


@contextmanager
def synthesizer(seed: int) -> Iterator[Callable[[str, Voice], np.ndarray]]:
    """A function from SSML to float32 samples at 16 kHz. The same calls give the same samples."""
    # eSpeak carries state from one utterance to the next, so it is loaded anew and unloaded after.
    library = ctypes.CDLL(espeakng_loader.get_library_path())
    chunks: list[bytes] = []

    def receive(samples: ctypes.c_void_p, count: int, _events: int) -> int:
        if count > 0:
            chunks.append(ctypes.string_at(samples, 2 * count))
        return 0

    def speak(ssml: str, voice: Voice) -> np.ndarray:
        if library.espeak_SetVoiceByName(voice.name.encode()):
            raise TiengError(f"eSpeak NG has no voice '{voice.name}'; install espeakng-loader again")
        settings = {_RATE: voice.words_per_minute, _PITCH: voice.pitch, _RANGE: voice.pitch_range}
        for parameter, value in {**settings, _VOLUME: VOLUME_PERCENT}.items():
            library.espeak_SetParameter(parameter, value, 0)
        chunks.clear()
        text = ssml.encode()
        library.espeak_Synth(text, ctypes.c_size_t(len(text) + 1), 0, 1, 0, _UTF8 | _SSML, None, None)
        return resample(np.frombuffer(b"".join(chunks), np.int16) / 32768, rate)

    callback = _CALLBACK(receive)
    with tempfile.TemporaryDirectory() as scratch:
        # eSpeak cuts a long path to its data short, and an environment's path is often long.
        Path(scratch, "espeak-ng-data").symlink_to(espeakng_loader.get_data_path())
        rate = library.espeak_Initialize(_SYNCHRONOUS, 0, scratch.encode(), _DONT_EXIT)
        if rate <= 0:
            raise TiengError("eSpeak NG did not start; install espeakng-loader again")
        try:
            library.espeak_SetSynthCallback(callback)
            library.espeak_ng_SetRandSeed(ctypes.c_long(seed))
            yield speak
        finally:
            library.espeak_Terminate()
            ctypes.CDLL(None).dlclose(ctypes.c_void_p(library._handle))
