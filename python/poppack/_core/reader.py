"""Opens files and finds their sections."""

from collections.abc import Iterable
from typing import Any, Literal

from .. import _native
from .._errors import ErrorCode, make_error
from .._tensors.destinations import memory_for
from .._typing import Self
from .._values import Device, Kind
from .files import (
    Base,
    FileSource,
    Input,
    default_threads,
    listed_bases,
    native_bases,
    native_input,
)
from .reopening import lasting, lasting_keys, refuse_secrets, reopen
from .section import Section
from .signing import Keys, native_keys


def check_file_for_valid_executable(file: Input, *, trusted_keys: Keys | None = None) -> int | None:
    """Returns the hash of the program in `file`, so you can tell whether to compile it again.

    Returns None unless the file is complete, has an executable, and has exactly one program hash.
    Only the header and the footers are read, so damage in a payload is not noticed. With
    `trusted_keys`, the index and the signature are checked too.
    """
    source = native_input(file)
    found = _native.check_file(source, {"trusted_keys": native_keys(trusted_keys)})
    if isinstance(source, FileSource):
        source.rewind()
    return found


def verify(
    file: Input,
    *,
    trusted_keys: Keys | None = None,
    base: Base = None,
    allow_unsigned: bool = False,
) -> str | None:
    """Checks every byte of `file`, and raises Error at the first damage.

    With `trusted_keys`, one of those public keys must also have signed the file, and its id is
    returned. The options are as for `Reader`.
    """
    source = native_input(file)
    bases = native_bases(base)
    threads, keys = default_threads(source, *bases), native_keys(trusted_keys)
    options = {"threads": threads, "trusted_keys": keys, "base": bases}
    signer = _native.verify(source, {**options, "allow_unsigned": allow_unsigned})
    if isinstance(source, FileSource):
        source.rewind()
    return signer or None


class Reader:
    """Opens a file, or a list of files, as one set of sections. Threads may share a Reader.

    A file is a path, a URL, the bytes of a file, or a binary file object, which is read from its
    current position. What a Reader returns stays valid after the Reader is closed. With
    `trusted_keys`, one of those public keys must have signed each file. They default to the files
    that POPPACK_TRUSTED_KEYS lists, unless you pass `allow_unsigned`. A Reader of paths or URLs
    can be pickled, and then opens them again, which fails if their sections have changed.

    To read the payloads of a delta, pass the file that it was made against as `base`. For a chain
    of deltas, pass a list of all the earlier files. A base needs no signature.

    The methods that look up a section take two filters. `program` chooses that program's section,
    or else one that all programs share. `device` chooses the variant that fits the device best. It
    is a name such as "host" or "sm_89" (see `targets_of`), a list of targets, or one target. A
    filter that is left out matches anything, but Error is raised if several sections then match.
    """

    def __init__(
        self,
        file: "Input | list[Any] | tuple[Input, ...]",
        *,
        threads: int = 0,
        on_conflict: Literal["error", "first", "last"] = "error",
        preload: bool = False,
        direct_io: bool = False,
        allow_torn_tail: bool = False,
        skip_payload_verification: bool = False,
        trusted_keys: Keys | None = None,
        allow_unsigned: bool = False,
        base: Base = None,
    ) -> None:
        files = file if isinstance(file, list | tuple) else [file]
        sources = [native_input(one) for one in files]
        bases = native_bases(base)
        keys = native_keys(trusted_keys)
        options: dict[str, Any] = {
            "threads": threads or default_threads(*sources, *bases),
            "on_conflict": on_conflict,
            "preload": preload,
            "direct_io": direct_io,
            "allow_torn_tail": allow_torn_tail,
            "skip_payload_verification": skip_payload_verification,
            "trusted_keys": keys,
            "allow_unsigned": allow_unsigned,
            "base": bases,
        }
        self._handle: _native.Reader | None = _native.open_reader(sources, options)
        options.update(trusted_keys=lasting_keys(keys), base=lasting(listed_bases(base)))
        self._reopening = lasting(files), options

    def __reduce__(self) -> tuple[Any, ...]:
        files, options = self._reopening
        if files is None or options["base"] is None or self._handle is None:
            raise TypeError("only an open Reader of paths or URLs can be pickled")
        refuse_secrets([*files, *options["base"]])
        return reopen, (type(self), (files,), options), self._native.fingerprint()

    def __setstate__(self, fingerprint: str) -> None:
        # Otherwise a worker and its parent could each read another version of the file.
        if fingerprint != self._native.fingerprint():
            raise make_error(ErrorCode.MISMATCH, "the file has changed since the pickle was made")

    @classmethod
    def _from_native(cls, native: _native.Reader) -> Self:
        reader = cls.__new__(cls)
        reader._handle = native
        reader._reopening = None, {}
        return reader

    @property
    def _native(self) -> _native.Reader:
        if self._handle is None:
            raise make_error(ErrorCode.INVALID_STATE, "the Reader is closed")
        return self._handle

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the use of this Reader.

        A file that was given by path is closed once its Sections are gone too. A file object is
        never closed.
        """
        self._handle = None

    @property
    def attributes(self) -> dict[str, Any]:
        """The attributes of all segments, merged into one dict."""
        return self._native.attributes()

    @property
    def signed_by(self) -> list[str]:
        """For each file, the id of the trusted key that signed it. Empty without trusted keys."""
        return self._native.signed_by()

    def read_executable_hash(self, program: str = "") -> int:
        """Returns the hash of `program`. The name may be left out if there is only one hash."""
        return self._native.hash(program)

    def sections(self, kind: Kind | None = None) -> list[Section]:
        """Returns every section, or every one of `kind`, in file order.

        That includes sections that conflict, and shared ones that a program's own section hides.
        """
        return [Section(one) for one in self._native.sections(kind)]

    def select(
        self, kind: Kind, *, program: str | None = None, device: Device | None = None
    ) -> list[Section]:
        """Returns the section that `find` gives for each name of `kind`, in file order."""
        return [Section(one) for one in self._native.select(kind, program, device)]

    def find(
        self, kind: Kind, name: str, *, program: str | None = None, device: Device | None = None
    ) -> Section | None:
        """Returns the section of this kind and name, or None if there is none."""
        found = self._native.find(kind, name, program, device)
        return Section(found) if found else None

    def find_all(
        self, kind: Kind, name: str, *, program: str | None = None, device: Device
    ) -> list[Section]:
        """Returns the variants that `device` runs, best first, for a loader that falls back."""
        return [Section(one) for one in self._native.find_all(kind, name, program, device)]

    def executable(self, name: str = "", *, device: Device | None = None) -> Section:
        """Returns the executable of program `name`, by default the only program that has one."""
        return Section(self._native.executable(name, device))

    def opaque(
        self, name: str, *, program: str | None = None, device: Device | None = None
    ) -> Section:
        return Section(self._native.get("opaque", name, program, device))

    def tensor(
        self, name: str, *, program: str | None = None, device: Device | None = None
    ) -> Section:
        return Section(self._native.get("tensor", name, program, device))

    def feed(
        self, name: str, *, program: str | None = None, device: Device | None = None
    ) -> Section:
        return Section(self._native.get("feed", name, program, device))

    def load(self, sections: Iterable[Section]) -> list[memoryview]:
        """Reads the payloads of many sections in one parallel pass.

        Each result is freed independently of the others, except that tied sections share memory.
        """
        loaded = self._native.load([section._native for section in sections], False)
        return [memoryview(memory) for memory in loaded]

    def read_into(self, requests: Iterable[tuple[Section, Any] | tuple[Section, Any, int]]) -> None:
        """Reads many payloads into your own memory, in one parallel pass.

        A request is `(section, out)` for a whole payload, or `(section, out, offset)` to fill `out`
        from byte `offset` of it. `out` is a writable buffer, a NumPy array or a PyTorch tensor, and
        is contiguous and on the CPU. An array for a tensor must have the tensor's type, and for a
        whole tensor its shape, unless it is of uint8, which takes any bytes.

        All types and sizes are checked before the first byte is read. After any later error, the
        contents of every `out` are unspecified.
        """
        held = list(requests)  # Keeps each `out` alive.
        checked = []
        for request in held:
            match request:
                case (Section() as section, out, *rest) if len(rest) <= 1:
                    offset = rest[0] if rest else None
                    memory = memory_for(section._native, out, offset)
                    checked.append((section._native, memory, int(offset or 0)))
                case _:
                    raise TypeError("each request is (section, out) or (section, out, offset)")
        self._native.read_into(checked)

    def update_in_place(self, requests: Iterable[tuple[Section, Any]]) -> None:
        """Turns memory that holds the base of a delta into the delta's own tensors.

        A request is `(section, held)`, where `held` is memory as for `read_into`. The Reader needs
        no `base`. Everything is checked first, and then only what differs is written. So if some
        memory holds neither the base nor the result, Error is raised and nothing is changed.
        """
        held = list(requests)  # Keeps the memory alive.
        self._native.update_in_place(
            [(one._native, memory_for(one._native, out, None), 0) for one, out in held]
        )
