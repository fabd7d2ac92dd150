"""Copies and describes a session's options. ONNX Runtime can do neither.

Weights reach a session through its options, which then suit no other model. So a session gets a
copy of the caller's.
"""

import functools
from collections.abc import Callable
from typing import Any

import onnxruntime

_MEMBERS = vars(onnxruntime.SessionOptions)
_PROPERTIES = [name for name, member in _MEMBERS.items() if isinstance(member, property)]
# The starts of the names of properties and entries that leave the optimised graph as it is.
_ONLY_FOR_RUNNING = (
    *("intra_op_", "inter_op_", "use_per_session_threads", "log", "enable_profiling", "profile_"),
    *("enable_cpu_mem_arena", "enable_mem_", "session.intra_op", "session.inter_op"),
)
# The calls whose arguments say all that they do. A library's path or a tensor would not.
_DESCRIBED_CALLS = ("add_session_config_entry", "add_free_dimension_override", "add_provider")
# A ModelProto with IR version 8, an empty graph and operator set 13.
_EMPTY_MODEL = b"\x08\x08\x3a\x00\x42\x02\x10\x0d"


class SessionOptions(onnxruntime.SessionOptions):  # type: ignore[misc]
    """ONNX Runtime's options, which also remember their settings, so that a variant can match."""

    def __init__(self) -> None:
        super().__init__()
        self._calls: list[tuple[str, tuple[Any, ...], dict[str, Any]]] = []


def _remembering(name: str) -> Callable[..., None]:
    method = getattr(onnxruntime.SessionOptions, name)

    @functools.wraps(method)
    def call(self: SessionOptions, *arguments: Any, **keywords: Any) -> None:
        method(self, *arguments, **keywords)
        # The caller may go on to change a list or a dict.
        kept = tuple(one.copy() if isinstance(one, list | dict) else one for one in arguments)
        self._calls.append((name, kept, keywords))

    return call


for _name in _MEMBERS.keys() - _PROPERTIES:
    if not _name.startswith(("_", "get_", "has_")):
        setattr(SessionOptions, _name, _remembering(_name))


def is_known(options: Any) -> bool:
    """Whether all the settings of `options` can be read."""
    return options is None or isinstance(options, SessionOptions)


def exact_copy(options: SessionOptions | None) -> Any:
    copy = onnxruntime.SessionOptions()
    if options is not None:
        for name in _PROPERTIES:
            setattr(copy, name, getattr(options, name))
        for name, arguments, keywords in options._calls:
            getattr(copy, name)(*arguments, **keywords)
    return copy


def partial_copy(options: Any) -> Any:
    """Copies ONNX Runtime's own options, without their custom operators. None if it cannot."""
    # It would lose the providers too, and would leave a profile of its own.
    if options.has_providers() or options.enable_profiling:
        return None
    unstarted = onnxruntime.capi._pybind_state.InferenceSession(options, _EMPTY_MODEL, False, False)
    return unstarted.session_options


def settings_of(options: Any) -> list[Any] | None:
    """Returns all that may change the optimised graph, or None if that cannot be told."""
    if not is_known(options):
        return None
    options = options or SessionOptions()
    values = {name: str(getattr(options, name)) for name in _PROPERTIES}
    calls = []
    for name, arguments, keywords in options._calls:
        if keywords or not name.startswith(_DESCRIBED_CALLS):
            return None
        if name == "add_session_config_entry":
            values[arguments[0]] = arguments[1]
        else:
            calls.append([name, *arguments])
    return [{key: values[key] for key in values if not key.startswith(_ONLY_FOR_RUNNING)}, calls]
