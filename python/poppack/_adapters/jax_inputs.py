"""What XLA compiles from, beyond the program and the options that JAX's own key has."""

import functools
import hashlib
import io
import os
import re
import sys
from collections.abc import Iterator, Mapping
from typing import Any

from . import jax_tools
from .builds.files import digest
from .foreign import Framework
from .hooks import Uncacheable
from .jax_extensions import EXTENSIONS

JAX = Framework("jax")
# These run after the key is made. Any earlier patch shows in the program or its options.
_AFTER_KEY = "_compile_and_share_module", "_compile_and_write_cache", "backend_compile_and_load"

_VARIABLES_OF_PLATFORM = {
    "cpu": r"(ONEDNN|DNNL)_(MAX_CPU_ISA|DEFAULT_FPMATH_MODE)",
    "gpu": r"NVIDIA_TF32_OVERRIDE|MOSAIC_GPU_\w+|XLA_(PYTHON_)?CLIENT_MEM_FRACTION"
    r"|TF_(CUBLAS|CUDNN|DETERMINISTIC|DISABLE|ENABLE(?!_ONEDNN_)|ROCM|USE(?!_LEGACY_))_\w+",
    "tpu": r"LIBTPU_INIT_ARGS",
}
_FLAG = re.compile(r"""--?([\w-]+)(?:=(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(\S*)))?""", re.DOTALL)
_WORDS_OF_PATHS = {"dir", "directory", "file", "filename", "flagfile", "from", "path"}
# XLA writes these itself, and the toolkit's files are in the key apart.
_NOT_INPUTS = re.compile(r"dump|cache|cuda_data_dir")

# By platform: the environment when its backend started, and a variable that has changed since.
_at_start: dict[str, dict[str, str]] = {}
_changed: dict[str, str] = {}


def note_start(platform: str) -> None:
    _at_start.setdefault(platform, dict(os.environ))


def of(backend: Any, module: Any, options: Any) -> dict[str, Any]:
    _refuse_patches()
    at_start = _at_start.get(backend.platform) or _first_environment()
    bytecode = io.BytesIO()
    module.operation.write_bytecode(file=bytecode)
    overrides = dict(options.env_option_overrides)
    usual_toolkit = options.executable_build_options.debug_options.xla_gpu_cuda_data_dir
    # XLA reads its flags only once, and JAX's key has the options that they gave.
    texts = {one.get("XLA_FLAGS", "") for one in (at_start, os.environ)}
    files = {f"{name} {found}" for text in texts for name, found in _files(text, overrides)}
    return {
        "targets": EXTENSIONS.used_by(bytecode.getvalue()),
        "variables": hashlib.sha256(
            repr(_variables(backend.platform, at_start)).encode()
        ).hexdigest(),
        "files": sorted(files),
        **jax_tools.of(backend, overrides.get("xla_gpu_cuda_data_dir", usual_toolkit)),
    }


def parse_flags(text: str) -> list[tuple[str, str]]:
    return [
        (name, re.sub(r"\\(.)", r"\1", escaped, flags=re.DOTALL) or literal or plain)
        for name, escaped, literal, plain in _FLAG.findall(text)
    ]


def _refuse_patches() -> None:
    compiler = sys.modules["jax._src.compiler"]
    functions = {name: getattr(compiler, name) for name in _AFTER_KEY}
    for name in JAX.patches({(compiler.__name__, ""): functions}):
        raise Uncacheable(f"the program has patched {name}")


@functools.cache
def _first_environment() -> dict[str, str]:
    """It stands for that of a backend that started before the hooks were there."""
    with open("/proc/self/environ", "rb") as file:
        items = (os.fsdecode(item).partition("=") for item in file.read().split(b"\0"))
        return {name: value for name, _, value in items}


def _variables(platform: str, at_start: Mapping[str, str]) -> list[tuple[str, str]]:
    """Some are read when the backend starts, some at their first use, and some at each."""
    is_read = re.compile(_VARIABLES_OF_PLATFORM.get(platform, "(?!)")).fullmatch
    then, now = (
        {(name, one[name]) for name in filter(is_read, one)} for one in (at_start, os.environ)
    )
    if then != now:
        _changed[platform] = min(then ^ now)[0]
    if platform in _changed:
        advice = "set it, and call cache_frameworks(), before JAX first uses a device"
        raise Uncacheable(f"XLA may have read another value of {_changed[platform]}: {advice}")
    return sorted(now)


def _files(text: str, overrides: dict[str, Any]) -> Iterator[tuple[str, str | None]]:
    """JAX's key has only the paths of the files that flags name."""
    if text.strip() and not text.lstrip().startswith("-"):
        try:
            with open(text, errors="surrogateescape") as file:
                path, text = text, file.read()
        except OSError as error:
            raise Uncacheable(f"the file of XLA_FLAGS cannot be read: {error.strerror}") from None
        yield "XLA_FLAGS", digest(path)
    flags = parse_flags(text) + parse_flags(os.environ.get("LIBTPU_INIT_ARGS", ""))
    for name, value in [*flags, *overrides.items()]:
        if _WORDS_OF_PATHS.isdisjoint(name.split("_")) or _NOT_INPUTS.search(name):
            continue
        for path in filter(None, str(value).split(",")):
            if "://" in path or os.path.isdir(path):
                raise Uncacheable(f"--{name} names a folder or a URL")
            yield name, digest(path)
