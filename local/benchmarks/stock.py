"""Models as their publishers hand them out: exported by the `zipformer` package's own code."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from zipformer.modules.model import OnnxEncoderWrapper

from tieng.audio.fbank import fbank
from tieng.decode.search import greedy_search
from tieng.model.encoder_graph import METADATA
from tieng.model.folder import WEIGHTS, read_description, read_units
from tieng.stages.settings import architecture_of
from tieng.text.syllable import all_syllables
from tieng.text.units import bpe_units
from tieng.train.evaluate import TorchHeads
from tieng.train.options import Architecture
from tieng.train.zipformer.encoder import Encoder, normalise
from tieng.train.zipformer.export import export_heads
from tieng.train.zipformer.model import build_model, initialise
from tieng.train.zipformer.pretrained import load_pretrained

from .material import Clip

DEFAULT_UNITS, TOKENS_PER_WORD, LOGIT_SPREAD, CALIBRATION_STRIDE = 2000, 1.1, 5.0, 16
OPSET = 13
LONGEST_FRAMES = 2000  # at 50 Hz. As in icefall's exports, the table of positions ends there.


def export_stock(model: Any, folder: Path) -> None:
    """Writes {encoder,decoder,joiner}.onnx, and the first and last in int8 too."""
    model.eval()
    for module in model.modules():
        if hasattr(module, "extend_pe"):
            module.extend_pe(torch.zeros(LONGEST_FRAMES))
    encoder = OnnxEncoderWrapper(model.encoder, model.encoder_embed, model.joiner.encoder_proj).eval()
    if model.normalise:
        encoder.register_forward_pre_hook(lambda _, inputs: (normalise(*inputs), inputs[1]))
    timed, counted = {0: "N", 1: "T"}, {0: "N"}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            encoder,
            (torch.zeros(1, 100, 80), torch.tensor([100])),
            folder / "encoder.onnx",
            input_names=["x", "x_lens"],
            output_names=["encoder_out", "encoder_out_lens"],
            dynamic_axes={"x": timed, "x_lens": counted, "encoder_out": timed, "encoder_out_lens": counted},
            opset_version=OPSET,
            dynamo=False,
        )
    onnx.helper.set_model_props(graph := onnx.load(folder / "encoder.onnx"), METADATA)
    onnx.save(graph, folder / "encoder.onnx")
    export_heads(model, folder)
    for path in (folder / "encoder.onnx", folder / "joiner.onnx"):
        quantize_dynamic(path, path.with_suffix(".int8.onnx"), ["MatMul"], weight_type=QuantType.QInt8)


def export_stock_of(model: Path, folder: Path) -> Path:
    """One of our model folders, exported the stock way."""
    units, architecture = read_units(model), architecture_of(read_description(model).architecture)
    network = build_model(architecture, len(units))
    network.load_state_dict(load_pretrained(model / WEIGHTS, len(units), architecture)[1])
    folder.mkdir()
    units.save(folder)
    export_stock(network, folder)
    return folder


@torch.no_grad()
def export_default_shape(clips: Sequence[Clip], folder: Path) -> Path:
    """Random weights, with peaked scores, and with the blank set to give the clips' rate of words."""
    torch.manual_seed(0)
    units = bpe_units(Counter(map(str.upper, all_syllables())), DEFAULT_UNITS)
    model, clips = build_model(Architecture(), len(units)).eval(), clips[::CALIBRATION_STRIDE]
    features = [torch.as_tensor(fbank(clip.samples))[None] for clip in clips]
    initialise(model, features[0], torch.ones(len(units)))
    encoded = [Encoder(model)(item, torch.tensor([item.size(1)]))[0][0] for item in features]
    # Only what changes from frame to frame reaches the joiner, or it would say one thing throughout.
    frames, projection, output = torch.cat(encoded), model.joiner.encoder_proj, model.joiner.output_linear
    projection.weight /= projection(frames).std(0)[:, None]
    projection.bias -= projection(frames).mean(0)
    output.weight *= LOGIT_SPREAD / output(projection(frames).tanh()).std()
    output.weight[0] *= 3
    heads, low, high = TorchHeads(model, 0), -100.0, 100.0
    for _ in range(12):
        output.bias[0] = middle = (low + high) / 2
        paths = greedy_search(heads, [heads.project(item) for item in encoded], units.tags)
        too_many = sum(len(path.tokens) for path in paths) > TOKENS_PER_WORD * sum(
            len(c.text.split()) for c in clips
        )
        low, high = (middle, high) if too_many else (low, middle)
    folder.mkdir()
    units.save(folder)
    export_stock(model, folder)
    return folder
