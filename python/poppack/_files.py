"""Paths, bytes and file objects, in the forms that the extension takes."""

import errno
import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias, cast

if TYPE_CHECKING:
    import numpy as np
    import typing_extensions

    # NumPy says that its arrays are buffers only from Python 3.12.
    Buffer: TypeAlias = typing_extensions.Buffer | np.ndarray[Any, Any]


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


class Writable(Protocol):
    def write(self, data: bytes, /) -> object: ...


Path: TypeAlias = str | os.PathLike[str]
Input: TypeAlias = "Path | Buffer | Readable"
Output: TypeAlias = Path | Writable


def require_binary(file: object, method: str) -> None:
    if isinstance(file, io.TextIOBase):
        raise TypeError("the file is open in text mode; open it in binary mode")
    if not hasattr(file, method):
        raise TypeError(f"expected a path or a file with {method}(), not {type(file).__name__}")


def buffer_of(data: object) -> memoryview | None:
    try:
        return memoryview(cast(Any, data))
    except TypeError:
        return None


def is_file_object(data: object) -> bool:
    return hasattr(data, "read") and not isinstance(data, os.PathLike) and buffer_of(data) is None


def copy_to_end(file: Any, write: Callable[[bytes], object]) -> None:
    while piece := file.read(8 << 20):
        write(piece)
    if piece is None:
        raise BlockingIOError(errno.EAGAIN, "the file has no bytes ready", _name_of(file))


def _is_plain_file(file: Any) -> bool:
    """By exact type: a subclass or a wrapper may change the bytes of its descriptor."""
    raw = file.raw if type(file) in (io.BufferedReader, io.BufferedRandom) else file
    return type(raw) is io.FileIO and raw.readable()


def _name_of(file: object) -> str:
    name = getattr(file, "name", None)
    text = name if isinstance(name, str) else f"<{type(file).__name__}>"
    return text.encode(errors="backslashreplace").decode()


class FileSource:
    """A file object from its present position. Several threads may read at once."""

    def __init__(self, file: Any) -> None:
        require_binary(file, "read")
        self.name = _name_of(file)
        if not (hasattr(file, "seekable") and file.seekable()):
            copy = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, copy.close)
            copy_to_end(file, copy.write)
            copy.seek(0)
            file = copy
        self._file = file
        self._lock = threading.Lock()
        self._is_plain = _is_plain_file(file)
        if self._is_plain:
            file.flush()
        self._start = file.tell()
        file.seek(0, os.SEEK_END)
        self.size = max(file.tell() - self._start, 0)
        file.seek(self._start)

    def read(self, offset: int, size: int) -> bytes:
        if self._is_plain:
            # Forked processes share one position, and no lock.
            return os.pread(self._file.fileno(), size, self._start + offset)
        with self._lock:
            self._file.seek(self._start + offset)
            data: bytes = self._file.read(size)
            return data

    def rewind(self) -> None:
        self._file.seek(self._start)


class FileSink:
    """A file object that takes all that it is given. It stays open."""

    def __init__(self, file: Writable) -> None:
        require_binary(file, "write")
        self.name = _name_of(file)
        self._file = file

    def write(self, data: bytes) -> None:
        while data:
            count = self._file.write(data)
            if count == 0 or (count is None and isinstance(self._file, io.RawIOBase)):
                raise BlockingIOError(errno.EAGAIN, "the file took no bytes", self.name)
            data = data[count:] if isinstance(count, int) else b""

    def commit(self) -> None:
        if flush := getattr(self._file, "flush", None):
            flush()


def native_input(file: Input) -> str | memoryview | FileSource:
    if isinstance(file, str | os.PathLike):
        return os.fsdecode(file)
    view = buffer_of(file)
    return FileSource(file) if view is None else view


def default_threads(*sources: object) -> int:
    """One for a file object: more would seek back, and a zip or gzip file then starts over."""
    return int(any(isinstance(one, FileSource) for one in sources))


def native_output(file: Output) -> str | FileSink:
    return os.fsdecode(file) if isinstance(file, str | os.PathLike) else FileSink(file)
