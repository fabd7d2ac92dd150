"""Codecs 3 and 4: a chunk as its difference from a window of its base."""

import struct

import zstandard

from . import planes
from .values import h128, hash_field

CHANGES, PREFIX = 3, 4
Ranges = list[tuple[int, int]]


def window_of(base: bytes, ranges: Ranges) -> bytes:
    return b"".join(base[offset : offset + size] for offset, size in ranges)


def stored(base_digest: int, chunk: bytes, ranges: Ranges, body: bytes) -> bytes:
    head = hash_field(base_digest) + hash_field(h128(chunk)) + struct.pack("<I", len(ranges))
    return head + b"".join(struct.pack("<QI", *one) for one in ranges) + body


def steps_and_changes(window: bytes, chunk: bytes, width: int) -> tuple[bytes, bytes]:
    steps, changes, start = bytearray(), bytearray(), 0
    for block in range(0, len(chunk), 4096):
        if window[block : block + 4096] == chunk[block : block + 4096]:
            continue
        for at in range(block, min(block + 4096, len(chunk)), width):
            pairs = zip(window[at : at + width], chunk[at : at + width], strict=True)
            if any(change := bytes(a ^ b for a, b in pairs)):
                skips, rest = divmod(at // width - start, 255)
                steps += bytes([255] * skips + [rest])
                changes += change
                start = at // width + 1
    return bytes(steps), bytes(changes)


def changes_body(width: int, steps: bytes, changes: bytes) -> bytes:
    all_planes = [steps, *(changes[k::width] for k in range(width))]
    counts = struct.pack("<3I", width, len(steps), len(changes) // width)
    return counts + planes.joined(*map(planes.smallest, all_planes))


def prefix_body(window: bytes, chunk: bytes) -> bytes:
    dictionary = zstandard.ZstdCompressionDict(window, dict_type=zstandard.DICT_TYPE_RAWCONTENT)
    return zstandard.ZstdCompressor(level=9, dict_data=dictionary).compress(chunk)
