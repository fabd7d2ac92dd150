import ctypes
import io
import json
import os
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from python_support import damage, fails, shell

import poppack
from poppack.numpy import load_file, save_file

A, B = np.arange(1000, dtype=np.float32), np.arange(7, dtype=np.int8)
CONFIG = {"config.json": b'{"a": 1}\r\n', "chat_template.jinja": "é".encode(), "1_Pool/empty": b""}
SHARDED = {
    "model-00001-of-00002.safetensors": safetensors.numpy.save({"a": A}, {"format": "pt"}),
    "model-00002-of-00002.safetensors": safetensors.numpy.save({"b": B}, {"format": "np"}),
    "model.safetensors.index.json": json.dumps(
        {
            "weight_map": {
                name: f"model-0000{n}-of-00002.safetensors" for n, name in enumerate("ab", 1)
            }
        }
    ).encode(),
}
SINGLE = {"model.safetensors": safetensors.numpy.save({"a": A, "b": B})}


def make(files, folder="model"):
    for name, data in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(data)


def contents(folder):
    paths = [path for path in Path(folder).rglob("*") if path.is_file()]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.mark.parametrize(
    "weights",
    [
        SINGLE,
        {"best-of-n.safetensors": SINGLE["model.safetensors"]},
        SHARDED,
        SHARDED | {"model-00002-of-00002.safetensors": safetensors.numpy.save({"a": -A, "b": B})},
        SINGLE
        | {"pytorch_model.bin": b"old", "vae/model.safetensors": SINGLE["model.safetensors"]},
    ],
)
def test_a_folder_comes_back_byte_for_byte_and_its_weights_are_tensors(weights):
    make(files := weights | CONFIG)
    assert (
        shell("poppack import model/ -o m.pop --compress 2>&1; poppack export m.pop -o back/ 2>&1")
        == ""
    )
    assert contents("back") == files
    loaded = load_file("m.pop")
    assert loaded.keys() == {"a", "b"} and np.array_equal(loaded["a"], A)


def snapshot_of(files, repository="hub/models--me--net"):
    snapshot = Path(repository, "snapshots/abc")
    for number, (name, data) in enumerate(files.items()):
        make({f"{number:040}": data}, f"{repository}/blobs")
        (link := snapshot / name).parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(os.path.relpath(f"{repository}/blobs/{number:040}", link.parent))
    return snapshot


def test_a_snapshot_of_the_hubs_cache_is_imported_and_signed_in_one_step():
    snapshot = snapshot_of(files := SHARDED | CONFIG)
    make({".huggingface-shared-blobs": b"1", "ff/ff00": b"shared"}, "hub/blobs")
    Path("hub/models--me--net/blobs/big").symlink_to("../../blobs/ff/ff00")
    (snapshot / "big").symlink_to("../../blobs/big")
    Path("latest").symlink_to(snapshot)
    poppack.import_folder("latest", "m.pop")
    poppack.generate_key("key")
    with fails("UNTRUSTED"):
        poppack.export_folder("m.pop", "back", trusted_keys="key.pub")
    poppack.import_folder(snapshot, "m.pop", private_key="key")
    poppack.export_folder("m.pop", "back", trusted_keys="key.pub", sync=True)
    assert contents("back") == files | {"big": b"shared"}


def test_hidden_files_are_left_out_and_named(caplog):
    make(files := SINGLE | CONFIG)
    make(dict.fromkeys([".env", ".git/config", "1_Pool/.netrc", "earlier.pop"], b"hush"))
    Path("model/.dangling").symlink_to("/absent")
    poppack.import_folder("model", "m.pop")
    named = '".dangling", ".env", ".git/", "1_Pool/.netrc", "earlier.pop"'
    assert named in caplog.text and named in shell("poppack import model -o tool.pop 2>&1")
    assert b"hush" not in Path("m.pop").read_bytes() + Path("tool.pop").read_bytes()
    poppack.export_folder("m.pop", "back")
    assert contents("back") == files


def test_hidden_files_that_a_file_holds_are_exported():
    files = {".gitattributes": b"*", ".config/a": b"b"}
    with poppack.Writer("m.pop") as out:
        for name, data in files.items():
            out.add_opaque(name, data, format="file")
    poppack.export_folder("m.pop", "back")
    assert contents("back") == files


def test_links_within_the_folder_are_followed():
    make(files := SINGLE | CONFIG)
    Path("model/same.json").symlink_to(Path("model/config.json").absolute())
    Path("model/pool").symlink_to("../model/1_Pool")
    poppack.import_folder("model", "m.pop")
    poppack.export_folder("m.pop", "back")
    assert contents("back") == files | {"same.json": files["config.json"], "pool/empty": b""}


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("notes", "../model2/key"),
        ("notes", "../model2"),
        ("notes", ".env"),
        ("notes", ".git"),
        ("notes", "../hub/models--me--net/snapshots/abc/key"),
        ("model-00002-of-00002.safetensors", "../model2/key"),
    ],
)
def test_a_link_to_what_is_outside_or_hidden_is_refused(name, target):
    private = {"key": SHARDED["model-00002-of-00002.safetensors"]}
    make(SHARDED | CONFIG | {".env": b"hush", ".git/config": b"hush"})
    make(private, "model2")
    snapshot_of(private)
    Path("model", name).unlink(missing_ok=True)
    Path("model", name).symlink_to(target)
    with fails("UNSUPPORTED", f"{name}: it leads to .* (outside|hidden in) the folder"):
        poppack.import_folder("model", "m.pop")
    assert "it leads to" in shell("poppack import model -o m.pop", status=1)
    assert not Path("m.pop").exists()


@pytest.mark.parametrize("trick", ["blob", "blobs", "beside", "other", "unmarked"])
def test_a_folder_that_imitates_the_hubs_cache_reaches_no_other_file(trick):
    snapshot = snapshot_of(SINGLE)
    blobs = snapshot.parents[1] / "blobs"
    places = {"other": "hub/models--me--other/blobs", "unmarked": "hub/blobs/ke"}
    make({"key": b"hush"}, home := Path(places.get(trick, "home")).absolute())
    if trick == "blob":
        (blobs / "key").symlink_to(home / "key")
    elif trick == "blobs":
        blobs.rename(home / "blobs")
        blobs.symlink_to(home / "blobs")
        (home / "key").rename(blobs / "key")
    (snapshot / "notes").symlink_to("../../blobs/key" if "blob" in trick else home / "key")
    with fails("UNSUPPORTED", "outside the folder"):
        poppack.import_folder(snapshot, "m.pop")


def test_an_export_shows_its_files_only_when_all_are_complete_and_keeps_the_folders_mode():
    make(files := SINGLE | CONFIG | {"z/last": b"the last file"})
    poppack.import_folder("model", "m.pop")
    Path("back").mkdir()
    Path("back").chmod(0o750)
    seen = []

    class Watched(io.BytesIO):
        def read(self, size):
            seen.append({path.name: path.stat().st_mode & 0o777 for path in Path("back").iterdir()})
            return super().read(size)

    poppack.export_folder(Watched(Path("m.pop").read_bytes()), "back")
    assert seen[-1] == {"poppack-unfinished-export": 0o700}
    assert contents("back") == files and Path("back").stat().st_mode & 0o777 == 0o750
    assert sorted(os.listdir("back")) == sorted(os.listdir("model"))


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_an_export_moves_no_folder_and_moves_the_configuration_last():
    more = {"a/config.json": b"{}", "a/b/c": b"c", "adapter_config.json": b"{}", "z": b"z"}
    make(files := SINGLE | CONFIG | more)
    poppack.import_folder("model", "m.pop")
    Path("back").mkdir()
    libc, moved_to = ctypes.CDLL(None), 0x80
    with open(libc.inotify_init1(os.O_NONBLOCK), "rb", buffering=0) as watcher:
        assert libc.inotify_add_watch(watcher.fileno(), b"back", moved_to) >= 0
        poppack.export_folder("m.pop", "back")
        events = io.BytesIO(watcher.read())
    moved = []
    while event := events.read(16):
        moved.append(events.read(struct.unpack("4I", event)[3]).rstrip(b"\0").decode())
    assert sorted(moved) == sorted(name for name in files if "/" not in name)
    assert moved[-2:] == ["adapter_config.json", "config.json"]
    assert contents("back") == files and sorted(os.listdir("back")) == sorted(os.listdir("model"))


def test_a_folder_without_safetensors_is_kept_as_it_is():
    make(files := CONFIG | {"pytorch_model.bin": b"old"})
    assert "stored as they are" in shell(
        "poppack import model -o m.pop 2>&1; mkdir back; poppack export m.pop -o back"
    )
    assert contents("back") == files


def test_tensors_of_no_folder_become_the_usual_file():
    save_file({"a": A}, "m.pop")
    poppack.export_folder("m.pop", "back")
    assert contents("back") == {"model.safetensors": safetensors.numpy.save({"a": A})}


def test_a_failed_export_leaves_nothing_and_replaces_nothing():
    make(SINGLE | CONFIG | {"z/last": b"the last file"})
    poppack.import_folder("model", "m.pop")
    with fails("IO", "not empty"):
        poppack.export_folder("m.pop", "model")
    damage("m.pop", b"the last file")
    with fails("CORRUPT"):
        poppack.export_folder("m.pop", "back")
    assert not Path("back").exists()


@pytest.mark.parametrize("name", ["../out", "a/../../out", "/out", "a/", "."])
def test_no_name_leads_out_of_the_folder(name):
    with poppack.Writer("m.pop") as out:
        out.add_opaque(name, b"", format="file")
    with fails("CORRUPT", "not a file within a folder"):
        poppack.export_folder("m.pop", "back")


def test_mistakes_are_named():
    with pytest.raises(FileNotFoundError):
        poppack.import_folder("gone", "m.pop")
    make(SHARDED | CONFIG)
    with fails("INVALID_ARGUMENT", "own files"):
        poppack.import_folder("model", "model/config.json")
    assert "own files" in shell("poppack import model -o model/config.json", status=2)
    Path("model/loop").symlink_to(".")
    with fails("UNSUPPORTED", "loop: it is a link to a folder that holds it"):
        poppack.import_folder("model", "m.pop")
    Path("model/loop").unlink()
    poppack.import_folder("model", "m.pop")
    with poppack.Writer.append("m.pop") as out:
        out.add_tensor("b", A)
    assert "cannot be rebuilt" in shell(
        "poppack export m.pop -o back/ --on-conflict last", status=1
    )
    Path("model/model-00002-of-00002.safetensors").unlink()
    with pytest.raises(FileNotFoundError, match="00002-of"):
        poppack.import_folder("model", "m.pop")


def test_a_maze_of_links_is_refused_quickly():
    for level in range(31):
        os.makedirs(f"maze/{level}")
    for level in range(30):
        for name in "ab":
            os.symlink(f"../{level + 1}", f"maze/{level}/{name}")
    with fails("LIMIT_EXCEEDED", "in over 256 ways"):
        poppack.import_folder("maze", "maze.pop")
