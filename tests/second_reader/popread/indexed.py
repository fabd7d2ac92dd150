"""Opens a file from its footers and indexes, and loads payloads without reading their records."""

from collections.abc import Iterator
from dataclasses import dataclass

from . import limits
from .chunks import CHUNK_SIZE, Chunk, decode_chunk, decoded_chunk_sizes, payload_digest
from .conventions import xxh128
from .delta import WindowReader
from .errors import require
from .filters import check_filter
from .footer import Footer
from .index import read_index
from .parents import Link, Parents
from .probe import Segment, find_segments
from .section import Section, section_with_bytes
from .segment import checked_sections
from .source import Cursor, Source


@dataclass(frozen=True)
class OpenSegment:
    source: Source
    start: int
    footer: Footer
    attributes: bytes
    program_hashes: dict[str, bytes]
    sections: list[Section]
    # None unless the segment is cross-compressed.
    parents: Parents | None

    @property
    def is_delta(self) -> bool:
        return self.footer.version.is_delta

    def load(self, section: Section, read_window: WindowReader) -> Iterator[bytes]:
        """Gives a payload's decoded chunks, each checked against its hash."""
        holder = section_with_bytes(section, self.sections)
        for number in range(len(holder.chunks)):
            yield self.load_chunk(holder, number, read_window)

    def load_chunk(self, holder: Section, number: int, read_window: WindowReader) -> bytes:
        check_filter(holder.storage.filter)
        chunk = holder.chunks[number]
        size = min(CHUNK_SIZE, holder.size - number * CHUNK_SIZE)
        stored = self.read_stored(chunk)
        return decode_chunk(
            chunk,
            stored,
            size,
            holder.storage.filter,
            read_window if self.is_delta else None,
            self.parents.read_parent if self.parents else None,
        )

    def read_stored(self, chunk: Chunk) -> bytes:
        return self.source.read_at(self.start + chunk.offset, chunk.stored_size)

    def recompute_digest(self, section: Section, read_window: WindowReader) -> bytes:
        digest = payload_digest(map(xxh128, self.load(section, read_window)), section.size)
        require(digest == section.digest, "a payload fails its digest")
        return digest


def open_segments(source: Source) -> list[OpenSegment]:
    return [_open_segment(source, segment) for segment in find_segments(source)]


def _open_segment(source: Source, segment: Segment) -> OpenSegment:
    footer = segment.footer
    limits.INDEX_SIZE.check(footer.index_size)
    index_bytes = source.read_at(segment.start + footer.index_offset, footer.index_size)
    index = read_index(index_bytes, footer)
    sections = checked_sections(index, footer)
    parents = None
    if footer.version.is_cross_compressed:
        parents = _list_parents(Cursor(source, segment.start), sections)
    return OpenSegment(
        source, segment.start, footer, index.attributes, index.program_hashes, sections, parents
    )


def _list_parents(cursor: Cursor, sections: list[Section]) -> Parents:
    parents = Parents(cursor.read_at)
    for section in sections:
        # An alias or a duplicate has a size, but no chunks.
        for chunk, size in zip(section.chunks, decoded_chunk_sizes(section.size), strict=False):
            parents.add(Link(chunk, size, section.storage, section.descriptor.name))
    return parents
