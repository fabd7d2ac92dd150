"""What a program adds to XLA: passes, and the targets of foreign calls. XLA lists neither."""

import linecache
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from .hooks import Uncacheable

# XLA calls Python for these while it compiles.
_PYTHON_PASSES = {
    b"CustomSPMDPartitioning": "custom_partitioning",
    b"InspectSharding": "inspect_array_sharding",
}
_REGISTER_PASS = "register_hlo_module_transformation"
_WITHOUT_PASSES = {"jax", "jaxlib", "numpy", "poppack", "scipy", *sys.stdlib_module_names}
# XLA itself serves these, and those whose names start with "xla_".
_TARGETS_OF_XLA = "control_dep", "dce_sink"
_ADVICE = "call cache_frameworks() before that"


class Extensions:
    """What the program has registered with XLA. A target's own code is bound at each load."""

    def __init__(self) -> None:
        self.passes: list[tuple[str, Any]] = []  # Names and platforms.
        self._earlier_module = _module_with_passes()
        self._properties: set[tuple[str, str]] = set()
        self._registered = set(_TARGETS_OF_XLA)
        self.called: set[str] = set()

    def add_property(self, target: str, property: str) -> None:
        self._properties.add((target, property))

    def add_target(self, name: str, handler: Any, traits: Any) -> None:
        self._registered.add(name)
        if traits:
            self.add_property(name, f"traits {int(traits)}")
        if isinstance(handler, dict) and "instantiate" in handler:
            self.add_property(name, "instantiate")

    def used_by(self, bytecode: bytes) -> list[str]:
        if self.passes:
            raise Uncacheable(f"the pass {self.passes[0][0]} runs Python while XLA compiles")
        if self._earlier_module:
            raise Uncacheable(f"{self._earlier_module} may have added a pass to XLA: {_ADVICE}")
        for name in self.called - self._registered:
            if name.startswith("xla_") or name in _targets_of_jaxlib():
                self._registered.add(name)
            elif f"{name}\0".encode() in bytecode:
                raise Uncacheable(f"the FFI target {name} was registered unseen: {_ADVICE}")
        for target, name in _PYTHON_PASSES.items():
            if target + b"\0" in bytecode:
                raise Uncacheable(f"{name} runs Python while XLA compiles")
        used = [one for one in sorted(self._properties) if f"{one[0]}\0".encode() in bytecode]
        for name, property in used:
            if property == "instantiate":
                raise Uncacheable(f"the FFI target {name} makes a state that XLA may store")
        return [f"{name}: {property}" for name, property in used]


def _targets_of_jaxlib() -> set[str]:
    return {
        target[0]
        for name, module in sys.modules.copy().items()
        if name.startswith("jaxlib.") and name.count(".") == 1 and "registrations" in vars(module)
        for targets in module.registrations().values()
        for target in targets
    }


def _module_with_passes() -> str | None:
    """Finds a module that could register a pass before the hooks were there."""
    if (xla := sys.modules.get("jax.extend.xla")) is None:
        return None
    # A command's text has no file. Nor has a notebook's cell, which is kept for tracebacks.
    cells = (lines for lines in linecache.cache.copy().values() if len(lines) > 2 and not lines[1])
    if any(
        _REGISTER_PASS in text for text in (*sys.orig_argv, *("".join(one[2]) for one in cells))
    ):
        return "__main__"
    direct = {id(xla), id(getattr(xla, _REGISTER_PASS, xla))}
    for name, module in sys.modules.copy().items():
        if name.partition(".")[0] in _WITHOUT_PASSES or not issubclass(type(module), ModuleType):
            continue
        scope = object.__getattribute__(module, "__dict__").copy()  # A lazy one stays unloaded.
        if direct & set(map(id, scope.values())) or _mentions_passes(scope.get("__file__")):
            return name
    return None


def _mentions_passes(path: Any) -> bool:
    try:
        return str(path).endswith(".py") and _REGISTER_PASS.encode() in Path(path).read_bytes()
    except OSError:
        return False


EXTENSIONS = Extensions()
