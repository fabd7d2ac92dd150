"""Codec 5: follows a chunk's chain down to its root, and decodes its parent from there."""

from collections.abc import Callable
from dataclasses import dataclass

from .chunks import CODEC_PARENT, CODEC_RAW, CODEC_ZSTD, Chunk, check_stored_hash
from .errors import CorruptError, require
from .filters import FILTER_NONE
from .records import Layout, Storage
from .zstd import decode_zstd

ROOT_CODECS = (CODEC_RAW, CODEC_ZSTD)
MAX_CHAIN_DEPTH = 64
MAX_CHAIN_SPAN = 256 << 20


@dataclass(frozen=True)
class Link:
    """A chunk, with what a chain needs to know of the section that stores it."""

    chunk: Chunk
    decoded_size: int
    storage: Storage
    section_name: str


class Parents:
    """The chunks of one cross-compressed segment, or going forward those met so far."""

    def __init__(self, read_at: Callable[[int, int], bytes]) -> None:
        self._read_at = read_at
        self._links: list[Link] = []
        self._numbers_by_offset: dict[int, int] = {}

    def add(self, link: Link) -> None:
        """Takes every stored chunk in order, since those that cannot be parents count too."""
        self._numbers_by_offset[link.chunk.offset] = len(self._links)
        self._links.append(link)

    def read_parent(self, chunk: Chunk) -> bytes:
        """Gives the decoded bytes of the parent of a chunk that has been added."""
        decoded = b""
        for link in reversed(self._chain(chunk)[1:]):
            decoded = self._decode(link, prefix=decoded)
        return decoded

    def _chain(self, chunk: Chunk) -> list[Link]:
        """Gives the chunk first and its root last."""
        number = self._numbers_by_offset[chunk.offset]
        chain = [self._links[number]]
        while chain[-1].chunk.codec == CODEC_PARENT:
            require(len(chain) <= MAX_CHAIN_DEPTH, "a chain has too many chunks with a parent")
            distance = chain[-1].chunk.distance
            require(0 < distance <= number, "a parent is not an earlier chunk of the segment")
            number -= distance
            chain.append(self._links[number])
        for link in chain:
            require(link.storage.layout == Layout.FRAMED, "a chunk of a chain is not framed")
            require(link.storage.filter == FILTER_NONE, "a chunk of a chain has a filter")
        root = chain[-1].chunk
        require(root.codec in ROOT_CODECS, f"the root of a chain has codec {root.codec}")
        span = chunk.offset + chunk.stored_size - root.offset
        require(span <= MAX_CHAIN_SPAN, "a chain spans too many bytes")
        return chain

    def _decode(self, link: Link, prefix: bytes) -> bytes:
        stored = self._read_at(link.chunk.offset, link.chunk.stored_size)
        try:
            check_stored_hash(link.chunk, stored)
            if link.chunk.codec == CODEC_RAW:
                return stored
            return decode_zstd(stored, link.decoded_size, prefix)
        except CorruptError as fault:
            # The damage need not be in the section that is being read.
            raise CorruptError(f"in section {link.section_name!r}, {fault}") from fault
