"""A pretrained audio encoder from Hugging Face, such as Whisper, wav2vec 2.0 or WavLM, kept frozen."""

import hashlib
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from tieng.audio.fbank import SHIFT_SAMPLES
from tieng.audio.load import SAMPLE_RATE
from tieng.emotion.embeddings import pool_depths
from tieng.errors import TiengError

MIN_SAMPLES = SAMPLE_RATE // 4  # shorter clips are padded to fill the encoders' first convolutions
WHISPER_SAMPLES = 30 * SAMPLE_RATE
MARGIN_FRAMES = 10
LEVEL = 0.05  # every clip is played to the encoder at this RMS


class OutsideEncoder:
    def __init__(self, name: str, cache: Path | None = None) -> None:
        try:
            import torch
            import transformers
        except ImportError:
            raise TiengError(
                f"the encoder '{name}' needs more packages: pip install 'tieng[encoders]'"
            ) from None
        try:
            self._extractor = transformers.AutoFeatureExtractor.from_pretrained(name, trust_remote_code=False)
            model = transformers.AutoModel.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise TiengError(f"cannot load the audio encoder '{name}': {cause}") from None
        self._is_whisper = model.config.model_type == "whisper"
        if getattr(self._extractor, "sampling_rate", None) != SAMPLE_RATE:
            raise TiengError(f"'{name}' is not an encoder of 16 kHz audio, like Whisper, wav2vec2 or WavLM")
        self._device = "cuda" if torch.cuda.is_available() else "cpu"
        self._model = (model.encoder if self._is_whisper else model).float().to(self._device).eval()
        self._lock = threading.Lock()  # the model already uses every core
        self._cache, self._weights_hash = cache, hashlib.sha256()
        if cache:
            cache.mkdir(parents=True, exist_ok=True)
            for tensor in self._model.state_dict().values():
                self._weights_hash.update(tensor.cpu().numpy().tobytes())

    def vector(self, samples: np.ndarray, speech: np.ndarray) -> np.ndarray:
        """The pooled layers. The cache finds them by the hash of the weights and the samples."""
        if not self._cache:
            return pool_depths(self.layers(samples, speech))
        key = self._weights_hash.copy()
        key.update(samples.tobytes())
        file = self._cache / f"{key.hexdigest()[:32]}.npy"
        with suppress(FileNotFoundError, EOFError, ValueError):  # a stopped run may leave half a file
            return np.load(file, allow_pickle=False)
        np.save(file, vector := pool_depths(self.layers(samples, speech)))
        return vector

    def layers(self, samples: np.ndarray, speech: np.ndarray) -> list[np.ndarray]:
        """Each layer's output, (T, C). The silence around `speech`, a mask of 10 ms frames, is skipped."""
        import torch

        if len(frames := np.flatnonzero(speech)):
            first, last = max(frames[0] - MARGIN_FRAMES, 0), frames[-1] + MARGIN_FRAMES
            samples = samples[first * SHIFT_SAMPLES : last * SHIFT_SAMPLES]
            samples = samples * np.float32(LEVEL / max(samples.std(), 1e-6))
        samples = np.pad(samples, (0, max(0, MIN_SAMPLES - len(samples))))
        with self._lock, torch.inference_mode():
            states = self._whisper(samples) if self._is_whisper else self._other(samples)
            return [state[0].float().cpu().numpy() for state in states]

    def _inputs(self, samples: np.ndarray) -> Any:
        inputs = self._extractor(samples, sampling_rate=SAMPLE_RATE, padding="longest", return_tensors="pt")
        return inputs.to(self._device)

    def _other(self, samples: np.ndarray) -> list[Any]:
        return list(self._model(**self._inputs(samples), output_hidden_states=True).hidden_states[1:])

    def _whisper(self, samples: np.ndarray) -> list[Any]:
        """Whisper's own forward pass insists on 30 s of input, which is mostly padding and costs as much."""
        from torch.nn.functional import gelu

        model = self._model
        x = gelu(model.conv2(gelu(model.conv1(self._inputs(samples[:WHISPER_SAMPLES]).input_features))))
        x = x.transpose(1, 2) + model.embed_positions.weight[: x.size(2)]
        states = []
        for layer in model.layers:
            x = layer(x, None)
            states.append(x)
        return [*states[:-1], model.layer_norm(x)]
