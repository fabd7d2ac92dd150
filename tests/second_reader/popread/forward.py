"""Verifies a file by going forward through every byte of it, and back only for parents."""

from . import limits
from .chunks import (
    CHUNK_SIZE,
    CODEC_PARENT,
    CODEC_RAW,
    Chunk,
    check_stored_size,
    contiguous_start,
    decode_chunk,
    decoded_chunk_sizes,
    payload_digest,
)
from .conventions import require_zeros, xxh64, xxh128
from .delta import WindowReader
from .descriptor import read_descriptor
from .errors import CorruptError, require
from .filters import check_filter
from .footer import FOOTER_SIZE, Footer, parse_footer, segment_size_for
from .index import Index, read_index
from .parents import Link, Parents
from .records import (
    RECORD_SIZE,
    EndRecord,
    FrameRecord,
    IndexRecord,
    Layout,
    SectionRecord,
    Storage,
    check_file_magic,
    starts_like_header,
    take_header,
    take_record,
)
from .section import Section
from .segment import checked_sections
from .source import Cursor, Source


def verify(source: Source, read_window: WindowReader) -> None:
    check_file_magic(source)
    start = 0
    segment_count = 0
    previous = None
    while start < source.size:
        require(starts_like_header(source, start), "stray bytes follow a segment")
        segment_count += 1
        limits.SEGMENT_COUNT.check(segment_count)
        footer = _verify_segment(Cursor(source, start), read_window)
        footer.check_follows(previous)
        previous = footer
        start += footer.segment_size


def _verify_segment(cursor: Cursor, read_window: WindowReader) -> Footer:
    header = take_header(cursor)
    limits.ATTRIBUTES_SIZE.check(header.attributes_size)
    attributes = cursor.take(header.attributes_size)
    require(xxh64(attributes) == header.attributes_hash, "a segment's attributes fail their hash")

    delta_reader = read_window if header.version.is_delta else None
    # A source can seek, so parents are read again instead of being kept.
    parents = Parents(cursor.read_at) if header.version.is_cross_compressed else None
    sections: list[Section] = []
    while isinstance(record := take_record(cursor), SectionRecord):
        limits.SECTION_COUNT.check(len(sections) + 1)
        sections.append(_take_section(cursor, record, delta_reader, parents))
    if not isinstance(record, IndexRecord):
        raise CorruptError("a payload's record lies outside any section")

    index, footer = _take_index_and_footer(cursor, record.index_size)
    require(footer.version == header.version, "a header and its footer disagree")
    # The index is held to every other rule, so records that equal it keep them too.
    require(index.attributes == attributes, "an index's attributes are not the segment's")
    require(checked_sections(index, footer) == sections, "an index and the records disagree")
    return footer


def _take_section(
    cursor: Cursor, record: SectionRecord, read_window: WindowReader | None, parents: Parents | None
) -> Section:
    offset = cursor.offset - RECORD_SIZE
    stored = cursor.take(record.descriptor_size)
    require(xxh64(stored) == record.descriptor_hash, "a descriptor fails its hash")
    descriptor = read_descriptor(stored)

    chunks: list[Chunk] = []
    if record.storage.layout == Layout.CONTIGUOUS:
        chunks, end = _take_contiguous_payload(cursor, record)
        if parents:
            for chunk in chunks:
                parents.add(Link(chunk, chunk.stored_size, record.storage, descriptor.name))
    elif record.storage.layout == Layout.FRAMED:
        chunks, end = _take_framed_payload(
            cursor, record.storage, descriptor.name, read_window, parents
        )
    else:
        end = _as_end_record(take_record(cursor))
    return Section(offset, descriptor, record.storage, end.size, end.digest, tuple(chunks))


def _take_contiguous_payload(
    cursor: Cursor, record: SectionRecord
) -> tuple[list[Chunk], EndRecord]:
    size = record.contiguous_size
    start = contiguous_start(cursor.offset, size, record.storage.alignment_log2)
    require_zeros(cursor.take(start - cursor.offset), "the padding before a payload")
    chunks = []
    for chunk_size in decoded_chunk_sizes(size):
        check_filter(record.storage.filter)
        offset = cursor.offset
        chunks.append(Chunk(xxh128(cursor.take(chunk_size)), offset, chunk_size, CODEC_RAW))
    end = _as_end_record(take_record(cursor))
    _check_end_record(end, [chunk.hash for chunk in chunks], size)
    return chunks, end


def _take_framed_payload(
    cursor: Cursor,
    storage: Storage,
    section_name: str,
    read_window: WindowReader | None,
    parents: Parents | None,
) -> tuple[list[Chunk], EndRecord]:
    read_parent = parents.read_parent if parents else None
    chunks = []
    decoded_hashes = []
    size = 0
    while isinstance(record := take_record(cursor), FrameRecord):
        require(size % CHUNK_SIZE == 0, "a chunk follows a short one")
        require(0 < record.decoded_size <= CHUNK_SIZE, "a chunk's decoded size is out of range")
        size += record.decoded_size
        limits.PAYLOAD_SIZE.check(size)
        # The field is reserved, and so ignored, in a chunk that has no parent.
        distance = record.distance if parents and record.codec == CODEC_PARENT else 0
        chunk = Chunk(record.hash, cursor.offset, record.stored_size, record.codec, distance)
        check_stored_size(chunk, record.decoded_size)
        check_filter(storage.filter)
        if parents:
            parents.add(Link(chunk, record.decoded_size, storage, section_name))
        stored = cursor.take(chunk.stored_size)
        decoded = decode_chunk(
            chunk, stored, record.decoded_size, storage.filter, read_window, read_parent
        )
        chunks.append(chunk)
        decoded_hashes.append(xxh128(decoded))
    end = _as_end_record(record)
    _check_end_record(end, decoded_hashes, size)
    return chunks, end


def _as_end_record(record: object) -> EndRecord:
    if not isinstance(record, EndRecord):
        raise CorruptError("a section has no EndRecord")
    return record


def _check_end_record(end: EndRecord, decoded_hashes: list[bytes], size: int) -> None:
    require(end.size == size, "an EndRecord's size is not the payload's")
    require(end.digest == payload_digest(decoded_hashes, size), "a payload fails its digest")


def _take_index_and_footer(cursor: Cursor, index_size: int) -> tuple[Index, Footer]:
    limits.INDEX_SIZE.check(index_size)
    segment_size = segment_size_for(cursor.offset, index_size)
    index_offset = segment_size - FOOTER_SIZE - index_size
    require_zeros(cursor.take(index_offset - cursor.offset), "the padding before an index")
    index_bytes = cursor.take(index_size)
    footer = parse_footer(cursor.take(FOOTER_SIZE))
    require(footer.segment_size == segment_size, "a footer's segment size is wrong")
    require(footer.index_size == index_size, "a footer's index size is wrong")
    return read_index(index_bytes, footer), footer
