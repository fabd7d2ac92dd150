"""Writes files."""

import dataclasses
import io
import os
import threading
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NewType, TypeAlias, TypedDict, cast

from .. import _native
from .._errors import ErrorCode, make_error
from .._tensors.frameworks import framework_of
from .._typing import Self, Unpack
from .._values import Attributes, Kind, Metadata, TargetLike, TensorInfo
from .files import (
    Base,
    Output,
    Path,
    Readable,
    copy_to_end,
    is_file_object,
    native_bases,
    poppack_output,
    require_binary,
)
from .signing import Keys, PrivateKey, native_keys, native_private_key

if TYPE_CHECKING:
    from .._values import Buffer

SectionId = NewType("SectionId", int)
# A str is not accepted, because it could mean either a path or text.
Payload: TypeAlias = "Buffer | os.PathLike[str] | Readable"


class SaveOptions(TypedDict, total=False):
    """The keyword arguments of every function that saves. See `Writer` for their meaning."""

    compress: bool
    level: int
    threads: int
    atomic: bool
    sync: bool | None
    base: Base
    private_key: PrivateKey | None


class Options(SaveOptions, total=False):
    """The keyword arguments of `Writer` and `Writer.append`."""

    alignment: int
    attributes: Attributes | None


class Fields(TypedDict, total=False):
    """The keyword arguments of the methods that add a section. See `Writer` for their meaning."""

    program: str
    format: str
    target: TargetLike | None
    hash: int | str | None
    replica_groups: int
    attributes: Attributes | None
    compress: bool | None
    alignment: int | None
    size: int | None


def require_known(options: Mapping[str, object], known: Any = SaveOptions) -> None:
    for name in options.keys() - known.__annotations__.keys():
        raise TypeError(f"unexpected keyword argument {name!r}")


def _checked_keywords(given: SaveOptions | Fields, allowed: Any, **more: object) -> dict[str, Any]:
    """Returns `given` and `more` as one dict, if the TypedDict `allowed` has each given name."""
    require_known(given, allowed)
    return {**given, **more}


def native_options(options: SaveOptions) -> dict[str, Any]:
    bases, key = native_bases(options.get("base")), native_private_key(options.get("private_key"))
    return _checked_keywords(options, Options, base=bases, private_key=key)


class SectionWriter:
    """A binary file object that receives one section's payload. `Writer.begin_...` returns it.

    Close it, or use it in a `with` block, when the payload is complete. Half a payload is never
    committed: the whole Writer fails if the section is still open when another starts or the Writer
    closes, or if an exception leaves the `with` block. A wrapper, such as `io.TextIOWrapper`,
    closes the section whenever it is itself closed or dropped, so use it inside that block.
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

    # io.TextIOWrapper, numpy.savez and the like expect a file to have the following methods.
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

    def close(self) -> SectionId:
        """Ends the section, and returns its id for `Writer.add_alias`."""
        if self._id is None:
            self._id = SectionId(self._writer.end(self._token))
        return self._id


class Writer:
    """Writes sections to a path, an s3:// or https:// URL, or a binary file object, in one pass.

    The file is committed only by `close`, or by leaving a `with` block without an exception.
    Otherwise a path or a URL keeps what it had, unless `atomic` is False, and a file object is left
    without the footer that makes it a valid file.

    Options:

        compress    Store payloads with zstd. Default False.
        level       The zstd level, from 1 to 22. Default 3.
        alignment   Start contiguous payloads at a multiple of this many bytes. Default 64.
        threads     The most threads to use. The default, 0, lets the library choose.
        sync        Whether `close` waits for the disk. By default it does if a file is replaced or
                    appended to, so that a power cut cannot lose both the old content and the new.
        atomic      Write a temporary file, and rename it over the path. Default True.
        attributes  Your own values, for the segment as a whole.
        base        Write a delta: only how each section differs from its namesake in this file.
        private_key Sign the file in the same commit: a PEM file's path or bytes, or a `Signer`.

    Pass `atomic=False` where a rename cannot work, as on an S3 mount or a bind-mounted file. The
    file is then written straight to the path, so a failed save loses the old file. While this
    process has that file open for reading or mapped, it is refused with INVALID_STATE. The option
    has no effect on URLs and file objects.

    The `add_...` methods take a whole payload: bytes or any contiguous buffer, a `pathlib.Path`, or
    a binary file object. The `begin_...` methods return a file object to write the payload to. Both
    take these keywords:

        program         The program that the section belongs to. By default, all programs share it.
        format          What the payload is, such as "elf" or "json".
        target          The device that the section is for.
        hash            The program's hash, as an int or in hexadecimal.
        replica_groups  How many arrays a tensor's payload holds: one for each group of replicas.
        attributes      Your own values, for this section.
        compress        Overrides the Writer's option for this section.
        alignment       Overrides the Writer's option for this section.
        size            The payload's exact size. It lets a streamed payload be mapped later.
    """

    def __init__(self, file: Output, **options: Unpack[Options]) -> None:
        self._initialize(_native.open_writer(poppack_output(file), False, native_options(options)))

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
        **options: Unpack[Options],
    ) -> Self:
        """Adds a segment to an existing file. Other appends wait until this Writer is closed.

        `trusted_keys` and `allow_unsigned` apply to the file as for a `Reader`. `private_key` signs
        the whole file, and a signed copy then takes its place.
        """
        given = {
            **native_options(options),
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
        """Discards all that was written, unless the Writer is closed."""
        self._native.give_up()

    def add_executable(
        self, name: str, data: Payload, *, part_of: str | None = None, **fields: Unpack[Fields]
    ) -> SectionId:
        """Adds compiled code. `name` is also the name of its program.

        With `part_of`, it is instead a further executable of that program, such as the kernels of a
        host library. It then shares the program's hash, and its name in the file is "PROGRAM/NAME".
        """
        return self._add(
            "executable", _checked_keywords(fields, Fields, name=name, part_of=part_of), data
        )

    def add_opaque(self, name: str, data: Payload, **fields: Unpack[Fields]) -> SectionId:
        """Adds bytes that Poppack does not interpret."""
        return self._add("opaque", _checked_keywords(fields, Fields, name=name), data)

    def add_tensor(
        self, name: str, data: Any, info: TensorInfo | None = None, **fields: Unpack[Fields]
    ) -> SectionId:
        """Adds a NumPy array, a PyTorch tensor, or a payload whose type and shape are `info`.

        If there are several `replica_groups`, they are the array's first axis. If you pass both an
        array and `info`, the array supplies only its bytes, row-major and little-endian. Its values
        are not converted to the type in `info`.
        """
        has_items = fields.get("replica_groups", 1) != 1
        return self._add_array("tensor", name, data, info, fields, has_items)

    def add_feed(
        self, name: str, data: Any, info: TensorInfo | None = None, **fields: Unpack[Fields]
    ) -> SectionId:
        """Adds an array whose first axis is the items, or a payload with one item's `info`."""
        return self._add_array("feed", name, data, info, fields, True)

    def add_metadata(self, metadata: Metadata, **fields: Unpack[Fields]) -> SectionId:
        """Adds the metadata of a program. The keyword `program` is required."""
        with self._lock:
            return SectionId(
                self._native.add_metadata(_checked_keywords(fields, Fields, name=""), metadata)
            )

    def add_alias(
        self,
        name: str,
        original: SectionId,
        info: TensorInfo | None = None,
        **fields: Unpack[Fields],
    ) -> SectionId:
        """Adds a section that is tied to `original`: both have one payload, stored once.

        An alias of a tensor may have another `info`, if that describes the same number of bytes.
        """
        inherited = self._array_attributes.get(original, {}) if info is None else {}
        attributes = {**inherited, **(fields.get("attributes") or {})}
        all_fields = _checked_keywords(fields, Fields, name=name, info=info, attributes=attributes)
        with self._lock:
            added = SectionId(self._native.add_alias(all_fields, original))
        self._array_attributes[added] = inherited
        return added

    def begin_executable(
        self, name: str, *, part_of: str | None = None, **fields: Unpack[Fields]
    ) -> SectionWriter:
        return self._begin(
            "executable", _checked_keywords(fields, Fields, name=name, part_of=part_of)
        )

    def begin_opaque(self, name: str, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("opaque", _checked_keywords(fields, Fields, name=name))

    def begin_tensor(self, name: str, info: TensorInfo, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("tensor", _checked_keywords(fields, Fields, name=name, info=info))

    def begin_feed(self, name: str, info: TensorInfo, **fields: Unpack[Fields]) -> SectionWriter:
        return self._begin("feed", _checked_keywords(fields, Fields, name=name, info=info))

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
            _checked_keywords(fields, Fields, name=name, info=info, attributes=attributes),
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
