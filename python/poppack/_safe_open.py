"""Lazy access to tensors, in the manner of safetensors."""

import functools
from collections.abc import Callable
from typing import Any, Self

from ._dtypes import safetensors_name
from ._errors import ErrorCode, make_error
from ._files import Input, is_file_object
from ._frameworks import Framework, numpy_framework, torch_framework
from ._reader import Reader
from ._section import Section, array_info
from ._tensor_files import METADATA, is_mapping_backend, load_tensors


def _placement(framework: str, device: Any) -> tuple[Framework, Callable[[Any], Any]]:
    if framework in ("pt", "torch", "pytorch"):
        import torch

        place = torch.device("cpu" if device is None else device)
        return torch_framework(), lambda tensor: tensor.to(place)
    if framework not in ("np", "numpy"):
        problem = f"framework is 'numpy' or 'pt', not {framework!r}"
    elif device not in ("cpu", None):
        problem = f"NumPy has no device {device!r}"
    else:
        return numpy_framework(), lambda array: array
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
        self, filename: Input, framework: str, device: Any = "cpu", *, backend: str = "pread"
    ) -> None:
        self._framework, self._place = _placement(framework, device)
        self._mapped = is_mapping_backend(backend) and not is_file_object(filename)
        self._reader = Reader(filename)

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
        return self._place(load_tensors(self._framework, self._reader, self._mapped, [name])[name])

    def get_tensors(self) -> dict[str, Any]:
        """All of them in one parallel pass. Tied ones come back tied."""
        tensors = load_tensors(self._framework, self._reader, self._mapped)
        distinct = {id(tensor): tensor for tensor in tensors.values()}
        placed = {identity: self._place(tensor) for identity, tensor in distinct.items()}
        return {name: placed[id(tensor)] for name, tensor in tensors.items()}

    def get_slice(self, name: str) -> TensorSlice:
        return TensorSlice(self._reader.tensor(name), self._framework, self._place)
