"""Reads and writes file objects that may be non-blocking.

A program inherits its standard input and output, and does not choose whether they block. So when
one of those has no bytes or no room, these functions wait for it. Any other non-blocking file
raises BlockingIOError, as is usual in Python.
"""

import errno
import io
import os
import select
from typing import Any

# After a BlockingIOError from one of these, it is known how many bytes were moved. A wrapper such
# as GzipFile passes the error on from the middle of its own work, so a retry would corrupt data.
_RETRYABLE_TYPES = (io.RawIOBase, io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
# The most that is offered after a partial write, so that the remainder is not copied over and over.
_RETRY_SIZE = 256 << 10
_STANDARD_STREAMS = (0, 1, 2)


def read_some(file: Any, size: int, name: str) -> bytes:
    """Returns up to `size` bytes, and none only at the end of the file. `name` is for errors."""
    while True:
        try:
            data: bytes | None = file.read(size)
        except BlockingIOError:
            if not (isinstance(file, _RETRYABLE_TYPES) and _wait(file, select.POLLIN)):
                raise
            continue
        if data is not None:
            return data
        if not _wait(file, select.POLLIN):
            raise BlockingIOError(errno.EAGAIN, "the file has no bytes ready", name)


def write_all(file: Any, data: bytes, name: str) -> None:
    """Writes all of `data`, in as many calls as the file needs. `name` is for errors."""
    done = 0
    while piece := data[done : done + _RETRY_SIZE] if done else data:
        try:
            count = file.write(piece)
        except BlockingIOError as error:
            if not (isinstance(file, _RETRYABLE_TYPES) and _wait(file, select.POLLOUT)):
                raise
            # A buffered file may have taken part of the piece before it raised.
            done += getattr(error, "characters_written", 0)
            continue
        # None means "no room" only from a raw file. Other objects just do not return a count.
        if count == 0 or (count is None and isinstance(file, io.RawIOBase)):
            if not _wait(file, select.POLLOUT):
                raise BlockingIOError(errno.EAGAIN, "the file took no bytes", name)
        else:
            done += count if isinstance(count, int) else len(piece)


def flush_all(file: Any) -> None:
    """Flushes the file, if it has a `flush` method, until its buffer is empty."""
    while flush := getattr(file, "flush", None):
        try:
            flush()
            return
        except BlockingIOError:
            if not (isinstance(file, _RETRYABLE_TYPES) and _wait(file, select.POLLOUT)):
                raise


def _wait(file: Any, event: int) -> bool:
    """Waits until a transfer can go on or fail. False unless `file` is a non-blocking stream."""
    try:
        descriptor: int = file.fileno()
    except (AttributeError, OSError, TypeError, ValueError):
        return False
    if descriptor not in _STANDARD_STREAMS or os.get_blocking(descriptor):
        return False
    poller = select.poll()
    poller.register(descriptor, event)
    return bool(poller.poll())
