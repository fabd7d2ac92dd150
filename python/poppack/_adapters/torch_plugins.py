"""Finds the foreign code that a program has put into PyTorch's compiler, and at which stage.

Up to the end of Inductor's passes, such code only rewrites graphs. So it is run each time, and
its result is keyed. From the lowering on, its result is the entry itself, which is then not kept.
"""

import contextvars
import functools
import hashlib
import itertools
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from . import loaded
from . import torch_foreign as foreign
from .foreign import Modules

_REWRITING_MODULES = (
    "torch._decomp",
    "torch._functorch",
    "torch._higher_order_ops",
    "torch._inductor.decomposition",
    "torch._inductor.fx_passes",
    "torch._inductor.pattern_matcher",
    "torch._prims",
    "torch._refs",
    "torch._subclasses",
    "torch._tensor",
    "torch.functional",
    "torch.nn.functional",
)
# These hold kernels, and no part of the compiler.
_KERNEL_MODULES = ("torch._inductor.runtime.compile_tasks.", "torch._inductor.kernel.vendored")
_REWRITING_SETTINGS = (
    "_fuse_ddp_communication_passes",
    "aten_distributed_optimizations.",
    "bucket_",
    "custom_partitioner_fn",
    "joint_custom_",
    "post_grad_custom_",
    "pre_grad_custom_",
)
# These have no effect on the code.
_IDLE_SETTINGS = ("cudagraph_policy", "trace.")
_DISPATCHER = "_ZN3c1010Dispatcher13realSingletonEv"

_rewriting = Modules(lambda name: name.startswith(_REWRITING_MODULES))
_generating = Modules(
    lambda name: (
        name.startswith("torch._inductor")
        and not name.startswith(_REWRITING_MODULES + _KERNEL_MODULES)
    )
)


def in_rewriting() -> str:
    """Names a piece of foreign code that may rewrite any graph, if there is one."""
    import torch
    from torch._inductor import decomposition
    from torch._inductor.codegen.common import custom_backend_passes

    settings = _functions_in_settings(torch._inductor.config)
    operators = dir(torch._C._VariableFunctions)
    found = itertools.chain(
        (name for name, _ in settings if name.startswith(_REWRITING_SETTINGS)),
        (name for name, _ in _functions_in_settings(torch._functorch.config)),
        (f"a pass for {device}" for device, one in custom_backend_passes.items() if one),
        foreign.patches(_rewriting.spaces()),
        _foreign_names(map(vars(torch).get, operators)),
        _foreign_names(_pattern_functions()),
        _foreign_names(_python_kernels()),
        in_table(decomposition.decompositions),
        _overridden_in_python(),
        _overridden_in_cpp(),
    )
    return next(found, "")


def in_generating(devices: Iterable[str]) -> str:
    """Names a piece of foreign code that may generate the code of any graph, if there is one."""
    from torch._inductor import config, lowering, virtualized
    from torch._inductor.codegen.common import device_codegens

    backends = [vars(device_codegens[one]).values() for one in devices if one in device_codegens]
    found = itertools.chain(
        (
            name
            for name, function in _functions_in_settings(config)
            if not name.startswith(_REWRITING_SETTINGS + _IDLE_SETTINGS)
            and foreign.is_foreign(function)
        ),
        foreign.patches(_generating.spaces()),
        *map(in_table, lowering_tables()),
        in_table(lowering._maybe_layout_constraints),
        _foreign_names(itertools.chain(*backends)),
        _foreign_names(type(one) for one in vars(virtualized.threadlocal).values()),
    )
    return next(found, "")


def lowering_tables() -> list[Mapping[Any, Any]]:
    from torch._inductor import lowering

    return [getattr(lowering, "user_lowerings", {}), lowering.lowerings]


def is_custom(operator: Any) -> bool:
    """Whether `operator` is outside ATen. What is registered for it matters only to its graphs."""
    import torch

    is_operator = isinstance(operator, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
    return is_operator and not str(operator).startswith(("aten.", "prims."))


def is_fallback(lowering: Any) -> bool:
    """Inductor adds such a lowering, which only calls the operator, for any that has none."""
    return getattr(lowering, "_is_fallback_handler", False)


def in_table(table: Mapping[Any, Any]) -> Iterator[str]:
    """Yields the names of the foreign functions that `table` has for ATen's operators."""
    if found := set(map(id, foreign.among(table.values()))):
        for operator, function in table.items():
            if id(function) in found and not is_custom(operator):
                yield f"{foreign.name(function)}, for {operator}"


_digests: dict[tuple[int, ...], tuple[str, object]] = {}


def digest_of_table(table: Mapping[Any, Any]) -> str:
    """A program may also remove a function, or give an operator another of PyTorch's own."""
    kept = [*table, *table.values()]
    if (ids := tuple(map(id, kept))) not in _digests:
        lines = sorted(
            f"{operator} {foreign.name(function)}"
            for operator, function in table.items()
            if str(operator).startswith("aten.") and not is_fallback(function)
        )
        if len(_digests) > 8:
            _digests.clear()
        _digests[ids] = hashlib.sha256("\n".join(lines).encode()).hexdigest(), kept
    return _digests[ids][0]


def _foreign_names(values: Iterable[Any]) -> Iterator[str]:
    yield from map(foreign.name, foreign.among(values))


def _functions_in_settings(config: Any) -> list[tuple[str, Any]]:
    found = []
    for name, entry in config._config.items():
        value = entry.user_override
        value = value.get() if type(value) is contextvars.ContextVar else value
        for one in value if type(value) in (list, tuple) else (value,):
            if callable(one) or type(one).__name__ == "PatternMatcherPass":
                found.append((name, one))
    return found


def _pattern_functions() -> Iterator[Any]:
    for one in _passes(len(_rewriting.spaces())):
        for entry in itertools.chain.from_iterable(one.patterns.values()):
            yield entry.extra_check
            yield getattr(entry, "handler", None)


@functools.lru_cache(1)
def _passes(count_of_spaces: int) -> list[Any]:
    from torch._inductor.pattern_matcher import PatternMatcherPass

    found: list[Any] = []
    for (module, owner), space in _rewriting.spaces().items():
        if module.startswith("torch._inductor.fx_passes") and not owner:
            for value in list(space.values()):
                held = value.values() if type(value) is dict else value
                group = list(held) if type(value) in (dict, list) else [value]
                found += (one for one in group if type(one) is PatternMatcherPass)
    return found


def _python_kernels() -> Iterator[Any]:
    import torch

    for packet in list(vars(torch.ops.aten).values()):
        if type(packet) is torch._ops.OpOverloadPacket:
            for name in packet._dir:
                overload = getattr(packet, name)
                yield from overload.py_kernels.values()
                yield from overload.python_key_table.values()
    for name, entry in torch._library.simple_registry.singleton._data.items():
        if name.startswith("aten::"):
            yield from entry.torch_dispatch_rules._data.values()
            yield entry.fake_impl.kernel and entry.fake_impl.kernel.func


def _overridden_in_python() -> Iterator[str]:
    """The dispatcher knows which file made the library of each kernel."""
    import torch

    folder = os.path.dirname(torch.__file__) + os.sep
    on_behalf = folder + "library.py", folder + "_library"
    for key in list(torch.library._impls):
        if key.startswith("aten/") and not key.endswith("/Meta"):
            name = "aten::" + key.split("/")[1]
            for path in re.findall(r"registered at (.*?):\d+ ::", torch._C._dispatch_dump(name)):
                is_own = path.startswith(folder) and not path.startswith(on_behalf)
                if not is_own and not path.endswith((".cpp", ".h", ".cu", ".hip")):
                    yield name


def _overridden_in_cpp() -> Iterator[str]:
    """To ask about every operator is slow, so that is done only after an extension has loaded."""
    import torch
    from torch._inductor.runtime.runtime_utils import cache_dir

    folders = os.path.dirname(torch.__file__), cache_dir()
    skipped = tuple(os.path.realpath(folder) + os.sep for folder in folders)
    libraries = loaded.libraries_with(_DISPATCHER)
    if extensions := frozenset(path for path in libraries if not path.startswith(skipped)):
        yield from _operators_with_kernels_of(extensions)


@functools.lru_cache(1)
def _operators_with_kernels_of(extensions: frozenset[str]) -> list[str]:
    """PyTorch's own kernels all name files in the folder where it was built."""
    import torch

    dump = torch._C._dispatch_dump
    root = dump("aten::tan").partition("registered at ")[2].partition("/build/aten/")[0]
    other = re.compile(rf"registered at (?!{re.escape(root)}/)(?!.*\.py:\d+ ::).* ::")
    names = torch._C._dispatch_get_all_op_names()
    return [name for name in names if name.startswith("aten::") and other.search(dump(name))]
