"""icefall's Zipformer transducer, built from an Architecture."""

import os
from typing import Any

import torch
from zipformer.modules.model import AsrModel
from zipformer.modules.subsampling import Conv2dSubsampling

from tieng.audio.fbank import MEL_BINS
from tieng.train.options import Architecture

TYPICAL_LOG_MEL = -7.0
BYPASS_RANGE = (0.2, 1.0)
LOG_SCALE_RANGE = (-1.5, 1.5)


def build_model(architecture: Architecture, units: int) -> AsrModel:
    """A new model. Its state dict is icefall's, so that checkpoints pass in both directions."""
    # Keeps the package from setting up torch.compile for activations that tieng.train.encoder never calls.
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
    # Start where icefall's warm-up would take these: the first layer centred, and little bypassed.
    first = model.encoder_embed.conv[0]
    with torch.no_grad():
        first.weight *= 0.5
        first.bias.copy_(1 - TYPICAL_LOG_MEL * first.weight.sum((1, 2, 3)))
    for name, parameter in model.named_parameters():
        if name.endswith("bypass_scale"):
            torch.nn.init.constant_(parameter, 0.9)
            # icefall's layers each carry one more scale, which nothing reads.
            parameter.requires_grad_(not name.split(".")[-2].isdigit())
    return model


def bounded_parameters(model: AsrModel) -> list[tuple[list[torch.Tensor], tuple[float, float]]]:
    """The parameters that must be kept in a range after each step, with that range."""
    return [
        ([parameter.data for name, parameter in model.named_parameters() if name.endswith(suffix)], bounds)
        for suffix, bounds in (("bypass_scale", BYPASS_RANGE), ("log_scale", LOG_SCALE_RANGE))
    ]
