"""A trained model as ONNX files, in the form that sherpa-onnx also loads, and as fp16 safetensors."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import onnx
import safetensors.torch
import torch
from torch import Tensor, nn
from zipformer.modules.model import OnnxDecoderWrapper

from tieng.model.encoder_graph import EncoderWeights, build_encoder
from tieng.model.folder import DECODER, ENCODER_FLOAT, ENCODER_INT8, JOINER, WEIGHTS
from tieng.train.zipformer.joiner import CtcJoiner

OPSET = 17


def save_weights(model: Any, folder: Path) -> None:
    halves = {name: weight.half().contiguous() for name, weight in model.state_dict().items()}
    (folder / WEIGHTS).write_bytes(safetensors.torch.save(halves))


def export_model(model: Any, folder: Path, ctc_share: float = 0.0) -> None:
    model = model.cpu().eval()
    save_weights(model, folder)
    projection = dict(zip(("weight", "bias"), CtcJoiner(model, ctc_share).projection(), strict=True))
    tensors = model.state_dict() | {f"encoder_proj.{name}": value for name, value in projection.items()}
    arrays = {name: tensor.detach().numpy() for name, tensor in tensors.items()}
    weights = EncoderWeights(arrays, model.normalise, model.position_head_dim)
    for name, int8 in ((ENCODER_FLOAT, False), (ENCODER_INT8, True)):
        onnx.save(build_encoder(weights, int8), folder / name)
    export_heads(model, folder, ctc_share)


def export_heads(model: Any, folder: Path, ctc_share: float = 0.0) -> None:
    """The predictor and joiner stay in float: the usual int8 would tie a file to its batch."""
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
) -> None:
    with warnings.catch_warnings(), torch.no_grad():
        warnings.simplefilter("ignore")  # the tracer warns of every size that it reads
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=outputs,
            dynamic_axes={name: {0: "N"} for name in (*inputs, *outputs)},
            opset_version=OPSET,
            dynamo=False,
        )
    graph = onnx.load(path)
    onnx.helper.set_model_props(graph, {key: str(value) for key, value in metadata.items()})
    onnx.save(graph, path)
