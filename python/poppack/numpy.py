"""Saves and loads dictionaries of NumPy arrays, with the functions of `safetensors.numpy`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from numpy.typing import NDArray

from ._core.files import Base, Input, Output
from ._core.safe_open import safe_open
from ._core.signing import Keys
from ._core.tensor_files import save_tensors, tensors_as_bytes
from ._tensors import numpy_arrays

if TYPE_CHECKING:
    from ._values import Buffer

__all__ = ["load", "load_file", "safe_open", "save", "save_file"]


def save_file(
    tensor_dict: Mapping[str, Any],
    filename: Output,
    metadata: Mapping[str, str] | None = None,
    *,
    compress: bool = False,
    atomic: bool = True,
    sort_keys: bool = False,
    base: Base = None,
) -> None:
    """Saves the arrays to a path, a URL or a binary file object. `compress` uses zstd.

    Arrays that are the very same memory are stored once, and share memory again when loaded.
    With `sort_keys`, the bytes of the file do not depend on the order of the dict. With `base`,
    the file is a delta: it holds only what differs from that file, and needs it to be loaded.

    A path gets the whole new file or keeps what it had, because a temporary file is renamed over
    it. Where that cannot work, as on an S3 mount or a bind-mounted file, pass `atomic=False` to
    write straight to the path. A failed save then loses the old file, and the save is refused while
    this process has the file open for reading or mapped.
    """
    save_tensors(
        numpy_arrays,
        tensor_dict,
        filename,
        metadata,
        compress=compress,
        atomic=atomic,
        sort_keys=sort_keys,
        base=base,
    )


def save(
    tensor_dict: Mapping[str, Any],
    metadata: Mapping[str, str] | None = None,
    *,
    compress: bool = False,
    sort_keys: bool = False,
) -> bytes:
    """Returns the bytes of the file that `save_file` would write."""
    return tensors_as_bytes(
        numpy_arrays, tensor_dict, metadata, compress=compress, sort_keys=sort_keys
    )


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


def load(data: "Buffer", *, trusted_keys: Keys | None = None) -> dict[str, NDArray[Any]]:
    """Like `load_file`, for the bytes of a file."""
    return load_file(data, trusted_keys=trusted_keys)
