"""NumPy as a Framework. ml_dtypes gives each small element a whole byte; a file packs them."""

import ast
import functools
import math
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._dtypes import BY_ARRAY_NAME, STANDARD
from ._frameworks import unsupported
from ._section import Section
from ._values import TensorInfo

# For records, text and dates. spec/convert.md has its form.
_DTYPE_ATTRIBUTE = "numpy.dtype"
# Elements packed at a time, a multiple of 8. Each takes 8 bytes meanwhile.
_BATCH = 1 << 20


def info_of(name: str, tensor: Any) -> TensorInfo:
    if isinstance(tensor, np.ma.MaskedArray):
        raise unsupported(name, "its mask would be lost; save its data and its mask apart")
    if not hasattr(tensor, "__array__"):
        raise TypeError(f"tensor {name!r} is a {type(tensor).__name__}, not an array")
    array = np.asarray(tensor)
    if array.dtype.name in BY_ARRAY_NAME:
        return TensorInfo(BY_ARRAY_NAME[array.dtype.name], array.shape)
    if _description(array.dtype) is None:
        raise unsupported(name, f"the dtype {array.dtype} cannot be stored as plain bytes")
    return TensorInfo("opaque", array.shape, (1, array.itemsize))


def attributes_of(tensor: Any) -> dict[str, Any]:
    dtype = np.asarray(tensor).dtype
    return {} if dtype.name in BY_ARRAY_NAME else {_DTYPE_ATTRIBUTE: _description(dtype)}


def bytes_of(tensor: Any) -> NDArray[np.uint8]:
    array = np.asarray(tensor)
    if (stored := array.dtype.newbyteorder("<")) != array.dtype:
        # Zeros, for the gaps in a record.
        swapped = np.zeros(array.shape, stored)
        swapped[...] = array
        array = swapped
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    dtype = BY_ARRAY_NAME.get(array.dtype.name)
    return _pack(flat, STANDARD[dtype].bits) if dtype and STANDARD[dtype].bits < 8 else flat


def memory_of(tensor: Any) -> Hashable:
    if not isinstance(tensor, np.ndarray):
        # Converting it may make a copy, whose address another would have next.
        return id(tensor)
    dtype = BY_ARRAY_NAME.get(tensor.dtype.name)
    is_as_stored = tensor.flags.c_contiguous and tensor.dtype.newbyteorder("<") == tensor.dtype
    if is_as_stored and (dtype is None or STANDARD[dtype].bits >= 8):
        return tensor.ctypes.data, tensor.nbytes
    return tensor.ctypes.data, tensor.dtype, tensor.shape, tensor.strides


def copy_of(tensor: Any) -> Any:
    return tensor.copy()


def wrap(section: Section, info: TensorInfo, memory: Any) -> NDArray[Any]:
    dtype = _standard_dtype(info.dtype) if info.block is None else _item_dtype(section, info)
    if dtype is None:
        why = f"NumPy has no type for its {info.dtype!r}; Section.load() gives the bytes"
        raise unsupported(section.name, why)
    if info.block is None and (bits := STANDARD[info.dtype].bits) < 8:
        memory = _unpack(np.frombuffer(memory, np.uint8), bits, math.prod(info.shape))
    return np.ndarray(info.shape, dtype, memory)


def _description(dtype: np.dtype[Any]) -> str | None:
    """None unless it says all that there is to the type."""
    if dtype.hasobject or dtype.itemsize == 0:
        return None
    stored = dtype.newbyteorder("<")
    try:
        text = repr(stored.descr if stored.names else stored.str)
    except ValueError:
        return None
    return text if _described(text) == stored else None


def _described(text: Any) -> np.dtype[Any] | None:
    try:
        dtype: np.dtype[Any] = np.lib.format.descr_to_dtype(ast.literal_eval(text))
    except (SyntaxError, TypeError, ValueError):
        return None
    # Objects would make pointers of a file's bytes.
    return None if dtype.hasobject or dtype.shape else dtype


def _item_dtype(section: Section, info: TensorInfo) -> np.dtype[Any] | None:
    if info.dtype != "opaque" or info.block is None:
        return None
    dtype = _described(section.attributes.get(_DTYPE_ATTRIBUTE, f"'V{info.block[1]}'"))
    return dtype if dtype is not None and (1, dtype.itemsize) == info.block else None


@functools.cache
def _standard_dtype(dtype: str) -> np.dtype[Any] | None:
    name = STANDARD[dtype].array
    if name == "bool" or hasattr(np, name):
        return np.dtype(name)
    import ml_dtypes

    return np.dtype(getattr(ml_dtypes, name)) if hasattr(ml_dtypes, name) else None


def _pack(elements: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    packed = np.empty((elements.size * bits + 7) // 8, np.uint8)
    for at in range(0, elements.size, _BATCH):
        rows = np.unpackbits(
            elements[at : at + _BATCH, None], axis=1, count=bits, bitorder="little"
        )
        packed[at * bits // 8 : (at + _BATCH) * bits // 8] = np.packbits(rows, bitorder="little")
    return packed


def _unpack(packed: NDArray[np.uint8], bits: int, count: int) -> NDArray[np.uint8]:
    elements = np.empty(count, np.uint8)
    for at in range(0, count, _BATCH):
        part = packed[at * bits // 8 : (at + _BATCH) * bits // 8]
        rows = np.unpackbits(part, count=min(_BATCH, count - at) * bits, bitorder="little")
        whole_bytes = np.packbits(rows.reshape(-1, bits), axis=1, bitorder="little")
        elements[at : at + _BATCH] = whole_bytes[:, 0]
    return elements
