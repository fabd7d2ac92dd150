"""Reads and writes file objects that may be non-blocking, such as an inherited stdin or stdout.

When such a file has no bytes or no room, these functions wait on its descriptor and go on. If it
has no descriptor to wait on, they raise BlockingIOError.
"""

import contextlib
import errno
import fcntl
import io
import os
import select
import stat
import threading
from typing import Any

# After a BlockingIOError from one of these, it is known how many bytes were moved. A wrapper such
# as GzipFile passes the error on from the middle of its own work, so a retry would corrupt data.
_RETRYABLE_TYPES = (io.RawIOBase, io.BufferedReader, io.BufferedWriter, io.BufferedRandom)
# The most that is offered after a partial write, so that the remainder is not copied over and over.
_RETRY_SIZE = 256 << 10
# Shorter pauses are not worth the search through every open descriptor.
_DEADLOCK_CHECK_AFTER_MS = 100


def read_some(file: Any, size: int, name: str) -> bytes:
    """Returns up to `size` bytes, and none only at the end of the file. `name` is for errors."""
    while True:
        try:
            data: bytes | None = file.read(size)
        except BlockingIOError:
            if not (isinstance(file, _RETRYABLE_TYPES) and _wait_for_bytes(file)):
                raise
            continue
        if data is not None:
            return data
        if not _wait_for_bytes(file):
            raise BlockingIOError(errno.EAGAIN, "the file has no bytes ready", name)


def write_all(file: Any, data: bytes, name: str) -> None:
    """Writes all of `data`, in as many calls as the file needs. `name` is for errors."""
    done = 0
    while piece := data[done : done + _RETRY_SIZE] if done else data:
        try:
            count = file.write(piece)
        except BlockingIOError as error:
            if not (isinstance(file, _RETRYABLE_TYPES) and _wait_for_room(file)):
                raise
            # A buffered file may have taken part of the piece before it raised.
            done += getattr(error, "characters_written", 0)
            continue
        # None means "no room" only from a raw file. Other objects just do not return a count.
        if count == 0 or (count is None and isinstance(file, io.RawIOBase)):
            if not _wait_for_room(file):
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
            if not (isinstance(file, _RETRYABLE_TYPES) and _wait_for_room(file)):
                raise


def _nonblocking_descriptor(file: Any) -> int | None:
    """Returns the file's descriptor, or None if it has none or if that one blocks."""
    try:
        descriptor: int = file.fileno()
        return None if os.get_blocking(descriptor) else descriptor
    except (AttributeError, OSError, TypeError, ValueError):
        return None


def _wait_for_room(file: Any) -> bool:
    """Waits until a write can go on or fail. Returns False if there is nothing to wait on."""
    descriptor = _nonblocking_descriptor(file)
    return descriptor is not None and _poll(descriptor, select.POLLOUT)


def _wait_for_bytes(file: Any) -> bool:
    """Waits for bytes or the end of the file. Returns False if it cannot or must not wait."""
    descriptor = _nonblocking_descriptor(file)
    if descriptor is None:
        return False
    if _poll(descriptor, select.POLLIN, _DEADLOCK_CHECK_AFTER_MS):
        return True
    return not _would_deadlock(descriptor) and _poll(descriptor, select.POLLIN)


def _poll(descriptor: int, event: int, timeout_ms: int | None = None) -> bool:
    poller = select.poll()
    poller.register(descriptor, event)
    return bool(poller.poll(timeout_ms))


def _would_deadlock(descriptor: int) -> bool:
    """Whether this is a pipe that can never end, because the only thread holds its write end."""
    pipe = os.fstat(descriptor)
    if not stat.S_ISFIFO(pipe.st_mode) or threading.active_count() > 1:
        return False
    try:
        open_descriptors = [int(name) for name in os.listdir("/proc/self/fd")]
    except OSError:
        return False
    for other in open_descriptors:
        # The descriptor that listed the folder is in the list, and is closed by now.
        with contextlib.suppress(OSError):
            is_writable = fcntl.fcntl(other, fcntl.F_GETFL) & os.O_ACCMODE != os.O_RDONLY
            if is_writable and os.path.samestat(os.fstat(other), pipe):
                return True
    return False
