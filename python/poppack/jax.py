"""Saves a function that JAX has compiled, with its weights, and loads it without compiling."""

import functools
import pickle
import sys
from collections.abc import Callable
from typing import Any

import jax
import jaxlib
from jax.experimental import serialize_executable

from ._core import machine, requirements
from ._core.files import Input, Output
from ._core.options import LoadOptions, SaveOptions, require_known
from ._core.reader import Reader
from ._core.saving import check_poppack_save
from ._core.tensor_files import load_tensors
from ._core.writer import Writer
from ._errors import ErrorCode, make_error
from ._tensors import numpy_arrays
from ._typing import Unpack

__all__ = ["load_compiled", "save_compiled"]

_PROGRAM = "function"
_FORMAT = "xla"
_TREES = "pytrees"


def save_compiled(
    compiled: Any, filename: Output, weights: Any = None, **options: Unpack[SaveOptions]
) -> None:
    """Saves what `jax.jit(f).lower(...).compile()` returned.

    `weights` is a pytree of arrays, the function's first argument. It is saved too, and the loaded
    function then takes only the other arguments.
    """
    check_poppack_save(filename, options)
    if not isinstance(compiled, jax.stages.Compiled):
        found = type(compiled).__name__
        raise TypeError(f"expected what jax.jit(f).lower(...).compile() returns, not {found}")
    code, inputs, outputs = serialize_executable.serialize(compiled)
    leaves, structure = jax.tree_util.tree_flatten_with_path(weights)
    if weights is not None:
        _require_first_argument(compiled, weights)
    # The number keeps apart paths that print alike.
    arrays = {f"{i}{jax.tree_util.keystr(path)}": leaf for i, (path, leaf) in enumerate(leaves)}
    devices = compiled.runtime_executable().local_devices()
    attributes = {
        requirements.ATTRIBUTE: _this_machine(devices[0].platform, [one.id for one in devices]),
        "platform": devices[0].platform,
        "devices": [one.id for one in devices],
    }
    trees = pickle.dumps((inputs, outputs, None if weights is None else structure))
    target = machine.cpu() if devices[0].platform == "cpu" else None
    with Writer(filename, **options) as out:
        out.add_executable(_PROGRAM, code, format=_FORMAT, target=target, attributes=attributes)
        out.add_opaque(_TREES, trees, program=_PROGRAM, format="pickle")
        for name, array in arrays.items():
            out.add_tensor(name, jax.device_get(jax.numpy.asarray(array)), program=_PROGRAM)


def load_compiled(filename: Input, **options: Unpack[LoadOptions]) -> Callable[..., Any]:
    """Returns the saved function.

    This runs code from the file. Raises Error if it is for another machine or version of JAX.
    For a weight in an unusual layout, it compiles a small program that rearranges it.
    """
    require_known(options, LoadOptions)
    with Reader(filename, **options) as reader:
        program = requirements.program_in(reader, _FORMAT, "poppack.jax.save_compiled")
        platform, ids = program.attributes["platform"], program.attributes["devices"]
        requirements.require(program, _this_machine(platform, ids))
        inputs, outputs, structure = pickle.loads(reader.opaque(_TREES).load())
        arrays = load_tensors(numpy_arrays, reader)
        function: Any = serialize_executable.deserialize_and_load(
            bytes(program.load()), inputs, outputs, platform, _devices(platform, ids)
        )
    if structure is not None:
        weights = jax.tree.unflatten(structure, list(arrays.values()))
        placed = jax.tree.map(_place, weights, function.input_formats[0][0])
        function = functools.partial(function, placed)
    loaded: Callable[..., Any] = function
    return loaded


def _place(weight: Any, wanted: Any) -> Any:
    placed = jax.device_put(weight, wanted.sharding)
    # Asking for a layout makes JAX compile a copy, so only an unusual one is asked for.
    if wanted.layout is None or placed.format == wanted:
        return placed
    return jax.device_put(placed, wanted)


def _require_first_argument(compiled: Any, weights: Any) -> None:
    def types_of(tree: Any) -> Any:
        leaves, structure = jax.tree.flatten(tree)
        return structure, [(one.shape, one.dtype) for one in leaves]

    arguments = compiled.args_info[0]
    if not arguments or types_of(arguments[0]) != types_of(jax.eval_shape(lambda x: x, weights)):
        problem = "the weights lack the structure, shapes or types of the function's first argument"
        raise make_error(ErrorCode.MISMATCH, problem)
    if any(one.donated for one in jax.tree.leaves(arguments[0])):
        problem = "the function donates its first argument, so the weights would last for one call"
        raise make_error(ErrorCode.INVALID_ARGUMENT, problem)


def _devices(platform: str, ids: list[int]) -> list[Any]:
    try:
        present = {one.id: one for one in jax.devices(platform)}
    except RuntimeError:
        return []
    return [present[id] for id in ids if id in present]


def _this_machine(platform: str, ids: list[int]) -> dict[str, Any]:
    devices = ", ".join(one.device_kind for one in _devices(platform, ids))
    return requirements.of_this_machine(
        Python=f"{sys.version_info.major}.{sys.version_info.minor}",
        jax_enable_x64=str(jax.config.jax_enable_x64),
        JAX=jax.__version__,
        jaxlib=jaxlib.__version__,
        devices=devices,
    )
