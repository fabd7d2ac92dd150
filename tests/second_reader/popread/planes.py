"""Codec 2: a chunk stored as byte planes."""

from collections.abc import Iterable

from .errors import require
from .zstd import decode_zstd

PLANE_PREFIX_SIZE = 4


def decode_planes(stored: bytes, decoded_size: int, width: int) -> bytes:
    require(decoded_size % width == 0, "a chunk of planes does not hold whole elements")
    planes = read_planes(stored, [decoded_size // width] * width)
    planes[-2:] = _rotate_right(planes[-2], planes[-1])
    decoded = bytearray(decoded_size)
    for number, plane in enumerate(planes):
        decoded[number::width] = plane
    return bytes(decoded)


def read_planes(stored: bytes, element_counts: Iterable[int]) -> list[bytes]:
    planes = []
    end = 0
    for element_count in element_counts:
        start = end + PLANE_PREFIX_SIZE
        require(start <= len(stored), "a chunk ends before a plane's size does")
        size = int.from_bytes(stored[end:start], "little")
        require(0 < size <= element_count, "a plane's size is out of range")
        end = start + size
        require(end <= len(stored), "a chunk ends inside a plane")
        plane = stored[start:end]
        planes.append(plane if size == element_count else decode_zstd(plane, element_count))
    require(end == len(stored), "bytes follow a chunk's last plane")
    return planes


def _rotate_right(low: bytes, high: bytes) -> tuple[bytes, bytes]:
    """Undoes the encoder's rotation of each `u16`, given the planes of its two bytes."""
    return _shift_right(low, carry_from=high), _shift_right(high, carry_from=low)


def _shift_right(plane: bytes, carry_from: bytes) -> bytes:
    # A whole plane as one integer, since a Python loop over its bytes is far slower.
    lowest_bits = int.from_bytes(b"\x01" * len(plane), "little")
    kept = (int.from_bytes(plane, "little") & ~lowest_bits) >> 1
    carried = (int.from_bytes(carry_from, "little") & lowest_bits) << 7
    return (kept | carried).to_bytes(len(plane), "little")
