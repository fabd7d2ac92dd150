"""Saving and loading training state, against a copy and against PyTorch's own storage."""

from pathlib import Path
from typing import Any

import weights
from compare import Cache, compare
from results import Results
from worker import Contender

_TURNS = 11


def stall(folder: Path) -> Results:
    files = weights.Files(weights.gibibyte(), folder)
    source = files.path("poppack.numpy")
    ours = Contender("training_contenders.start_save", source, {"path": str(folder / "state.pop")})
    copy = Contender("training_contenders.clone", source)
    huge = copy._replace(environment={"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"})
    pairs = {"python/training/stall": (ours, copy), "python/training/stall_huge": (ours, huge)}
    return compare(pairs, files.tensors, _TURNS)


def _on_ranks(name: str, folder: Path, job: str, cache: Cache | None, **options: Any) -> Results:
    files = weights.Files(weights.gibibyte(), folder)
    ours, theirs = (
        Contender(
            f"training_contenders.{job}_on_ranks",
            files.path("poppack.numpy"),
            {"module": module, "folder": str(folder / module), **options},
        )
        for module in ("poppack", "torch")
    )
    return compare({f"python/training/{name}": (ours, theirs)}, files.tensors, _TURNS, cache)


def save(folder: Path) -> Results:
    return _on_ranks("save", folder, "save", None, sync=False)


def save_synced(folder: Path) -> Results:
    return _on_ranks("save_synced", folder, "save", None, sync=True)


def load(folder: Path) -> Results:
    return _on_ranks("load", folder, "load", "warm", axis=0)


def load_resharded(folder: Path) -> Results:
    return _on_ranks("load_resharded", folder, "load", "warm", axis=1)
