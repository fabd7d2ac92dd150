"""Memory, requests and descriptors of the tools, for counts far above the usual ones."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import servers

import poppack
from poppack.numpy import load_file, save_file


def peak_kib(sh, line):
    return int(sh(f"/usr/bin/time -f %M {line} > /dev/null"))


def test_json_takes_no_more_memory_than_a_plain_listing(sh):
    save_file({f"layers.{i}.w": np.zeros(1) for i in range(20_000)}, "m.pop")
    assert peak_kib(sh, "popinspect --json m.pop") <= peak_kib(sh, "popinspect m.pop")


@pytest.mark.parametrize("flags", ["", "--kind feed"])
def test_json_is_laid_out_as_one_indented_object(sh, flags):
    save_file({"line\nbreak": np.zeros(1), "b": np.zeros((2, 0))}, "m.pop", metadata={"a": "b"})
    for text in sh(f"popinspect --json {flags} m.pop"), sh("popcache list --json --dir none"):
        assert text == json.dumps(json.loads(text), indent=2, sort_keys=True) + "\n"


def test_small_segments_take_less_memory_than_their_file(sh):
    sh("poppack create one.pop --opaque a=/dev/null")
    Path("m.pop").write_bytes(Path("one.pop").read_bytes() * 10_000)
    added = peak_kib(sh, "popinspect m.pop") - peak_kib(sh, "popinspect one.pop")
    assert added * 1024 < os.path.getsize("m.pop")


def test_more_shards_and_inputs_than_open_files(sh):
    tensors = {f"t{i}": np.full(2, i) for i in range(200)}
    for name, tensor in tensors.items():
        safetensors.numpy.save_file({name: tensor}, f"{name}.safetensors")
        save_file({name: tensor}, f"{name}.pop")
    index = {"weight_map": {name: f"{name}.safetensors" for name in tensors}}
    Path("index.json").write_text(json.dumps(index))
    sh("ulimit -n 64; poppack import index.json -o imported")
    sh("ulimit -Sn 64; poppack merge *.pop -o merged")
    for result in "imported", "merged":
        np.testing.assert_equal(load_file(result), tensors)


def test_variants_keep_their_hash_through_append_unpack_and_merge(sh):
    for batch in "ab":
        variants = [
            {"kind": "executable", "name": "net", "file": batch, "target": f"arch={batch}{i}"}
            for i in range(300)
        ]
        Path(batch).write_text(json.dumps({"sections": variants}))
    sh("poppack create m.pop --manifest a")
    first = poppack.check_file_for_valid_executable("m.pop")
    sh("poppack append m.pop --manifest b; cat m.pop m.pop > twice.pop")
    sh("popinspect unpack twice.pop -o parts && poppack merge twice.pop -o merged.pop")
    assert len(os.listdir("parts")) == 601
    assert poppack.check_file_for_valid_executable("merged.pop") == first is not None


@pytest.mark.parametrize(
    "line",
    [
        "popinspect unpack {} -o out",
        "poppack export {} -o out --format safetensors",
        "poppack export {} -o out --format gguf",
        "poppack export {} -o out --format npz",
        "poppack repack {} -o out",
    ],
)
def test_small_sections_come_from_a_server_together(sh, tmp_path, line):
    # One is large, and most have an equal one before them.
    tensors = {f"t{i}": np.full(1000 + (i == 500) * 900_000, i % 700, "f4") for i in range(3000)}
    with servers.nginx(tmp_path) as server:
        save_file(tensors, "files/m.pop")
        sh(line.format("files/m.pop") + " && mv out expected")
        sh(line.format(server["HTTP_URL"] + "/m.pop") + " && diff -r expected out")
        requests = [entry.split("|") for entry in Path(server["HTTP_LOG"]).read_text().splitlines()]
    assert len(requests) <= 20
    assert sum(int(fields[4]) for fields in requests) < 1.2 * os.path.getsize("files/m.pop")
