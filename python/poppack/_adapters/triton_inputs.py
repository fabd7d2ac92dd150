"""What a Triton kernel is compiled from.

Triton's own key guesses from the source which values a kernel reads, and misses many. So the
front end always runs, and the key has the IR that it made.
"""

import hashlib
import os
import re
import shutil
import sys
from typing import Any

from .builds.files import digest
from .foreign import Framework, Modules
from .hooks import Uncacheable

_KNOBS_OF_BACKEND = {"cuda": "nvidia", "hip": "amd"}
_FILE_OF_LOCATION = re.compile(r'(?<=\()"[^"\n]*"(?=:\d+:\d+)')
_ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=>)")

_TRITON = Framework("triton", "nanobind")
# What runs after the front end. That runs each time, so patches to it show in the IR.
_BACK_END = Modules(
    lambda name: bool(re.fullmatch(r"triton\.(backends\.(\w+\.)?compiler|_C\.libtriton.*)", name))
)


def of_text(text: str) -> str:
    """Objects that print their addresses count by the order in which they appear."""
    numbers: dict[str, int] = {}
    text = _ADDRESS.sub(lambda found: f" at #{numbers.setdefault(found[0], len(numbers))}", text)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def run_front_end(source: Any, backend: Any, options: Any) -> Any:
    from triton._C.libtriton import ir
    from triton.compiler.compiler import filter_traceback

    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    functions, modules = backend.get_codegen_implementation(options), backend.get_module_map()
    try:
        return source.make_ir(backend.target, options, functions, modules, context)
    except Exception as error:
        filter_traceback(error)
        raise


def of_program(source: Any, text: str) -> str:
    text = _FILE_OF_LOCATION.sub("", text)
    return of_text(f"{source.language} {source.ext} {text}")


def paths_in(options: Any) -> dict[str, Any]:
    named = vars(options)
    return {name: named[name] for name in ("extern_libs", "ir_override") if name in named}


def of_options(options: Any) -> str:
    named = dict(vars(options))
    if flags := named.get("ptx_options"):
        if re.search(r"-optf|-options-file", flags):
            raise Uncacheable("ptxas takes its options from a file")
        named["ptx_options"] = flags, [digest(word) for word in re.split(r"[ =,]", flags)]
    named["extern_libs"] = [(name, digest(os.fspath(path))) for name, path in options.extern_libs]
    if path := named.get("ir_override"):
        named["ir_override"] = os.path.splitext(path)[1], digest(path)
    return of_text(repr(sorted(named.items())))


def of_compiler(backend: Any, variables: dict[str, str]) -> dict[str, Any]:
    from triton.runtime.cache import triton_key

    target = backend.target
    if target.backend not in _KNOBS_OF_BACKEND:
        raise Uncacheable(f"the tools of the backend {target.backend} are not known")
    _refuse_foreign_passes(backend)
    return {
        "target": f"{target.backend} {target.arch} {target.warp_size}",
        "compiler": of_text(triton_key() + backend.hash()),
        "tools": _tools(backend),
        "settings": of_text(repr([sorted(variables.items()), _knobs(target.backend)])),
    }


def _refuse_foreign_passes(backend: Any) -> None:
    from triton import knobs

    if knobs.compilation.override or getattr(knobs.amd, "swap_mir", None):
        raise Uncacheable("it is told to override kernels")
    if knobs.runtime.add_stages_inspection_hook is not None:
        raise Uncacheable("a hook changes the stages of its compiler")
    profilers = getattr(sys.modules.get("triton._instrumentation"), "_callbacks", None)
    if profilers or getattr(backend, "instrumentation", None):
        raise Uncacheable("a profiler adds passes to its compiler")
    for name in ("LLVM_PASS_PLUGIN_PATH", "TRITON_PASS_PLUGIN_PATH", "TRITON_PLUGIN_PATHS"):
        if os.environ.get(name):
            raise Uncacheable(f"{name} adds passes to its compiler")
    for name in _TRITON.patches(_BACK_END.spaces()):
        raise Uncacheable(f"the program has patched {name}")


def _knobs(backend: str) -> dict[str, Any]:
    """Triton's key has the variables of only some, and none that is set in Python alone."""
    from triton import knobs

    values = {"instrumentation_mode": knobs.compilation.instrumentation_mode}
    for group in knobs.compilation, knobs.language, getattr(knobs, _KNOBS_OF_BACKEND[backend]):
        for name, knob in group.knob_descriptors.items():
            if not knob.key.endswith("_PATH"):  # The bytes of those that matter are in the key.
                values[name] = getattr(group, name)
    return values


def _tools(backend: Any) -> list[str | None]:
    from triton import knobs

    module = sys.modules[type(backend).__module__]
    if not module.__name__.startswith("triton.backends."):
        raise Uncacheable(f"the tools of the backend {module.__name__} are not known")
    if backend.target.backend == "cuda":
        ptxas = shutil.which(module.get_ptxas(backend.target.arch).path) or ""
        if not _is_machine_code(ptxas):
            raise Uncacheable("ptxas is a script, which may run anything")
        return [digest(ptxas)]
    paths = [module.get_amd_codegen_path()] if hasattr(module, "get_amd_codegen_path") else []
    if knobs.compilation.enable_asan:
        paths.append(os.path.join(os.path.dirname(module.__file__ or ""), "lib", "asanrtl.bc"))
    return [digest(path) for path in paths]


def _is_machine_code(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(4) == b"\x7fELF"
    except OSError:
        return False
