"""The footer, and its link to the footer before it."""

import struct
from dataclasses import dataclass
from enum import IntEnum

from .conventions import U64_MAX, align, require_zeros
from .descriptor import Kind
from .errors import require
from .records import RECORD_SIZE, Version, checksum_holds

FOOTER_SIZE = 128
FOOTER_MAGIC = b"\x89POPFOOT"
SEGMENT_ALIGNMENT = 4096
FLAG_INCOMPLETE = 1 << 0
FIRST_MINOR_WITH_FLAGS = 2


class HashState(IntEnum):
    NONE = 0
    ONE = 1
    SEVERAL = 2


@dataclass(frozen=True)
class Footer:
    version: Version
    hash_state: int
    appended: int
    flags: int
    segment_size: int
    index_offset: int
    index_size: int
    index_hash: bytes
    content_hash: bytes
    program_hash: bytes
    kinds: int
    previous_checksum: int
    section_count: int
    checksum: int

    @property
    def has_executable(self) -> bool:
        return bool(self.kinds & (1 << Kind.EXECUTABLE))

    @property
    def is_incomplete(self) -> bool:
        # In earlier versions the bit is reserved, and so ignored.
        return self.version.minor >= FIRST_MINOR_WITH_FLAGS and bool(self.flags & FLAG_INCOMPLETE)

    def check_follows(self, previous: "Footer | None") -> None:
        if self.appended:
            linked = previous is not None and previous.checksum == self.previous_checksum
            require(linked, "an appended segment does not follow the segment that it extends")


def segment_size_for(index_record_end: int, index_size: int) -> int:
    return align(index_record_end + index_size + FOOTER_SIZE, SEGMENT_ALIGNMENT)


def footer_checksum_holds(record: bytes) -> bool:
    # From the back, only the footer itself can say what its offset, and so its seed, is.
    (segment_size,) = struct.unpack_from("<Q", record, 24)
    return checksum_holds(record, (segment_size - FOOTER_SIZE) & U64_MAX)


def parse_footer(record: bytes) -> Footer:
    require(record.startswith(FOOTER_MAGIC), "a footer's magic number is wrong")
    require(footer_checksum_holds(record), "a footer fails its checksum")
    fields = struct.unpack("<8xHHBBHQQQQ16s16s16sQQQQ", record)
    major, minor, hash_state, appended, flags, features, *from_segment_size = fields
    version = Version(major, minor, features)
    footer = Footer(version, hash_state, appended, flags, *from_segment_size)
    footer.version.check_supported()
    require(footer.hash_state <= max(HashState), "a footer's hash state is unknown")
    require(footer.appended <= 1, "a footer's appended flag is neither 0 nor 1")
    if footer.has_executable:
        require(footer.hash_state != HashState.NONE, "a footer has an executable but no hash")
    if footer.hash_state != HashState.ONE:
        require_zeros(footer.program_hash, "an unused program hash")
    require(footer.segment_size % SEGMENT_ALIGNMENT == 0, "a segment's size is not aligned")
    index_end = footer.index_offset + footer.index_size
    require(index_end + FOOTER_SIZE == footer.segment_size, "an index does not end at its footer")
    require(footer.index_offset >= 2 * RECORD_SIZE, "an index leaves no room for the records")
    return footer
