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
    """One section of a file, from a Reader. It keeps the file open. Threads may share it.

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
        """What the section holds, such as "tensor", or "kind-9" for a kind of a later release."""
        return self._native.kind()

    @property
    def name(self) -> str:
        return self._native.name()

    @property
    def program(self) -> str:
        """The program that the section belongs to, or empty if all programs share it."""
        return self._native.program()

    @property
    def part_of(self) -> str | None:
        """The program that this executable is a part of, or None if it is not a part."""
        return self._native.part_of()

    @property
    def format(self) -> str:
        """What the payload is, such as "elf" or "json", as the writer stated it."""
        return self._native.format()

    @property
    def target(self) -> Target:
        """The device that the section is for."""
        return self._native.target()

    @property
    def hash(self) -> int | None:
        """The hash of the section's program, or None if this section does not state it."""
        return self._native.hash()

    @property
    def attributes(self) -> dict[str, Any]:
        return self._native.attributes()

    @property
    def info(self) -> TensorInfo:
        """The type and shape of one replica group of a tensor, or of one item of a feed."""
        return self._native.info()

    @property
    def replica_groups(self) -> int:
        """How many arrays a tensor's payload holds: one for each group of replicas."""
        return self._native.replica_groups()

    @property
    def metadata(self) -> Metadata:
        """The contents of a metadata section. Other kinds raise Error."""
        return self._native.metadata()

    @property
    def size(self) -> int:
        """The size of the payload in bytes, after any decompression."""
        return self._native.size()

    @property
    def stored_size(self) -> int:
        """The bytes that the payload takes in the file, or 0 if another section stores it."""
        return self._native.stored_size()

    @property
    def digest(self) -> int:
        """A hash of the payload that does not depend on how it is stored or compressed."""
        return self._native.digest()

    @property
    def base_digest(self) -> int | None:
        """If the payload is stored as a delta, the digest of the payload that it needs."""
        return self._native.base_digest()

    @property
    def tied_to(self) -> "Section | None":
        """The section that this one is an alias of, or None if it is not an alias."""
        original = self._native.original() if self._native.layout() == "alias" else None
        return Section(original) if original else None

    def load(self) -> memoryview:
        """Reads the payload into new, writable memory."""
        return memoryview(self._native.load())

    def view(self) -> memoryview:
        """Maps the payload read-only, without copying it.

        The file must have been given as a path or as bytes. The payload must be stored
        contiguously, which it is not if it was compressed, or streamed without a `size`.
        """
        return memoryview(self._native.view())

    def read_into(self, out: "Buffer", offset: int = 0) -> None:
        """Fills all of `out` with the payload's bytes, starting at byte `offset`.

        The type of `out` is ignored. `Reader.read_into` checks it, and takes PyTorch tensors too.
        """
        self._native.read_into(out, offset)

    def open(self) -> BinaryIO:
        """Returns the payload as a seekable binary file, without holding it all in memory."""
        return io.BufferedReader(_PayloadFile(self), _CHUNK_SIZE)

    def numpy(self) -> "NDArray[Any]":
        """Loads a tensor or a feed as a NumPy array.

        A feed's items, or a tensor's replica groups if it has several, are the first axis.
        """
        native = self._native
        array: NDArray[Any] = numpy_framework().wrap(native, array_info(native), native.load())
        return array

    def dlpack(self) -> Any:
        """Like `numpy`, but returns an object to pass to any library's `from_dlpack`.

        This also works for types that NumPy cannot export through DLPack, such as bf16.
        """
        info = array_info(self._native)
        if info.block is not None or STANDARD[info.dtype].bits < 8:
            raise unsupported_tensor(self.name, f"{info.dtype!r} cannot go through DLPack")
        element = STANDARD[info.dtype]
        return self._native.load().dlpack(element.dlpack_code, element.bits, info.shape)

    def items(self) -> "Iterator[NDArray[Any]]":
        """Yields a feed's items, or a tensor's replica groups, without holding all in memory."""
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
