"""Deltas: their size, the time to load, make and apply them, and the memory for that."""

import filecmp
import os
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import ml_dtypes
import numpy as np

import poppack
import poppack.numpy
import real_weights
import weights
from compare import compare, counters
from libraries import Tensors
from results import Results
from worker import Contender

_TOP = Path(__file__).parents[1]
_POPPACK = _TOP / "build/release/bin/poppack"
_ZSTD = _TOP / "build/zstd/bin/zstd"
# Two releases in a row of a package on PyPI, of which the largest file is used.
_RELEASES = {
    "nvrtc": ("nvidia-cuda-nvrtc-cu12", "12.8.61", "12.8.93"),
    "arrow": ("pyarrow", "19.0.0", "19.0.1"),
    "llvm": ("llvmlite", "0.45.0", "0.45.1"),
}
_TURNS = 9


def _changed(tensors: Tensors, change: Callable[[np.ndarray], np.ndarray]) -> Tensors:
    """Changes the bits of 2% of each tensor's elements."""
    random, changed = np.random.default_rng(0), {}
    for name, tensor in tensors.items():
        bits = tensor.view(np.uint16).flatten()
        places = random.choice(bits.size, round(bits.size * 0.02), replace=False)
        bits[places] = change(bits[places])
        changed[name] = bits.view(tensor.dtype).reshape(tensor.shape)
    return changed


def tensors(folder: Path) -> Results:
    random = np.random.default_rng(1)
    old = real_weights.cast(weights.gpt2(), ml_dtypes.bfloat16)
    base, delta, whole = (folder / name for name in ("base", "delta", "whole"))
    poppack.numpy.save_file(old, base)
    changes: dict[str, Callable[[np.ndarray], np.ndarray]] = {
        "random": lambda bits: bits ^ random.integers(1, 1 << 16, bits.size, np.uint16),
        "small": lambda bits: bits + random.choice([-3, -2, -1, 1, 2, 3], bits.size),
    }
    results: Results = {}
    for name, change in changes.items():
        new = _changed(old, change)
        poppack.numpy.save_file(new, delta, base=base)
        share = delta.stat().st_size / sum(tensor.nbytes for tensor in new.values())
        results[f"delta/size/{name}"] = {"value": 100 * share}
    poppack.numpy.save_file(new, whole)
    os.sync()
    ours = Contender("load", delta, {"module": "poppack.numpy", "base": str(base)})
    plain = Contender("load", whole, {"module": "poppack.numpy"})
    return results | compare({"delta/load": (ours, plain)}, new, 21, "warm")


def wheel_of(package: str, version: str) -> Path:
    wheels = _TOP / f"build/bench/releases/{package}-{version}"
    if not any(wheels.glob("*.whl")):
        download = ["download", "-q", "--no-deps", "--only-binary=:all:", f"{package}=={version}"]
        subprocess.run([sys.executable, "-m", "pip", *download, "-d", wheels], check=True)
    return next(wheels.glob("*.whl"))


def _library(package: str, version: str, folder: Path) -> Path:
    with zipfile.ZipFile(wheel_of(package, version)) as wheel:
        largest = max(wheel.infolist(), key=lambda member: member.file_size)
        (library := folder / f"{version}.so").write_bytes(wheel.read(largest))
    with poppack.Writer(library.with_suffix(".pop")) as out:
        out.add_executable("library", library)
    return library


def _race(*commands: list[str | Path]) -> dict[str, float]:
    """Each command ends with the name of its output."""
    times: list[list[float]] = [[] for _ in commands]
    for turn in range(_TURNS + 1):
        for command, seconds in list(zip(commands, times, strict=True))[:: -1 if turn % 2 else 1]:
            Path(command[-1]).unlink(missing_ok=True)
            start = time.perf_counter()
            subprocess.run(command, check=True)
            seconds.append(time.perf_counter() - start)
    return counters(*(seconds[1:] for seconds in times))


def code(folder: Path) -> Results:
    results: Results = {}
    delta, patch, ours, theirs = (folder / name for name in ("delta", "patch", "ours", "theirs"))
    for name, (package, *versions) in _RELEASES.items():
        old, new = (_library(package, version, folder) for version in versions)
        base, whole = old.with_suffix(".pop"), new.with_suffix(".pop")
        zstd: list[str | Path] = [_ZSTD, "-qq", "-T2", f"--patch-from={old}"]
        os.sync()
        results[f"delta/make/{name}"] = _race(
            [_POPPACK, "delta", whole, "--base", base, "-o", delta], [*zstd, new, "-o", patch]
        )
        results[f"delta/apply/{name}"] = _race(
            [_POPPACK, "repack", delta, "--base", base, "-o", ours],
            [*zstd, "-d", patch, "-o", theirs],
        )
        if not (filecmp.cmp(ours, whole, False) and filecmp.cmp(theirs, new, False)):
            raise SystemExit(f"applying the delta of {package} gave another file")
        results[f"delta/size/{name}"] = {"value": delta.stat().st_size / patch.stat().st_size}
    return results


def _peak_mib(*command: str | Path) -> float:
    timed = ["/usr/bin/time", "-f", "%M", _POPPACK, *command]
    return int(subprocess.run(timed, check=True, capture_output=True).stderr) / 1024


def memory(folder: Path) -> Results:
    """For code, which needs more than tensors do. All of it has moved by some bytes."""
    base, new, delta = (folder / name for name in ("base", "new", "delta"))
    results: Results = {}
    for mebibytes in (512, 4096):
        for path, start in ((base, b""), (new, b"moved")):
            random = np.random.default_rng(0)
            with poppack.Writer(path) as out, out.begin_executable("library") as section:
                section.write(start)
                for _ in range(mebibytes // 64):
                    section.write(random.bit_generator.random_raw(8 << 20))
        making = _peak_mib("delta", new, "--base", base, "-o", delta)
        applying = _peak_mib("repack", delta, "--base", base, "-o", "/dev/null")
        results[f"delta/memory/make_{mebibytes}"] = {"value": making}
        results[f"delta/memory/apply_{mebibytes}"] = {"value": applying}
    return results
