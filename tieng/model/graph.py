"""Writing an ONNX graph as expressions."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

OPSET, IR_VERSION = 18, 8
CONTRIB = "com.microsoft"  # ONNX Runtime's own operators


class Graph:
    """A value is the name of a node's output. An input that is not a name becomes a constant."""

    def __init__(self) -> None:
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._small: dict[tuple, str] = {}

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        outputs = [f"v{len(self._nodes)}_{index}" for index in range(count)]
        names = [item if isinstance(item, str) else self._constant(item) for item in inputs]
        self._nodes.append(helper.make_node(operator, names, outputs, **attributes))
        return outputs

    def slice(self, x: str, axis: int, start: Any, end: Any, step: int = 1) -> str:
        """`start` and `end` are numbers, or values of shape (1,)."""
        start, end = (item if isinstance(item, str) else [item] for item in (start, end))
        return self("Slice", x, start, end, [axis], [step])

    def split(self, x: str, axis: int, sizes: Sequence[int]) -> list[str]:
        return self.several(len(sizes), "Split", x, list(sizes), axis=axis)

    def model(
        self,
        inputs: Sequence[onnx.ValueInfoProto],
        outputs: Sequence[tuple[str, onnx.ValueInfoProto]],
        metadata: Mapping[str, str],
    ) -> onnx.ModelProto:
        """`outputs` pairs each value with its public name and type."""
        public = {value: info.name for value, info in outputs}
        for node in self._nodes:
            for names in (node.input, node.output):
                names[:] = [public.get(name, name) for name in names]
        graph = helper.make_graph(
            self._nodes, "tieng", inputs, [info for _, info in outputs], self._constants
        )
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIB, 1)]
        model = helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)
        helper.set_model_props(model, dict(metadata))
        return model

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
        name = f"c{len(self._constants)}"
        if array.size <= 8:
            known = self._small.setdefault((array.dtype.str, array.shape, array.tobytes()), name)
            if known != name:
                return known
        self._constants.append(numpy_helper.from_array(array, name))
        return name
