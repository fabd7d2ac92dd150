"""Saves and loads dictionaries of NumPy arrays, with the functions of `safetensors.numpy`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import NDArray

from ._core import tensor_files
from ._core.files import Base, Input, Output
from ._core.safe_open import safe_open
from ._core.saving import BytesOptions
from ._core.signing import Keys
from ._core.writer import SaveOptions
from ._tensors import numpy_arrays
from ._typing import Unpack

if TYPE_CHECKING:
    from ._values import Buffer

__all__ = ["load", "load_file", "safe_open", "save", "save_file"]


def save_file(
    tensor_dict: Mapping[str, Any],
    filename: Output,
    metadata: Mapping[str, str] | None = None,
    *,
    sort_keys: bool = False,
    **options: Unpack[SaveOptions],
) -> None:
    """Saves the arrays to a path, a URL or a binary file object.

    The options are those of `Writer`: `compress`, `level`, `threads`, `base` to write a delta,
    `private_key` to sign, `atomic` and `sync`. Arrays that are the very same memory are stored
    once, and share memory again when loaded. With `sort_keys`, the bytes of the file do not depend
    on the order of the dict.

    A name that ends in ".safetensors" gets that format. It stores each name's own copy, and cannot
    be compressed, signed or a delta.
    """
    tensor_files.save_file(numpy_arrays, tensor_dict, filename, metadata, sort_keys, options)


def save(
    tensor_dict: Mapping[str, Any],
    metadata: Mapping[str, str] | None = None,
    *,
    sort_keys: bool = False,
    **options: Unpack[BytesOptions],
) -> bytes:
    """Returns the bytes of the Poppack file that `save_file` would write."""
    return tensor_files.tensors_as_bytes(numpy_arrays, tensor_dict, metadata, sort_keys, options)


def load_file(
    filename: Input,
    *,
    backend: str = "pread",
    trusted_keys: Keys | None = None,
    program: str | None = None,
    on_conflict: Literal["error", "first", "last"] = "error",
    base: Base = None,
) -> dict[str, NDArray[Any]]:
    """Loads all tensors of a file as writable arrays, and checks every byte of them.

    `filename` is a path, a URL or a binary file object. See `safe_open` for the options, and
    for safetensors files.
    """
    with safe_open(
        filename,
        "numpy",
        backend=backend,
        trusted_keys=trusted_keys,
        program=program,
        on_conflict=on_conflict,
        base=base,
    ) as file:
        return file.get_tensors()


def load(
    data: "Buffer", *, trusted_keys: Keys | None = None, base: Base = None
) -> dict[str, NDArray[Any]]:
    """Like `load_file`, for the bytes of a file."""
    return load_file(data, trusted_keys=trusted_keys, base=base)
