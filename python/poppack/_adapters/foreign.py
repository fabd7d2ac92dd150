"""Tells a framework's own code, which its version stands for, from foreign code."""

import functools
import itertools
import operator
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import (
    BuiltinFunctionType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    NoneType,
)
from typing import Any

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# The attribute in which each of these has its function.
_WRAPPERS: dict[type, str] = {
    classmethod: "__func__",
    staticmethod: "__func__",
    MethodType: "__func__",
    property: "fget",
    functools.cached_property: "func",
    type(functools.cache(id)): "__wrapped__",
}
# The same for the frameworks' own classes, by their names.
_NAMED_WRAPPERS = {"CustomOpDef": "_init_fn", "CPUDispatcher": "py_func", "_Intrinsic": "_defn"}
_SMALL = (NoneType, bool, int, str, ModuleType, GetSetDescriptorType, MemberDescriptorType)

# The attributes of modules and classes, by the names of the module, and of the class if it is one.
Spaces = Mapping[tuple[str, str], Mapping[str, Any]]


class Framework:
    def __init__(self, name: str, *dependencies: str) -> None:
        """The code of all these packages counts as its own, as does Python's."""
        self._prefix = f"{name}."
        self._packages = {name, *dependencies, "poppack", "typing_extensions"}
        # By their ids, which nothing else can take while they are kept here.
        self._own: dict[int, Any] = {}
        # By the first of some spaces: all their values, when they last had no patch.
        self._unpatched: dict[Any, list[Any]] = {}

    def is_foreign(self, value: Any) -> bool:
        """Whether calling `value` runs foreign code that it is, wraps or closes over."""
        return bool(self._foreign_packages(value))

    def among(self, values: Iterable[Any]) -> list[Any]:
        """Returns the foreign ones of many lasting values. It remembers the others, to be quick."""
        found, own = [], self._own
        for value in [value for value in values if id(value) not in own]:
            if type(value) in _SMALL or self._is_plain_function(value):
                own[id(value)] = value
            elif self.is_foreign(value):
                found.append(value)
            elif _is_code(value):
                own[id(value)] = value
        return found

    def excuse(self, value: Any) -> None:
        """Has `among` leave out `value` from now on."""
        self._own[id(value)] = value

    def patches(self, spaces: Spaces) -> Iterator[str]:
        """Yields the full name of each piece of foreign code that a program has put there."""
        values = list(itertools.chain.from_iterable([one.values() for one in spaces.values()]))
        before = self._unpatched.get(first := next(iter(spaces), None), [])
        if len(before) == len(values) and all(map(operator.is_, before, values)):
            return
        if not (found := set(map(id, self.among(values)))):
            self._unpatched[first] = values
        for (module, owner), space in spaces.items() if found else ():
            for name, value in [item for item in list(space.items()) if id(item[1]) in found]:
                if self._came_with(module, name, value):
                    self.excuse(value)
                else:
                    yield ".".join(filter(None, (module, owner, name)))

    def is_own(self, value: Any) -> bool:
        """Unlike `is_foreign`, this does not look inside `value`."""
        package = _package(value)
        if package in self._packages or package.startswith(("namedtuple_", "pybind11_")):
            return True
        if package not in sys.stdlib_module_names or "Mock" in type(value).__name__:
            return False
        path = _home(value).get("__file__")
        return path is None or path.startswith(_STANDARD_LIBRARY) or "lib-dynload" in path

    def _foreign_packages(self, value: Any) -> set[str]:
        """Code from `exec` may have the package ""."""
        if not _is_code(value):
            return set()
        return {_package(part) for part in parts(value) if callable(part) and not self.is_own(part)}

    def _is_plain_function(self, value: Any) -> bool:
        """Most of what `among` sees is one of its own, and this tells it sooner."""
        return (
            type(value) is FunctionType
            and value.__closure__ is None
            and value.__globals__.get("__name__", "").startswith(self._prefix)
        )

    def _came_with(self, module: str, name: str, value: Any) -> bool:
        """Its modules write methods with `exec`, and pass on names from optional packages."""
        if not (packages := self._foreign_packages(value) - {""}):
            return True
        others = (
            other
            for other, loaded in sys.modules.copy().items()
            if other.startswith(self._prefix) and getattr(loaded, "__dict__", {}).get(name) is value
        )
        return any(packages <= _imported_by(one) for one in itertools.chain([module], others))


class Modules:
    """The modules of a compiler, and their classes, in which a program may replace any function."""

    def __init__(self, is_watched: Callable[[str], bool]) -> None:
        self._is_watched = is_watched
        self._names: set[str] = set()
        self._spaces: Spaces = {}

    def spaces(self) -> Spaces:
        """Returns those of the modules that have been imported so far."""
        if names := sys.modules.keys() - self._names:
            spaces = dict(self._spaces)  # Another thread may be reading the old one.
            for name in sorted(filter(self._is_watched, names)):
                spaces[name, ""] = getattr(sys.modules.get(name), "__dict__", {})
                for value in list(spaces[name, ""].values()):
                    if issubclass(type(value), type) and value.__module__ == name:
                        spaces[name, value.__qualname__] = vars(value)
            self._spaces, self._names = spaces, self._names | names
        return self._spaces


def parts(value: Any) -> Iterator[Any]:
    """Yields `value`, and all that it wraps or closes over."""
    seen, waiting = set(), [value]
    while waiting:
        if id(part := waiting.pop()) not in seen:
            seen.add(id(part))
            waiting += _inside(part)
            yield part


def name(value: Any) -> str:
    """Returns a name that is the same in each process."""
    if type(value) is functools.partial:
        return name(value.func)
    found = getattr(value, "__qualname__", None) or getattr(value, "__name__", None)
    return found if isinstance(found, str) else type(value).__qualname__


def _home(value: Any) -> Mapping[str, Any]:
    """Returns the globals of the module that defines `value`, or else its class."""
    if type(value) is FunctionType:
        return value.__globals__  # functools.wraps overwrites `__module__`.
    if type(value) is BuiltinFunctionType:
        module = value.__module__ or type(value.__self__).__module__
    else:
        module = (value if issubclass(type(value), type) else type(value)).__module__
    return getattr(sys.modules.get(module), "__dict__", {"__name__": module})


def _package(value: Any) -> str:
    return str(_home(value).get("__name__", "")).partition(".")[0]


def _is_code(value: Any) -> bool:
    return callable(value) or type(value) in _WRAPPERS


@functools.cache
def _imported_by(module: str) -> set[str]:
    path = getattr(sys.modules.get(module), "__file__", None) or ""
    source = Path(path).read_text(errors="replace") if path.endswith(".py") else ""
    return set(re.findall(r"^\s*(?:from(?= \S+ import)|import) (\w+)", source, re.MULTILINE))


def _inside(value: Any) -> list[Any]:
    kind = type(value)
    if kind is FunctionType:
        # `exec` hands a function what it wraps as a global.
        names = () if "__name__" in value.__globals__ else value.__code__.co_names
        return [*_closure(value), *map(value.__globals__.get, names)]
    if kind is MethodType and not _package(value.__func__):
        return [type(value.__self__)]  # Its class wrote it, with `exec`.
    if kind is functools.partial:
        return [value.func, *value.args, *value.keywords.values()]
    if kind in (tuple, list):
        return list(value)
    attribute = _WRAPPERS.get(kind) or _NAMED_WRAPPERS.get(kind.__name__)
    return [getattr(value, attribute, None)] if attribute else []


def _closure(function: FunctionType) -> Iterator[Any]:
    for cell in function.__closure__ or ():
        try:
            yield cell.cell_contents
        except ValueError:
            continue  # Its variable has not been set.
