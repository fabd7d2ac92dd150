"""Small ONNX models, with data in each place that can hold some."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

SIZE = 512
X = {"x": np.random.default_rng(0).random((1, SIZE), "f4")}


def value(name):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, SIZE])


def model_of(nodes, weights=(), functions=(), **more):
    graph = helper.make_graph(nodes, "net", [value("x")], [value("y")], weights, **more)
    domains = {node.domain for node in nodes} - {""}
    opsets = [helper.make_opsetid("", 18), *(helper.make_opsetid(one, 1) for one in domains)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9, functions=functions)


class Maker:
    """Makes tensors of random values. With a folder, each has a file of its own there."""

    def __init__(self, folder=None, seed=1):
        self.folder, self.chance = folder, np.random.default_rng(seed)

    def tensor(self, name, array):
        tensor = numpy_helper.from_array(array, name)
        if self.folder:
            Path(self.folder, "data").mkdir(parents=True, exist_ok=True)
            Path(self.folder, "data", name).write_bytes(b"pad!" + tensor.raw_data + b"end")
            onnx.external_data_helper.set_external_data(tensor, f"./data/{name}", offset=4)
            tensor.ClearField("raw_data")
        return tensor

    def random(self, name, shape=(1, SIZE)):
        return self.tensor(name, self.chance.random(shape, "f4") - 0.5)

    def dense(self):
        nodes = [
            helper.make_node("MatMul", ["x", "w"], ["a"]),
            helper.make_node("Add", ["b1", "b2"], ["b"]),  # It can be folded.
            helper.make_node("Add", ["a", "b"], ["c"]),
            helper.make_node("Relu", ["c"], ["d"]),
            # This weight is not packed, so the session reads it in every run.
            helper.make_node("Mul", ["d", "scale"], ["e"]),
            helper.make_node("ReduceSum", ["e", "axes"], ["y"]),
        ]
        weights = [self.random(name, (SIZE, SIZE)) for name in ("w", "scale")]
        axes = numpy_helper.from_array(np.array([0]), "axes")
        return model_of(nodes, [*weights, self.random("b1"), self.random("b2"), axes])

    def everywhere(self):
        def branch(name):
            nodes = [helper.make_node("Add", ["c", name], [f"{name}_sum"])]
            return helper.make_graph(nodes, name, [], [value(f"{name}_sum")], [self.random(name)])

        shift = [
            helper.make_node("Constant", [], ["k"], value=self.random("in_function")),
            helper.make_node("Add", ["p", "k"], ["q"]),
        ]
        nodes = [
            helper.make_node("Constant", [], ["k"], value=self.random("in_attribute")),
            helper.make_node("Sum", ["x", "k", "dense", "sparse"], ["a"]),
            helper.make_node("Reshape", ["a", "shape"], ["b"]),
            helper.make_node("Shift", ["b"], ["c"], domain="mine"),
            helper.make_node("ReduceMax", ["x"], ["top"], keepdims=0),
            helper.make_node("Cast", ["top"], ["flag"], to=TensorProto.BOOL),
            helper.make_node(
                "If", ["flag"], ["y"], then_branch=branch("t"), else_branch=branch("e")
            ),
        ]
        places = self.tensor("places", np.arange(0, SIZE, 2))
        sparse = helper.make_sparse_tensor(self.random("sparse", (SIZE // 2,)), places, [1, SIZE])
        function = helper.make_function(
            "mine", "Shift", ["p"], ["q"], shift, [helper.make_opsetid("", 18)]
        )
        weights = [self.random("dense"), self.tensor("shape", np.array([1, SIZE]))]
        return model_of(nodes, weights, [function], sparse_initializer=[sparse])


def save(kind="dense", folder="loose", is_external=True, seed=1):
    """Returns the model's path."""
    Path(folder).mkdir(exist_ok=True)
    model = getattr(Maker(folder if is_external else None, seed), kind)()
    (path := Path(folder, "net.onnx")).write_bytes(model.SerializeToString())
    return path
