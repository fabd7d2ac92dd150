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

import numpy as np
import xxhash

Turns = Iterator[tuple[float, int]]


def gibibyte() -> dict[str, Any]:
    random = np.random.default_rng(0)
    count = (1 << 30) // 300 // 8 * 2
    return {f"w{i}": random.standard_normal(count, np.float32) for i in range(300)}


def _digest(*arrays: Any) -> int:
    state = xxhash.xxh3_64()
    for array in arrays:
        state.update(np.asarray(array).reshape(-1).view(np.uint8).data)
    return state.intdigest()


def _digest_by_name(tensors: dict[str, Any]) -> int:
    return _digest(*(tensors[name] for name in sorted(tensors)))


def load_and_touch(path: str, module: str, backend: str) -> Turns:
    load_file = importlib.import_module(module).load_file
    while True:
        start = time.perf_counter()
        tensors = load_file(path, backend=backend)
        for name in tensors:
            np.asarray(tensors[name]).view(np.uint64).sum()
        seconds = time.perf_counter() - start
        digest = _digest_by_name(tensors)
        del tensors
        yield seconds, digest


def load_to_gpu(path: str, module: str) -> Turns:
    import torch

    load_file = importlib.import_module(module).load_file
    while True:
        start = time.perf_counter()
        tensors = load_file(path, device="cuda")
        torch.cuda.synchronize()
        seconds = time.perf_counter() - start
        yield seconds, _digest_by_name({name: tensors.pop(name).cpu() for name in list(tensors)})


def copy_pinned_to_gpu() -> Turns:
    import torch

    tensors = gibibyte()
    pinned = torch.from_numpy(np.concatenate(list(tensors.values()))).pin_memory()
    while True:
        start = time.perf_counter()
        pinned.to("cuda", non_blocking=True)
        torch.cuda.synchronize()
        yield time.perf_counter() - start, _digest_by_name(tensors)


def save(path: str, module: str) -> Turns:
    library, tensors = importlib.import_module(module), gibibyte()
    while True:
        start = time.perf_counter()
        library.save_file(tensors, path)
        seconds = time.perf_counter() - start
        digest = _digest_by_name(library.load_file(path))
        Path(path).unlink()
        yield seconds, digest


def fetch_one(path: str, module: str, name: str) -> Turns:
    safe_open = importlib.import_module(module).safe_open
    while True:
        start = time.perf_counter()
        with safe_open(path, framework="numpy") as file:
            tensor = file.get_tensor(name)
        del file
        yield time.perf_counter() - start, _digest(tensor)


def load_compressed(path: str) -> Turns:
    from poppack.numpy import load_file

    while True:
        start = time.perf_counter()
        tensors = load_file(path)
        seconds = time.perf_counter() - start
        digest = _digest_by_name(tensors)
        del tensors
        yield seconds, digest


def zipnn_decompress(path: str) -> Turns:
    """From memory and as one piece, which is its best case."""
    import zipnn

    codec = zipnn.ZipNN(bytearray_dtype="bfloat16")
    packed = codec.compress(bytearray(Path(path).read_bytes()))
    while True:
        start = time.perf_counter()
        raw = codec.decompress(packed)
        seconds = time.perf_counter() - start
        digest = _digest(np.frombuffer(raw, np.uint8))
        del raw
        yield seconds, digest


if __name__ == "__main__":
    turns = globals()[sys.argv[1]](*sys.argv[2:])
    for _ in sys.stdin:
        print(*next(turns), flush=True)
