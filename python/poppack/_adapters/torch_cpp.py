"""Inductor's runs of the C++ compiler: for kernels, and to test the CPU."""

import copy
import functools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from typing import Any

from .._core import machine
from . import builds, store, torch_header
from .hooks import Adapter, Uncacheable

# For each path at which Inductor is about to load a kernel, the file that we have made sure of.
_ready: dict[str, str] = {}


def add_hooks(adapter: Adapter) -> None:
    torch_header.add_hooks(adapter)
    for module, name, replacement in (
        ("codecache", "_worker_compile_cpp", functools.partial(_build_kernel, adapter)),
        ("codecache", "CppCodeCache._load_library", _load_kernel),
        ("cpu_vec_isa", "VecISA.check_build", functools.partial(_test_instructions, adapter)),
    ):
        adapter.replaces(f"torch._inductor.{module}", name)(replacement)


def _build_kernel(adapter: Adapter, original: Any, lock_path: str, cpp_builders: Any) -> None:
    output = cpp_builders[-1].get_target_file_path()
    if cpp_builders[-1]._precompiling or _was_restored(output):
        original(lock_path, cpp_builders)
        return
    if os.path.exists(_ready.get(output, "")):
        return  # Inductor asks for each kernel twice.

    # What is at the output may be torn, or built from other headers, and be in use by others.
    with tempfile.TemporaryDirectory(dir=os.path.dirname(output)) as folder:
        builders = _building_in(folder, cpp_builders)
        built = builders[-1].get_target_file_path()
        commands = list(map(torch_header.plain_command, builders))
        run = functools.partial(original, os.path.join(folder, "lock"), builders)
        try:
            builds.build(
                adapter,
                "kernel",
                commands,
                [built],
                run,
                directory=torch_header.nowhere(),
                is_generated=True,
            )
        except Uncacheable as reason:
            adapter.report(str(reason))
            run()
        # Another process may replace the output before we load it, but not this file.
        private = f"{output.removesuffix('.so')}.{str(builds.digests([built])[0])[:16]}.so"
        os.replace(shutil.copy(built, os.path.join(folder, "copy")), private)
        os.replace(built, output)
    _ready[output] = private


def _load_kernel(original: Any, cls: Any, path: str, key: str) -> Any:
    return original(cls, _ready.pop(path, path), key)


def _was_restored(output: str) -> bool:
    """A program may load kernels that it has frozen with `torch.compiler.precompile`."""
    frozen = sys.modules.get("torch.compiler._runtime_cache")
    return bool(getattr(frozen, "_frozen_cpp_kernels", None)) and os.path.exists(output)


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


def _test_instructions(adapter: Adapter, original: Any, self: Any, code: str) -> bool:
    """Each test compiles a program, and loads it in a new process that imports PyTorch."""
    import torch
    from torch._inductor.cpp_builder import get_cpp_compiler

    compiler, flags = shlex.split(get_cpp_compiler()), self.build_arch_flags()
    try:
        fields = {"compiler": builds.compiler_key(compiler), "cpu": machine.cpu_key()}
    except Uncacheable as reason:
        adapter.report(str(reason))
        return bool(original(self, code))
    build = torch.version.git_version
    key = adapter.key("instructions", **fields, build=build, flags=flags, source=code)
    with store.cache().claim(key) as claim:
        if claim.entry is not None:
            return bytes(claim.entry.binary) == b"yes"
        # Inductor's folder may have the answer of another compiler with the same version.
        code += f"\n// {fields}\n"
        works = bool(original(self, code))
        # Any other failure may be this machine's alone.
        if works or _lacks_symbols(code, flags) or _refuses_flags(compiler, flags):
            claim.put(b"yes" if works else b"no")
        return works


def _lacks_symbols(code: str, flags: str) -> bool:
    """With some linkers, the test's library does not find the SLEEF of conda's PyTorch."""
    from torch._inductor import codecache, cpu_vec_isa, utils

    extra = cpu_vec_isa._get_isa_dry_compile_fingerprint(flags)
    library = codecache.write(code, "cpp", extra=extra)[1].removesuffix("cpp") + "so"
    if not os.path.exists(library):
        return False
    # Loading it may also be what crashed or hung Inductor's test, so this process must not.
    script = cpu_vec_isa.VecISA._avx_py_load.replace("__lib_path__", library)
    command, variables = [sys.executable, "-c", script], utils.python_subprocess_env()
    try:
        load = subprocess.run(command, env=variables, capture_output=True, timeout=60, check=False)
    except subprocess.TimeoutExpired:
        return False
    return b"undefined symbol" in load.stderr.strip().rpartition(b"\n")[2]


def _refuses_flags(compiler: list[str], flags: str) -> bool:
    def status(words: list[str]) -> int:
        command = [*compiler, *words, "-E", "-xc++", os.devnull]
        return subprocess.run(command, capture_output=True, check=False).returncode

    return status(flags.split()) > 0 and status([]) == 0
