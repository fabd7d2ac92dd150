import json
import struct
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors
from convert_support import (
    attributes_of,
    check_every_cut,
    described,
    imported,
    noise,
    payload,
    poppack,
    random_array,
    refusal_of,
    refused,
    round_trip,
    run,
    safetensors_bytes,
    tensors_of,
)
from safetensors.numpy import load_file, save, save_file

# The name in Poppack, and the bits.
DTYPES = {
    "BOOL": ("bool", 8),
    **{f"{kind}{n}": (f"{kind.lower()}{n}", n) for kind in "IU" for n in (8, 16, 32, 64)},
    **{f"F{n}": (f"f{n}", n) for n in (16, 32, 64)},
    "BF16": ("bf16", 16),
    "C64": ("c64", 64),
    "F8_E4M3": ("f8e4m3fn", 8),
    "F8_E4M3FNUZ": ("f8e4m3fnuz", 8),
    "F8_E5M2": ("f8e5m2", 8),
    "F8_E5M2FNUZ": ("f8e5m2fnuz", 8),
    "F8_E8M0": ("f8e8m0fnu", 8),
    "F6_E2M3": ("f6e2m3fn", 6),
    "F6_E3M2": ("f6e3m2fn", 6),
    "F4": ("f4e2m1fn", 4),
}


def entry(dtype="U8", shape=(2,), offsets=(0, 2)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def officially_read(path):
    return dict(safetensors.deserialize(Path(path).read_bytes()))


def test_all_22_dtypes_with_the_kept_header_and_a_fresh_one():
    header, data = {}, b""
    for dtype, (_, bits) in DTYPES.items():
        header[dtype] = entry(dtype, (2, 4), (len(data), len(data) + bits))
        data += bytes([0, 1] * 4) if dtype == "BOOL" else noise(bits, seed=len(data))
    Path("all.safetensors").write_bytes(safetensors_bytes(header, data))
    expected = officially_read("all.safetensors")
    assert len(expected) == 22

    pop = round_trip("all.safetensors")
    for name, tensor in tensors_of(pop).items():
        assert (tensor["type"], tensor["shape"]) == (DTYPES[name][0], [2, 4])
        assert payload(pop, name) == expected[name]["data"]
    poppack("repack", pop, "-o", "bare.pop", "--drop-kind", "opaque")
    assert poppack("export", "bare.pop", "-o", "fresh.safetensors") == ""
    assert officially_read("fresh.safetensors") == expected


def test_what_the_official_package_saves():
    arrays = {
        "scalar": np.array(3, "i8"),
        "empty": np.zeros((0, 3), "f4"),
        "": random_array(ml_dtypes.bfloat16, (3,)),
        'é/"\x1b\n': random_array("f2", (2, 3)),
        "chunks": random_array("f4", (1500, 1501)),
    }
    metadata = {"format": "pt", "note": "☃\n"}
    save_file(arrays, "m.safetensors", metadata)
    pop = round_trip("m.safetensors")
    assert attributes_of(pop) == {"metadata": metadata}
    assert {n: t["shape"] for n, t in tensors_of(pop).items()} == {
        n: list(a.shape) for n, a in arrays.items()
    }
    assert payload(pop, "chunks") == arrays["chunks"].tobytes()


def test_f8_e4m3_is_the_type_without_infinities():
    save_file({"w": np.array([448, -448], ml_dtypes.float8_e4m3fn)}, "m.safetensors")
    assert b"-448" in run("popinspect", "values", imported("m.safetensors"), "w").stdout


@pytest.mark.parametrize(
    "template",
    [
        b"{%s}",
        b"{%s}" + b" " * 1001,
        b" \n{ %s }\n",
        b'{%s,"__metadata__":null}',
        b'{"__metadata__":{},%s}',
        b'{"none":{"dtype":"U8","shape":[0],"data_offsets":[2,2],"more":[1]},%s}',
    ],
    ids=range(6),
)
def test_headers_as_other_writers_make_them(template):
    tensor = b'"\\u0077":{"data_offsets":[0,2],"shape":[2],"dtype":"U8"}'
    Path("m.safetensors").write_bytes(safetensors_bytes(template % tensor, b"ab"))
    assert officially_read("m.safetensors")["w"]["data"] == b"ab"
    assert payload(round_trip("m.safetensors"), "w") == b"ab"


def test_a_header_length_that_looks_like_json():
    header = json.dumps({"w": entry()}).encode().ljust(ord("{"))
    Path("m.safetensors").write_bytes(safetensors_bytes(header, b"ab"))
    assert payload(round_trip("m.safetensors"), "w") == b"ab"


def test_no_tensors():
    save_file({}, "m.safetensors")
    assert tensors_of(round_trip("m.safetensors")) == {}


def test_cut_at_every_length():
    check_every_cut(save({"a": np.ones(2, "f4"), "b": np.ones(3, "u1")}, {"k": "v"}))


@pytest.mark.parametrize(
    ("header", "data", "cause"),
    [
        ({"w": entry("F128")}, b"ab", 'tensor "w": its dtype "F128" is unknown'),
        ({"w": entry(shape=(3,))}, b"ab", "takes 3 bytes, but its data_offsets span 2"),
        ({"w": entry(shape=(-2,))}, b"ab", '"shape", a list of whole numbers'),
        ({"w": entry(shape=(2**40, 2**40))}, b"ab", "does not fit in 64 bits"),
        ({"w": entry(shape=[1] * 65, offsets=(0, 1))}, b"a", "65 dimensions"),
        ({"w": entry(offsets=(2, 0))}, b"ab", "not a start and an end"),
        ({"w": entry(offsets=(2**64 - 3, 2**64 - 1))}, b"ab", "truncated"),
        ({"w": entry("F4", (3,))}, b"ab", "does not end on a byte"),
        ({"w": 7}, b"", '"dtype", a string'),
        ({"v": entry(), "w": entry(offsets=(1, 3))}, b"abc", '"w" overlaps tensor "v"'),
        ({"w": entry(offsets=(1, 3))}, b"abc", "1 bytes among the tensors"),
        ({"w": entry()}, b"abcd", "2 bytes after the tensors"),
        ({"__metadata__": {"n": 1}}, b"", '"n" in __metadata__ is not a string'),
        ({"\x1b[2J": entry("?")}, b"ab", r'"\x1b[2J"'),
        (b'{"w":{},"w":{}}', b"", 'the key "w" twice'),
        (b'{"w\xff":{}}', b"", "not valid JSON"),
        (b'{"w":1e999}', b"", "not valid JSON"),
        (b'{"w":' + b"[" * 100, b"", "nested more than 64"),
    ],
)
def test_malformed(header, data, cause):
    assert cause in refusal_of(safetensors_bytes(header, data))


def test_a_header_length_past_the_limit():
    assert "over the limit" in refusal_of(struct.pack("<Q", 2**63) + b'{"w":{}}')


SHARDS = {
    "one.safetensors": {"a": random_array("f4", (2, 3)), "b": random_array("i8", (2,))},
    "sub/two.safetensors": {"c": random_array("f2", (5,))},
}


def write_sharded(**changes):
    Path("model/sub").mkdir(parents=True)
    for shard, arrays in SHARDS.items():
        save_file(arrays, f"model/{shard}", {"format": "pt"})
    weights = {name: shard for shard, arrays in SHARDS.items() for name in arrays} | changes
    index = {"metadata": {"total_size": 50, "epoch": 3}, "weight_map": weights}
    Path("model/index.json").write_text(json.dumps(index, indent=2))
    return "model/index.json"


def test_shards_become_one_model_even_through_the_links_of_a_hub_cache():
    Path("models--me--net/blobs").mkdir(parents=True)
    Path("models--me--net/snapshots").mkdir()
    index = Path(write_sharded()).name
    snapshot = Path("model").rename("models--me--net/snapshots/abc")
    for number, path in enumerate([index := snapshot / index, snapshot / "one.safetensors"]):
        path.rename(f"models--me--net/blobs/{number}")
        path.symlink_to(f"../../blobs/{number}")
    pop = imported(index)
    assert attributes_of(pop) == {"metadata": {"format": "pt", "epoch": "3"}}
    assert poppack("export", pop, "-o", "whole.safetensors") == ""
    expected = SHARDS["one.safetensors"] | SHARDS["sub/two.safetensors"]
    assert described(load_file("whole.safetensors")) == described(expected)


def test_a_shard_that_is_a_link_to_another_folder_is_refused():
    index = write_sharded()
    shard = Path("model/one.safetensors")
    shard.symlink_to(".." / shard.rename("private"))
    assert "outside the folder" in poppack("import", index, "-o", "m.pop", status=1)


def test_the_index_chooses_between_shards():
    index = write_sharded(b="three.safetensors")
    save_file({"b": np.array([7], "u1")}, "model/three.safetensors", {"format": "np"})
    notes = poppack("import", index, "-o", "m.pop")
    assert 'tensor "b" of model/one' in notes and '"format" of model/three' in notes
    assert payload("m.pop", "b") == b"\7"


@pytest.mark.parametrize("name", ["../out", "sub/../../out", "{cwd}/out", "", "one.safetensors\0"])
def test_shard_names_stay_in_the_folder(name):
    save_file({"d": np.ones(1)}, "out")
    index = write_sharded(d=name.format(cwd=Path.cwd()))
    assert "not a file within the index's folder" in refused("import", index, "m.pop")


@pytest.mark.parametrize(
    ("shard", "cause"),
    [
        ("gone.safetensors", "model/gone.safetensors: cannot open"),
        ("one.safetensors", 'tensor "d" is not in its shard'),
        ("index.json", "this shard is not a safetensors file"),
        ("sub", "not a regular file"),
        (1, "not a string"),
    ],
)
def test_an_index_that_is_wrong(shard, cause):
    assert cause in refused("import", write_sharded(d=shard), "m.pop")


def test_a_cut_index():
    check_every_cut(b'{"weight_map": {"a": "one.safetensors"}}')
