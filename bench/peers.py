"""The Python package against safetensors and ZipNN. Results have the form of poppack_bench's."""

import os
import statistics
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import ml_dtypes
import numpy as np
import safetensors.numpy

import contenders
import poppack.numpy
import real_weights

# The counters of each benchmark, by its name.
Results = dict[str, dict[str, float]]

_HUGE_PAGES = "glibc.malloc.hugetlb=1"


class Contender(NamedTuple):
    """A function of contenders.py, and its arguments."""

    call: tuple[str | Path, ...]
    tunables: str = ""


def _start(contender: Contender) -> subprocess.Popen[str]:
    return subprocess.Popen(
        [sys.executable, contenders.__file__, *contender.call],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"GLIBC_TUNABLES": contender.tunables},
    )


def _turn(worker: subprocess.Popen[str]) -> tuple[float, str]:
    assert worker.stdin and worker.stdout
    # A virtual machine may hand idle memory back to its host, and is then slow to touch it.
    np.ones(2560 << 20, np.uint8)
    print(file=worker.stdin, flush=True)
    seconds, value = worker.stdout.readline().split()
    return float(seconds), value


def _compare(ours: Contender, others: dict[str, Contender], turns: int = 15) -> Results:
    with ExitStack() as stack:
        workers = [stack.enter_context(_start(one)) for one in (ours, *others.values())]
        rounds = []
        for turn in range(turns + 1):
            step = -1 if turn % 2 else 1
            rounds.append([_turn(worker) for worker in workers[::step]][::step])
    if len({value for each in rounds for _, value in each}) != 1:
        raise SystemExit(f"the contenders of {list(others)} gave different values")
    mine, *theirs = ([each[i][0] for each in rounds[1:]] for i in range(len(workers)))
    results = {}
    for name, times in zip(others, theirs, strict=True):
        low, _, high = statistics.quantiles(a / b for a, b in zip(mine, times, strict=True))
        ours_ms, other_ms = 1000 * statistics.median(mine), 1000 * statistics.median(times)
        results[name] = {"ours_ms": ours_ms, "other_ms": other_ms, "ratio": ours_ms / other_ms}
        results[name] |= {"ratio_q1": low, "ratio_q3": high}
    return results


def _save_both(tensors: dict[str, np.ndarray], folder: Path) -> tuple[Path, Path]:
    poppack.numpy.save_file(tensors, folder / "ours")
    safetensors.numpy.save_file(tensors, folder / "theirs")
    os.sync()
    return folder / "ours", folder / "theirs"


def load(folder: Path) -> Results:
    ours, theirs = _save_both(contenders.gibibyte(), folder)

    def loading(path: Path, module: str, backend: str, tunables: str = "") -> Contender:
        return Contender(("load_and_touch", path, module, backend), tunables)

    results = _compare(
        loading(ours, "poppack.numpy", "pread"),
        {
            "python/numpy": loading(theirs, "safetensors.numpy", "mmap"),
            "python/numpy_huge": loading(theirs, "safetensors.numpy", "mmap", _HUGE_PAGES),
        },
    )
    mapping = loading(theirs, "safetensors.torch", "mmap")
    results |= _compare(
        loading(ours, "poppack.torch", "pread"),
        {
            "python/torch": mapping,
            "python/torch_pread": loading(theirs, "safetensors.torch", "pread"),
        },
    )
    return results | _compare(
        loading(ours, "poppack.torch", "mmap"), {"python/torch_mmap": mapping}
    )


def gpu(folder: Path) -> Results:
    import torch

    if not torch.cuda.is_available():
        print("There is no GPU, so its rows are left out.")
        return {}
    ours, theirs = _save_both(contenders.gibibyte(), folder)
    return _compare(
        Contender(("load_to_gpu", ours, "poppack.torch")),
        {
            "python/gpu": Contender(("load_to_gpu", theirs, "safetensors.torch")),
            "python/gpu_pinned": Contender(("copy_pinned_to_gpu",)),
        },
    )


def save(folder: Path) -> Results:
    return _compare(
        Contender(("save", folder / "ours", "poppack.numpy")),
        {"python/save": Contender(("save", folder / "theirs", "safetensors.numpy"))},
    )


def fetch_one(folder: Path) -> Results:
    names = [f"model.layers.{i}.mlp.weight" for i in range(100_000)]
    tensors = {name: np.full((8, 8), i, np.float32) for i, name in enumerate(names)}
    ours, theirs = _save_both(tensors, folder)
    return _compare(
        Contender(("fetch_one", ours, "poppack", names[33_333])),
        {"python/fetch_one": Contender(("fetch_one", theirs, "safetensors", names[33_333]))},
    )


def zipnn(folder: Path) -> Results:
    tensors = real_weights.cast(real_weights.download("GPT-2"), ml_dtypes.bfloat16)
    poppack.numpy.save_file(tensors, folder / "ours", compress=True)
    (folder / "raw").write_bytes(b"".join(tensors[name].tobytes() for name in sorted(tensors)))
    os.sync()
    peer = "zipnn_decompress", folder / "raw"
    return _compare(
        Contender(("load_compressed", folder / "ours")),
        {"python/zipnn": Contender(peer), "python/zipnn_huge": Contender(peer, _HUGE_PAGES)},
    )


# Each takes an empty folder.
BENCHMARKS: dict[str, Callable[[Path], Results]] = {
    f"python/{one.__name__}": one for one in (load, gpu, save, fetch_one, zipnn, real_weights.sizes)
}
