"""The transducer's three networks on ONNX Runtime."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import onnxruntime

from tieng.errors import TiengError
from tieng.model.prepare import prepared_encoder, prepared_joiner, prepared_predictor

MIN_FRAMES = 32  # below this the deepest stack would have no frame
PADDING_LOG_MEL = -16.0
SHARED_ENCODER_BYTES = 20_000_000  # a smaller encoder is slower when threads share one utterance
CUDA = "CUDAExecutionProvider"
type Encoded = tuple[np.ndarray, list[np.ndarray]]  # the output (T, joiner_dim), and the inner layers'


class Networks:
    """Sessions have one thread, since running utterances side by side is faster than splitting one."""

    def __init__(
        self,
        encoder: Path,
        decoder: Path,
        joiner: Path,
        device: str = "cpu",
        prepare: bool = True,
        threads: int = 1,
    ) -> None:
        if device == "cuda":
            require_cuda()
        self.takes_batches, self._path, self._threads = device == "cuda", encoder, threads
        if encoder.stat().st_size < SHARED_ENCODER_BYTES:
            self._threads = 1
        self._graph = prepared_encoder(encoder) if prepare else encoder
        self._encoder = _session(self._graph, encoder, device)
        self._decoder = _session(prepared_predictor(decoder) if prepare else decoder, decoder)
        self._joiner = _session(
            prepared_joiner(joiner) if prepare and "int8" in encoder.name else joiner, joiner
        )
        if len(self._encoder.get_inputs()) != 2:
            raise TiengError(f"{encoder} is a streaming encoder; only non-streaming ones are supported")
        self._features, self._frames = (item.name for item in self._encoder.get_inputs())
        self._outputs = [item.name for item in self._encoder.get_outputs()]
        self._contexts, self.context = (
            self._decoder.get_inputs()[0].name,
            self._decoder.get_inputs()[0].shape[1],
        )
        self._encoded, self._predicted = (item.name for item in self._joiner.get_inputs())
        self._prediction, self._logits = ([s.get_outputs()[0].name] for s in (self._decoder, self._joiner))
        self.units = self._joiner.get_outputs()[0].shape[-1]
        self._was_alone = False

    def encode(
        self, utterances: Sequence[np.ndarray], with_layers: bool, alone: bool = False
    ) -> list[Encoded]:
        """On a CPU give one utterance: it needs no padding, stays in the cache, and sets its own int8 scales.

        `alone` says that nothing else is being encoded. From the second such call on, every thread helps.
        """
        session = self._threaded_encoder if alone and self._was_alone else self._encoder
        self._was_alone |= alone and not self.takes_batches and self._threads > 1
        frames = np.array([max(len(features), MIN_FRAMES) for features in utterances])
        batch = np.full((len(frames), frames.max(), utterances[0].shape[1]), PADDING_LOG_MEL, np.float32)
        for row, features in zip(batch, utterances, strict=True):
            row[: len(features)] = features
        wanted = self._outputs if with_layers else self._outputs[:2]
        encoded, lengths, *layers = session.run(wanted, {self._features: batch, self._frames: frames})
        return [
            (
                encoded[index, :length],
                [
                    layer[index, : -(-layer.shape[1] * length // encoded.shape[1])]
                    for layer in layers or [encoded]
                ],
            )
            for index, length in enumerate(lengths)
        ]

    def predict(self, contexts: np.ndarray) -> np.ndarray:
        return self._decoder.run(self._prediction, {self._contexts: contexts})[0]

    def join(self, encoded: np.ndarray, predicted: np.ndarray) -> np.ndarray:
        return self._joiner.run(self._logits, {self._encoded: encoded, self._predicted: predicted})[0]

    @cached_property
    def _threaded_encoder(self) -> onnxruntime.InferenceSession:
        return _session(self._graph, self._path, threads=self._threads)


def require_cuda() -> None:
    if CUDA not in onnxruntime.get_available_providers():
        raise TiengError("this ONNX Runtime has no CUDA; add it with `local/setup.sh cuda`, or use the CPU")


def _session(
    graph: Path | bytes, path: Path, device: str = "cpu", threads: int = 1
) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    options.enable_mem_pattern = False  # lengths never repeat, so a plan would never be reused
    options.add_session_config_entry(
        "session.force_spinning_stop", "1"
    )  # idle threads leave the host's cores
    if device == "cuda":
        onnxruntime.preload_dlls()
    # cuDNN's search for the best kernels would start anew for each length.
    providers = [(CUDA, {"cudnn_conv_algo_search": "HEURISTIC"})] * (device == "cuda") + [
        "CPUExecutionProvider"
    ]
    try:
        session = onnxruntime.InferenceSession(graph, options, providers)
    except Exception as error:  # noqa: BLE001 (ONNX Runtime's errors share no narrower base)
        cached = f", and delete {graph}" if isinstance(graph, Path) and graph != path else ""
        raise TiengError(f"cannot load {path}: {error}. Fetch or copy the model again{cached}") from None
    if device == "cuda" and CUDA not in session.get_providers():
        raise TiengError(
            "ONNX Runtime could not load CUDA; check nvidia-smi and the CUDA libraries, or use the CPU"
        )
    return session
