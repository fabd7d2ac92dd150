"""How a payload is cut into chunks, and how those are checked and decoded."""

import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from .changes import decode_changes
from .conventions import align, xxh128
from .delta import WindowReader, parse_delta_chunk
from .errors import UnsupportedError, require
from .filters import filter_width
from .planes import decode_planes
from .zstd import decode_zstd

CHUNK_SIZE = 1 << 20
LARGE_PAYLOAD_ALIGNMENT = 4096
CODEC_RAW = 0
CODEC_ZSTD = 1
CODEC_PLANES = 2
CODEC_CHANGES = 3
CODEC_PREFIX = 4
CODEC_PARENT = 5
DELTA_CODECS = (CODEC_CHANGES, CODEC_PREFIX)


@dataclass(frozen=True)
class Chunk:
    hash: bytes
    offset: int
    stored_size: int
    codec: int
    # 0 unless the chunk has codec 5 and its segment is cross-compressed.
    distance: int = 0


ParentReader = Callable[[Chunk], bytes]


def decoded_chunk_sizes(payload_size: int) -> Iterator[int]:
    return (min(CHUNK_SIZE, remaining) for remaining in range(payload_size, 0, -CHUNK_SIZE))


def contiguous_start(descriptor_end: int, payload_size: int, alignment_log2: int) -> int:
    if payload_size == 0:
        return descriptor_end
    start = align(descriptor_end, 1 << alignment_log2)
    return align(start, LARGE_PAYLOAD_ALIGNMENT) if payload_size >= CHUNK_SIZE else start


def payload_digest(decoded_chunk_hashes: Iterable[bytes], payload_size: int) -> bytes:
    return xxh128(b"".join(decoded_chunk_hashes) + struct.pack("<Q", payload_size))


def check_stored_size(chunk: Chunk, decoded_size: int) -> None:
    if chunk.codec == CODEC_RAW:
        require(chunk.stored_size == decoded_size, "a raw chunk's two sizes differ")
    else:
        require(0 < chunk.stored_size < decoded_size, "an encoded chunk's size is out of range")


def check_stored_hash(chunk: Chunk, stored: bytes) -> None:
    require(xxh128(stored) == chunk.hash, f"the chunk at offset {chunk.offset} fails its hash")


def decode_chunk(
    chunk: Chunk,
    stored: bytes,
    decoded_size: int,
    filter_number: int,
    read_window: WindowReader | None,
    read_parent: ParentReader | None,
) -> bytes:
    """A reader is None if the segment lacks its feature bit, which makes its codecs unknown."""
    check_stored_hash(chunk, stored)
    if chunk.codec == CODEC_RAW:
        return stored
    if chunk.codec == CODEC_ZSTD:
        return decode_zstd(stored, decoded_size)
    if chunk.codec == CODEC_PLANES:
        return decode_planes(stored, decoded_size, filter_width(filter_number))
    if chunk.codec in DELTA_CODECS and read_window is not None:
        return _decode_delta(chunk.codec, stored, decoded_size, read_window)
    if chunk.codec == CODEC_PARENT and read_parent is not None:
        return decode_zstd(stored, decoded_size, prefix=read_parent(chunk))
    raise UnsupportedError(f"codec {chunk.codec} is unknown")


def _decode_delta(codec: int, stored: bytes, decoded_size: int, read_window: WindowReader) -> bytes:
    delta = parse_delta_chunk(stored)
    window = read_window(delta.window)
    if codec == CODEC_CHANGES:
        decoded = decode_changes(delta.body, window, decoded_size)
    else:
        decoded = decode_zstd(delta.body, decoded_size, prefix=window)
    require(xxh128(decoded) == delta.decoded_hash, "a delta chunk decodes to other bytes")
    return decoded
