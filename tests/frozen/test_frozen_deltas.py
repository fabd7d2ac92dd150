"""Deltas that the library wrote in format 1.1. Never change or remake one: add another."""

import subprocess
from pathlib import Path

import poppack


def test_the_deltas_still_give_their_files_back(tmp_path):
    folder = Path(__file__).parent / "1.1"
    subprocess.run(["sha256sum", "--check", "--quiet", "files.sha256"], cwd=folder, check=True)
    bases, key = [folder / "base.pop", folder / "delta.pop"], folder / "key.pub"
    poppack.verify(folder / "delta.pop", base=bases[0], trusted_keys=key)
    poppack.apply_delta(
        folder / "chained.pop", tmp_path / "whole.pop", base=bases, trusted_keys=key
    )
    poppack.verify(tmp_path / "whole.pop", trusted_keys=key)
    reader = poppack.Reader(folder / "delta.pop")
    held = poppack.Reader(bases[0]).tensor("f32").load()
    reader.update_in_place([(reader.tensor("f32"), held)])
    assert held == poppack.Reader(folder / "delta.pop", base=bases[0]).tensor("f32").load()
