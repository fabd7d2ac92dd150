"""JAX: the executables of XLA."""

import contextlib
import contextvars
import dataclasses
import inspect
import sys
import warnings
from types import ModuleType
from typing import Any

from . import jax_inputs, jax_kernels, jax_ranks, store
from .hooks import Adapter, Uncacheable
from .jax_extensions import EXTENSIONS

ADAPTER = Adapter("jax", oldest="0.8", newest="0.11")

_COMPILER = "jax._src.compiler"
_CACHE = "jax._src.compilation_cache"


class _Executables:
    """Has the methods of JAX's CacheInterface, for one compile."""

    def __init__(self, inputs: dict[str, Any], may_wait: bool) -> None:
        self._inputs = inputs
        self.compile = store.Compile(may_wait)

    def _key(self, key: str) -> dict[str, Any]:
        name, _, program = key.rpartition("-")
        return ADAPTER.key("executable", name=name, program=program, **self._inputs)

    def has(self, key: str) -> bool:
        return store.cache().peek(self._key(key)) is not None

    def get(self, key: str) -> bytes | None:
        entry = self.compile.get(self._key(key))
        return None if entry is None else bytes(entry.binary)

    def put(self, key: str, value: bytes) -> None:
        self.compile.put(self._key(key), value)


@dataclasses.dataclass
class _Program:
    executables: _Executables | None  # None if it cannot be cached.
    ranks: jax_ranks.Ranks | None  # None if no other process helps to compile it.
    at_end: contextlib.ExitStack


_current = contextvars.ContextVar[_Program | None]("program", default=None)


def _executables() -> _Executables | None:
    program = _current.get()
    return program.executables if program else None


@ADAPTER.replaces(_COMPILER, "compile_or_get_cached")
def _compile(original: Any, backend: Any, computation: Any, *rest: Any, **options: Any) -> Any:
    given = inspect.signature(original).bind(backend, computation, *rest, **options).arguments
    processes = {device.process_index for device in given["executable_devices"]}
    ranks = jax_ranks.that_compile_together(backend, computation, processes)
    with contextlib.ExitStack() as at_end:
        try:
            jax_ranks.refuse_profile_guidance(processes)
            _refuse_fixed_callbacks(given["host_callbacks"])
            inputs = jax_inputs.of(backend, computation, given["compile_options"])
            executables = _Executables(inputs, may_wait=ranks is None)
            at_end.callback(executables.compile.release)
        except Uncacheable as reason:
            ADAPTER.report(str(reason), name=computation.operation.attributes["sym_name"].value)
            executables = None
        at_end.callback(_current.reset, _current.set(_Program(executables, ranks, at_end)))
        executable = original(backend, computation, *rest, **options)
    if executables and not executables.compile.has_looked:
        ADAPTER.report("its cache is turned off, or does not serve this device")
    return executable


def _refuse_fixed_callbacks(callbacks: Any) -> None:
    """Since 0.11, JAX binds callbacks again when it loads the code."""
    if callbacks and ADAPTER.version < (0, 11):
        raise Uncacheable("a function calls back into Python, and this JAX cannot load such code")


@ADAPTER.replaces("jax._src.cache_key", "_canonicalize_ir")
def _describe(original: Any, m_original: Any, *rest: Any, **options: Any) -> Any:
    described = original(m_original, *rest, **options)
    if not jax_kernels.are_in(described):
        return described
    return original(jax_kernels.without_locations(m_original), *rest, **options)


@ADAPTER.replaces("jax._src.xla_bridge", "_init_backend")
def _start_backend(original: Any, platform: str) -> Any:
    backend = original(platform)
    jax_inputs.note_start(backend.platform)
    return backend


@ADAPTER.replaces(_CACHE, "_get_cache")
def _get_cache(original: Any, backend: Any) -> Any:
    return _executables()


@ADAPTER.replaces(_CACHE, "is_persistent_cache_enabled")
def _has_own_directory(original: Any) -> bool:
    # Otherwise JAX puts that directory's path in the options, and so in the key.
    return False


@ADAPTER.replaces(_CACHE, "is_executable_in_cache")
def _has(original: Any, backend: Any, cache_key: str) -> bool:
    """JAX asks for a variant that was guided by a profile. Its absence is no miss."""
    executables = _executables()
    return executables is not None and executables.has(cache_key)


@ADAPTER.replaces(_COMPILER, "_cache_read")
def _load(
    original: Any, module_name: str, cache_key: str, compile_options: Any, *rest: Any, **more: Any
) -> Any:
    executable, seconds = original(module_name, cache_key, compile_options, *rest, **more)
    program, has_hit = _current.get(), executable is not None
    if program is None:
        return executable, seconds
    if program.executables and not has_hit and not program.executables.compile.has_missed:
        ADAPTER.report("XLA cannot load the code that it stored", name=module_name)
    if program.ranks is None:
        return executable, seconds
    if program.ranks.must_join(has_hit):
        if has_hit:
            ADAPTER.report("another rank missed, and needs this one to compile", name=module_name)
        return None, None
    if not has_hit:
        program.at_end.enter_context(program.ranks.compiling_alone(compile_options))
    return executable, seconds


@ADAPTER.replaces(_COMPILER, "_cache_write")
def _store(
    original: Any,
    cache_key: str,
    compile_time_secs: float,
    module_name: str,
    backend: Any,
    executable: Any,
    *host_callbacks: Any,
) -> None:
    """Unlike the original, this stores quick and small compiles too, and in every process."""
    from jax._src import config

    put = sys.modules[_CACHE].put_executable_and_time
    try:
        with config.persistent_cache_min_entry_size_bytes(0):
            put(cache_key, module_name, executable, backend, int(compile_time_secs))
    except Exception as error:
        warnings.warn(f"cannot cache {module_name}: {error}", stacklevel=1)


@ADAPTER.replaces("jax.ffi", "register_ffi_target")
def _register_target(original: Any, name: str, fn: Any, *rest: Any, **options: Any) -> Any:
    EXTENSIONS.add_target(name, fn, options.get("traits"))
    return original(name, fn, *rest, **options)


@ADAPTER.replaces("jax.ffi", "register_ffi_target_as_batch_partitionable")
def _register_partitionable(original: Any, name: str) -> Any:
    EXTENSIONS.add_property(name, "batch partitionable")
    return original(name)


@ADAPTER.replaces("jax._src.ffi", "build_ffi_lowering_function")
@ADAPTER.replaces("jax.ffi", "build_ffi_lowering_function")
def _call_target(original: Any, call_target_name: str, *rest: Any, **options: Any) -> Any:
    EXTENSIONS.called.add(call_target_name)
    return original(call_target_name, *rest, **options)


def _has_passes(extend: ModuleType) -> bool:
    return hasattr(extend, "xla")


@ADAPTER.replaces("jax.extend", "xla.register_hlo_module_transformation", _has_passes)
def _register_pass(original: Any, callback: Any, **options: Any) -> None:
    original(callback, **options)
    EXTENSIONS.passes.append((options["name"], options.get("platforms")))


@ADAPTER.replaces("jax.extend", "xla.clear_hlo_module_transformation", _has_passes)
def _clear_pass(original: Any, name: str, *rest: Any, **options: Any) -> Any:
    platforms = rest[1] if len(rest) > 1 else options.get("platforms")
    was_cleared = original(name, *rest, **options)
    if was_cleared and (name, platforms) in EXTENSIONS.passes:
        EXTENSIONS.passes.remove((name, platforms))
    return was_cleared
