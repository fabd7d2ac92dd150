"""The `Index` table, read as it stands."""

import struct
from dataclasses import dataclass

from . import limits
from .attributes import read_attributes
from .chunks import CODEC_PARENT, Chunk
from .conventions import require_ascending, require_zeros, xxh128
from .descriptor import read_name
from .errors import CorruptError, require
from .flatbuffer import Buffer, Table
from .footer import Footer
from .records import Storage, Version

DESCRIPTOR_ALIGNMENT = 8

_ENTRY = struct.Struct("<16sQQIIIIHBBB3s")
_CHUNK = struct.Struct("<16sQIB1sH")
_KEY = struct.Struct("<III")


@dataclass(frozen=True)
class Entry:
    digest: bytes
    offset: int
    size: int
    descriptor_offset: int
    descriptor_size: int
    first_chunk: int
    kind: int
    storage: Storage


@dataclass(frozen=True)
class Index:
    entries: list[Entry]
    chunks: list[Chunk]
    keys: list[tuple[int, int, int]]
    descriptors: bytes
    program_hashes: dict[str, bytes]
    attributes: bytes


def read_index(data: bytes, footer: Footer) -> Index:
    require(xxh128(data) == footer.index_hash, "an index fails its hash")
    table = Buffer(data).root()
    table.require_fields(0, 1, 2, 3, 4, 5)
    programs = [_read_program(element) for element in table.tables(4)]
    require_ascending((name for name, _ in programs), "an index's programs")
    attributes = table.vector(5)
    limits.ATTRIBUTES_SIZE.check(len(attributes))
    read_attributes(attributes)
    return Index(
        entries=_parse_entries(table.vector(0, _ENTRY.size, alignment=8)),
        chunks=_parse_chunks(table.vector(1, _CHUNK.size, alignment=8), footer.version),
        keys=_parse_keys(table.vector(2, _KEY.size, alignment=4)),
        descriptors=table.vector(3, alignment=DESCRIPTOR_ALIGNMENT),
        program_hashes=dict(programs),
        attributes=attributes,
    )


def _read_program(table: Table) -> tuple[str, bytes]:
    table.require_fields(0)
    program_hash = table.hash(1)
    if program_hash is None:
        raise CorruptError("a listed program has no hash")
    return read_name(table, 0), program_hash


def _parse_entries(data: bytes) -> list[Entry]:
    limits.SECTION_COUNT.check(len(data) // _ENTRY.size)
    entries = []
    for fields in _ENTRY.iter_unpack(data):
        digest, offset, size, descriptor_offset, descriptor_size, first_chunk = fields[:6]
        original, kind, layout, filter_number, alignment_log2, padding = fields[6:]
        require_zeros(padding, "the padding of an index entry")
        limits.DESCRIPTOR_SIZE.check(descriptor_size)
        limits.PAYLOAD_SIZE.check(size)
        storage = Storage(layout, filter_number, alignment_log2, original)
        storage.check()
        require(not storage.has_bytes or original == 0, "a section with bytes has an original")
        entries.append(
            Entry(
                digest, offset, size, descriptor_offset, descriptor_size, first_chunk, kind, storage
            )
        )
    return entries


def _parse_chunks(data: bytes, version: Version) -> list[Chunk]:
    chunks = []
    for chunk_hash, offset, stored_size, codec, padding, distance in _CHUNK.iter_unpack(data):
        require_zeros(padding, "the padding of an index chunk")
        has_parent = codec == CODEC_PARENT and version.is_cross_compressed
        require(has_parent or distance == 0, "an index chunk has a distance but no parent")
        chunks.append(Chunk(chunk_hash, offset, stored_size, codec, distance))
    return chunks


def _parse_keys(data: bytes) -> list[tuple[int, int, int]]:
    return [(name, program, section) for name, program, section in _KEY.iter_unpack(data)]
