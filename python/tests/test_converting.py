"""Importing and exporting one file."""

import io
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from python_support import fails, shell

import poppack
from poppack.numpy import load_file, save_file

TENSORS = {"a": np.arange(6, dtype="f4").reshape(2, 3), "b": np.arange(4, dtype="i4")}


def listed(tensors):
    return {name: tensor.tolist() for name, tensor in tensors.items()}


@pytest.mark.parametrize("format", ["safetensors", "gguf", "npz"])
def test_a_file_goes_out_and_in_as_with_the_tool(format):
    save_file(TENSORS, "in.pop")
    poppack.export_file("in.pop", f"ours.{format}")
    shell(f"poppack export in.pop -o tool.{format}")
    poppack.export_file("in.pop", stream := io.BytesIO(), format=format)
    exported = Path(f"ours.{format}").read_bytes()
    assert exported == Path(f"tool.{format}").read_bytes() == stream.getvalue()
    poppack.import_file(f"ours.{format}", "again.pop")
    poppack.import_file(exported, again := io.BytesIO())
    assert listed(load_file("again.pop")) == listed(load_file(again.getvalue())) == listed(TENSORS)


def test_an_imported_file_is_exported_byte_for_byte():
    safetensors.numpy.save_file(TENSORS, "in.safetensors", {"step": "1"})
    poppack.import_file("in.safetensors", "x.pop", compress=True)
    poppack.export_file("x.pop", "out.safetensors")
    assert Path("out.safetensors").read_bytes() == Path("in.safetensors").read_bytes()


def test_an_array_is_named_and_chosen():
    np.save("in.npy", TENSORS["a"])
    poppack.import_file("in.npy", "x.pop", name="w")
    with poppack.Writer.append("x.pop") as out:
        for arch in 80, 90:
            out.add_tensor("tile", np.array(arch), target={"arch": f"sm_{arch}"})
    poppack.export_file("x.pop", "w.npy", tensors=["w"])
    poppack.export_file("x.pop", "tile.npy", tensors=["tile"], device="sm_89")
    assert np.array_equal(np.load("w.npy"), TENSORS["a"]) and np.load("tile.npy") == 80


def test_a_mistake_replaces_nothing():
    np.save("in.npy", TENSORS["a"])
    Path("in.npy").rename("array")
    save_file(TENSORS, "x.pop")
    with fails("INVALID_ARGUMENT", "the input itself"):
        poppack.import_file("array", "./array")
    with fails("INVALID_ARGUMENT", "the input itself"):
        poppack.export_file("x.pop", "./x.pop", format="npz")
    for options in {}, {"format": "tflite"}:
        with fails("INVALID_ARGUMENT", "format"):
            poppack.export_file("x.pop", "array", **options)
    with fails("INVALID_ARGUMENT", "tensors is empty"):
        poppack.export_file("x.pop", "array", format="npz", tensors=[])
    assert np.array_equal(np.load("array"), TENSORS["a"]) and len(load_file("x.pop")) == 2
