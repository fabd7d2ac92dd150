"""How a payload is cut into chunks, and how those are checked and decoded."""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import zstandard

from .conventions import align, xxh128
from .errors import CorruptError, UnsupportedError, require

CHUNK_SIZE = 1 << 20
LARGE_PAYLOAD_ALIGNMENT = 4096
CODEC_RAW = 0
CODEC_ZSTD = 1
FILTER_NONE = 0

# The streaming decoder takes no bound on its output, so small inputs have to bound it.
ZSTD_INPUT_STEP = 512
# The registry sets no bound on a frame's window. This is the most that libzstd allows.
ZSTD_MAX_WINDOW_SIZE = 1 << 31


@dataclass(frozen=True)
class Chunk:
    hash: bytes
    offset: int
    stored_size: int
    codec: int


def decoded_chunk_sizes(payload_size: int) -> Iterator[int]:
    return (min(CHUNK_SIZE, remaining) for remaining in range(payload_size, 0, -CHUNK_SIZE))


def contiguous_start(descriptor_end: int, payload_size: int, alignment_log2: int) -> int:
    if payload_size == 0:
        return descriptor_end
    start = align(descriptor_end, 1 << alignment_log2)
    return align(start, LARGE_PAYLOAD_ALIGNMENT) if payload_size >= CHUNK_SIZE else start


def payload_digest(decoded_chunk_hashes: Iterable[bytes], payload_size: int) -> bytes:
    return xxh128(b"".join(decoded_chunk_hashes) + struct.pack("<Q", payload_size))


def check_filter(filter_number: int) -> None:
    if filter_number != FILTER_NONE:
        raise UnsupportedError(f"filter {filter_number} is unknown")


def check_stored_size(chunk: Chunk, decoded_size: int) -> None:
    if chunk.codec == CODEC_RAW:
        require(chunk.stored_size == decoded_size, "a raw chunk's two sizes differ")
    else:
        require(0 < chunk.stored_size < decoded_size, "an encoded chunk's size is out of range")


def decode_chunk(chunk: Chunk, stored: bytes, decoded_size: int) -> bytes:
    require(xxh128(stored) == chunk.hash, f"the chunk at offset {chunk.offset} fails its hash")
    if chunk.codec == CODEC_RAW:
        return stored
    if chunk.codec != CODEC_ZSTD:
        raise UnsupportedError(f"codec {chunk.codec} is unknown")
    try:
        return _decode_zstd(stored, decoded_size)
    except zstandard.ZstdError as error:
        raise CorruptError(f"the chunk at offset {chunk.offset} is not zstd: {error}") from error


def _decode_zstd(stored: bytes, decoded_size: int) -> bytes:
    frame = zstandard.ZstdDecompressor(max_window_size=ZSTD_MAX_WINDOW_SIZE).decompressobj()
    decoded = bytearray()
    position = 0
    while not frame.eof:
        piece = stored[position : position + ZSTD_INPUT_STEP]
        require(piece != b"", "a chunk ends inside a zstd frame")
        position += len(piece)
        decoded += frame.decompress(piece)
        require(len(decoded) <= decoded_size, "a chunk decodes to too many bytes")
    require(position - len(frame.unused_data) == len(stored), "bytes follow a chunk's zstd frame")
    require(len(decoded) == decoded_size, "a chunk decodes to too few bytes")
    return bytes(decoded)
