"""Writing files."""

import dataclasses
import io
import os
import threading
from typing import TYPE_CHECKING, Any, NewType, Self, TypeAlias, TypedDict, Unpack, cast

from . import _native
from ._errors import ErrorCode, make_error
from ._files import (
    Output,
    Path,
    Readable,
    copy_to_end,
    is_file_object,
    native_output,
    require_binary,
)
from ._frameworks import framework_of
from ._values import Attributes, Kind, Metadata, TargetLike, TensorInfo

if TYPE_CHECKING:
    from ._files import Buffer

SectionId = NewType("SectionId", int)
# A str is none of these: it could mean a path or text.
Payload: TypeAlias = "Buffer | os.PathLike[str] | Readable"


class Options(TypedDict, total=False):
    """Of a Writer."""

    compress: bool
    level: int
    alignment: int
    threads: int
    sync: bool
    attributes: Attributes | None


class Fields(TypedDict, total=False):
    """What may be said of a section, and how to store it."""

    program: str
    format: str
    target: TargetLike | None
    hash: int | str | None
    replica_groups: int
    attributes: Attributes | None
    compress: bool | None
    alignment: int | None
    size: int | None


def _checked(given: Options | Fields, allowed: Any, **more: object) -> dict[str, Any]:
    for name in given.keys() - allowed.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")
    return {**given, **more}


class SectionWriter:
    """Takes one section's payload as a binary file does, until it is closed or another begins.

    An exception inside its `with` gives up the Writer, so half a payload is never committed.
    """

    def __init__(self, writer: _native.Writer, token: int) -> None:
        self._writer = writer
        self._token = token
        self._position = 0
        self._id: SectionId | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        if exception_type is None:
            self.close()
        else:
            self._writer.give_up()

    @property
    def closed(self) -> bool:
        return self._id is not None

    def write(self, data: "Buffer", /) -> int:
        count = self._writer.write(self._token, data)
        self._position += count
        return count

    # What io.TextIOWrapper, numpy.savez and the like expect of a file.
    def readable(self) -> bool:
        return False

    def seekable(self) -> bool:
        return False

    def writable(self) -> bool:
        return True

    def read(self, size: int = -1, /) -> bytes:
        raise io.UnsupportedOperation("a section that is being written cannot be read")

    def tell(self) -> int:
        return self._position

    def flush(self) -> None:
        """Does nothing: only the Writer's `close` makes anything visible."""

    def close(self) -> SectionId:
        if self._id is None:
            self._id = SectionId(self._writer.end(self._token))
        return self._id


class Writer:
    """Writes a path or a binary file object in one forward pass.

    Only `close`, or the end of a `with` that raised nothing, commits. Without that a path keeps
    what it had, and a file object gets no footer.

    A payload is bytes or any contiguous buffer, a `pathlib.Path`, or a binary file object.
    """

    def __init__(self, file: Output, **options: Unpack[Options]) -> None:
        self._adopt(_native.open_writer(native_output(file), False, _checked(options, Options)))

    def _adopt(self, native: _native.Writer) -> None:
        self._native = native
        # Copying a file object takes many calls, and another thread's section would cut it short.
        self._lock = threading.RLock()
        # What each array needs beside its info, which its aliases need too.
        self._array_attributes: dict[SectionId, Attributes] = {}

    @classmethod
    def append(cls, path: Path, **options: Unpack[Options]) -> Self:
        """Adds a segment to an existing file, which other appends wait for meanwhile."""
        return cls._around(_native.open_writer(os.fsdecode(path), True, _checked(options, Options)))

    @classmethod
    def _around(cls, native: _native.Writer) -> Self:
        writer = cls.__new__(cls)
        writer._adopt(native)
        return writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        if exception_type is None:
            self.close()
        else:
            self._native.give_up()

    def close(self) -> None:
        with self._lock:
            self._native.close()

    def add_executable(self, name: str, data: Payload, **fields: Unpack[Fields]) -> SectionId:
        """`name` is also that of its program."""
        return self._add("executable", _checked(fields, Fields, name=name), data)

    def add_opaque(self, name: str, data: Payload, **fields: Unpack[Fields]) -> SectionId:
        return self._add("opaque", _checked(fields, Fields, name=name), data)

    def add_tensor(
        self, name: str, data: Any, info: TensorInfo | None = None, **fields: Unpack[Fields]
    ) -> SectionId:
        """Takes a NumPy array or a PyTorch tensor, or a payload and its `info`.

        With several `replica_groups`, they are the array's first axis. An array with an `info`
        gives only its bytes, row-major and little-endian: no value is converted.
        """
        has_items = fields.get("replica_groups", 1) != 1
        return self._add_array("tensor", name, data, info, fields, has_items)

    def add_feed(
        self, name: str, data: Any, info: TensorInfo | None = None, **fields: Unpack[Fields]
    ) -> SectionId:
        """Takes an array whose first axis is the items, or a payload and the `info` of one item."""
        return self._add_array("feed", name, data, info, fields, True)

    def add_metadata(self, metadata: Metadata, **fields: Unpack[Fields]) -> SectionId:
        """`program` is required."""
        with self._lock:
            return SectionId(self._native.add_metadata(_checked(fields, Fields, name=""), metadata))

    def add_alias(
        self,
        name: str,
        original: SectionId,
        info: TensorInfo | None = None,
        **fields: Unpack[Fields],
    ) -> SectionId:
        """Ties a section to `original`. A tensor may take another `info` of the same size."""
        inherited = self._array_attributes.get(original, {}) if info is None else {}
        attributes = {**inherited, **(fields.get("attributes") or {})}
        all_fields = _checked(fields, Fields, name=name, info=info, attributes=attributes)
        with self._lock:
            added = SectionId(self._native.add_alias(all_fields, original))
        self._array_attributes[added] = inherited
        return added

    def begin_executable(self, name: str, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("executable", _checked(fields, Fields, name=name))

    def begin_opaque(self, name: str, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("opaque", _checked(fields, Fields, name=name))

    def begin_tensor(self, name: str, info: TensorInfo, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("tensor", _checked(fields, Fields, name=name, info=info))

    def begin_feed(self, name: str, info: TensorInfo, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("feed", _checked(fields, Fields, name=name, info=info))

    def _begin(self, kind: Kind, fields: dict[str, Any]) -> SectionWriter:
        with self._lock:
            return SectionWriter(self._native, self._native.begin(kind, fields))

    def _add_array(
        self,
        kind: Kind,
        name: str,
        data: Any,
        info: TensorInfo | None,
        fields: Fields,
        has_items: bool,
    ) -> SectionId:
        needed: Attributes = {}
        if info is None or hasattr(data, "__array__"):
            array = data
            if info is not None:
                shape = framework_of(array).info_of(name, array).shape
                has_items = has_items and bool(shape) and shape[1:] == info.shape
            own_info, data = _split_array(name, array, has_items)
            if info is None:
                info, needed = own_info, framework_of(array).attributes_of(array)
        attributes = {**needed, **(fields.get("attributes") or {})}
        added = self._add(
            kind, _checked(fields, Fields, name=name, info=info, attributes=attributes), data
        )
        self._array_attributes[added] = needed
        return added

    def _add(self, kind: Kind, fields: dict[str, Any], data: Payload) -> SectionId:
        if isinstance(data, str):
            raise TypeError("a payload cannot be a str: encode text, and make a path a Path")
        if not is_file_object(data):
            whole = os.fsdecode(data) if isinstance(data, os.PathLike) else cast("Buffer", data)
            with self._lock:
                return SectionId(self._native.add(kind, fields, whole))
        require_binary(data, "read")
        with self._lock, self._begin(kind, fields) as section:
            copy_to_end(data, section.write)
        return section.close()


def _split_array(name: str, array: Any, has_items: bool) -> tuple[TensorInfo, Any]:
    """Gives its info and its bytes."""
    framework = framework_of(array)
    info = framework.info_of(name, array)
    if not has_items:
        return info, framework.bytes_of(array)
    if not info.shape:
        raise make_error(ErrorCode.INVALID_ARGUMENT, f"{name!r} is a scalar, and has no first axis")
    item = dataclasses.replace(info, shape=info.shape[1:])
    if _native.byte_size(item) * info.shape[0] == _native.byte_size(info):
        return item, framework.bytes_of(array)
    # Each item starts on a byte.
    return item, b"".join(framework.bytes_of(array[i, ...]) for i in range(info.shape[0]))
