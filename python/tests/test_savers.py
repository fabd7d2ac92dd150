"""A saver writes the format that a file's name promises."""

import importlib
import json
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from option_tables import SAVERS, cases
from python_support import fails

import poppack
from poppack.numpy import save_file

VALUES = np.arange(4096, dtype=np.float32).reshape(64, 64)


@pytest.mark.parametrize(
    "name", cases(one for one in SAVERS if not one.endswith((".save", "StorageWriter")))
)
def test_no_poppack_file_is_named_for_another_format(name):
    refused = ["x.gguf", "x.NPY", "x.npz"]
    if name.endswith(("save_file", "save_model")):
        SAVERS[name].save(VALUES, "y.safetensors")
        assert np.array_equal(safetensors.numpy.load_file("y.safetensors")["w"], VALUES)
    else:
        refused.append("x.safetensors")
    for file in refused:
        with fails("INVALID_ARGUMENT", "must not be named"):
            SAVERS[name].save(VALUES, file)
    assert not list(Path().glob("x.*"))


@pytest.mark.parametrize("name", ["numpy", "torch", "flax"])
def test_bytes_are_signed_and_loaders_obey_the_keys_of_the_process(name, monkeypatch):
    convert = {"torch": "torch", "flax": "jax.numpy"}.get(name, name)
    tensors = {"w": pytest.importorskip(convert).asarray(VALUES)}
    module = importlib.import_module(f"poppack.{name}")
    poppack.generate_key("key")
    base = module.save(tensors, private_key="key")
    delta = module.save(tensors, base=base, private_key="key")
    module.save_file(tensors, "x.safetensors")
    monkeypatch.setenv("POPPACK_TRUSTED_KEYS", "key.pub")
    assert np.array_equal(module.load(delta, base=base)["w"], VALUES)
    for unsigned in module.save(tensors), Path("x.safetensors").read_bytes():
        with fails("UNTRUSTED"):
            module.load(unsigned)


@pytest.mark.parametrize("large", [np.int64(2**31), np.uint64(2**32), np.float64(1e39)])
def test_jax_gets_no_value_that_overflowed(large):
    pytest.importorskip("jax")
    load = importlib.import_module("poppack.flax").load
    assert load(poppack.numpy.save({"w": np.array([7], large.dtype)}))["w"].tolist() == [7]
    with fails("UNSUPPORTED", "jax_enable_x64"):
        load(poppack.numpy.save({"w": np.array([7, large], large.dtype)}))


@pytest.mark.parametrize("metadata", [None, {}, {"é\n": '"', "format": "np"}])
def test_safetensors_reads_equal_values_and_metadata(metadata):
    tensors = {
        "odd": np.arange(3, dtype="u1"),
        "turned": VALUES.T[::2],
        "tied": VALUES,
        "again": VALUES,
        'big "end"': np.arange(5, dtype=">i8"),
        "scalar": np.array(True),
        "empty": np.zeros((0, 3), "f2"),
    }
    save_file(tensors, Path("x.SafeTensors"), metadata, compress=False, base=None, threads=2)
    with safetensors.safe_open("x.SafeTensors", "np") as file:
        assert file.metadata() == metadata and set(file.keys()) == set(tensors)
        for name, tensor in tensors.items():
            expected = tensor.astype(tensor.dtype.newbyteorder("<"))
            np.testing.assert_array_equal(file.get_tensor(name), expected, strict=True)


def test_a_file_object_and_a_url_get_safetensors_by_their_names(s3):
    with open("x.safetensors", "wb") as file:
        save_file({"w": VALUES}, file)
    save_file({"w": VALUES}, "s3://models/x.safetensors")
    uploaded = s3.get_object(Bucket="models", Key="x.safetensors")["Body"].read()
    assert uploaded == Path("x.safetensors").read_bytes() == safetensors.numpy.save({"w": VALUES})


def test_the_query_of_a_url_does_not_hide_its_format():
    with fails("INVALID_ARGUMENT", "^a safetensors file cannot be saved with compress"):
        save_file({}, "https://host.invalid/x.safetensors?a=b", compress=True)


def test_what_safetensors_cannot_hold_is_refused_before_the_file_is_touched():
    Path("x.safetensors").write_bytes(b"old")
    for option, value in {"compress": True, "level": 3, "base": b"", "private_key": "k"}.items():
        with fails("INVALID_ARGUMENT", option):
            save_file({"w": VALUES}, "x.safetensors", atomic=False, **{option: value})
    unfit = {"wide": np.ones(1, "c16"), "text": np.array(["a"]), "__metadata__": VALUES}
    for name, tensor in unfit.items():
        with fails("UNSUPPORTED", name):
            save_file({"w": VALUES, name: tensor}, "x.safetensors", atomic=False)
    assert Path("x.safetensors").read_bytes() == b"old"


def test_a_save_of_safetensors_that_fails_halfway_keeps_the_old_file(monkeypatch):
    Path("x.safetensors").write_bytes(b"old")
    payloads = [VALUES.tobytes()]
    monkeypatch.setattr("poppack._tensors.numpy_arrays.bytes_of", lambda _: payloads.pop())
    with pytest.raises(IndexError):
        save_file({"a": VALUES, "b": VALUES}, "x.safetensors")
    assert os.listdir() == ["x.safetensors"] and Path("x.safetensors").read_bytes() == b"old"


def test_a_save_of_safetensors_copies_one_tensor_at_a_time():
    turned = np.ones((1024, 1024), "u1").T
    tracemalloc.start()
    save_file({str(number): turned for number in range(16)}, "x.safetensors")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert turned.nbytes < peak < 2 * turned.nbytes


def test_either_library_loads_a_model_with_tied_weights():
    torch = pytest.importorskip("torch")
    ours, theirs = map(importlib.import_module, ["poppack.torch", "safetensors.torch"])

    def tied():
        model = torch.nn.Module()
        model.head = model.embedding = torch.nn.Parameter(torch.rand(4, 3).bfloat16())
        model.register_buffer("a_row", model.head.detach()[1])
        model.own = torch.nn.Parameter(torch.rand(2))
        return model

    saved, metadata = tied(), {"step": "1"}
    ours.save_model(saved, "ours.safetensors", metadata)
    assert metadata == {"step": "1"}
    theirs.save_model(saved, "theirs.safetensors", metadata)
    files = [Path(f"{name}.safetensors").read_bytes() for name in ("ours", "theirs")]
    headers = [json.loads(one[8 : 8 + int.from_bytes(one[:8], "little")]) for one in files]
    assert headers[0] == headers[1]
    for library in ours, theirs:
        assert not any(library.load_model(model := tied(), "ours.safetensors"))
        assert all(torch.equal(one, saved.state_dict()[n]) for n, one in model.state_dict().items())


def test_weights_that_only_overlap_are_all_saved():
    torch = pytest.importorskip("torch")
    model, memory = torch.nn.Module(), torch.arange(6.0)
    views = {"a": memory[:4], "b": memory[2:], "even": memory[::2]}
    for name, view in views.items():
        model.register_buffer(name, view)
    importlib.import_module("poppack.torch").save_model(model, "x.safetensors")
    loaded = safetensors.numpy.load_file("x.safetensors")
    assert {n: one.tolist() for n, one in loaded.items()} == {
        n: v.tolist() for n, v in views.items()
    }
