"""Codec 2: a chunk of floats as byte planes."""

import struct

import zstandard

WIDTHS = {1: 2, 2: 4, 3: 8}


def split(chunk: bytes, width: int) -> list[bytes]:
    planes = [chunk[k::width] for k in range(width)]
    pairs = list(zip(planes[-2], planes[-1], strict=False))
    planes[-2] = bytes((low << 1 | high >> 7) & 0xFF for low, high in pairs)
    planes[-1] = bytes((high << 1 | low >> 7) & 0xFF for low, high in pairs)
    return planes


def joined(*stored_planes: bytes) -> bytes:
    return b"".join(struct.pack("<I", len(plane)) + plane for plane in stored_planes)


def smallest(plane: bytes) -> bytes:
    return min(plane, zstandard.compress(plane, 1), key=len)


def encode(chunk: bytes, filter_number: int) -> bytes:
    return joined(*map(smallest, split(chunk, WIDTHS.get(filter_number, 2))))
