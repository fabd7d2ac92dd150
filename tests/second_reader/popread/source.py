"""Reads of an exact size from a file."""

import os
from typing import BinaryIO

from .errors import TruncatedError


class Source:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = file.seek(0, os.SEEK_END)

    def read_at(self, position: int, size: int) -> bytes:
        # Comparing first keeps a false size from causing an allocation.
        if position + size <= self.size:
            self._file.seek(position)
            data = self._file.read(size)
            if len(data) == size:
                return data
        raise TruncatedError(f"the file ends within the {size} bytes at {position}")


class MemorySource(Source):
    """A file that is the payload of a section of another."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.size = len(data)

    def read_at(self, position: int, size: int) -> bytes:
        if position + size > self.size:
            raise TruncatedError(f"the file ends within the {size} bytes at {position}")
        return self._data[position : position + size]


class Cursor:
    """Goes forward through one segment."""

    def __init__(self, source: Source, segment_start: int) -> None:
        self._source = source
        self._segment_start = segment_start
        self.offset = 0

    def take(self, size: int) -> bytes:
        data = self.read_at(self.offset, size)
        self.offset += size
        return data

    def read_at(self, offset: int, size: int) -> bytes:
        """Reads at an offset of the segment, without moving."""
        return self._source.read_at(self._segment_start + offset, size)
