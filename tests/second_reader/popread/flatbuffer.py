"""A bounds-checked reader of the FlatBuffers wire format.

Reading a field verifies it, so reading each field of a schema once verifies the whole buffer.
A slot is a field's position in its table's declaration, counted from 0.
"""

import struct

from .conventions import decode_text
from .errors import require

OFFSET_SIZE = 4
VTABLE_HEADER_SIZE = 4


class Buffer:
    def __init__(self, data: bytes) -> None:
        self._data = data
        # Contents count once for each use, so only sharing can make them exceed the buffer.
        self._sharing_budget = len(data)

    def root(self) -> "Table":
        return Table(self, self.follow(0))

    def bytes_at(self, position: int, size: int, alignment: int) -> bytes:
        require(0 <= position <= len(self._data) - size, "a FlatBuffer points outside itself")
        require(position % alignment == 0, "a FlatBuffer holds a misaligned value")
        return self._data[position : position + size]

    def integer_at(self, position: int, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.bytes_at(position, size, size), "little", signed=signed)

    def follow(self, position: int) -> int:
        distance = self.integer_at(position, OFFSET_SIZE)
        require(distance != 0, "a FlatBuffer offset points at itself")
        return position + distance

    def vector_at(self, position: int, element_size: int, alignment: int) -> bytes:
        size = self.integer_at(position, OFFSET_SIZE) * element_size
        # An empty vector has no element to misalign, and builders do not pad for one.
        elements = self.bytes_at(position + OFFSET_SIZE, size, alignment if size else 1)
        self._sharing_budget -= size
        require(self._sharing_budget >= 0, "a FlatBuffer shares its strings or vectors too often")
        return elements

    def string_at(self, position: int) -> str:
        encoded = self.vector_at(position, 1, 1)
        terminator = self.integer_at(position + OFFSET_SIZE + len(encoded), 1)
        require(terminator == 0, "a FlatBuffer string has no terminator")
        return decode_text(encoded)


class Table:
    def __init__(self, buffer: Buffer, position: int) -> None:
        self._buffer = buffer
        self._position = position
        vtable = position - buffer.integer_at(position, OFFSET_SIZE, signed=True)
        vtable_size = buffer.integer_at(vtable, 2)
        require(vtable_size % 2 == 0, "a FlatBuffer vtable has an odd size")
        buffer.bytes_at(vtable, vtable_size, 2)
        self._slot_positions = range(vtable + VTABLE_HEADER_SIZE, vtable + vtable_size, 2)

    def require_fields(self, *slots: int) -> None:
        present = all(self._field(slot) is not None for slot in slots)
        require(present, "a FlatBuffer table lacks a required field")

    def unsigned(self, slot: int, size: int, default: int = 0) -> int:
        position = self._field(slot)
        return default if position is None else self._buffer.integer_at(position, size)

    def boolean(self, slot: int) -> bool:
        return self.unsigned(slot, 1) != 0

    def hash(self, slot: int) -> bytes | None:
        position = self._field(slot)
        return None if position is None else self._buffer.bytes_at(position, 16, 8)

    def string(self, slot: int) -> str:
        position = self._referent(slot)
        return "" if position is None else self._buffer.string_at(position)

    def table(self, slot: int) -> "Table | None":
        position = self._referent(slot)
        return None if position is None else Table(self._buffer, position)

    def vector(self, slot: int, element_size: int = 1, alignment: int = 1) -> bytes:
        position = self._referent(slot)
        if position is None:
            return b""
        return self._buffer.vector_at(position, element_size, alignment)

    def u32_vector(self, slot: int) -> list[int]:
        return [value for (value,) in struct.iter_unpack("<I", self.vector(slot, 4, 4))]

    def u64_vector(self, slot: int) -> list[int]:
        return [value for (value,) in struct.iter_unpack("<Q", self.vector(slot, 8, 8))]

    def strings(self, slot: int) -> list[str]:
        return [self._buffer.string_at(position) for position in self._element_referents(slot)]

    def tables(self, slot: int) -> "list[Table]":
        return [Table(self._buffer, position) for position in self._element_referents(slot)]

    def _field(self, slot: int) -> int | None:
        if slot >= len(self._slot_positions):
            return None
        distance = self._buffer.integer_at(self._slot_positions[slot], 2)
        return self._position + distance if distance else None

    def _referent(self, slot: int) -> int | None:
        position = self._field(slot)
        return None if position is None else self._buffer.follow(position)

    def _element_referents(self, slot: int) -> list[int]:
        position = self._referent(slot)
        if position is None:
            return []
        first = position + OFFSET_SIZE
        size = len(self._buffer.vector_at(position, OFFSET_SIZE, OFFSET_SIZE))
        return [self._buffer.follow(at) for at in range(first, first + size, OFFSET_SIZE)]
