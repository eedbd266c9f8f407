"""What the scripts share: building ONNX graphs, and running programs."""

import subprocess
from pathlib import Path

import numpy as np
import numpy.typing as npt
import onnx
from onnx import helper, numpy_helper

Floats = npt.NDArray[np.floating]


def run(*arguments: str | Path) -> str:
    """Gives the standard output of a program, which must succeed."""
    return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout


def float_tensor(name: str, *shape: int | str) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)


class Graph:
    """Nodes and constants, named in the order that they are added."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def constant(self, values: npt.ArrayLike, dtype: npt.DTypeLike = np.float32) -> str:
        name = f"constant{len(self.constants)}"
        self.constants.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def add(
        self,
        operator: str,
        *inputs: str,
        domain: str = "",
        **attributes: int | onnx.TensorProto,
    ) -> str:
        name = f"value{len(self.nodes)}"
        node = helper.make_node(operator, inputs, [name], domain=domain)
        node.attribute.extend(helper.make_attribute(*item) for item in attributes.items())
        self.nodes.append(node)
        return name

    def save(self, path: Path, source: onnx.ValueInfoProto, result: onnx.ValueInfoProto) -> None:
        """Saves the graph, with its last node giving `result`."""
        self.nodes[-1].output[0] = result.name
        graph = helper.make_graph(self.nodes, path.stem, [source], [result], self.constants)
        domains = sorted({node.domain for node in self.nodes})
        opsets = [helper.make_opsetid(domain, 1 if domain else 17) for domain in domains]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)
