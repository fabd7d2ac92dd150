"""Saves and loads dictionaries of JAX arrays, with the functions of `safetensors.flax`."""

from typing import TYPE_CHECKING, Any, Literal

from ._core.files import Base, Input
from ._core.safe_open import safe_open
from ._core.saving import BytesOptions
from ._core.signing import Keys
from ._core.writer import SaveOptions
from ._typing import Unpack
from .numpy import save as _save
from .numpy import save_file as _save_file

if TYPE_CHECKING:
    from collections.abc import Mapping

    from ._core.files import Output
    from ._values import Buffer

__all__ = ["load", "load_file", "safe_open", "save", "save_file"]


def save_file(
    tensors: "Mapping[str, Any]",
    filename: "Output",
    metadata: "Mapping[str, str] | None" = None,
    *,
    sort_keys: bool = False,
    **options: Unpack[SaveOptions],
) -> None:
    """Like `poppack.numpy.save_file`."""
    _save_file(tensors, filename, metadata, sort_keys=sort_keys, **options)


def save(
    tensors: "Mapping[str, Any]",
    metadata: "Mapping[str, str] | None" = None,
    *,
    sort_keys: bool = False,
    **options: Unpack[BytesOptions],
) -> bytes:
    """Returns the bytes of the Poppack file that `save_file` would write."""
    return _save(tensors, metadata, sort_keys=sort_keys, **options)


def load_file(
    filename: Input,
    *,
    backend: str = "pread",
    trusted_keys: Keys | None = None,
    program: str | None = None,
    on_conflict: Literal["error", "first", "last"] = "error",
    base: Base = None,
) -> dict[str, Any]:
    """Loads all tensors of a file onto JAX's default device. See `safe_open` for the options.

    As everywhere in JAX, 64-bit types become 32-bit ones unless `jax_enable_x64` is set. Values
    that would overflow are refused.
    """
    with safe_open(
        filename,
        "flax",
        backend=backend,
        trusted_keys=trusted_keys,
        program=program,
        on_conflict=on_conflict,
        base=base,
    ) as file:
        return file.get_tensors()


def load(data: "Buffer", *, trusted_keys: Keys | None = None, base: Base = None) -> dict[str, Any]:
    """Like `load_file`, for the bytes of a file."""
    return load_file(data, trusted_keys=trusted_keys, base=base)
