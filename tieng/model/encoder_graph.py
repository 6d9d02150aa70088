"""The Zipformer encoder as an ONNX graph that is quick on ONNX Runtime, built from its weights alone.

Our exports and the prepared form of other people's are both made here. The inputs and the first two outputs
are those that sherpa-onnx expects. Shapes: N utterances, T frames, C channels, H heads.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import TensorProto
from onnx.helper import make_tensor_value_info as value_info

from tieng.audio.fbank import MEL_BINS
from tieng.model.constants import (
    HIDDEN_SCORE,
    LEFT,
    LOUDNESS_EXPONENT,
    MAX_OFFSET,
    RIGHT,
    SWOOSH_SLOPE,
    USUAL_POSITION_HEAD_DIM,
    Swoosh,
)
from tieng.model.graph import CONTRIB, Graph

METADATA = {"model_type": "zipformer2", "version": "1", "comment": "non-streaming zipformer2"}
# log(1 + exp(-a)) is HEIGHT * sigmoid(-a - DELAY) to within 0.0011, for every a >= 0.
HEIGHT, DELAY = 2.338689, 0.866758
SWOOSH_SCALE = 1 - SWOOSH_SLOPE
WEIGHT_LEVELS = 63  # each side of zero; 8 whole bits overflow on CPUs without VNNI
END = 2**62


@dataclass(frozen=True)
class EncoderWeights:
    arrays: Mapping[str, np.ndarray]  # under icefall's names, with `encoder_proj` as the last layer
    normalise: bool = False
    position_head_dim: int = USUAL_POSITION_HEAD_DIM
    # For matrices that were already rounded to int8, the step between their values. They keep those values.
    steps: Mapping[str, np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True)
class _Layout:
    """What the layers of one frame rate share."""

    positions: str  # (position_dim, 2T), for offsets 1-T to T
    keep: str  # (N, T, 1): 1 on speech, 0 on padding
    hide: str  # (N, 1, 1, T): added to attention scores
    time: str  # [T]
    last: str  # [T - 1]
    square: str  # [0, 0, T, -1]


def build_encoder(weights: EncoderWeights, int8: bool) -> onnx.ModelProto:
    """Raises KeyError or ValueError if the weights are not those of a non-streaming Zipformer."""
    return _Builder(weights, int8).build()


class _Builder:
    def __init__(self, weights: EncoderWeights, int8: bool) -> None:
        self.g, self.w, self.weights, self.int8 = Graph(), weights.arrays, weights, int8

    def build(self) -> onnx.ModelProto:
        g, w = self.g, self.w
        x = self._front_end(self._normalise("x") if self.weights.normalise else "x")
        frames = g("Div", g("Sub", "x_lens", 7), 2)
        steps = g("Range", 0, g("Squeeze", g("Shape", x, start=1, end=2)), 1)
        live = g("Cast", g("Less", steps, g("Unsqueeze", frames, [1])), to=TensorProto.FLOAT)  # (N, T)
        width = len(w["encoder_embed.out.bias"])
        layouts: dict[int, _Layout] = {}
        parts, spare = [(x, width)], []
        for stack in (f"encoder.encoders.{index}" for index in itertools.count()):
            rate = len(w.get(f"{stack}.downsample.bias", [0]))
            prefix = f"{stack}.encoder.layers" if rate > 1 else f"{stack}.layers"
            if f"{prefix}.0.norm.bias" not in w:
                break
            if rate not in layouts:
                layouts[rate] = self._layout(g.slice(live, 1, 0, END, rate), f"{prefix}.0")
            if (dim := len(w[f"{prefix}.0.norm.bias"])) < width:
                spare.append((x, width))  # channels that a narrower stack drops go straight to the output
                x = g.slice(x, 2, 0, dim)
            elif dim > width:
                x = g("Pad", x, [0, 0, 0, 0, 0, dim - width])
            y = self._downsample(x, f"{stack}.downsample", dim) if rate > 1 else x
            layers = (f"{prefix}.{index}" for index in itertools.count())
            for layer in itertools.takewhile(lambda name: f"{name}.norm.bias" in w, layers):
                y = self._layer(y, layer, layouts[rate])
            parts.append((y, dim))
            if rate > 1:
                y = self._mix(x, g("Gather", y, g("Div", steps, rate), axis=1), f"{stack}.out_combiner")
            x, width = y, dim
        for earlier, wider in reversed(spare):
            if wider > width:
                x, width = g("Concat", x, g.slice(earlier, 2, width, END), axis=2), wider
        x = self._linear(self._downsample(x, "encoder.downsample_output", width), "encoder_proj")
        inputs = [
            value_info("x", TensorProto.FLOAT, ["N", "T", MEL_BINS]),
            value_info("x_lens", TensorProto.INT64, ["N"]),
        ]
        outputs = [
            (x, value_info("encoder_out", TensorProto.FLOAT, ["N", "T_out", len(w["encoder_proj.bias"])])),
            (g("Div", g("Add", frames, 1), 2), value_info("encoder_out_lens", TensorProto.INT64, ["N"])),
            *(
                (part, value_info(f"layer_{index}", TensorProto.FLOAT, ["N", f"T_{index}", dim]))
                for index, (part, dim) in enumerate(parts)
            ),
        ]
        return g.model(inputs, outputs, METADATA)

    def _normalise(self, x: str) -> str:
        g = self.g
        steps = g("Range", 0, g("Squeeze", g("Shape", x, start=1, end=2)), 1)
        live = g("Cast", g("Less", steps, g("Unsqueeze", "x_lens", [1])), to=TensorProto.FLOAT)
        weights = g("Unsqueeze", g("Div", live, g("ReduceSum", live, [1])), [1])  # (N, 1, T)
        loudness = g("MatMul", weights, g("Exp", g("Mul", x, LOUDNESS_EXPONENT)))
        return g(
            "Mul", g("Sub", x, g("Div", g("Log", loudness), LOUDNESS_EXPONENT)), g("Unsqueeze", live, [2])
        )

    def _front_end(self, x: str) -> str:
        g, w, block = self.g, self.w, "encoder_embed.convnext"
        x = g("Unsqueeze", x, [1])  # (N, 1, T, 80)
        for index, strides, pads in ((0, [1, 1], [0, 1, 0, 1]), (4, [2, 2], [0] * 4), (7, [1, 2], [0] * 4)):
            weight, bias = (w[f"encoder_embed.conv.{index}.{part}"] for part in ("weight", "bias"))
            if index:
                weight, bias = weight * SWOOSH_SCALE, bias - RIGHT.constant * weight.sum((1, 2, 3))
            x = self._swoosh(g("Conv", x, weight, bias - RIGHT.shift, strides=strides, pads=pads))
        channels, kernel = len(bias), w[f"{block}.depthwise_conv.weight"]
        x = g("Sub", g("Mul", x, SWOOSH_SCALE), RIGHT.constant)
        pads = [size // 2 for size in kernel.shape[2:]] * 2
        y = g("Conv", x, kernel, w[f"{block}.depthwise_conv.bias"], group=channels, pads=pads)
        x, y = (g("Transpose", item, perm=[0, 2, 3, 1]) for item in (x, y))  # (N, T, 19, C)
        y = self._swoosh(self._linear(y, f"{block}.pointwise_conv1", shift=LEFT.shift))
        x = g("Add", x, self._linear(y, f"{block}.pointwise_conv2", after=LEFT))
        # icefall flattens channels before frequencies; reordering the weight is cheaper than reordering x.
        order = np.arange(w["encoder_embed.out.weight"].shape[1]).reshape(channels, -1).T.ravel()
        x = self._linear(g("Reshape", x, [0, 0, -1]), "encoder_embed.out", inputs=order)
        return self._bias_norm(x, "encoder_embed.out_norm")

    def _layout(self, live: str, layer: str) -> _Layout:
        g, dim = self.g, self.w[f"{layer}.self_attn_weights.linear_pos.weight"].shape[1]
        time = g("Shape", live, start=1, end=2)
        count = g("Squeeze", time)
        rows = g(
            "Clip",
            g("Range", g("Sub", MAX_OFFSET + 1, count), g("Add", MAX_OFFSET + 1, count), 1),
            0,
            2 * MAX_OFFSET,
        )
        angles = g("Mul", g("Gather", _position_angles(dim), rows), np.arange(dim)[:, None] // 2 + 1.0)
        # Rows are cosines and sines in turn, and the last is 1.
        waves = g("Cos", g("Sub", angles, np.arange(dim)[:, None] % 2 * np.pi / 2))
        is_wave = (np.arange(dim) < dim - 1)[:, None]
        return _Layout(
            positions=g("Where", is_wave, waves, 1.0),
            keep=g("Unsqueeze", live, [2]),
            hide=g("Unsqueeze", g("Mul", g("Sub", 1.0, live), HIDDEN_SCORE), [1, 2]),
            time=time,
            last=g("Sub", time, [1]),
            square=g("Concat", [0, 0], time, [-1], axis=0),
        )

    def _layer(self, start: str, name: str, layout: _Layout) -> str:
        g = self.g
        weights, heads = self._attention_weights(start, f"{name}.self_attn_weights", layout)
        x = g("Add", start, self._feed_forward(start, f"{name}.feed_forward1"))
        x = g("Add", x, self._nonlinear_attention(x, f"{name}.nonlin_attention", weights))
        for half in (1, 2):
            x = g("Add", x, self._attention(x, f"{name}.self_attn{half}", weights, heads))
            x = g("Add", x, self._convolution(x, f"{name}.conv_module{half}", layout))
            x = g("Add", x, self._feed_forward(x, f"{name}.feed_forward{half + 1}"))
            x = self._mix(start, x, f"{name}.bypass_mid") if half == 1 else x
        return self._mix(start, self._bias_norm(x, f"{name}.norm"), f"{name}.bypass")

    def _attention_weights(self, x: str, name: str, layout: _Layout) -> tuple[str, int]:
        """(N, H, T, T), and H."""
        g, probe_dim = self.g, self.weights.position_head_dim
        to_positions = self.w[f"{name}.linear_pos.weight"]
        heads = len(to_positions) // probe_dim
        query_dim = (len(self.w[f"{name}.in_proj.bias"]) // heads - probe_dim) // 2
        sizes = [query_dim, query_dim, probe_dim]
        # Each head's query, key and probe are put side by side, so that one transposition serves all.
        blocks = np.split(np.arange(heads * sum(sizes)), np.cumsum(sizes)[:2] * heads)
        order = np.concatenate([block.reshape(heads, -1) for block in blocks], 1).ravel()
        projected = g("Reshape", self._linear(x, f"{name}.in_proj", outputs=order), [0, 0, heads, -1])
        query, key, probe = g.split(g("Transpose", projected, perm=[0, 2, 1, 3]), 3, sizes)
        positions = g("MatMul", to_positions.reshape(heads, probe_dim, -1), layout.positions)
        by_offset = g("Reshape", g("MatMul", probe, positions), [0, 0, -1])  # from (N, H, T, 2T)
        # Reading the rows one element shorter moves row i left by i.
        by_key = g.slice(
            g("Reshape", g.slice(by_offset, 2, layout.last, -1), layout.square), 3, 0, layout.time
        )
        scores = g("MatMul", query, g("Transpose", key, perm=[0, 1, 3, 2]))
        return g("Softmax", g("Add", g("Add", scores, by_key), layout.hide), axis=3), heads

    def _attention(self, x: str, name: str, weights: str, heads: int) -> str:
        g = self.g
        values = g("Reshape", self._linear(x, f"{name}.in_proj"), [0, 0, heads, -1])
        mixed = g("MatMul", weights, g("Transpose", values, perm=[0, 2, 1, 3]))
        return self._linear(
            g("Reshape", g("Transpose", mixed, perm=[0, 2, 1, 3]), [0, 0, -1]), f"{name}.out_proj"
        )

    def _nonlinear_attention(self, x: str, name: str, weights: str) -> str:
        g = self.g
        gate, values, scale = g.several(3, "Split", self._linear(x, f"{name}.in_proj"), axis=2, num_outputs=3)
        mixed = g("MatMul", g("Gather", weights, 0, axis=1), g("Mul", values, g("Tanh", gate)))
        return self._linear(g("Mul", mixed, scale), f"{name}.out_proj")

    def _convolution(self, x: str, name: str, layout: _Layout) -> str:
        g, kernel = self.g, self.w[f"{name}.depthwise_conv.weight"]
        values, gate = g.several(2, "Split", self._linear(x, f"{name}.in_proj"), axis=2, num_outputs=2)
        x = g("Unsqueeze", g("Mul", g("Mul", values, g("Sigmoid", gate)), layout.keep), [1])
        # ONNX Runtime has a blocked kernel for two dimensions only, and folds these transpositions into it.
        bias, pads = self.w[f"{name}.depthwise_conv.bias"] - RIGHT.shift, [0, kernel.shape[2] // 2] * 2
        x = g(
            "Conv", g("Transpose", x, perm=[0, 3, 1, 2]), kernel[:, :, None], bias, group=len(bias), pads=pads
        )
        x = g("Squeeze", g("Transpose", x, perm=[0, 2, 3, 1]), [1])
        return self._linear(self._swoosh(x), f"{name}.out_proj", after=RIGHT)

    def _feed_forward(self, x: str, name: str) -> str:
        hidden = self._swoosh(self._linear(x, f"{name}.in_proj", shift=LEFT.shift))
        return self._linear(hidden, f"{name}.out_proj", after=LEFT)

    def _swoosh(self, x: str) -> str:
        """(softplus(x) - 0.08 x) / SWOOSH_SCALE. The next layer's weights take the scale and the constant.

        ONNX Runtime's Softplus and Log are several times slower than all of this.
        """
        g = self.g
        bend = g("Mul", g("Sigmoid", g("Sub", -DELAY, g("Abs", x))), HEIGHT / SWOOSH_SCALE)
        return g("Add", bend, g("LeakyRelu", x, alpha=-SWOOSH_SLOPE / SWOOSH_SCALE))

    def _bias_norm(self, x: str, name: str) -> str:
        g, bias = self.g, self.w[f"{name}.bias"]
        scale = np.exp(self.w[f"{name}.log_scale"]) * len(bias) ** 0.5
        return g("Mul", x, g("Div", scale, g("ReduceL2", g("Sub", x, bias), [2])))

    def _mix(self, before: str, after: str, name: str) -> str:
        g = self.g
        return g("Add", before, g("Mul", g("Sub", after, before), self.w[f"{name}.bypass_scale"]))

    def _downsample(self, x: str, name: str, dim: int) -> str:
        """A learned average of each few frames, with the last frame repeated to fill the last group."""
        g, shares = self.g, np.exp(self.w[f"{name}.bias"])
        rate, time = len(shares), g("Squeeze", g("Shape", x, start=1, end=2))
        index = g("Range", 0, g("Mul", g("Div", g("Add", time, rate - 1), rate), rate), 1)
        groups = g("Reshape", g("Gather", x, g("Min", index, g("Sub", time, 1)), axis=1), [0, -1, rate, dim])
        return g("ReduceSum", g("Mul", groups, (shares / shares.sum())[:, None]), [2], keepdims=0)

    def _linear(
        self,
        x: str,
        name: str,
        *,
        shift: float = 0.0,
        after: Swoosh | None = None,
        inputs: np.ndarray | slice = slice(None),
        outputs: np.ndarray | slice = slice(None),
    ) -> str:
        """`after` is the activation whose output `x` is. `inputs` and `outputs` reorder the channels."""
        g, bias = self.g, self.w[f"{name}.bias"][outputs] - shift
        weight = self.w[f"{name}.weight"].reshape(len(bias), -1)[outputs][:, inputs].T
        scale, bias = (SWOOSH_SCALE, bias - after.constant * weight.sum(0)) if after else (1, bias)
        if not self.int8:
            return g("Add", g("MatMul", x, weight * scale), bias)
        if (known := self.weights.steps.get(f"{name}.weight")) is not None:
            step = np.broadcast_to(known, bias.shape)[outputs]
        else:
            step = np.maximum(np.abs(weight).max(0), 1e-12) / WEIGHT_LEVELS
        levels = np.rint(weight / step).astype(np.int8)
        return g("DynamicQuantizeMatMul", x, levels, step * scale, "", bias, domain=CONTRIB)


def _position_angles(dim: int) -> np.ndarray:
    """The angle whose multiples embed each offset from -MAX_OFFSET up. Far offsets lie closer together."""
    offsets, knee = np.arange(-MAX_OFFSET, MAX_OFFSET + 1), dim**0.5
    return np.arctan(np.sign(offsets) * knee * np.log1p(np.abs(offsets) / knee) * 2 * np.pi / dim)
