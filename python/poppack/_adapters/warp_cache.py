"""Warp: each module's code for the CPU or for CUDA, and the pieces of MathDx that it links.

Warp's own hash misses some of what a kernel uses. So the C++ is always generated, and is the key.
"""

import functools
import hashlib
import inspect
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from _poppack_unseen.reports import accounted

from .._core import machine
from . import builds, store, warp_headers
from .hooks import Adapter, Uncacheable

ADAPTER = Adapter("warp", oldest="1.20", newest="1.20")

_BUILD = "warp._src.build"
_CONTEXT = "warp._src.context"
# They say where files are and what is logged, and do not change the code.
_NOT_IN_KEY = ("pch_dir", "use_precompiled_headers", "verbose", "extra_include_dirs")
_PATH_COMMENT = re.compile(rb"\n// [^\n]*:\d+(?=\nstatic )")
_LINE_COMMENT = re.compile(rb" <L \d+>\n")
_NUMBERED_FUNCTION = re.compile(_PATH_COMMENT.pattern + rb"\n[^\n]* (?:adj_|replay_)?(\w+_\d+)\(\n")
_READS_FILES = re.compile(r"-I|--?i|@|-load|-fplugin|-fpass|-fprofile|-fmodule|-mlink|.*/")
_BUILD_ID = re.compile(rb"\x04\0\0\0\x14\0\0\0\x03\0\0\0GNU\0(.{20})", re.DOTALL)

_first_headers: dict[str, str] = {}


@ADAPTER.replaces(_CONTEXT, "Module._compile")
def _compile_module(
    original: Any, self: Any, device: Any = None, output_dir: Any = None, *rest: Any, **options: Any
) -> Any:
    """Warp finds nothing in an empty folder, and would not replace what is in its own."""
    made = Path(tempfile.mkdtemp(prefix="warp-"), "module")
    # After an error the folder stays, since the compiler's message names the C++ in it.
    compiled = original(self, device, made, *rest, **options)
    try:
        files = list(made.iterdir())
        if output_dir is None:
            name = next(file.stem for file in files if file.suffix == ".meta")
            output_dir = Path(sys.modules["warp"].config.kernel_cache_dir, name)
        for file in files:
            builds.replace_file(Path(output_dir, file.name), file.read_bytes())
    finally:
        shutil.rmtree(made.parent)
    return compiled


@ADAPTER.replaces(_BUILD, "build_cpu")
def _build_cpu(original: Any, *arguments: Any, **keywords: Any) -> None:
    call = _Call(original, arguments, keywords, source="cpp_path", output="obj_path")

    def fields() -> dict[str, Any]:
        flags = call.options["extra_flags"]
        for flag in filter(_READS_FILES.match, flags.split()):
            raise Uncacheable(f"it is built with {flag!r}, which may read any file")
        return {
            "compiler": _compiler("llvm"),
            "cpu": machine.cpu_key() if "native" in flags else "",
        }

    call.get_or_run("cpu", fields, str(call.source.parent))


@ADAPTER.replaces(_BUILD, "build_cuda")
def _build_cuda(original: Any, *arguments: Any, **keywords: Any) -> None:
    call = _Call(original, arguments, keywords, source="cu_path", output="output_path")

    def fields() -> dict[str, Any]:
        if call.options["compile_time_trace"]:
            raise Uncacheable("it is told to trace its compiler")
        if not call.options["llvm_cuda"]:
            return {"compiler": _compiler("core")}
        library = builds.digests(Path(_own_headers(), "libdevice").glob("*.bc"))
        return {"compiler": _compiler("llvm"), "libdevice": library}

    # NVRTC is not told the source's folder, and so looks in the working directory.
    call.get_or_run("cuda", fields, str(call.source.parent) if call.options["llvm_cuda"] else ".")


class _Call:
    """One run of a compiler, from one file to another."""

    def __init__(
        self, function: Any, arguments: Any, keywords: Any, source: str, output: str
    ) -> None:
        bound = inspect.signature(function).bind(*arguments, **keywords)
        bound.apply_defaults()
        self._function, self._arguments = function, bound.arguments
        self.source, self._output = Path(bound.arguments[source]), Path(bound.arguments[output])
        left_out = (source, output, *_NOT_IN_KEY)
        self.options = {name: one for name, one in bound.arguments.items() if name not in left_out}

    def get_or_run(self, kind: str, fields: Callable[[], dict[str, Any]], folder: str) -> None:
        source = self.source.read_bytes()
        folders = [_own_headers(), *map(os.fspath, self._arguments.get("extra_include_dirs", ()))]
        try:
            headers = warp_headers.digest(source, folder, folders)
            key = ADAPTER.key(
                kind,
                source=_describe(_portable(source)),
                headers=headers,
                options={name: _describe(value) for name, value in self.options.items()},
                format=self._output.suffix,
                **fields(),
            )
        except Uncacheable as reason:
            ADAPTER.report(str(reason), module=self.source.stem)
            self._run(use_precompiled_headers=False)
            return
        # What this process precompiled is of the headers as they first were.
        is_as_at_first = _first_headers.setdefault(kind, headers) == headers
        with store.cache().claim(key) as claim:
            if claim.entry is not None:
                self._output.write_bytes(claim.entry.binary)
                return
            self._run(**{} if is_as_at_first else {"use_precompiled_headers": False})
            if warp_headers.digest(source, folder, folders) == headers:
                claim.put(self._output.read_bytes())

    def _run(self, **changed: Any) -> None:
        with accounted():
            self._function(**self._arguments | changed)


@ADAPTER.replaces(_BUILD, "_build_lto_base")
def _build_piece(
    original: Any, lto_symbol: str, compile_func: Any, builder: Any, extra_files: Any = None
) -> tuple[Any, ...]:
    """The symbol spells out the arguments, and Warp's Python turns them into the compiler's."""
    readers = {".lto": lambda path: Path(path).read_bytes(), **(extra_files or {})}
    recipe = builds.digests([inspect.getfile(original)])
    key = ADAPTER.key("piece", symbol=lto_symbol, compiler=_compiler("core"), recipe=recipe)
    with tempfile.TemporaryDirectory() as folder, store.cache().claim(key) as claim:
        paths = {suffix: Path(folder, "piece" + suffix) for suffix in readers}
        if claim.entry is not None:
            for path in paths.values():
                path.write_bytes(claim.entry.files[path.name])
        else:
            with accounted():
                works, _ = compile_func({suffix: str(path) for suffix, path in paths.items()})
            if not works:
                return False, *(None for _ in readers)
            claim.put({path.name: path.read_bytes() for path in paths.values()})
        return True, *(read(str(paths[suffix])) for suffix, read in readers.items())


def _portable(source: bytes) -> bytes:
    """Warp notes files and lines, and numbers static functions by what else the process defined."""
    names = dict.fromkeys(_NUMBERED_FUNCTION.findall(source))
    places = {name: b"\0%d\0" % place for place, name in enumerate(names)}
    source = _LINE_COMMENT.sub(b"\n", _PATH_COMMENT.sub(b"\n", source))
    if not names:
        return source
    text_or_name = rb""""(?:[^"\\\n]|\\.)*"|\b(adj_|replay_|)(%s)\b""" % b"|".join(names)
    return re.sub(text_or_name, lambda one: one[1] + places[one[2]] if one[2] else one[0], source)


def _describe(value: object) -> str:
    if isinstance(value, list | tuple):
        return " ".join(map(_describe, value))
    return hashlib.sha256(value).hexdigest() if isinstance(value, bytes) else repr(value)


def _own_headers() -> str:
    return os.path.join(sys.modules[_BUILD].warp_home, "native")


@functools.cache
def _compiler(library: str) -> str:
    """Warp's two libraries hold all its compilers: LLVM in one, NVRTC and MathDx in the other."""
    runtime = sys.modules[_CONTEXT].runtime
    path = getattr(runtime, library)._name
    with open(path, "rb") as file:
        build_id = _BUILD_ID.search(file.read(4096))
    # They have hundreds of megabytes, and the linker has hashed them already.
    digest = build_id[1].hex() if build_id else builds.digests([path])[0]
    # Warp can also be built to use the NVRTC that is installed.
    return f"{digest} {runtime.get_nvrtc_version() if library == 'core' else ''}"
