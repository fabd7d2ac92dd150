"""Libraries of kernels with cross compression: their size, and the time to make and read them."""

import contextlib
import dataclasses
import importlib
import os
import random
import subprocess
import sys
import sysconfig
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import poppack
from compare import counters, timed_command
from delta_benchmarks import wheel_of
from remote_benchmarks import servers_module
from results import Results

_TOP = Path(__file__).parents[1]
_BIN = _TOP / "build/release/bin"
_ZSTD = _TOP / "build/zstd/bin/zstd"
_CUOBJDUMP = _TOP / "build/cuda/nvidia/cu13/bin/cuobjdump"
_HIGHEST_LEVEL = "22"
# Long enough for all the requests that a client sends together to arrive before the first reply.
_ROUND_TRIP = 0.1
_FETCHED_KERNELS = 40


@dataclasses.dataclass(frozen=True)
class _Kernels:
    folder: Path
    is_cache: bool = False

    def files(self) -> dict[str, Path]:
        """By the name of the section that each becomes."""
        if self.is_cache:
            return {file.stem: file for file in sorted(self.folder.rglob("*.pop"))}
        found = sorted(self.folder.rglob("*.cubin"))
        return {str(file.relative_to(self.folder)): file for file in found}

    def command(self, out: Path, *flags: str) -> list[str | Path]:
        if self.is_cache:
            return [_BIN / "popcache", "pack", self.folder, "-o", out, *flags]
        return [_BIN / "poppack", "create", out, "--detect", "--executables", self.folder, *flags]

    def paths(self) -> str:
        return "".join(f"{file.relative_to(self.folder)}\n" for file in self.files().values())


def _flashinfer(folder: Path, share: int = 1) -> _Kernels:
    """The first of `share` equal parts."""
    with zipfile.ZipFile(wheel_of("flashinfer-cubin", "0.6.13")) as wheel:
        names = sorted(name for name in wheel.namelist() if name.endswith(".cubin"))
        wheel.extractall(folder, names[: len(names) // share])
    return _Kernels(folder / "flashinfer_cubin/cubins")


def _cublaslt(folder: Path) -> _Kernels:
    library = next(Path(sysconfig.get_path("platlib")).glob("nvidia/*/lib/libcublasLt.so*"))
    folder.mkdir()
    extract: list[str | Path] = [_CUOBJDUMP, "-xelf", "sm_90", library]
    subprocess.run(extract, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return _Kernels(folder)


def _triton(folder: Path) -> _Kernels:
    run: list[str | Path] = [
        _BIN / "popcache",
        "run",
        "--dir",
        folder,
        "--frameworks",
        "triton",
        "--",
    ]
    variables = os.environ | {"TRITON_CACHE_DIR": f"{folder}-own"}
    script = Path(__file__).with_name("triton_kernels.py")
    subprocess.run([*run, sys.executable, script], env=variables, check=True)
    return _Kernels(folder, is_cache=True)


SETS: dict[str, Callable[[Path], _Kernels]] = {
    "flashinfer": _flashinfer,
    "cublaslt": _cublaslt,
    "triton": _triton,
}


def _make(kernels: _Kernels, out: Path, *flags: str) -> tuple[float, float]:
    out.unlink(missing_ok=True)
    return timed_command(kernels.command(out, *flags))


def _load_all(file: Path, kernels: _Kernels) -> float:
    start = time.perf_counter()
    with poppack.Reader(file) as reader:
        sections = reader.sections()
        loaded = reader.load(sections)
    seconds = time.perf_counter() - start
    files = kernels.files()
    if {section.name for section in sections} != files.keys() or any(
        bytes(payload) != files[section.name].read_bytes()
        for section, payload in zip(sections, loaded, strict=True)
    ):
        raise SystemExit(f"{file} does not hold the kernels")
    return seconds


def _one_kernel(file: Path, alone: Path) -> dict[str, float]:
    lines = subprocess.check_output([_BIN / "one_kernel", file, alone], text=True).splitlines()
    ours, other = zip(*(map(float, line.split()) for line in lines), strict=True)
    return counters(list(ours), list(other))


@contextlib.contextmanager
def _served(file: Path, rounds: list[int]) -> Iterator[str]:
    """Each reply adds its round to `rounds`: one more than any that ended before its request."""
    servers_module()
    relay = importlib.import_module("relay")
    content = file.read_bytes()

    def answer(request: "relay.Message") -> object:  # type: ignore[name-defined]
        own_round = max(rounds, default=0) + 1
        first, last = map(int, request.headers["range"].removeprefix("bytes=").split("-"))
        time.sleep(_ROUND_TRIP)
        rounds.append(own_round)
        headers = {"etag": '"1"', "content-range": f"bytes {first}-{last}/{len(content)}"}
        return relay.Message(206, headers=headers, body=content[first : last + 1])

    with relay.answering(answer) as url:
        yield f"{url}/{file.name}"


def _over_http(file: Path, kernels: _Kernels) -> dict[str, float]:
    """The most that any of some kernels takes."""
    rounds: list[int] = []
    most = {"round_trips": 0.0, "requests": 0.0}
    files = kernels.files()
    with _served(file, rounds) as url, poppack.Reader(url) as reader:
        for section in random.Random(0).sample(reader.sections(), _FETCHED_KERNELS):
            rounds.clear()
            if bytes(section.load()) != files[section.name].read_bytes():
                raise SystemExit(f"{section.name} came wrong from the server")
            most["round_trips"] = max([most["round_trips"], *rounds])
            most["requests"] = max(most["requests"], len(rounds))
    return most


def _megabytes(file: Path) -> float:
    return file.stat().st_size / 1e6


def by_default(name: str, folder: Path) -> Results:
    kernels = SETS[name](folder / "kernels")
    ours, alone, zipped = (folder / file for file in ("ours.pop", "alone.pop", "kernels.zip"))
    _make(kernels, alone, "--compress")
    os.sync()
    # zip takes minutes, so its one run lies between two of ours.
    makes = [_make(kernels, ours, "--cross-compress")]
    zipping, _ = timed_command(["zip", "-q", zipped, "-@"], kernels.folder, kernels.paths())
    makes.append(_make(kernels, ours, "--cross-compress"))
    os.sync()
    turns = [
        (_load_all(ours, kernels), timed_command(["unzip", "-tqq", zipped])[0]) for _ in range(3)
    ]
    size = _megabytes(ours)
    return {
        f"kernels/{name}/size": {
            "MB": size,
            "of_compress": size / _megabytes(alone),
            "of_zip": size / _megabytes(zipped),
        },
        f"kernels/{name}/make": counters([seconds for seconds, _ in makes], [zipping] * 2),
        f"kernels/{name}/memory": {"value": max(peak for _, peak in makes)},
        f"kernels/{name}/one": _one_kernel(ours, alone),
        f"kernels/{name}/all": counters(*map(list, zip(*turns, strict=True))),
        f"kernels/{name}/http": _over_http(ours, kernels),
    }


def at_highest_level(name: str, folder: Path) -> Results:
    kernels = SETS[name](folder / "kernels")
    ours, solid = folder / "ours.pop", folder / "solid.zst"
    _make(kernels, ours, "--cross-compress", "--level", _HIGHEST_LEVEL)
    _load_all(ours, kernels)
    pipeline = 'set -o pipefail; xargs -d "\\n" cat | "$0" -q -9 --long=27 -o "$1"'
    timed_command(["bash", "-c", pipeline, _ZSTD, solid], kernels.folder, kernels.paths())
    size = _megabytes(ours)
    return {f"kernels/highest/{name}": {"MB": size, "of_solid": size / _megabytes(solid)}}


def scale(folder: Path) -> Results:
    """All of FlashInfer's kernels over a tenth of them, for each byte."""
    costs = []
    for share in (10, 1):
        kernels = _flashinfer(folder / str(share), share)
        size = sum(file.stat().st_size for file in kernels.files().values())
        os.sync()
        seconds, peak = _make(kernels, folder / "ours.pop", "--cross-compress")
        loading = min(_load_all(folder / "ours.pop", kernels) for _ in range(3))
        costs.append({"make": seconds / size, "memory": peak / size, "load": loading / size})
    return {"kernels/scale": {name: costs[1][name] / costs[0][name] for name in costs[0]}}
