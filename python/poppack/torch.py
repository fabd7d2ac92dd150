"""Dictionaries of PyTorch tensors, with the functions of `safetensors.torch`."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import torch

from . import _torch_tensors
from ._files import Input, Output
from ._safe_open import safe_open
from ._signing import Keys
from ._tensor_files import save_tensors, tensors_as_bytes
from ._torch_sharing import covered_names

if TYPE_CHECKING:
    from ._files import Buffer

__all__ = ["load", "load_file", "load_model", "safe_open", "save", "save_file", "save_model"]


def save_file(
    tensors: Mapping[str, torch.Tensor],
    filename: Output,
    metadata: Mapping[str, str] | None = None,
    *,
    compress: bool = False,
) -> None:
    """The file appears whole or not at all. Tensors of the very same memory are stored once."""
    save_tensors(_torch_tensors, tensors, filename, metadata, compress)


def save(
    tensors: Mapping[str, torch.Tensor],
    metadata: Mapping[str, str] | None = None,
    *,
    compress: bool = False,
) -> bytes:
    return tensors_as_bytes(_torch_tensors, tensors, metadata, compress)


def load_file(
    filename: Input,
    device: str | int | torch.device = "cpu",
    *,
    backend: str = "pread",
    trusted_keys: Keys | None = None,
) -> dict[str, torch.Tensor]:
    """Checks every byte. "mmap" maps large tensors copy-on-write; "direct" skips the page cache.

    A CUDA device is filled through pinned memory, and the host never holds the whole model.
    """
    with safe_open(filename, "pt", device, backend=backend, trusted_keys=trusted_keys) as file:
        return file.get_tensors()


def load(data: "Buffer", *, trusted_keys: Keys | None = None) -> dict[str, torch.Tensor]:
    return load_file(data, trusted_keys=trusted_keys)


def save_model(
    model: torch.nn.Module,
    filename: Output,
    metadata: Mapping[str, str] | None = None,
    force_contiguous: bool = True,
    *,
    compress: bool = False,
) -> None:
    """Saves its state. Any layout can be saved, so `force_contiguous` changes nothing."""
    save_file(model.state_dict(), filename, metadata, compress=compress)


def load_model(
    model: torch.nn.Module,
    filename: Input,
    strict: bool = True,
    device: str | int | torch.device = "cpu",
    *,
    backend: str = "pread",
    trusted_keys: Keys | None = None,
) -> tuple[list[str], list[str]]:
    """Gives the names that the file lacks and those that the model lacks.

    With `strict`, either is a RuntimeError. A weight serves for all that share its memory.
    """
    loaded = load_file(filename, device, backend=backend, trusted_keys=trusted_keys)
    result = model.load_state_dict(loaded, strict=False)
    covered = covered_names(model.state_dict(), loaded) if result.missing_keys else set()
    missing = [name for name in result.missing_keys if name not in covered]
    unexpected = list(result.unexpected_keys)
    if strict and (missing or unexpected):
        raise RuntimeError(
            f"the file does not fit this {type(model).__name__}. "
            f"Missing key(s): {missing}. Unexpected key(s): {unexpected}."
        )
    return missing, unexpected
