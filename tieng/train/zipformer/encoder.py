"""The Zipformer encoder's computation over the weights of icefall's modules, for training.

It gives the same output as the modules' own forward pass in fewer passes over memory: channels stay
last, constants are folded into biases, and the Balancer and Whiten gradient terms are left out.

Shapes: N utterances, T frames, C channels, H heads.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from tieng.model.constants import HIDDEN_SCORE, LEFT, LOUDNESS_EXPONENT, MAX_OFFSET, RIGHT
from tieng.train.zipformer.convolutions import depthwise
from tieng.train.zipformer.linear import linear
from tieng.train.zipformer.offsets import by_key
from tieng.train.zipformer.swoosh import swoosh

type Part = Any  # one of icefall's modules, which have no type annotations


@dataclass(frozen=True)
class Layout:
    """What the layers of one stack share."""

    positions: Tensor  # (2T, position_dim), for offsets 1-T to T
    keep: Tensor  # (N, T, 1): 1 on speech, 0 on padding
    hide: Tensor  # (N, 1, 1, T): added to attention scores
    size: tuple[int, int]  # N and T


@dataclass
class Dropout:
    """One step's random draws, which are made together and handed out in turn. The default drops nothing."""

    masks: Tensor | None = None  # (channels,): the same channels are hidden throughout a batch
    kept_layers: Iterator[Tensor] | None = None  # (N, 1, 1) each: a layer is skipped for some utterances

    def channels(self, x: Tensor) -> Tensor:
        if self.masks is None:
            return x
        mask, self.masks = self.masks[: x.size(-1)], self.masks[x.size(-1) :]
        return x * mask

    def layer(self, scale: Tensor) -> Tensor:
        return scale if self.kept_layers is None else scale * next(self.kept_layers)


class _Mix(torch.autograd.Function):
    """torch.lerp, with half the passes that its own gradient takes."""

    @staticmethod
    def forward(ctx: Any, before: Tensor, after: Tensor, scale: Tensor) -> Tensor:
        ctx.save_for_backward(change := after - before, scale)
        return torch.addcmul(before, change, scale)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        change, scale = ctx.saved_tensors
        for_after = gradient * scale
        return gradient - for_after, for_after, (gradient * change).sum_to_size(scale.shape)


class Encoder(nn.Module):
    def __init__(self, model: Part, dropout: float = 0.0) -> None:
        super().__init__()
        self.front, self.body, self.dropout = model.encoder_embed, model.encoder, dropout
        self.normalise = model.normalise
        layers = [layer for stack in self.body.encoders for layer in getattr(stack, "encoder", stack).layers]
        hidden = (
            part.out_proj for layer in layers for name, part in layer.named_children() if "feed" in name
        )
        self._layers, self._channels = len(layers), sum(projection.weight.size(1) for projection in hidden)
        first = self.body.encoders[0]
        table = getattr(first, "encoder", first).encoder_pos
        table.extend_pe(torch.zeros(MAX_OFFSET + 1))
        self.position_table: Tensor
        self.register_buffer("position_table", table.pe.float(), persistent=False)

    def forward(self, features: Tensor, frames: Tensor) -> tuple[Tensor, Tensor, list[Tensor]]:
        """From filter banks (N, T, 80): the output at 25 Hz, its lengths, and each part's output."""
        if self.normalise:
            features = normalise(features, frames)
        x = _front_end(self.front, features)
        dropout = self._draw_dropout(x)
        x = dropout.channels(x)
        frames = torch.div(frames - 7, 2, rounding_mode="trunc")
        live = (torch.arange(x.size(1), device=x.device) < frames[:, None]).to(x.dtype)
        layouts = {rate: self._layout(live[:, ::rate]) for rate in set(self.body.downsampling_factor)}
        stacks, width, spare = [x], self.body.encoder_dim[0], []
        for stack, dim, rate in zip(
            self.body.encoders, self.body.encoder_dim, self.body.downsampling_factor, strict=True
        ):
            if dim != width:
                # Channels that a narrower stack drops go straight to the output.
                spare += [(width, x)] if dim < width else []
                x = x[:, :, :dim] if dim < width else functional.pad(x, (0, dim - width))
            y = x if rate == 1 else _downsample(stack.downsample, x)
            for layer in getattr(stack, "encoder", stack).layers:
                y = _layer(layer, y, layouts[rate], dropout)
            stacks.append(y)
            if rate > 1:
                y = y.index_select(1, torch.arange(x.size(1), device=x.device) // rate)
                y = _mix(x, y, stack.out_combiner.bypass_scale)
            x, width = y, dim
        for wider, earlier in reversed(spare):
            if wider > width:
                x, width = torch.cat([x, earlier[:, :, width:]], 2), wider
        frames = torch.div(frames + 1, 2, rounding_mode="trunc")
        return _downsample(self.body.downsample_output, x), frames, stacks

    def _layout(self, live: Tensor) -> Layout:
        offsets = torch.arange(1 - live.size(1), live.size(1) + 1, device=live.device)
        positions = self.position_table[offsets.clamp(-MAX_OFFSET, MAX_OFFSET) + MAX_OFFSET].to(live.dtype)
        hide = (1 - live[:, None, None]) * HIDDEN_SCORE
        return Layout(positions, live[:, :, None], hide, (live.size(0), live.size(1)))

    def _draw_dropout(self, x: Tensor) -> Dropout:
        if not (self.training and self.dropout):
            return Dropout()
        masks = functional.dropout(x.new_ones(x.size(2) + self._channels), self.dropout)
        kept = torch.rand(self._layers, len(x), 1, 1, device=x.device) > self.dropout / 2
        return Dropout(masks, iter(kept.unbind()))


def _layer(layer: Part, start: Tensor, layout: Layout, dropout: Dropout) -> Tensor:
    weights = _attention_weights(layer.self_attn_weights, start, layout)
    x = start + _feed_forward(layer.feed_forward1, start, dropout)
    x = x + _nonlinear_attention(layer.nonlin_attention, x, weights[:, 0])
    heads = layer.self_attn_weights.num_heads
    x = x + _attention(layer.self_attn1, x, weights, heads, layout)
    x = x + _convolution(layer.conv_module1, x, layout.keep)
    x = x + _feed_forward(layer.feed_forward2, x, dropout)
    x = _mix(start, x, layer.bypass_mid.bypass_scale)
    x = x + _attention(layer.self_attn2, x, weights, heads, layout)
    x = x + _convolution(layer.conv_module2, x, layout.keep)
    x = x + _feed_forward(layer.feed_forward3, x, dropout)
    return _mix(start, _bias_norm(layer.norm, x), dropout.layer(layer.bypass.bypass_scale))


def _apply(layer: nn.Linear, x: Tensor) -> Tensor:
    return linear(x, layer.weight, layer.bias)


def _feed_forward(module: Part, x: Tensor, dropout: Dropout) -> Tensor:
    hidden = swoosh(linear(x, module.in_proj.weight, module.in_proj.bias - LEFT.shift), LEFT)
    return linear(hidden, dropout.channels(module.out_proj.weight), module.out_proj.bias)


def normalise(features: Tensor, frames: Tensor) -> Tensor:
    """Filter banks (N, T, 80) relative to their utterance's own spectrum, so that level and microphone go.

    The mean is of loudness, not of logarithms, which a stretch of digital silence would drag down.
    """
    live = (torch.arange(features.size(1), device=features.device) < frames[:, None])[:, :, None]
    loudness = ((features * LOUDNESS_EXPONENT).exp() * live).sum(1, keepdim=True) / frames[:, None, None]
    return (features - loudness.log() / LOUDNESS_EXPONENT) * live


def _front_end(front: Part, features: Tensor) -> Tensor:
    # (N, 1, T, 80), stored with channels last
    x = features.to(front.out.weight.dtype)[:, :, :, None].permute(0, 3, 1, 2)
    convs: list[Part] = [module for module in front.conv if isinstance(module, nn.Conv2d)]
    for conv in convs:
        weight = conv.weight.to(memory_format=torch.channels_last)
        x = swoosh(functional.conv2d(x, weight, conv.bias - RIGHT.shift, conv.stride, conv.padding), RIGHT)
    x = x.permute(0, 2, 3, 1)  # (N, T, 19, C)
    block = front.convnext
    widen, narrow = block.pointwise_conv1, block.pointwise_conv2
    y = depthwise(x, block.depthwise_conv.weight, block.depthwise_conv.bias)
    y = swoosh(linear(y, widen.weight.flatten(1), widen.bias - LEFT.shift), LEFT)
    x = x + linear(y, narrow.weight.flatten(1), narrow.bias)
    # icefall flattens channels before frequencies; reordering the weight is cheaper than reordering x.
    weight = front.out.weight.view(front.out.out_features, front.layer3_channels, -1).transpose(1, 2)
    return _bias_norm(front.out_norm, linear(x.flatten(2), weight.flatten(1), front.out.bias))


def _attention_weights(module: Part, x: Tensor, layout: Layout) -> Tensor:
    """(N, H, T, T)"""
    heads, (batch, time) = module.num_heads, layout.size
    sizes = [module.query_head_dim, module.query_head_dim, module.pos_head_dim]
    query, key, probe = (
        part.reshape(batch, time, heads, size)
        for part, size in zip(
            _apply(module.in_proj, x).split([heads * size for size in sizes], 2), sizes, strict=True
        )
    )
    positions = module.linear_pos(layout.positions).view(-1, heads, module.pos_head_dim).permute(1, 2, 0)
    by_offset = probe.transpose(1, 2) @ positions  # (N, H, T, 2T)
    scores = query.transpose(1, 2) @ key.transpose(1, 2).contiguous().transpose(2, 3)
    return scores.add_(by_key(by_offset, batch, heads, time)).add_(layout.hide).softmax(3, dtype=scores.dtype)


def _attention(module: Part, x: Tensor, weights: Tensor, heads: int, layout: Layout) -> Tensor:
    (batch, time), size = layout.size, module.in_proj.out_features
    values = _apply(module.in_proj, x).view(batch, time, heads, size // heads).transpose(1, 2)
    return _apply(module.out_proj, (weights @ values).transpose(1, 2).reshape(batch, time, size))


def _nonlinear_attention(module: Part, x: Tensor, weights: Tensor) -> Tensor:
    gate, values, scale = _apply(module.in_proj, x).split([module.hidden_channels] * 3, 2)
    return _apply(module.out_proj, (weights @ (values * gate.tanh())) * scale)


def _convolution(module: Part, x: Tensor, keep: Tensor) -> Tensor:
    conv, out = module.depthwise_conv, module.out_proj
    x = functional.glu(_apply(module.in_proj, x), 2)
    x = depthwise((x * keep).unsqueeze(1), conv.weight.unsqueeze(2), conv.bias - RIGHT.shift)
    return linear(swoosh(x.squeeze(1), RIGHT), out.weight, out.bias)


def _bias_norm(module: Part, x: Tensor) -> Tensor:
    length = torch.linalg.vector_norm(x - module.bias.to(x.dtype), dim=2, keepdim=True)
    return x * (module.log_scale.exp() * module.num_channels**0.5 / length).to(x.dtype)


def _mix(before: Tensor, after: Tensor, scale: Tensor) -> Tensor:
    return _Mix.apply(before, after, scale.to(before.dtype))


def _downsample(module: Part, x: Tensor) -> Tensor:
    """A learned average of each few frames, with the last frame repeated to fill the last group."""
    rate, time = module.downsample, x.size(1)
    index = torch.arange((time + rate - 1) // rate * rate, device=x.device).clamp(max=time - 1)
    groups = x.index_select(1, index).view(x.size(0), -1, rate, x.size(2))
    return (groups * module.bias.softmax(0)[:, None].to(x.dtype)).sum(2, dtype=x.dtype)
