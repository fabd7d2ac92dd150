"""Writes files."""

import dataclasses
import io
import os
import threading
from typing import TYPE_CHECKING, Any, Literal, NewType, TypeAlias, TypedDict, cast

from .. import _native
from .._errors import ErrorCode, make_error
from .._tensors.frameworks import framework_of
from .._typing import Self, Unpack
from .._values import Attributes, Kind, Metadata, TargetLike, TensorInfo
from .files import Output, Path, Readable, copy_to_end, is_file_object, require_binary
from .options import SaveOptions, for_saving, refuse, require_known
from .saving import poppack_output
from .signing import Keys, native_keys

if TYPE_CHECKING:
    from .._values import Buffer

SectionId = NewType("SectionId", int)
# A str is not accepted, because it could mean either a path or text.
Payload: TypeAlias = "Buffer | os.PathLike[str] | Readable"


class WriterOptions(SaveOptions, total=False):
    """The `SaveOptions`, the payloads' `alignment` (default 64), and the file's `attributes`."""

    alignment: int
    attributes: Attributes | None


class Fields(TypedDict, total=False):
    """The methods that add a section take these.

    - `program`: The program that the section belongs to. By default, all programs share it.
    - `format`: What the payload is, such as "elf".
    - `target`: The device that the section is for.
    - `hash`: The program's hash, as an int or in hexadecimal.
    - `replica_groups`: How many arrays a tensor's payload holds.
    - `attributes`: Your own values.
    - `compress`, `alignment`: Override the Writer's options. "cross" needs a Writer that has it.
    - `size`: The payload's exact size, which lets a streamed payload be mapped.
    """

    program: str
    format: str
    target: TargetLike | None
    hash: int | str | None
    replica_groups: int
    attributes: Attributes | None
    compress: bool | Literal["cross"] | None
    alignment: int | None
    size: int | None


def _checked(fields: Fields, **more: object) -> dict[str, Any]:
    require_known(fields, Fields)
    return {**fields, **more}


def _refuse_storage(fields: Fields, kind: str) -> None:
    refuse(
        fields,
        f"{kind} has no payload of its own, and cannot take",
        "compress",
        "alignment",
        "size",
    )


class _WriteOnlyFile:
    """What io.TextIOWrapper, numpy.savez and the like expect of a file."""

    _position = 0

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
        """Does nothing, because nothing is committed until the Writer is closed."""


class SectionWriter(_WriteOnlyFile):
    """A binary file object that receives one section's payload.

    Close it, or use it in a `with` block, when the payload is complete. Half a payload is never
    committed: the whole Writer fails if the section is still open when another starts or the Writer
    closes, or if an exception leaves the `with` block. A wrapper, such as `io.TextIOWrapper`,
    closes the section whenever it is itself closed or dropped, so use it inside that block.
    """

    def __init__(self, writer: _native.Writer, token: int) -> None:
        self._writer = writer
        self._token = token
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
        """Whether the section has ended."""
        return self._id is not None

    def write(self, data: "Buffer", /) -> int:
        """Adds bytes to the payload."""
        count = self._writer.write(self._token, data)
        self._position += count
        return count

    def close(self) -> SectionId:
        """Ends the section, and returns its id."""
        if self._id is None:
            self._id = SectionId(self._writer.end(self._token))
        return self._id


class Writer:
    """Writes a file, and commits it when closed.

    `file` is a path, an s3, oci or https URL, or a binary file object. If an exception leaves the
    `with` block, a path or a URL keeps what it had, and a file object is left without the footer
    that makes it a valid file.

    `atomic=False` is refused with INVALID_STATE while this process is reading or mapping the file.

    The `add_...` methods take a whole payload: any contiguous buffer, a `pathlib.Path`, or a binary
    file object. The `begin_...` methods return a file object to write it to. Both take `Fields`.
    """

    def __init__(self, file: Output, **options: Unpack[WriterOptions]) -> None:
        require_known(options, WriterOptions)
        output = poppack_output(file, options)
        self._initialize(_native.open_writer(output, False, for_saving(options)))

    def _initialize(self, native: _native.Writer) -> None:
        self._native = native
        # Copying a file object takes many calls. Another thread must not start a section meanwhile.
        self._lock = threading.RLock()
        # The attributes that each array needs to be loaded again. Its aliases inherit them.
        self._array_attributes: dict[SectionId, Attributes] = {}

    @classmethod
    def append(
        cls,
        path: Path,
        *,
        trusted_keys: Keys | None = None,
        allow_unsigned: bool = False,
        **options: Unpack[WriterOptions],
    ) -> Self:
        """Returns a Writer that appends to a file.

        Other appends wait until it is closed. `trusted_keys` and `allow_unsigned` apply to the file
        as for a `Reader`. `private_key` signs the whole file, and a signed copy then replaces it.
        """
        require_known(options, WriterOptions)
        given = {
            **for_saving(options),
            "trusted_keys": native_keys(trusted_keys),
            "allow_unsigned": allow_unsigned,
        }
        return cls._from_native(_native.open_writer(os.fsdecode(path), True, given))

    @classmethod
    def _from_native(cls, native: _native.Writer) -> Self:
        writer = cls.__new__(cls)
        writer._initialize(native)
        return writer

    def __enter__(self) -> Self:
        return self

    def __exit__(self, exception_type: object, *details: object) -> None:
        if exception_type is None:
            self.close()
        else:
            self._native.give_up()

    def close(self) -> None:
        """Commits the file. A file object stays open."""
        with self._lock:
            self._native.close()

    def abandon(self) -> None:
        """Discards all that was written. It does nothing once the Writer is closed."""
        self._native.give_up()

    def add_executable(
        self, name: str, data: Payload, *, part_of: str | None = None, **fields: Unpack[Fields]
    ) -> SectionId:
        """Adds compiled code. `name` is also the name of its program.

        With `part_of`, it is instead a further executable of that program, such as the kernels of a
        host library. It then shares the program's hash, and its name in the file is "PROGRAM/NAME".
        """
        return self._add("executable", _checked(fields, name=name, part_of=part_of), data)

    def add_opaque(self, name: str, data: Payload, **fields: Unpack[Fields]) -> SectionId:
        """Adds opaque bytes."""
        return self._add("opaque", _checked(fields, name=name), data)

    def add_tensor(
        self, name: str, data: Any, info: TensorInfo | None = None, **fields: Unpack[Fields]
    ) -> SectionId:
        """Adds an array, or bytes that `info` describes. An array is NumPy's or PyTorch's.

        If there are several `replica_groups`, they are the array's first axis. If you pass both an
        array and `info`, the array supplies only its bytes, row-major and little-endian. Its values
        are not converted to the type in `info`.
        """
        has_items = fields.get("replica_groups", 1) != 1
        return self._add_array("tensor", name, data, info, fields, has_items)

    def add_feed(
        self, name: str, data: Any, info: TensorInfo | None = None, **fields: Unpack[Fields]
    ) -> SectionId:
        """Adds a series of items. Give an array of them, or a payload with one item's `info`."""
        return self._add_array("feed", name, data, info, fields, True)

    def add_metadata(self, metadata: Metadata, **fields: Unpack[Fields]) -> SectionId:
        """Adds a program's metadata. The keyword `program` is required."""
        _refuse_storage(fields, "metadata")
        with self._lock:
            return SectionId(self._native.add_metadata(_checked(fields, name=""), metadata))

    def add_alias(
        self,
        name: str,
        original: SectionId,
        info: TensorInfo | None = None,
        **fields: Unpack[Fields],
    ) -> SectionId:
        """Adds a section that shares the payload of `original`.

        An alias of a tensor may have another `info`, if that describes the same number of bytes.
        """
        _refuse_storage(fields, "an alias")
        inherited = self._array_attributes.get(original, {}) if info is None else {}
        attributes = {**inherited, **(fields.get("attributes") or {})}
        all_fields = _checked(fields, name=name, info=info, attributes=attributes)
        with self._lock:
            added = SectionId(self._native.add_alias(all_fields, original))
        self._array_attributes[added] = inherited
        return added

    def begin_executable(
        self, name: str, *, part_of: str | None = None, **fields: Unpack[Fields]
    ) -> SectionWriter:
        """Streams an executable."""
        return self._begin("executable", _checked(fields, name=name, part_of=part_of))

    def begin_opaque(self, name: str, **fields: Unpack[Fields]) -> SectionWriter:
        """Streams opaque bytes."""
        return self._begin("opaque", _checked(fields, name=name))

    def begin_tensor(self, name: str, info: TensorInfo, **fields: Unpack[Fields]) -> SectionWriter:
        """Streams a tensor."""
        return self._begin("tensor", _checked(fields, name=name, info=info))

    def begin_feed(self, name: str, info: TensorInfo, **fields: Unpack[Fields]) -> SectionWriter:
        """Streams a feed."""
        return self._begin("feed", _checked(fields, name=name, info=info))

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
            own_info, data = _info_and_bytes(name, array, has_items)
            if info is None:
                info, needed = own_info, framework_of(array).attributes_of(array)
        attributes = {**needed, **(fields.get("attributes") or {})}
        added = self._add(
            kind,
            _checked(fields, name=name, info=info, attributes=attributes),
            data,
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


def _info_and_bytes(name: str, array: Any, has_items: bool) -> tuple[TensorInfo, Any]:
    """Returns the array's info and its bytes. With `has_items`, the info is that of one item."""
    framework = framework_of(array)
    info = framework.info_of(name, array)
    if not has_items:
        return info, framework.bytes_of(array)
    if not info.shape:
        raise make_error(ErrorCode.INVALID_ARGUMENT, f"{name!r} is a scalar, and has no first axis")
    item = dataclasses.replace(info, shape=info.shape[1:])
    if _native.byte_size(item) * info.shape[0] == _native.byte_size(info):
        return item, framework.bytes_of(array)
    # The items end within a byte, and each must start on a new one, so pack them separately.
    return item, b"".join(framework.bytes_of(array[i, ...]) for i in range(info.shape[0]))
