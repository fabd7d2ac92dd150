"""Runs the tools from the PATH, and makes inputs with the official packages."""

import json
import math
import struct
import subprocess
from pathlib import Path

import gguf
import numpy as np


def run(*command, status=0, stdin=None):
    result = subprocess.run([str(word) for word in command], input=stdin, capture_output=True)
    assert result.returncode == status, result.stderr.decode()
    return result


def poppack(*arguments, status=0):
    """Returns what it printed on standard error."""
    return run("poppack", *arguments, status=status).stderr.decode()


def imported(path, *flags, out="imported.pop"):
    assert poppack("import", path, "-o", out, *flags) == ""
    return out


def listing(pop):
    return json.loads(run("popinspect", "--json", pop).stdout)


def tensors_of(pop):
    return {s["name"]: s for s in listing(pop)["sections"] if s["kind"] == "tensor"}


def attributes_of(pop):
    return listing(pop)["segments"][0]["attributes"]


def payload(pop, name):
    return run("popinspect", "extract", pop, name, "--kind", "tensor", "-o", "-").stdout


def round_trip(path):
    """Checks that the file comes back, also once it is compressed. Returns the imported file."""
    pop = imported(path)
    poppack("repack", pop, "-o", "small.pop", "--compress")
    for source in (pop, "small.pop"):
        back = Path("back" + Path(path).suffix)
        assert poppack("export", source, "-o", back) == ""
        same = back.read_bytes() == Path(path).read_bytes()
        assert same
    return pop


def refused(verb, source, out, *flags):
    """Returns the message, which must be one line and come with no new file."""
    before = set(Path().iterdir())
    message = poppack(verb, source, "-o", out, *flags, status=1)
    assert set(Path().iterdir()) == before
    assert message.startswith("poppack: ") and message.removesuffix("\n").isprintable(), message
    return message


def refusal_of(content):
    Path("bad").write_bytes(content)
    message = refused("import", "bad", "bad.pop")
    assert message.startswith("poppack: bad: ")
    return message


def check_every_cut(content):
    for size in range(1, len(content)):
        assert "truncated" in refusal_of(content[:size]), size


def create(path, tensors, attributes=None, others=()):
    """Makes a file that was never imported. A tensor is its manifest's fields, and its `data`."""
    sections = list(others)
    for number, tensor in enumerate(tensors):
        section = {"kind": "tensor", **tensor}
        if "data" in section:
            section["file"] = f"{path}.{number}.bin"
            Path(section["file"]).write_bytes(section.pop("data"))
        sections.append(section)
    manifest = {"attributes": attributes or {}, "sections": sections}
    Path("manifest.json").write_text(json.dumps(manifest))
    poppack("create", path, "--manifest", "manifest.json")
    return path


def f32(name, *values, **fields):
    data = np.array(values, "<f4").tobytes()
    return {"name": name, "type": "f32", "shape": [len(values)], "data": data, **fields}


def noise(size, seed=0):
    return np.random.default_rng(seed).bytes(size)


def random_array(dtype, shape):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return random_array("u1", shape) > 127
    return np.frombuffer(noise(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)


def safetensors_bytes(header, data=b""):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def write_gguf(path, tensors, fill=None, **options):
    """A tensor is an array, or else its bytes as an array and its type."""
    writer = gguf.GGUFWriter(path, "test", **options)
    if fill:
        fill(writer)
    for name, tensor in tensors.items():
        array, kind = tensor if isinstance(tensor, tuple) else (tensor, None)
        writer.add_tensor(name, array, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return Path(path)


def gguf_tensors(path):
    return {tensor.name: tensor.data for tensor in gguf.GGUFReader(path).tensors}


def gguf_fields(path):
    fields = gguf.GGUFReader(path).fields.items()
    return {key: (f.types, f.contents()) for key, f in fields if not key.startswith("GGUF.")}


def described(arrays):
    """For exact comparison, NaNs included."""
    return {name: (a.dtype, a.shape, a.tobytes()) for name, a in arrays.items()}
