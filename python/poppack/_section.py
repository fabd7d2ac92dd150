"""One section of an open file."""

import dataclasses
import io
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

from . import _native
from ._dtypes import STANDARD
from ._errors import ErrorCode, make_error
from ._frameworks import numpy_framework, unsupported
from ._values import Metadata, Target, TensorInfo

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ._files import Buffer

# Each is checked as a whole, so smaller reads would repeat work.
_CHUNK_SIZE = 1 << 20


class Section:
    """A section keeps its file open. Every way of reading it checks what it reads."""

    __slots__ = ("_native",)

    def __init__(self, native: _native.Section) -> None:
        self._native = native

    def __repr__(self) -> str:
        return f"<poppack.Section: {self._native.describe()}, {self.size} bytes>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Section) and self._native.equals(other._native)

    def __hash__(self) -> int:
        return hash(self.name)

    @property
    def kind(self) -> str:
        """Such as "tensor", or "kind-9" for one that this release does not know."""
        return self._native.kind()

    @property
    def name(self) -> str:
        return self._native.name()

    @property
    def program(self) -> str:
        """Empty if it serves every program."""
        return self._native.program()

    @property
    def format(self) -> str:
        return self._native.format()

    @property
    def target(self) -> Target:
        return self._native.target()

    @property
    def hash(self) -> int | None:
        """The program's hash, if this section states it."""
        return self._native.hash()

    @property
    def attributes(self) -> dict[str, Any]:
        return self._native.attributes()

    @property
    def info(self) -> TensorInfo:
        """Of one replica group of a tensor, or one item of a feed."""
        return self._native.info()

    @property
    def replica_groups(self) -> int:
        return self._native.replica_groups()

    @property
    def metadata(self) -> Metadata:
        """Of a metadata section."""
        return self._native.metadata()

    @property
    def size(self) -> int:
        """Of the decoded payload, in bytes."""
        return self._native.size()

    @property
    def stored_size(self) -> int:
        return self._native.stored_size()

    @property
    def digest(self) -> int:
        """Identifies the decoded payload, however it is stored."""
        return self._native.digest()

    @property
    def tied_to(self) -> "Section | None":
        """The section that this one is an alias of."""
        original = self._native.original() if self._native.layout() == "alias" else None
        return Section(original) if original else None

    def load(self) -> memoryview:
        """The payload in new, writable memory."""
        return memoryview(self._native.load())

    def view(self) -> memoryview:
        """The payload mapped, read-only. It must be contiguous, and in a path or in memory."""
        return memoryview(self._native.view())

    def read_into(self, out: "Buffer", offset: int = 0) -> None:
        """Fills all of `out` with the payload's bytes from `offset`."""
        self._native.read_into(out, offset)

    def open(self) -> BinaryIO:
        """The payload as a seekable file, in bounded memory."""
        return io.BufferedReader(_PayloadFile(self), _CHUNK_SIZE)

    def numpy(self) -> "NDArray[Any]":
        """A tensor or a feed as an array. Items, or several replica groups, are its first axis."""
        array: NDArray[Any] = numpy_framework().wrap(self, array_info(self), self._native.load())
        return array

    def dlpack(self) -> Any:
        """The same for any library's `from_dlpack`, with the types that NumPy cannot export."""
        info = array_info(self)
        if info.block is not None or STANDARD[info.dtype].bits < 8:
            raise unsupported(self.name, f"{info.dtype!r} cannot go through DLPack")
        names = STANDARD[info.dtype]
        return self._native.load().dlpack(names.dlpack_code, names.bits, info.shape)

    def items(self) -> "Iterator[NDArray[Any]]":
        """A feed's items or a tensor's replica groups, one at a time, in bounded memory."""
        info, item_size = self.info, self._native.item_size()
        with self.open() as payload:
            for _ in range(_item_count(self)):
                yield numpy_framework().wrap(self, info, bytearray(payload.read(item_size)))


def _item_count(section: Section) -> int:
    is_feed = section.kind == "feed"
    return section.size // section._native.item_size() if is_feed else section.replica_groups


def array_info(section: Section) -> TensorInfo:
    """Of the whole payload as one array."""
    info = section.info
    count = _item_count(section)
    if section.kind == "tensor" and count == 1:
        return info
    whole = dataclasses.replace(info, shape=(count, *info.shape))
    if _native.byte_size(whole) != section.size:
        raise unsupported(section.name, "its items end within a byte; read them with items()")
    return whole


class _PayloadFile(io.RawIOBase):
    def __init__(self, section: Section) -> None:
        self._section = section
        self._stream = _native.PayloadStream(section._native)
        self._position = 0

    def close(self) -> None:
        vars(self).pop("_stream", None)  # Frees what was read ahead.
        super().close()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        position = offset + (0, self._position, self._section.size)[whence]
        if position < 0:
            raise make_error(ErrorCode.INVALID_ARGUMENT, f"cannot seek to {position}")
        self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        out = memoryview(buffer).cast("B")[: max(self._section.size - self._position, 0)]
        if out:
            self._stream.read_into(out, self._position)
        self._position += len(out)
        return len(out)

    def readall(self) -> bytes:
        rest = bytearray(max(self._section.size - self._position, 0))
        self.readinto(rest)
        return bytes(rest)
