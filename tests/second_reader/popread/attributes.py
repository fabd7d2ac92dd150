"""Canonical bytes: checking those that a file holds, and making those of a descriptor."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import TypeAlias

from . import limits
from .conventions import decode_text, require_ascending
from .errors import CorruptError, require


class Tag(IntEnum):
    NULL = 0
    BOOL = 1
    SIGNED = 2
    UNSIGNED = 3
    FLOAT = 4
    DOUBLE = 5
    STRING = 6
    BYTES = 7
    LIST = 8
    MAP = 9


@dataclass(frozen=True)
class Encoded:
    """A value kept as its canonical bytes, since Python's numbers would lose types and NaN bits."""

    canonical: bytes


Value: TypeAlias = "bool | int | str | Encoded | Sequence[Value] | Mapping[str, Value] | None"

FIXED_BODY_SIZES: dict[int, int] = {
    Tag.NULL: 0,
    Tag.SIGNED: 8,
    Tag.UNSIGNED: 8,
    Tag.FLOAT: 4,
    Tag.DOUBLE: 8,
}


def encode(value: Value) -> bytes:
    """Gives the canonical bytes of `value`, whose integers count as unsigned."""
    if value is None:
        return bytes([Tag.NULL])
    if isinstance(value, Encoded):
        return value.canonical
    if isinstance(value, bool):
        return bytes([Tag.BOOL, value])
    if isinstance(value, int):
        return struct.pack("<BQ", Tag.UNSIGNED, value)
    if isinstance(value, str):
        return bytes([Tag.STRING]) + _encode_text(value)
    if isinstance(value, Mapping):
        entries = (_encode_text(key) + encode(value[key]) for key in sorted(value))
        return struct.pack("<BI", Tag.MAP, len(value)) + b"".join(entries)
    return struct.pack("<BI", Tag.LIST, len(value)) + b"".join(map(encode, value))


def _encode_text(text: str) -> bytes:
    encoded = text.encode()
    return struct.pack("<I", len(encoded)) + encoded


def read_attributes(data: bytes) -> Encoded:
    """Checks the attributes of a segment or a section, and gives them as a map."""
    empty_map = encode({})
    if not data:
        return Encoded(empty_map)
    require(data[0] == Tag.MAP and data != empty_map, "attributes are not a map with entries")
    checker = _Checker(data)
    checker.check_value(depth=0)
    require(checker.position == len(data), "bytes follow the attributes")
    return Encoded(data)


class _Checker:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0

    def check_value(self, depth: int) -> None:
        limits.ATTRIBUTE_DEPTH.check(depth)
        tag = self._take(1)[0]
        if tag in FIXED_BODY_SIZES:
            self._take(FIXED_BODY_SIZES[tag])
        elif tag == Tag.BOOL:
            require(self._take(1)[0] <= 1, "a bool attribute is neither 0 nor 1")
        elif tag == Tag.STRING:
            self._take_text()
        elif tag == Tag.BYTES:
            self._take(self._take_count())
        elif tag == Tag.LIST:
            for _ in range(self._take_count()):
                self.check_value(depth + 1)
        elif tag == Tag.MAP:
            keys = []
            for _ in range(self._take_count()):
                keys.append(self._take_text())
                self.check_value(depth + 1)
            require_ascending(keys, "attribute keys")
        else:
            raise CorruptError(f"an attribute has the unknown tag {tag}")

    def _take(self, size: int) -> bytes:
        start = self.position
        self.position += size
        require(self.position <= len(self._data), "attributes end inside a value")
        return self._data[start : self.position]

    def _take_count(self) -> int:
        return int.from_bytes(self._take(4), "little")

    def _take_text(self) -> str:
        return decode_text(self._take(self._take_count()))
