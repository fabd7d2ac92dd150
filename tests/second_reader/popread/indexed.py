"""Opens a file from its footers and indexes, and loads payloads without reading their records."""

from collections.abc import Iterator
from dataclasses import dataclass

from . import limits
from .chunks import decode_chunk, decoded_chunk_sizes, payload_digest
from .conventions import xxh128
from .errors import require
from .filters import check_filter
from .index import read_index
from .probe import Segment, probe
from .section import Section, section_with_bytes
from .segment import checked_sections
from .source import Source


@dataclass(frozen=True)
class OpenSegment:
    source: Source
    start: int
    attributes: bytes
    program_hashes: dict[str, bytes]
    sections: list[Section]

    def load(self, section: Section) -> Iterator[bytes]:
        """Gives a payload's decoded chunks, each checked against its hash."""
        holder = section_with_bytes(section, self.sections)
        for chunk, size in zip(holder.chunks, decoded_chunk_sizes(holder.size), strict=True):
            check_filter(holder.storage.filter)
            stored = self.source.read_at(self.start + chunk.offset, chunk.stored_size)
            yield decode_chunk(chunk, stored, size, holder.storage.filter)

    def recompute_digest(self, section: Section) -> bytes:
        digest = payload_digest(map(xxh128, self.load(section)), section.size)
        require(digest == section.digest, "a payload fails its digest")
        return digest


def open_segments(source: Source) -> list[OpenSegment]:
    return [_open_segment(source, segment) for segment in probe(source)]


def _open_segment(source: Source, segment: Segment) -> OpenSegment:
    footer = segment.footer
    limits.INDEX_SIZE.check(footer.index_size)
    index_bytes = source.read_at(segment.start + footer.index_offset, footer.index_size)
    index = read_index(index_bytes, footer)
    sections = checked_sections(index, footer)
    return OpenSegment(source, segment.start, index.attributes, index.program_hashes, sections)
