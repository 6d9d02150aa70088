"""icefall's Zipformer transducer, built from an Architecture."""

import os
import re
from typing import Any

import torch
from zipformer.modules.model import AsrModel
from zipformer.modules.subsampling import Conv2dSubsampling

from tieng.audio.fbank import MEL_BINS
from tieng.train.options import Architecture
from tieng.train.zipformer.convolutions import GroupedConv
from tieng.train.zipformer.encoder import normalise

BYPASS_RANGE = (0.2, 1.0)
LOG_SCALE_RANGE = (-1.5, 1.5)
UNUSED = re.compile(r"layers\.\d+\.bypass_scale")  # icefall keeps this parameter, but nothing reads it


def build_model(architecture: Architecture, units: int) -> AsrModel:
    """A new model. Its state dict is icefall's, so that checkpoints pass in both directions."""
    # Keeps the package from setting up torch.compile for activations that our encoder never calls.
    os.environ.setdefault("K2_ONNX_EXPORT", "1")
    per_stack: dict[str, Any] = {
        "downsampling_factor": architecture.downsampling,
        "num_encoder_layers": architecture.layers,
        "encoder_dim": architecture.dim,
        "encoder_unmasked_dim": [min(dim, 192) for dim in architecture.dim],
        "feedforward_dim": architecture.feedforward,
        "num_heads": architecture.heads,
        "cnn_module_kernel": architecture.kernel,
        "query_head_dim": [architecture.query_dim],
        "value_head_dim": [architecture.value_dim],
        "pos_head_dim": [architecture.position_head_dim],
        "chunk_size": [-1],
        "left_context_frames": [-1],
    }
    model = AsrModel(
        **{name: ",".join(map(str, values)) for name, values in per_stack.items()},
        pos_dim=architecture.position_dim,
        decoder_dim=architecture.decoder_dim,
        joiner_dim=architecture.joiner_dim,
        context_size=architecture.context,
        use_ctc=architecture.ctc,
        vocab_size=units,
    )
    model.encoder_embed = Conv2dSubsampling(MEL_BINS, architecture.dim[0], *architecture.front_channels)
    if architecture.context > 1:
        dim, groups = architecture.decoder_dim, model.decoder.conv.groups
        model.decoder.conv = GroupedConv(dim, dim, architecture.context, groups=groups, bias=False)
    model.normalise, model.position_head_dim = architecture.normalise, architecture.position_head_dim
    for name, parameter in model.named_parameters():
        if UNUSED.search(name):
            parameter.requires_grad_(False)
    return model


@torch.no_grad()
def initialise(model: AsrModel, features: torch.Tensor, counts: torch.Tensor) -> None:
    """Put a new model where icefall's Balancers take thousands of steps to bring it.

    Each layer of the front end is centred and scaled on `features` (N, T, 80), which hold no padding.
    The outputs start at `counts`, how often each unit and the blank occur. Otherwise the encoder spends
    its first thousand steps becoming a constant that says "blank", and many more recovering.
    """
    prior = (counts + 0.3).log()
    for layer in (model.joiner.output_linear, model.simple_lm_proj, *(model.ctc_output or [])[1:2]):
        layer.bias.copy_(prior - prior.median())
    for name, parameter in model.named_parameters():
        if name.endswith("bypass_scale"):
            parameter.fill_(0.9)
        elif name.endswith("_proj.weight") and re.search("out_proj|simple|joiner", name):
            parameter *= 3
        elif re.search(r"feed_forward\d\.in_proj\.bias", name):
            parameter += 2  # nearer to the bend of SwooshL, which is at 4

    if model.normalise:
        features = normalise(features, torch.tensor([features.size(1)]))
    front, x = model.encoder_embed, features[:, None]
    for module in front.conv:
        if isinstance(module, torch.nn.Conv2d):
            _standardise(module, module(x).movedim(1, 0), *((1, 1) if x.size(1) == 1 else (0.5, 1.5)))
        x = module(x)
    _standardise(front.out, front.out(x.transpose(1, 2).flatten(2)).movedim(2, 0), 0, 1)


def _standardise(layer: Any, output: torch.Tensor, mean: float, deviation: float) -> None:
    """Rescale a layer so that each channel of its `output` (C, ...) gets this mean and deviation."""
    scale = deviation / output.flatten(1).std(1).clamp(min=0.01)
    layer.weight *= scale.view(-1, *[1] * (layer.weight.dim() - 1))
    layer.bias.copy_((layer.bias - output.flatten(1).mean(1)) * scale + mean)


def bounded_parameters(model: AsrModel) -> list[tuple[list[torch.Tensor], tuple[float, float]]]:
    """The parameters that must be kept in a range after each step, with that range."""
    return [
        ([parameter.data for name, parameter in model.named_parameters() if name.endswith(suffix)], bounds)
        for suffix, bounds in (("bypass_scale", BYPASS_RANGE), ("log_scale", LOG_SCALE_RANGE))
    ]
