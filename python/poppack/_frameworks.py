"""What the package needs of an array library. Each is imported only when it is used."""

import sys
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, Protocol

from ._errors import Error, ErrorCode, make_error
from ._values import TensorInfo

if TYPE_CHECKING:
    from ._section import Section


class Framework(Protocol):
    def info_of(self, name: str, tensor: Any) -> TensorInfo:
        """Raises an error that has `name` in it if the tensor cannot be saved."""

    def attributes_of(self, tensor: Any) -> dict[str, Any]:
        """What else must be said of it to get it back."""

    def bytes_of(self, tensor: Any) -> Any:
        """A buffer with the tensor as a file holds it. A copy only if need be."""

    def memory_of(self, tensor: Any) -> Hashable:
        """Equal for two tensors whose bytes in a file are the same bytes in memory."""

    def copy_of(self, tensor: Any) -> Any:
        """In memory that holds nothing else."""

    def wrap(self, section: "Section", info: TensorInfo, memory: Any) -> Any:
        """A tensor that uses and keeps `memory`."""


def unsupported(name: str, why: str) -> Error:
    return make_error(ErrorCode.UNSUPPORTED, f"tensor {name!r}: {why}")


def numpy_framework() -> Framework:
    from . import _numpy_arrays

    return _numpy_arrays


def torch_framework() -> Framework:
    from . import _torch_tensors

    return _torch_tensors


def framework_of(tensor: object) -> Framework:
    torch = sys.modules.get("torch")
    return torch_framework() if torch and isinstance(tensor, torch.Tensor) else numpy_framework()
