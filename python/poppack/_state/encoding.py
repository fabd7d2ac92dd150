"""Splits nested state into a tree of JSON values, and the arrays that the tree names."""

import base64
import collections
import json
import math
import re
import struct
from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from .._errors import ErrorCode, make_error
from .._tensors import numpy_arrays, torch_tensors
from .._tensors.torch_layouts import strides_to_keep

DEFAULT_FACTORIES = {kind.__name__: kind for kind in (dict, list, set, int, float)}
_MAPPINGS: dict[type, str] = {
    dict: "dict",
    collections.OrderedDict: "ordered_dict",
    collections.Counter: "counter",
    collections.defaultdict: "default_dict",
}
# Many JSON parsers round an integer that is larger.
_LARGEST_PLAIN_INT = 1 << 53
# Loading recurses, and must be able to read all that is saved.
_DEEPEST = 100
# In characters. With its escapes, such a name is still within the format's limit.
_LONGEST_NAME = 1024
# JSON cannot tell these two code points from the one that they encode in UTF-16.
_SURROGATE_PAIR = re.compile(r"[\ud800-\udbff][\udc00-\udfff]")


class _Label(str):
    """A step of a path that is neither a key nor an index."""


_Path = tuple[Any, ...]


def encode(value: object, root: str = "state") -> tuple[Any, dict[str, Any]]:
    """Returns the tree, and the arrays by name, not copied. Errors call the value `root`."""
    encoder = _Encoder(root)
    return encoder.node(value, ()), encoder.arrays


def dtype_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def _text_of(step: object) -> str:
    if type(step) is int and abs(step) > _LARGEST_PLAIN_INT:
        return hex(step)  # Python refuses to write a very long integer in decimal.
    return str(step)


def _float(value: float) -> Any:
    if math.isfinite(value):
        return value
    return {"type": "float", "bits": struct.pack(">d", value).hex()}


class _Encoder:
    def __init__(self, root: str) -> None:
        self.arrays: dict[str, Any] = {}
        self._root = root
        self._open_containers: dict[int, _Path] = {}
        self._name_counts: collections.Counter[str] = collections.Counter()

    def node(self, value: Any, path: _Path, is_key: bool = False) -> Any:
        # Types are compared exactly, since a subclass would not come back as itself.
        kind = type(value)
        if kind is str and not value.isascii() and _SURROGATE_PAIR.search(value):
            raise self._unsupported(path, "it has a surrogate pair; save it as bytes")
        if kind in (np.str_, np.bytes_) and len(np.asarray(value).item()) != len(value):
            raise self._unsupported(path, "NumPy would drop its last NULs; make it a str or bytes")
        if value is None or kind in (bool, str):
            return value
        if kind is int:
            return (
                value if abs(value) <= _LARGEST_PLAIN_INT else {"type": "int", "hex": f"{value:x}"}
            )
        if kind is float:
            return _float(value)
        if isinstance(value, torch.Tensor):
            if is_key:
                raise self._unsupported(path, "a tensor cannot be a key, or a member of a set")
            return self._tensor(value, path)
        if kind in (np.ndarray, np.memmap) or isinstance(value, np.generic):
            name = self._add_array(np.asarray(value), path)
            numpy_arrays.info_of(name, value)
            is_scalar = isinstance(value, np.generic)
            return {"type": "numpy.scalar" if is_scalar else "numpy.array", "name": name}
        if kind in (list, tuple, set, frozenset, collections.deque) or kind in _MAPPINGS:
            return self._guarded_container(value, path, is_key)
        return self._rare_leaf(value, path)

    def _rare_leaf(self, value: Any, path: _Path) -> Any:
        kind = type(value)
        if kind is complex:
            return {"type": "complex", "items": [_float(value.real), _float(value.imag)]}
        if kind in (bytes, bytearray):
            return {"type": kind.__name__, "base64": base64.b64encode(value).decode()}
        if kind is torch.Size:
            return {"type": "torch.size", "items": list(value)}
        if kind is torch.dtype:
            return {"type": "torch.dtype", "name": dtype_name(value)}
        if kind is torch.device:
            return {"type": "torch.device", "name": str(value)}
        has_state = hasattr(kind, "state_dict")
        advice = "save its state_dict()" if has_state else "convert it to plain values"
        name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
        raise self._unsupported(path, f"its type, {name}, cannot be saved; {advice}")

    def _tensor(self, tensor: Any, path: _Path) -> Any:
        node: dict[str, Any] = {"type": "tensor", "name": self._add_array(tensor, path)}
        torch_tensors.info_of(node["name"], tensor)
        if strides := strides_to_keep(tensor):
            node["strides"] = strides
        if isinstance(tensor, torch.nn.Parameter):
            node["parameter"] = True
        if tensor.requires_grad:
            node["requires_grad"] = True
        return node

    def _add_array(self, array: Any, path: _Path) -> str:
        text = ".".join(map(_text_of, path))[:_LONGEST_NAME] or "value"
        name = plain = text.encode(errors="backslashreplace").decode()
        while name in self.arrays:
            self._name_counts[plain] += 1
            name = f"{plain}#{self._name_counts[plain] + 1}"
        self.arrays[name] = array
        return name

    def _guarded_container(self, value: Any, path: _Path, is_key: bool) -> Any:
        if id(value) in self._open_containers:
            outer = self._spelled(self._open_containers[id(value)])
            problem = f"{self._spelled(path)}: it is {outer} again, and a cycle cannot be saved"
            raise make_error(ErrorCode.INVALID_ARGUMENT, problem, also=ValueError)
        if len(path) >= _DEEPEST:
            problem = f"{self._spelled(path)}: it is nested more than {_DEEPEST} deep"
            raise make_error(ErrorCode.LIMIT_EXCEEDED, problem, also=ValueError)
        self._open_containers[id(value)] = path
        is_mapping = type(value) in _MAPPINGS
        node = self._mapping(value, path) if is_mapping else self._collection(value, path, is_key)
        del self._open_containers[id(value)]
        return node

    def _items(self, values: Iterable[Any], path: _Path, is_key: bool) -> list[Any]:
        return [self.node(value, (*path, at), is_key) for at, value in enumerate(values)]

    def _collection(self, value: Any, path: _Path, is_key: bool) -> Any:
        if isinstance(value, set | frozenset):
            # The order of a set changes from run to run, and the file should not.
            items = sorted(self._items(value, path, True), key=json.dumps)
        else:
            items = self._items(value, path, is_key)
        if type(value) is list:
            return items
        node: dict[str, Any] = {"type": type(value).__name__, "items": items}
        if type(value) is collections.deque:
            node["maxlen"] = value.maxlen
        return node

    def _mapping(self, value: Any, path: _Path) -> Any:
        key_path = (*path, _Label("keys()"))
        items = [
            [self.node(key, key_path, True), self.node(item, (*path, key))]
            for key, item in value.items()
        ]
        node = {"type": _MAPPINGS[type(value)], "items": items}
        if type(value) is collections.OrderedDict and hasattr(value, "_metadata"):
            node["metadata"] = self.node(value._metadata, (*path, _Label("_metadata")))
        if (factory := getattr(value, "default_factory", None)) is not None:
            if factory not in DEFAULT_FACTORIES.values():
                raise self._unsupported(path, "its default_factory cannot be saved; make it a dict")
            node["factory"] = factory.__name__
        return node

    def _spelled(self, path: _Path) -> str:
        """Returns the path as a Python expression."""
        return self._root + "".join(
            f".{step}"
            if isinstance(step, _Label)
            else f"[{repr(step) if isinstance(step, str) else _text_of(step)}]"
            for step in path
        )

    def _unsupported(self, path: _Path, why: str) -> Exception:
        return make_error(ErrorCode.UNSUPPORTED, f"{self._spelled(path)}: {why}", also=TypeError)
