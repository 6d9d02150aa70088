"""Reading the weights back out of an encoder that icefall's own code exported to ONNX.

The exporter keeps the names of biases, kernels and scales. Matrices lose theirs, so each is found through the
bias that is added to its product, and the weights of the averages by their order.
"""

import re
from collections import defaultdict

import numpy as np
import onnx
from onnx import numpy_helper

from tieng.model.encoder_graph import EncoderWeights

PRODUCTS = ("MatMul", "MatMulInteger")
NAMED = re.compile(r"(encoder_embed|encoder|encoder_proj)\.[\w.]+")


def read_stock_encoder(model: onnx.ModelProto) -> EncoderWeights:
    """A graph of another kind raises an error, here or when it is built."""
    graph = model.graph
    constants = {item.name: numpy_helper.to_array(item) for item in graph.initializer}
    users, makers = defaultdict(list), {name: node for node in graph.node for name in node.output}
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in constants:  # equal weights are stored once
            constants[node.output[0]] = constants[node.input[0]]
        for name in node.input:
            users[name].append(node)
    arrays = {name: value for name, value in constants.items() if NAMED.fullmatch(name)}

    def bias_of(node: onnx.NodeProto) -> str | None:
        """An int8 product is converted and scaled before its bias is added."""
        for following in users[node.output[0]][:1]:
            if following.op_type in ("Cast", "Mul"):
                return bias_of(following)
            if following.op_type == "Add":
                return next((name for name in following.input if name in arrays), None)
        return None

    def position_projection(node: onnx.NodeProto) -> str:
        """The one matrix with no bias. Its product meets a part of the same module's `in_proj`."""
        while (
            node := next(user for user in users[node.output[0]] if user.op_type != "Shape")
        ).op_type != "MatMul":
            pass
        while not (biases := [name for name in node.input if name in arrays]):
            node = makers[node.input[0]]
        return biases[0].replace("in_proj.bias", "linear_pos.bias")

    steps, shares = {}, []
    for node in graph.node:
        weight = constants.get(node.input[1]) if len(node.input) > 1 else None
        if node.op_type in PRODUCTS and weight is not None:
            name = (bias_of(node) or position_projection(node)).removesuffix("bias") + "weight"
            if node.op_type == "MatMulInteger":
                step = constants[node.input[1].removesuffix("_quantized") + "_scale"]
                if weight.dtype == np.int8 and not constants[node.input[3]].any():
                    steps[name] = step
                weight = (weight.astype(np.float32) - constants[node.input[3]]) * step
            arrays[name] = weight.T
        elif node.op_type == "Mul" and weight is not None and _is_average(weight):
            shares.append(np.log(weight.ravel()))
    stacks = {
        int(found[1]) for name in arrays if (found := re.match(r"encoder\.encoders\.(\d+)\.out_comb", name))
    }
    averages = [
        *(f"encoder.encoders.{index}.downsample" for index in sorted(stacks)),
        "encoder.downsample_output",
    ]
    if shares:  # where the exporter has already taken their softmax
        arrays |= {f"{name}.bias": share for name, share in zip(averages, shares, strict=True)}
    normalise = any(node.op_type == "Mul" for node in users[graph.input[0].name])
    return EncoderWeights(arrays, normalise, steps=steps)


def _is_average(weight: np.ndarray) -> bool:
    return weight.ndim > 1 and weight.size == max(weight.shape) > 1 and abs(weight.sum() - 1) < 1e-4
