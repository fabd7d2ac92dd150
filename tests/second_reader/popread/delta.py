"""The form that the chunks of codecs 3 and 4 share."""

import struct
from collections.abc import Callable
from dataclasses import dataclass

from .errors import require

MAX_RANGE_COUNT = 1024
MAX_WINDOW_SIZE = 8 << 20

_HEAD = struct.Struct("<16s16sI")
_RANGE = struct.Struct("<QI")


@dataclass(frozen=True)
class Window:
    base_digest: bytes
    # The start and the end of each range of the base's decoded payload, in ascending order.
    ranges: tuple[tuple[int, int], ...]


@dataclass(frozen=True)
class DeltaChunk:
    window: Window
    decoded_hash: bytes
    body: bytes


WindowReader = Callable[[Window], bytes]


def parse_delta_chunk(stored: bytes) -> DeltaChunk:
    require(len(stored) >= _HEAD.size, "a delta chunk ends before its ranges")
    base_digest, decoded_hash, range_count = _HEAD.unpack_from(stored)
    require(1 <= range_count <= MAX_RANGE_COUNT, "a window has too few or too many ranges")
    body_start = _HEAD.size + range_count * _RANGE.size
    require(body_start <= len(stored), "a delta chunk ends inside its ranges")
    window = Window(base_digest, _parse_ranges(stored[_HEAD.size : body_start]))
    return DeltaChunk(window, decoded_hash, stored[body_start:])


def _parse_ranges(data: bytes) -> tuple[tuple[int, int], ...]:
    ranges = []
    end = 0
    for start, size in _RANGE.iter_unpack(data):
        require(size > 0, "a range is empty")
        require(start >= end, "a range starts before the one before it ends")
        end = start + size
        ranges.append((start, end))
    require(sum(end - start for start, end in ranges) <= MAX_WINDOW_SIZE, "a window is too large")
    return tuple(ranges)
