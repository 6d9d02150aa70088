"""Quicker graphs for the predictor and the joiner. Each function raises ValueError or KeyError on others."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tieng.model.encoder_graph import WEIGHT_LEVELS
from tieng.model.graph import CONTRIB

INPUT_LEVELS, INPUT_ZERO = 127, 128


def quantize_joiner(model: onnx.ModelProto) -> onnx.ModelProto:
    """The last layer in int8. Its input is a tanh, so the scale is fixed and no row depends on another."""
    graph = model.graph
    [tanh] = (node for node in graph.node if node.op_type == "Tanh")
    [(place, layer)] = (item for item in enumerate(graph.node) if tanh.output[0] in item[1].input)
    settings = _settings(layer)
    if layer.op_type != "Gemm" or {"alpha": 1, "beta": 1} | settings != {"alpha": 1, "beta": 1, "transB": 1}:
        raise ValueError(f"a {layer.op_type} follows the tanh")
    stored = {item.name: item for item in graph.initializer}
    weight = numpy_helper.to_array(stored[layer.input[1]]).T
    step = np.maximum(np.abs(weight).max(0), 1e-12) / np.float32(WEIGHT_LEVELS)
    constants = {
        "int8_weight": np.rint(weight / step).astype(np.int8),
        "int8_weight_step": step,
        "int8_step": np.array(1 / INPUT_LEVELS, np.float32),
        "int8_zero": np.array(INPUT_ZERO, np.uint8),
    }
    graph.initializer.remove(stored[layer.input[1]])
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    rounding = helper.make_node("QuantizeLinear", [tanh.output[0], "int8_step", "int8_zero"], ["int8_input"])
    inputs = ["int8_input", "int8_weight", "int8_step", "int8_weight_step", "int8_zero", "", *layer.input[2:]]
    layer.CopyFrom(helper.make_node("MatMulIntegerToFloat", inputs, list(layer.output), domain=CONTRIB))
    graph.node.insert(place, rounding)
    model.opset_import.append(helper.make_opsetid(CONTRIB, 1))
    return model


def batch_predictor(model: onnx.ModelProto) -> onnx.ModelProto:
    """The grouped convolution as one product. ONNX Runtime would start one for each group and each row."""
    graph = model.graph
    [(place, conv)] = (item for item in enumerate(graph.node) if item[1].op_type == "Conv")
    (source, kernel), settings = conv.input, _settings(conv)
    weight = numpy_helper.to_array({item.name: item for item in graph.initializer}[kernel])
    groups, (channels, inputs, width) = settings["group"], weight.shape
    if any(settings.get("pads", ())) or graph.input[0].type.tensor_type.shape.dim[1].dim_value != width:
        raise ValueError("the convolution does not span the context")
    constants = {
        "by_group": np.array([0, groups, inputs * width]),
        "group_weight": weight.reshape(groups, -1, inputs * width).transpose(0, 2, 1),
        "by_channel": np.array([0, channels, 1]),
    }
    graph.initializer.extend(numpy_helper.from_array(value, name) for name, value in constants.items())
    nodes = [
        helper.make_node("Reshape", [source, "by_group"], ["grouped_0"]),
        helper.make_node("Transpose", ["grouped_0"], ["grouped_1"], perm=[1, 0, 2]),
        helper.make_node("MatMul", ["grouped_1", "group_weight"], ["grouped_2"]),
        helper.make_node("Transpose", ["grouped_2"], ["grouped_3"], perm=[1, 0, 2]),
        helper.make_node("Reshape", ["grouped_3", "by_channel"], list(conv.output)),
    ]
    del graph.node[place]
    for node in reversed(nodes):
        graph.node.insert(place, node)
    return model


def _settings(node: onnx.NodeProto) -> dict[str, Any]:
    return {item.name: helper.get_attribute_value(item) for item in node.attribute}
