"""Across formats, and from files that were never imported or have been changed since."""

import itertools
import json
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from convert_support import (
    create,
    described,
    f32,
    gguf_tensors,
    imported,
    poppack,
    random_array,
    refused,
    write_gguf,
)
from safetensors import safe_open
from safetensors.numpy import load_file, save_file


def load_npz(path):
    with np.load(path) as archive:
        return dict(archive)


LOAD = {"safetensors": load_file, "gguf": gguf_tensors, "npz": load_npz}
SAVE = {
    "safetensors": lambda path, arrays: save_file(arrays, path),
    "gguf": write_gguf,
    "npz": lambda path, arrays: np.savez(path, **arrays),
}


def values(path):
    return {name: array.tolist() for name, array in LOAD[path.split(".")[-1]](path).items()}


@pytest.mark.parametrize(("source", "target"), list(itertools.permutations(LOAD, 2)))
def test_values_are_equal_across_formats(source, target):
    codes = ["i1", "i2", "i4", "i8", "f2", "f4", "f8"]
    arrays = {code: random_array(code, (2, 3, 5)) for code in codes}
    arrays |= {"scalar": np.array(2, "f4"), "empty": np.zeros((3, 0), "f4")}
    SAVE[source](f"in.{source}", arrays)
    poppack("export", imported(f"in.{source}"), "-o", f"out.{target}")
    assert described(LOAD[target](f"out.{target}")) == described(arrays)


def blocks(shape):
    data = bytes(34)
    return {
        "type": "gguf.q8_0",
        "block_elements": 32,
        "block_bytes": 34,
        "shape": shape,
        "data": data,
    }


@pytest.mark.parametrize(
    ("target", "tensor", "cause"),
    [
        ("safetensors", blocks([32]), "no such type"),
        ("safetensors", {"type": "f8e4m3", "shape": [4]}, "no such type"),
        ("safetensors", {"type": "f4e2m1fn", "shape": [7]}, "must end on a byte"),
        ("safetensors", {"type": "i4", "shape": [3], "replica_groups": 2}, "replica groups"),
        ("safetensors", {"name": "__metadata__"}, "keeps that name"),
        ("gguf", {"type": "u32"}, "no such type"),
        ("gguf", blocks([2, 16]), "whole blocks"),
        ("npz", {"type": "bf16", "shape": [2]}, "no such type"),
        ("npz", {"name": "../w"}, "outside its folder"),
        ("npz", {"name": "fine.npy"}, 'take it for tensor "fine"'),
        ("npy", {}, "holds one tensor, not 2"),
    ],
)
def test_the_error_names_the_tensor_that_does_not_fit(target, tensor, cause):
    tensor = f32("odd", 1) | tensor
    message = refused("export", create("m.pop", [f32("fine", 1), tensor]), f"out.{target}")
    assert f'tensor "{tensor["name"]}"' in message and cause in message


@pytest.mark.parametrize("target", LOAD)
def test_tensors_are_written_and_all_else_is_reported(target):
    tensors = [
        f32("w", 1, 2, attributes={"unit": "m"}),
        {"name": "tied", "alias_of": "w", "type": "f32", "shape": [2, 1]},
        f32("replicas", 3, 4, shape=[1], replica_groups=2),
    ]
    code = {"kind": "executable", "name": "net", "file": "manifest.json"}
    notes = poppack("export", create("m.pop", tensors, {"by": "me"}, [code]), "-o", f"m.{target}")
    assert values(f"m.{target}") == {"w": [1, 2], "tied": [[1], [2]], "replicas": [[3], [4]]}
    assert 'no longer tied: tensor "tied"' in notes
    assert 'first dimension: tensor "replicas"' in notes
    assert 'left out sections: executable "net"' in notes
    assert 'left out attributes: "by", "unit" of tensor "w"' in notes


def test_a_fresh_safetensors_file_has_its_metadata_and_aligned_tensors():
    tensors = [{"name": "byte", "type": "u8", "shape": [], "data": b"\1"}, f32("w", 2)]
    pop = create("m.pop", tensors, {"metadata": {"k": '"\n', "n": 1}})
    assert 'not text: "n"' in poppack("export", pop, "-o", "m.safetensors")
    assert safe_open("m.safetensors", "np").metadata() == {"k": '"\n'}
    content = Path("m.safetensors").read_bytes()
    (length,) = struct.unpack_from("<Q", content)
    assert (length + json.loads(content[8 : 8 + length])["w"]["data_offsets"][0]) % 4 == 0


@pytest.mark.parametrize(
    ("tensors", "metadata", "expected"),
    [
        ([f32("a", 5, 6)], "1", {"a": [5, 6]}),
        ([f32("a", 5)], "1", {"a": [5]}),
        ([f32("a", 5, 6, shape=[2, 1])], "1", {"a": [[5], [6]]}),
        ([f32("b", 5)], "1", {"a": [1, 2], "b": [5]}),
        ([], "2", {"a": [1, 2]}),
    ],
)
def test_changes_since_the_import_are_exported(tensors, metadata, expected):
    save_file({"a": np.array([1, 2], "f4")}, "m.safetensors", {"step": "1"})
    later = create("later.pop", tensors, {"metadata": {"step": metadata}})
    both = Path(imported("m.safetensors")).read_bytes() + Path(later).read_bytes()
    Path("both.pop").write_bytes(both)
    poppack("export", "both.pop", "-o", "new.safetensors", "--on-conflict", "last")
    assert values("new.safetensors") == expected
    assert safe_open("new.safetensors", "np").metadata() == {"step": metadata}


def test_a_dropped_tensor_stays_dropped():
    save_file({"a": np.ones(1), "b": np.ones(1)}, "m.safetensors")
    poppack("repack", imported("m.safetensors"), "-o", "less.pop", "--drop", "a")
    assert poppack("export", "less.pop", "-o", "less.safetensors") == ""
    assert values("less.safetensors") == {"b": [1]}


def test_conflicts_and_programs_must_be_settled():
    parts = [create(f"{n}.pop", [f32("w", n)]) for n in (1, 2)]
    Path("both.pop").write_bytes(b"".join(Path(part).read_bytes() for part in parts))
    assert "--on-conflict" in refused("export", "both.pop", "m.npz")
    assert "(replaced)" in poppack("export", "both.pop", "-o", "m.npz", "--on-conflict", "first")
    assert values("m.npz") == {"w": [1]}

    pop = create("m.pop", [f32("w", 1, program="p"), f32("w", 2, program="q")])
    assert "several programs" in refused("export", pop, "q.npz")
    assert 'of program "p"' in poppack("export", pop, "-o", "q.npz", "--program", "q")
    assert values("q.npz") == {"w": [2]}


def test_what_gguf_readers_would_refuse_is_reported():
    one = np.array(1, ml_dtypes.bfloat16)
    save_file({"one": one, "n" * 64: np.ones(1, "f4")}, "m.safetensors")
    notes = poppack("export", imported("m.safetensors"), "-o", "m.gguf")
    assert 'gguf package: tensor "one"' in notes and "ggml will refuse" in notes
    assert gguf_tensors("m.gguf")["one"].tobytes() == one.tobytes()


@pytest.mark.parametrize("target", [*LOAD, "npy"])
def test_a_damaged_payload_is_not_exported(target):
    tensor = f32("w", 1234.5, 6789.5)
    content = Path(create("m.pop", [tensor])).read_bytes()
    Path("m.pop").write_bytes(content.replace(tensor["data"], bytes(8)))
    assert "checksum" in refused("export", "m.pop", f"m.{target}")
