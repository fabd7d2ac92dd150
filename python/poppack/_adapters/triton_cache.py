"""Triton: each kernel with all its files, the host code that launches it, and tuning results.

Triton loads from paths, so its own directory still gets the files. It is never read for a hit.
"""

import contextvars
import copy
import json
import os
import sys
import uuid
from typing import Any, NamedTuple

from . import store, triton_host, triton_inputs, triton_tuning
from .hooks import Adapter, Uncacheable

ADAPTER = Adapter("triton", oldest="3.6", newest="3.9")

_COMPILER = "triton.compiler.compiler"
_BUILD = "triton.runtime.build"


class _Kernel(NamedTuple):
    inputs: dict[str, Any]
    local_metadata: dict[str, Any]  # Paths and variables, which an entry must not hold.


_current = contextvars.ContextVar[store.Compile | None]("compile", default=None)
# Triton asks for a kernel's key, and next for the manager of its files.
_described = contextvars.ContextVar[_Kernel | None]("kernel", default=None)


class _KernelFiles:
    """Has the methods of Triton's CacheManager. One entry holds a whole group."""

    def __init__(self, kernel: _Kernel, directory: Any) -> None:
        self._kernel, self._directory = kernel, directory
        self._compile = _current.get() or store.Compile(may_wait=False)
        self.put, self.get_file = directory.put, directory.get_file

    def _key(self, filename: str) -> dict[str, Any]:
        return ADAPTER.key("kernel", name=filename, **self._kernel.inputs)

    def get_group(self, filename: str) -> dict[str, str] | None:
        entry = self._compile.get(self._key(filename))
        files = {name: bytes(data) for name, data in entry.files.items()} if entry else {}
        if filename not in files or any(os.path.basename(name) != name for name in files):
            return None
        files[filename] = json.dumps(
            json.loads(files[filename]) | self._kernel.local_metadata
        ).encode()
        group = {name: self.put(data, name) for name, data in files.items()}
        self._directory.put_group(filename, group)
        return group

    def put_group(self, filename: str, group: dict[str, str]) -> Any:
        files = {}
        for name, path in group.items():
            with open(path, "rb") as file:
                files[name] = file.read()
        metadata = json.loads(files[filename])
        for name in self._kernel.local_metadata:
            metadata.pop(name, None)
        self._compile.put(self._key(filename), files | {filename: json.dumps(metadata).encode()})
        return self._directory.put_group(filename, group)


@ADAPTER.replaces(_COMPILER, "compile")
def _compile(original: Any, src: Any, *rest: Any, **options: Any) -> Any:
    own = copy.copy(src)  # `_describe` changes it, and other threads may have the same source.
    token = _current.set(compile := store.Compile())
    try:
        compiled = original(own, *rest, **options)
    finally:
        compile.release()
        _current.reset(token)
    if compiled.src is own:
        compiled.src = src
    return compiled


@ADAPTER.replaces(_COMPILER, "get_cache_key")
def _describe(original: Any, src: Any, backend: Any, backend_options: Any, env_vars: Any) -> str:
    """Triton names a kernel's directory for this, so two kernels never overwrite each other."""
    _described.set(None)
    original(src, backend, backend_options, env_vars)  # It also checks the kernel's globals.
    try:
        inputs = triton_inputs.of_compiler(backend, env_vars)
        inputs["options"] = triton_inputs.of_options(backend_options)
    except Uncacheable as reason:
        ADAPTER.report(str(reason), name=src.name)
        return uuid.uuid4().hex
    if isinstance(src, sys.modules[_COMPILER].IRSource):
        inputs["program"] = triton_inputs.of_program(src, src.src)
    else:
        module = triton_inputs.run_front_end(src, backend, backend_options)
        inputs["program"] = triton_inputs.of_program(src, str(module))
        if _current.get() is not None:
            src.make_ir = lambda *_: module  # A miss compiles exactly what the key describes.
    _described.set(_Kernel(inputs, env_vars | triton_inputs.paths_in(backend_options)))
    return json.dumps(inputs)


@ADAPTER.replaces(_COMPILER, "get_cache_manager")
def _kernel_files(original: Any, key: str) -> Any:
    from triton import knobs
    from triton.runtime.cache import FileCacheManager

    kernel, directory = _described.get(), original(key)
    _described.set(None)
    if kernel is None:
        return directory
    if knobs.compilation.always_compile or type(directory) is not FileCacheManager:
        ADAPTER.report("it has another cache manager, or is told to compile always")
        return directory
    return _KernelFiles(kernel, directory)


@ADAPTER.replaces(_BUILD, "get_cache_manager")
def _host_files(original: Any, key: str) -> Any:
    return triton_host.Libraries()


@ADAPTER.replaces(_BUILD, "_build")
def _build(original: Any, *arguments: Any, **options: Any) -> Any:
    return triton_host.with_cached_compiler(ADAPTER, original)(*arguments, **options)


@ADAPTER.replaces("triton.runtime.autotuner", "Autotuner.check_disk_cache")
def _tune(original: Any, self: Any, tuning_key: Any, configs: Any, bench_fn: Any) -> Any:
    if not tuning_key or any(config.pre_hook for config in configs):
        return original(self, tuning_key, configs, bench_fn)  # Triton stores none of these.
    return triton_tuning.recall_or_tune(ADAPTER, self, tuning_key, configs, bench_fn)
