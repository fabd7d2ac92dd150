"""Writes compiled code so that it stands alone, and ties it to the objects of another process."""

import copy
import importlib
import io
import pickle
import re
import sys
from typing import Any, NamedTuple

import numba
from numba.cloudpickle import cloudpickle
from numba.core import compiler, environment, serialize, utils
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from ..hooks import Uncacheable

# Machine code holds pickles, which find a class or function of `__main__` by a random id in these.
_IDS = cloudpickle._DYNAMIC_CLASS_TRACKER_BY_ID, Dispatcher._memo
_SHORT_NUMBER = re.compile(r"B(?:2v\d|3v\d{2}|4v\d{3}|5v\d{4}|6v\d{5}|7v\d{6})B")

# Machine code is never freed, and it has the addresses of these.
_environments: dict[str, Any] = {}


class Code(NamedTuple):
    """A library, with what it needs from the process that loads it."""

    library: Any
    environments: list[Any]
    symbols: list[str]
    ids: list[tuple[int, str, Any]]


def dumps(content: Any, objects: list[Any]) -> bytes:
    """Each of `objects` is stored as its place there."""
    places = {id(value): at for at, value in reversed(list(enumerate(objects)))}

    class Pickler(serialize.NumbaPickler):  # type: ignore[misc]
        def persistent_id(self, value: Any) -> int | None:
            return places.get(id(value))

        def reducer_override(self, value: Any) -> Any:
            if not isinstance(value, environment.Environment):
                return super().reducer_override(value)
            known = id(value.globals) in places
            space = value.globals if known else value.globals.get("__name__")
            return _environment, (value.env_name, space, value.consts)

    out = io.BytesIO()
    try:
        Pickler(out, protocol=4).dump(content)
    except Exception as error:
        raise Uncacheable(f"Numba cannot store it: {error}") from error
    return out.getvalue()


def loads(data: Any, objects: list[Any]) -> Any:
    class Unpickler(pickle.Unpickler):
        def persistent_load(self, place: int) -> Any:
            return objects[place]

    try:
        return Unpickler(io.BytesIO(data)).load()
    except Exception as error:
        raise Uncacheable(f"its entry does not fit this process: {error!r}") from error


def _environment(name: str, space: dict[str, Any] | str | None, constants: list[Any]) -> Any:
    if (found := environment.lookup_environment(name)) is None:
        if not isinstance(space, dict):
            is_dynamic = space in (None, utils._dynamic_modname)
            space = vars(
                utils._dynamic_module if is_dynamic else importlib.import_module(str(space))
            )
        found = environment.Environment._memo[name] = environment.Environment(space)
        found.env_name, found.consts[:] = name, constants
    _environments[name] = found
    return found


def runs_python(library: Any) -> bool:
    return b"_call_objmode_dispatcher" in library._get_compiled_object()


def code_of(library: Any, objects: list[Any]) -> Code:
    if library.has_dynamic_globals:
        raise Uncacheable("it holds an address, as of a C function or a large array")
    stored = library.serialize_using_object_code()
    machine_code, module = library._get_compiled_object(), library._final_module
    values = [*module.functions, *module.global_variables]
    symbols = [
        one.name for one in values if one.is_declaration and not one.name.startswith("llvm.")
    ]
    if any(name.startswith(".numba.unresolved") for name in symbols):
        raise Uncacheable("it uses functions or signatures that call each other")
    if any(_SHORT_NUMBER.search(one.name) for one in values):
        raise Uncacheable("it uses code that was compiled before Poppack was turned on")
    if b"ClassType" in machine_code:
        raise Uncacheable("it hands the type of a jitclass to Python")
    _require(symbols)
    found = [environment.lookup_environment(one.name) for one in module.global_variables]
    known = set(map(id, objects))
    ids = [
        (at, name, value)
        for at, table in enumerate(_IDS)
        for name, value in list(table.items())
        if id(value) in known and name.encode() in machine_code
    ]
    return Code(stored, [one for one in found if one is not None], symbols, ids)


def _require(symbols: list[str]) -> None:
    """LLVM ends the process if it loads code whose symbols are missing."""
    engine = cpu_target.target_context.codegen()._engine
    address_of = sys.modules["llvmlite.binding"].address_of_symbol

    def missing() -> list[str]:
        return [
            name for name in symbols if not address_of(name) and not engine.is_symbol_defined(name)
        ]

    if missing():  # Numba adds those of its threads only when it compiles code that uses them.
        numba.np.ufunc.parallel._launch_threads()
    if names := missing():
        raise Uncacheable(f"it needs the symbol {names[0]}, which is not defined")


def prepare(code: Code) -> None:
    _require(code.symbols)
    if any(_IDS[at].get(name, value) is not value for at, name, value in code.ids):
        raise Uncacheable("its entry is in use for another class or function that is just like it")
    for at, name, value in code.ids:
        _IDS[at][name] = value


def load_library(code: Code) -> Any:
    prepare(code)
    library = cpu_target.target_context.codegen().unserialize_library(code.library)
    for one in code.environments:
        library.codegen.set_env(one.env_name, one)
    return library


def _without_source(descriptor: Any) -> Any:
    descriptor = copy.copy(descriptor)
    descriptor.doc, descriptor.typemap, descriptor.calltypes = "", None, None
    return descriptor


def reduce_function(compiled: Any, function: Any, objects: list[Any]) -> tuple[Any, ...]:
    """Leaves out the docstring, and the listing of the source that `inspect_types()` prints."""
    result, generator = compiled.signature.return_type, None
    if isinstance(result, numba.types.Generator):
        if result.gen_func is not function:
            raise Uncacheable("it returns the generator of another function")
        if not compiled.objectmode:
            generator = _without_source(compiled.target_context.get_generator_desc(result))
    return (
        code_of(compiled.library, objects),
        (_without_source(compiled.fndesc), compiled.environment, compiled.signature),
        (compiled.objectmode, compiled.reload_init, generator),
    )


def arguments_of(reduced: tuple[Any, ...]) -> tuple[Any, ...]:
    _, (_, _, signature), _ = reduced
    return tuple(signature.args)


def rebuild_function(reduced: tuple[Any, ...], context: Any) -> Any:
    code, parts, (is_object_mode, reload_init, generator) = reduced
    prepare(code)
    compiled = compiler.CompileResult._rebuild(
        context, code.library, *parts, is_object_mode, (), "", reload_init, code.environments
    )
    if generator is not None:  # Numba does this only when it compiles one.
        context.insert_generator(compiled.signature.return_type, generator, [compiled.library])
    return compiled
