"""Lays out FlatBuffers from front to back, and remembers where each part went."""

import struct
from dataclasses import dataclass

from .values import utf8


@dataclass
class Inline:
    """A scalar or a struct."""

    data: bytes
    alignment: int


@dataclass
class Array:
    """A vector of scalars or structs. `shift` misaligns its elements."""

    data: bytes
    count: int
    alignment: int
    shift: int = 0


def scalar(code: str, number: int) -> Inline:
    return Inline(struct.pack("<" + code, number), struct.calcsize(code))


def numbers(code: str, items: list[int]) -> Array:
    return Array(struct.pack(f"<{len(items)}{code}", *items), len(items), struct.calcsize(code))


class Flat:
    """A table is a dict of its fields in the schema's order; None is an absent one.

    A field is an Inline, an Array, a str, a table, or a list of strings or tables. An object that
    is used twice in one list is stored once.
    """

    def __init__(self, root: dict) -> None:
        self.data = bytearray(4)
        self.places = {"offset of root": 0}
        self._point(0, self._object("root", root))

    def set(self, place: str, code: str, number: int, beyond: int = 0) -> None:
        struct.pack_into("<" + code, self.data, self.places[place] + beyond, number)

    def _put(self, name: str, data: bytes, alignment: int, remainder: int = 0) -> int:
        self.data += bytes((remainder - len(self.data)) % alignment)
        self.places[name] = len(self.data)
        self.data += data
        return self.places[name]

    def _point(self, at: int, target: int) -> None:
        struct.pack_into("<I", self.data, at, target - at)

    def _object(self, name: str, value: object) -> int:
        match value:
            case str():
                return self._put(name, struct.pack("<I", len(utf8(value))) + utf8(value) + b"\0", 4)
            case Array():
                data = struct.pack("<I", value.count) + value.data
                return self._put(name, data, max(value.alignment, 4), value.shift - 4)
            case list():
                start = self._put(name, struct.pack("<I", len(value)) + bytes(4 * len(value)), 4)
                stored: dict[int, int] = {}
                for i, item in enumerate(value):
                    if id(item) not in stored:
                        stored[id(item)] = self._object(f"{name}[{i}]", item)
                    self._point(start + 4 + 4 * i, stored[id(item)])
                return start
            case dict():
                return self._table(name, value)
        raise TypeError(value)

    def _table(self, name: str, fields: dict) -> int:
        vtable = self._put(f"vtable of {name}", bytes(4 + 2 * len(fields)), 2)
        table = self._put(name, bytes(4), 4)
        struct.pack_into("<i", self.data, table, table - vtable)
        prefix = "" if name == "root" else name + "."
        children = {}
        for slot, (key, value) in enumerate(fields.items()):
            if value is None:
                continue
            if isinstance(value, Inline):
                at = self._put(prefix + key, value.data, value.alignment)
            else:
                at = self._put(f"offset of {prefix}{key}", bytes(4), 4)
                children[at] = prefix + key, value
            struct.pack_into("<H", self.data, vtable + 4 + 2 * slot, at - table)
        struct.pack_into("<HH", self.data, vtable, 4 + 2 * len(fields), len(self.data) - table)
        for at, child in children.items():
            self._point(at, self._object(*child))
        return table
