"""Lazy access to tensors, in the manner of safetensors."""

import functools
import os
from collections.abc import Callable
from typing import Any, Self

from . import _native
from ._dtypes import safetensors_name
from ._errors import ErrorCode, make_error
from ._files import Input, is_file_object
from ._frameworks import Framework, numpy_framework, torch_framework
from ._reader import Reader
from ._section import Section, array_info
from ._signing import Keys
from ._tensor_files import METADATA, load_tensors

# The kinds of PyTorch device that tensors reach without being held whole on the host.
_STAGED_DEVICES = {"cuda"}


def _placement(framework: str, device: Any) -> tuple[Framework, Any]:
    """With the torch.device, or None for NumPy."""
    if framework in ("pt", "torch", "pytorch"):
        import torch

        return torch_framework(), torch.device("cpu" if device is None else device)
    if framework not in ("np", "numpy"):
        problem = f"framework is 'numpy' or 'pt', not {framework!r}"
    elif device not in ("cpu", None):
        problem = f"NumPy has no device {device!r}"
    else:
        return numpy_framework(), None
    raise make_error(ErrorCode.INVALID_ARGUMENT, problem)


class TensorSlice:
    """A tensor that is read when it is indexed, and only as far as the index needs."""

    def __init__(self, section: Section, framework: Framework, place: Callable[[Any], Any]) -> None:
        self._section = section
        self._framework = framework
        self._place = place

    def get_shape(self) -> list[int]:
        return list(array_info(self._section).shape)

    def get_dtype(self) -> str:
        """As safetensors calls it, such as "F32"."""
        return safetensors_name(self._section.info.dtype)

    def __getitem__(self, index: object) -> Any:
        from ._slices import read_slice

        return self._place(read_slice(self._framework, self._section, index))


class safe_open:
    """Opens a file, and reads tensors as they are asked for. `framework` is "numpy" or "pt"."""

    def __init__(
        self,
        filename: Input,
        framework: str,
        device: Any = "cpu",
        *,
        backend: str = "pread",
        trusted_keys: Keys | None = None,
    ) -> None:
        self._framework, self._device = _placement(framework, device)
        if backend not in ("pread", "mmap", "direct"):
            problem = f"backend is 'pread', 'mmap' or 'direct', not {backend!r}"
            raise make_error(ErrorCode.INVALID_ARGUMENT, problem)
        is_url = isinstance(filename, str) and _native.is_url(os.fsencode(filename))
        self._mapped = backend == "mmap" and not is_file_object(filename) and not is_url
        self._reader = Reader(filename, direct_io=backend == "direct", trusted_keys=trusted_keys)

    def _load(self, sections: list[_native.Section]) -> list[Any]:
        if self._device is not None and self._device.type in _STAGED_DEVICES:
            from ._torch_staging import load_onto

            return load_onto(self._device, sections)
        return self._reader._native.load(sections, self._mapped)

    def _place(self, tensor: Any) -> Any:
        return tensor if self._device is None else tensor.to(self._device)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._reader.close()

    def keys(self) -> list[str]:
        """Sorted."""
        return sorted(self.offset_keys())

    def offset_keys(self) -> list[str]:
        """In file order."""
        return list(self._names)

    @functools.cached_property
    def _names(self) -> list[str]:
        # Callers ask `name in file.keys()` for each tensor.
        return [section.name for section in self._reader.select("tensor")]

    def metadata(self) -> dict[str, str] | None:
        return self._reader.attributes.get(METADATA)

    def get_tensor(self, name: str) -> Any:
        """In memory of its own each time."""
        return self._place(load_tensors(self._framework, self._reader, self._load, [name])[name])

    def get_tensors(self) -> dict[str, Any]:
        """All of them in one parallel pass. Tied ones come back tied."""
        tensors = load_tensors(self._framework, self._reader, self._load)
        distinct = {id(tensor): tensor for tensor in tensors.values()}
        placed = {identity: self._place(tensor) for identity, tensor in distinct.items()}
        return {name: placed[id(tensor)] for name, tensor in tensors.items()}

    def get_slice(self, name: str) -> TensorSlice:
        return TensorSlice(self._reader.tensor(name), self._framework, self._place)
