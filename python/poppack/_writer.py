"""Writing files."""

import dataclasses
import os
import shutil
from typing import TYPE_CHECKING, Any, NewType, Self, TypeAlias, TypedDict, Unpack, cast

from . import _native
from ._errors import ErrorCode, make_error
from ._files import Output, Path, Readable, buffer_of, native_output, require_binary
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
        self._native = _native.open_writer(native_output(file), False, _checked(options, Options))

    @classmethod
    def append(cls, path: Path, **options: Unpack[Options]) -> Self:
        """Adds a segment to an existing file, which other appends wait for meanwhile."""
        return cls._around(_native.open_writer(os.fsdecode(path), True, _checked(options, Options)))

    @classmethod
    def _around(cls, native: _native.Writer) -> Self:
        writer = cls.__new__(cls)
        writer._native = native
        return writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        if exception_type is None:
            self.close()
        else:
            self._native.give_up()

    def close(self) -> None:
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

        With several `replica_groups`, they are the array's first axis.
        """
        if info is None:
            info, data = _split_array(name, data, fields, fields.get("replica_groups", 1) != 1)
        return self._add("tensor", _checked(fields, Fields, name=name, info=info), data)

    def add_feed(
        self, name: str, data: Any, info: TensorInfo | None = None, **fields: Unpack[Fields]
    ) -> SectionId:
        """Takes an array whose first axis is the items, or a payload and the `info` of one item."""
        if info is None:
            info, data = _split_array(name, data, fields, True)
        return self._add("feed", _checked(fields, Fields, name=name, info=info), data)

    def add_metadata(self, metadata: Metadata, **fields: Unpack[Fields]) -> SectionId:
        """`program` is required."""
        return SectionId(self._native.add_metadata(_checked(fields, Fields, name=""), metadata))

    def add_alias(
        self,
        name: str,
        original: SectionId,
        info: TensorInfo | None = None,
        **fields: Unpack[Fields],
    ) -> SectionId:
        """Ties a section to `original`. A tensor may take another `info` of the same size."""
        all_fields = _checked(fields, Fields, name=name, info=info)
        return SectionId(self._native.add_alias(all_fields, original))

    def begin_executable(self, name: str, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("executable", _checked(fields, Fields, name=name))

    def begin_opaque(self, name: str, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("opaque", _checked(fields, Fields, name=name))

    def begin_tensor(self, name: str, info: TensorInfo, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("tensor", _checked(fields, Fields, name=name, info=info))

    def begin_feed(self, name: str, info: TensorInfo, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("feed", _checked(fields, Fields, name=name, info=info))

    def _begin(self, kind: Kind, fields: dict[str, Any]) -> SectionWriter:
        return SectionWriter(self._native, self._native.begin(kind, fields))

    def _add(self, kind: Kind, fields: dict[str, Any], data: Payload) -> SectionId:
        if isinstance(data, str):
            raise TypeError("a payload cannot be a str: encode text, and make a path a Path")
        if isinstance(data, os.PathLike):
            return SectionId(self._native.add(kind, fields, os.fsdecode(data)))
        if not hasattr(data, "read") or buffer_of(data) is not None:
            return SectionId(self._native.add(kind, fields, cast("Buffer", data)))
        require_binary(data, "read")
        with self._begin(kind, fields) as section:
            shutil.copyfileobj(cast(Any, data), section, 8 << 20)
        return section.close()


def _split_array(name: str, array: Any, fields: Fields, has_items: bool) -> tuple[TensorInfo, Any]:
    """Gives its info and its bytes, and adds its attributes to `fields`."""
    framework = framework_of(array)
    info = framework.info_of(name, array)
    fields["attributes"] = {**framework.attributes_of(array), **(fields.get("attributes") or {})}
    if not has_items:
        return info, framework.bytes_of(array)
    if not info.shape:
        raise make_error(ErrorCode.INVALID_ARGUMENT, f"{name!r} is a scalar, and has no first axis")
    item = dataclasses.replace(info, shape=info.shape[1:])
    if _native.byte_size(item) * info.shape[0] == _native.byte_size(info):
        return item, framework.bytes_of(array)
    # Each item starts on a byte.
    return item, b"".join(framework.bytes_of(array[i, ...]) for i in range(info.shape[0]))
