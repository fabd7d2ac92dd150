"""Files that the library wrote in format 1.3. Never change or remake one: add another."""

import hashlib
import subprocess
from pathlib import Path

import poppack

FOLDER = Path(__file__).parent / "1.3"


def kernel(number):
    """Those of one parity are near copies."""
    code = hashlib.shake_128(bytes([number % 2])).digest(1500)
    return code[: 100 * number] + f"kernel {number}".encode() + code[100 * number :]


def test_the_files_and_their_answers_are_unchanged():
    subprocess.run(["sha256sum", "--check", "--quiet", "files.sha256"], cwd=FOLDER, check=True)


def test_the_libraries_still_give_their_kernels():
    signed = poppack.Reader(FOLDER / "signed.pop", trusted_keys=FOLDER / "key.pub")
    for reader in (poppack.Reader(FOLDER / "library.pop"), signed):
        assert [reader.executable(f"k{i}").load() for i in range(6)] == list(map(kernel, range(6)))
        assert reader.executable("k5").stored_size < 100


def test_the_pack_still_hits(tmp_path):
    cache = poppack.Cache(tmp_path, version="frozen", search_path=[FOLDER / "pack.pop"])
    assert [cache.get({"kernel": i}).binary for i in range(6)] == list(map(kernel, range(6)))
