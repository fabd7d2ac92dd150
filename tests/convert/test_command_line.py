import os
import pickle
import pty
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from convert_support import (
    create,
    f32,
    imported,
    poppack,
    refusal_of,
    refused,
    run,
    tensors_of,
    write_gguf,
)
from safetensors.numpy import save_file

FORMATS = ["safetensors", "gguf", "npy", "npz"]


def sample(extension):
    path, array = Path(f"in.{extension}"), np.arange(3, dtype="f4")
    {
        "safetensors": lambda: save_file({"arr_0": array}, path),
        "gguf": lambda: write_gguf(path, {"arr_0": array}),
        "npy": lambda: np.save(path, array),
        "npz": lambda: np.savez(path, array),
    }[extension]()
    return path


@pytest.mark.parametrize("extension", FORMATS)
def test_content_decides_the_input_and_any_letter_case_the_output(extension):
    misnamed = "arr_0.GGUF" if extension == "npy" else "arr_0.NPY"
    pop = imported(sample(extension).rename(misnamed))
    assert list(tensors_of(pop)) == ["arr_0"]
    poppack("export", pop, "-o", f"upper.{extension.upper()}")
    poppack("export", pop, "-o", "flag.bin", "--format", extension)
    assert Path(f"upper.{extension.upper()}").read_bytes() == Path("flag.bin").read_bytes()


@pytest.mark.parametrize("extension", FORMATS)
def test_pipes_give_what_files_do(extension):
    path = sample(extension).rename(f"arr_0.{extension}")
    piped = run("poppack", "import", "-", "-o", "-", stdin=path.read_bytes()).stdout
    assert piped == Path(imported(path)).read_bytes()
    poppack("export", "imported.pop", "-o", f"out.{extension}")
    back = run("poppack", "export", "-", "-o", "-", "--format", extension, stdin=piped).stdout
    assert back == Path(f"out.{extension}").read_bytes()


def test_compress():
    np.save("w.npy", np.zeros(100_000))
    assert tensors_of(imported("w.npy"))["w"]["layout"] == "contiguous"
    assert tensors_of(imported("w.npy", "--compress"))["w"]["stored_size"] < 1000


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html>", "an HTML page"),
        (pickle.dumps({"w": [1.0]}), "a pickle"),
        (b'{"hidden_size": 384}', 'no "weight_map"'),
        (b"plain text, of no format", "not a safetensors, GGUF, ONNX, .npy or .npz file"),
    ],
)
def test_other_files_are_named(content, cause):
    assert cause in refusal_of(content)


def test_other_mistakes():
    pop = create("m.pop", [f32("w", 1)])
    assert "a Poppack file already" in refused("import", pop, "out.pop")
    assert "it is a folder" in refused("import", ".", "out.pop")
    assert "No such file" in refused("import", "gone", "out.pop")
    assert "not a safetensors" in refused("import", "/dev/zero", "out.pop")
    assert "only the array of a .npy" in refused("import", sample("npz"), "out.pop", "--name", "w")
    assert "looks like a GGUF file" in refused("export", sample("gguf"), "out.npz")
    assert 'no tensor "v"' in refused("export", pop, "out.npz", "--tensor", "v")
    assert "/dev/full: cannot write" in refused("export", pop, "/dev/full", "--format", "npy")
    piped = run("poppack", "import", "-", "-o", "out.pop", stdin=b'{"weight_map": {}}', status=1)
    assert b"by its path" in piped.stderr
    assert "--format takes" in poppack("export", pop, "-o", "-", status=2)
    assert "--format takes" in poppack("export", pop, "-o", "m.npy", "--format", "tflite", status=2)
    assert "another format" in poppack("import", "in.npz", "-o", "out.npz", status=2)


def test_a_failure_keeps_the_old_output():
    Path("cut").write_bytes(sample("npy").read_bytes()[:-1])
    Path("old.pop").write_text("old")
    refused("import", "cut", "old.pop")
    assert Path("old.pop").read_text() == "old"


def test_a_terminal_gets_a_progress_bar():
    content = sample("npy").read_bytes()
    ours, theirs = pty.openpty()
    command = ["poppack", "import", "-", "-o", "m.pop"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=theirs) as process:
        os.close(theirs)
        # More than a pipe holds, so the tool has started. It draws only if the work lasts.
        process.stdin.write(content + bytes(200_000))
        process.stdin.flush()
        time.sleep(0.4)
    assert b"importing" in os.read(ours, 4096)
    os.close(ours)


def peak_memory(*arguments):
    """From a small process, because a child starts with the peak of its parent."""
    script = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(run(sys.executable, "-c", script, "poppack", *arguments).stdout) * 1024


def test_memory_is_bounded(monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "quarantine_size_mb=1")
    array = np.lib.format.open_memmap("w.npy", "w+", ">c16", (4000, 4000), fortran_order=True)
    limit = array.nbytes * 0.6
    assert peak_memory("import", "w.npy", "-o", "w.pop", "--compress", "--threads", 2) < limit
    for target in ("npy", "npz"):
        assert peak_memory("export", "w.pop", "-o", "/dev/null", "--format", target) < limit


def test_the_output_may_not_be_the_input():
    source = sample("npz").rename("arrays")
    pop = Path(imported(source))
    Path("link.npz").symlink_to(pop)
    before = source.read_bytes(), pop.read_bytes()
    assert "input itself" in poppack("import", source, "-o", "./arrays", status=2)
    assert "input itself" in poppack("export", pop, "-o", "link.npz", status=2)
    assert (source.read_bytes(), pop.read_bytes()) == before


def test_a_lone_shard_is_imported_with_a_warning():
    shard = sample("safetensors").rename("model-00002-of-00003.safetensors")
    assert "index JSON" in poppack("import", shard, "-o", "part.pop")
    whole = shard.rename("model-00001-of-00001.safetensors")
    assert tensors_of(imported(whole)) == tensors_of("part.pop")
