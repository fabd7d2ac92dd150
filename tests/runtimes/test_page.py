"""Each example of docs/other-runtimes.md gives what its runtime gives for the loose files.

.ci/runtimes installs the runtimes, and runs this.
"""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import poppack

PAGE = (Path(__file__).parents[2] / "docs/other-runtimes.md").read_text()
OPENING, *PARTS = re.split(r"^## ", PAGE, flags=re.MULTILINE)
SECTIONS = {part.partition("\n")[0]: part for part in PARTS}
CHANCE = np.random.default_rng(0)
X, WEIGHTS = CHANCE.random((4, 64), "f4"), CHANCE.random((64, 64), "f4")


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def example(title, x):
    """Returns its variables."""
    text = OPENING + SECTIONS[title]
    blocks = re.findall(r"^```python runtime\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)
    exec("".join(blocks), variables := {"x": x})
    return variables


def write_onnx():
    import onnx
    from onnx import helper

    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, X.shape) for name in "xy")
    nodes = [helper.make_node("MatMul", ["x", "w"], ["y"])]
    graph = helper.make_graph(nodes, "net", [x], [y], [onnx.numpy_helper.from_array(WEIGHTS, "w")])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)
    onnx.save(model, "model.onnx", save_as_external_data=True, location="model.onnx.data")


def test_every_example_has_a_test():
    assert list(SECTIONS) == ["ONNX Runtime", "IREE", "OpenVINO", "wasmtime", "llama.cpp"]
    assert PAGE.count("```python runtime\n") * 2 == PAGE.count("```")


def test_onnx_runtime():
    import onnxruntime

    write_onnx()
    (loose,) = onnxruntime.InferenceSession("model.onnx").run(None, {"x": X})
    ran = example("ONNX Runtime", X)
    assert ran["session"].variant and np.array_equal(ran["y"], loose)


def test_iree():
    import iree.compiler
    import iree.runtime

    kind = "tensor<4x64xf32>"
    Path("net.mlir").write_text(
        f"func.func @main(%x: {kind}) -> {kind} {{\n"
        f"  %y = math.exp %x : {kind}\n  return %y : {kind}\n}}"
    )
    ran = example("IREE", X)
    stored = {
        one.target.properties["arch"]: one
        for one in poppack.Reader("iree.pop").sections("executable")
    }
    assert len({one.digest for one in stored.values()}) == 3
    level = next(
        one for host in poppack.targets_of("host") if (one := host.properties["arch"]) in stored
    )
    assert ran["best"].target == stored[level].target
    older = poppack.Reader("iree.pop").executable(device="x86-64-v2")
    assert older.target == stored["x86-64"].target

    flags = [f"--iree-llvmcpu-target-cpu={level}"]
    iree.compiler.compile_file(
        "net.mlir", target_backends=["llvm-cpu"], extra_args=flags, output_file="net.vmfb"
    )
    loose = iree.runtime.load_vm_flatbuffer_file("net.vmfb", driver="local-task").main(X).to_host()
    assert np.array_equal(ran["y"], loose) and np.allclose(loose, np.exp(X))


def test_openvino():
    import openvino

    write_onnx()
    loose = openvino.Core().compile_model("model.onnx", "CPU")(X)[0]
    assert np.array_equal(example("OpenVINO", X)["y"], loose)
    assert np.allclose(loose, X @ WEIGHTS, rtol=0.02)


def test_wasmtime():
    import wasmtime

    text = (
        '(module (func (export "square") (param i32) (result i32) local.get 0 local.get 0 i32.mul))'
    )
    Path("square.wasm").write_bytes(wasmtime.wat2wasm(text))
    store = wasmtime.Store()
    module = wasmtime.Module.from_file(store.engine, "square.wasm")
    loose = wasmtime.Instance(store, module, []).exports(store)["square"](store, 12)
    assert example("wasmtime", 12)["y"] == loose == 144

    Path("square.cwasm").write_bytes(module.serialize())
    flags = "--detect --executable a=square.wasm --executable b=square.cwasm"
    subprocess.run(f"poppack create both.pop {flags}".split(), check=True)
    assert [one.format for one in poppack.Reader("both.pop").sections()] == ["wasm", "cwasm"]


def test_llama_cpp():
    import tiny_llama

    def loose(seed):
        tiny_llama.write("model.gguf", seed)
        return subprocess.check_output(["llama-simple", "-m", "model.gguf", "Hello"])

    assert loose(1) != loose(2) == example("llama.cpp", "Hello")["y"]
