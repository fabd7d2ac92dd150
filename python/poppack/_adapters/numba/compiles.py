"""One compile of a function: its key, its look-up, and the checks before it is stored."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from numba.core import errors, sigutils
from numba.core.compiler_lock import global_compiler_lock
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target
from numba.np.ufunc.wrappers import _wrapper_info

from .. import store
from ..hooks import Adapter, Uncacheable
from . import definitions, entries, history, inherited, origins, process
from .definitions import Body, Inputs
from .descriptions import Description
from .inherited import Inheritance
from .values import digest, portable

# The compiles that are under way, outermost first. Numba's lock guards it.
_stack: list["Compile"] = []


def current(cache: Any) -> "Compile | None":
    """There is none for a cache that belongs to another target, such as CUDA."""
    with global_compiler_lock:
        return _stack[-1] if _stack and _stack[-1].cache is cache else None


def run(
    adapter: Adapter, owner: Any, sig: Any, options: dict[str, Any], compile: Callable[[], Any]
) -> Any:
    """`owner` is a dispatcher or a C callback. `options` add to those of its decorator."""
    # The lock comes first, so that no claim is held by a thread that waits for it.
    with global_compiler_lock:
        arguments, result = sigutils.normalize_signature(sig)
        if isinstance(owner, Dispatcher) and tuple(arguments) in owner.overloads:
            _note_call(owner, portable(tuple(arguments)))
            return compile()
        if not _stack:
            cpu_target.target_context.refresh()  # This runs the entry points of extensions.
        with (started := Compile(adapter, owner, tuple(arguments), result, options)).begin():
            compiled = compile()
        inherited.add_loops(started.loops)
        return compiled


def _note_call(owner: Any, arguments: str) -> None:
    if _stack and (callee := inherited.known_of(owner).get(arguments)):
        _stack[-1].inheritance.callees |= callee.callees | {(owner, arguments): callee}


class Compile:
    def __init__(
        self,
        adapter: Adapter,
        owner: Any,
        arguments: tuple[Any, ...],
        result: Any,
        options: dict[str, Any],
    ) -> None:
        self.cache = getattr(owner, "_cache", None) or owner.cache
        self.loops: inherited.Loops = []  # After a hit, those that the compile would have left.
        self._adapter, self._owner, self._options = adapter, owner, options
        self._function = getattr(owner, "py_func", None) or owner._pyfunc
        self._arguments, self._result = arguments, result
        self._is_outermost = not _stack
        self._is_library = origins.is_library_function(self._function)
        # No program can mark the methods of a typed List or Dict, which Python calls.
        home = self._function.__module__ if self._is_library and self._is_outermost else ""
        self._is_container_method = home in ("numba.typed.typedlist", "numba.typed.typeddict")
        self.inheritance = Inheritance({})
        self._description: Description | None = None
        self._key: dict[str, Any] | None = None
        self._look_up = store.Compile()
        self._random_state = b""

    @contextlib.contextmanager
    def begin(self) -> Iterator[None]:
        text = portable(self._arguments)
        given = getattr(self._owner, "_compiler", self._owner).targetoptions | self._options
        _stack.append(self)
        try:
            with inherited.inherit(self._owner, text, given) as self.inheritance:
                yield
        except errors.ForceLiteralArg as error:
            # Numba compiles it again with literals. Each run would miss this first try otherwise.
            places = frozenset(error.requested_args)
            if isinstance(self._owner, Dispatcher):
                with self._reporting():
                    self._put(lambda _: places)
            raise
        finally:
            self._look_up.release()
            _stack.pop()
            if self._description and self._has_drawn():
                history.note_draws(self._description)
        _note_call(self._owner, text)
        if not _stack and self._result is not None:
            vars(self._owner).setdefault("_poppack_declared", []).append(
                (self._arguments, self._result)
            )

    def load_unmarked(self, context: Any) -> Any:
        """Notes what a function without `cache=True` uses, since its callers may be cached."""
        if self._is_container_method:
            return self.load(context)
        is_new = not (self._is_library or history.knows(self._function))
        if self._is_outermost or is_new or self.inheritance.is_promised:
            _, problems = self._describe(process.settings())
            return self._load_promised(context) if problems else None
        return None

    def save_unmarked(self, compiled: Any) -> None:
        self._keep(compiled)
        if self._is_container_method:
            self.save(compiled)
        elif self._is_outermost and not self._is_library:
            self._adapter.report(f"{self._name()} is not marked cache=True")

    def load(self, context: Any) -> Any:
        settings = process.settings()
        description, problems = self._describe(settings)
        if problems and (compiled := self._load_promised(context)):
            return compiled
        with self._reporting():
            if settings["patched"]:
                raise Uncacheable(f"the program has patched {settings['patched']}")
            if problems or not getattr(self.cache, "_enabled", True):
                raise Uncacheable(problems[0] if problems else "its cache is disabled")
            key = self._make_key(description, settings, context)
            # Processes that enter a recursion at different functions would wait for each other.
            self._look_up = store.Compile(may_wait=not self._is_recursive(description))
            if entry := self._look_up.get(key):
                return self._rebuild(entry.binary, description, key, context)
            self._key = key
        return None

    def save(self, compiled: Any) -> None:
        self._keep(compiled)
        # Numba's own warning tells why not.
        is_storable = self._is_container_method or self.cache._impl.check_cachable(compiled)

        def reduce(description: Description) -> Any:
            if not is_storable:
                raise Uncacheable("it holds an address, or loops that are compiled later")
            runs_python = compiled.objectmode or entries.runs_python(compiled.library)
            if runs_python and description.captures_objects:
                raise Uncacheable("object mode would get copies of the objects in a closure")
            objects = description.objects
            known = set(map(id, objects))
            callees = [
                (callee, arguments, one.options, one.history, inherited.code_of(one, objects))
                for (callee, arguments), one in self.inheritance.callees.items()
                if id(callee) in known
            ]
            reduced = entries.reduce_function(compiled, self._function, objects)
            return reduced, callees, inherited.loops_of(description)

        with self._reporting():
            if self._put(reduce) and self._description:
                compiled.library._poppack_entry = self._key, self._description.objects

    def _keep(self, compiled: Any) -> None:
        """Lets the entries of its callers hold its code."""
        is_function = isinstance(self._owner, Dispatcher) and not self._is_library
        if is_function and all(one.can_cache for one in compiled.lifted):
            reduce = functools.partial(entries.reduce_function, compiled, self._function)
            self.inheritance.reduce = reduce

    def _load_promised(self, context: Any) -> Any:
        """Returns what a caller that hit would have compiled, with the values of that time."""
        if self.inheritance.is_promised and self.inheritance.reduce and self._result is None:
            with contextlib.suppress(Uncacheable):
                reduced = self.inheritance.reduce([])
                if entries.arguments_of(reduced) == self._arguments:
                    return entries.rebuild_function(reduced, context)
        return None

    def _name(self) -> str:
        return f"{self._function.__module__ or '<generated>'}.{self._function.__qualname__}"

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except Uncacheable as reason:
            self._adapter.report(f"{self._name()} cannot be cached: {reason}")

    def _inputs(self) -> Inputs:
        yield "(function)", Body(self._function)
        yield from ((f"(argument {at})", one) for at, one in enumerate(self._arguments))
        yield "(result)", self._result
        yield "(more options)", definitions.Options(self._options)
        yield from definitions.inputs_of_compiler(self._owner)

    def _is_recursive(self, description: Description) -> bool:
        inputs = (one for node in description.nodes.values() for one in node.inputs.values())
        return any(node.value is self._function for _, named in inputs for node in named)

    def _describe(self, settings: dict[str, str]) -> tuple[Description, list[str]]:
        description = self._description = Description.of(self._inputs())
        # Without the cache, a caller would have compiled a promised function with earlier values.
        is_fresh = not (self._is_recursive(description) or self.inheritance.is_promised)
        fresh = self._function if is_fresh else None
        if description.may_draw:
            self._random_state = history.random_state()
        return description, description.problems + history.note(description, settings, fresh)

    def _has_drawn(self) -> bool:
        return bool(self._random_state) and self._random_state != history.random_state()

    def _make_key(
        self, description: Description, settings: dict[str, str], context: Any
    ) -> dict[str, Any]:
        if self.inheritance.history is None:
            earlier = inherited.of_callees(description, self.inheritance)
            earlier += history.earlier_extensions(description)
            earlier += inherited.earlier_loops(description)
            self.inheritance.history = digest(repr(earlier)) if earlier else ""
        return self._adapter.key(
            "function",
            name=self._name(),
            inputs=description.fields(),
            inherited=repr(self.inheritance.options),
            earlier_compiles=self.inheritance.history,
            settings=settings,
            **process.platform(context.codegen()),
        )

    def _put(self, reduce: Callable[[Description], Any]) -> bool:
        if self._key is None or self._description is None:
            return False  # It has been reported.
        # A hit would not have these effects, and the key may not tell what was compiled.
        before, after = self._key["inputs"], Description.of(self._inputs()).fields()
        for name in (*before, *after):
            if before.get(name) != after.get(name) and name != "rest":
                raise Uncacheable(f"{name} changed while it was compiled")
        if before != after:
            raise Uncacheable("an input changed while it was compiled")
        if self._has_drawn():
            raise Uncacheable("an extension has drawn random numbers")
        content = reduce(self._description)
        self._look_up.put(self._key, entries.dumps(content, self._description.objects))
        return True

    def _rebuild(
        self, data: Any, description: Description, key: dict[str, Any], context: Any
    ) -> Any:
        content = entries.loads(data, description.objects)
        if isinstance(content, frozenset):
            fold = self._owner.fold_argument_types
            raise errors.ForceLiteralArg(content, lambda *given: fold(*given)[1])
        reduced, callees, loops = content
        compiled = entries.rebuild_function(reduced, context)
        self.loops = loops
        if isinstance(self._owner, Dispatcher):
            self.inheritance.reduce = lambda _: reduced
        for one in callees:
            self.inheritance.callees[one[:2]] = inherited.promise(description.objects, *one)
        compiled.library._poppack_entry = key, description.objects
        return compiled


def wrap(adapter: Adapter, kernel: Any, layout: str, build: Callable[[], Any]) -> Any:
    """Caches the loop around a ufunc's kernel.

    The loop has its own copy of the kernel, so it serves with any compile of that kernel.
    """
    if not hasattr(kernel.library, "_poppack_entry"):
        return build()  # The kernel has been reported, or is part of a parallel function.
    kernel_key, objects = kernel.library._poppack_entry
    key = kernel_key | {"kind": "loop", "loop": portable(layout)}
    with global_compiler_lock, contextlib.ExitStack() as stack:
        look_up, built = store.Compile(), None
        stack.callback(look_up.release)
        try:
            if entry := look_up.get(key):
                name, code = entries.loads(entry.binary, objects)
                library = entries.load_library(code)
                return _wrapper_info(library=library, env=kernel.environment, name=name)
            built = build()
            built.library.enable_object_caching()
            content = built.name, entries.code_of(built.library, objects)
            look_up.put(key, entries.dumps(content, objects))
        except Uncacheable as reason:
            adapter.report(f"the loop of {kernel_key['name']} cannot be cached: {reason}")
        return built or build()
