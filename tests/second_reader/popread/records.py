"""The 40-byte records, and the rules that each can be held to on its own."""

import struct
from dataclasses import dataclass
from enum import IntEnum

from . import limits
from .conventions import xxh64
from .errors import CorruptError, NotPoppackError, UnsupportedError, require
from .source import Cursor, Source

RECORD_SIZE = 40
HEADER_MAGIC = b"\x89POP\r\n\x1a\n"
MAJOR_VERSION = 1
FEATURE_DELTA = 1 << 1
FEATURE_CROSS = 1 << 2


class Layout(IntEnum):
    CONTIGUOUS = 0
    FRAMED = 1
    ALIAS = 2
    DUPLICATE = 3


@dataclass(frozen=True)
class Version:
    major: int
    minor: int
    features: int

    @property
    def is_delta(self) -> bool:
        return bool(self.features & FEATURE_DELTA)

    @property
    def is_cross_compressed(self) -> bool:
        return bool(self.features & FEATURE_CROSS)

    def check_supported(self) -> None:
        if self.major != MAJOR_VERSION:
            raise UnsupportedError(f"major version {self.major} is unknown")
        if unknown := self.features & ~(FEATURE_DELTA | FEATURE_CROSS):
            raise UnsupportedError(f"feature bit {unknown.bit_length() - 1} is unknown")


@dataclass(frozen=True)
class Header:
    version: Version
    attributes_size: int
    attributes_hash: int


@dataclass(frozen=True)
class Storage:
    """How a payload is stored, which a SectionRecord and an index entry both say."""

    layout: int
    filter: int
    alignment_log2: int
    original: int

    @property
    def has_bytes(self) -> bool:
        return self.layout in (Layout.CONTIGUOUS, Layout.FRAMED)

    def check(self) -> None:
        require(self.layout <= max(Layout), f"layout {self.layout} is unknown")
        require(6 <= self.alignment_log2 <= 21, "a section's alignment is out of range")


@dataclass(frozen=True)
class SectionRecord:
    descriptor_size: int
    descriptor_hash: int
    storage: Storage
    contiguous_size: int


@dataclass(frozen=True)
class FrameRecord:
    stored_size: int
    decoded_size: int
    codec: int
    distance: int
    hash: bytes


@dataclass(frozen=True)
class EndRecord:
    size: int
    digest: bytes


@dataclass(frozen=True)
class IndexRecord:
    index_size: int


def checksum_holds(record: bytes, offset: int) -> bool:
    return xxh64(record[:-8], seed=offset) == int.from_bytes(record[-8:], "little")


def starts_like_header(source: Source, position: int) -> bool:
    """Looks for the header's magic number, or as much of it as the file has room for."""
    start = source.read_at(position, min(source.size - position, len(HEADER_MAGIC)))
    return start != b"" and HEADER_MAGIC.startswith(start)


def check_file_magic(source: Source) -> None:
    if not starts_like_header(source, 0):
        raise NotPoppackError("the file does not start with the magic number")


def take_header(cursor: Cursor) -> Header:
    fields = struct.unpack("<8sHHIQQ8x", _take_checked(cursor))
    magic, major, minor, attributes_size, features, attributes_hash = fields
    require(magic == HEADER_MAGIC, "a segment does not start with a header")
    version = Version(major, minor, features)
    version.check_supported()
    return Header(version, attributes_size, attributes_hash)


def take_record(cursor: Cursor) -> SectionRecord | FrameRecord | EndRecord | IndexRecord:
    record = _take_checked(cursor)
    match record[:4]:
        case b"SECT":
            return _parse_section_record(record)
        case b"FRAM":
            return FrameRecord(*struct.unpack("<4xIIBxH16s8x", record))
        case b"SEND":
            return EndRecord(*struct.unpack("<8xQ16s8x", record))
        case b"INDX":
            return IndexRecord(*struct.unpack("<8xQ24x", record))
    raise CorruptError(f"the record type {record[:4]!r} is unknown")


def _take_checked(cursor: Cursor) -> bytes:
    offset = cursor.offset
    record = cursor.take(RECORD_SIZE)
    require(checksum_holds(record, offset), f"the record at offset {offset} fails its checksum")
    return record


def _parse_section_record(record: bytes) -> SectionRecord:
    fields = struct.unpack("<4xIBBBxIQQ8x", record)
    descriptor_size, layout, filter_number, alignment_log2, original, size, descriptor_hash = fields
    # Each of these fields is reserved, and so ignored, in the layouts that do not use it.
    original = original if layout in (Layout.ALIAS, Layout.DUPLICATE) else 0
    size = size if layout == Layout.CONTIGUOUS else 0
    storage = Storage(layout, filter_number, alignment_log2, original)
    storage.check()
    limits.DESCRIPTOR_SIZE.check(descriptor_size)
    limits.PAYLOAD_SIZE.check(size)
    return SectionRecord(descriptor_size, descriptor_hash, storage, size)
