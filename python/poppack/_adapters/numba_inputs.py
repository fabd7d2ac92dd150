"""Describes all that Numba compiles into a function: its code, and the values that it refers to.

Numba's own key has only the function's file, so it misses an edit to a function or a constant in
another file.
"""

import contextlib
import dis
import enum
import functools
import hashlib
import sys
import types
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_COVERED_BY_VERSION = {"numba", "numpy", "llvmlite", *sys.stdlib_module_names}
_PLAIN = (type(None), bool, int, float, complex, str, bytes, range, slice, type(...))
_LONGEST_TEXT = 4096

# The values that each function had when it was compiled. Its callers link that code.
_as_compiled: weakref.WeakKeyDictionary[Any, set[str]] = weakref.WeakKeyDictionary()


def describe(function: Any) -> dict[str, str]:
    """Returns a text for each input, by its name. Raises ValueError if that cannot be done."""
    inputs = _Inputs()
    inputs.text_of(function, set())
    for callee, digest in inputs.digests.items():
        if callee is not function and _as_compiled.get(callee, {digest}) != {digest}:
            raise ValueError(f"{callee.__qualname__} was compiled with values that have changed")
    # Which of them a compile will use is known only once it has typed the function.
    for code in _extensions():
        inputs.text_of(code, set())
    return inputs.found


def note_compile(function: Any) -> None:
    with contextlib.suppress(Exception):  # Then no caller of it can be described either.
        inputs = _Inputs()
        inputs.text_of(function, set())
        if function in inputs.digests:
            _as_compiled.setdefault(function, set()).add(inputs.digests[function])


def _extensions() -> Iterator[types.FunctionType]:
    """Yields the overloads, intrinsics and lowerings from outside Numba."""
    from numba.core import imputils
    from numba.core.typing import templates

    typing, lowering = templates.builtin_registry, imputils.builtin_registry
    typed = [
        getattr(template, name, None)
        for template in (*typing.functions, *typing.attributes)
        for name in ("_overload_func", "_definition_func")
    ]
    lowered = *lowering.functions, *lowering.getattrs, *lowering.casts, *lowering.constants
    for code in (*typed, *(item[0] for item in lowered)):
        if isinstance(code, types.FunctionType) and not _is_from_a_known_package(code):
            yield code


def plain_text(value: Any) -> str:
    return _Inputs().text_of(value, set())


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def _file_digest(name: str) -> str:
    try:
        status = Path(name).stat()
        return _digest_of_version(name, status.st_mtime_ns, status.st_size)
    except OSError:
        return ""


@functools.cache
def _digest_of_version(name: str, modified: int, size: int) -> str:
    return _digest(Path(name).read_bytes())


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _codes(constant)


def _is_covered_by_version(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _COVERED_BY_VERSION


def _is_from_a_known_package(function: types.FunctionType) -> bool:
    return _is_covered_by_version(function.__globals__.get("__name__"))


def _values_in(function: types.FunctionType) -> dict[str, Any]:
    code = function.__code__
    steps = [step for one in _codes(code) for step in dis.get_instructions(one)]
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    values = {
        name: function.__globals__[name] for name in sorted(names & function.__globals__.keys())
    }
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The cell is empty.
            values[name] = cell.cell_contents
    return {
        **values,
        "(code)": code,
        "(defaults)": (function.__defaults__, function.__kwdefaults__),
        "(file)": _file_digest(code.co_filename),
    }


class _Inputs:
    def __init__(self) -> None:
        self.found: dict[str, str] = {}
        self.digests: dict[Any, str] = {}  # Of each function's own values.
        self._functions: dict[Any, str] = {}

    def text_of(self, value: Any, names: set[str]) -> str:
        """`names` are the attributes that may be taken from it."""
        numpy, numba = sys.modules["numpy"], sys.modules["numba"]
        if isinstance(value, enum.Enum):
            return f"{value!r} of {self.text_of(type(value), names)}"
        if isinstance(value, numpy.ndarray | numpy.generic):
            layout = value.dtype.descr, value.shape, value.strides
            return f"array{layout} {_digest(value.tobytes())}"
        if isinstance(value, _PLAIN):
            return repr(value)
        if isinstance(value, numpy.dtype | numba.types.Type | numba.core.typing.Signature):
            return str(value)
        if isinstance(value, tuple | list | set | frozenset):
            items = [self.text_of(item, names) for item in value]
            ordered = items if isinstance(value, tuple | list) else sorted(items)
            return f"{type(value).__name__}{getattr(value, '_fields', '')}({', '.join(ordered)})"
        if isinstance(value, dict):
            return self.text_of(
                {f"{key!r}: {self.text_of(item, names)}" for key, item in value.items()}, names
            )
        if isinstance(value, types.CodeType):
            parts = value.co_code, value.co_names, value.co_varnames, value.co_consts
            return _digest(self.text_of(parts, names).encode())
        if isinstance(value, types.FunctionType):
            return self._function(value)
        if isinstance(value, types.ModuleType | type):
            return self._namespace(value, names)
        return self._object(value, names)

    def _function(self, function: types.FunctionType) -> str:
        label = f"{function.__module__}.{function.__qualname__}"
        if _is_from_a_known_package(function):
            return label
        if function in self._functions:
            return self._functions[function]
        # Closures of one definition share a name.
        label += "'" * sum(other.rstrip("'") == label for other in self._functions.values())
        self._functions[function] = label
        names = {name for one in _codes(function.__code__) for name in one.co_names}
        texts = {name: self.text_of(value, names) for name, value in _values_in(function).items()}
        for name, text in texts.items():
            short = text if len(text) <= _LONGEST_TEXT else _digest(ascii(text).encode())
            self.found[f"{label}: {name}"] = short
        self.digests[function] = _digest(ascii(texts).encode())
        return label

    def _namespace(self, space: Any, names: set[str]) -> str:
        is_module = isinstance(space, types.ModuleType)
        if _is_covered_by_version(space.__name__ if is_module else space.__module__):
            return str(space.__name__)
        if isinstance(space, enum.EnumMeta):
            members: Any = space.__members__
            return repr(dict(members))
        if hasattr(space, "class_type"):  # A jitclass.
            kind = space.class_type
            return self.text_of((kind.struct, kind.jit_methods, kind.jit_props), names)
        # Each name is followed once along a path, so that modules which import each other end.
        taken = {
            name: self.text_of(vars(space)[name], names - {name})
            for name in sorted(names & vars(space).keys())
        }
        extra = getattr(space, "__version__" if is_module else "_fields", "")
        return f"{space.__name__} {extra} {taken}"

    def _object(self, value: Any, names: set[str]) -> str:
        """Of other objects, Numba compiles only its kinds of function, and extensions' types."""
        from numba.core.typing.typeof import typeof_impl

        compiled = getattr(value, "_dispatcher", value)
        inner = [getattr(compiled, name, None) for name in ("py_func", "_pyfunc", "_defn")]
        options = [getattr(compiled, name, None) for name in ("targetoptions", "locals")]
        if any(inner):
            return self.text_of((inner, options), names)
        if hasattr(value, "kernel_ir"):  # A stencil.
            return self.text_of((value.kernel_ir.func_id.func, value.mode, value.options), names)
        if not _is_covered_by_version(typeof_impl.dispatch(type(value)).__module__):
            return f"{type(value).__name__} {self.text_of(vars(value), names)}"
        return " ".join(
            map(
                str,
                (
                    type(value).__name__,
                    *(getattr(value, name, "") for name in ("__module__", "__name__")),
                ),
            )
        )
