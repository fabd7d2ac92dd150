"""Times `load_file` of 1 GiB in 300 tensors against safetensors', warm, touching every byte.

Each contender has a process of its own, since one needs GLIBC_TUNABLES, and they run by turns.
"""

import argparse
import importlib
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

import poppack.numpy

TENSORS = 300
TURNS = 21


class Contender(NamedTuple):
    module: str
    backend: str
    tunables: str = ""

    def __str__(self) -> str:
        return " ".join(self).strip()


def serve(module: str, backend: str, path: str) -> None:
    """Answers each line of input with the seconds to load, those to touch, and a sum."""
    load_file = importlib.import_module(module).load_file
    for _ in sys.stdin:
        start = time.perf_counter()
        tensors = load_file(path, backend=backend)
        loaded = time.perf_counter()
        total = sum(int(np.asarray(tensor).view(np.uint64).sum()) for tensor in tensors.values())
        touched = time.perf_counter()
        del tensors
        print(loaded - start, touched - loaded, total, flush=True)


def write_files(folder: Path) -> None:
    random = np.random.default_rng(0)
    count = (1 << 30) // TENSORS // 8 * 2
    tensors = {f"w{i}": random.standard_normal(count, np.float32) for i in range(TENSORS)}
    poppack.numpy.save_file(tensors, folder / "poppack")
    safetensors.numpy.save_file(tensors, folder / "safetensors")
    os.sync()


def start(contender: Contender, folder: Path) -> subprocess.Popen[str]:
    path = folder / contender.module.partition(".")[0]
    return subprocess.Popen(
        [sys.executable, __file__, "--serve", contender.module, contender.backend, path],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"GLIBC_TUNABLES": contender.tunables},
    )


def prime_memory() -> None:
    """A virtual machine may hand idle memory back to its host, and is then slow to touch it."""
    np.ones(1280 << 20, np.uint8)


def compare(contenders: list[Contender], folder: Path) -> None:
    workers = {contender: start(contender, folder) for contender in contenders}
    loads: dict[Contender, list[float]] = {contender: [] for contender in contenders}
    wholes: dict[Contender, list[float]] = {contender: [] for contender in contenders}
    sums = set()
    for turn in range(TURNS + 1):
        for contender, worker in workers.items():
            assert worker.stdin and worker.stdout
            prime_memory()
            print(file=worker.stdin, flush=True)
            load, touch, total = worker.stdout.readline().split()
            sums.add(total)
            if turn > 0:
                loads[contender].append(1000 * float(load))
                wholes[contender].append(1000 * (float(load) + float(touch)))
    for worker in workers.values():
        worker.communicate()
    if len(sums) != 1:
        raise SystemExit("the contenders loaded different values")

    print(f"\n{'':50}{'load, ms':>10}{'and touch':>11}{'over the first':>16}{'quartiles':>12}")
    first = wholes[contenders[0]]
    for contender in contenders:
        load_ms, whole_ms = (statistics.median(times[contender]) for times in (loads, wholes))
        ratios = [one / other for one, other in zip(wholes[contender], first, strict=True)]
        low, _, high = statistics.quantiles(ratios)
        ratio = whole_ms / statistics.median(first)
        print(f"{contender!s:50}{load_ms:10.0f}{whole_ms:11.0f}{ratio:16.2f}{low:7.2f}-{high:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--serve", nargs=3, help=argparse.SUPPRESS)
    if arguments := parser.parse_args().serve:
        return serve(*arguments)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_files(folder)
        for framework in ("numpy", "torch"):
            if importlib.util.find_spec(framework) is None:
                print(f"\n{framework} is not installed, and is left out")
                continue
            ours, theirs = f"poppack.{framework}", f"safetensors.{framework}"
            contenders = [
                Contender(ours, "pread"),
                Contender(ours, "mmap"),
                Contender(theirs, "mmap"),
                Contender(theirs, "mmap", "glibc.malloc.hugetlb=1"),
                Contender(theirs, "pread"),
            ]
            compare(contenders, folder)


if __name__ == "__main__":
    main()
