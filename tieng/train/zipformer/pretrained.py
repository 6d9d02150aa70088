"""Weights to start from: one of our model folders, or an icefall Zipformer checkpoint."""

import pickle
import re
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from torch import Tensor

from tieng.errors import TiengError
from tieng.model.constants import USUAL_POSITION_HEAD_DIM
from tieng.train.options import Architecture
from tieng.train.zipformer.model import build_model


class _Inert:
    """Stands in for every class or function that a checkpoint names, so that none of them is run."""

    def __init__(self, *_: Any) -> None:
        pass


def load_pretrained(
    path: Path, units: int, architecture: Architecture | None = None
) -> tuple[Architecture, dict[str, Tensor]]:
    """The weights in `path`, checked to fit a model of `units` tokens exactly."""
    try:
        saved: Any = safetensors.torch.load_file(path) if path.suffix == ".safetensors" else _unpickle(path)
    except (pickle.UnpicklingError, RuntimeError, ValueError, EOFError, safetensors.SafetensorError):
        raise TiengError(
            f"{path} is not a checkpoint of plain weights: it is damaged, is TorchScript, or would run code"
        ) from None
    try:
        # icefall's attention decoder serves only its own rescoring.
        weights = {
            name.removeprefix("module."): weight.float()
            for name, weight in saved.get("model", saved).items()
            if "attention_decoder." not in name
        }
        if any("causal_conv" in name for name in weights):
            raise TiengError(f"{path} is a streaming Zipformer; only non-streaming ones can be fine-tuned")
        position_head_dim = int(str(saved.get("pos_head_dim", USUAL_POSITION_HEAD_DIM)).split(",")[0])
        architecture = architecture or _read_architecture(weights, position_head_dim)
        build_model(architecture, units).load_state_dict(weights)
    except (KeyError, AttributeError, ValueError, RuntimeError) as error:
        detail = " ".join(str(error).split())[:300]
        raise TiengError(f"{path} is not a Zipformer transducer for these {units} tokens: {detail}") from None
    return architecture, weights


def _unpickle(path: Path) -> Any:
    named = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(_Inert, name) for name in named]):
        return torch.load(path, "cpu", weights_only=True)


def _read_architecture(weights: dict[str, Tensor], position_head_dim: int) -> Architecture:
    def shape(name: str) -> torch.Size:
        return weights[f"{name}.weight"].shape

    layers: dict[int, list[str]] = {}
    for name in weights:
        if match := re.fullmatch(r"(encoder\.encoders\.(\d+)\.(?:encoder\.)?layers\.\d+)\.norm\.bias", name):
            layers.setdefault(int(match[2]), []).append(match[1])
    stacks = [layers[index][0] for index in range(max(len(layers), 1))]
    rates = (weights.get(f"encoder.encoders.{index}.downsample.bias", [0]) for index in range(len(stacks)))
    heads = tuple(shape(f"{stack}.self_attn_weights.linear_pos")[0] // position_head_dim for stack in stacks)
    return Architecture(
        front_channels=tuple(shape(f"encoder_embed.conv.{index}")[0] for index in (0, 4, 7)),
        downsampling=tuple(map(len, rates)),
        layers=tuple(len(layers[index]) for index in range(len(stacks))),
        dim=tuple(shape(f"{stack}.feed_forward2.in_proj")[1] for stack in stacks),
        feedforward=tuple(shape(f"{stack}.feed_forward2.in_proj")[0] for stack in stacks),
        heads=heads,
        kernel=tuple(shape(f"{stack}.conv_module1.depthwise_conv")[2] for stack in stacks),
        query_dim=(shape(f"{stacks[0]}.self_attn_weights.in_proj")[0] // heads[0] - position_head_dim) // 2,
        value_dim=shape(f"{stacks[0]}.self_attn1.in_proj")[0] // heads[0],
        position_head_dim=position_head_dim,
        position_dim=shape(f"{stacks[0]}.self_attn_weights.linear_pos")[1],
        decoder_dim=shape("decoder.embedding")[1],
        joiner_dim=shape("joiner.output_linear")[1],
        context=shape("decoder.conv")[2] if "decoder.conv.weight" in weights else 1,
        ctc="ctc_output.1.weight" in weights,
    )
