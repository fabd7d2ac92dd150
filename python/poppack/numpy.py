"""Dictionaries of NumPy arrays, with the functions of `safetensors.numpy`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from numpy.typing import NDArray

from . import _numpy_arrays
from ._files import Input, Output
from ._safe_open import safe_open
from ._signing import Keys
from ._tensor_files import save_tensors, tensors_as_bytes

if TYPE_CHECKING:
    from ._files import Buffer

__all__ = ["load", "load_file", "safe_open", "save", "save_file"]


def save_file(
    tensor_dict: Mapping[str, Any],
    filename: Output,
    metadata: Mapping[str, str] | None = None,
    *,
    compress: bool = False,
) -> None:
    """The file appears whole or not at all. Arrays of the very same memory are stored once."""
    save_tensors(_numpy_arrays, tensor_dict, filename, metadata, compress)


def save(
    tensor_dict: Mapping[str, Any],
    metadata: Mapping[str, str] | None = None,
    *,
    compress: bool = False,
) -> bytes:
    return tensors_as_bytes(_numpy_arrays, tensor_dict, metadata, compress)


def load_file(
    filename: Input, *, backend: str = "pread", trusted_keys: Keys | None = None
) -> dict[str, NDArray[Any]]:
    """Checks every byte. The arrays are writable.

    "mmap" maps large ones copy-on-write, and "direct" skips the page cache.
    """
    with safe_open(filename, "numpy", backend=backend, trusted_keys=trusted_keys) as file:
        return file.get_tensors()


def load(data: "Buffer", *, trusted_keys: Keys | None = None) -> dict[str, NDArray[Any]]:
    return load_file(data, trusted_keys=trusted_keys)
