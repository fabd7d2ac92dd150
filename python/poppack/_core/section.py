"""One section of an open file."""

import io
import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, BinaryIO

from .. import _native
from .._errors import ErrorCode, make_error, unsupported_tensor
from .._tensors.dtypes import STANDARD
from .._tensors.frameworks import numpy_framework
from .._tensors.shapes import array_info, item_count
from .._values import Metadata, Target, TensorInfo

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from .._values import Buffer

# A payload is checked in whole chunks of this size, so smaller reads would repeat work.
_CHUNK_SIZE = 1 << 20


class Section:
    """One section of a file. It keeps the file open. Threads may share it.

    Every method that reads the payload checks the bytes that it reads.
    """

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
        """Its kind, such as "tensor". A kind of a later release has a name such as "kind-9"."""
        return self._native.kind()

    @property
    def name(self) -> str:
        """Its name."""
        return self._native.name()

    @property
    def program(self) -> str:
        """Its program. Empty if all programs share it."""
        return self._native.program()

    @property
    def part_of(self) -> str | None:
        """The program that it is a part of. None unless it is such an executable."""
        return self._native.part_of()

    @property
    def format(self) -> str:
        """Its format, such as "elf"."""
        return self._native.format()

    @property
    def target(self) -> Target:
        """The device that it is for."""
        return self._native.target()

    @property
    def hash(self) -> int | None:
        """Its program's hash. None if this section does not state it."""
        return self._native.hash()

    @property
    def attributes(self) -> dict[str, Any]:
        """The writer's own values."""
        return self._native.attributes()

    @property
    def info(self) -> TensorInfo:
        """Its type and shape. They are those of a tensor's replica group, or of a feed's item."""
        return self._native.info()

    @property
    def replica_groups(self) -> int:
        """How many arrays a tensor holds. There is one for each group of replicas."""
        return self._native.replica_groups()

    @property
    def metadata(self) -> Metadata:
        """The contents of a metadata section. Other kinds raise Error."""
        return self._native.metadata()

    @property
    def size(self) -> int:
        """The payload's uncompressed size."""
        return self._native.size()

    @property
    def stored_size(self) -> int:
        """Its size in the file. That is 0 if another section stores the payload."""
        return self._native.stored_size()

    @property
    def digest(self) -> int:
        """The payload's hash. It does not depend on how the payload is stored or compressed."""
        return self._native.digest()

    @property
    def base_digest(self) -> int | None:
        """The digest of a delta's base. None unless the payload is stored as a delta."""
        return self._native.base_digest()

    @property
    def tied_to(self) -> "Section | None":
        """An alias's original. None for any other section."""
        original = self._native.original() if self._native.layout() == "alias" else None
        return Section(original) if original else None

    def load(self) -> memoryview:
        """Reads the payload into new memory."""
        return memoryview(self._native.load())

    def view(self) -> memoryview:
        """Maps the payload read-only.

        The file must have been given as a path or as bytes. The payload must be stored
        contiguously, which it is not if it was compressed, or streamed without a `size`.
        """
        return memoryview(self._native.view())

    def view_copy_on_write(self) -> memoryview:
        """Maps it writable. Your changes reach neither the file nor other views."""
        return memoryview(self._native.view_part_copy_on_write(0, self.size))

    def read_into(self, out: "Buffer", offset: int = 0) -> None:
        """Fills `out` from byte `offset` of the payload.

        The type of `out` is ignored. `Reader.read_into` checks it, and takes PyTorch tensors too.
        """
        self._native.read_into(out, offset)

    def open(self) -> BinaryIO:
        """Returns the payload as a seekable file. It is never all in memory."""
        return io.BufferedReader(_PayloadFile(self), _CHUNK_SIZE)

    def numpy(self) -> "NDArray[Any]":
        """Loads a tensor or a feed as a NumPy array.

        A feed's items, or a tensor's replica groups if it has several, are the first axis.
        """
        native = self._native
        array: NDArray[Any] = numpy_framework().wrap(native, array_info(native), native.load())
        return array

    def dlpack(self) -> Any:
        """Like `numpy`, for any library's `from_dlpack`.

        This also works for types that NumPy cannot export through DLPack, such as bf16.
        """
        info = array_info(self._native)
        if info.block is not None or STANDARD[info.dtype].bits < 8:
            raise unsupported_tensor(self.name, f"{info.dtype!r} cannot go through DLPack")
        element = STANDARD[info.dtype]
        return self._native.load().dlpack(element.dlpack_code, element.bits, info.shape)

    def items(self) -> "Iterator[NDArray[Any]]":
        """Yields a feed's items, or a tensor's replica groups. Only one is held at a time."""
        info, item_size = self.info, self._native.item_size()
        with self.open() as payload:
            for _ in range(item_count(self._native)):
                yield numpy_framework().wrap(self._native, info, bytearray(payload.read(item_size)))


class _PayloadFile(io.RawIOBase):
    """The unbuffered file behind `Section.open`."""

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
