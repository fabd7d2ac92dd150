"""What all of Numba's code in one process depends on."""

import sys
from typing import Any

import numba
import numpy
from numba.core.typeconv import rules

from ..._core import machine
from ..foreign import Framework, Modules
from . import origins
from .values import digest, portable

# Any other setting is in the key, also one that a later Numba adds. Parallel code asks for its
# threads when it runs, through symbols that every threading layer defines.
_WITHOUT_EFFECT_ON_CODE = (
    *("NUMBA_NUM_THREADS", "NUMBA_DEFAULT_NUM_THREADS", "THREADING_LAYER"),
    *("CACHE_", "DEBUG_CACHE", "FUNCTION_CACHE_SIZE", "GDB_BINARY", "NRT_STATS"),
    *("CUDA_", "DISABLE_CUDA", "ENABLE_CUDASIM", "FORCE_CUDA_CC"),
    *("ANNOTATE", "CHROME_TRACE", "DEBUG_PRINT_", "DUMP_", "HIGHLIGHT_DUMPS", "HTML"),
    "COLOR_SCHEME",
    *("DEVELOPER_MODE", "DISABLE_PERFORMANCE_WARNINGS", "SHOW_HELP", "_"),
)

# The classes that it defines in C name their modules without the package.
_NATIVE_MODULES = "_box", "_devicearray", "_dispatcher", "_dynfunc", "_nrt_python", "mviewbuf"
_NUMBA = Framework("numba", "llvmlite", "numpy", *_NATIVE_MODULES)


def _is_part_of_compiler(name: str) -> bool:
    if name in ("numba.types", "numba.core.types"):
        return False  # Extensions add their types there.
    others = "numba.cuda", "numba.pycc", "numba.test"
    return name.partition(".")[0] in ("numba", "llvmlite") and not name.startswith(others)


_COMPILER = Modules(_is_part_of_compiler)


def _patch() -> str:
    """Names foreign code in the compiler, or in place of a function of NumPy that it may use."""
    in_numpy = (
        name
        for name in _NUMBA.patches({("numpy", ""): vars(numpy)})
        if name.removeprefix("numpy.") in numpy.__all__ and origins.is_pure(name)
    )
    return next(_NUMBA.patches(_COMPILER.spaces()), "") or next(in_numpy, "")


def settings() -> dict[str, str]:
    numba.config.reload_config()  # As Numba does before each compile.
    return {"patched": _patch()} | {
        name: repr(value)
        for name, value in vars(numba.config).items()
        if name.isupper() and not name.startswith(_WITHOUT_EFFECT_ON_CODE)
    }


def platform(codegen: Any) -> dict[str, Any]:
    casts = [
        portable((source, target, int(kind)))
        for source, targets in rules.default_casting_rules._tg._forwards.items()
        for target, kind in targets.items()
    ]
    return {
        "libraries": {
            "llvmlite": sys.modules["llvmlite"].__version__,
            "llvm": str(sys.modules["llvmlite.binding"].llvm_version_info),
            "numpy": sys.modules["numpy"].__version__,
            "scipy": getattr(sys.modules.get("scipy"), "__version__", ""),  # Numba imports it.
            "lapack_ilp64": str(getattr(numba._helperlib, "LAPACK_BUILD_ILP64", False)),
            "optimize": sys.flags.optimize,  # It removes the assertions of Numba's own functions.
            "hash": f"{sys.hash_info.algorithm} {sys.hash_info.cutoff}",
        },
        "casts": digest(str(sorted(casts))),
        "target": list(codegen.magic_tuple()),
        "cpu": machine.cpu_key(),
    }
