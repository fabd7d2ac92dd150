"""Files that the library wrote in each released format. Never change or remake one: add another.

The conformance suite reads them all. Here they are used as what they are.
"""

import subprocess
from pathlib import Path

import poppack

FIRST = Path(__file__).parent / "1.0"


def test_the_files_and_their_answers_are_unchanged():
    subprocess.run(["sha256sum", "--check", "--quiet", "files.sha256"], cwd=FIRST, check=True)


def test_the_model_still_gathers():
    for name in ("plain.pop", "compressed.pop"):
        device = poppack.Target({"api": "cuda", "arch": "sm_90"}, {"fp8"})
        model = poppack.Model(poppack.Reader(FIRST / name), device=device)
        assert model.executable.load() == b"fp8 code"
        assert model.tensors["tied"].numpy().tolist() == [[0, 1], [2, 3]]


def test_the_pack_still_hits(tmp_path):
    cache = poppack.Cache(tmp_path, version="frozen", search_path=[FIRST / "pack.pop"])
    assert cache.get({"source": "x + 1", "level": 2}).binary == b"compiled"


def test_the_imports_still_give_their_files_back(tmp_path):
    for kind in ("safetensors", "gguf", "npy"):
        command = ["poppack", "export", FIRST / f"{kind}.pop", "-o", tmp_path / f"m.{kind}"]
        subprocess.run(command, check=True)
    subprocess.run(["sha256sum", "--check", FIRST / "exports.sha256"], cwd=tmp_path, check=True)


def test_the_signatures_still_hold():
    folder = FIRST.with_name("signatures-1")
    subprocess.run(["sha256sum", "--check", "--quiet", "files.sha256"], cwd=folder, check=True)
    for name in ("appended.pop", "compressed.pop"):
        poppack.verify(folder / name, trusted_keys=folder / "key.pub")
