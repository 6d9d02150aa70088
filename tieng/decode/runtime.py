"""The transducer's three networks on ONNX Runtime."""

from pathlib import Path

import numpy as np
import onnxruntime

from tieng.errors import TiengError

MIN_FRAMES = 32  # below this the deepest stack would have no frame


class Networks:
    """Every session has one thread: running utterances side by side is faster than splitting one."""

    def __init__(self, encoder: Path, decoder: Path, joiner: Path, device: str = "cpu") -> None:
        if device == "cuda":
            require_cuda()
        self._encoder, self._decoder, self._joiner = (
            _session(encoder, device),
            _session(decoder),
            _session(joiner),
        )
        self._features, self._frames = (item.name for item in self._encoder.get_inputs()[:2])
        if len(self._encoder.get_inputs()) > 2:
            raise TiengError(f"{encoder} is a streaming encoder; only non-streaming ones are supported")
        self._outputs = [item.name for item in self._encoder.get_outputs()]
        self._contexts, self.context = (
            self._decoder.get_inputs()[0].name,
            self._decoder.get_inputs()[0].shape[1],
        )
        self._encoded, self._predicted = (item.name for item in self._joiner.get_inputs())
        self._prediction, self._logits = ([s.get_outputs()[0].name] for s in (self._decoder, self._joiner))
        self.units = self._joiner.get_outputs()[0].shape[-1]

    def encode(self, features: np.ndarray, with_layers: bool) -> tuple[np.ndarray, list[np.ndarray]]:
        """One utterance's output (T, joiner_dim), and its inner layers' if the file has them.

        Alone, an utterance needs no padding, stays in the cache, and sets its own int8 scales.
        """
        if len(features) < MIN_FRAMES:
            features = np.pad(features, ((0, MIN_FRAMES - len(features)), (0, 0)), constant_values=-16)
        inputs = {self._features: features[None], self._frames: np.array([len(features)], np.int64)}
        encoded, _, *layers = self._encoder.run(self._outputs if with_layers else self._outputs[:2], inputs)
        return encoded[0], [layer[0] for layer in layers or [encoded]]

    def predict(self, contexts: np.ndarray) -> np.ndarray:
        return self._decoder.run(self._prediction, {self._contexts: contexts})[0]

    def join(self, encoded: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return self._joiner.run(self._logits, {self._encoded: encoded, self._predicted: predicted})[0]


def require_cuda() -> None:
    if "CUDAExecutionProvider" not in onnxruntime.get_available_providers():
        raise TiengError(
            "this ONNX Runtime has no CUDA; install onnxruntime-gpu in its place, or use the CPU"
        )


def _session(path: Path, device: str = "cpu") -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.enable_mem_pattern = False  # lengths never repeat, so a plan would never be reused
    providers = ["CUDAExecutionProvider"] * (device == "cuda") + ["CPUExecutionProvider"]
    try:
        return onnxruntime.InferenceSession(path, options, providers)
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no narrower base)
        raise TiengError(f"cannot load {path}: {error}. Fetch or copy the model again") from None
