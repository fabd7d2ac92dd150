"""Training state: state files, distributed checkpoints, and the frozen samples of both."""

import json
from collections.abc import Iterator

from ..case import Case, errors
from ..materials import FROZEN
from . import checkpoints, state_files


def _frozen() -> Iterator[Case]:
    key = (FROZEN / "training-1/key.pub").read_bytes()
    for name, sample in json.loads((FROZEN / "training.json").read_bytes()).items():
        path, right = FROZEN / name, [sample["answer"]]
        files = {one.name: one.read_bytes() for one in path.iterdir()} if path.is_dir() else None
        data, op = (b"", "checkpoint") if files else (path.read_bytes(), "state")
        name = "frozen-" + name.removesuffix(".pop").replace("/", "-")
        yield Case(name, data, [({"op": op, "keys": []}, right)], folder=files)
        trusting = {"op": op, "keys": [0]}, right if sample["is_signed"] else errors("untrusted")
        yield Case(f"{name}-with-key", data, [trusting], keys=[key], folder=files)


def cases() -> Iterator[Case]:
    yield from state_files.cases()
    yield from checkpoints.cases()
    yield from _frozen()
