"""Inductor's runs of the C++ compiler: for kernels, for their header, and to test the CPU."""

import contextvars
import copy
import functools
import hashlib
import os
import re
import shlex
import subprocess
import sysconfig
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .._core import machine
from . import store
from .hooks import Adapter

_COMPILER_VARIABLES = ("CPATH", "CPLUS_INCLUDE_PATH", "COMPILER_PATH")
_HEADER_MARK = re.compile(r"poppack-header-\w+")

# What makes each precompiled header, by the mark that stands for its path until a compile needs it.
_headers: dict[str, Callable[[], str]] = {}
_header_lock = threading.Lock()
# The outputs that this process has built or checked. Inductor asks for each one twice.
_finished: set[str] = set()


def add_hooks(adapter: Adapter) -> None:
    for module, name, replacement in (
        ("codecache", "_precompile_header", _postpone_header),
        ("cpp_builder", "CppBuilder.build", _build_with_header),
        ("codecache", "_worker_compile_cpp", functools.partial(_build_kernel, adapter)),
        ("cpu_vec_isa", "VecISA.check_build", functools.partial(_test_instructions, adapter)),
    ):
        adapter.replaces(f"torch._inductor.{module}", name)(replacement)


def default_compiler_version() -> str:
    from torch._inductor import cpp_builder, exc

    try:
        return _version_of(cpp_builder.get_cpp_compiler())
    except exc.InvalidCxxCompiler:
        return ""  # Code for a GPU needs none.


def _version_of(compiler: str) -> str:
    from torch._inductor import cpp_builder

    # Without the lines that say where it is installed.
    text = cpp_builder.get_compiler_version_info(compiler)
    return (
        " ".join(re.findall(r"Target: \S+?(?=_[A-Z])|[\w ]*?(?:gcc|clang) version [^_]*", text))
        or text
    )


def _key(adapter: Adapter, kind: str, compiler: str, **fields: Any) -> dict[str, Any]:
    import torch

    return adapter.key(
        kind,
        build=torch.version.git_version,
        compiler=_version_of(compiler),
        c_library=machine.c_library(),
        cpu=machine.cpu_key(),
        **fields,
    )


def _postpone_header(original: Any, header: str, hashable_cmd_line: str, **options: Any) -> str:
    text = repr((header, hashable_cmd_line, options))
    mark = "poppack-header-" + hashlib.sha256(text.encode()).hexdigest()
    # Inductor's settings belong to the context, and kernels are built on other threads.
    run = contextvars.copy_context().run
    _headers.setdefault(mark, lambda: run(original, header, hashable_cmd_line, **options))
    return mark


def _build_with_header(original: Any, self: Any) -> None:
    if mark := _HEADER_MARK.search(self._include_dirs_args):
        with _header_lock:
            path = _headers[mark[0]]()
        self._include_dirs_args = self._include_dirs_args.replace(mark[0], path)
    original(self)


class _CannotKey(Exception):
    pass


def _inputs(builders: Any) -> dict[str, Any]:
    """Returns the commands without this machine's paths, and the text of their sources."""
    import torch

    outputs = [builder.get_target_file_path() for builder in builders]
    folders = {
        os.path.dirname(torch.__file__): "<torch>",
        sysconfig.get_path("include"): "<python>",
        sysconfig.get_config_var("INCLUDEPY"): "<python>",
    }
    sources: dict[str, str] = {}

    def portable(word: str) -> str:
        if word in outputs:
            return f"<output {outputs.index(word)}>"
        if word.startswith("-L"):
            return "-L"  # Libraries are found again when the kernel is loaded.
        for folder, label in folders.items():
            word = re.sub(re.escape(folder) + "(?=/|$)", label, word)
        if word.startswith(("-I", "-isystem", "-iquote", "@")) and "<" not in word:
            raise _CannotKey(f"its C++ is compiled with {word!r}, whose files may change")
        if os.path.isfile(word):
            sources[label := f"source {len(sources)}"] = Path(word).read_bytes().decode("latin-1")
            return f"<{label}>"
        return _HEADER_MARK.sub("<header>", word)

    commands = [
        " ".join(map(portable, shlex.split(builder.get_command_line())[1:])) for builder in builders
    ]
    variables = {name: os.environ[name] for name in _COMPILER_VARIABLES if name in os.environ}
    return {"commands": "\n".join(commands), "variables": variables, **sources}


def _building_in(folder: str, builders: Any) -> list[Any]:
    """Returns copies of the builders, with their outputs in `folder`."""
    copies = [copy.copy(builder) for builder in builders]
    for output in [builder.get_target_file_path() for builder in builders]:
        moved = os.path.join(folder, os.path.basename(output))
        for one in copies:
            one._output_dir = folder
            for field in ("_output", "_sources_args", "_target_file"):
                setattr(one, field, getattr(one, field).replace(output, moved))
    return copies


def _build_kernel(adapter: Adapter, original: Any, lock_path: str, cpp_builders: Any) -> None:
    from torch._inductor.codecache import write_atomic

    last = cpp_builders[-1]
    output = Path(last.get_target_file_path())
    if last._precompiling or (str(output) in _finished and output.exists()):
        original(lock_path, cpp_builders)
        return
    try:
        key = _key(adapter, "kernel", last._compiler, **_inputs(cpp_builders))
    except _CannotKey as reason:
        adapter.report(str(reason))
        original(lock_path, cpp_builders)
        _finished.add(str(output))
        return

    def build() -> bytes:
        # What Inductor has at the output may be torn, or for another CPU, and in use by others.
        with tempfile.TemporaryDirectory(dir=output.parent) as folder:
            copies = _building_in(folder, cpp_builders)
            original(os.path.join(folder, "lock"), copies)
            return Path(copies[-1].get_target_file_path()).read_bytes()

    binary = bytes(store.cache().get_or_compile(key, build).binary)
    if not output.exists() or output.read_bytes() != binary:
        write_atomic(str(output), binary)
    _finished.add(str(output))


def _test_instructions(adapter: Adapter, original: Any, self: Any, code: str) -> bool:
    """Each test compiles a program, and loads it in a new process that imports PyTorch."""
    from torch._inductor.cpp_builder import get_cpp_compiler

    compiler, flags = get_cpp_compiler(), self.build_arch_flags()
    key = _key(adapter, "instructions", compiler, flags=flags, source=code)
    with store.cache().claim(key) as claim:
        if claim.entry is not None:
            return bytes(claim.entry.binary) == b"yes"
        works = bool(original(self, code))
        # Any other failure may be this machine's alone.
        if works or _refuses_flags(compiler, flags):
            claim.put(b"yes" if works else b"no")
        return works


def _refuses_flags(compiler: str, flags: str) -> bool:
    def status(words: list[str]) -> int:
        command = [*shlex.split(compiler), *words, "-E", "-xc++", os.devnull]
        return subprocess.run(command, capture_output=True, check=False).returncode

    return status(flags.split()) > 0 and status([]) == 0
