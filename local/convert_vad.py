"""Makes tieng/audio/silero/vad.onnx from silero_vad_16k_sequence.onnx, which is in the silero-vad package.

Each frame's convolutions run over four positions or fewer, so each is one small matrix for all frames.
"""

import sys

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, numpy_helper
from onnx.helper import make_tensor_value_info as value_info

from tieng.audio.speech import CONTEXT_SAMPLES, FRAME_SAMPLES, MODEL, STATE_SHAPE
from tieng.model.graph import Graph

WINDOW, HOP, POSITIONS = 256, 128, 4
STRIDES = (1, 2, 2, 1)


def as_matrix(kernel: np.ndarray, positions: int, stride: int) -> np.ndarray:
    """A padded convolution of width 3, from (positions x channels) to the same."""
    outputs = (positions - 1) // stride + 1
    matrix = np.zeros((positions + 2, kernel.shape[1], outputs, len(kernel)), np.float32)
    for output in range(outputs):
        matrix[output * stride : output * stride + 3, :, output] = kernel.transpose(2, 1, 0)
    return matrix[1:-1].reshape(positions * kernel.shape[1], -1)


def convert(original: onnx.ModelProto) -> onnx.ModelProto:
    g, weights = Graph(), {item.name: numpy_helper.to_array(item) for item in original.graph.initializer}
    padded = g("Pad", "input", [0, 0, 0, CONTEXT_SAMPLES], mode="reflect")
    windows = g(
        "Concat", *(g.slice(padded, 1, at * HOP, at * HOP + WINDOW) for at in range(POSITIONS)), axis=1
    )
    parts = g("MatMul", g("Reshape", windows, [-1, WINDOW]), weights["stft.forward_basis_buffer"][:, 0].T)
    squares = g.several(2, "Split", g("Mul", parts, parts), axis=1, num_outputs=2)
    x, positions = g("Reshape", g("Sqrt", g("Add", *squares)), [-1, POSITIONS * (WINDOW // 2 + 1)]), POSITIONS
    for index, stride in enumerate(STRIDES):
        kernel, bias = (weights[f"encoder.{index}.{part}"] for part in ("weight", "bias"))
        matrix = as_matrix(kernel, positions, stride)
        positions = matrix.shape[1] // len(bias)
        x = g("Relu", g("Gemm", x, matrix, np.tile(bias, positions)))
    recurrent = [
        weights[name] for name in next(n for n in original.graph.node if n.op_type == "LSTM").input[1:4]
    ]
    x, *state = g.several(
        3, "LSTM", g("Unsqueeze", x, [1]), *recurrent, "", "h", "c", hidden_size=STATE_SHAPE[2]
    )
    x = g("Add", g("MatMul", g("Relu", x), weights["output.weight"][0]), weights["output.bias"])
    shapes = {"input": ["T", CONTEXT_SAMPLES + FRAME_SAMPLES], "speech": ["T"]}
    inputs, outputs = (
        [value_info(name, TensorProto.FLOAT, shapes.get(name, STATE_SHAPE)) for name in names]
        for names in (("input", "h", "c"), ("speech", "next_h", "next_c"))
    )
    return g.model(inputs, list(zip([g("Reshape", g("Sigmoid", x), [-1]), *state], outputs, strict=True)), {})


if __name__ == "__main__":
    onnx.save(convert(onnx.load(sys.argv[1])), MODEL)
    rng = np.random.default_rng(0)
    feed = {name: rng.normal(0, 0.3, STATE_SHAPE).astype(np.float32) for name in "hc"}
    feed["input"] = rng.normal(0, 0.1, (200, CONTEXT_SAMPLES + FRAME_SAMPLES)).astype(np.float32)
    for ours, theirs in zip(
        *(onnxruntime.InferenceSession(path).run(None, feed) for path in (MODEL, sys.argv[1])), strict=True
    ):
        np.testing.assert_allclose(ours, theirs, atol=1e-3)
