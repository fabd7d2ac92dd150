"""What is timed in Python. Each runs in a process of its own, since some need GLIBC_TUNABLES.

A contender prepares, and then yields for each turn its seconds and a value on which all the
contenders of a comparison must agree.
"""

import importlib
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ml_dtypes
import numpy as np

Turns = Iterator[tuple[float, int]]


def gibibyte() -> dict[str, Any]:
    random = np.random.default_rng(0)
    count = (1 << 30) // 300 // 8 * 2
    return {f"w{i}": random.standard_normal(count, np.float32) for i in range(300)}


def _sum(tensors: dict[str, Any]) -> int:
    return sum(int(np.asarray(one).view(np.uint64).sum()) for one in tensors.values())


def load_and_touch(path: str, module: str, backend: str) -> Turns:
    load_file = importlib.import_module(module).load_file
    while True:
        start = time.perf_counter()
        tensors = load_file(path, backend=backend)
        total = _sum(tensors)
        seconds = time.perf_counter() - start
        del tensors
        yield seconds, total


def load_to_gpu(path: str, module: str) -> Turns:
    import torch

    load_file = importlib.import_module(module).load_file
    while True:
        start = time.perf_counter()
        tensors = load_file(path, device="cuda")
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        yield seconds, _sum({name: tensors.pop(name).cpu() for name in list(tensors)})


def copy_pinned_to_gpu() -> Turns:
    import torch

    tensors = gibibyte()
    pinned = torch.from_numpy(np.concatenate(list(tensors.values()))).pin_memory()
    while True:
        start = time.perf_counter()
        pinned.to("cuda", non_blocking=True)
        torch.cuda.synchronize()
        yield time.perf_counter() - start, _sum(tensors)


def save(path: str, module: str) -> Turns:
    save_file, tensors = importlib.import_module(module).save_file, gibibyte()
    while True:
        start = time.perf_counter()
        save_file(tensors, path)
        seconds = time.perf_counter() - start
        rough_size = round(Path(path).stat().st_size / (8 << 20))
        Path(path).unlink()
        yield seconds, rough_size


def fetch_one(path: str, module: str, name: str) -> Turns:
    safe_open = importlib.import_module(module).safe_open
    while True:
        start = time.perf_counter()
        with safe_open(path, framework="numpy") as file:
            tensor = file.get_tensor(name)
        del file
        yield time.perf_counter() - start, int(tensor.sum())


def _sum_of_bits(*arrays: Any) -> int:
    return sum(int(array.view(np.uint16).sum(dtype=np.uint64)) for array in arrays)


def load_compressed(path: str) -> Turns:
    from poppack.numpy import load_file

    while True:
        start = time.perf_counter()
        tensors = load_file(path)
        seconds = time.perf_counter() - start
        total = _sum_of_bits(*tensors.values())
        del tensors
        yield seconds, total


def zipnn_decompress(path: str) -> Turns:
    """From memory and as one piece, which is its best case."""
    import zipnn

    codec = zipnn.ZipNN(bytearray_dtype="bfloat16")
    packed = codec.compress(bytearray(Path(path).read_bytes()))
    while True:
        start = time.perf_counter()
        raw = codec.decompress(packed)
        seconds = time.perf_counter() - start
        total = _sum_of_bits(np.frombuffer(raw, ml_dtypes.bfloat16))
        del raw
        yield seconds, total


if __name__ == "__main__":
    turns = globals()[sys.argv[1]](*sys.argv[2:])
    for _ in sys.stdin:
        print(*next(turns), flush=True)
