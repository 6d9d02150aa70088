"""A trained model as ONNX files, in the form that sherpa-onnx also loads, and as fp16 safetensors."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import safetensors.torch
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import Tensor, nn
from zipformer.modules.model import OnnxDecoderWrapper

from tieng.audio.fbank import MEL_BINS
from tieng.model.folder import DECODER, ENCODER_FLOAT, ENCODER_INT8, JOINER, WEIGHTS
from tieng.train.zipformer.encoder import Encoder
from tieng.train.zipformer.joiner import CtcJoiner

OPSET = 17
LEVELS = onnxruntime.GraphOptimizationLevel
ENCODER_METADATA = {"model_type": "zipformer2", "version": 1, "comment": "non-streaming zipformer2"}


class _ProjectedEncoder(nn.Module):
    def __init__(self, model: Any, ctc_share: float) -> None:
        super().__init__()
        self.encoder, self.joiner = Encoder(model), CtcJoiner(model, ctc_share)

    def forward(self, features: Tensor, frames: Tensor) -> tuple[Tensor, ...]:
        encoded, frames, layers = self.encoder(features, frames)
        return self.joiner.project(encoded), frames, *layers


def save_weights(model: Any, folder: Path) -> None:
    halves = {name: weight.half().contiguous() for name, weight in model.state_dict().items()}
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(halves))


def export_model(model: Any, folder: Path, ctc_share: float = 0.0) -> None:
    model = model.cpu().eval()
    save_weights(model, folder)
    layers = [f"layer_{index}" for index in range(len(model.encoder.encoders) + 1)]
    export_encoder(_ProjectedEncoder(model, ctc_share), folder / ENCODER_FLOAT, layers)
    _optimize(folder / ENCODER_FLOAT, LEVELS.ORT_ENABLE_BASIC)  # folds constants, and suits any device
    _quantize(folder / ENCODER_FLOAT, folder / ENCODER_INT8)
    export_heads(model, folder, ctc_share)


def export_encoder(encoder: nn.Module, path: Path, layers: Sequence[str] = ()) -> None:
    inputs = {"x": torch.zeros(2, 211, MEL_BINS), "x_lens": torch.tensor([211, 150])}
    timed = {name: {0: "N", 1: f"T_{name}"} for name in ("x", "encoder_out", *layers)}
    _export(encoder, path, inputs, ["encoder_out", "encoder_out_lens", *layers], ENCODER_METADATA, timed)


def export_heads(model: Any, folder: Path, ctc_share: float = 0.0) -> None:
    """The predictor and joiner stay in float: they are small, and int8 would tie a file to its batch."""
    context, joiner = model.decoder.context_size, CtcJoiner(model, ctc_share)
    _export(
        OnnxDecoderWrapper(model.decoder, model.joiner.decoder_proj),
        folder / DECODER,
        {"y": torch.zeros(2, context, dtype=torch.int64)},
        ["decoder_out"],
        {"context_size": context, "vocab_size": model.vocab_size},
    )
    inputs = {"encoder_out": torch.zeros(2, joiner.width), "decoder_out": torch.zeros(2, joiner.dim)}
    _export(joiner, folder / JOINER, inputs, ["logit"], {"joiner_dim": joiner.dim})


def _export(
    module: nn.Module,
    path: Path,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    metadata: Mapping[str, Any],
    axes: Mapping[str, dict[int, str]] | None = None,
) -> None:
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns of every size that it reads
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "N"} for name in (*inputs, *outputs)} | dict(axes or {}),
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {key: str(value) for key, value in metadata.items()})
    onnx.save(graph, path)


def _quantize(source: Path, target: Path) -> None:
    graph = onnx.load(source).graph
    # Position embeddings are cheap to project and are not worth rounding.
    narrow = {weight.name for weight in graph.initializer if len(weight.dims) == 2 and weight.dims[1] <= 16}
    quantize_dynamic(
        source,
        target,
        op_types_to_quantize=["MatMul"],
        nodes_to_exclude=[node.name for node in graph.node if narrow.intersection(node.input)],
        weight_type=QuantType.QInt8,
        per_channel=True,
        reduce_range=True,  # 8-bit weights overflow on CPUs without VNNI
        extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
    )
    _optimize(target, LEVELS.ORT_ENABLE_EXTENDED)  # fused now, so that loading is quick


def _optimize(path: Path, level: Any) -> None:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level, options.optimized_model_filepath = level, str(path)
    options.log_severity_level = 3
    onnxruntime.InferenceSession(
        path.read_bytes(), options, ["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"]
    )
