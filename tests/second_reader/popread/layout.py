"""Lays a segment out again from its index, requiring every offset to come out as stated."""

from .chunks import CODEC_RAW, Chunk, check_stored_size, contiguous_start, decoded_chunk_sizes
from .conventions import align, require_zeros
from .descriptor import Descriptor, read_descriptor
from .errors import require
from .footer import Footer, segment_size_for
from .index import DESCRIPTOR_ALIGNMENT, Entry, Index
from .records import RECORD_SIZE, Layout
from .section import Section, check_original


def lay_out(index: Index, footer: Footer) -> list[Section]:
    layout = _SegmentLayout(index)
    for entry in index.entries:
        layout.place_section(entry)
    layout.finish(footer)
    return layout.sections


class _SegmentLayout:
    def __init__(self, index: Index) -> None:
        self.sections: list[Section] = []
        self._index = index
        self._offset = RECORD_SIZE + len(index.attributes)
        self._descriptor_offset = 0
        self._chunk_count = 0

    def place_section(self, entry: Entry) -> None:
        require(entry.offset == self._offset, "an entry's offset does not follow from the sizes")
        descriptor = self._take_descriptor(entry)
        self._offset += RECORD_SIZE + entry.descriptor_size
        chunks = self._place_chunks(entry) if entry.storage.has_bytes else ()
        self._offset += RECORD_SIZE
        section = Section(entry.offset, descriptor, entry.storage, entry.size, entry.digest, chunks)
        if not entry.storage.has_bytes:
            check_original(section, self.sections)
            original = self._index.entries[entry.storage.original]
            require(entry.first_chunk == original.first_chunk, "first_chunk is not the original's")
        self.sections.append(section)

    def finish(self, footer: Footer) -> None:
        require(self._chunk_count == len(self._index.chunks), "an index has unused chunks")
        descriptors_size = len(self._index.descriptors)
        require(self._descriptor_offset == descriptors_size, "an index has unused descriptor bytes")
        segment_size = segment_size_for(self._offset + RECORD_SIZE, footer.index_size)
        require(segment_size == footer.segment_size, "a segment's size is not that of its contents")

    def _take_descriptor(self, entry: Entry) -> Descriptor:
        start = self._descriptor_offset
        end = start + entry.descriptor_size
        padded_end = align(end, DESCRIPTOR_ALIGNMENT)
        descriptors = self._index.descriptors
        require(entry.descriptor_offset == start, "a descriptor is out of place in the index")
        require(padded_end <= len(descriptors), "a descriptor lies outside the index")
        require_zeros(descriptors[end:padded_end], "the padding after a descriptor")
        self._descriptor_offset = padded_end
        descriptor = read_descriptor(descriptors[start:end])
        require(descriptor.kind == entry.kind, "an entry's kind is not its descriptor's")
        descriptor.check_payload_size(entry.size)
        return descriptor

    def _place_chunks(self, entry: Entry) -> tuple[Chunk, ...]:
        require(entry.first_chunk == self._chunk_count, "first_chunk is not the next chunk")
        framed = entry.storage.layout == Layout.FRAMED
        if not framed:
            self._offset = contiguous_start(self._offset, entry.size, entry.storage.alignment_log2)
        for decoded_size in decoded_chunk_sizes(entry.size):
            require(self._chunk_count < len(self._index.chunks), "an index lacks chunks")
            chunk = self._index.chunks[self._chunk_count]
            if framed:
                self._offset += RECORD_SIZE
            require(framed or chunk.codec == CODEC_RAW, "a contiguous payload is not raw")
            require(chunk.offset == self._offset, "a chunk's offset does not follow from the sizes")
            check_stored_size(chunk, decoded_size)
            self._offset += chunk.stored_size
            self._chunk_count += 1
        return tuple(self._index.chunks[entry.first_chunk : self._chunk_count])
