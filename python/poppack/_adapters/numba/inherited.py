"""The options that a function inherits from whichever caller makes Numba compile it first.

They last, so they reach later callers too. And a caller that hits compiles none of its callees, so
its entry tells what they would have inherited, for when they are compiled after all. It has their
code too, for when a value that they read has changed by then.

A ufunc without signatures inherits loops from its callers, and NumPy casts later arguments to them.
"""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import compiler
from numba.core.cpu_options import FastMathOptions
from numba.core.targetconfig import ConfigStack
from numba.core.types import Array
from numba.np.ufunc.ufunc_base import UfuncBase

from ..hooks import Uncacheable
from . import entries
from .definitions import DISPATCHERS
from .descriptions import Description
from .values import portable

# Each option of a decorator, with the flag that it sets.
_FLAGS = {
    "_nrt": "nrt",
    "error_model": "error_model",
    "fastmath": "fastmath",
    "forceinline": "forceinline",
}
_DEFAULTS = {"_nrt": True, "error_model": "python", "fastmath": False, "forceinline": False}

Loops = list[tuple[Any, tuple[Any, ...]]]  # Each is a ufunc, and the types of its elements.


@dataclasses.dataclass
class Inheritance:
    """What one signature of a function inherits."""

    options: dict[str, Any]
    history: str | None = None  # What its key says of earlier compiles.
    is_promised: bool = False  # A caller's entry has told it, and it is not compiled yet.
    # Gives its code for a caller's entry, which has these objects. Raises Uncacheable.
    reduce: Callable[[list[Any]], Any] | None = None
    # All that it calls, however deep, by function and by the text of the arguments' types.
    callees: dict[tuple[Any, str], "Inheritance"] = dataclasses.field(default_factory=dict)


def _value(option: str, given: Any) -> Any:
    return tuple(sorted(FastMathOptions(given).flags)) if option == "fastmath" else given


def known_of(owner: Any) -> dict[str, Inheritance]:
    """By the text of the arguments' types."""
    known: dict[str, Inheritance] = vars(owner).setdefault("_poppack_inherited", {})
    return known


@contextlib.contextmanager
def inherit(owner: Any, arguments: str, given: dict[str, Any]) -> Iterator[Inheritance]:
    """Encloses a compile. `given` are the options of its decorator."""
    inheritance = known_of(owner).get(arguments)
    with contextlib.ExitStack() as stack:
        if inheritance and inheritance.is_promised:
            flags = compiler.Flags()
            for name, value in inheritance.options.items():
                setattr(flags, _FLAGS[name], set(value) if name == "fastmath" else value)
            stack.enter_context(ConfigStack().enter(flags))
        else:
            caller = ConfigStack.top_or_none()
            options = {
                name: _value(name, _DEFAULTS[name] if caller is None else getattr(caller, flag))
                for name, flag in _FLAGS.items()
                if name not in given
            }
            inheritance = Inheritance(options)
        yield inheritance
    inheritance.is_promised = False
    known_of(owner)[arguments] = inheritance


def promise(
    objects: list[Any],
    owner: Any,
    arguments: str,
    options: dict[str, Any],
    history: str | None,
    code: bytes | None,
) -> Inheritance:
    """`code` is from `code_of`, with the same `objects`."""
    reduce = None if code is None else lambda _: entries.loads(code, objects)
    promised = Inheritance(options, history, is_promised=True, reduce=reduce)
    return known_of(owner).setdefault(arguments, promised)


def code_of(callee: Inheritance, objects: list[Any]) -> bytes | None:
    with contextlib.suppress(Uncacheable):
        return entries.dumps(callee.reduce(objects), objects) if callee.reduce else None
    return None


def of_callees(description: Description, own: Inheritance) -> list[Any]:
    """Tells what the callees have inherited, unless they would inherit the same in any order."""
    callees = [node.value for node in description.nodes.values()]
    found = []
    for name in _FLAGS:
        inherited = [
            (at, arguments, name, one.options[name])
            for at, callee in enumerate(callees)
            if isinstance(callee, DISPATCHERS)
            for arguments, one in sorted(known_of(callee).items())
            if name in one.options
        ]
        values = {_value(name, given[name]) for given in description.options if name in given}
        values |= {own.options[name]} if name in own.options else set()
        if len(values | {one[-1] for one in inherited}) > 1:
            found += inherited
    return found


def loops_of(description: Description) -> Loops:
    ufuncs = (node.value for node in description.nodes.values())
    return [
        (ufunc, tuple(one.dtype if isinstance(one, Array) else one for one in signature.args))
        for ufunc in ufuncs
        if isinstance(ufunc, UfuncBase) and not ufunc._frozen
        for signature in ufunc._dispatcher.overloads
    ]


def earlier_loops(description: Description) -> list[tuple[int, str]]:
    places = {id(value): at for at, value in enumerate(description.objects)}
    return [(places[id(ufunc)], portable(elements)) for ufunc, elements in loops_of(description)]


def add_loops(loops: Loops) -> None:
    for ufunc, elements in loops:
        if ufunc.find_ewise_function(elements)[0] is None:
            ufunc._compile_for_argtys(elements)
