"""The compiler behind a device of JAX: XLA itself, and the tools and libraries that it uses."""

import functools
import glob
import os
import sys
from typing import Any

from .._core import machine
from . import loaded
from .builds.files import digest
from .hooks import Uncacheable

# The places of each file in a toolkit. With CUDA 12, pip gives nvJitLink a folder of its own.
_CUDA_FILES = (
    ("bin/ptxas",),
    ("bin/nvlink",),
    ("nvvm/libdevice/libdevice.10.bc",),
    ("lib*/libnvJitLink.so.??", "../nvjitlink/lib/libnvJitLink.so.??"),
)
_ROCM_FILES = ("llvm/bin/ld.lld", "amdgcn/bitcode/*.bc", ".info/version")


def of(backend: Any, toolkit: str) -> dict[str, Any]:
    """`toolkit` is the folder of CUDA that XLA is told to prefer."""
    if backend.platform not in ("cpu", "gpu", "tpu"):
        raise Uncacheable(f"the tools of the platform {backend.platform} are not known")
    if backend.platform == "cpu":
        return {"compiler": [_jaxlib()], "cpu": machine.cpu_key()}
    inputs: dict[str, Any] = {"compiler": [_jaxlib(), *_plugins(backend.platform)]}
    if backend.platform == "gpu" and "rocm" in backend.platform_version.lower():
        inputs["toolkit"] = _digests([os.environ.get("ROCM_PATH", "/opt/rocm")], _ROCM_FILES)
    elif backend.platform == "gpu" and "cuda" in backend.platform_version.lower():
        inputs |= {"toolkit": cuda_toolkit(toolkit), "libraries": _cuda_libraries()}
    elif backend.platform == "gpu":
        raise Uncacheable("the tools of this kind of GPU are not known")
    return inputs


def cuda_toolkit(preferred: str) -> list[str]:
    """For a file that `preferred` lacks, every copy that XLA might find counts."""
    on_path = [os.path.dirname(os.path.normpath(folder)) for folder in os.get_exec_path()]
    packages = os.path.dirname(_jaxlib_folder())
    pip = [os.path.join(packages, "nvidia", name) for name in ("cuda_nvcc", "cu13")]
    others = [*on_path, "/usr/local/cuda", "/opt/cuda", *pip, sys.prefix]
    return [
        found
        for places in _CUDA_FILES
        for found in _digests([preferred], places) or _digests(others, places)
    ]


def _digests(folders: list[str], patterns: tuple[str, ...]) -> list[str]:
    found = [
        f"{os.path.basename(path)} {digest(os.path.realpath(path))}"
        for folder in filter(None, folders)
        for pattern in patterns
        for path in sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))
    ]
    return list(dict.fromkeys(found))


def _cuda_libraries() -> list[int]:
    """The code names algorithms of cuDNN and cuBLAS, and uses what the driver's CUDA can do."""
    from jax._src.lib import cuda_versions

    names = "cudnn", "cublas", "cuda_driver"
    try:
        return [getattr(cuda_versions, f"{name}_get_version")() for name in names]
    except (AttributeError, RuntimeError):
        raise Uncacheable("the versions of CUDA's libraries are not known") from None


def _jaxlib_folder() -> str:
    return os.path.dirname(sys.modules["jaxlib"].__file__ or "")


@functools.cache
def _jaxlib() -> str:
    if found := digest(os.path.join(_jaxlib_folder(), "libjax_common.so")):
        return found
    raise Uncacheable("the library that holds XLA was not found")


@functools.cache
def _plugins(platform: str) -> list[str]:
    """JAX loads them all before it compiles, and keeps no list of their files."""
    found = [digest(path) for path in loaded.libraries_with("GetPjrtApi")]
    if not found or None in found:
        raise Uncacheable(f"the library that compiles for the {platform} was not found")
    return sorted(filter(None, found))
