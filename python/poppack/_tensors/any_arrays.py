"""The `Framework` functions that saving needs, for PyTorch tensors and NumPy arrays together."""

from collections.abc import Hashable
from typing import Any

from .._values import TensorInfo
from .frameworks import framework_of


def info_of(name: str, tensor: Any) -> TensorInfo:
    return framework_of(tensor).info_of(name, tensor)


def attributes_of(tensor: Any) -> dict[str, Any]:
    return framework_of(tensor).attributes_of(tensor)


def bytes_of(tensor: Any) -> Any:
    return framework_of(tensor).bytes_of(tensor)


def memory_key(tensor: Any) -> Hashable:
    return framework_of(tensor).memory_key(tensor)
