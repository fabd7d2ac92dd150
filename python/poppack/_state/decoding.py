"""Rebuilds nested state from its tree. Every name in a tree is looked up in a fixed table."""

import base64
import collections
import contextlib
import functools
import struct
from collections.abc import Hashable, Iterator
from typing import Any

import torch

from .._errors import Error, ErrorCode, make_error
from .._tensors.torch_layouts import with_strides
from .encoding import DEFAULT_FACTORIES, dtype_name

_COLLECTIONS: dict[str, Any] = {
    "tuple": tuple,
    "set": set,
    "frozenset": frozenset,
    "torch.size": torch.Size,
}
_MAPPINGS: dict[str, Any] = {
    "dict": dict,
    "ordered_dict": collections.OrderedDict,
    "counter": collections.Counter,
    "default_dict": collections.defaultdict,
}


@contextlib.contextmanager
def parsing(subject: str) -> Iterator[None]:
    """Reports JSON that does not have the expected form as damage to `subject`."""
    try:
        yield
    except Error:
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
        struct.error,
    ) as error:
        if isinstance(error, torch.cuda.OutOfMemoryError):
            raise
        problem = f"{subject} is malformed ({type(error).__name__}: {error})"
        raise make_error(ErrorCode.CORRUPT, problem) from error


def require_version(document: Any, known: int, subject: str) -> None:
    if document["version"] != known:
        problem = f"{subject} has version {document['version']!r}, which needs a later Poppack"
        raise make_error(ErrorCode.UNSUPPORTED, problem)


@functools.cache
def _dtypes() -> dict[str, Any]:
    # Not getattr(torch, name), which imports some submodules on demand.
    return {dtype_name(one): one for one in list(vars(torch).values()) if type(one) is torch.dtype}


def dtype_called(name: str) -> Any:
    if name not in _dtypes():
        raise make_error(ErrorCode.UNSUPPORTED, f"this PyTorch has no dtype {name!r}")
    return _dtypes()[name]


def decode(tree: Any, tensors: dict[str, Any], arrays: dict[str, Any]) -> Any:
    """Call it within `parsing`. It takes what the tree names out of `tensors` and `arrays`."""
    return _Decoder(tensors, arrays).value(tree)


class _Decoder:
    def __init__(self, tensors: dict[str, Any], arrays: dict[str, Any]) -> None:
        self._tensors, self._arrays = tensors, arrays
        # Tied tensors stay tied when they are given their layout, or made parameters.
        self._finished: dict[Hashable, Any] = {}

    def value(self, node: Any) -> Any:
        if isinstance(node, list):
            return [self.value(item) for item in node]
        if not isinstance(node, dict):
            return node
        kind = node["type"]
        if kind in _MAPPINGS:
            return self._mapping(node)
        if kind in _COLLECTIONS:
            return _COLLECTIONS[kind](self._items(node))
        match kind:
            case "tensor":
                return self._tensor(node)
            case "numpy.array":
                return self._arrays.pop(node["name"])
            case "numpy.scalar":
                return self._arrays.pop(node["name"]).reshape(())[()]
            case "deque":
                return collections.deque(self._items(node), node["maxlen"])
            case "int":
                return int(node["hex"], 16)
            case "float":
                return struct.unpack(">d", bytes.fromhex(node["bits"]))[0]
            case "complex":
                real, imaginary = self._items(node)
                return complex(real, imaginary)
            case "bytes" | "bytearray":
                data = base64.b64decode(node["base64"], validate=True)
                return data if kind == "bytes" else bytearray(data)
            case "torch.dtype":
                return dtype_called(node["name"])
            case "torch.device":
                return torch.device(str(node["name"]))
        problem = f"the state has a value of the type {kind!r}, which this Poppack does not know"
        raise make_error(ErrorCode.UNSUPPORTED, problem)

    def _items(self, node: dict[str, Any]) -> list[Any]:
        return [self.value(item) for item in node["items"]]

    def _mapping(self, node: dict[str, Any]) -> Any:
        mapping = _MAPPINGS[node["type"]]()
        for key_node, item in node["items"]:
            key = self.value(key_node)
            mapping[key] = self.value(item)
        if "metadata" in node:
            mapping._metadata = self.value(node["metadata"])
        if "factory" in node:
            mapping.default_factory = DEFAULT_FACTORIES[node["factory"]]
        return mapping

    def _tensor(self, node: dict[str, Any]) -> Any:
        tensor = self._tensors.pop(node["name"])
        # All were loaded before any is freed, so no two have had the same id.
        key: tuple[Any, ...] = (id(tensor),)
        if "strides" in node:
            key += (tuple(node["strides"]),)
            if key not in self._finished:
                self._finished[key] = with_strides(tensor, node["strides"])
            tensor = self._finished[key]
        is_parameter, needs_grad = bool(node.get("parameter")), bool(node.get("requires_grad"))
        if not (is_parameter or needs_grad):
            return tensor
        key += (is_parameter, needs_grad)
        if key not in self._finished:
            leaf = tensor.detach().requires_grad_(needs_grad)
            self._finished[key] = torch.nn.Parameter(leaf, needs_grad) if is_parameter else leaf
        return self._finished[key]
