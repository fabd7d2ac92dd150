"""Native modules on a new machine, beside their compile, ccache, or a framework's warm caches."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import compare
from framework_benchmarks import POPCACHE, Run, in_turns, run_script
from results import Results

_SCRIPTS = [Path(__file__).with_name(name) for name in ("native_jit.py", "warp_kernels.py")]
_OWN_CACHES = (
    "TMPDIR",
    "TORCH_EXTENSIONS_DIR",
    "TVM_FFI_CACHE_DIR",
    "FLASHINFER_WORKSPACE_BASE",
    "WARP_CACHE_PATH",
)


def _machine(
    home: Path, module: str, *flags: str | Path, is_new: bool = True, **variables: str
) -> Run:
    """With `flags`, it runs through Poppack."""
    through = [POPCACHE, "run", "--frameworks", "all", *flags, "--"] if flags else []
    settings = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",  # It has ninja.
        "FLASHINFER_CUDA_ARCH_LIST": "9.0a",
        "FLASHINFER_LOGGING_LEVEL": "error",
        "TORCH_NO_COMPILER_WRAPPER": "1",
        "OMP_NUM_THREADS": "2",
        **dict.fromkeys(_OWN_CACHES, str(home)),
    }

    def run() -> tuple[float, str]:
        if is_new:
            shutil.rmtree(home, ignore_errors=True)
        home.mkdir(exist_ok=True)
        script, _ = (shutil.copy(path, home) for path in _SCRIPTS)
        return run_script([*through, sys.executable, script, module], **settings | variables)

    return run


def _new_machine(folder: Path, module: str, **builder_variables: str) -> Run:
    """Its builder has one thread. All the builders in `folder` share a cache."""
    built, pack, home = folder / "built", folder / f"{module}.pop", folder / "new"
    variables = builder_variables | {"OMP_NUM_THREADS": "1"}
    _machine(folder / "builder", module, "--dir", built, is_new=True, **variables)()
    subprocess.run([POPCACHE, "pack", built, "-o", pack], check=True)
    flags = "--dir", home / "cache", "--path", pack
    _machine(home, module, *flags, "--require-hits")()
    return _machine(home, module, *flags)


def _beside_compile(folder: Path, module: str, hits: list[tuple[float, str]]) -> Results:
    seconds, digest = _machine(folder / "own", module)()
    if {found for _, found in hits} != {digest}:
        raise SystemExit(f"the results of {module} differ")
    ours = [hit for hit, _ in hits]
    return {f"python/jits/{module}": compare.counters(ours, [seconds] * len(ours))}


def _beside_compile_and_ccache(folder: Path, module: str, turns: int) -> Results:
    (folder / "c++").symlink_to(shutil.which("ccache") or sys.exit("there is no ccache"))
    variables = {
        "CXX": str(folder / "c++"),
        "CCACHE_DIR": str(folder / "ccache"),
        # Or else a source that was just written makes it run the preprocessor.
        "CCACHE_SLOPPINESS": "include_file_ctime,include_file_mtime",
    }
    # One compile fills both caches. Only at the builder's path does ccache hit.
    new = _new_machine(folder, module, **variables)
    ccache = _machine(folder / "builder", module, is_new=True, **variables)
    hits: list[tuple[float, str]] = []

    def hit() -> tuple[float, str]:
        hits.append(new())
        return hits[-1]

    results = {f"python/jits/{module}/ccache": in_turns(hit, ccache, turns)}
    counts = subprocess.check_output(["ccache", "--dir", folder / "ccache", "--print-stats"])
    if sum(map(int, re.findall(rb"_cache_hit\t(\d+)", counts))) != turns:
        raise SystemExit(f"ccache missed for {module}")
    return results | _beside_compile(folder, module, hits)


def torch(folder: Path) -> Results:
    results = _beside_compile_and_ccache(folder, "torch", 3)
    # Both sides have compiled the worker's extension by now.
    warm = _machine(folder / "own", "worker", is_new=False)
    warm()
    return results | {"python/jits/worker": in_turns(_new_machine(folder, "worker"), warm, 15)}


def tvm_ffi(folder: Path) -> Results:
    return _beside_compile_and_ccache(folder, "tvm_ffi", 9)


def flashinfer(folder: Path) -> Results:
    """ccache 4.7 never hits with the options that FlashInfer gives nvcc."""
    new = _new_machine(folder, "flashinfer")
    return _beside_compile(folder, "flashinfer", [new() for _ in range(3)])


def warp(folder: Path) -> Results:
    new = _new_machine(folder, "warp")
    return _beside_compile(folder, "warp", [new() for _ in range(5)])
